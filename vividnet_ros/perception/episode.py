"""All that is carried from one frame of a camera to the next."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.camera_motion import CameraMotion
from vividnet_ros.perception.camera.parallax import on_footprints
from vividnet_ros.perception.camera.rig import Rig, cushions_of
from vividnet_ros.perception.camera.top_view import Crop, TopView
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack, Segmentation
from vividnet_ros.perception.tracking.belt_speed import BeltSpeedEstimator
from vividnet_ros.perception.tracking.composite_tracking import CompositeTracker
from vividnet_ros.perception.tracking.mark_tracking import MarkTracker
from vividnet_ros.perception.tracking.symbol_persistence import SymbolPersistence
from vividnet_ros.perception.tracking.tracker import Tracker
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import METRES, NANOSECONDS, Ending, Instance, Observation, Pose
from vividnet_ros.scene.motion.trajectory import STATE, HiddenTrackPredictor
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import IDENTITY
from vividnet_ros.scene.planar.visible_area import VisibleArea
from vividnet_ros.scene.properties import BELT_SPEED


def observed(
    roots: tuple[Instance, ...],
    pyramid: Crop | TopView,
    visible_area: VisibleArea,
    segmentation: Segmentation,
    network: CapsuleNetwork,
) -> Observation:
    """The observation, in its own unit, of what was found on the sheet."""
    found = Observation(
        roots,
        view=tuple(visible_area.view),
        masked=tuple(map(tuple, visible_area.masked)),
        knowledge_revision=network.knowledge.revision,
        truncated=segmentation.regions.truncated,
    )
    if isinstance(pyramid, TopView):
        placement, resolution = pyramid.placement, pyramid.outwards.scale
        found = replace(found, unit=METRES, resolution=resolution, camera=placement.pose, frame_id=placement.frame_id)
    return pyramid.outwards.scene(found)


class Episode:
    """Its trackers work in the sheets' pixels, with `camera` placing each sheet among the others."""

    def __init__(self, numbers: Callable[[], int], predict_hidden: HiddenTrackPredictor) -> None:
        self.last, self._predict_hidden, self._sequence = Observation(), predict_hidden, count()
        self._motion, self._gauge = CameraMotion(), BeltSpeedEstimator()
        self._primitives, self._marks, self._wholes = Tracker(numbers), MarkTracker(numbers), CompositeTracker(numbers)
        self._names = SymbolPersistence()
        self._camera, self._outwards = Pose(), IDENTITY
        self._fixtures: dict[str, int] = defaultdict(numbers)
        self.segmentation: Segmentation | None = None

    def expected(self, stamp_ns: int) -> list[ExpectedTrack]:
        """The primitives in view where they should be by then, in the last sheet's pixels."""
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
        elapsed, inwards = (stamp_ns - self.last.stamp_ns) / NANOSECONDS, pyramid.outwards.inverse
        self.segmentation = segmentation
        self._foresee(elapsed)
        camera = self._camera = self._locate(pyramid, segmentation, rig)
        if isinstance(pyramid, TopView):
            # A turning camera's heading runs on past half a turn, and so do the angles of what it sees.
            pyramid.outwards = replace(
                pyramid.outwards, turn=-camera.angle if pyramid.outwards.flipped else camera.angle
            )
        self._outwards, belt = pyramid.outwards, rig.belt and inwards.instance(rig.belt)
        if belt:
            if rig.belt_speed is not None:
                self._gauge.speed = rig.belt_speed * inwards.scale
            self._primitives.move_with_belt(_running(belt, self._gauge.speed), camera)
        detections = (
            _apart_from(inwards.instance(rig.driven), segmentation.detections)
            if rig.driven
            else segmentation.detections
        )
        leaves, ended = self._primitives.update(
            detections, stamp_ns, camera, visible_area, segmentation.regions.table[::-1] / 255
        )
        marks, ended_marks = self._marks.update(network, pyramid, visible_area, leaves, stamp_ns, ended)
        ended += ended_marks
        parsed = self._names.update(network.parse(leaves + marks, visible_area.outline()), network)
        roots, ended_wholes = self._wholes.update(parsed, stamp_ns, ended)
        if isinstance(pyramid, TopView):
            step = pyramid.placement.pose.origin - self.last.camera.origin if self.last.view else 0j
            roots = on_footprints(roots, rig.heights, pyramid, step and inwards.vector(step) / elapsed)
        if belt and rig.belt_speed is None:
            self._gauge.update(belt, unmarked(Observation(roots)).leaves(), segmentation.regions, camera, elapsed)
        seen = observed(roots, pyramid, visible_area, segmentation, network)
        fixtures = list(self._numbered(rig, stamp_ns))
        ended += [
            (self._fixtures.pop(name), Ending.GONE) for name in self._fixtures.keys() - {f.label for f in fixtures}
        ]
        carried_on = {item.track for item in seen.walk()}
        if isinstance(pyramid, Crop):
            origin = camera.origin + pyramid.outwards.shift * (1 - camera.heading)
            seen = replace(seen, camera=Pose(origin.real, origin.imag, camera.angle))
        self.last = replace(
            seen,
            objects=(*seen.objects, *fixtures),
            stamp_ns=stamp_ns,
            sequence=next(self._sequence),
            ended=tuple(end for end in ended + ended_wholes if end[0] not in carried_on),
        )
        return self.last

    def _foresee(self, elapsed: float) -> None:
        if hidden := self._primitives.moving_hidden_tracks():
            states, inwards, expected = self._predict_hidden(self.last, elapsed, hidden), self._outwards.inverse, {}
            # A track follows a top face, and physics the footprint beneath it.
            for leaf in (own for own in self.last.leaves() if own.track in states and "depth" not in own.attributes):
                ahead = inwards.instance(replace(leaf, **dict(zip(STATE, states[leaf.track], strict=True))))  # type: ignore[arg-type]
                expected[leaf.track] = [getattr(ahead, name) for name in STATE]
            self._primitives.apply_predictions(expected, self._camera, elapsed)

    def _locate(self, pyramid: Crop | TopView, segmentation: Segmentation, rig: Rig) -> Pose:
        if isinstance(pyramid, TopView):
            shift, turn, before = pyramid.outwards.shift, pyramid.outwards.turn, self._camera.angle
            origin, angle = (shift.conjugate(), -turn) if pyramid.outwards.flipped else (shift, turn)
            origin /= pyramid.outwards.scale
            return Pose(origin.real, origin.imag, before + math.remainder(angle - before, math.tau))
        # A belt's texture would pass for the camera's motion.
        if rig.fixed or rig.belt:
            self._motion = CameraMotion(self._camera)
            return self._camera
        return self._motion.update(segmentation.regions)

    def _numbered(self, rig: Rig, stamp_ns: int) -> Iterator[Instance]:
        belt = rig.belt and _running(rig.belt, self._gauge.speed * self._outwards.scale)
        for item in filter(None, (belt, rig.driven, *cushions_of(rig.placement))):
            yield replace(item, track=self._fixtures[item.label], last_seen_ns=stamp_ns)


def _running(belt: Instance, speed: float) -> Instance:
    return replace(belt, attributes={**belt.attributes, BELT_SPEED: speed})


def _apart_from(driven: Instance, detections: Sequence[Detection]) -> list[Detection]:
    """Without the camera's own sighting of the driven body."""
    if not (detections and driven.attributes.get("solid", 1)):
        return list(detections)
    depths = geometry.outer_distance(driven, np.array([own.instance.centre for own in detections]))
    return [own for own, depth in zip(detections, depths, strict=True) if depth > 0 or own.instance.stroke]
