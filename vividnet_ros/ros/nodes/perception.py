"""The perception node, which turns camera frames into tracked scene graphs."""

import gc
from collections.abc import Mapping
from typing import Any

import cv2
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import SetBool

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge.lessons import Knowledge
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.compute import tune_process
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.rig import PLACEMENT_SETTINGS, Rig, check_settings
from vividnet_ros.perception.io.frame_buffer import FrameBuffer
from vividnet_ros.perception.photographer import Photographer
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.camera_subscriber import CameraSubscriber, ReceivedFrame
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import scenes, timelines
from vividnet_ros.ros.nodes.diagnostics import Report
from vividnet_ros.ros.nodes.frame_pipeline import FramePipeline, camera_settings
from vividnet_ros.ros.nodes.lifecycle import ManagedNode
from vividnet_ros.ros.outputs.scene_outputs import SceneOutputs
from vividnet_ros.ros.parameters import CAMERA_PARAMETERS, CAMERA_PREFIXES, camera_topics
from vividnet_ros.scene.model import Observation

# The quality of frames sent to a console, perhaps over a wireless link. OpenCV's default of 95 makes far larger files.
_JPEG_QUALITY = 80
# How often the topics' publishers are looked up. A camera that starts goes unread for up to this long.
_REFRESH_EVERY_S = 0.25


class PerceptionNode(ManagedNode):
    """Reads up to four cameras while it is active, and publishes an observation for each frame that it processes.

    Frames are processed on a thread of their own, so that poses, masks and requests are received meanwhile.
    """

    def __init__(self) -> None:
        super().__init__("perception")
        tune_process(self.settings["threads"])
        self._topics = dict(zip(CAMERA_PREFIXES, camera_topics(self.settings["camera"]), strict=False))
        for prefix in list(self._topics)[1:]:
            self.declare(CAMERA_PARAMETERS, prefix)
        self._pipeline: FramePipeline | None = None
        self._network, self._predictor, self._paused = CapsuleNetwork(), Predictor(), False
        self._recent, self._photographer, self._tf = FrameBuffer(), Photographer(), TfPoses(self)
        self._observations = self.create_publisher(msg.Observation, "observations", qos.HISTORY)
        self._crops = self.create_publisher(CompressedImage, "perception/crops", qos.CROPS)
        self._photos = self.create_publisher(msg.Photo, "perception/photos", qos.CROPS)
        self._outputs = SceneOutputs(self, list(self._topics), self._tf)
        self.follow_knowledge(self._adopt)
        self.listen(msg.PhysicsModel, "physics/model", self._adopt_physics, qos.LATCHED)
        self.serve_in_thread(srv.GetFrame, "perception/frame", self._frame)
        self.create_service(SetBool, "perception/pause", self._pause)
        self._refresh_timer = self.every(_REFRESH_EVERY_S, self._refresh_topics, "a look at the topics")
        self._refresh_timer.cancel()
        if self.settings["autostart"]:
            self.autostart()

    @property
    def _cameras(self) -> Mapping[str, CameraSubscriber]:
        return self._pipeline.cameras if self._pipeline else {}

    def configure(self) -> None:
        if not self._pipeline:
            self._pipeline = FramePipeline(
                self, self._topics, self._tf, self._predictor, lambda: self._network, self._publish_crop, self._publish
            )
            # A full garbage collection that scanned all that has been loaded would stall several frames.
            gc.freeze()

    def activate(self) -> None:
        assert self._pipeline
        self._pipeline.start()
        self._refresh_timer.reset()

    def deactivate(self) -> None:
        self._refresh_timer.cancel()
        if self._pipeline:
            self._pipeline.stop()
        self._outputs.stop()
        self._tf.unsubscribe()

    def clean_up(self) -> None:
        if self._pipeline:
            self._pipeline.close()
        self._pipeline, self._recent = None, FrameBuffer()
        gc.unfreeze()
        gc.collect()

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Applies the settings to every camera, after checking them for all, so that an error changes nothing."""
        for prefix in self._topics:
            check_settings(camera_settings(settings, prefix))
        # Setting a parameter to its current value, such as `calibration`, reads the calibration file again.
        reload = settings == self.settings
        configs = {
            prefix: camera.camera_inputs.prepare_config(camera_settings(settings, prefix), reload)
            for prefix, camera in self._cameras.items()
        }
        for prefix, camera in self._cameras.items():
            camera.camera_inputs.adopt(configs[prefix])
            camera.throttle.rate = settings[f"{prefix}max_rate"]

    def reports(self) -> list[Report]:
        cameras = [camera.report() for camera in self._cameras.values() if self.state == "active"]
        return [*cameras, Report("outputs", {}, self._outputs.trouble(), self.state)]

    def _adopt(self, knowledge: Knowledge) -> None:
        self._network = CapsuleNetwork(knowledge, self._network)

    def _adopt_physics(self, message: Any) -> None:
        self._predictor.model = model_codec.from_json(message.json, "the physics/model topic")

    def _refresh_topics(self) -> None:
        for camera in self._cameras.values():
            camera.paused = self._paused
            camera.refresh()
        self._tf.refresh()
        self._outputs.refresh()
        placed = any(self.settings[prefix + name] for prefix in self._topics for name in (*PLACEMENT_SETTINGS, "depth"))
        if self.settings["heights"] and not placed:
            self.warn_once("heights are in metres, so they do nothing until a camera is placed")

    def _pause(self, request: Any, _: Any) -> Any:
        self._paused = request.data
        for camera in self._cameras.values():
            camera.paused = request.data
        return SetBool.Response(success=True, message="paused" if request.data else "running")

    def _publish_crop(self, key: str, webp: bytes) -> None:
        message = scenes.to_image(webp, "webp")
        message.header.frame_id = key
        self._crops.publish(message)

    def _publish(self, prefix: str, scene: Observation, frame: ReceivedFrame, rig: Rig) -> None:
        camera = rig.placement or rig.lens
        self._recent.add(scene, frame.picture, camera)
        self._observations.publish(scenes.to_observation(scene))
        self._outputs.publish(prefix, scene, frame, rig)
        for photo in self._photographer.photos(scene, frame.picture, camera) if self.settings["photos"] else ():
            self._photos.publish(timelines.to_photo(photo))

    def _frame(self, request: Any) -> Any:
        """Serves `perception/frame`: a recent camera frame, as JPEG."""
        topics = list(map(self.resolve_topic_name, self._topics.values()))
        if request.source not in ("", *topics):
            raise VividNetError(f"this node reads {', '.join(topics)}, not {request.source}", Status.UNKNOWN_OBJECT)
        picture = self._recent.at(request.source, scenes.from_time(request.stamp))
        _, jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
        return srv.GetFrame.Response(picture=scenes.to_image(jpeg.tobytes(), "jpeg"))


create = PerceptionNode
