"""A crop: a small square photo of one object with its mask, from which a look is made, and can be made again."""

import base64
import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.appearance.look import key_of
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array

# A crop's side in pixels. It is more than today's describer reads, so that a later one has something to gain.
SIDE = 128
# A crop is this many times as wide as its object.
_MARGIN = 1.12
# The WebP quality, at which a crop takes about 4 kB.
_QUALITY = 85
# The opacity of what is not the object. It is not 0, since WebP would then drop those pixels' colours.
_BACKGROUND_ALPHA = 64
# The stated limit on one stored crop.
MAX_CROP_BYTES = 100_000
# How many of the newest crops wait for a lesson or a question that needs them.
_MAX_RECENT = 1000


class Crop(NamedTuple):
    """A (SIDE, SIDE, 3) BGR `picture`, and the `mask` of the object in it."""

    picture: Array
    mask: Array

    @classmethod
    def of(cls, picture: Array, mask: Array) -> "Crop":
        """Cuts out the object that a mask of the picture's size marks."""
        import cv2

        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        side = max(round(_MARGIN * max(width, height)), max(width, height) + 4)
        centre, how = (x + (width - 1) / 2, y + (height - 1) / 2), cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
        # The border of zeros keeps a mask that touches the picture's edge from being continued beyond it.
        shape = cv2.getRectSubPix(np.pad(mask, 1).view(np.uint8) * 255, (side, side), (centre[0] + 1, centre[1] + 1))
        shape = cv2.resize(shape, (SIDE, SIDE), interpolation=how)
        colours = cv2.resize(cv2.getRectSubPix(picture, (side, side), centre), (SIDE, SIDE), interpolation=how)
        return cls(colours, shape > shape.max() // 2)

    def to_webp(self) -> bytes:
        """Returns it as one picture, in which the object is opaque and its surroundings are faint."""
        import cv2

        alpha = np.where(self.mask, 255, _BACKGROUND_ALPHA).astype(np.uint8)
        return cv2.imencode(".webp", np.dstack((self.picture, alpha)), (cv2.IMWRITE_WEBP_QUALITY, _QUALITY))[
            1
        ].tobytes()

    @classmethod
    def from_webp(cls, data: bytes) -> "Crop":
        """Reads what `to_webp` wrote."""
        import cv2

        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if data else None
        if image is None or image.shape != (SIDE, SIDE, 4) or not (mask := image[..., 3] == 255).any():
            raise VividNetError("a lesson's crop is not a picture with a mask")
        return cls(np.ascontiguousarray(image[..., :3]), mask)


class RecentCrops:
    """The newest crops as WebP, by their looks' keys. Several threads may use it."""

    def __init__(self) -> None:
        self._crops, self._lock = dict[str, bytes](), threading.Lock()

    def add(self, key: str, webp: bytes) -> None:
        with self._lock:
            self._crops.pop(key, None)
            self._crops[key] = webp
            if len(self._crops) > _MAX_RECENT:
                del self._crops[next(iter(self._crops))]

    def of(self, items: Iterable[Instance]) -> dict[str, bytes]:
        """Returns the crops that are held of these instances' looks, and counts those as new again."""
        keys = (key_of(leaf.look) for item in items for leaf in item.leaves() if leaf.look)
        with self._lock:
            found = {key: webp for key in keys if (webp := self._crops.pop(key, None))}
            self._crops |= found
        return found

    def as_text(self, items: Iterable[Instance]) -> dict[str, str]:
        """Returns the same in base 64, as a lesson holds them."""
        return {key: base64.b64encode(webp).decode() for key, webp in self.of(items).items()}
