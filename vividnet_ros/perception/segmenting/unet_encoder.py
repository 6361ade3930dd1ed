"""The primitives' shared encoder: one pass of the network, cut into a region for each object."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.special import expit

from vividnet_ros import checkpoints
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, ReducedFrame
from vividnet_ros.capsules.primitive.regions import Regions, cut, in_frame
from vividnet_ros.capsules.primitive.unet import BEYOND, WINDOW, UNet, edge_feature, features, table_colour
from vividnet_ros.compute import torch_device
from vividnet_ros.perception.segmenting.surface_detection import find_surface
from vividnet_ros.scene.planar.polygons import Array

# Where most pixels lie on an edge this strong, there is more in the frame than can be told apart.
_MAX_CLUTTER = edge_feature(np.array(90.0))
# A surface that was found stands if the network takes this share of the rest for the room.
_ROOM_VOTE = 0.3
# Things lean out over the surface's edge, so regions may run on this many working pixels beyond it.
_OVERHANG = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


class UNetEncoder:
    """Finds the regions of a frame, or of small windows on it."""

    def __init__(self, device: str = "cpu", weights: Path = checkpoints.SHIPPED / "encoder.npz") -> None:
        network = UNet()
        checkpoints.load_weights(network, weights)
        self._device = torch_device(device)
        self._network = network.fused().to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, pyramid: FramePyramid, reduced: ReducedFrame, search: bool) -> Regions:
        """With `search`, it looks for the surface's outline, unless the sheet has one."""
        stated = len(pyramid.surface) > 0
        down, across = reduced.picture.shape[:2]
        pixel, surface = complex(pyramid.size[0] / across, pyramid.size[1] / down), np.array(pyramid.surface, complex)
        if found := search and not (stated or len(pyramid.belt)) and find_surface(reduced.picture):
            surface = in_frame(found.corners, pixel)
        if len(surface):
            on = pyramid.filled(surface, across, down)
            seen = on if reduced.blind is None else on & ~reduced.blind
            bounded = reduced if len(pyramid.belt) else reduced._replace(table=table_colour(reduced.picture, seen))
            regions, room = self._regions(bounded, pixel, on)
            # On a plain background, an area with nothing on it is itself the object.
            if not found or (room > _ROOM_VOTE and (not found.plain or _holds_something(regions, on))):
                return replace(regions, surface=surface)
        return self._regions(reduced, pixel, None)[0]

    def windows(self, pictures: Array, on_surface: Array, unseen: Array, table: Array) -> Regions:
        """The regions of (N, WINDOW, WINDOW, 3) pictures, stacked into one column.

        `unseen` marks the pixels that show nothing, and `table` is the whole surface's colour.
        """
        inputs = np.stack(
            [features(picture, table_colour(picture, on)) for picture, on in zip(pictures, on_surface, strict=True)]
        )
        silhouette, seam, votes = self._maps(inputs)
        blind = unseen.copy()
        # This keeps one window's regions out of the next.
        blind[:, [0, -1]] = True
        silhouette[blind := blind.reshape(-1, WINDOW)] = -1
        return replace(cut(pictures.reshape(-1, WINDOW, 3), silhouette, seam, votes, 1 + 1j, table), blind=blind)

    def _regions(self, reduced: ReducedFrame, pixel: complex, on: Array | None) -> tuple[Regions, float]:
        """Also the share of what is not `on` the surface that the network takes for the room."""
        inputs = features(reduced.levelled, reduced.table)
        silhouette, seam, votes = self._maps(inputs[None])
        room = 0.0
        if reduced.blind is not None:
            silhouette[reduced.blind] = -1
        if on is not None:
            off = cv2.dilate(on.view(np.uint8), _OVERHANG) == 0
            silhouette[off] = -1
            room = float(expit(votes[..., BEYOND][off[2::4, 2::4]]).sum() / (off[2::4, 2::4].sum() + 1))
        if swamped := on is None and bool((inputs[::8, ::8, 3] > _MAX_CLUTTER).mean() > 0.5):
            # The network takes noise for packed things, so only what is smoother than that is kept.
            silhouette[cv2.blur(inputs[..., 3], (5, 5)) > _MAX_CLUTTER] = -1
        regions = cut(reduced.picture, silhouette, seam, votes, pixel, reduced.table)
        truncated = regions.truncated or swamped
        return replace(regions, truncated=truncated, blind=reduced.blind, on_surface=on), room

    def _maps(self, inputs: Array) -> tuple[Array, Array, Array]:
        """Logits of silhouette, seam and votes for (N, H, W, 4) inputs, which are stacked into one column."""
        count, height, width, _ = inputs.shape
        with torch.inference_mode():
            masks, votes = self._network(torch.from_numpy(inputs).to(self._device).permute(0, 3, 1, 2))
            packed, votes = (own.permute(0, 2, 3, 1).flatten(0, 1).contiguous().cpu().numpy() for own in (masks, votes))
        # A pixel shuffle that moves two neighbours at a time, since torch's own is slow on this layout.
        pairs = packed.view(np.int64).reshape(*packed.shape[:2], 2, 2).transpose(2, 0, 3, 1)
        silhouette, seam = np.ascontiguousarray(pairs).view(np.float32).reshape(2, count * height, width)
        return silhouette, seam, votes


def _holds_something(regions: Regions, on: Array) -> bool:
    """Whether any region lies wholly on the surface."""
    return len(np.unique(regions.labels)) > len(np.unique(np.append(regions.labels[~on], 0)))
