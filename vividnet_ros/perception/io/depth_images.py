"""Turns a depth image from an array, a file or a ROS message into metres. The units are those of REP 118."""

import struct
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.io.picture_header import check_header, check_picture_size
from vividnet_ros.perception.io.rvl import decode_rvl
from vividnet_ros.scene.planar.polygons import Array

# NumPy's type for each encoding of a raw depth image.
_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
# What `compressedDepth` puts before its PNG or RVL: a format number, and the scale and offset of inverse depth.
_COMPRESSED_HEADER = struct.Struct("<iff")
_PNG_START = b"\x89PNG"
# The largest 16-bit value, 65,535 mm, stands for saturation. From this many metres on there is no reading.
_SATURATED_M = 65.5345
# No depth camera reads nearer than this many millimetres, and no room is larger than this many metres.
_MIN_MILLIMETRES = 30
# A stated limit: an image in whole millimetres is refused if its nearest and its usual readings are beyond these, in
# metres. A camera's noise out there is centimetres, and an image in tenths of a millimetre puts a table there.
_MAX_NEAREST_M, _MAX_USUAL_M = 2.5, 4.0
# The percentage of readings that count as the nearest, so that a few stray ones do not decide.
_NEAREST_PERCENT = 2
# Every this-many-th row and column is enough to judge the unit.
_SAMPLE_STEP = 8
# The advice for an image that holds no distances.
_WANTED = "Depth must be one channel of 16-bit millimetres or of float metres"


def metres_of(depth: Array) -> Array:
    """Returns whole millimetres or float metres as (height, width) float32 metres, with 0 for no reading.

    Refuses an image that holds no distances, or whose values suggest another unit.
    """
    if not isinstance(depth, np.ndarray):
        raise VividNetError(f"depth must be a NumPy array, not {depth!r:.40}")
    depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
    if depth.shape[2:] in ((3,), (4,)):
        raise VividNetError(f"the depth image has {depth.shape[2]} channels, so it is a colour picture. {_WANTED}")
    if depth.ndim != 2 or min(depth.shape) < 2:
        raise VividNetError(f"depth must be a (height, width) array, not {depth.shape}")
    if depth.dtype.kind not in "uif" or depth.itemsize == 1:
        raise VividNetError(f"the depth image has {8 * depth.itemsize}-bit pixels of type {depth.dtype}. {_WANTED}")
    check_picture_size(depth.shape[1], depth.shape[0], "the depth image")
    whole = depth.dtype.kind != "f"
    _check_unit(depth[::_SAMPLE_STEP, ::_SAMPLE_STEP], whole)
    with np.errstate(over="ignore", invalid="ignore"):
        metres = depth.astype(np.float32, order="C")
        if whole:
            metres /= 1000
        metres[~((metres > 0) & (metres < _SATURATED_M))] = 0
    return metres


def _check_unit(sample: Array, whole: bool) -> None:
    """Refuses readings that make no sense as millimetres if they are `whole` numbers, or else as metres."""
    readings = sample[(sample > 0) & (sample < 1000 * _SATURATED_M)]
    if not readings.size:
        return
    nearest, usual = np.percentile(readings.astype(float), (_NEAREST_PERCENT, 50)).tolist()
    if whole and usual < _MIN_MILLIMETRES:
        raise VividNetError(
            f"the depth image's usual value is {usual:g}, so it seems to be in metres. Integers must be millimetres"
        )
    if whole and nearest > 1000 * _MAX_NEAREST_M and usual > 1000 * _MAX_USUAL_M:
        raise VividNetError(
            f"in millimetres, the depth image shows nothing nearer than {nearest / 1000:.1f} m, and most is beyond the "
            f"limit of {_MAX_USUAL_M:g} m. If its unit is smaller, such as 0.1 mm, convert it to millimetres",
            Status.OVER_LIMIT,
        )
    if not whole and nearest > _MIN_MILLIMETRES:
        raise VividNetError(
            f"the depth image's usual value is {usual:.0f}, so it seems to be in millimetres. Floats must be metres"
        )


def read_depth(path: Path) -> Array:
    """Reads a depth file, such as a 16-bit PNG, as `metres_of` gives it."""
    if not path.is_file():
        raise VividNetError(f"the depth image {path} does not exist")
    try:
        return metres_of(_decoded(np.fromfile(path, np.uint8)))
    except VividNetError as error:
        raise VividNetError(f"{path}: {error}", error.status) from None


def decode_depth(image: Any) -> Array:
    """Returns the depth in an `Image` or a `CompressedImage`, from rclpy or from a bag, as `metres_of` gives it."""
    if not hasattr(image, "encoding"):
        return metres_of(_decompressed(np.frombuffer(image.data, np.uint8), image.format))
    encoding, height, width, step = image.encoding, image.height, image.width, image.step
    if encoding not in _ENCODINGS:
        raise VividNetError(
            f"the depth image's encoding is {encoding!r:.40}, which holds no distances. It must be 16UC1 or mono16 in "
            "millimetres, or 32FC1 in metres. Is it colourised?"
        )
    kind = np.dtype((">" if image.is_bigendian else "<") + _ENCODINGS[encoding])
    if min(height, width) < 2 or step < width * kind.itemsize or len(image.data) < height * step:
        raise VividNetError(f"the depth image's bytes, in rows of {step}, do not make {width}x{height} {encoding}")
    return metres_of(np.ndarray((height, width), kind, image.data, strides=(step, kind.itemsize)))


def _decompressed(content: Array, format_text: str) -> Array:
    """Decodes a `CompressedImage`'s data. The format is such as "32FC1; compressedDepth png"."""
    if "compressedDepth" not in format_text and content[_COMPRESSED_HEADER.size :][:4].tobytes() != _PNG_START:
        return _decoded(content)
    header, content = content[: _COMPRESSED_HEADER.size], content[_COMPRESSED_HEADER.size :]
    pixels = decode_rvl(content) if "rvl" in format_text else _decoded(content)
    if not format_text.startswith("32F"):
        return pixels
    _, scale, offset = _COMPRESSED_HEADER.unpack(header.tobytes())
    with np.errstate(all="ignore"):
        return np.where(pixels > 0, scale / (pixels.astype(np.float32) - offset), np.float32(0))


def _decoded(content: Array) -> Array:
    """Decodes the bytes of a picture file, and keeps its pixels' type."""
    check_header(BytesIO(content.tobytes()), "the depth image")
    try:
        pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if len(content) else None
    except cv2.error:
        pixels = None
    if pixels is None:
        raise VividNetError("the depth image is corrupt, or is not a picture")
    return pixels
