"""The small photo that memory keeps of a track."""

from dataclasses import dataclass, field

import numpy as np

from vividnet_ros.scene.planar.polygons import Array


@dataclass(frozen=True)
class Photo:
    """A JPEG of a track and its surroundings, from its first clear sighting, or from its `last`."""

    track: int
    last: bool
    stamp_ns: int
    jpeg: bytes = field(repr=False)

    def picture(self) -> Array:
        """Returns the photo as a BGR array."""
        import cv2

        return cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR)

    def _repr_jpeg_(self) -> bytes:
        return self.jpeg
