"""Instances as arrays, and the semantic capsules' agreement function (4.11)."""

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

# The attributes that nobody teaches.
MEASURED = frozenset({*ATTRIBUTES, "value"})
# The differences at which each window falls to a half.
PLACE_BY_PART, PLACE_BY_WHOLE = 0.17, 0.07
LOG_SIZE = 0.28
SIGNATURE = 0.36
COLOUR = 0.22
# Small or half-hidden primitives are sometimes misnamed, or their hollow missed.
_OTHER_PRIMITIVE, _OTHER_FILL = 0.7, 0.85
# A small head or a shadow is all that tells a long blob from a long rectangle, so that costs little.
_OTHER_ROD, _ROD_LENGTH = 0.95, 3.0
# A ragged end changes a rod's harmonics much, so their window is this many times as wide.
_ROD_SLACK = 2.5
# The fewer the parts, the less their arrangement says, and the more colour must.
_COLOUR_WEIGHT = {1: 1.0, 2: 0.4}
_USUAL_COLOUR_WEIGHT = 0.1
# A whole's or a mark's signature says only which way it points, so it is about as strong as a triangle's.
_WHOLE_HARMONIC = 0.4
_TURNS = np.exp(2j * np.pi * np.arange(360) / 360)
_SPINS = _TURNS ** HARMONICS[:, None]


def signature(item: Instance) -> Array:
    """Harmonics that are the same for poses that look the same (4.13)."""
    if item.parts or item.is_mark:
        return np.where(item.symmetry == HARMONICS, cmath.rect(_WHOLE_HARMONIC, item.angle * item.symmetry), 0)
    return polygons.signature(geometry.outline(item) - item.centre)


def _is_rod(item: Instance) -> bool:
    long = max(item.width, item.height) > _ROD_LENGTH * min(item.width, item.height)
    return long and item.symbol in (SQUARE.symbol, BLOB.symbol) and not item.parts


def _size(item: Instance) -> float:
    """A length that does not depend on which way the instance's width axis was chosen."""
    if item.is_mark:
        # Its area would depend on the pen.
        return max(item.width, item.height)
    return item.size if item.parts else abs(polygons.area(geometry.outline(item))) ** 0.5


@dataclass(frozen=True)
class Parts:
    """Columns that describe N instances: an observation table (4.3.4), or what a route expects."""

    items: tuple[Instance, ...]
    symbols: Array
    centres: Array
    sizes: Array
    signatures: Array  # (N, 6)
    colours: Array  # (N, 3)
    hollow: Array
    rods: Array  # whether each is a long rectangle or blob
    brightness: Array  # of the table beside each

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
    """The parts that routes expect, each in its own object's frame."""

    room: Array  # how far each may stray from its place
    colour_weights: Array

    @classmethod
    def within(cls, items: Sequence[Instance], reach: float) -> "Slots":
        parts = Parts.of(items)
        weights = np.full(len(items), _COLOUR_WEIGHT.get(len(items), _USUAL_COLOUR_WEIGHT))
        # A mark means the same in any ink.
        weights[parts.symbols >= FIRST_MARK_ID] = _USUAL_COLOUR_WEIGHT
        return cls(**vars(parts), room=PLACE_BY_PART * parts.sizes + PLACE_BY_WHOLE * reach, colour_weights=weights)

    @property
    def lone_rods(self) -> Array:
        """Which are rods that make up a route by themselves. Their harmonics are noisy, so their outlines decide."""
        return self.rods & (self.colour_weights == _COLOUR_WEIGHT[1])

    def colour_misfit(self, slots: Array, table: Parts, rows: Array) -> Array:
        """Between these slots and rows, as a share of the window. A change of exposure does not count."""
        change = exposure_change(self.brightness[slots], table.brightness[rows])
        return colour_gap(self.colours[slots], table.colours[rows], change) / COLOUR

    def agreement(self, slots: Array, origins: Array, similarities: Array, table: Parts, slack: float) -> Array:
        """(slots, rows) agreement with each observed part, of these slots with their objects at these poses."""
        scales = np.abs(similarities)
        expected = origins + similarities * self.centres[slots]
        offsets = np.abs(expected[:, None] - table.centres) / (slack * scales * self.room[slots])[:, None]
        index, row = np.nonzero(offsets < 1.5)
        slot = slots[index]
        primitives = np.maximum(self.symbols[slot], table.symbols[row]) < FIRST_TAUGHT_ID
        shape = difference(turned(self.signatures[slot], similarities[index]), table.signatures[row])
        colour, weight = window(self.colour_misfit(slot, table, row)), self.colour_weights[slot]
        shape /= np.where(self.lone_rods[slot] & table.rods[row], _ROD_SLACK, 1)
        misnamed = np.where(self.rods[slot] & table.rods[row], _OTHER_ROD, _OTHER_PRIMITIVE * primitives)
        agreement = np.zeros(offsets.shape)
        agreement[index, row] = (
            window(offsets[index, row])
            * window(np.log(scales[index] * self.sizes[slot] / table.sizes[row]) / (slack * LOG_SIZE))
            * window(shape / (slack * SIGNATURE))
            * np.where(self.symbols[slot] == table.symbols[row], 1, misnamed)
            * np.where(self.hollow[slot] == table.hollow[row], 1, _OTHER_FILL ** (1 + weight))
            * (1 - weight * (1 - colour))
        )
        return agreement


Table = TypeVar("Table", bound=Parts)


def joined(tables: Sequence[Table]) -> Table:
    columns = (np.concatenate([getattr(table, name) for table in tables]) for name in list(vars(tables[0]))[1:])
    return type(tables[0])(tuple(item for table in tables for item in table.items), *columns)


def turned(signatures: Array, similarities: Array) -> Array:
    """Signatures after the turns of similarities, each of which is scale × exp(i × turn)."""
    return signatures * np.repeat(polygons.unit(similarities)[..., None], len(HARMONICS), axis=-1).cumprod(axis=-1)


def best_turns(own: Array, seen: Array) -> tuple[Array, Array, Array]:
    """The turns that lay each of (N, 6) signatures on its partner: whose each is, the turn, and if it is the best."""
    match = ((own * seen.conj()) @ _SPINS).real
    most = match.max(axis=1, keepdims=True, initial=0)
    best = np.arange(len(_TURNS)) == match.argmax(axis=1)[:, None]
    peaks = (match >= np.roll(match, 1, axis=1)) & (match > np.roll(match, -1, axis=1)) & (match > 0.7 * most)
    whose, turn = np.nonzero(peaks | best)
    return whose, _TURNS[turn], best[whose, turn]


def difference(a: Array, b: Array) -> Array:
    """Euclidean distance along the last axis, of real or complex vectors."""
    gap = a - b
    return np.sqrt(polygons.dot(gap, gap).sum(axis=-1))
