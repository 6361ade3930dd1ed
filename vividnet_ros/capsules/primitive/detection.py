"""Turns outlines into detected primitives (4.3.1), each with an activation that says how well its shape agrees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.hollows import measure_rim
from vividnet_ros.capsules.primitive.outlines import Outlines
from vividnet_ros.capsules.primitive.primitive_selection import BUILT_IN_SHAPES, PrimitiveSelection
from vividnet_ros.capsules.primitive.regions import MIN_COLOUR_DIFFERENCE, Regions
from vividnet_ros.scene.model import COLOURS, TABLE_BRIGHTNESS, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import shape_of

# A detection is part of larger objects if more than this share of its outline lies inside them. It is below 1 because a
# fragment shares some of its edge with the whole. A lower value would drop objects that merely overlap.
_ENCLOSED_SHARE = 0.85
# A fitted shape inside a hollow object, and of another colour, is a separate object if this share of its outline is
# clear of the rim. Shape and colour already set it apart, so it may lean against the rim.
_MIN_CLEAR_SHARE = 0.4
# The minimum mean edge evidence, 0 to 1, along an outline. It rejects regions that have no real edge in the frame. A
# higher value also loses blurred objects of low contrast.
_MIN_EVIDENCE = 0.35
# The minimum certainty of a region, interpolated by its area: (areas in working pixels, certainties). False regions
# tend to be small, whereas the network is unsure even of a real object in the middle of a large hollow.
_MIN_CERTAINTY = ((300, 1500), (0.85, 0.6))
# The minimum area inside an outline, in working pixels. A disc of this area is about 5 across, too few to show a shape.
_MIN_AREA = 22
# A region with a hollow vote above this, the table's colour and no rim is just the table seen through another object.
# Requiring a majority keeps solid objects that happen to have the table's colour.
_EMPTY_HOLLOW_VOTE = 0.5
# A rim is looked for if the hollow vote is above this. It is low because `measure_rim` makes the real decision.
_RIM_SEARCH_VOTE = 0.15
# A rim is also looked for if the region covers less than this share of its outline's area, and so probably has a hole.
_RIM_SEARCH_FILL = 0.8
# The standard deviation of a centre, as a share of the edge's roughness. Averaging 64 independent points would give far
# less, but highlights and shadows shift whole stretches of an edge together.
CENTRE_NOISE_SHARE = 0.4
# Camera noise changes a pixel of a shrunk picture by fewer grey levels than this. A lower value has still scenes read
# again needlessly, and a higher one misses small movements.
_NOISE_LEVELS = 14.0
# An edge that moves changes a pixel by at least this share of the object's contrast. It is well below 1 because a small
# movement sweeps only part of a pixel.
_MOVED_SHARE = 0.35


@dataclass(frozen=True)
class Detection:
    """A primitive found in one frame, with the measured outline that it was fitted to."""

    instance: Instance
    points: Array  # (N,) the outline, in frame pixels
    free: Array  # (N,) whether each point is surely the object's own edge
    area: float  # inside the outline, in frame pixels
    pixel: float  # the size of a working pixel, in frame pixels
    noise: float  # the standard deviation of the centre, estimated from the roughness of the edge
    label: int = 0  # of the region that it was read from
    shape_from_track: bool = False  # the shape is a track's known shape, fitted to this outline
    may_be_arm: bool = False  # it touches an arm and is not a disc

    @property
    def clear(self) -> float:
        """The share of the outline that is surely the object's own edge."""
        return np.count_nonzero(self.free) / max(len(self.free), 1)


def _layers(outlines: Outlines, overlaid: Array) -> Array:
    """Returns each region's layer in a depth order, where a region lies above every region that it partly hides."""
    count = len(overlaid)
    below, point = np.nonzero(overlaid & (outlines.beyond > 0))
    occlusion = np.zeros((count, count))
    np.add.at(occlusion, (below, outlines.beyond[below, point] - 1), np.sqrt(outlines.area[below]))
    # Where two regions each seem to hide the other, the one with more of its outline hidden lies underneath.
    under = occlusion > occlusion.T
    layers = np.zeros(count, int)
    for _ in range(min(int(under.sum()), 6)):
        layers = np.where(under, layers[:, None] + 1, 0).max(axis=0)
    return layers


def detect(pyramid: FramePyramid, regions: Regions, outlines: Outlines, wanted: Array | bool = True) -> list[Detection]:
    """Returns the best primitive for each outline, leaving out those that are too faint or small to be objects.

    `wanted` is an (R,) mask of the regions to consider.
    """
    selection = PrimitiveSelection(regions, outlines)
    layers, free, pixel = _layers(outlines, selection.overlaid), outlines.free, outlines.pixel
    support = outlines.evidence.sum(axis=1) / np.maximum((outlines.beyond >= 0).sum(axis=1), 1)
    real = (support > _MIN_EVIDENCE) & (regions.certainty > np.interp(outlines.area / pixel**2, *_MIN_CERTAINTY))
    real &= wanted & (outlines.area > _MIN_AREA * pixel**2)
    # Snapping can collapse a false outline or turn it inside out, which the shoelace formula shows.
    real &= polygons.cross(outlines.points, polygons.next_corners(outlines.points)).sum(axis=1) > 0.5 * outlines.area
    detections, lit = [], {TABLE_BRIGHTNESS: float(regions.table.mean()) / 255}
    for index in np.flatnonzero(real).tolist():
        points = outlines.points[index]
        item = selection.winner(index, points, pixel)
        rim = None
        if regions.hollow[index] > _RIM_SEARCH_VOTE or outlines.fill[index] < _RIM_SEARCH_FILL:
            depth = 2 * outlines.area[index] / np.abs(polygons.next_corners(points) - points).sum()
            rim = measure_rim(
                pyramid, points, outlines.normals[index], min(depth, item.width / 2, item.height / 2), pixel
            )
        if rim is None and regions.hollow[index] > _EMPTY_HOLLOW_VOTE and regions.looks_like_table(index):
            continue
        stroke, colour = rim or (0.0, regions.colours[index])
        best, second = selection.ranking[:2, index].tolist()
        # A blob's shape is its measured outline, so only weak edge evidence can lower its activation.
        shape_agreement = 1.0 if item.contour else selection.agreement[best, index]
        item = replace(
            item,
            p=float(shape_agreement * (0.5 + min(support[index], 1) / 2)),
            visible=float(selection.visible[index]),
            attributes={**dict(zip(COLOURS, colour.tolist(), strict=True)), "stroke": stroke, **lit, **item.attributes},
            symmetry=shape_of(item).symmetry(item),
            layer=int(layers[index]),
            runner_up=BUILT_IN_SHAPES[second].symbol,
            runner_up_p=float(selection.agreement[second, index]),
        )
        noise = CENTRE_NOISE_SHARE * float(selection.roughness[index])
        detections.append(Detection(item, points, free[index], float(outlines.area[index]), pixel, noise, index + 1))
    return detections


def change_threshold(detections: Sequence[Detection], table: Array) -> float:
    """Returns the change in a pixel, in grey levels, above which one of the detections may have moved.

    The threshold is lower if any detection has little contrast with `table`, the table's BGR colour.
    """
    contrasts = (np.abs(255 * np.array(found.instance.colour[::-1]) - table).max() for found in detections)
    return min(_NOISE_LEVELS, _MOVED_SHARE * min(contrasts, default=np.inf))


def without_print(detections: list[Detection]) -> list[Detection]:
    """Returns the detections that are separate objects, dropping print on larger objects and fragments of them."""
    centres = np.array([found.points.mean() for found in detections])
    radii = np.array([abs(complex(found.instance.width, found.instance.height)) / 2 for found in detections])
    areas = np.array([found.area for found in detections])
    near = np.abs(centres[:, None] - [found.instance.centre for found in detections]) < radii
    return [
        found
        for found, others in zip(detections, near & (areas > areas[:, None]), strict=True)
        if not (others.any() and _part_of_another(found, [detections[other] for other in np.flatnonzero(others)]))
    ]


def _part_of_another(detection: Detection, larger: list[Detection]) -> bool:
    """Returns whether the detection is print on the larger objects, or a piece that a false seam cut off them."""
    points = detection.points[::4]
    enclosed = np.zeros(len(points), bool)
    for item in (other.instance for other in larger):
        depths = -geometry.outer_distance(item, points)
        if not (
            item.stroke and _lies_in_hollow(detection.instance, item, depths > item.stroke - 0.5 * detection.pixel)
        ):
            enclosed |= depths > -detection.pixel
    return bool(enclosed.mean() > _ENCLOSED_SHARE)


def _lies_in_hollow(item: Instance, hollow: Instance, clear: Array) -> bool:
    """Returns whether `item` is a separate object inside `hollow`. `clear` marks its points that are off the rim."""
    distinct = not item.contour and math.dist(item.colour, hollow.colour) > MIN_COLOUR_DIFFERENCE
    return clear.mean() > (_MIN_CLEAR_SHARE if distinct else _ENCLOSED_SHARE)
