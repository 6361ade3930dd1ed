"""Camera frames in, tracked scene graphs out."""

from functools import partial
from typing import Any

import cv2
from cv_bridge import CvBridge
from sensor_msgs.msg import Image

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge import Knowledge
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.compute import tune_process
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception import images
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.perception.recent import RecentFrames
from vividnet_ros.physics import codec
from vividnet_ros.physics.foresight import foresee
from vividnet_ros.physics.predictor import Predictor
from vividnet_ros.ros import qos
from vividnet_ros.ros.base import BaseNode
from vividnet_ros.ros.camera import CameraSubscription
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.annotate import annotate

# A console may be on a wireless link, and the default of 95 makes far larger files.
_JPEG_QUALITY = 80


class PerceptionNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("perception")
        tune_process(self.setting("threads", 1, "Threads for the encoder"))
        self._predictor, device = Predictor(), self.setting("device", "cpu", "cpu, cuda, cuda:N or auto")
        self._perceiver = Perceiver(CapsuleNetwork(), device, foresight=partial(foresee, self._predictor))
        self._recent, self._bridge = RecentFrames(), CvBridge()
        self._observations = self.create_publisher(msg.Observation, "observations", qos.BACKLOG)
        self._annotated = self.create_publisher(Image, "annotated", qos.NEWEST)
        self.follow_knowledge(self._adopt)
        self.listen(msg.PhysicsModel, "physics/model", self._adopt_physics, qos.LATCHED)
        self._camera = CameraSubscription(
            self, self.setting("camera", "/camera/image_raw", "The image topic to read"), self._perceive
        )
        self.serve_apart(srv.GetFrame, "perception/frame", self._frame)

    def _adopt(self, knowledge: Knowledge) -> None:
        self._perceiver.network = CapsuleNetwork(knowledge, self._perceiver.network)

    def _adopt_physics(self, message: Any) -> None:
        self._predictor.model = codec.from_json(message.json, "the physics/model topic")

    def _perceive(self, image: Image) -> None:
        picture = images.decode(
            image.data, image.encoding, image.height, image.width, image.step, bool(image.is_bigendian)
        )
        stamp_ns = scenes.from_time(image.header.stamp) or self.now_ns()
        observation = self._perceiver.follow(picture, stamp_ns, self._camera.topic, image.header.frame_id)
        self._observations.publish(scenes.to_observation(observation))
        self._recent.add(stamp_ns, picture)
        if self._annotated.get_subscription_count():
            marked = self._bridge.cv2_to_imgmsg(annotate(picture, observation.objects), "bgr8")
            marked.header = image.header
            self._annotated.publish(marked)

    def _frame(self, request: Any) -> Any:
        if request.source not in ("", self._camera.topic):
            raise VividNetError(f"this node reads {self._camera.topic}, not {request.source}", Status.UNKNOWN_OBJECT)
        picture = self._recent.at(scenes.from_time(request.stamp))
        _, jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
        return srv.GetFrame.Response(picture=scenes.to_image(jpeg.tobytes(), "jpeg"))


create = PerceptionNode
