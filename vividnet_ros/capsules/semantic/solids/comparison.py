"""Compares two examples that are made of solids."""

from collections.abc import Sequence

from vividnet_ros.capsules.knowledge.lessons import Lesson, Remedy
from vividnet_ros.capsules.semantic.solids.agreement import resemblance
from vividnet_ros.capsules.semantic.solids.route import SolidRoute
from vividnet_ros.capsules.semantic.solids.routing import SolidRouter
from vividnet_ros.capsules.semantic.solids.table import SolidTable
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.model import Instance

# Colour may differ this many times as much as place and shape, since the light varies.
_COLOUR_SLACK = 2.0
# A solid reminds of another if their sides are within this many times the usual tolerance.
_SIMILAR_SLACK = 1.3
# It must also have a factor for its shape above this, which the same shape and a hull have.
_SIMILAR_SHAPE = 0.9


def router_of(items: Sequence[Instance]) -> SolidRouter:
    """Returns a router that knows only the arrangement of these instances' primitives."""
    leaves = tuple(leaf for item in items for leaf in item.leaves())
    return SolidRouter([SolidRoute(Lesson(0, Remedy.NONE, "", 0, "", leaves), leaves)])


def solids_alike(first: Sequence[Instance], second: Sequence[Instance], tolerance: float) -> bool:
    """Returns whether two sets of primitives stand in the same arrangement, within this share of the tolerances."""
    if len(first) != len(second):
        return False
    found = router_of(first).explanations(SolidTable.of(second), tipped=False)
    return any((activation.misfits / (1, 1, _COLOUR_SLACK)).max() < tolerance for activation in found)


def share_in_common(first: Sequence[Instance], second: Sequence[Instance]) -> float:
    """Returns the share of the larger set's primitives that have one like them in the other set, wherever it lies."""
    tables = [SolidTable.of([leaf for item in items for leaf in item.leaves()]) for items in (first, second)]
    alike = resemblance(tables[0], tables[1], _SIMILAR_SLACK)
    similar = (alike.colours < 1) & (alike.shapes > _SIMILAR_SHAPE)
    return float(similar[best_pairs(similar, maximize=True)].sum() / max(similar.shape))
