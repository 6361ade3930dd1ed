"""The U-Net that is the primitive capsules' shared encoder, and the preparation of its input.

One fully convolutional pass over the frame takes the place of the thesis's sliding filter.
"""

from typing import Any, cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from vividnet_ros.scene.planar.polygons import Array

# Each side of the input must be a multiple of this many pixels, so that the first four halvings are exact.
STRIDE = 16
# The side of a zoom window, in the network's pixels. It is a multiple of `STRIDE` that holds an object 16 pixels thick
# with as much again on either side.
WINDOW = 48
# The vote channels after the four shapes': hollow, part of an arm that reaches in, and beyond the table.
HOLLOW, REACHING, BEYOND = 4, 5, 6
# The channels at each level, from fine to coarse. The fine levels have most pixels, so they are kept narrow for speed
# on a CPU. The shipped weights have these sizes.
_WIDTHS = (16, 24, 48, 64, 64)
# Every value of a byte, for building look-up tables.
_LEVELS = np.arange(256, dtype=np.float32)


def table_colour(picture: Array, where: Array | None = None) -> Array:
    """Estimates the table's colour as the median of every eighth pixel within `where`, or of all if that is empty."""
    colours = picture[::8, ::8]
    chosen = colours[where[::8, ::8]] if where is not None and where[::8, ::8].any() else colours.reshape(-1, 3)
    # Sorting bytes is several times quicker than NumPy's median.
    ordered = np.sort(chosen.T.copy(), kind="stable").astype(np.float32)
    return np.asarray((ordered[:, (len(chosen) - 1) // 2] + ordered[:, len(chosen) // 2]) / 2)


def edge_feature(levels: Array) -> Array:
    """Returns the network's input value for an edge of this many grey levels."""
    return np.arcsinh(levels / 12) * 0.6


def features(picture: Array, table: Array | None = None) -> Array:
    """Returns the network's (H, W, 4) input for a BGR picture.

    Three channels are the colour relative to the table's, compressed so that faint contrast still counts. The fourth is
    the strength of the local edge.
    """
    curves = np.empty((256, 1, 4), np.float32)
    curves[:, 0, :3] = np.arcsinh((_LEVELS[:, None] - (table_colour(picture) if table is None else table)) / 24) * 0.6
    curves[:, 0, 3] = edge_feature(_LEVELS)
    channels = cv2.split(picture)
    blue, green, red = cv2.split(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    return cv2.LUT(cv2.merge([*channels, cv2.max(cv2.max(blue, green), red)]), curves)


class _Layer(nn.Module):
    """A convolution, a batch norm and a ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.norm(self.conv(x)))


class UNet(nn.Module):
    """Segments objects' silhouettes and the seams where two objects meet, and votes on what lies at each place.

    In training it also predicts every outline. Seams are rare, and outlines teach it what a seam looks like.
    """

    def __init__(self) -> None:
        super().__init__()
        a, b, c, d, e = _WIDTHS
        self.down = nn.ModuleList(
            [
                _Layer(4, a, kernel=4, stride=2),
                nn.Sequential(_Layer(a, b, stride=2), _Layer(b, b)),
                nn.Sequential(_Layer(b, c, stride=2), _Layer(c, c)),
                nn.Sequential(_Layer(c, d, stride=2), _Layer(d, d)),
                nn.Sequential(_Layer(d, e, stride=2), _Layer(e, e), _Layer(e, e)),
            ]
        )
        self.context = nn.Conv2d(e, e, 1)
        self.narrow = nn.ModuleList(nn.Conv2d(_WIDTHS[i + 1], _WIDTHS[i], 1) for i in range(4))
        self.up = nn.ModuleList(_Layer(width, width) for width in _WIDTHS[:4])
        self.masks = nn.Conv2d(a, 2 * 4, 3, padding=1)
        self.outlines = nn.Conv2d(a, 4, 1)
        self.votes = nn.Conv2d(b, 5, 1)
        self.setting = nn.Conv2d(b, 2, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the logits of the masks and of the votes.

        Masks are silhouette and seam, packed as for `pixel_shuffle`: (B, 2 × 4, H/2, W/2). Training appends outlines.

        Votes are (B, 7, H/4, W/4): the four shapes, then `HOLLOW`, `REACHING` and `BEYOND`.
        """
        skips = []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        # Global context, pooled over the whole frame, tells a chequered table from a row of squares.
        x = x + self.context(x.mean((2, 3), keepdim=True))
        for level in (3, 2, 1, 0):
            if level == 0:
                votes = self._pointwise(x, self.votes, self.setting)
            x = self.up[level](self._merged(self._pointwise(x, self.narrow[level]), skips[level]))
        masks = torch.cat((self.masks(x), self.outlines(x)), dim=1) if self.training else self.masks(x)
        return masks, votes

    def _pointwise(self, x: Tensor, *layers: Any) -> Tensor:
        """Applies the 1x1 convolutions and concatenates their outputs. Inference uses one quicker matrix product."""
        if self.training:
            return torch.cat([layer(x) for layer in layers], dim=1) if len(layers) > 1 else cast(Tensor, layers[0](x))
        weight, bias = torch.cat([layer.weight for layer in layers]), torch.cat([layer.bias for layer in layers])
        return functional.linear(x.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)

    def _merged(self, coarse: Tensor, fine: Tensor) -> Tensor:
        """Returns the sum of the upsampled coarse map and the fine map. Inference may overwrite `fine`."""
        height, width = coarse.shape[2:]
        if self.training or fine.shape[2:] != (2 * height, 2 * width):
            return functional.interpolate(coarse, size=fine.shape[2:]).add_(fine)
        # Broadcasting whole rows in place spares the enlarged copy, which is slow to make.
        rows = torch.cat([coarse.permute(0, 2, 3, 1)] * 2, dim=3).flatten(2)
        fine.permute(0, 2, 3, 1).view(len(fine), height, 2, -1).add_(rows[:, :, None])
        return fine

    def fused(self) -> "UNet":
        """Folds the batch norms into their convolutions, in place, for inference."""
        self.eval()
        for layer in self.modules():
            if isinstance(layer, _Layer) and isinstance(layer.norm, nn.BatchNorm2d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return self
