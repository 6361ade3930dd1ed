"""Tests that a JPEG message that is cut short is refused, whatever OpenCV's version."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from vividnet_ros import VividNetError
from vividnet_ros.perception.io.images import decode_image

JPEG = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))[1].tobytes()


def decoded(data):
    return decode_image(SimpleNamespace(format="jpeg", data=data))


@pytest.mark.parametrize("missing", [2, len(JPEG) // 2])
def test_a_jpeg_that_is_cut_short_is_refused(missing):
    with pytest.raises(VividNetError, match="cut short"):
        decoded(JPEG[:-missing])


@pytest.mark.parametrize("data", [JPEG + b"a phone's video", JPEG[:-2] + bytes(64)], ids=["appended", "padded"])
def test_a_whole_jpeg_is_read_whatever_follows_it(data):
    assert np.array_equal(decoded(data), decoded(JPEG))
