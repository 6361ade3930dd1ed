"""Combines the footprints of raised things with the flat things that the U-Net finds, without sides and shadows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS
from vividnet_ros.perception.depth.footprints.colour_following import Footprint
from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.perception.depth.footprints.fitting import footprints
from vividnet_ros.perception.depth.footprints.height_map import EXTENT_SHARE, height_map
from vividnet_ros.perception.depth.footprints.raised_things import raised_things
from vividnet_ros.perception.depth.table_outline import inset
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack, Segmentation
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A detection is a raised thing, its side or its shadow if those make up this share of its outline.
_EXPLAINED_SHARE = 0.65
# A shadow's colour is within this angle of the table's, in radians in BGR space. A wider one would take in grey cards.
_SHADOW_TINT = 0.09
# Its brightness lies between these shares of the table's. A darker patch is a black object.
_SHADOW_BRIGHTNESS = (0.25, 1.1)
# A shadow runs along its owner for at least this share of its outline.
_MIN_CONTACT = 0.08
# A detection is a strip of the room if this share of its outline is off the table, or within so many working pixels.
_EDGE_SHARE, _EDGE_WIDTH = 0.8, 2.0
# The silhouettes are widened by 2 working pixels, which allows for the error of either outline.
_TOLERANCE = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class RaisedSegmentation(Segmentation):
    """A frame's flat and raised things. `colour` is the U-Net's own reading, which it wants back with the next frame.

    `silhouettes` outline the table that the `raised` things hide.
    """

    colour: Segmentation | None = None
    raised: Sequence[Footprint] = ()
    silhouettes: Sequence[tuple[complex, ...]] = ()

    def flat_tracks(self, expected: Sequence[ExpectedTrack]) -> list[ExpectedTrack]:
        """Returns the tracks that are not of raised things, which the U-Net would look for in the wrong place."""
        centres = np.array([found.instance.centre for found in self.detections if "depth" in found.instance.attributes])
        return [track for track in expected if not (np.abs(centres - track.place.centre) < track.place.thickness).any()]


def with_raised_things(
    view: DepthView, colour: Segmentation, flat: Sequence[Detection], earlier: RaisedSegmentation | None
) -> RaisedSegmentation:
    """Returns the frame's segmentation. `flat` has the detections of `colour`, as they would be without depth."""
    known, arms = earlier.raised if earlier else (), list[tuple[complex, ...]]()
    if view.depth is None:
        followed = [item.followed(view, colour.regions.table) for item in known]
        detections = [item.seen_in(view) for item in followed if item]
        # What is lost is looked for again where it was last seen.
        raised = [new or replace(old, step=0j) for new, old in zip(followed, known, strict=True)]
    else:
        chart, kept = height_map(view), copy(view)
        things, arms = raised_things(view, chart, colour, [item.seen_in(view).instance.centre for item in known])
        # The caller may reuse its picture's buffer.
        kept.picture, kept.depth = view.picture.copy(), None
        raised = [
            Footprint(found, kept, thing.top - (thing.ball[1] * view.to_scene.scale if thing.ball else 0))
            for thing, found in footprints(view, chart, things, colour.regions)
        ]
        detections = [item.detection for item in raised]
    silhouettes = [_silhouette(view, found) for found in detections]
    covered = np.zeros(colour.regions.labels.shape, np.uint8)
    for outline in (*silhouettes, *arms):
        covered |= view.filled(outline, *covered.shape[::-1])
    covered = cv2.dilate(covered, _TOLERANCE)
    detections += [found for found in flat if not _is_explained(view, colour, covered, found.points)]
    # The U-Net may take a shadow for an arm, or a tall thing that leans out of the view.
    rims = zip(colour.arms, map(_rim_of, colour.arms), strict=True)
    arms += [arm for arm, rim in rims if not (_is_explained(view, colour, covered, rim) or _is_flat(view, colour, rim))]
    regions = colour.regions if len(detections) <= MAX_REGIONS else replace(colour.regions, truncated=True)
    return RaisedSegmentation(regions, detections[:MAX_REGIONS], arms, None, colour, raised, silhouettes)


def _rim_of(outline: Sequence[complex]) -> Array:
    """Returns evenly spaced points along an outline, running from +x towards +y."""
    corners = np.array(outline)
    return polygons.resample(corners if polygons.area(corners) > 0 else corners[::-1], 64)


def _shrunk(outline: Array, distance: float) -> Array:
    """Returns the outline's points, each moved inwards."""
    return outline + 1j * distance * polygons.unit(polygons.next_corners(outline) - np.roll(outline, 1))


def _heights_within(view: DepthView, colour: Segmentation, outline: Array) -> Array:
    """Returns the heights just inside an outline, where 1 is the least that counts as raised, or infinity for none."""
    heights = view.seen_at(view.frame_pixels(_shrunk(outline, 2 * colour.regions.pixel_side), 0.0))[1]
    least = EXTENT_SHARE * view.least_height(view.depth_of(complex(outline.mean())))
    return np.where(np.isnan(heights), np.inf, heights / least)


def _is_flat(view: DepthView, colour: Segmentation, outline: Array) -> bool:
    """Returns whether the depth shows that most of an outline is not above the table."""
    return view.depth is not None and bool((_heights_within(view, colour, outline) < 1).mean() > _EXPLAINED_SHARE)


def _silhouette(view: DepthView, found: Detection) -> tuple[complex, ...]:
    """Returns the convex outline of a footprint together with the table that its top hides."""
    top = view.apparent(found.points, found.instance.attributes["depth"] * view.to_scene.scale)
    hull = cv2.convexHull(polygons.as_pairs(np.append(found.points, top)))
    return tuple(polygons.simplified(hull, 0.5).tolist())


def _is_explained(view: DepthView, colour: Segmentation, covered: Array, outline: Array) -> bool:
    """Returns whether an outline that the U-Net found is only of raised things and their shadows, or the table's edge.

    `covered` marks the working pixels that those things may hide.
    """
    regions = colour.regions
    if (inset(np.array(view.surface), outline) < _EDGE_WIDTH * regions.pixel_side).mean() > _EDGE_SHARE:
        return True
    points = _shrunk(outline, regions.pixel_side)
    under = regions.label_at(points, covered) != 0
    contact = (regions.label_at(outline, covered) > 0).mean()
    if contact < _MIN_CONTACT:
        return False
    if view.depth is not None:
        # A silhouette is convex, and a flat thing may show within it.
        heights = _heights_within(view, colour, outline)
        under = np.where(np.isinf(heights), under, np.abs(heights) > 1)
    (colours,) = view.sample(points[None])
    light, lit = np.linalg.norm(colours, axis=1), np.linalg.norm(regions.table)
    shadow = (colours @ regions.table > np.cos(_SHADOW_TINT) * light * lit) & (light > _SHADOW_BRIGHTNESS[0] * lit)
    return bool((under | shadow & (light < _SHADOW_BRIGHTNESS[1] * lit)).mean() > _EXPLAINED_SHARE)
