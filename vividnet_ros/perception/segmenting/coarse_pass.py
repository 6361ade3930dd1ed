"""Reads a whole frame with the U-Net, and lists its large objects, its arms and the places that need a zoom window."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, change_threshold, detect, without_print
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, ReducedFrame
from vividnet_ros.capsules.primitive.hollows import with_contents
from vividnet_ros.capsules.primitive.outlines import snap
from vividnet_ros.capsules.primitive.primitive_selection import with_discs_on_top
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.perception.segmenting import arm_detection, zoom_windows
from vividnet_ros.perception.segmenting.partial_reading import EarlierReading, Logits
from vividnet_ros.perception.segmenting.unet_encoder import UNetEncoder
from vividnet_ros.perception.segmenting.zoom_windows import WindowTarget
from vividnet_ros.scene.planar.polygons import Array

# While a video shows no edge of its surface, one is searched for once in this many frames. Searching more often costs
# time, and searching less often lists the room as objects for longer.
_SURFACE_SEARCH_EVERY = 10
# A surface that is no longer found is kept for this many coarse passes: a second of video, or more where passes are
# reused. That bridges someone leaning over it, but does not keep a stale outline for long.
_MAX_UNCONFIRMED = 30


@dataclass(frozen=True)
class CoarsePass:
    """The result of the pass over the whole frame, which was made `age` frames ago.

    `large` are its detections, and `candidates` the places that need a zoom window. `watched` marks the pixels in which
    a change calls for a new pass.
    """

    regions: Regions
    large: Sequence[Detection]
    candidates: Sequence[WindowTarget]
    arms: Sequence[tuple[complex, ...]]
    watched: Array
    logits: Logits
    age: int = 0
    unconfirmed: int = 0  # the passes since the surface was last found


def coarse_pass(
    encoder: UNetEncoder,
    pyramid: FramePyramid,
    reduced: ReducedFrame,
    find_surface: bool,
    earlier: EarlierReading | None = None,
) -> CoarsePass:
    """Segments the whole frame. With `find_surface` it looks for the table's edge. See `UNetEncoder` for `earlier`."""
    regions, logits = encoder(pyramid, reduced, find_surface, earlier)
    regions = with_contents(regions)
    reaching = arm_detection.arms_in(regions)
    wanted, arms = ~reaching, arm_detection.outlines_of(regions, reaching)
    # Windows on a frame that holds too much would only add to its cost.
    small = {} if regions.truncated else zoom_windows.small_regions(pyramid, regions)
    spots = () if regions.truncated else zoom_windows.unexplained_spots(regions)
    wanted[list(small)] = False
    large = detect(pyramid, regions, with_discs_on_top(snap(pyramid, regions)), wanted) if wanted.any() else []
    large = [arm_detection.flagged_if_near_arm(found, arms) if found.instance.contour else found for found in large]
    return CoarsePass(
        regions,
        without_print([found for found in large if regions.is_on_surface(found.instance.centre)]),
        [target for target in (*small.values(), *spots) if regions.is_on_surface(target.centre)],
        arms,
        np.ones(regions.labels.shape, np.uint8) if regions.on_surface is None else regions.on_surface.view(np.uint8),
        logits,
    )


def next_pass(
    encoder: UNetEncoder,
    pyramid: FramePyramid,
    reduced: ReducedFrame,
    last: CoarsePass,
    frame_number: int,
    in_part: bool,
) -> CoarsePass:
    """Segments a later frame of a video. With `in_part`, the network reads only what has changed since the `last` pass.

    If the surface is no longer found, its earlier outline is used for a while, since someone may be leaning over it.
    """
    surface, on_surface = last.regions.surface, last.regions.on_surface
    watched = np.ones(last.watched.shape, bool) if on_surface is None else on_surface
    earlier = (
        EarlierReading(last.logits, watched, change_threshold(last.large, last.regions.table)) if in_part else None
    )
    is_due = frame_number % _SURFACE_SEARCH_EVERY <= last.age
    found = coarse_pass(encoder, pyramid, reduced, is_due or surface is not None, earlier)
    if surface is None or found.regions.surface is not None or last.unconfirmed >= _MAX_UNCONFIRMED:
        return found
    bounded = copy(pyramid)
    bounded.surface = surface.tolist()
    return replace(coarse_pass(encoder, bounded, reduced, False, earlier), unconfirmed=last.unconfirmed + 1)
