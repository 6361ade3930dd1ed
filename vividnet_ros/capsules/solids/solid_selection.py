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


@dataclass(frozen=True)
class SolidReading:
    """An object's best solid, and the agreement of each shape that was tried."""

    segment: Segment
    bounds: Bounds
    agreements: dict[str, float]


def read_solid(segment: Segment, image: DepthImage, shapes: Collection[str] = SOLID_SHAPES) -> SolidReading:
    """Returns the best reading among these shapes. If none fits at all, it is a hull."""
    found = [(HULL_AGREEMENT, None)] * (HULL in shapes) + [
        (agreement(bounds.solid(), segment, image) - _TILT_PENALTY * (not bounds.upright), bounds)
        for shape, encoder in ENCODERS.items()
        if shape in shapes
        for bounds in encoder(segment)
    ]
    found.sort(key=lambda pair: pair[0])
    best = (found[-1][1] if found else None) or hull_of(segment, image)
    agreements = {HULL: HULL_AGREEMENT} if not found else {}
    agreements |= {bounds.shape if bounds else HULL: max(score, 0.0) for score, bounds in found}
    return SolidReading(segment, with_hidden_sides(best, segment, image), agreements)
