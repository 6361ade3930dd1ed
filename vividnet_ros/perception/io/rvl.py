"""Decodes RVL, the run-length and variable-length coding of depth images that `compressedDepth` offers beside PNG.

The format is from Andrew D. Wilson's "Fast Lossless Depth Image Compression" (2017). The image is a series of runs.
Each has a count of pixels with no reading, a count of readings, and each reading's difference from the one before.
"""

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.picture_header import check_picture_size
from vividnet_ros.scene.planar.polygons import Array

# The bytes of the width and the height, which image_transport puts before the runs.
_HEADER_BYTES = 8
# The most nibbles in one number. Each holds three bits, and no count of pixels needs more than thirty.
_MAX_NIBBLES = 10
# What every fault in the data is reported as.
_DAMAGED = "the depth image's RVL data is cut short or damaged"


def decode_rvl(content: Array) -> Array:
    """Returns the (height, width) uint16 image in these bytes."""
    if len(content) <= _HEADER_BYTES or len(content) % 4:
        raise VividNetError(_DAMAGED)
    width, height = content[:_HEADER_BYTES].view("<u4").tolist()
    check_picture_size(width, height, "the depth image")
    numbers = _numbers(content[_HEADER_BYTES:])
    counts, is_reading, index, left = list[int](), np.ones(len(numbers), bool), 0, width * height
    while left > 0 and index + 1 < len(numbers):
        empty, filled = numbers[index : index + 2].tolist()
        counts += empty, filled
        is_reading[index : index + 2] = False
        index, left = index + 2 + filled, left - empty - filled
    if left or not counts or index > len(numbers):
        raise VividNetError(_DAMAGED)
    # A difference's lowest bit is its sign.
    coded, pixels = numbers[:index][is_reading[:index]], np.zeros(width * height, np.uint16)
    pixels[np.repeat(np.arange(len(counts)) % 2 == 1, counts)] = np.cumsum((coded >> 1) ^ -(coded & 1))
    return pixels.reshape(height, width)


def _numbers(content: Array) -> Array:
    """Returns the variable-length numbers in little-endian 32-bit words, which are read from the highest nibble down.

    A number's lowest three bits come first, and a nibble's fourth bit says that more follow.
    """
    ordered = content.reshape(-1, 4)[:, ::-1].ravel()
    nibbles = np.stack((ordered >> 4, ordered & 15), axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.max() > _MAX_NIBBLES:
        raise VividNetError(_DAMAGED)
    numbers, longer = nibbles[ends].astype(np.int32), np.flatnonzero(lengths > 1)
    for back in range(1, lengths.max()):
        longer = longer[lengths[longer] > back]
        numbers[longer] = (numbers[longer] << 3) | (nibbles[ends[longer] - back] & 7)
    return numbers
