"""Tables of observed and expected parts as arrays, and the semantic capsules' agreement function (4.11)."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np

from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic.exposure import colour_gap, exposure_change, table_brightness
from vividnet_ros.expressions.names import ATTRIBUTES
from vividnet_ros.scene.model import FIRST_MARK_ID, FIRST_TAUGHT_ID, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import HARMONICS, Array
from vividnet_ros.scene.planar.shapes import BLOB, SQUARE

# The names of the attributes that perception measures, as opposed to the taught adjectives and verbs.
MEASURED_ATTRIBUTES = frozenset({*ATTRIBUTES, "value"})

# The tolerances below are the differences at which agreement falls to a half. Wider tolerances accept noisier
# sightings, and narrower ones tell similar composites apart.

# A part's position tolerance is this share of its size, since a larger part's centre is measured less exactly...
_PLACE_BY_PART = 0.17
# ...plus this share of the composite's radius, since an error in the composite's pose moves all of its parts.
_PLACE_BY_COMPOSITE = 0.07
# The size tolerance, as the natural logarithm of a ratio: about a third larger, or a quarter smaller.
LOG_SIZE_TOLERANCE = 0.28
# The tolerance of shape and heading together, as a distance between signatures.
SIGNATURE_TOLERANCE = 0.36
# The colour tolerance, as a distance between RGB colours whose channels run from 0 to 1.
COLOUR_TOLERANCE = 0.22

# The factor on agreement where a part is seen as another built-in primitive than expected. It is well above 0, since
# small or half-hidden primitives are sometimes misclassified.
_OTHER_PRIMITIVE_FACTOR = 0.7
# The factor where one part is hollow and the other is filled. It is mild, since a hollow is sometimes missed.
_OTHER_FILL_FACTOR = 0.85
# The factor between a long blob and a long rectangle. It is near 1, since a small head or a shadow is all that tells
# them apart.
_OTHER_ROD_FACTOR = 0.95
# A rectangle or blob is a rod if it is more than this many times as long as wide. Rods are matched leniently, so a
# lower value would confuse compact shapes.
_MIN_ROD_ASPECT = 3.0
# The factor on the signature tolerance of a rod that is a route's only part. A ragged end changes its harmonics much.
_ROD_SLACK = 2.5
# The share of a part's agreement that a wrong colour can take away, by the number of parts in the route. With few parts
# the arrangement says little, so colour has to say more.
_COLOUR_WEIGHT = {1: 1.0, 2: 0.4}
# That share for routes of three or more parts, and for marks. It is low, so that they are recognised in any colour.
_USUAL_COLOUR_WEIGHT = 0.1
# The magnitude of the one harmonic that gives a composite's or a mark's heading. It is about as strong as a triangle's,
# so that the same tolerance serves.
_COMPOSITE_HARMONIC = 0.4
# The rotations that `best_turns` tries, as unit complex numbers. Steps of one degree are far finer than the tolerance.
_TURNS = np.exp(2j * np.pi * np.arange(360) / 360)
# (6, 360): the factor by which each of those rotations multiplies each harmonic.
_HARMONIC_TURNS = _TURNS ** HARMONICS[:, None]


def signature(item: Instance) -> Array:
    """Returns the six angular harmonics of an instance's outline, which are equal for symmetric poses (4.13).

    A composite or a mark gets a single harmonic, which gives only its heading and its order of symmetry.
    """
    if item.parts or item.is_mark:
        return np.where(item.symmetry == HARMONICS, cmath.rect(_COMPOSITE_HARMONIC, item.angle * item.symmetry), 0)
    return polygons.signature(geometry.outline(item) - item.centre)


def _is_rod(item: Instance) -> bool:
    long = max(item.width, item.height) > _MIN_ROD_ASPECT * min(item.width, item.height)
    return long and item.symbol in (SQUARE.symbol, BLOB.symbol) and not item.parts


def _size(item: Instance) -> float:
    """Returns a size that does not depend on which axis of the instance was chosen as its width."""
    if item.is_mark:
        # A mark's area would depend on the width of the pen.
        return max(item.width, item.height)
    return item.size if item.parts else abs(polygons.area(geometry.outline(item))) ** 0.5


@dataclass(frozen=True)
class Parts:
    """A table of N instances, with one array for each feature: the thesis's observation table (4.3.4)."""

    items: tuple[Instance, ...]
    symbols: Array
    centres: Array
    sizes: Array
    signatures: Array  # (N, 6)
    colours: Array  # (N, 3)
    hollow: Array
    rods: Array  # whether each is a long rectangle or blob
    brightness: Array  # of the table top beside each instance

    @classmethod
    def of(cls, items: Sequence[Instance]) -> "Parts":
        return cls(
            tuple(items),
            np.array([item.symbol_id for item in items]),
            np.array([item.centre for item in items]),
            np.array([_size(item) for item in items]),
            np.array([signature(item) for item in items]),
            np.array([item.colour for item in items]),
            np.array([item.stroke > 0 for item in items]),
            np.array([_is_rod(item) for item in items], bool),
            table_brightness(items),
        )

    def take(self, rows: Sequence[int]) -> "Parts":
        columns = (getattr(self, field.name)[rows] for field in fields(Parts)[1:])
        return Parts(tuple(self.items[row] for row in rows), *columns)


@dataclass(frozen=True)
class Slots(Parts):
    """A table of the parts that routes expect, each in its composite's own frame, with their tolerances."""

    tolerances: Array  # each slot's position tolerance, as a length
    colour_weights: Array  # the share of each slot's agreement that depends on colour

    @classmethod
    def within(cls, items: Sequence[Instance], reach: float) -> "Slots":
        """Returns the slots for the parts of one composite, whose bounding circle has the radius `reach`."""
        parts = Parts.of(items)
        weights = np.full(len(items), _COLOUR_WEIGHT.get(len(items), _USUAL_COLOUR_WEIGHT))
        # A mark means the same in any ink.
        weights[parts.symbols >= FIRST_MARK_ID] = _USUAL_COLOUR_WEIGHT
        return cls(
            **vars(parts), tolerances=_PLACE_BY_PART * parts.sizes + _PLACE_BY_COMPOSITE * reach, colour_weights=weights
        )

    @property
    def lone_rods(self) -> Array:
        """Which slots are rods that form a route alone. Their harmonics are noisy, so their outlines decide."""
        return self.rods & (self.colour_weights == _COLOUR_WEIGHT[1])

    def colour_misfit(self, slots: Array, table: Parts, rows: Array) -> Array:
        """Returns the colour distance between these slots and rows, in tolerances, allowing for exposure."""
        change = exposure_change(self.brightness[slots], table.brightness[rows])
        return colour_gap(self.colours[slots], table.colours[rows], change) / COLOUR_TOLERANCE

    def agreement(self, slots: Array, origins: Array, similarities: Array, table: Parts, slack: float) -> Array:
        """Returns the (slots, rows) agreement, from 0 to 1, of each of these slots with every observed part.

        `origins` and `similarities` give the pose of each slot's composite. `slack` multiplies the tolerances of
        position, size and signature.
        """
        scales = np.abs(similarities)
        expected = origins + similarities * self.centres[slots]
        offsets = np.abs(expected[:, None] - table.centres) / (slack * scales * self.tolerances[slots])[:, None]
        # Only pairs that lie close together are compared further. The others keep an agreement of 0.
        index, row = np.nonzero(offsets < 1.5)
        slot = slots[index]
        primitives = np.maximum(self.symbols[slot], table.symbols[row]) < FIRST_TAUGHT_ID
        shape = difference(turned(self.signatures[slot], similarities[index]), table.signatures[row])
        colour, weight = window(self.colour_misfit(slot, table, row)), self.colour_weights[slot]
        shape /= np.where(self.lone_rods[slot] & table.rods[row], _ROD_SLACK, 1)
        misnamed = np.where(self.rods[slot] & table.rods[row], _OTHER_ROD_FACTOR, _OTHER_PRIMITIVE_FACTOR * primitives)
        agreement = np.zeros(offsets.shape)
        agreement[index, row] = (
            window(offsets[index, row])
            * window(np.log(scales[index] * self.sizes[slot] / table.sizes[row]) / (slack * LOG_SIZE_TOLERANCE))
            * window(shape / (slack * SIGNATURE_TOLERANCE))
            * np.where(self.symbols[slot] == table.symbols[row], 1, misnamed)
            * np.where(self.hollow[slot] == table.hollow[row], 1, _OTHER_FILL_FACTOR ** (1 + weight))
            * (1 - weight * (1 - colour))
        )
        return agreement


Table = TypeVar("Table", bound=Parts)


def joined(tables: Sequence[Table]) -> Table:
    """Returns one table with the rows of all these tables, in order."""
    columns = (np.concatenate([getattr(table, name) for table in tables]) for name in list(vars(tables[0]))[1:])
    return type(tables[0])(tuple(item for table in tables for item in table.items), *columns)


def turned(signatures: Array, similarities: Array) -> Array:
    """Returns the signatures rotated by the angles of `similarities`, each of which is scale × exp(i × angle)."""
    return signatures * np.repeat(polygons.unit(similarities)[..., None], len(HARMONICS), axis=-1).cumprod(axis=-1)


def best_turns(expected: Array, seen: Array) -> tuple[Array, Array, Array]:
    """Finds the rotations that lay each of (N, 6) expected signatures on its seen partner.

    A symmetric shape has several. Returns three arrays with an entry for each rotation found: the index of its pair,
    the rotation as a unit complex number, and whether it is that pair's best.
    """
    match = ((expected * seen.conj()) @ _HARMONIC_TURNS).real
    highest = match.max(axis=1, keepdims=True, initial=0)
    best = np.arange(len(_TURNS)) == match.argmax(axis=1)[:, None]
    peaks = (match >= np.roll(match, 1, axis=1)) & (match > np.roll(match, -1, axis=1)) & (match > 0.7 * highest)
    pair, turn = np.nonzero(peaks | best)
    return pair, _TURNS[turn], best[pair, turn]


def difference(a: Array, b: Array) -> Array:
    """Returns the Euclidean distance along the last axis, between real or complex vectors."""
    gap = a - b
    return np.sqrt(polygons.dot(gap, gap).sum(axis=-1))
