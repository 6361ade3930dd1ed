"""The entry point of perception, which turns a still or a camera's next frame into an observation."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import cv2

from vividnet_ros.capsules.appearance.models.loading import Models
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.plugin_readings import is_legible, marks_on, with_added_shapes
from vividnet_ros.capsules.semantic.inspection.inspector import Inspector
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.ball_correction import as_ball
from vividnet_ros.perception.camera.parallax import as_footprint, on_footprints, with_top_faces
from vividnet_ros.perception.camera.rig import OBJECTS_PROFILE, Rig, cushions_of
from vividnet_ros.perception.camera.top_view import Crop, TopView, box_in
from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.perception.depth.footprints.merging import RaisedSegmentation, with_raised_things
from vividnet_ros.perception.depth.footprints.picture_masks import FootprintMasks
from vividnet_ros.perception.depth.surface import SurfaceTracker
from vividnet_ros.perception.detector_episode import DetectorEpisode
from vividnet_ros.perception.episode import Episode, observed
from vividnet_ros.perception.io.images import check_picture
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.segmenting.detections import DetectionSegmenter
from vividnet_ros.perception.segmenting.fragment_merging import with_parts_joined
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack, Segmentation, ShapeSegmenter
from vividnet_ros.perception.segmenting.unet_segmenter import UNetSegmenter
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.model import Instance, Observation, new_number
from vividnet_ros.scene.motion.trajectory import HiddenTrackPredictor
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.visible_area import VisibleArea

if TYPE_CHECKING:
    from vividnet_ros.perception.object_episode import ObjectEpisode
    from vividnet_ros.perception.solid_episode import SolidEpisode

# The maximum number of sources whose tracks are kept, a stated limit. It bounds memory if source names keep changing.
# The source that has been silent for longest is dropped first.
MAX_SOURCES = 8
# A rig with no calibration, mask or fixtures, which gives observations in pixels.
_DEFAULT_RIG = Rig()


class _Source(NamedTuple):
    """What is kept of one camera. A new episode starts when its `setup` changes."""

    setup: object
    episode: "Episode | SolidEpisode | ObjectEpisode | DetectorEpisode"
    surfaces: SurfaceTracker


class Perceiver:
    """Segments, parses and tracks the frames of one or more cameras.

    `network` may be replaced at any time. `numbers` gives each new track its number. `predict_hidden` predicts where
    hidden objects go, and an object that it leaves out goes straight on. `slow_look` serves the objects profile.
    `detections` reads the boxes of the user's own detector, and counts those that it skips.
    """

    def __init__(
        self,
        network: CapsuleNetwork,
        device: str = "",
        numbers: Callable[[], int] = new_number,
        predict_hidden: HiddenTrackPredictor = lambda scene, seconds, tracks: {},
        segmenter: ShapeSegmenter | None = None,
        slow_look: SlowLook | None = None,
    ) -> None:
        self.network, self._predict_hidden = network, predict_hidden
        self._segmenter = segmenter or UNetSegmenter(device)
        self._numbers, self.slow_look = numbers, slow_look or SlowLook(Models(device=device))
        self._sources: dict[str, _Source] = {}
        self._inspector, self.detections = Inspector(network), DetectionSegmenter()

    def see(self, picture: Array, rig: Rig = _DEFAULT_RIG, *, box: Sequence[float] | None = None) -> Observation:
        """Parses a single picture, with no tracking. Its instances are numbered from 1.

        The objects profile takes what fills a `box` for one object. With colour alone, it reads nothing else.
        """
        check_picture(picture)
        if rig.profile == OBJECTS_PROFILE:
            with self.slow_look.waited_for():
                episode = _object_episode(rig, count(1).__next__, self.slow_look)
                return self._inspected(self._follow_objects(episode, SurfaceTracker(), picture, rig, 0, box))
        pyramid, numbers = _pyramid(picture, rig, rig.resolution, SurfaceTracker()), count(1)
        segmentation, visible_area = self._segment(pyramid, rig)

        def numbered(item: Instance) -> Instance:
            return replace(item, track=next(numbers), parts=tuple(map(numbered, item.parts)))

        leaves = [detection.instance for detection in segmentation.detections]
        legible = [leaf for leaf in leaves if self.network.reads_marks and is_legible(leaf, visible_area)]
        roots = self.network.parse(
            [*leaves, *filter(None, marks_on(self.network, pyramid, legible))], visible_area.outline()
        )
        if isinstance(pyramid, TopView):
            roots = on_footprints(roots, rig.heights, pyramid)
        seen = observed(tuple(map(numbered, roots)), pyramid, visible_area, segmentation, self.network)
        seen = replace(seen, objects=(*seen.objects, *map(numbered, cushions_of(rig.placement))))
        return self._inspected(_with_masks(seen, pyramid), pyramid)

    def follow(
        self, picture: Array, stamp_ns: int, source: str, frame_id: str = "", rig: Rig = _DEFAULT_RIG
    ) -> Observation:
        """Parses a source's next frame, and continues that source's tracks.

        A new episode starts if the picture's size, the region of interest, the mounting or the frame of reference
        changes, or if the stamp does not advance.
        """
        check_picture(picture)
        frame = rig.placement and (rig.placement.frame_id, rig.resolution)
        setup = picture.shape, rig.roi, rig.mounting, frame, rig.profile, rig.lens is None, rig.boxes is None
        kept = self._sources.get(source)
        if kept is None or kept.setup != setup or stamp_ns <= kept.episode.last.stamp_ns:
            kept = _Source(setup, self._new_episode(rig), SurfaceTracker())
        episode, pyramid = kept.episode, None
        if isinstance(episode, Episode):
            pyramid = _pyramid(picture, rig, rig.resolution or episode.last.resolution, kept.surfaces)
            segmentation, visible_area = self._segment(pyramid, rig, episode.segmentation, episode.expected(stamp_ns))
            seen = episode.follow(pyramid, segmentation, visible_area, self.network, rig, stamp_ns)
            seen = _with_masks(seen, pyramid)
        elif isinstance(episode, DetectorEpisode):
            seen = episode.follow(picture, rig, kept.surfaces, self.network, stamp_ns)
        else:
            seen = self._follow_objects(episode, kept.surfaces, picture, rig, stamp_ns)
        # Move this source to the end, so that the longest silent one is dropped first.
        self._sources.pop(source, None)
        self._sources = dict([*self._sources.items(), (source, kept)][-MAX_SOURCES:])
        return replace(self._inspected(seen, pyramid), source=source, frame_id=seen.frame_id or frame_id)

    def checkpoint(self, source: str) -> Callable[[], None]:
        """Returns a function that puts this source's tracks back as they are at present."""
        kept = self._sources.get(source)
        saved = {source: _Source(kept.setup, kept.episode.copy(), deepcopy(kept.surfaces))} if kept else {}
        return lambda: self._sources.update(saved)

    def _inspected(self, seen: Observation, pyramid: Crop | TopView | None = None) -> Observation:
        if self._inspector.network is not (network := self.network):
            self._inspector = Inspector(network)
        if not pyramid:
            return self._inspector.inspected(seen)
        return self._inspector.inspected(seen, lambda points: pyramid.sample(pyramid.to_scene.inverse.point(points)))

    def _follow_objects(
        self,
        episode: "SolidEpisode | ObjectEpisode",
        surfaces: SurfaceTracker,
        picture: Array,
        rig: Rig,
        stamp_ns: int,
        box: Sequence[float] | None = None,
    ) -> Observation:
        from vividnet_ros.perception.object_episode import ObjectEpisode

        network = self.slow_look.current(self.network)
        if isinstance(episode, ObjectEpisode):
            return episode.follow(picture, rig, network, stamp_ns, box)
        return episode.follow(picture, rig, surfaces.update(picture, rig), network, stamp_ns, box)

    def _new_episode(self, rig: Rig) -> "Episode | SolidEpisode | ObjectEpisode | DetectorEpisode":
        if rig.boxes is not None:
            return DetectorEpisode(self._numbers, self.detections)
        if rig.profile == OBJECTS_PROFILE:
            return _object_episode(rig, self._numbers, self.slow_look)
        return Episode(self._numbers, self._predict_hidden)

    def _segment(
        self,
        pyramid: Crop | TopView,
        rig: Rig,
        earlier: Segmentation | None = None,
        expected: Sequence[ExpectedTrack] = (),
    ) -> tuple[Segmentation, VisibleArea]:
        """Returns the frame's refined detections, and the area that the camera can see."""
        before, silhouettes = earlier if isinstance(earlier, RaisedSegmentation) else None, list[tuple[complex, ...]]()
        if before:
            earlier, expected = before.colour, before.flat_tracks(expected)
        segmentation = colour = self._segmenter.segment(pyramid, expected, earlier)
        if isinstance(pyramid, TopView):
            segmentation = with_top_faces(segmentation, pyramid, set(rig.heights.values()))
            # Stated and measured heights already correct for parallax, so a ball would be corrected twice.
            if not rig.heights and rig.depth is None:
                segmentation = replace(
                    segmentation, detections=[as_ball(found, pyramid) for found in segmentation.detections]
                )
        if isinstance(pyramid, DepthView):
            flat = [as_footprint(found, pyramid) for found in segmentation.detections]
            segmentation = with_raised_things(pyramid, colour, flat, before)
            silhouettes += segmentation.silhouettes
        segmentation = replace(
            segmentation,
            detections=with_parts_joined(
                self.network, with_added_shapes(self.network, pyramid, segmentation.detections)
            ),
        )
        masked = [*pyramid.masked(segmentation.regions), *segmentation.arms]
        return segmentation, VisibleArea(pyramid.view, masked, silhouettes)


def _object_episode(rig: Rig, numbers: Callable[[], int], slow_look: SlowLook) -> "SolidEpisode | ObjectEpisode":
    """Starts an episode of the objects profile, whose code is loaded only when it is first used."""
    from vividnet_ros.perception.object_episode import ObjectEpisode
    from vividnet_ros.perception.solid_episode import SolidEpisode

    return (
        SolidEpisode(numbers, slow_look if slow_look.describer else None)
        if rig.lens
        else ObjectEpisode(numbers, slow_look)
    )


def _with_masks(seen: Observation, pyramid: FramePyramid) -> Observation:
    """Returns the observation with its picture masks, if it comes from a depth camera."""
    if not isinstance(pyramid, DepthView):
        return seen
    return replace(seen, picture_masks=FootprintMasks(pyramid, without_fixtures(seen).leaves()))


def _pyramid(picture: Array, rig: Rig, resolution: float, surfaces: SurfaceTracker) -> Crop | TopView:
    """Returns the frame pyramid to segment: a top view if the camera is calibrated or has depth, or else a crop."""
    box, size, mask = box_in(picture, rig.roi), picture.shape[1::-1], rig.mask
    if mask is not None and mask.shape[::-1] != size:
        mask = cv2.resize(mask, size, interpolation=cv2.INTER_LINEAR)
    pyramid: Crop | TopView
    if rig.lens:
        pyramid = DepthView(picture, mask, rig, surfaces.update(picture, rig), resolution)
    elif placement := rig.placement:
        placement = placement.for_picture(picture)
        pyramid = TopView(picture, mask, box, placement, resolution or placement.resolution)
    else:
        pyramid = Crop(picture, mask, box)
    if rig.belt:
        pyramid.belt = geometry.outline(pyramid.to_scene.inverse.instance(rig.belt)).tolist()
    return pyramid
