"""The `Segmenter` for a depth camera, which gives the pixels and the points of each object on the surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Segment
from vividnet_ros.perception.segmenting.geometry.arms import arms_among
from vividnet_ros.perception.segmenting.geometry.grouping import objects_of
from vividnet_ros.perception.segmenting.geometry.patch_cuts import DARK_LEVELS
from vividnet_ros.perception.segmenting.geometry.patches import Patches, patches_of
from vividnet_ros.perception.segmenting.geometry.silhouettes import patch_pixels
from vividnet_ros.perception.segmenting.geometry.surface_patches import surface_patches
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels, surfels_of
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.shapes import signed_distance

# The stated limit on the objects in a frame, of which the largest are kept. It bounds a frame's cost.
MAX_SOLIDS = 60
# An object's top is at least this many metres above the surface, plus two standard deviations.
MIN_HEIGHT = 0.006
# The samples of an object's surface that its solid is fitted to.
_SAMPLES = 300
# A point of its silhouette is dropped if it lies outside the samples' box, once that is enlarged this many times.
_STRAY = 1.2
# A point lies on an expected solid if it is within this many metres of its surface, plus two standard deviations.
_ON_SOLID = 0.002
# After an impact, expected solids overlap. A point on two of them goes to the one of its hue, or else to the slower,
# whose place is surer. This difference in hue, and this speed in m/s, each count as much as the whole distance above.
_OTHER_HUE, _UNSURE_SPEED = 0.04, 0.1
# Two solids that have travelled this many metres differently are separate objects, however they touch later.
_DISTINCT_TRAVEL = 0.03


class ExpectedSolid(NamedTuple):
    """Where a track should be in this frame, and how far it has moved along x, y and z since it began.

    `colour` is its red, green and blue from 0 to 1, and `speed` is in m/s.
    """

    solid: Solid
    travel: Array
    colour: Array
    speed: float


@dataclass(frozen=True)
class DepthSegmentation:
    """What was found in one depth image. The pixels of `segments[i]` have the label `numbers[i]` in `labels`."""

    labels: Array
    numbers: list[int]
    segments: list[Segment]
    arms: list[Segment]
    truncated: bool


class DepthSegmenter:
    """Cuts out each thing on the surface by its geometry. It keeps nothing from one frame to the next."""

    def segment(
        self, frame: DepthImage, expected: Sequence[ExpectedSolid], earlier: DepthSegmentation | None
    ) -> DepthSegmentation:
        """See `Segmenter.segment`."""
        grid = surfels_of(frame)
        travel = np.array([np.zeros(3), *(track.travel for track in expected)])
        distinct = np.linalg.norm(travel[:, None] - travel, axis=2) > _DISTINCT_TRAVEL
        distinct[0] = distinct[:, 0] = False
        patches = patches_of(grid, _solids_at(frame, grid, expected), distinct)
        objects = objects_of(grid, patches, ~surface_patches(grid, patches), distinct)
        sizes = np.bincount(objects, patches.counts)[1:]
        numbers = (1 + np.argsort(-sizes, kind="stable")[:MAX_SOLIDS]).tolist()
        pixels, smooth = patch_pixels(frame, grid, patches, np.isin(objects, numbers))
        labels = objects.astype(np.uint16)[pixels]
        outlines = _silhouettes(frame, labels, smooth, grid.stride, numbers)
        found = {
            number: segment
            for number, outline in zip(numbers, outlines, strict=True)
            if (segment := _segment(frame, grid, patches, np.flatnonzero(objects == number).tolist(), outline))
        }
        tracked = np.bincount(objects, patches.counts * (patches.tracks > 0))[1:] > sizes / 2
        arms = arms_among(found, {number for number in found if tracked[number - 1]}, frame)
        things = [number for number in found if number not in arms]
        segments = [found[number] for number in things]
        return DepthSegmentation(labels, things, segments, [found[n] for n in arms], len(sizes) > MAX_SOLIDS)


def _solids_at(frame: DepthImage, grid: Surfels, expected: Sequence[ExpectedSolid]) -> Array:
    """Returns the expected solid that each of the grid's points lies on, counted from 1, or 0."""
    found, raised = np.zeros(grid.raised.shape, np.int32), np.flatnonzero(grid.raised)
    if expected:
        own = grid.points.reshape(-1, 3)[raised]
        points, tolerances = own @ frame.view.axes.T + frame.view.position, _ON_SOLID + 2 * grid.noise * own[:, 2] ** 2
        x, y = np.ascontiguousarray(points[:, :2].T, np.float32)
        colours, lowest = grid.colours.reshape(-1, 3), np.full(len(raised), np.inf)
        for number, (solid, _, colour, speed) in enumerate(expected, 1):
            reach = float(np.linalg.norm(solid.size)) / 2
            near = np.flatnonzero((np.abs(x - solid.position[0]) < reach) & (np.abs(y - solid.position[1]) < reach))
            costs = np.abs(signed_distance(solid, points[near])) / tolerances[near]
            near, costs = near[costs < 1], costs[costs < 1] + min(speed / _UNSURE_SPEED, 1)
            costs += np.linalg.norm(_hues(colours[raised[near]]) - _hues(255 * colour[::-1]), axis=1) / _OTHER_HUE
            better = costs < lowest[near]
            lowest[near[better]], found.ravel()[raised[near[better]]] = costs[better], number
    return found


def _hues(colours: Array) -> Array:
    return colours / (colours.sum(axis=-1, keepdims=True) + float(DARK_LEVELS))


def _silhouettes(frame: DepthImage, labels: Array, smooth: Array, stride: int, numbers: list[int]) -> list[Array]:
    """Returns the points of each object's outline, with a thinner sample of those inside it."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    chosen = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, cross, borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0
    chosen[:: 2 * stride, :: 2 * stride] = True
    pixels = np.flatnonzero(chosen & (labels > 0))
    rows, columns = np.divmod(pixels, labels.shape[1])
    points = frame.view.position + frame.view.rays(columns + 1j * rows) * smooth.ravel()[pixels, None]
    owners = labels.ravel()[pixels]
    return [points[owners == number] for number in numbers]


def _segment(frame: DepthImage, grid: Surfels, patches: Patches, members: list[int], outline: Array) -> Segment | None:
    """Returns the segment of these patches, or None if it is too low to be told from the surface."""
    every = patches.points_of(members)
    chosen = every[np.linspace(0, len(every) - 1, min(len(every), _SAMPLES)).astype(int)]
    own, view = grid.points.reshape(-1, 3)[chosen].astype(float), frame.view
    depth = float(own[:, 2].mean())
    noise, points = grid.noise * depth**2, own @ view.axes.T + view.position
    # A pixel at an edge may have the depth of what lies behind.
    low, high = points.min(axis=0), points.max(axis=0)
    sides = _STRAY * (high - low) + 8 * (noise + depth / grid.lens[0])
    outline = outline[(np.abs(2 * outline - low - high) < sides).all(axis=1)]
    if len(outline) < len(chosen) // 10 + 4 or grid.heights.ravel()[chosen].max() < MIN_HEIGHT + 2 * noise:
        return None
    return Segment(
        points, grid.normals.reshape(-1, 3)[chosen] @ view.axes.T, outline,
        depth / view.lens.fx, noise, tuple((grid.colours.reshape(-1, 3)[chosen].mean(axis=0)[::-1] / 255).tolist()),
        len(every) * (depth / grid.lens[0]) ** 2,
    )  # fmt: skip
