"""The primitive capsules' shared encoder: runs the U-Net, and cuts its output into a region for each object."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, ReducedFrame
from vividnet_ros.capsules.primitive.regions import Regions, cut, in_frame
from vividnet_ros.capsules.primitive.unet.inference import load_network
from vividnet_ros.capsules.primitive.unet.inputs import BEYOND, WINDOW, edge_feature, features, table_colour
from vividnet_ros.perception.segmenting import partial_reading
from vividnet_ros.perception.segmenting.partial_reading import EarlierReading, Logits
from vividnet_ros.perception.segmenting.surface_detection import find_surface
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.weight_files import SHIPPED_WEIGHTS

# The network's input for an edge of 90 grey levels. If most pixels lie on a stronger edge, the frame is too cluttered
# or noisy to segment, and is marked as truncated. A lower value would do that to a textured table.
_MAX_CLUTTER = edge_feature(np.array(90.0))
# A proposed surface is accepted if the network takes more than this share of what lies outside it for the room. A lower
# value would accept a large object as the surface, and a higher one would reject real tables.
_MIN_ROOM_SHARE = 0.3
# A dilation kernel that lets regions extend 3 working pixels beyond the surface, since objects lean out over its edge.
# A larger one would let in more of the room.
_OVERHANG = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


class UNetEncoder:
    """Finds the regions of a frame, or of small windows on it."""

    def __init__(self, device: str = "cpu", weights: Path = SHIPPED_WEIGHTS / "encoder.npz") -> None:
        self._network = load_network(weights, device)

    def __call__(
        self, pyramid: FramePyramid, reduced: ReducedFrame, search: bool, earlier: EarlierReading | None
    ) -> tuple[Regions, Logits]:
        """Returns the whole frame's regions, and the logits that they were cut from.

        With `search` it looks for the surface, unless the pyramid gives one. With `earlier` it reads only what changed.
        """
        stated = len(pyramid.surface) > 0
        height, width = reduced.picture.shape[:2]
        pixel, surface = complex(pyramid.size[0] / width, pyramid.size[1] / height), np.array(pyramid.surface, complex)
        if found := search and not (stated or len(pyramid.belt)) and find_surface(reduced.picture):
            surface = in_frame(found.corners, pixel)
        if len(surface):
            on_surface = pyramid.filled(surface, width, height)
            seen = on_surface if reduced.blind is None else on_surface & ~reduced.blind
            bounded = reduced if len(pyramid.belt) else reduced._replace(table=table_colour(reduced.picture, seen))
            regions, logits, room_share = self._regions(bounded, pixel, on_surface, earlier)
            # On a plain background, an area with nothing on it is itself the object.
            if not found or (
                room_share > _MIN_ROOM_SHARE and (not found.plain or _holds_something(regions, on_surface))
            ):
                return replace(regions, surface=surface), logits
        return self._regions(reduced, pixel, None, earlier)[:2]

    def windows(self, pictures: Array, on_surface: Array, unseen: Array, table: Array) -> Regions:
        """Returns the regions of (N, WINDOW, WINDOW, 3) pictures, which are stacked vertically into one picture.

        `unseen` marks the pixels that show nothing, and `table` is the whole surface's colour.
        """
        inputs = np.stack(
            [features(picture, table_colour(picture, on)) for picture, on in zip(pictures, on_surface, strict=True)]
        )
        packed, votes = (output.reshape(-1, *output.shape[2:]) for output in self._network(inputs))
        silhouette, seam = _unpacked(packed)
        blind = unseen.copy()
        # This keeps one window's regions out of the next.
        blind[:, [0, -1]] = True
        silhouette[blind := blind.reshape(-1, WINDOW)] = -1
        return replace(cut(pictures.reshape(-1, WINDOW, 3), silhouette, seam, votes, 1 + 1j, table), blind=blind)

    def _regions(
        self, reduced: ReducedFrame, pixel: complex, on_surface: Array | None, earlier: EarlierReading | None
    ) -> tuple[Regions, Logits, float]:
        """Returns the regions, their logits, and the share of the area off the surface that is taken for the room."""
        inputs = features(reduced.levelled, reduced.table)
        logits = partial_reading.read(self._network, inputs, reduced.levelled, reduced.table, earlier)
        (silhouette, seam), votes = _unpacked(logits.masks), logits.votes
        room_share = 0.0
        if reduced.blind is not None:
            silhouette[reduced.blind] = -1
        if on_surface is not None:
            off = cv2.dilate(on_surface.view(np.uint8), _OVERHANG) == 0
            silhouette[off] = -1
            room_share = float(expit(votes[..., BEYOND][off[2::4, 2::4]]).sum() / (off[2::4, 2::4].sum() + 1))
        if cluttered := on_surface is None and bool((inputs[::8, ::8, 3] > _MAX_CLUTTER).mean() > 0.5):
            # The network takes noise for packed things, so only what is smoother than that is kept.
            silhouette[cv2.blur(inputs[..., 3], (5, 5)) > _MAX_CLUTTER] = -1
        regions = cut(reduced.picture, silhouette, seam, votes, pixel, reduced.table)
        truncated = regions.truncated or cluttered
        return replace(regions, truncated=truncated, blind=reduced.blind, on_surface=on_surface), logits, room_share


def _unpacked(masks: Array) -> Array:
    """Returns the (2, H, W) logits of silhouette and seam, from the network's (H/2, W/2, 8) packed masks."""
    height, width = masks.shape[:2]
    # A pixel shuffle that moves two neighbours at a time, which is quicker than the runtimes' own.
    pairs = masks.view(np.int64).reshape(height, width, 2, 2).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(pairs).view(np.float32).reshape(2, 2 * height, 2 * width)


def _holds_something(regions: Regions, on_surface: Array) -> bool:
    """Returns whether any region lies wholly on the surface."""
    return len(np.unique(regions.labels)) > len(np.unique(np.append(regions.labels[~on_surface], 0)))
