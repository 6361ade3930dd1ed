"""The primitives' shared encoder: one pass of the network, cut into a region for each object."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from vividnet_ros import checkpoints
from vividnet_ros.capsules.regions import Regions, cut
from vividnet_ros.capsules.sheet import Sheet
from vividnet_ros.capsules.unet import UNet, edge_feature, features
from vividnet_ros.compute import torch_device

# Where most pixels lie on an edge this strong, there is more in the frame than can be told apart.
_MOST_CLUTTER = edge_feature(np.array(90.0))


class Encoder:
    """Finds the regions of a frame."""

    def __init__(self, device: str = "cpu", weights: Path = checkpoints.SHIPPED / "encoder.npz") -> None:
        network = UNet()
        checkpoints.load_weights(network, weights)
        self._device = torch_device(device)
        self._network = network.fused().to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, sheet: Sheet) -> Regions:
        small, levelled, table, blind = sheet.reduced()
        inputs = features(levelled, table)
        with torch.inference_mode():
            masks, votes = self._network(torch.from_numpy(inputs)[None].to(self._device).permute(0, 3, 1, 2))
            packed = masks[0].permute(1, 2, 0).contiguous().cpu().numpy()
            votes = votes[0].permute(1, 2, 0).cpu().numpy()
        # A pixel shuffle that moves two neighbours at a time, since torch's own is slow on this layout.
        pairs = packed.view(np.int64).reshape(*packed.shape[:2], 2, 2).transpose(2, 0, 3, 1)
        silhouette, seam = np.ascontiguousarray(pairs).view(np.float32).reshape(2, *small.shape[:2])
        pixel = complex(sheet.size[0] / small.shape[1], sheet.size[1] / small.shape[0])
        if blind is not None:
            silhouette[blind] = -1
        regions = cut(small, silhouette, seam, votes, pixel)
        # The network takes noise for a table, and would find nothing in it without saying why.
        swamped = np.median(inputs[::8, ::8, 3]) > _MOST_CLUTTER
        return replace(regions, truncated=regions.truncated or bool(swamped), table=table, blind=blind)
