"""Tells whether some parts are another view of an unnamed object, so that the operator is asked about it only once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from vividnet_ros.capsules.appearance.look import MATCH, similarity
from vividnet_ros.capsules.semantic.network import Lookalikes
from vividnet_ros.capsules.semantic.parts import COLOUR_TOLERANCE, SIGNATURE_TOLERANCE, difference, signature
from vividnet_ros.capsules.semantic.route import MIN_ACTIVATION
from vividnet_ros.capsules.semantic.solids.comparison import router_of
from vividnet_ros.capsules.semantic.solids.table import SolidTable
from vividnet_ros.learning.questions.situation import look_of
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB, CIRCLE


class Appearance:
    """How an object looks. `items in appearance` tests whether `items` look the same, at any place, angle and size.

    A chipped part may be read as a blob in one view, and as the shape that it once had in another. Solids look the
    same from any side, even with some of them hidden, but only at their true size. Two looks are compared as such.
    """

    def __init__(self, parts: Sequence[Instance]) -> None:
        self._parts, self._size = parts, area_size(parts)
        self._router = router_of(parts) if all(leaf.solid for leaf in _leaves(parts)) else None

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self._parts)

    def __contains__(self, items: Sequence[Instance]) -> bool:
        if (own := look_of(self._parts)) and (other := look_of(items)):
            return similarity(own, other) >= MATCH
        solids = [leaf.solid for leaf in _leaves(items)]
        if self._router and all(solids):
            table = SolidTable.of(_leaves(items))
            return any(found.p >= MIN_ACTIVATION for found in self._router.explanations(table))
        if self._router or any(solids):
            return False
        scale = self._size / area_size(items)
        items = [item.moved(item.centre * scale, 0, scale) for item in items]
        if items in self._lookalikes:
            return True
        known, seen = _leaves(self._parts), _leaves(items)
        if len(known) != len(seen) or len(known) < 2 or _blob_count(known) == _blob_count(seen):
            return False
        return _with_discs(seen, known) in Lookalikes(_with_discs(known, seen))


def area_size(items: Sequence[Instance]) -> float:
    """Returns the side of a square as large as all their primitives, a size that does not change as they turn."""
    return math.sqrt(sum(abs(polygons.area(geometry.outline(leaf))) for leaf in _leaves(items)))


def same_colour(a: Instance, b: Instance) -> bool:
    """Returns whether two primitives' colours differ by less than the tolerance."""
    return math.dist(a.colour, b.colour) < COLOUR_TOLERANCE


def _leaves(items: Sequence[Instance]) -> list[Instance]:
    return [leaf for item in items for leaf in item.leaves()]


def _blob_count(leaves: Sequence[Instance]) -> int:
    return sum(leaf.symbol == BLOB.symbol for leaf in leaves)


def _with_discs(leaves: Sequence[Instance], others: Sequence[Instance]) -> list[Instance]:
    """Returns the primitives, with a disc of equal area in place of each that may be one of `others` misread."""

    def as_disc(leaf: Instance) -> Instance:
        width = 2 * area_size([leaf]) / math.sqrt(math.pi)
        return replace(
            leaf, symbol=CIRCLE.symbol, symbol_id=CIRCLE.symbol_id, width=width, height=width, contour=(), symmetry=0
        )

    return [as_disc(leaf) if any(_may_be_one(leaf, other) for other in others) else leaf for leaf in leaves]


def _may_be_one(a: Instance, b: Instance) -> bool:
    """Returns whether these are a blob and another primitive, of one colour and roughly one shape."""
    if _blob_count((a, b)) != 1 or not same_colour(a, b):
        return False
    return bool(difference(np.abs(signature(a)), np.abs(signature(b))) < SIGNATURE_TOLERANCE)
