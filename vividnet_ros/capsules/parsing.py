"""One frame's primitives: the whole frame is read coarsely, and its small things again in windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2

from vividnet_ros.capsules import arms, small_things, windows
from vividnet_ros.capsules.contest import with_discs_on_top
from vividnet_ros.capsules.encoder import Encoder
from vividnet_ros.capsules.hollows import with_contents
from vividnet_ros.capsules.outlines import snap
from vividnet_ros.capsules.primitives import Detection, read, without_print
from vividnet_ros.capsules.regions import MOST_REGIONS, Regions
from vividnet_ros.capsules.sheet import Sheet
from vividnet_ros.scene import polygons
from vividnet_ros.scene.model import TABLE_BRIGHTNESS, Instance

# While a video shows no edge of its surface, one is looked for once in so many frames.
_SEARCH_EVERY = 10
# A window's reading is of a larger region if its centre is within this share of that one's size of that one's.
_SAME_PLACE = 0.35


@dataclass(frozen=True)
class Parse:
    """`arms` are the outlines of what reaches in. `readings` and `number` are for the same camera's next frame."""

    detections: list[Detection]
    regions: Regions
    arms: Sequence[tuple[complex, ...]] = ()
    readings: Sequence[small_things.Reading] = ()
    number: int = 0


class PrimitiveCapsules:
    """Reads the circles, squares, triangles and blobs on the work surface."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def parse(self, sheet: Sheet, earlier: Parse | None = None, expected: Sequence[Instance] = ()) -> Parse:
        """In a video, `earlier` is the last frame's parse, and `expected` are its tracks where they should now be."""
        number = earlier.number + 1 if earlier else 0
        search = not earlier or earlier.regions.surface is not None or number % _SEARCH_EVERY == 0
        regions = with_contents(self._encoder(sheet, search))
        reaching, small = arms.arms_in(regions), windows.small_regions(sheet, regions)
        wanted = ~reaching
        wanted[list(small)] = False
        large = read(sheet, regions, with_discs_on_top(snap(sheet, regions)), wanted) if wanted.any() else []

        known = (windows.Candidate(item.centre, *sorted((item.width, item.height))) for item in expected)
        candidates = [
            *small.values(),
            *(own for own in known if windows.needs_window(own, regions) and not _is_at(own.centre, large)),
            *windows.unexplained(regions),
        ]
        candidates = [own for own in candidates if _on_surface(own.centre, regions)]
        readings = small_things.readings_of(
            self._encoder, sheet, regions, candidates, earlier.readings if earlier else ()
        )
        outlines = arms.outlines_of(regions, reaching)
        closer = [
            arms.suspected(own, outlines)
            for own in small_things.distinct(readings)
            if not _is_at(own.instance.centre, large)
        ]
        closer = [own for own in closer if not own.may_be_arm or _is_known(own, expected)]
        large = [arms.suspected(own, outlines) if own.instance.contour else own for own in large]

        found = without_print([own for own in (*large, *closer) if _on_surface(own.instance.centre, regions)])
        if max(len(found), len(candidates)) > MOST_REGIONS:
            found, regions = found[:MOST_REGIONS], replace(regions, truncated=True)
        lit = [_lit(detection, float(regions.table.mean()) / 255) for detection in found]
        return Parse(lit, regions, outlines, readings, number)


def _on_surface(place: complex, regions: Regions) -> bool:
    if regions.surface is None:
        return True
    return cv2.pointPolygonTest(polygons.as_pairs(regions.surface), (place.real, place.imag), False) >= 0


def _is_at(place: complex, detections: Sequence[Detection]) -> bool:
    """Whether one of them has its centre about there. A rim does not count, since a thing may lie in its middle."""
    items = (found.instance for found in detections if not found.instance.stroke)
    return any(abs(item.centre - place) < _SAME_PLACE * min(item.width, item.height) for item in items)


def _is_known(found: Detection, expected: Sequence[Instance]) -> bool:
    return any(abs(item.centre - found.instance.centre) < _SAME_PLACE * item.size for item in expected)


def _lit(found: Detection, brightness: float) -> Detection:
    attributes = {**found.instance.attributes, TABLE_BRIGHTNESS: brightness}
    return replace(found, instance=replace(found.instance, attributes=attributes))
