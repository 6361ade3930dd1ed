"""What the perception node holds once it is configured: the cameras, the perceiver, and the thread that joins them."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from vividnet_ros.capsules.appearance.models.loading import Models
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.rig import OBJECTS_PROFILE, Rig
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.physics.prediction.hidden_tracks import predict_hidden
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.physics.prediction.warm_up import warm_up
from vividnet_ros.ros.camera.camera_subscriber import INPUT_WAIT_S, CameraSubscriber, ReceivedFrame
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.parameters import CAMERA_PARAMETERS
from vividnet_ros.scene.model import Observation


def camera_settings(settings: Mapping[str, Any], prefix: str) -> dict[str, Any]:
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


class FramePipeline:
    """Between `start` and `stop`, parses each camera's newest frame on a thread of its own.

    `topics` has each camera's topic by its parameters' prefix, and `network` returns the current capsule network.
    `on_scene` is given a camera's prefix and observation, with the frame and the rig that it was read from.
    """

    def __init__(
        self,
        node: BaseNode,
        topics: Mapping[str, str],
        tf: TfPoses,
        predictor: Predictor,
        network: Callable[[], CapsuleNetwork],
        on_crop: Callable[[str, bytes], None],
        on_scene: Callable[[str, Observation, ReceivedFrame, Rig], None],
    ) -> None:
        self._node, self._network, self._on_scene, settings = node, network, on_scene, node.settings
        self._wake_reader = threading.Event()
        self._reader: threading.Thread | None = None
        self.cameras = {
            prefix: CameraSubscriber(node, topic, camera_settings(settings, prefix), tf, self._wake_reader.set)
            for prefix, topic in topics.items()
        }
        if len({camera.topic for camera in self.cameras.values()}) < len(topics):
            raise VividNetError(f"camera names one topic twice: {settings['camera']}")
        warm_up(estimator=False)
        slow_look = SlowLook(Models(settings["models"], settings["device"]), on_crop, live=True)
        for prefix in topics:
            if settings[f"{prefix}profile"] == OBJECTS_PROFILE and not settings[f"{prefix}detections"]:
                _warm_up_objects(slow_look, bool(settings[f"{prefix}depth"]))
        self._perceiver = Perceiver(
            network(), settings["device"], predict_hidden=partial(predict_hidden, predictor), slow_look=slow_look
        )

    def start(self) -> None:
        """Starts the thread. The cameras subscribe when they are next refreshed."""
        self._reader = threading.Thread(target=self._read_frames, daemon=True)
        self._reader.start()

    def stop(self) -> None:
        """Waits for the frame that is being read, and unsubscribes from everything. The tracks are kept."""
        reader, self._reader = self._reader, None
        self._wake_reader.set()
        if reader:
            reader.join()
        for camera in self.cameras.values():
            camera.unsubscribe()

    def close(self) -> None:
        """Stops, and waits for any slow look that is under way."""
        self.stop()
        self._perceiver.slow_look.close()

    def _read_frames(self) -> None:
        while self._reader:
            self._wake_reader.wait(INPUT_WAIT_S / 4 if any(each.waiting for each in self.cameras.values()) else None)
            self._wake_reader.clear()
            for prefix, camera in self.cameras.items():
                try:
                    began = time.monotonic()
                    if frame := camera.take():
                        self._perceive(prefix, camera, frame)
                        camera.done(frame, time.monotonic() - began)
                except Exception as error:
                    camera.skip(self._node.refusal(error))

    def _perceive(self, prefix: str, camera: CameraSubscriber, frame: ReceivedFrame) -> None:
        rig = camera.camera_inputs.rig(frame.header, frame.stamp_ns, frame.picture, frame.depth_image)
        if camera.detections:
            rig, self._perceiver.detections = replace(rig, boxes=frame.boxes), camera.detections.segmenter
        self._perceiver.network = self._network()
        scene = self._perceiver.follow(frame.picture, frame.stamp_ns, camera.topic, frame.header.frame_id, rig)
        self._on_scene(prefix, scene, frame, rig)
