"""The topics that say where a camera is and what of its picture is the robot, gathered into a `Rig` for each frame."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Float32, Float64

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.camera.lens import Lens, Placement, is_rectified, pose_at
from vividnet_ros.perception.camera.pose_buffer import LONGEST_GAP_S, Motion, PoseBuffer, driven_body
from vividnet_ros.perception.camera.rig import Rig, belt_of, check_settings, heights_in, placement_on, roi_of
from vividnet_ros.perception.io.images import mask_in
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription, info_topic
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.scene.model import NANOSECONDS, Instance
from vividnet_ros.scene.planar.polygons import Array

_POSES = (PoseStamped, PoseWithCovarianceStamped, Odometry)
_SPEEDS = (Float64, Float32, TwistStamped, Twist)
_MOST_MASKS = 8


class CameraInputs:
    """`own` are one camera's settings, without their prefix. `heard` is called after each message."""

    def __init__(self, node: BaseNode, camera: str, own: Mapping[str, Any], heard: Callable[[], None]) -> None:
        self._node, self._rectified, self._heard = node, is_rectified(camera), heard
        self._poses, self._masks = (
            {name: PoseBuffer() for name in ("camera_pose", "driven_pose")},
            deque[Any](maxlen=_MOST_MASKS),
        )
        self._info: Any = None
        self._picture: Array | None = None
        self._speed: float | None = None
        placed = own["camera_pose"] or own["surface_frame"]
        topics = {**own, "camera_info": placed and (own["camera_info"] or info_topic(camera))}
        handlers: dict[str, tuple[Any, Callable[[Any], None]]] = {
            "camera_info": ((CameraInfo,), partial(setattr, self, "_info")),
            "mask": (IMAGES, self._masks.append),
            "belt_speed": (_SPEEDS, self._hear_speed),
            **{name: (_POSES, partial(self._hear_pose, log)) for name, log in self._poses.items()},
        }
        self.followers = {
            name: MatchingSubscription(
                node, topics[name], kinds, node.guarded(partial(self._hear, handle), f"a message on {topics[name]}")
            )
            for name, (kinds, handle) in handlers.items()
            if topics[name]
        }
        self._transforms = TfPoses(node) if own["surface_frame"] else None
        self._left_out = ""
        self._settled = self.settled(own, afresh=True)

    def settled(self, own: Mapping[str, Any], afresh: bool) -> tuple[Mapping[str, Any], Rig]:
        """These settings, with all of the rig that no topic changes. It refuses those that make no sense together.

        The calibration file is read if it is another one, or `afresh`.
        """
        check_settings(own)
        if afresh or own["calibration"] != self._settled[0]["calibration"]:
            placement = calibration_file.load(own["calibration"], self._rectified) if own["calibration"] else None
        else:
            placement = self._settled[1].placement
        if own["corners"] and self._picture is not None:
            # This refuses corners and a size that no camera could see.
            placement_on(own["corners"], own["size"], own["walls"], self._picture)
        rig = Rig(roi_of(own["roi"]), own["fixed"], placement, own["resolution"], heights_in(own["heights"]))
        mounting = placement, own["camera_mount"], own["corners"] and (own["corners"], own["size"], own["walls"])
        return own, replace(rig, belt=belt_of(own["belt"]), mounting=mounting)

    def adopt(self, settled: tuple[Mapping[str, Any], Rig]) -> None:
        self._settled = settled

    def trouble(self) -> str:
        """What is wrong, though frames are still read."""
        for name in ("mask", "belt_speed"):
            if (follower := self.followers.get(name)) and not follower.published:
                return f"nothing publishes {follower.topic}, so the {name} may be out of date"
        return self._left_out

    def catch_up(self) -> None:
        if self._transforms:
            self._transforms.catch_up()

    def must_wait(self, header: Any, stamp_ns: int, patient: bool) -> bool:
        """Whether its pose or mask may still be on its way, and the frame is `patient` or no other will do."""
        own = self._settled[0]
        if self._transforms and not self._transforms.has(own["surface_frame"], header.frame_id, stamp_ns):
            return patient or (
                not own["fixed"] and self._transforms.lags(own["surface_frame"], header.frame_id, stamp_ns)
            )
        newest = [log.newest_ns for log in self._poses.values()]
        newest += [scenes.from_time(mask.header.stamp) for mask in list(self._masks.copy())[-1:]]
        return patient and any(other and 0 < stamp_ns - other < LONGEST_GAP_S * NANOSECONDS for other in newest)

    def rig(self, header: Any, stamp_ns: int, picture: Array) -> Rig:
        """It refuses a frame that cannot be placed, so that pixels never pass for metres."""
        (own, rig), self._picture = self._settled, picture
        if own["corners"]:
            rig = replace(rig, placement=placement_on(own["corners"], own["size"], own["walls"], picture))
        placement = rig.placement or self._placement(own, header.frame_id, stamp_ns)
        mask = self._mask(stamp_ns, picture, own["mask_margin"]) if own["mask"] else None
        driven = self._driven(own, placement.frame_id, stamp_ns) if placement and own["driven_pose"] else None
        return replace(rig, placement=placement, mask=mask, driven=driven, belt_speed=self._speed)

    def _placement(self, own: Mapping[str, Any], optical_frame: str, stamp_ns: int) -> Placement | None:
        when = None if own["fixed"] else stamp_ns
        if self._transforms:
            frame_id = own["surface_frame"]
            motion = self._transforms.motion(frame_id, optical_frame, when)
        elif own["camera_pose"]:
            motion, frame_id = self._motion("camera_pose", when), self._poses["camera_pose"].frame_id
            if mount := own["camera_mount"]:
                motion = motion.then(np.array(mount[:3]), Rotation.from_euler("xyz", mount[3:]))
        else:
            return None
        if not self._info:
            raise self._nothing_on("camera_info")
        return Placement(Lens.of_info(self._info, self._rectified), pose_at(motion.position, motion.rotation), frame_id)

    def _driven(self, own: Mapping[str, Any], frame_id: str, stamp_ns: int) -> Instance | None:
        """With no pose of about that time there is no body, and the rest of the scene still counts."""
        try:
            motion, given = self._motion("driven_pose", stamp_ns), self._poses["driven_pose"].frame_id
            if given != frame_id:
                if not self._transforms:
                    raise VividNetError(f"its pose is in {given!r}, and the work surface is {frame_id!r}")
                motion = motion.within(self._transforms.motion(frame_id, given, stamp_ns))
        except VividNetError as error:
            self._left_out = f"the driven body is left out: {error}"
            self._node.warn_once(self._left_out)
            return None
        self._left_out = ""
        return driven_body(motion, own["driven_size"], own["driven_reach"])

    def _motion(self, name: str, stamp_ns: int | None) -> Motion:
        if self._poses[name].newest_ns is None:
            raise self._nothing_on(name)
        try:
            return self._poses[name].at(stamp_ns)
        except VividNetError as error:
            raise VividNetError(f"on {self.followers[name].topic}, {error}", error.status) from None

    def _mask(self, stamp_ns: int, picture: Array, margin: int) -> Array:
        if not (masks := self._masks.copy()):
            raise self._nothing_on("mask")
        nearest = min(reversed(masks), key=lambda own: abs(scenes.from_time(own.header.stamp) - stamp_ns))
        mask = mask_in(nearest)
        side = 2 * math.ceil(margin * mask.shape[1] / picture.shape[1]) + 1
        return cv2.dilate(mask, np.ones((side, side), np.uint8))

    def _nothing_on(self, name: str) -> VividNetError:
        follower = self.followers[name]
        return VividNetError(f"nothing has come on {follower.topic}: {follower.why_silent()}", Status.STALE)

    def _hear(self, handle: Callable[[Any], None], message: Any) -> None:
        handle(message)
        self._heard()

    def _hear_pose(self, log: PoseBuffer, message: Any) -> None:
        pose = getattr(message.pose, "pose", message.pose)
        stamp_ns = scenes.from_time(message.header.stamp) or self._node.now_ns()
        log.add(stamp_ns, message.header.frame_id, *scenes.numbers_of(pose.position, pose.orientation))

    def _hear_speed(self, message: Any) -> None:
        speed = message.data if hasattr(message, "data") else getattr(message, "twist", message).linear.x
        if not abs(speed) <= 1000:
            raise VividNetError(f"a belt's speed cannot be {speed}")
        self._speed = speed
