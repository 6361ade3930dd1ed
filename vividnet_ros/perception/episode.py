"""Holds the state that is carried from one frame of a camera to the next, and runs the trackers on each frame."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.camera_motion import CameraMotion
from vividnet_ros.perception.camera.parallax import on_footprints
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import Crop, TopView
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack, Segmentation
from vividnet_ros.perception.tracking.belt_speed import BeltSpeedEstimator
from vividnet_ros.perception.tracking.composite_tracking import CompositeTracker
from vividnet_ros.perception.tracking.fixture_tracking import FixtureTracker, with_speed
from vividnet_ros.perception.tracking.mark_tracking import MarkTracker
from vividnet_ros.perception.tracking.symbol_persistence import SymbolPersistence
from vividnet_ros.perception.tracking.tracker import Tracker
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import METRES, NANOSECONDS, Instance, Observation, Pose
from vividnet_ros.scene.motion.trajectory import STATE, HiddenTrackPredictor
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import IDENTITY
from vividnet_ros.scene.planar.visible_area import VisibleArea


def observed(
    roots: tuple[Instance, ...],
    pyramid: Crop | TopView,
    visible_area: VisibleArea,
    segmentation: Segmentation,
    network: CapsuleNetwork,
) -> Observation:
    """Returns an observation of `roots`, converted from the frame pyramid's pixels to the observation's unit."""
    found = Observation(
        roots,
        view=tuple(visible_area.view),
        masked=tuple(map(tuple, visible_area.masked)),
        knowledge_revision=network.knowledge.revision,
        truncated=segmentation.regions.truncated,
    )
    if isinstance(pyramid, TopView):
        placement, resolution = pyramid.placement, pyramid.to_scene.scale
        found = replace(found, unit=METRES, resolution=resolution, camera=placement.pose, frame_id=placement.frame_id)
    return pyramid.to_scene.scene(found)


class Episode:
    """One camera's trackers, over an unbroken run of frames. `last` is the newest observation.

    The trackers work in the frame pyramid's pixels, and the camera's pose relates each frame to the others.
    """

    def __init__(self, numbers: Callable[[], int], predict_hidden: HiddenTrackPredictor) -> None:
        self.last, self._numbers, self._predict_hidden, self._sequence = Observation(), numbers, predict_hidden, 0
        self._motion, self._belt_speed = CameraMotion(), BeltSpeedEstimator()
        self._primitives = Tracker(numbers)
        self._marks = MarkTracker(numbers)
        self._composites = CompositeTracker(numbers)
        self._symbols = SymbolPersistence()
        self._camera, self._to_scene = Pose(), IDENTITY
        self._fixtures = FixtureTracker(numbers)
        self.segmentation: Segmentation | None = None

    def copy(self) -> "Episode":
        """Returns a copy that later frames of this episode leave unchanged."""
        shared = (self._numbers, self._predict_hidden, self.last, self.segmentation)
        return deepcopy(self, {id(item): item for item in shared})

    def expected(self, stamp_ns: int) -> list[ExpectedTrack]:
        """Returns where the primitives in view should be at this stamp, in the last frame's pixels."""
        return self._primitives.expected(self._camera, (stamp_ns - self.last.stamp_ns) / NANOSECONDS)

    def follow(
        self,
        pyramid: Crop | TopView,
        segmentation: Segmentation,
        visible_area: VisibleArea,
        network: CapsuleNetwork,
        rig: Rig,
        stamp_ns: int,
    ) -> Observation:
        """Tracks a frame's detections, parses them into objects, adds the fixtures, and returns the observation."""
        elapsed, to_pixels = (stamp_ns - self.last.stamp_ns) / NANOSECONDS, pyramid.to_scene.inverse
        self.segmentation = segmentation
        self._predict_hidden_tracks(elapsed, pyramid.reads_footprints)
        camera = self._camera = self._camera_pose(pyramid, segmentation, rig)
        if isinstance(pyramid, TopView):
            # Use the unwrapped heading, so that objects' angles do not jump when the camera passes half a turn.
            pyramid.to_scene = replace(
                pyramid.to_scene, turn=-camera.angle if pyramid.to_scene.flipped else camera.angle
            )
        self._to_scene, belt = pyramid.to_scene, rig.belt and to_pixels.instance(rig.belt)
        if belt:
            if rig.belt_speed is not None:
                self._belt_speed.speed = rig.belt_speed * to_pixels.scale
            self._primitives.move_with_belt(with_speed(belt, self._belt_speed.speed), camera)
        detections = (
            _without_driven_body(to_pixels.instance(rig.driven), segmentation.detections)
            if rig.driven
            else segmentation.detections
        )
        # Track the primitives and their marks, then parse them into composites and track those.
        leaves, ended = self._primitives.update(
            detections, stamp_ns, camera, visible_area, segmentation.regions.table[::-1] / 255
        )
        marks, ended_marks = self._marks.update(network, pyramid, visible_area, leaves, stamp_ns, ended)
        ended += ended_marks
        parsed = self._symbols.update(network.parse(leaves + marks, visible_area.outline()), network)
        roots, ended_composites = self._composites.update(parsed, stamp_ns, ended)
        if isinstance(pyramid, TopView):
            camera_shift = pyramid.placement.pose.origin - self.last.camera.origin if self.last.view else 0j
            camera_velocity = to_pixels.vector(camera_shift) / elapsed if camera_shift else 0j
            roots = on_footprints(roots, rig.heights, pyramid, camera_velocity)
        if belt and rig.belt_speed is None:
            self._belt_speed.update(belt, unmarked(Observation(roots)).leaves(), segmentation.regions, camera, elapsed)
        seen = observed(roots, pyramid, visible_area, segmentation, network)
        fixtures, ended_fixtures = self._fixtures.update(rig, self._belt_speed.speed * self._to_scene.scale, stamp_ns)
        ended += ended_fixtures
        carried_on = {item.track for item in seen.walk()}
        if isinstance(pyramid, Crop):
            origin = camera.origin + pyramid.to_scene.shift * (1 - camera.heading)
            seen = replace(seen, camera=Pose(origin.real, origin.imag, camera.angle))
        self.last = replace(
            seen,
            objects=(*seen.objects, *fixtures),
            stamp_ns=stamp_ns,
            sequence=self._sequence,
            ended=tuple(end for end in ended + ended_composites if end[0] not in carried_on),
        )
        self._sequence += 1
        return self.last

    def _predict_hidden_tracks(self, elapsed: float, reads_footprints: bool) -> None:
        """Gives the tracker the physics' predictions for the tracks that move while hidden."""
        if hidden := self._primitives.moving_hidden_tracks():
            states, to_pixels, expected = self._predict_hidden(self.last, elapsed, hidden), self._to_scene.inverse, {}
            # An object is left out if its track follows its top face, since physics follows the footprint.
            leaves = (item for item in self.last.leaves() if reads_footprints or "depth" not in item.attributes)
            for leaf in (item for item in leaves if item.track in states):
                ahead = to_pixels.instance(replace(leaf, **dict(zip(STATE, states[leaf.track], strict=True))))  # type: ignore[arg-type]
                expected[leaf.track] = [getattr(ahead, name) for name in STATE]
            self._primitives.apply_predictions(expected, self._camera, elapsed)

    def _camera_pose(self, pyramid: Crop | TopView, segmentation: Segmentation, rig: Rig) -> Pose:
        """Returns this frame's pose in the episode, from the calibration if there is one, or else from the picture."""
        if isinstance(pyramid, TopView):
            shift, turn, before = pyramid.to_scene.shift, pyramid.to_scene.turn, self._camera.angle
            origin, angle = (shift.conjugate(), -turn) if pyramid.to_scene.flipped else (shift, turn)
            origin /= pyramid.to_scene.scale
            return Pose(origin.real, origin.imag, before + math.remainder(angle - before, math.tau))
        # A belt's texture would pass for the camera's motion.
        if rig.fixed or rig.belt:
            self._motion = CameraMotion(self._camera)
            return self._camera
        return self._motion.update(segmentation.regions)


def _without_driven_body(driven: Instance, detections: Sequence[Detection]) -> list[Detection]:
    """Returns the detections without those centred inside a solid driven body, which are taken to be that body.

    Hollow detections are kept, since a rim may surround it.
    """
    if not (detections and driven.attributes.get("solid", 1)):
        return list(detections)
    distances = geometry.outer_distance(driven, np.array([found.instance.centre for found in detections]))
    return [
        found for found, distance in zip(detections, distances, strict=True) if distance > 0 or found.instance.stroke
    ]
