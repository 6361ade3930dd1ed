"""The perception node, which turns camera frames into tracked scene graphs."""

import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
from cv_bridge import CvBridge
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import SetBool
from visualization_msgs.msg import MarkerArray

from vividnet_ros import msg, srv
from vividnet_ros.capsules.appearance.models.loading import Models
from vividnet_ros.capsules.knowledge.lessons import Knowledge
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.compute import tune_process
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.rig import OBJECTS_PROFILE, PLACEMENT_SETTINGS
from vividnet_ros.perception.camera.top_view import annotated
from vividnet_ros.perception.io.frame_buffer import FrameBuffer
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.perception.photographer import Photographer
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.prediction.hidden_tracks import predict_hidden
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.physics.prediction.warm_up import warm_up
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.camera_subscriber import INPUT_WAIT_S, CameraSubscriber, ReceivedFrame
from vividnet_ros.ros.conversions import displays, scenes, timelines
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import Report
from vividnet_ros.ros.parameters import CAMERA_PARAMETERS, CAMERA_PREFIXES, camera_topics
from vividnet_ros.scene.model import METRES
from vividnet_ros.scene.photo import Photo

# The quality of frames sent to a console, perhaps over a wireless link. OpenCV's default of 95 makes far larger files.
_JPEG_QUALITY = 80
# How often the topics' publishers are looked up. A camera that starts goes unread for up to this long.
_REFRESH_EVERY_S = 0.25
# The name and type of each topic that shows a camera's scene, in the order that `_perceive` unpacks them.
_DISPLAYS = {"annotated": Image, "poses": PoseArray, "markers": MarkerArray}


def _camera_settings(settings: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Returns the settings of the camera with this prefix under their plain names, with the shared `heights`."""
    return {"heights": settings["heights"]} | {
        parameter.name: settings[prefix + parameter.name] for parameter in CAMERA_PARAMETERS
    }


def _warm_up_objects(slow_look: SlowLook, has_depth: bool) -> None:
    """Loads the objects profile's code and models. Without depth, it is an error if the models cannot be had."""
    from vividnet_ros.perception.object_episode import warm_up_objects
    from vividnet_ros.perception.solid_episode import warm_up_solids

    if has_depth:
        warm_up_solids()
    else:
        warm_up_objects()
        slow_look.models.sam()
        slow_look.models.describer()
    _ = slow_look.describer


class PerceptionNode(BaseNode):
    """Reads up to four cameras, and publishes an observation for each frame that it processes.

    Frames are processed on a thread of their own, so that poses, masks and requests are received meanwhile.
    """

    def __init__(self) -> None:
        super().__init__("perception")
        tune_process(self.settings["threads"])
        topics = dict(zip(CAMERA_PREFIXES, camera_topics(self.settings["camera"]), strict=False))
        for prefix in list(topics)[1:]:
            self.declare(CAMERA_PARAMETERS, prefix)
        self._wake_reader, self._closing = threading.Event(), False
        self._cameras = {
            prefix: CameraSubscriber(self, topic, _camera_settings(self.settings, prefix), self._wake_reader.set)
            for prefix, topic in topics.items()
        }
        if len({camera.topic for camera in self._cameras.values()}) < len(topics):
            raise VividNetError(f"camera names one topic twice: {self.settings['camera']}")
        self._predictor, self._recent, self._bridge = Predictor(), FrameBuffer(), CvBridge()
        warm_up(estimator=False)
        self._crops = self.create_publisher(CompressedImage, "perception/crops", qos.CROPS)
        self._photographer, self._photos = (
            Photographer(),
            self.create_publisher(msg.Photo, "perception/photos", qos.CROPS),
        )
        slow_look = SlowLook(Models(self.settings["models"], self.settings["device"]), self._publish_crop, live=True)
        for prefix in topics:
            if self.settings[f"{prefix}profile"] == OBJECTS_PROFILE and not self.settings[f"{prefix}detections"]:
                _warm_up_objects(slow_look, bool(self.settings[f"{prefix}depth"]))
        hidden_predictor = partial(predict_hidden, self._predictor)
        self._perceiver = Perceiver(
            CapsuleNetwork(), self.settings["device"], predict_hidden=hidden_predictor, slow_look=slow_look
        )
        self._observations = self.create_publisher(msg.Observation, "observations", qos.HISTORY)
        self._displays = {
            prefix: [
                self.create_publisher(kind, prefix.replace(".", "/") + name, qos.NEWEST)
                for name, kind in _DISPLAYS.items()
            ]
            for prefix in topics
        }
        self.follow_knowledge(self._adopt)
        self.listen(msg.PhysicsModel, "physics/model", self._adopt_physics, qos.LATCHED)
        self.serve_in_thread(srv.GetFrame, "perception/frame", self._frame)
        self.create_service(SetBool, "perception/pause", self._pause)
        self.every(_REFRESH_EVERY_S, self._refresh_topics, "a look at the topics")
        self._reader = threading.Thread(target=self._read_frames, daemon=True)
        self._reader.start()

    def destroy_node(self) -> None:
        self._closing = True
        self._wake_reader.set()
        self._reader.join()
        self._perceiver.slow_look.close()
        super().destroy_node()

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Applies the settings to every camera, after checking them for all, so that an error changes nothing."""
        # Setting a parameter to its current value, such as `calibration`, reads the calibration file again.
        reload = settings == self.settings
        configs = {
            prefix: camera.camera_inputs.prepare_config(_camera_settings(settings, prefix), reload)
            for prefix, camera in self._cameras.items()
        }
        for prefix, camera in self._cameras.items():
            camera.camera_inputs.adopt(configs[prefix])
            camera.throttle.rate = settings[f"{prefix}max_rate"]

    def reports(self) -> list[Report]:
        return [camera.report() for camera in self._cameras.values()]

    def _adopt(self, knowledge: Knowledge) -> None:
        self._perceiver.network = CapsuleNetwork(knowledge, self._perceiver.network)

    def _publish_crop(self, key: str, webp: bytes) -> None:
        message = scenes.to_image(webp, "webp")
        message.header.frame_id = key
        self._crops.publish(message)

    def _adopt_physics(self, message: Any) -> None:
        self._predictor.model = model_codec.from_json(message.json, "the physics/model topic")

    def _refresh_topics(self) -> None:
        for camera in self._cameras.values():
            camera.refresh()
        placed = any(
            self.settings[prefix + name] for prefix in self._cameras for name in (*PLACEMENT_SETTINGS, "depth")
        )
        if self.settings["heights"] and not placed:
            self.warn_once("heights are in metres, so they do nothing until a camera is placed")

    def _pause(self, request: Any, _: Any) -> Any:
        for camera in self._cameras.values():
            camera.paused = request.data
        return SetBool.Response(success=True, message="paused" if request.data else "running")

    def _read_frames(self) -> None:
        """Processes each camera's newest frame in turn until the node closes. This is the reader thread."""
        while not self._closing:
            self._wake_reader.wait(
                INPUT_WAIT_S / 4 if any(camera.waiting for camera in self._cameras.values()) else None
            )
            self._wake_reader.clear()
            for prefix, camera in self._cameras.items():
                try:
                    began = time.monotonic()
                    if frame := camera.take():
                        self._perceive(prefix, camera, frame, began)
                except Exception as error:
                    camera.skip(self.refusal(error))

    def _perceive(self, prefix: str, camera: CameraSubscriber, frame: ReceivedFrame, began: float) -> None:
        """Parses one frame and publishes its observation, and each display that has a subscriber."""
        header, picture = frame.header, frame.picture
        rig = camera.camera_inputs.rig(header, frame.stamp_ns, picture, frame.depth_image)
        if camera.detections:
            rig, self._perceiver.detections = replace(rig, boxes=frame.boxes), camera.detections.segmenter
        scene = self._perceiver.follow(picture, frame.stamp_ns, camera.topic, header.frame_id, rig)
        self._recent.add(scene, picture, rig.placement or rig.lens)
        self._observations.publish(scenes.to_observation(scene))
        camera.done(frame, time.monotonic() - began)
        if self.settings["photos"]:
            self._send(self._photographer.photos(scene, picture, rig.placement or rig.lens))
        images, poses, markers = self._displays[prefix]
        for publisher, convert in ((poses, displays.to_poses), (markers, displays.to_markers)):
            if scene.unit == METRES and publisher.get_subscription_count():
                publisher.publish(convert(scene))
        if images.get_subscription_count():
            marked = self._bridge.cv2_to_imgmsg(annotated(scene, picture, rig.placement or rig.lens), "bgr8")
            marked.header = header
            images.publish(marked)

    def _send(self, photos: Iterable[Photo]) -> None:
        for photo in photos:
            self._photos.publish(timelines.to_photo(photo))

    def _frame(self, request: Any) -> Any:
        """Serves `perception/frame`: a recent camera frame, as JPEG."""
        topics = [camera.topic for camera in self._cameras.values()]
        if request.source not in ("", *topics):
            raise VividNetError(f"this node reads {', '.join(topics)}, not {request.source}", Status.UNKNOWN_OBJECT)
        picture = self._recent.at(request.source, scenes.from_time(request.stamp))
        _, jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
        return srv.GetFrame.Response(picture=scenes.to_image(jpeg.tobytes(), "jpeg"))


create = PerceptionNode
