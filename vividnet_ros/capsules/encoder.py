"""The primitives' shared encoder: one pass of the network, cut into a region for each object."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from vividnet_ros import checkpoints
from vividnet_ros.capsules.unet import STRIDE, UNet, features
from vividnet_ros.compute import torch_device
from vividnet_ros.scene.polygons import Array

MOST_REGIONS = 200
_WORKING_PIXELS = 320 * 240
_MOST_ENLARGEMENT = 3
_LONGEST_WORKING_SIDE = 1280
_SMALLEST_CORE = 8
_SEAM_WIDTH = 3
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Regions:
    """What the network found, at the working size. Region i has label i + 1, and the table has 0."""

    picture: Array  # (h, w, 3) BGR
    labels: Array  # (h, w)
    boxes: Array  # (R, 4): left, top, right, bottom, the last two exclusive
    votes: Array  # (R, 4): belief in circle, square, triangle and blob
    hollow: Array  # (R,): share of the region that is table seen through it
    certainty: Array  # (R,): mean belief that the region is an object
    colours: Array  # (R, 3): mean red, green and blue, 0 to 1
    pixel: complex  # width and height of a working pixel, in the frame's pixels
    truncated: bool

    def to_frame(self, points: Array) -> Array:
        return (points.real + 0.5) * self.pixel.real - 0.5 + 1j * ((points.imag + 0.5) * self.pixel.imag - 0.5)

    def label_at(self, points: Array, labels: Array | None = None) -> Array:
        """The label under each of the frame's points, or -1 outside the frame."""
        labels = self.labels if labels is None else labels
        height, width = labels.shape
        x, y = (points.real + 0.5) / self.pixel.real, (points.imag + 0.5) / self.pixel.imag
        found = labels[y.clip(0, height - 1).astype(np.intp), x.clip(0, width - 1).astype(np.intp)]
        return np.where((x < 0) | (y < 0) | (x >= width) | (y >= height), -1, found.astype(np.intp))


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
        with torch.inference_mode():
            masks, votes = self._network(torch.from_numpy(features(small))[None].to(self._device).permute(0, 3, 1, 2))
            silhouette, core = masks[0].cpu().numpy()
            beliefs = torch.cat((votes[0, :4].softmax(0), votes[0, 4:].sigmoid())).cpu().numpy()
        solid = silhouette > 0
        count, pieces, stats, _ = cv2.connectedComponentsWithStats(((core > 0) & solid).view(np.uint8), connectivity=4)
        large = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _SMALLEST_CORE)
        kept = np.sort(large[np.argsort(-stats[large, cv2.CC_STAT_AREA], kind="stable")[:MOST_REGIONS]])
        numbers = np.zeros(count, np.uint8)
        numbers[kept] = np.arange(1, len(kept) + 1)
        labels = numbers.take(pieces)

        # A rim's pixels are mixed with the table's, so they count for little.
        inner = cv2.erode(labels, _NEIGHBOURS)
        y, x = np.divmod(np.flatnonzero(labels), labels.shape[1])
        owner, weights = labels[y, x].astype(np.intp) - 1, np.where(inner[y, x], 1.0, 0.05)
        columns = (*beliefs[:, y >> 2, x >> 2], 1 / (1 + np.exp(-silhouette[y, x])), *(small[y, x].T[::-1] / 255))
        sums = np.stack([np.bincount(owner, column * weights, len(kept)) for column in columns], axis=1)
        means = sums / np.bincount(owner, weights, len(kept))[:, None]

        for _ in range(_SEAM_WIDTH):
            cv2.copyTo(cv2.dilate(labels, _NEIGHBOURS), (solid & (labels == 0)).view(np.uint8), labels)
        corner = stats[kept, :2]
        return Regions(
            picture=small,
            labels=labels,
            boxes=np.hstack((np.maximum(corner - _SEAM_WIDTH, 0), corner + stats[kept, 2:4] + _SEAM_WIDTH)),
            votes=means[:, :4],
            hollow=means[:, 4],
            certainty=means[:, 5],
            colours=means[:, 6:],
            pixel=complex(picture.shape[1] / small.shape[1], picture.shape[0] / small.shape[0]),
            truncated=len(large) > MOST_REGIONS,
        )
