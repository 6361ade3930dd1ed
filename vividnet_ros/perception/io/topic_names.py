"""ROS's conventions for the names of a camera's topics, which hold for live cameras and for bags."""

import re

# The topics that image_transport publishes beneath a raw one, with the same frames.
TRANSPORTS = ("compressed", "compressedDepth", "zstd")


def raw_topic(topic: str) -> str:
    """Returns an image topic's name without the name of any transport."""
    return re.sub(f"/({'|'.join(TRANSPORTS)})$", "", topic)


def info_topic(topic: str) -> str:
    """Returns the `CameraInfo` topic that belongs to an image topic."""
    return f"{raw_topic(topic).rpartition('/')[0]}/camera_info"
