"""Reads a camera's frames from a bag together with their depth, which it pairs by stamp and aligns."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.lens_file import lens_in
from vividnet_ros.perception.camera.transform_tree import TransformTree
from vividnet_ros.perception.depth.registration import Sensor, registered
from vividnet_ros.perception.io import bags
from vividnet_ros.perception.io.bag_scan import Message
from vividnet_ros.perception.io.depth_images import decode_depth
from vividnet_ros.perception.io.depth_pairing import MAX_DEPTH_WAIT_S, DepthImage, DepthPairing
from vividnet_ros.perception.io.images import BitDepth, SourceFrame, decode_image
from vividnet_ros.perception.io.topic_names import info_topic
from vividnet_ros.scene.model import NANOSECONDS

# A frame is held while the recording goes on for `MAX_DEPTH_WAIT_S`, so that its depth, lenses and TF are known. This
# bounds the frames held, since a bag that a script wrote may have all its messages at one time.
_MAX_HELD_FRAMES = 30
_TF_TOPICS = ("/tf_static", "/tf")


class BagWithDepth:
    """Yields the frames of a bag's `camera`, each with its depth and lens. A given `lens` overrules the bag's."""

    def __init__(self, parts: list[Path], camera: str, depth_topic: str, lens: Lens | None) -> None:
        self._parts, self._camera, self._depth_topic, self._lens = parts, camera, depth_topic, lens
        self._pairing, self._transforms, self._bit_depth = DepthPairing(), TransformTree(), BitDepth()
        # The newest message on each CameraInfo topic.
        self._infos: dict[str, Message] = {}

    def __iter__(self) -> Iterator[SourceFrame | VividNetError]:
        held = deque[tuple[int, int, Any] | VividNetError]()
        infos = {info_topic(self._camera), info_topic(self._depth_topic)}
        for message in bags.messages_in(self._parts, self._camera, self._depth_topic, *infos, *_TF_TOPICS):
            topic = "/" + message.topic.lstrip("/")
            try:
                if topic in infos:
                    self._infos[topic] = message
                elif topic in _TF_TOPICS:
                    for stamped in bags.deserialised(message, bags.TF_MESSAGE).transforms:
                        self._transforms.add(stamped)
                elif topic == self._depth_topic:
                    image, stamp_ns = bags.stamped_image(message)
                    self._pairing.add_depth(DepthImage(image, stamp_ns, message.logged_ns / NANOSECONDS))
                else:
                    image, stamp_ns = bags.stamped_image(message)
                    self._pairing.add_frame(stamp_ns)
                    held.append((message.logged_ns, stamp_ns, image))
            except VividNetError as error:
                # Any other damaged message counts as missing.
                held += [error] * (topic == self._camera)
            due_ns = message.logged_ns - MAX_DEPTH_WAIT_S * NANOSECONDS
            while held and (len(held) > _MAX_HELD_FRAMES or isinstance(held[0], VividNetError) or held[0][0] < due_ns):
                yield self._frame(held.popleft())
        yield from map(self._frame, held)

    def _frame(self, held: tuple[int, int, Any] | VividNetError) -> SourceFrame | VividNetError:
        if isinstance(held, VividNetError):
            return held
        _, stamp_ns, image = held
        try:
            picture, lens = decode_image(image, self._bit_depth), self._lens or self._lens_of(self._camera)
        except VividNetError as error:
            return error
        if not (paired := self._pairing.take(stamp_ns)):
            return SourceFrame(stamp_ns, picture, lens=lens, why_no_depth=self._pairing.why_unpaired(stamp_ns))
        try:
            colour = sensor = Sensor(image.header.frame_id, lens)
            if info_topic(self._depth_topic) != info_topic(self._camera):
                sensor = Sensor(paired.message.header.frame_id, self._lens_of(self._depth_topic))
            depth = registered(
                decode_depth(paired.message), picture.shape[1::-1], sensor, colour, self._transforms.lookup
            )
        except VividNetError as error:
            return SourceFrame(stamp_ns, picture, lens=lens, why_no_depth=str(error))
        # Depth that needed no aligning has the picture's own lens.
        return SourceFrame(stamp_ns, picture, depth, lens or sensor.lens)

    def _lens_of(self, topic: str) -> Lens | None:
        """Returns the lens of an image topic, or None if no `CameraInfo` has come."""
        if not (message := self._infos.get(info_topic(topic))):
            return None
        try:
            info = bags.deserialised(message, "sensor_msgs/msg/CameraInfo")
            if message.ros1:
                info = SimpleNamespace(**{name.lower(): value for name, value in vars(info).items()})
            return lens_in(info, topic)
        except VividNetError as error:
            raise VividNetError(f"on {info_topic(topic)}, {error}") from None
