"""Tests that the U-Net in ONNX Runtime is the same network as the one in torch."""

import numpy as np
import pytest

from vividnet_ros.capsules.primitive.unet.inference import onnx_network, torch_network
from vividnet_ros.weight_files import SHIPPED_WEIGHTS


@pytest.mark.parametrize("size", [(1, 240, 320), (3, 48, 48), (1, 16, 80)])
def test_both_runtimes_give_the_same_logits(size):
    weights, features = SHIPPED_WEIGHTS / "encoder.npz", np.random.default_rng(0).normal(size=(*size, 4))
    features = features.astype(np.float32)
    for ours, theirs in zip(onnx_network(weights)(features), torch_network(weights, "cpu")(features), strict=True):
        assert ours.shape == theirs.shape
        assert theirs.std() > 0.1
        assert np.abs(ours - theirs).max() < 1e-3
