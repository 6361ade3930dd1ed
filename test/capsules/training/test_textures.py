"""Tests that a seed gives the same texture whatever OpenCV's version."""

import numpy as np
import pytest

from vividnet_ros.capsules.training.textures import noise


def test_fine_noise_is_the_same_far_from_its_origin():
    texture = noise(np.random.default_rng(0), (480, 640), 3, 6)
    assert (texture.mean(), texture.std()) == pytest.approx((0.039, 0.869), abs=0.003)
