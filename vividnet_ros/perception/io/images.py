"""Decodes a `sensor_msgs` image, raw or compressed, into a BGR picture. It needs no ROS."""

import re
import statistics
from collections import deque
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.picture_header import check_header, check_picture_size
from vividnet_ros.scene.planar.polygons import Array

# The lens needs SciPy, which decoding a picture does not.
if TYPE_CHECKING:
    from vividnet_ros.perception.camera.lens import Lens

# What a recording gives for each frame: a stamp in nanoseconds and a BGR picture, or the reason why it cannot be read.
Frame = tuple[int, Array] | VividNetError

# A camera's bit depth is the median of this many frames, so that two odd frames in a row do not raise it.
_DEPTH_FRAMES = 5

# For each ROS encoding: its channels, the bytes in a channel, and OpenCV's conversion to BGR. The Bayer names differ
# because OpenCV names a pattern by its second row and column.
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    "bgr8": (3, 1, None),
    "rgb8": (3, 1, cv2.COLOR_RGB2BGR),
    "bgra8": (4, 1, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, 1, cv2.COLOR_RGBA2BGR),
    "mono8": (1, 1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, 1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, 1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, 1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, 1, cv2.COLOR_BayerGB2BGR),
}
# Each 8-bit encoding has a 16-bit counterpart.
_ENCODINGS |= {f"{name[:-1]}16": (entry[0], 2, entry[2]) for name, entry in _ENCODINGS.items() if name.endswith("8")}
# cv_bridge names an array by its type if it is given no encoding. The channels are then in OpenCV's order.
_ENCODINGS |= {
    f"{bits}UC{channels}": _ENCODINGS[f"{name}{bits}"]
    for bits in (8, 16)
    for channels, name in ((1, "mono"), (3, "bgr"), (4, "bgra"))
}
# The encodings that have a plane of Y and then a plane of U and V. For each: the rows that both fill for each row of
# the picture, and OpenCV's conversion to BGR if it has one.
_SEMI_PLANAR = {"nv12": (1.5, cv2.COLOR_YUV2BGR_NV12), "nv21": (1.5, cv2.COLOR_YUV2BGR_NV21), "nv24": (3, None)}
# From (Y, U, V, 1) to BGR, by BT.601 with a limited range, as in OpenCV's conversions of the other YUV encodings.
_YUV_TO_BGR = np.array([[1.164, 2.018, 0, -276.9], [1.164, -0.391, -0.813, 135.5], [1.164, 0, 1.596, -222.9]])


class SourceFrame(NamedTuple):
    """A recording's frame, with any registered depth in metres, and the lens if the recording states one.

    `why_no_depth` gives the cause if depth was asked for and is missing. `detections` are the user's own.
    """

    stamp_ns: int
    picture: Array
    depth: Array | None = None
    lens: "Lens | None" = None
    why_no_depth: str = ""
    detections: Any = None


def check_picture(picture: Array) -> None:
    """Refuses anything but an 8-bit BGR picture of a size that perception takes."""
    if not isinstance(picture, np.ndarray):
        raise VividNetError(
            f"a picture must be a NumPy array, not {picture!r:.40}. cv2.imread gives None for a bad path"
        )
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        raise VividNetError(
            f"a picture must be a (height, width, 3) or (height, width) array of uint8 or of floats, not "
            f"{picture.shape} of {picture.dtype}"
        )
    check_picture_size(picture.shape[1], picture.shape[0])


def as_bgr(picture: Array) -> Array:
    """Returns a grey, BGR or BGRA picture as 8-bit BGR. Floats lie from 0 to 1, or if any is above 2, from 0 to 255."""
    if isinstance(picture, np.ndarray) and picture.size and picture.ndim in (2, 3):
        check_picture_size(picture.shape[1], picture.shape[0])
        if picture.dtype.kind == "f":
            low, high = float(picture.min()), float(picture.max())
            full = 255 if high > 2 else 1
            # Resizing and sharpening overshoot a little.
            if not -0.1 * full <= low <= high <= 1.1 * full:
                raise VividNetError(f"a picture of floats must lie from 0 to 1 or to 255, not from {low:g} to {high:g}")
            picture = np.rint(picture.clip(0, full) * (255 / full)).astype(np.uint8)
        if picture.dtype == np.uint8 and picture.shape[2:] in ((), (1,), (4,)):
            picture = cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR if picture.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)
    check_picture(picture)
    return picture


def oriented(picture: Array, transposed: bool, reversed_axes: tuple[int, ...]) -> Array:
    """Returns the picture turned or mirrored: first transposed if so asked, and then reversed along those axes."""
    return np.ascontiguousarray(np.flip(picture.swapaxes(0, 1) if transposed else picture, reversed_axes))


class BitDepth:
    """Scales one camera's 16-bit pixels to 8 bits, by the number of bits that the camera really uses.

    Cameras put 10, 12 or 14 bits into 16 unscaled, which would look black. The depth is the largest that has lasted
    for a few frames, so that a dim frame is scaled as a bright one was, and one odd frame does not darken the rest.
    """

    def __init__(self) -> None:
        self._settled, self._recent = 8, deque[int](maxlen=_DEPTH_FRAMES)

    def to_uint8(self, pixels: Array) -> Array:
        """Returns the pixels as uint8, and updates the depth from them."""
        if pixels.dtype == np.uint8:
            return pixels
        # Rounded up to an even number of bits.
        self._recent.append(needed := (int(pixels.max()).bit_length() + 1) // 2 * 2)
        usual = max(statistics.median_high(self._recent), self._settled)
        if len(self._recent) == _DEPTH_FRAMES:
            self._settled = usual
        return (pixels >> (max(needed, usual) - 8)).astype(np.uint8)


def decode_image(image: Any, depth: BitDepth | None = None) -> Array:
    """Returns the 8-bit BGR picture in an `Image` or a `CompressedImage`, from rclpy or from a bag."""
    pixels, conversion = _pixels(image)
    pixels = np.ascontiguousarray((depth or BitDepth()).to_uint8(pixels))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_mask(image: Any) -> Array:
    """Returns an image message as a uint8 mask: 255 where the image is not black, and 0 elsewhere."""
    pixels, conversion = _pixels(image)
    if conversion in (cv2.COLOR_YUV2BGR_UYVY, cv2.COLOR_YUV2BGR_YUY2):
        pixels = cv2.cvtColor(pixels, conversion)
    # JPEG leaves faint ripples beside an edge.
    faint = int(pixels.max()) // 2 if re.search("jpe?g", getattr(image, "format", "")) else 0
    marked = pixels[..., 0] > faint if pixels.shape[2] < 3 else (pixels[..., :3] > faint).any(axis=2)
    return marked.view(np.uint8) * np.uint8(255)


def _pixels(image: Any) -> tuple[Array, int | None]:
    """Returns a message's pixels, (height, width, channels), and OpenCV's conversion to BGR if they need one."""
    if not hasattr(image, "encoding"):
        return _decompressed(np.frombuffer(image.data, np.uint8), image.format)
    encoding, height, width, step = image.encoding, image.height, image.width, image.step
    check_picture_size(width, height)
    if encoding in _SEMI_PLANAR:
        return _from_semi_planar(image), None
    if encoding not in _ENCODINGS:
        raise VividNetError(f"the encoding {encoding!r:.40} is not one of {', '.join([*_ENCODINGS, *_SEMI_PLANAR])}")
    channels, depth, conversion = _ENCODINGS[encoding]
    row = width * channels * depth
    if min(height, width) < 2 or step < row or len(image.data) < height * step or (channels == 2 and width % 2):
        raise VividNetError(f"its bytes, in rows of {step}, do not make a {width}x{height} {encoding} image")
    rows = np.ascontiguousarray(np.frombuffer(image.data, np.uint8, height * step).reshape(height, step)[:, :row])
    return rows.view(f"{'>' if image.is_bigendian else '<'}u{depth}").reshape(height, width, channels), conversion


def _from_semi_planar(image: Any) -> Array:
    """Returns the BGR picture in a message of one of the `_SEMI_PLANAR` encodings."""
    height, width, (scale, conversion) = image.height, image.width, _SEMI_PLANAR[image.encoding]
    rows = int(height * scale)
    # Some drivers give the bytes of both planes, over the height, as the step.
    step = width if len(image.data) == rows * width else image.step
    halved = conversion is not None
    if min(height, width) < 2 or step < width or len(image.data) < rows * step or (halved and (height | width) % 2):
        raise VividNetError(f"its bytes, in rows of {step}, do not make a {width}x{height} {image.encoding} image")
    planes = np.frombuffer(image.data, np.uint8, rows * step).reshape(rows, step)
    if halved:
        return cv2.cvtColor(planes[:, :width], conversion)
    chroma = planes[height:].reshape(height, step, 2)
    return cv2.transform(np.dstack((planes[:height, :width], chroma[:, :width])), _YUV_TO_BGR)


def _decompressed(content: Array, format_text: str) -> tuple[Array, int | None]:
    """Decodes a `CompressedImage`'s data, and returns the same as `_pixels`.

    image_transport's format is such as "rgb8; jpeg compressed bgr8": the camera's encoding, and then the file's.
    If it names none for the file, the file holds the camera's pixels unconverted.
    """
    check_header(BytesIO(content.tobytes()))
    try:
        pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if len(content) else None
    except cv2.error:
        pixels = None
    if pixels is None or pixels.dtype.kind != "u" or min(pixels.shape[:2]) < 2:
        raise VividNetError(f"its {format_text!r:.60} data is not a picture that can be decoded")
    pixels = np.atleast_3d(pixels)
    named = re.match(r"\s*(\w+);.*compressed (\w*)", format_text)
    stored = named[2] or named[1] if named else ""
    if pixels.shape[2] == 1:
        return pixels, _ENCODINGS[stored if stored in _ENCODINGS and "bayer" in stored else "mono8"][2]
    return pixels, _ENCODINGS[("rgb" if stored.startswith("rgb") else "bgr") + "a" * (pixels.shape[2] == 4) + "8"][2]
