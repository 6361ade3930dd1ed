"""The U-Net's layers in torch. `onnx_graph` repeats them, so change the two together."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

# The channels at each level, from fine to coarse. The fine levels have most pixels, so they are kept narrow for speed
# on a CPU. The shipped weights have these sizes.
_WIDTHS = (16, 24, 48, 64, 64)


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
                votes = torch.cat((self.votes(x), self.setting(x)), dim=1)
            enlarged = functional.interpolate(self.narrow[level](x), size=skips[level].shape[2:])
            x = self.up[level](enlarged.add_(skips[level]))
        masks = torch.cat((self.masks(x), self.outlines(x)), dim=1) if self.training else self.masks(x)
        return masks, votes

    def fused(self) -> "UNet":
        """Folds the batch norms into their convolutions, in place, for inference."""
        self.eval()
        for layer in self.modules():
            if isinstance(layer, _Layer) and isinstance(layer.norm, nn.BatchNorm2d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return self
