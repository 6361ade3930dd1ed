"""More pictures than the user has (5.1): theirs as another hand would have drawn them, and things that are no mark."""

import math

import torch
from torch import Tensor, nn

from vividnet_ros.capsules.marks.optimisation import BATCH, MarkBatch

# A mark is tried at this many turns, so the network must know it within half of one, and at no other.
TURNS = 12
_TILT, _WRONG_TILT = 1.15 * math.pi / TURNS, 2.5 * math.pi / TURNS
_WRONGLY_TURNED, _SPLICED, _SCRIBBLED = 14, 3, 5


def _spread(like: Tensor, *shape: int) -> Tensor:
    """Even from -1 to 1, for each picture."""
    return 2 * torch.rand(len(like), *shape, device=like.device) - 1


def warped(pictures: Tensor, angles: Tensor, strength: float = 1.0) -> Tensor:
    """Turned by these angles, and stretched, shifted and bent at random."""
    cos, sin = angles.cos(), angles.sin()
    turn = torch.stack((cos, sin, -sin, cos), 1).reshape(-1, 2, 2)
    stretch = torch.eye(2, device=pictures.device) + 0.1 * strength * _spread(pictures, 2, 2)
    matrices = torch.cat((stretch @ turn, 0.1 * strength * _spread(pictures, 2, 1)), 2)
    grid = nn.functional.affine_grid(matrices, list(pictures.shape), align_corners=False)
    bends = nn.functional.interpolate(
        0.09 * strength * _spread(pictures, 2, 5, 5), pictures.shape[2:], mode="bilinear", align_corners=True
    )
    return nn.functional.grid_sample(pictures, grid + bends.permute(0, 2, 3, 1), align_corners=False)


def jittered(pictures: Tensor, strength: float = 1.0) -> Tensor:
    """Still upright."""
    return warped(pictures, _TILT * strength * _spread(pictures), strength)


def _reprinted(pictures: Tensor) -> Tensor:
    """Blurred, and with a finer or a broader pen."""
    blurred = pictures.lerp(nn.functional.avg_pool2d(pictures, 3, 1, 1), _spread(pictures, 1, 1, 1).abs())
    inked = blurred / blurred.amax((2, 3), keepdim=True).clamp(min=0.1)
    low = 0.2 + 0.2 * _spread(pictures, 1, 1, 1)
    return ((inked - low) / (0.5 + 0.15 * _spread(pictures, 1, 1, 1))).clamp(0, 1)


def restyled(pictures: Tensor, strength: float = 1.0) -> Tensor:
    """Still upright, in another hand and with another pen."""
    return _reprinted(jittered(pictures, strength))


def _scribbles(like: Tensor) -> Tensor:
    """Of one to four strokes, straight or curved."""
    count, side, device = len(like), like.shape[-1], like.device
    start, middle, end = 0.65 * _spread(like, 3, 4, 1, 2).transpose(0, 1)
    middle = ((start + end) / 2).lerp(1.5 * middle, (_spread(like, 4, 1, 1) > 0).float())
    along = torch.linspace(0, 1, 20, device=device)[:, None]
    points = start.lerp(middle, along).lerp(middle.lerp(end, along), along)
    points = torch.where(_spread(like, 4, 1, 1) > -0.5, points, points[:, :1]).reshape(count, -1, 2)
    pixels = torch.cartesian_prod(*[torch.linspace(-1, 1, side, device=device)] * 2)
    gaps = torch.cdist(pixels.expand(count, -1, -1), points).amin(-1) * side / 2
    return (1.9 + 0.6 * _spread(like, 1) - gaps).clamp(0, 1).reshape(like.shape)


def batch_of(pictures: Tensor, classes: Tensor, chances: Tensor) -> MarkBatch:
    """Some of the pictures, drawn with these chances, and then some that must light no capsule."""
    chosen = torch.multinomial(chances, BATCH + _WRONGLY_TURNED + 2 * _SPLICED, replacement=True)
    known, turned, upper, lower = pictures[chosen].split((BATCH, _WRONGLY_TURNED, _SPLICED, _SPLICED))
    half = pictures.shape[-1] // 2
    spliced = torch.cat((upper[..., :half, :], lower[..., half:, :].flip(-1)), 2)
    wrong = torch.cat((turned, spliced, _scribbles(known[:_SCRIBBLED])))
    angles = torch.cat((_TILT * _spread(known), math.pi + (math.pi - _WRONG_TILT) * _spread(wrong)))
    return MarkBatch.of(_reprinted(warped(torch.cat((known, wrong)), angles)), classes[chosen[:BATCH]])
