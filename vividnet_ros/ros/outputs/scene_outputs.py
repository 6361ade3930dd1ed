"""Publishes what a perceived scene gives besides its observation. An output with no subscriber is not worked out."""

import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from cv_bridge import CvBridge
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import annotated, placement_of
from vividnet_ros.perception.outputs.frame_names import FrameNames
from vividnet_ros.perception.outputs.poses import picture_box, pose_of, reported, spatial_box, up_in
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.camera_subscriber import ReceivedFrame
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import displays, scenes, standard
from vividnet_ros.ros.launching.node_list import NAMESPACE
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.outputs.planning_scene import PlanningScenePublisher
from vividnet_ros.ros.outputs.target_frame import PlacedScene, placed
from vividnet_ros.scene.model import METRES, Observation

# A fault is logged once it has lasted this many seconds. Less would warn while TF is being discovered.
_LOG_AFTER_S = 3.0


class SceneOutputs:
    """The publishers for the cameras with these parameter `prefixes`. `publish` runs on the frames' thread."""

    def __init__(self, node: BaseNode, prefixes: Sequence[str], tf: TfPoses) -> None:
        self._node, self._tf, self._bridge = node, tf, CvBridge()
        kinds = {"annotated": Image, "poses": PoseArray, "markers": MarkerArray}
        if self._is_installed("vision_msgs", "detections_2d and detections_3d are"):
            from vision_msgs.msg import Detection2DArray, Detection3DArray

            kinds |= {"detections_2d": Detection2DArray, "detections_3d": Detection3DArray}
        self._publishers = {
            prefix: {
                name: node.create_publisher(
                    kind, prefix.replace(".", "/") + name, qos.RECENT if "detections" in name else qos.NEWEST
                )
                for name, kind in kinds.items()
            }
            for prefix in prefixes
        }
        # The namespace keeps these frames and ids apart from the robot's own, whatever an operator calls an object.
        self._frame_prefix = (node.get_namespace().strip("/") or NAMESPACE.strip("/")) + "/"
        self._tables = {prefix: f"table{number if number > 1 else ''}" for number, prefix in enumerate(prefixes, 1)}
        self._frame_names = FrameNames(self._tables.values())
        self._transforms: Any = None
        if node.settings["publish_tf"] and self._is_installed("tf2_msgs", "the objects' TF frames are"):
            from tf2_msgs.msg import TFMessage

            self._transforms = node.create_publisher(TFMessage, "/tf", qos.EVENTS)
        self._moveit: PlanningScenePublisher | None = None
        if self._is_installed("moveit_msgs", "collision_object is"):
            ids = self._frame_prefix.replace("/", "_")
            self._moveit = PlanningScenePublisher(node, ids, tf)
        # For each camera whose scenes cannot be placed, the cause and when that began.
        self._faults: dict[str, tuple[str, float]] = {}
        self._logged = False

    def trouble(self) -> str:
        """Returns why some output in space is missing, or an empty string."""
        causes = [cause for cause, _ in self._faults.copy().values()]
        return "; ".join(filter(None, (*causes, self._moveit.trouble if self._moveit else "")))

    def refresh(self) -> None:
        """Looks for MoveIt, and logs a lasting fault. Call it regularly."""
        if self._moveit:
            self._moveit.refresh()
        is_lasting = any(time.monotonic() > since + _LOG_AFTER_S for _, since in self._faults.copy().values())
        if is_lasting and not self._logged:
            self._node.get_logger().warning(self.trouble())
        self._logged = is_lasting

    def stop(self) -> None:
        """Ends the updates that run between frames, until the next `refresh`."""
        self._faults = {}
        if self._moveit:
            self._moveit.stop()

    def publish(self, prefix: str, scene: Observation, frame: ReceivedFrame, rig: Rig) -> None:
        """Publishes the outputs of one camera's scene."""
        heard = {name: each for name, each in self._publishers[prefix].items() if each.get_subscription_count()}
        picture, camera = frame.picture, rig.placement or rig.lens
        if publisher := heard.pop("detections_2d", None):
            placement = placement_of(scene, picture, camera)
            boxes = ((item, picture_box(item, placement, (picture.shape[1], len(picture)))) for item in reported(scene))
            publisher.publish(standard.to_detections_2d(frame.header, [(item, box) for item, box in boxes if box]))
        images = heard.pop("annotated", None)
        for name, publisher in (("tf", self._transforms), ("moveit", self._moveit and self._moveit.publisher)):
            heard |= {name: publisher} if publisher and publisher.get_subscription_count() else {}
        if in_space := self._placed(prefix, scene, frame, rig, heard):
            self._publish_in_space(prefix, in_space, heard)
            self._publish_displays(in_space, rig, heard)
        if images:
            marked = self._bridge.cv2_to_imgmsg(annotated(scene, picture, camera), "bgr8")
            marked.header = frame.header
            images.publish(marked)

    def _placed(
        self, prefix: str, scene: Observation, frame: ReceivedFrame, rig: Rig, heard: dict[str, Any]
    ) -> PlacedScene | None:
        """Returns the scene in the target frame, or None if nothing wants that or it cannot be had."""
        settings, found = self._node.settings, None
        try:
            if scene.unit != METRES and (self._target or heard.keys() & {"detections_3d", "moveit"}):
                raise VividNetError("its scenes are in pixels. Give it a calibration or depth")
            if scene.unit == METRES and heard:
                on_robot = bool(settings[prefix + "surface_frame"] or settings[prefix + "camera_pose"])
                found = placed(scene, self._target, rig.placement, on_robot, frame.header.frame_id, self._tf)
        except VividNetError as error:
            _, since = self._faults.get(prefix, ("", time.monotonic()))
            self._faults[prefix] = f"no poses in space from {scene.source}: {error}", since
            return None
        self._faults.pop(prefix, None)
        return found

    @property
    def _target(self) -> str:
        return str(self._node.settings["target_frame"].strip("/ "))

    def _publish_in_space(self, prefix: str, in_space: PlacedScene, heard: dict[str, Any]) -> None:
        scene, frame_id, to_target = in_space
        header, up = Header(stamp=scenes.to_time(scene.stamp_ns), frame_id=frame_id), up_in(scene)
        if publisher := heard.get("detections_3d"):
            boxes = [(item, spatial_box(item, up, to_target)) for item in reported(scene)]
            publisher.publish(standard.to_detections_3d(header, boxes))
        if publisher := heard.get("tf"):
            names, poses = self._frame_names.of(scene), {self._tables[prefix]: to_target}
            poses |= {names[item.track]: to_target @ pose_of(item, up) for item in scene.objects if item.track in names}
            named = {self._frame_prefix + name: pose for name, pose in poses.items()}
            publisher.publish(standard.to_transforms(header, named))
        if self._moveit and "moveit" in heard:
            self._moveit.follow(self._tables[prefix], in_space)

    def _publish_displays(self, in_space: PlacedScene, rig: Rig, heard: dict[str, Any]) -> None:
        """Publishes the poses and the markers, which stay in the surface's frame unless the user has named another."""
        scene, frame_id, to_target = in_space
        is_named = self._target or (rig.placement and rig.placement.parent)
        for name, convert in (("poses", displays.to_poses), ("markers", displays.to_markers)):
            if publisher := heard.get(name):
                publisher.publish(displays.moved(convert(scene), frame_id, to_target) if is_named else convert(scene))

    def _is_installed(self, package: str, outputs: str) -> bool:
        if not (found := bool(find_spec(package))):
            install = f"sudo apt install ros-$ROS_DISTRO-{package.replace('_', '-')}"
            self._node.get_logger().info(f"{outputs} off, since {package} is not installed: {install}")
        return found
