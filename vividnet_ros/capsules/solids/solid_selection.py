"""Reads an object as each solid in turn, and keeps the one whose drawing agrees best with the depth."""

from collections.abc import Collection
from dataclasses import dataclass

from vividnet_ros.capsules.solids.agreement import agreement
from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.encoders import ENCODERS
from vividnet_ros.capsules.solids.hidden_sides import with_hidden_sides
from vividnet_ros.capsules.solids.hull import hull_of
from vividnet_ros.capsules.solids.segment import Bounds, Segment
from vividnet_ros.scene.solid import HULL, SOLID_SHAPES

# A hull always encloses the points, so its agreement says nothing. It wins where no regular solid reaches this.
HULL_AGREEMENT = 0.55
# A tilted solid has more freedom than an upright one, so it must agree better by this much.
_TILT_PENALTY = 0.03
# An upright solid that agrees this well is not also tried tilted.
_GOOD_ENOUGH = 0.85


@dataclass(frozen=True)
class SolidReading:
    """An object's best solid, and the agreement of each shape that was tried."""

    segment: Segment
    bounds: Bounds
    agreements: dict[str, float]


def read_solid(segment: Segment, image: DepthImage, shapes: Collection[str] = SOLID_SHAPES) -> SolidReading:
    """Returns the best reading among these shapes. If none fits at all, it is a hull."""
    agreements, best, to_beat = {HULL: HULL_AGREEMENT}, None, HULL_AGREEMENT if HULL in shapes else 0.0
    for shape in (shape for shape in ENCODERS if shape in shapes):
        for bounds in ENCODERS[shape](segment):
            score = agreement(bounds.solid, segment, image) - _TILT_PENALTY * (not bounds.upright)
            agreements[shape] = max(score, agreements.get(shape, 0.0))
            if score > to_beat:
                best, to_beat = bounds, score
            if score > _GOOD_ENOUGH:
                break
    best = best or hull_of(segment, image)
    return SolidReading(segment, with_hidden_sides(best, segment, image), agreements)
