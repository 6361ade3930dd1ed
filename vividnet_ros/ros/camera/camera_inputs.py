"""Gathers the topics that accompany a camera, such as its pose and the robot's mask, into a `Rig` for each frame."""

import math
import time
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
from vividnet_ros.perception.camera.lens_file import lens_in
from vividnet_ros.perception.camera.pose_buffer import MAX_GAP_S, Motion, PoseBuffer, driven_body
from vividnet_ros.perception.camera.rig import (
    Rig,
    belt_of,
    check_settings,
    has_measured_lens,
    parse_heights,
    placement_on,
    roi_of,
    with_lens,
)
from vividnet_ros.perception.depth.registration import Sensor
from vividnet_ros.perception.io.depth_pairing import DepthImage
from vividnet_ros.perception.io.images import decode_mask
from vividnet_ros.perception.io.topic_names import info_topic
from vividnet_ros.ros.camera.depth_subscriber import DepthSubscriber
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription, check_topic
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.scene.model import NANOSECONDS, Instance
from vividnet_ros.scene.planar.polygons import Array

# The message types accepted on `camera_pose` and `driven_pose`, in order of preference.
_POSE_TYPES = (PoseStamped, PoseWithCovarianceStamped, Odometry)
# The message types accepted on `belt_speed`, in order of preference.
_SPEED_TYPES = (Float64, Float32, TwistStamped, Twist)
# How many masks are kept to find the nearest to a frame's stamp. Each is a whole image, and these cover about a quarter
# of a second at 30 Hz.
_MAX_MASKS = 8


class CameraInputs:
    """Subscribes to one camera's `CameraInfo`, depth, pose, mask, belt speed and driven body, as far as they are set.

    `settings` are this camera's, without their prefix. `notify` is called after each message.
    """

    def __init__(
        self, node: BaseNode, camera: str, settings: Mapping[str, Any], tf: TfPoses, notify: Callable[[], None]
    ) -> None:
        self._node, self._rectified, self._notify = node, is_rectified(camera), notify
        self._camera = camera
        self._poses = {name: PoseBuffer(partial(self._skip, name)) for name in ("camera_pose", "driven_pose")}
        self._masks = deque[tuple[int, Array]](maxlen=_MAX_MASKS)
        self._lens: Lens | None = None
        # Why a message was last skipped, by the name of its topic's parameter.
        self._skipped: dict[str, str] = {}
        self._picture: Array | None = None
        self._speed: float | None = None
        needs_lens = settings["camera_pose"] or settings["surface_frame"] or settings["depth"]
        topics = {**settings, "camera_info": needs_lens and (settings["camera_info"] or info_topic(camera))}
        handlers: dict[str, tuple[Any, Callable[[Any], None]]] = {
            "camera_info": ((CameraInfo,), self._on_info),
            "mask": (IMAGES, self._on_mask),
            "belt_speed": (_SPEED_TYPES, self._on_speed),
            **{name: (_POSE_TYPES, partial(self._on_pose, buffer)) for name, buffer in self._poses.items()},
        }
        self.subscriptions = {
            name: MatchingSubscription(node, topics[name], kinds, partial(self._receive, name, handle))
            for name, (kinds, handle) in handlers.items()
            if topics[name]
        }
        self._transforms = tf if settings["surface_frame"] else None
        if self._transforms:
            tf.require("surface_frame", "Use camera_pose or calibration in its place")
        self._driven_warning = ""
        self._config = self.prepare_config(settings, reload=True)
        self.depth: DepthSubscriber | None = None
        if settings["depth"]:
            check_topic(settings["depth"])
            if node.resolve_topic_name(settings["depth"]) == camera:
                raise VividNetError(f"depth and camera both name {camera}. camera is the colour picture's topic")
            colour_info = self.subscriptions["camera_info"].topic
            self.depth = DepthSubscriber(node, settings, colour_info, tf, notify)

    def prepare_config(self, settings: Mapping[str, Any], reload: bool) -> tuple[Mapping[str, Any], Rig]:
        """Checks the settings, and returns them with the part of the rig that no topic changes, for `adopt`.

        The calibration file is read if its name has changed, or with `reload`.
        """
        check_settings(settings)
        if reload or settings["calibration"] != self._config[0]["calibration"]:
            placement = (
                calibration_file.load(settings["calibration"], self._rectified) if settings["calibration"] else None
            )
        else:
            placement = self._config[1].placement
        if settings["corners"] and self._picture is not None:
            # This refuses corners and a size that no camera could see.
            placement_on(settings["corners"], settings["size"], settings["walls"], self._picture)
        rig = Rig(
            roi_of(settings["roi"]),
            settings["fixed"],
            placement,
            settings["resolution"],
            parse_heights(settings["heights"]),
        )
        mounting = (
            placement,
            settings["camera_mount"],
            settings["corners"] and (settings["corners"], settings["size"], settings["walls"]),
        )
        return settings, replace(rig, belt=belt_of(settings["belt"]), mounting=mounting, profile=settings["profile"])

    def adopt(self, config: tuple[Mapping[str, Any], Rig]) -> None:
        """Switches to a configuration from `prepare_config`."""
        self._config = config

    def refresh(self) -> None:
        """Matches the subscriptions to their publishers, and adds any pose that has been held back for too long."""
        for subscription in self.subscriptions.values():
            subscription.refresh()
        for buffer in self._poses.values():
            buffer.refresh(time.monotonic())

    def unsubscribe(self) -> None:
        """Drops every subscription until the next `refresh`."""
        for subscription in self.subscriptions.values():
            subscription.unsubscribe()
        if self.depth:
            self.depth.unsubscribe()

    def trouble(self) -> str:
        """Returns a warning about a problem that does not stop frames from being read, or an empty string."""
        for name in ("mask", "belt_speed"):
            if (subscription := self.subscriptions.get(name)) and not subscription.published:
                return f"nothing publishes {subscription.topic}, so the {name} may be out of date"
        return self._driven_warning

    def catch_up(self) -> None:
        """Reads any queued TF messages."""
        if self._transforms:
            self._transforms.catch_up()

    def must_wait(self, header: Any, stamp_ns: int, may_wait: bool) -> bool:
        """Returns whether the frame should wait for a pose or mask that may still be on its way.

        Once `may_wait` is false, a frame waits only for the TF of a moving camera, since no older pose will do.
        """
        settings = self._config[0]
        if self._transforms and not self._transforms.has(settings["surface_frame"], header.frame_id, stamp_ns):
            return may_wait or (
                not settings["fixed"] and self._transforms.lags(settings["surface_frame"], header.frame_id, stamp_ns)
            )
        newest = [buffer.newest_ns for buffer in self._poses.values()]
        newest += [mask_ns for mask_ns, _ in list(self._masks.copy())[-1:]]
        return may_wait and any(other and 0 < stamp_ns - other < MAX_GAP_S * NANOSECONDS for other in newest)

    def rig(self, header: Any, stamp_ns: int, picture: Array, depth_image: DepthImage | None) -> Rig:
        """Returns the rig for one frame. Raises if the camera's pose is missing, so pixels never pass for metres."""
        (settings, rig), self._picture = self._config, picture
        if settings["corners"]:
            rig = replace(
                rig, placement=placement_on(settings["corners"], settings["size"], settings["walls"], picture)
            )
        placement = rig.placement or self._placement(settings, header.frame_id, stamp_ns)
        mask = self._mask(stamp_ns, picture, settings["mask_margin"]) if settings["mask"] else None
        driven = self._driven(settings, placement.frame_id, stamp_ns) if placement and settings["driven_pose"] else None
        rig = replace(rig, placement=placement, mask=mask, driven=driven, belt_speed=self._speed)
        if not self.depth:
            return rig
        if not (self._lens or has_measured_lens(placement)):
            raise self._nothing_on("camera_info")
        rig = with_lens(rig, self._lens, picture)
        # The depth camera's CameraInfo is compared with the colour camera's, as a calibration's lens differs a little.
        colour = Sensor(header.frame_id, self._lens or rig.lens)
        return replace(rig, depth=self.depth.depth_for(depth_image, stamp_ns, picture, colour))

    def _placement(self, settings: Mapping[str, Any], optical_frame: str, stamp_ns: int) -> Placement | None:
        """Returns the camera's lens and pose from TF or the pose topic, or None if neither is set."""
        when = None if settings["fixed"] else stamp_ns
        if self._transforms:
            frame_id = settings["surface_frame"]
            motion = self._transforms.motion(frame_id, optical_frame, when)
        elif settings["camera_pose"]:
            motion, frame_id = self._motion("camera_pose", when), self._poses["camera_pose"].frame_id
            if mount := settings["camera_mount"]:
                motion = motion.of_child(np.array(mount[:3]), Rotation.from_euler("xyz", mount[3:]))
        else:
            return None
        if not self._lens:
            raise self._nothing_on("camera_info")
        return Placement(self._lens, pose_at(motion.position, motion.rotation), frame_id)

    def _driven(self, settings: Mapping[str, Any], frame_id: str, stamp_ns: int) -> Instance | None:
        """Returns the driven body at that time. Without a usable pose it warns and returns None."""
        try:
            motion, given = self._motion("driven_pose", stamp_ns), self._poses["driven_pose"].frame_id
            if given != frame_id:
                if not self._transforms:
                    raise VividNetError(f"its pose is in {given!r}, and the work surface is {frame_id!r}")
                motion = motion.within(self._transforms.motion(frame_id, given, stamp_ns))
        except VividNetError as error:
            self._driven_warning = f"the driven body is left out: {error}"
            self._node.warn_once(self._driven_warning)
            return None
        self._driven_warning = ""
        return driven_body(motion, settings["driven_size"], settings["driven_reach"])

    def _motion(self, name: str, stamp_ns: int | None) -> Motion:
        """Returns the pose at that time from the topic of the parameter `name`."""
        if self._poses[name].newest_ns is None:
            raise self._nothing_on(name)
        try:
            return self._poses[name].at(stamp_ns)
        except VividNetError as error:
            raise VividNetError(f"on {self.subscriptions[name].topic}, {error}", error.status) from None

    def _mask(self, stamp_ns: int, picture: Array, margin: int) -> Array:
        """Returns the mask nearest in time, dilated by `margin` pixels of the picture."""
        if not (masks := self._masks.copy()):
            raise self._nothing_on("mask")
        _, mask = min(reversed(masks), key=lambda stamped: abs(stamped[0] - stamp_ns))
        side = 2 * math.ceil(margin * mask.shape[1] / picture.shape[1]) + 1
        return cv2.dilate(mask, np.ones((side, side), np.uint8))

    def _nothing_on(self, name: str) -> VividNetError:
        """Returns the error that no usable message has arrived on the topic of the parameter `name`."""
        subscription = self.subscriptions[name]
        if name in self._skipped:
            return VividNetError(f"on {subscription.topic}, {self._skipped[name]}")
        return VividNetError(f"nothing has come on {subscription.topic}: {subscription.why_silent()}", Status.STALE)

    def _receive(self, name: str, handle: Callable[[Any], None], message: Any) -> None:
        """Handles a message on the topic of the parameter `name`. A bad one leaves the earlier ones in force."""
        try:
            handle(message)
        except Exception as error:
            self._skip(name, str(self._node.refusal(error)))
        self._notify()

    def _skip(self, name: str, cause: str) -> None:
        self._skipped[name] = cause
        self._node.warn_once(f"skipped a message on {self.subscriptions[name].topic}: {cause}")

    def _on_info(self, message: Any) -> None:
        self._lens = lens_in(message, self._camera)

    def _on_mask(self, message: Any) -> None:
        self._masks.append((scenes.from_time(message.header.stamp), decode_mask(message)))

    def _on_pose(self, buffer: PoseBuffer, message: Any) -> None:
        pose = getattr(message.pose, "pose", message.pose)
        stamp_ns = scenes.from_time(message.header.stamp) or self._node.now_ns()
        position, quaternion = scenes.numbers_of(pose.position, pose.orientation)
        buffer.add(stamp_ns, message.header.frame_id, position, quaternion, time.monotonic())

    def _on_speed(self, message: Any) -> None:
        speed = message.data if hasattr(message, "data") else getattr(message, "twist", message).linear.x
        if not abs(speed) <= 1000:
            raise VividNetError(f"a belt's speed cannot be {speed}")
        self._speed = speed
