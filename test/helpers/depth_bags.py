"""Writes a depth camera's topics to a bag of ROS 2, or of ROS 1 if the name ends in .bag."""

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from helpers.depth_messages import info_fields
from vividnet_ros.perception.io.bags import TF_MESSAGE

COLOUR, DEPTH = "/camera/color/image_raw", "/camera/depth/image_rect_raw"


class BagWriter:
    """Collects messages, and writes them in the order of their times as it exits."""

    def __init__(self, path):
        self._path, self._ros1, self._messages = path, path.suffix == ".bag", []
        self._store = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.ROS2_JAZZY)
        if TF_MESSAGE not in self._store.types:
            self._store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        store, connections = self._store, {}
        serialise = store.serialize_ros1 if self._ros1 else store.serialize_cdr
        with rosbag1.Writer(self._path) if self._ros1 else rosbag2.Writer(self._path, version=9) as bag:
            for logged_ns, topic, message in sorted(self._messages, key=lambda each: each[0]):
                if topic not in connections:
                    connections[topic] = bag.add_connection(topic, message.__msgtype__, typestore=store)
                bag.write(connections[topic], logged_ns, serialise(message, message.__msgtype__))

    def image(self, topic, stamp_ns, fields, frame_id="eye", late_ns=0):
        kind = "sensor_msgs/Image" if "encoding" in fields else "sensor_msgs/CompressedImage"
        self._messages.append((stamp_ns + late_ns, topic, self._new(kind, self._header(stamp_ns, frame_id), **fields)))

    def info(self, topic, stamp_ns, lens, **changes):
        fields = {
            name.upper() if self._ros1 and len(name) == 1 else name: value for name, value in info_fields(lens).items()
        }
        fields["roi"] = self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        self._messages.append(
            (stamp_ns, topic, self._new("sensor_msgs/CameraInfo", self._header(stamp_ns, ""), **fields | changes))
        )

    def transform(self, topic, stamp_ns, parent, child, position, rotation):
        shift, turn = (
            self._new("geometry_msgs/Vector3", *position),
            self._new("geometry_msgs/Quaternion", *rotation.as_quat()),
        )
        pose = self._new("geometry_msgs/Transform", shift, turn)
        stamped = self._new("geometry_msgs/TransformStamped", self._header(stamp_ns, parent), child, pose)
        self._messages.append((stamp_ns, topic, self._new("tf2_msgs/TFMessage", [stamped])))

    def _new(self, kind, *values, **fields):
        return self._store.types[kind.replace("/", "/msg/")](*values, **fields)

    def _header(self, stamp_ns, frame_id):
        stamp = self._new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
        return self._new("std_msgs/Header", *[0] * self._ros1, stamp, frame_id)
