"""Codes depth images as drivers and image_transport do."""

import struct
from itertools import groupby

import cv2
import numpy as np


def raw_fields(depth, encoding="16UC1", big=False, padding=0):
    """Returns the fields of a `sensor_msgs/Image`, without its header."""
    rows = depth.astype(depth.dtype.newbyteorder(">" if big else "<")).view(np.uint8).reshape(len(depth), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=7)
    height, width = depth.shape[:2]
    return {"height": height, "width": width, "encoding": encoding, "is_bigendian": int(big), "step": rows.shape[1]} | {
        "data": rows.ravel()
    }


def rvl(pixels):
    """Returns a uint16 image's size and runs, coded one number at a time."""
    runs = [list(run) for _, run in groupby(pixels.ravel().tolist(), bool)]
    runs = [[]] * bool(runs[0][0]) + runs + [[]]
    digits, before = "", 0
    for empty, readings in zip(runs[::2], runs[1::2], strict=False):
        numbers = [len(empty), len(readings)]
        for reading in readings:
            numbers.append(2 * (reading - before) if reading >= before else 2 * (before - reading) - 1)
            before = reading
        for number in numbers:
            *more, last = map(int, reversed(f"{number:o}"))
            digits += "".join(f"{digit + 8:x}" for digit in more) + str(last)
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<{2 + len(words)}I", *pixels.shape[::-1], *words)


def compressed_fields(depth, codec="png"):
    """Returns the fields of a `compressedDepth` message, at image_transport's default quantisation."""
    scale, offset, encoding = 0.0, 0.0, "16UC1"
    if depth.dtype.kind == "f":
        scale, offset, encoding = 10100.0, -1009.0, "32FC1"
        depth = np.where(depth < 10, scale / np.nan_to_num(depth, nan=1) + offset, 0).astype(np.uint16)
    content = rvl(depth) if codec == "rvl" else cv2.imencode(".png", depth)[1].tobytes()
    data = np.frombuffer(struct.pack("<iff", 0, scale, offset) + content, np.uint8)
    return {"format": f"{encoding}; compressedDepth {codec}".strip(), "data": data}


def info_fields(lens):
    """Returns the fields of a `sensor_msgs/CameraInfo` that describe a lens."""
    projection = np.array([[lens.fx, 0, lens.cx, 0], [0, lens.fy, lens.cy, 0], [0, 0, 1, 0]])
    matrices = {"k": projection[:, :3].ravel(), "r": np.eye(3).ravel(), "p": projection.ravel()}
    sizes = {"width": lens.width, "height": lens.height, "binning_x": 0, "binning_y": 0}
    return matrices | sizes | {"distortion_model": lens.model, "d": np.array(lens.distortion or [0.0] * 5)}
