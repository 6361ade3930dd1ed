"""A route of solids (4.3): one taught arrangement in space, and the instance that an activation of it gives."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.capsules.semantic.route import filled, sighting_of
from vividnet_ros.capsules.semantic.solids.agreement import SolidSlots, agreement, resemblance
from vividnet_ros.capsules.semantic.solids.composite import enclosing
from vividnet_ros.capsules.semantic.solids.hypotheses import about_z
from vividnet_ros.capsules.semantic.solids.table import SolidTable, axis_factors, solid_of, to_metres
from vividnet_ros.scene.model import COLOURS, METRES, PIXEL, Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import IDENTITY, Similarity
from vividnet_ros.scene.spatial.footprint import heights_of

# From metres with z up to the picture pixels that lessons are in.
TO_PICTURE = Similarity(scale=1 / PIXEL[METRES], flipped=True)
# The headings that are tried for a route's own x axis, nearest to the lesson's first.
_HEADINGS = np.radians(sorted(np.arange(-45, 45, 0.5), key=abs))
# The agreement that every part needs with another, after a turn, for that turn to be a symmetry. It allows for the
# noise in a lesson, and rules out a cube that is turned by a fifth.
_SYMMETRIC = 0.75


class SolidActivation(NamedTuple):
    """The match of a route to some seen solids: its strength `p` and its pose.

    For each slot, `rows` has the index of its seen part, or -1 if the part is missing, and `used` has those indices.
    `agreements` has each slot's agreement, and `misfits` its differences in place, shape and colour.
    `candidates` is a (slots, rows) mask of the solids that look like each slot, wherever they lie.
    """

    route: "SolidRoute"
    p: float
    rotation: Array
    origin: Array
    tipped: bool
    rows: tuple[int, ...]
    used: frozenset[int]
    agreements: Array
    misfits: Array
    candidates: Array

    @property
    def is_whole(self) -> bool:
        return len(self.used) == len(self.rows)

    @property
    def cost(self) -> float:
        """Ranks matches more finely than `p`, which ignores small differences."""
        return float(np.log1p(self.misfits[np.array(self.rows) >= 0] ** 2).sum())


class SolidRoute:
    """One taught arrangement of solids, which it holds as `slots` in the composite's own frame.

    That frame is in metres. Its origin is beneath the composite's middle, level with its bottom, and its axes are those
    of the smallest upright box around the parts.
    """

    def __init__(self, lesson: Lesson, parts: Sequence[Instance]) -> None:
        self.lesson, parts = lesson, list(map(to_metres(parts).instance, parts))
        angle = parts[0].angle if len(parts) == 1 else _tightest_heading(parts)
        taught = Instance(lesson.symbol, lesson.symbol_id, angle=angle, parts=tuple(parts), route=lesson.id)
        taught = enclosing(taught, about_z(np.array(angle)))
        layer, bottom = min(leaf.layer for leaf in taught.leaves()), heights_of(solid_of(taught))[0]
        self._rest_instance = _raised(taught.moved(0j, -angle).moving(0, 0), -bottom, -layer)
        self.slots = SolidSlots.of(self._rest_instance.parts, IDENTITY)
        volumes = self.slots.sizes.prod(axis=1)
        self._shares = volumes / volumes.sum()

    @cached_property
    def symmetry(self) -> int:
        """The highest order of rotation about z under which the parts agree with themselves, or 0 for any (4.12)."""
        orders = [order for order in range(2, 7) if self._looks_the_same(math.tau / order)]
        return 0 if {5, 6} <= set(orders) else max(orders, default=1)

    def drawn(self) -> Instance:
        """Returns the composite as it was taught, standing at the origin, in picture pixels."""
        return TO_PICTURE.instance(self._assembled(self._rest_instance.parts, 1.0, np.eye(3), False))

    def instance(self, activation: SolidActivation, table: SolidTable, transform: Similarity) -> Instance:
        """Returns the parse-tree of an activation, with its missing parts filled in.

        `transform` is the `to_metres` of the table's items, whose form the result has.
        """
        parts = [
            replace(table.items[row], agreement=share)
            if row >= 0
            else filled(transform.inverse.instance(_placed(expected, activation)))
            for expected, row, share in zip(
                self.slots.items, activation.rows, activation.agreements.tolist(), strict=True
            )
        ]
        signs = np.sign(axis_factors(transform))
        return self._assembled(parts, activation.p, activation.rotation * signs * signs[:, None], activation.tipped)

    def _assembled(self, parts: Sequence[Instance], p: float, axes: Array, tipped: bool) -> Instance:
        """Returns the composite made of these parts, one for each slot, whose own axes are `axes`."""
        colour = (self._shares @ [part.colour for part in parts]).tolist()
        # The footprint's box follows an axis that is level, or nearly so.
        level = axes[:, np.abs(axes[2]).argmin()] if tipped else axes[:, 0]
        item = Instance(
            self.lesson.symbol, self.lesson.symbol_id, p=p, visible=sum(part.visible for part in parts) / len(parts),
            angle=math.atan2(level[1], level[0]), attributes=dict(zip(COLOURS, colour, strict=True)),
            parts=tuple(parts), symmetry=parts[0].symmetry if len(parts) == 1 else 1 if tipped else self.symmetry,
            sighting=sighting_of(parts), last_seen_ns=max(part.last_seen_ns for part in parts),
            layer=min(part.layer for part in parts), route=self.lesson.id,
        )  # fmt: skip
        return enclosing(item, axes)

    def _looks_the_same(self, angle: float) -> bool:
        """Returns whether a turn about the upright through the parts' middle lays each of them on one like it."""
        slots, rotation = self.slots, about_z(np.array(angle))
        middle, alike = slots.centres.mean(axis=0), resemblance(slots, slots)
        (slot, row), best = np.nonzero(alike.fits), np.zeros(len(slots.items))
        places = middle + (slots.centres[slot] - middle) @ rotation.T
        np.maximum.at(best, slot, agreement(slots, slot, rotation, places, slots, row, alike)[1])
        return bool(best.min() > _SYMMETRIC)


def _tightest_heading(parts: Sequence[Instance]) -> float:
    """Returns the heading, within 45° of 0, at which the box around the parts' footprints is smallest."""
    corners = geometry.corners(parts) * np.exp(-1j * _HEADINGS)[:, None]
    return float(_HEADINGS[(np.ptp(corners.real, axis=1) * np.ptp(corners.imag, axis=1)).argmin()])


def _placed(part: Instance, activation: SolidActivation) -> Instance:
    """Returns a part moved from the route's own frame to an upright activation's pose."""
    (x, y, z), heading = activation.origin.tolist(), complex(*activation.rotation[:2, 0])
    return _raised(part.moved(complex(x, y) + heading * part.centre, math.atan2(heading.imag, heading.real)), z)


def _raised(item: Instance, height: float, layers: int = 0) -> Instance:
    """Returns the instance and its parts higher by this much, and neither rising nor tumbling."""
    solid = solid_of(item)
    solid = replace(
        solid, position=(*solid.position[:2], solid.position[2] + height), velocity=(*solid.velocity[:2], 0.0),
        angular_velocity=(0.0, 0.0, solid.angular_velocity[2]),
    )  # fmt: skip
    parts = tuple(_raised(part, height, layers) for part in item.parts)
    return replace(item, solid=solid, layer=max(item.layer + layers, 0), parts=parts)
