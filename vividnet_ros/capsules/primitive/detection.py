"""The primitive capsules (4.3.1): encode, draw what was encoded, and believe it as far as the drawing agrees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.hollows import measure_rim
from vividnet_ros.capsules.primitive.outlines import Outlines
from vividnet_ros.capsules.primitive.primitive_selection import RIVALS, PrimitiveSelection
from vividnet_ros.capsules.primitive.regions import UNLIKE_COLOURS, Regions
from vividnet_ros.scene.model import COLOURS, TABLE_BRIGHTNESS, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import shape_of

# A region with this share of its outline within larger objects is a piece of them.
_ENCLOSED = 0.85
# A plain shape of another colour is no piece of a rim, even if only this share of its outline is clear of that.
_MOSTLY_CLEAR = 0.4
_LEAST_EVIDENCE = 0.35
# By area in working pixels: phantoms are small, and the network is unsure in the middle of a large hollow.
_LEAST_CERTAINTY = ((300, 1500), (0.85, 0.6))
_SMALLEST_AREA = 22
# A region that is this hollow, with no rim of its own, is the table seen through another.
_ONLY_HOLLOW = 0.5
_HOLLOW_VOTE, _HOLLOW_FILL = 0.15, 0.8
# Highlights and shadows shift whole stretches of an edge, so the centre is out by this share of the edge's roughness.
_CENTRE_SHARE = 0.4
# Noise changes an averaged pixel by fewer levels than this, and a moving edge by this share of its contrast.
_NOISE_LEVELS, _MOVED_SHARE = 14.0, 0.35


@dataclass(frozen=True)
class Detection:
    """A primitive, and the outline that it was read from. A `borrowed` shape is a track's, fitted to the outline."""

    instance: Instance
    points: Array  # (N,) in the frame's pixels
    free: Array  # (N,) whether each is surely the object's own edge
    area: float
    pixel: float
    noise: float  # the standard deviation that the roughness of its edge gives its centre
    borrowed: bool = False
    may_be_arm: bool = False  # it touches one, and is no disc

    @property
    def clear(self) -> float:
        """The share of the outline that is surely the object's own edge."""
        return np.count_nonzero(self.free) / max(len(self.free), 1)


def _layers(outlines: Outlines, overlaid: Array) -> Array:
    """A depth order in which each region is above those whose outline it interrupts."""
    count = len(overlaid)
    below, point = np.nonzero(overlaid & (outlines.beyond > 0))
    claims = np.zeros((count, count))
    np.add.at(claims, (below, outlines.beyond[below, point] - 1), np.sqrt(outlines.area[below]))
    under = claims > claims.T
    layers = np.zeros(count, int)
    for _ in range(min(int(under.sum()), 6)):
        layers = np.where(under, layers[:, None] + 1, 0).max(axis=0)
    return layers


def detect(pyramid: FramePyramid, regions: Regions, outlines: Outlines, wanted: Array | bool = True) -> list[Detection]:
    """The primitive that each wanted outline is, where it is anything."""
    selection = PrimitiveSelection(regions, outlines)
    layers, free, pixel = _layers(outlines, selection.overlaid), outlines.free, outlines.pixel
    support = outlines.evidence.sum(axis=1) / np.maximum((outlines.beyond >= 0).sum(axis=1), 1)
    real = (support > _LEAST_EVIDENCE) & (regions.certainty > np.interp(outlines.area / pixel**2, *_LEAST_CERTAINTY))
    real &= wanted & (outlines.area > _SMALLEST_AREA * pixel**2)
    real &= polygons.cross(outlines.points, polygons.following(outlines.points)).sum(axis=1) > 0.5 * outlines.area
    detections, lit = [], {TABLE_BRIGHTNESS: float(regions.table.mean()) / 255}
    for index in np.flatnonzero(real).tolist():
        points = outlines.points[index]
        item = selection.winner(index, points, pixel)
        rim = None
        if regions.hollow[index] > _HOLLOW_VOTE or outlines.fill[index] < _HOLLOW_FILL:
            depth = 2 * outlines.area[index] / np.abs(polygons.following(points) - points).sum()
            rim = measure_rim(
                pyramid, points, outlines.normals[index], min(depth, item.width / 2, item.height / 2), pixel
            )
        if rim is None and regions.hollow[index] > _ONLY_HOLLOW and regions.looks_like_table(index):
            continue
        stroke, colour = rim or (0.0, regions.colours[index])
        best, second = selection.ranking[:2, index].tolist()
        # A blob's drawing is its measured outline, so only the edge evidence can fall short.
        drawn = 1.0 if item.contour else selection.agreement[best, index]
        item = replace(
            item,
            p=float(drawn * (0.5 + support[index] / 2)),
            visible=float(selection.visible[index]),
            attributes={**dict(zip(COLOURS, colour.tolist(), strict=True)), "stroke": stroke, **lit, **item.attributes},
            symmetry=shape_of(item).symmetry(item),
            layer=int(layers[index]),
            runner_up=RIVALS[second].symbol,
            runner_up_p=float(selection.agreement[second, index]),
        )
        noise = _CENTRE_SHARE * float(selection.roughness[index])
        detections.append(Detection(item, points, free[index], float(outlines.area[index]), pixel, noise))
    return detections


def least_change(detections: Sequence[Detection], table: Array) -> float:
    """The levels by which a pixel must change to show that one of these has moved. A faint one changes it little."""
    contrasts = (np.abs(255 * np.array(found.instance.colour[::-1]) - table).max() for found in detections)
    return min(_NOISE_LEVELS, _MOVED_SHARE * min(contrasts, default=np.inf))


def without_print(detections: list[Detection]) -> list[Detection]:
    """Those that are things of their own."""
    centres = np.array([found.points.mean() for found in detections])
    reaches = np.array([abs(complex(found.instance.width, found.instance.height)) / 2 for found in detections])
    areas = np.array([found.area for found in detections])
    near = np.abs(centres[:, None] - [found.instance.centre for found in detections]) < reaches
    return [
        found
        for found, others in zip(detections, near & (areas > areas[:, None]), strict=True)
        if not (others.any() and _part_of_another(found, [detections[other] for other in np.flatnonzero(others)]))
    ]


def _part_of_another(mark: Detection, larger: list[Detection]) -> bool:
    """Whether it is print on these larger objects, or a piece of them that a false seam cut off."""
    points = mark.points[::4]
    enclosed = np.zeros(len(points), bool)
    for item in (other.instance for other in larger):
        depths = -geometry.outer_distance(item, points)
        if not (item.stroke and _lies_in(mark.instance, item, depths > item.stroke - 0.5 * mark.pixel)):
            enclosed |= depths > -mark.pixel
    return bool(enclosed.mean() > _ENCLOSED)


def _lies_in(item: Instance, hollow: Instance, clear: Array) -> bool:
    """Whether it is a thing of its own, given which points of its outline are clear of the hollow's rim."""
    distinct = not item.contour and math.dist(item.colour, hollow.colour) > UNLIKE_COLOURS
    return clear.mean() > (_MOSTLY_CLEAR if distinct else _ENCLOSED)
