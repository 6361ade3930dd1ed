"""Prepares pictures as both networks were trained to take them."""

import numpy as np
import torch

from vividnet_ros.scene.planar.polygons import Array

# ImageNet's mean and standard deviation of red, green and blue.
_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def network_input(pictures: Array, device: torch.device) -> torch.Tensor:
    """Converts (N, h, w, 3) BGR pictures, from 0 to 255, to a normalised (N, 3, h, w) RGB tensor."""
    return torch.from_numpy((pictures[..., ::-1].astype(np.float32) - _MEAN) / _DEVIATION).movedim(-1, 1).to(device)
