"""Turns a block's columns into integers, and those into bytes that compress well. `block_codec` has the layout."""

from typing import Any

import numpy as np

from vividnet_ros.scene.planar.polygons import Array


def dictionary_encoded(column: Array) -> tuple[list[Any], Array]:
    """Returns a column's distinct values, and each row's index into them."""
    codes: dict[Any, int] = {}
    listed = [codes.setdefault(value, len(codes)) for value in column.tolist()]
    return list(codes), np.array(listed, np.int64)


def quantised(column: Array, step: float) -> tuple[float, Array]:
    """Returns the step that was used, and the floats as integers. The step is 0 if they are stored as their bits."""
    if not step or (np.abs(column) > step * 2**52).any():
        return 0.0, column.view(np.int64)
    return step, 2 * np.rint(np.nan_to_num(column) / step).astype(np.int64) + np.isnan(column)


def to_byte_planes(numbers: Array) -> bytes:
    """Encodes integers as zigzag-coded differences: all lowest bytes, then all second bytes, as far as are needed."""
    changes = np.diff(numbers.astype(np.int64), prepend=0)
    zigzag = ((changes << 1) ^ (changes >> 63)).view(np.uint64).astype("<u8")
    return zigzag.view(np.uint8).reshape(-1, 8).T[: (int(zigzag.max(initial=0)).bit_length() + 7) // 8].tobytes()


def from_byte_planes(planes: bytes, count: int) -> Array:
    """Decodes the `count` integers that `to_byte_planes` encoded."""
    if not planes:
        return np.zeros(count, np.int64)
    rows = np.frombuffer(planes, np.uint8).reshape(-1, count)
    # Most columns have one or two planes, and narrow integers are quicker.
    width = 1 << (len(rows) - 1).bit_length()
    joined = np.zeros((count, width), np.uint8)
    for index, plane in enumerate(rows):
        joined[:, index] = plane
    zigzag = joined.ravel().view(f"<u{width}")
    return ((zigzag >> 1).view(f"i{width}") ^ -(joined[:, 0] & 1).view(np.int8)).astype(np.int64).cumsum()
