"""Data augmentation for marks (5.1): distorted copies of the user's examples, and negative examples.

Pictures are (N, 1, side, side) tensors of ink, from 0 to 1.
"""

import math

import torch
from torch import Tensor, nn

from vividnet_ros.capsules.marks.optimisation import BATCH, MarkBatch

# The number of rotations at which a mark is read. The network must recognise it within half a step of upright, and
# reject it otherwise. Each rotation costs a pass of the network, and 12 divides by the symmetries 2, 3, 4 and 6.
TURNS = 12
# The maximum tilt of a positive example, in radians: half a step and a little more, so neighbouring rotations overlap.
_MAX_TILT = 1.15 * math.pi / TURNS
# The minimum rotation of a negative example, in radians. The gap above `_MAX_TILT` keeps nearly equal pictures from
# getting opposite labels.
_MIN_WRONG_TILT = 2.5 * math.pi / TURNS
# The negative examples of each sort that are added to a batch. Most are wrongly rotated marks, which every reading
# meets. More negatives would reject unknown print better, but slow each step and reject more real marks.
_WRONGLY_TURNED, _SPLICED, _SCRIBBLED = 14, 3, 5


def _uniform(like: Tensor, *shape: int) -> Tensor:
    """Returns uniform random numbers from -1 to 1, of this shape for each picture in `like`."""
    return 2 * torch.rand(len(like), *shape, device=like.device) - 1


def warped(pictures: Tensor, angles: Tensor, strength: float = 1.0) -> Tensor:
    """Returns the pictures rotated by `angles`, with a random stretch, shift and elastic distortion."""
    cos, sin = angles.cos(), angles.sin()
    turn = torch.stack((cos, sin, -sin, cos), 1).reshape(-1, 2, 2)
    stretch = torch.eye(2, device=pictures.device) + 0.1 * strength * _uniform(pictures, 2, 2)
    matrices = torch.cat((stretch @ turn, 0.1 * strength * _uniform(pictures, 2, 1)), 2)
    grid = nn.functional.affine_grid(matrices, list(pictures.shape), align_corners=False)
    bends = nn.functional.interpolate(
        0.09 * strength * _uniform(pictures, 2, 5, 5), pictures.shape[2:], mode="bilinear", align_corners=True
    )
    return nn.functional.grid_sample(pictures, grid + bends.permute(0, 2, 3, 1), align_corners=False)


def jittered(pictures: Tensor, strength: float = 1.0) -> Tensor:
    """Returns randomly warped copies of the pictures, which stay roughly upright."""
    return warped(pictures, _MAX_TILT * strength * _uniform(pictures), strength)


def _with_random_pen(pictures: Tensor) -> Tensor:
    """Returns the pictures randomly blurred, with thinner or thicker strokes."""
    blurred = pictures.lerp(nn.functional.avg_pool2d(pictures, 3, 1, 1), _uniform(pictures, 1, 1, 1).abs())
    inked = blurred / blurred.amax((2, 3), keepdim=True).clamp(min=0.1)
    low = 0.2 + 0.2 * _uniform(pictures, 1, 1, 1)
    return ((inked - low) / (0.5 + 0.15 * _uniform(pictures, 1, 1, 1))).clamp(0, 1)


def restyled(pictures: Tensor, strength: float = 1.0) -> Tensor:
    """Returns roughly upright copies of the pictures, as if written by another hand and with another pen."""
    return _with_random_pen(jittered(pictures, strength))


def _scribbles(like: Tensor) -> Tensor:
    """Returns random pictures of one to four strokes, each a line or a quadratic Bézier curve."""
    count, side, device = len(like), like.shape[-1], like.device
    start, middle, end = 0.65 * _uniform(like, 3, 4, 1, 2).transpose(0, 1)
    middle = ((start + end) / 2).lerp(1.5 * middle, (_uniform(like, 4, 1, 1) > 0).float())
    along = torch.linspace(0, 1, 20, device=device)[:, None]
    points = start.lerp(middle, along).lerp(middle.lerp(end, along), along)
    points = torch.where(_uniform(like, 4, 1, 1) > -0.5, points, points[:, :1]).reshape(count, -1, 2)
    pixels = torch.cartesian_prod(*[torch.linspace(-1, 1, side, device=device)] * 2)
    gaps = torch.cdist(pixels.expand(count, -1, -1), points).amin(-1) * side / 2
    return (1.9 + 0.6 * _uniform(like, 1) - gaps).clamp(0, 1).reshape(like.shape)


def batch_of(pictures: Tensor, classes: Tensor, chances: Tensor) -> MarkBatch:
    """Returns a training batch: augmented examples, followed by negative examples that should activate no capsule.

    `chances` are the pictures' sampling weights. Negatives are wrongly rotated marks, spliced halves and scribbles.
    """
    chosen = torch.multinomial(chances, BATCH + _WRONGLY_TURNED + 2 * _SPLICED, replacement=True)
    known, turned, upper, lower = pictures[chosen].split((BATCH, _WRONGLY_TURNED, _SPLICED, _SPLICED))
    half = pictures.shape[-1] // 2
    spliced = torch.cat((upper[..., :half, :], lower[..., half:, :].flip(-1)), 2)
    wrong = torch.cat((turned, spliced, _scribbles(known[:_SCRIBBLED])))
    angles = torch.cat((_MAX_TILT * _uniform(known), math.pi + (math.pi - _MIN_WRONG_TILT) * _uniform(wrong)))
    return MarkBatch.of(_with_random_pen(warped(torch.cat((known, wrong)), angles)), classes[chosen[:BATCH]])
