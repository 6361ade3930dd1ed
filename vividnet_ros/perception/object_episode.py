"""Holds the state that is carried from one frame of a colour camera to the next, and reads each frame as objects."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.camera_motion import CameraMotion
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import blind_pixels, empty_scene
from vividnet_ros.perception.looks.object_tracker import ObjectTracker
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.looks.working_frames import WorkingFrame, WorkingFrames, camera_pose, outlines_of
from vividnet_ros.perception.segmenting.everyday.proposals import length_of
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import LookRequest
from vividnet_ros.perception.tracking.object_parsing import ObjectParser
from vividnet_ros.scene.model import NANOSECONDS, NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# An object is near an arm within this share of the picture's diagonal, as in the default profile.
_NEAR_ARM = 0.03


@dataclass(frozen=True, eq=False)
class PatchMasks:
    """The `PictureMasks` of objects. `patches` has each seen track's mask, and the matrix that places it."""

    patches: Mapping[int, tuple[Array, Array]]
    size: tuple[int, int]

    def of(self, instance: Instance) -> Array:
        mask = np.zeros(self.size[::-1], bool)
        for patch, matrix in (self.patches[leaf.track] for leaf in instance.leaves() if leaf.track in self.patches):
            mask |= cv2.warpAffine(patch, matrix, self.size, flags=cv2.INTER_NEAREST) > 0
        return mask


class ObjectEpisode:
    """One colour camera's trackers, over an unbroken run of frames. `last` is the newest observation."""

    def __init__(self, numbers: Callable[[], int], slow_look: SlowLook) -> None:
        self.last, self._numbers, self._first_ns = Observation(), numbers, -1
        self._frames, self._motion = WorkingFrames(), CameraMotion()
        self._objects, self._parser = ObjectTracker(numbers, slow_look), ObjectParser(numbers)

    def copy(self) -> "ObjectEpisode":
        """Returns a copy that later frames of this episode leave unchanged."""
        return deepcopy(self, {id(item): item for item in (self._numbers, self.last)})

    def follow(
        self, picture: Array, rig: Rig, network: CapsuleNetwork, stamp_ns: int, box: Sequence[float] | None = None
    ) -> Observation:
        """Tracks a frame's objects and parses them. With a `box`, only the object that fills it is read."""
        self._first_ns = stamp_ns if self._first_ns < 0 else self._first_ns
        frame = self._frames.next(picture, (stamp_ns - self._first_ns) / NANOSECONDS)
        placement, blind = (
            rig.placement and rig.placement.for_picture(picture),
            blind_pixels(picture, rig.mask, rig.roi),
        )
        seen = empty_scene(picture, rig.roi, placement, rig.resolution or self.last.resolution)
        step = self._camera_step(frame, rig, blind)
        surface = _surface(frame, placement) if placement else None
        request = LookRequest(picture, network.gallery, partial(_metres, placement), None, blind, surface, box)
        ended = self._objects.update(frame, request, step)

        def to_scene(points: Array) -> Array:
            return placement.surface_points(frame.to_frame(points)) if placement else frame.to_frame(points)

        seen = replace(seen, stamp_ns=stamp_ns, camera=seen.camera if placement else self._motion.pose)
        arms, tracks = self._objects.arms, self._objects.tracks
        leaves = [track.instance(to_scene, seen.axes, stamp_ns, frame.seconds) for track in tracks]
        near = _NEAR_ARM * abs(complex(*frame.picture.shape[:2]))
        for index, track in enumerate(tracks):
            if any(np.abs(polygons.signed_distance(arm, track.template.outline)).min() < near for arm in arms):
                leaves[index] = replace(leaves[index], attributes={**leaves[index].attributes, NEAR_ARM: 1.0})
        measured = (t for t, leaf in zip(tracks, leaves, strict=True) if leaf.sighting is Sighting.MEASURED)
        body = [] if rig.mask is None else outlines_of(frame.shrunk(rig.mask > 0))
        patches = {track.number: track.template.placed_patch(frame) for track in measured}
        seen = replace(
            seen, masked=tuple(tuple(to_scene(outline).tolist()) for outline in (*arms, *body)),
            truncated=bool(self._objects.last and self._objects.last.truncated),
            picture_masks=PatchMasks(patches, (picture.shape[1], picture.shape[0])),
        )  # fmt: skip
        self.last = self._parser.completed(seen, leaves, ended, network, rig)
        return self.last

    def _camera_step(self, frame: WorkingFrame, rig: Rig, blind: Array | None) -> tuple[complex, complex] | None:
        """Returns the shift and the turn by which the camera has moved the working frame's points, or None."""
        before = self._motion.pose
        # A belt's texture would pass for the camera's motion.
        if rig.fixed or rig.belt or not self._objects.last:
            self._motion = CameraMotion(before)
            return None
        taken = frame.filled([*self._objects.arms, *(track.template.outline for track in self._objects.tracks)])
        now = camera_pose(self._motion, frame, taken if blind is None else taken | frame.shrunk(blind))
        if now == before:
            return None
        return (before.origin - now.origin) / now.heading / frame.scale, before.heading / now.heading


def warm_up_objects() -> None:
    """Loads the compiled code by following a made-up object, so that no real frame waits for that."""
    picture = np.zeros((16, 16, 3), np.uint8)
    picture[4:10, 4:10] = 255
    Template(WorkingFrame(picture, 0, 1), picture[..., 0] > 0).follow(WorkingFrame(np.roll(picture, 1, axis=0), 1, 1))


def _surface(frame: WorkingFrame, placement: Placement) -> Array | None:
    """Returns a mask of the calibrated rectangle in the working frame, or None if there is no such rectangle."""
    return (
        frame.filled([frame.from_frame(placement.pixels(polygons.resample(placement.rectangle(), 32)))])
        if placement.size
        else None
    )


def _metres(placement: Placement | None, mask: Array) -> float:
    """Returns the length of a silhouette at the distance of its lowest point, which is taken to be on the surface."""
    if not placement:
        return 0.0
    rows, columns = np.nonzero(mask)
    foot = placement.surface_points(np.array([complex(columns.mean(), rows.max())]))[0] - placement.pose.origin
    depth = np.array([foot.real, foot.imag, -placement.pose.z]) @ placement.axes[:, 2]
    return length_of(mask) * abs(float(depth)) / placement.lens.fx
