"""The primitives' shared encoder: one pass of the network, cut into a region for each object."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from vividnet_ros import checkpoints
from vividnet_ros.capsules.regions import Regions, cut
from vividnet_ros.capsules.unet import STRIDE, UNet, edge_feature, features
from vividnet_ros.compute import torch_device
from vividnet_ros.scene.polygons import Array

_WORKING_PIXELS = 320 * 240
_MOST_ENLARGEMENT = 3
_LONGEST_WORKING_SIDE = 1280
# Where most pixels lie on an edge this strong, there is more in the frame than can be told apart.
_MOST_CLUTTER = edge_feature(np.array(90.0))


def _reduced(picture: Array) -> Array:
    height, width = picture.shape[:2]
    scale = min(
        (_WORKING_PIXELS / (height * width)) ** 0.5, _MOST_ENLARGEMENT, _LONGEST_WORKING_SIDE / max(height, width)
    )
    size = [max(1, round(side * scale / STRIDE)) * STRIDE for side in (width, height)]
    # OpenCV halves a picture several times faster than it shrinks one by any other factor.
    while picture.shape[1] >= 4 * size[0] and picture.shape[0] >= 4 * size[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


class Encoder:
    """Finds the regions of a BGR picture."""

    def __init__(self, device: str = "cpu", weights: Path = checkpoints.SHIPPED / "encoder.npz") -> None:
        network = UNet()
        checkpoints.load_weights(network, weights)
        self._device = torch_device(device)
        self._network = network.fused().to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, picture: Array) -> Regions:
        small = _reduced(picture)
        inputs = features(small)
        with torch.inference_mode():
            masks, votes = self._network(torch.from_numpy(inputs)[None].to(self._device).permute(0, 3, 1, 2))
            packed = masks[0].permute(1, 2, 0).contiguous().cpu().numpy()
            votes = votes[0].permute(1, 2, 0).cpu().numpy()
        # A pixel shuffle that moves two neighbours at a time, since torch's own is slow on this layout.
        pairs = packed.view(np.int64).reshape(*packed.shape[:2], 2, 2).transpose(2, 0, 3, 1)
        silhouette, seam = np.ascontiguousarray(pairs).view(np.float32).reshape(2, *small.shape[:2])
        pixel = complex(picture.shape[1] / small.shape[1], picture.shape[0] / small.shape[0])
        regions = cut(small, silhouette, seam, votes, pixel)
        # The network takes noise for a table, and would find nothing in it without saying why.
        swamped = np.median(inputs[::8, ::8, 3]) > _MOST_CLUTTER
        return replace(regions, truncated=True) if swamped else regions
