"""All that is carried from one frame of a camera to the next."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.capsules.parsing import Expected, Parse
from vividnet_ros.capsules.primitives import Detection
from vividnet_ros.perception.belt import BeltGauge
from vividnet_ros.perception.camera_motion import CameraMotion
from vividnet_ros.perception.names import NameKeeper
from vividnet_ros.perception.plan import Crop, Plan
from vividnet_ros.perception.printing import MarkTracker
from vividnet_ros.perception.prisms import lowered
from vividnet_ros.perception.rig import Rig, cushions_of
from vividnet_ros.perception.tracker import Tracker
from vividnet_ros.perception.wholes import WholeTracker
from vividnet_ros.scene import geometry
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import METRES, NANOSECONDS, Ending, Instance, Observation, Pose
from vividnet_ros.scene.properties import BELT_SPEED
from vividnet_ros.scene.sight import Sight
from vividnet_ros.scene.similarity import SAME
from vividnet_ros.scene.trajectory import STATE, Foresight


def observed(
    roots: tuple[Instance, ...], sheet: Crop | Plan, sight: Sight, parse: Parse, network: CapsuleNetwork
) -> Observation:
    """The observation, in its own unit, of what was found on the sheet."""
    found = Observation(
        roots,
        view=tuple(sight.view),
        masked=tuple(map(tuple, sight.masked)),
        knowledge_revision=network.knowledge.revision,
        truncated=parse.regions.truncated,
    )
    if isinstance(sheet, Plan):
        placement, resolution = sheet.placement, sheet.outwards.scale
        found = replace(found, unit=METRES, resolution=resolution, camera=placement.pose, frame_id=placement.frame_id)
    return sheet.outwards.scene(found)


class Episode:
    """Its trackers work in the sheets' pixels, with `camera` placing each sheet among the others."""

    def __init__(self, numbers: Callable[[], int], foresight: Foresight) -> None:
        self.last, self._foresight, self._sequence = Observation(), foresight, count()
        self._motion, self._gauge = CameraMotion(), BeltGauge()
        self._primitives, self._marks, self._wholes = Tracker(numbers), MarkTracker(numbers), WholeTracker(numbers)
        self._names = NameKeeper()
        self._camera, self._outwards = Pose(), SAME
        self._fixtures: dict[str, int] = defaultdict(numbers)
        self.parse: Parse | None = None

    def expected(self, stamp_ns: int) -> list[Expected]:
        """The primitives in view where they should be by then, in the last sheet's pixels."""
        return self._primitives.expected(self._camera, (stamp_ns - self.last.stamp_ns) / NANOSECONDS)

    def follow(
        self, sheet: Crop | Plan, parse: Parse, sight: Sight, network: CapsuleNetwork, rig: Rig, stamp_ns: int
    ) -> Observation:
        elapsed, inwards = (stamp_ns - self.last.stamp_ns) / NANOSECONDS, sheet.outwards.inverse
        self.parse = parse
        self._foresee(elapsed)
        camera = self._camera = self._locate(sheet, parse, rig)
        if isinstance(sheet, Plan):
            # A turning camera's heading runs on past half a turn, and so do the angles of what it sees.
            sheet.outwards = replace(sheet.outwards, turn=-camera.angle if sheet.outwards.flipped else camera.angle)
        self._outwards, belt = sheet.outwards, rig.belt and inwards.instance(rig.belt)
        if belt:
            if rig.belt_speed is not None:
                self._gauge.speed = rig.belt_speed * inwards.scale
            self._primitives.carry(_running(belt, self._gauge.speed), camera)
        detections = _apart_from(inwards.instance(rig.driven), parse.detections) if rig.driven else parse.detections
        leaves, ended = self._primitives.update(detections, stamp_ns, camera, sight, parse.regions.table[::-1] / 255)
        marks, ended_marks = self._marks.update(network, sheet, sight, leaves, stamp_ns, ended)
        ended += ended_marks
        parsed = self._names.kept(network.parse(leaves + marks, sight.outline()), network)
        roots, ended_wholes = self._wholes.update(parsed, stamp_ns, ended)
        if isinstance(sheet, Plan):
            step = sheet.placement.pose.origin - self.last.camera.origin if self.last.view else 0j
            roots = lowered(roots, rig.heights, sheet, step and inwards.vector(step) / elapsed)
        if belt and rig.belt_speed is None:
            self._gauge.update(belt, unmarked(Observation(roots)).leaves(), parse.regions, camera, elapsed)
        seen = observed(roots, sheet, sight, parse, network)
        fixtures = list(self._numbered(rig, stamp_ns))
        ended += [
            (self._fixtures.pop(name), Ending.GONE) for name in self._fixtures.keys() - {f.label for f in fixtures}
        ]
        carried_on = {item.track for item in seen.walk()}
        if isinstance(sheet, Crop):
            origin = camera.origin + sheet.outwards.shift * (1 - camera.heading)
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
        if hidden := self._primitives.hidden():
            states, inwards, expected = self._foresight(self.last, elapsed, hidden), self._outwards.inverse, {}
            # A track follows a top face, and physics the footprint beneath it.
            for leaf in (own for own in self.last.leaves() if own.track in states and "depth" not in own.attributes):
                ahead = inwards.instance(replace(leaf, **dict(zip(STATE, states[leaf.track], strict=True))))  # type: ignore[arg-type]
                expected[leaf.track] = [getattr(ahead, name) for name in STATE]
            self._primitives.expect(expected, self._camera, elapsed)

    def _locate(self, sheet: Crop | Plan, parse: Parse, rig: Rig) -> Pose:
        if isinstance(sheet, Plan):
            shift, turn, before = sheet.outwards.shift, sheet.outwards.turn, self._camera.angle
            origin, angle = (shift.conjugate(), -turn) if sheet.outwards.flipped else (shift, turn)
            origin /= sheet.outwards.scale
            return Pose(origin.real, origin.imag, before + math.remainder(angle - before, math.tau))
        # A belt's texture would pass for the camera's motion.
        if rig.fixed or rig.belt:
            self._motion = CameraMotion(self._camera)
            return self._camera
        return self._motion.update(parse.regions)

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
