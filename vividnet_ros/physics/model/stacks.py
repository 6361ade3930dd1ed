"""Lets the planar engine move solids by their footprints, although the footprints of a stack or a heap overlap.

Solids that hold each other up become one rigid body. Nothing falls or tips.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar import proximity
from vividnet_ros.physics.planar.outlines import Outlines, outlines_of
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.contact import CONTACT_TOLERANCE

# Footprints that overlap are drawn in until they are this far apart, in metres, so that they start out of contact.
_CLEARANCE = 1e-4
# A footprint is drawn in by at most this share of its shorter side. Beyond that, the two pass through each other.
_MAX_INSET = 0.25
# The most rounds of drawing in. One is enough unless the outline is a blob's, which is only scaled.
_INSET_ROUNDS = 4


def supports(leaves: Sequence[Instance], gaps: Array) -> list[tuple[int, int]]:
    """Returns each pair of primitives of which the first rests on or leans against the second.

    `gaps` are the (leaves, leaves) gaps between the footprints. A flat primitive can carry a solid if it has a depth.
    """
    bottoms, tops = np.array(list(map(contact.heights, leaves))).T
    is_solid = np.array([leaf.solid is not None for leaf in leaves])
    can_carry = (tops > 0) & ~np.array(list(map(is_fixture, leaves)))
    near = np.maximum(gaps, np.maximum(bottoms[:, None] - tops, bottoms - tops[:, None])) <= CONTACT_TOLERANCE
    found = []
    for index in np.flatnonzero(is_solid).tolist():
        leaf, others = leaves[index], np.flatnonzero(near[index] & can_carry).tolist()
        holding = [other for other in others if contact.is_on(leaf, leaves[other])]
        # What is tilted, or off the surface with nothing beneath it, is held by whatever it touches.
        if not holding and ((leaf.solid and contact.is_tilted(leaf.solid)) or contact.is_raised(leaf)):
            holding = [other for other in others if contact.gap(leaf, leaves[other]) <= CONTACT_TOLERANCE]
        found += [(index, other) for other in holding]
    return found


class Footprints(NamedTuple):
    """The primitives' outlines for collisions, and a (leaves, leaves) mask of the pairs that can collide."""

    outlines: Outlines
    colliding: Array


def footprints(leaves: Sequence[Instance], gaps: Array, may_collide: Array, margins: Array) -> Footprints:
    """Returns outlines with which no solid starts out overlapping a body that it can collide with.

    A raised solid passes over what is lower. Solids that stand side by side may overlap by their errors, or as a ball
    overhangs its neighbour, and the engine would push them apart. So their outlines are drawn in. `may_collide` masks
    the pairs to consider, and `margins` has how far outside its outline each primitive makes contact.
    """
    bottoms, tops = np.array(list(map(contact.heights, leaves))).T
    is_solid = np.array([leaf.solid is not None for leaf in leaves])
    # A flat primitive of unknown depth, such as a cushion or a pusher, may be of any height.
    over = (bottoms[:, None] > np.maximum(tops - CONTACT_TOLERANCE, CONTACT_TOLERANCE)) & (tops > 0)
    with_solid = is_solid[:, None] | is_solid
    needed, sides = margins[:, None] + margins, np.array([min(leaf.width, leaf.height) for leaf in leaves])
    limits = _MAX_INSET * sides * is_solid
    # Flat primitives keep their own rule for lying on each other.
    room = np.where(with_solid, limits[:, None] + limits - needed, proximity.stacking_depths(leaves))
    colliding = may_collide & ~over & ~over.T & (gaps >= -room)
    centres, angles = (np.array([[getattr(leaf, name) for leaf in leaves]]) for name in ("centre", "angle"))
    insets, outlines = np.zeros(len(leaves)), outlines_of(leaves)
    for _ in range(_INSET_ROUNDS):
        if not (overlapping := colliding & with_solid & (gaps < needed)).any():
            break
        shares = limits[:, None] / np.maximum(limits[:, None] + limits, _CLEARANCE)
        lacking = np.where(overlapping, needed + _CLEARANCE - gaps, 0.0)
        insets = np.minimum(insets + (lacking * shares).max(axis=1), limits)
        outlines = outlines_of(list(map(_drawn_in, leaves, insets.tolist())))
        gaps = proximity.gaps(outlines, centres, angles, max(float(needed.max()), 0.0))[0]
    return Footprints(outlines, colliding & ~(with_solid & (gaps < needed)))


def _drawn_in(leaf: Instance, inset: float) -> Instance:
    return replace(leaf, width=leaf.width - 2 * inset, height=leaf.height - 2 * inset) if inset else leaf
