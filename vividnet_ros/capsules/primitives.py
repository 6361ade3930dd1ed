"""The primitive capsules (4.3.1): encode, draw what was encoded, and believe it as far as the drawing agrees."""

import cmath
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vividnet_ros.capsules import agreement, fits
from vividnet_ros.capsules.encoder import Encoder
from vividnet_ros.capsules.hollows import measure_rim
from vividnet_ros.capsules.outlines import Outlines, snap
from vividnet_ros.capsules.regions import Regions
from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.shapes import BLOB, CIRCLE, SHAPES, SQUARE, TRIANGLE

_RIVALS = (CIRCLE, SQUARE, TRIANGLE, BLOB)
# A blob draws any outline, so it competes with this fixed agreement.
_BLOB_AGREEMENT = 0.66
# What a factor of e in the network's vote is worth in agreement.
_VOTE_WORTH = 0.1
# The network sees only so far, and is sometimes sure and wrong, so no vote counts as less than this.
_VOTE_FLOOR = 0.05
# An outline partly hidden is taken for a circle unless an ellipse agrees this much better.
_ELLIPSE_MARGIN = 0.04
# A fit that has less than this share in sight is a guess, not a measurement.
_LEAST_VISIBLE = 0.35
_LEAST_EVIDENCE = 0.35
_LEAST_CERTAINTY = 0.85
_SMALLEST_AREA = 22
_HOLLOW_VOTE, _HOLLOW_FILL = 0.15, 0.8
_HIDDEN_EDGE_WEIGHT = 0.03


@dataclass(frozen=True)
class Detection:
    """A primitive, and the outline that it was read from."""

    instance: Instance
    points: Array  # (N,) in the frame's pixels
    free: Array  # (N,) whether each is surely the object's own edge
    area: float
    pixel: float


@dataclass(frozen=True)
class Parse:
    detections: list[Detection]
    regions: Regions


class _Contest:
    """Every primitive's reading of every outline. Rows are the first three rivals, and columns are regions."""

    def __init__(self, regions: Regions, outlines: Outlines) -> None:
        free = outlines.free
        self.origin = outlines.points.mean(axis=1, keepdims=True)
        self.scale = np.sqrt(outlines.area / np.pi)[:, None]
        points = (outlines.points - self.origin) / self.scale
        weights = np.where(free, np.maximum(outlines.evidence, 0.1), _HIDDEN_EDGE_WEIGHT)
        allowed = agreement.tolerance(self.scale, outlines.pixel) / self.scale
        noise = np.hypot(agreement.edge_noise(outlines.pixel) / self.scale, 0.01)
        ellipses, circles = fits.ellipses(points, weights, noise)
        candidates = (
            ellipses,
            fits.rectangles(points, outlines.normals, weights, noise),
            fits.triangles(points, outlines.normals, weights, noise),
            circles,
        )
        residuals, rims, areas = (
            np.stack([getattr(fit, name) for fit in candidates]) for name in ("residuals", "rim", "area")
        )
        covered = cv2.dilate(regions.labels, np.ones((5, 5), np.uint8))
        bare = (regions.label_at(self.origin + self.scale * rims, covered) == 0).mean(axis=-1)
        visible = np.pi / np.maximum(areas, 1e-9)
        scores = agreement.outline_agreement(residuals, free, allowed) * (1 - bare) * (areas > 0)
        scores *= np.clip(2 * visible / _LEAST_VISIBLE - 1, 0, 1)

        rounded = ~free.all(axis=1) & (scores[3] > scores[0] - _ELLIPSE_MARGIN * (free.mean(axis=1) < 0.9))
        for column in (scores, residuals, visible):
            column[0, rounded] = column[3, rounded]
        ovals = np.where(rounded[:, None], circles.handles, ellipses.handles)
        self.handles = (ovals, candidates[1].handles, candidates[2].handles)
        self.agreement = np.vstack((scores[:3], np.full(len(points), _BLOB_AGREEMENT)))
        merit = self.agreement + _VOTE_WORTH * np.log(regions.votes.T + _VOTE_FLOOR)
        self.ranking = np.argsort(-np.where(self.agreement > 0, merit, -np.inf), axis=0)
        winners = (np.minimum(self.ranking[0], 2), np.arange(len(points)))
        # Points inside the winner's outline are the edge of something that lies over it.
        self.overlaid = ~free & (residuals[winners] < -2 * allowed) & (self.ranking[0] < 3)[:, None]
        self.visible = np.where(self.overlaid.any(axis=1), np.minimum(visible[winners], 1), 1)

    def winner(self, index: int, outline: Array, pixel: float) -> Instance:
        best = int(self.ranking[0, index])
        shape = _RIVALS[best]
        item = Instance(shape.symbol, shape.symbol_id)
        if shape is BLOB:
            simple = cv2.approxPolyDP(polygons.as_pairs(outline), 0.25 * pixel, True)[:, 0] @ np.array([1, 1j])
            return BLOB.around(item, simple if len(simple) > 3 else outline)
        origin = complex(self.origin[index, 0])
        handles = (self.handles[best][index] * self.scale[index]).tolist()
        if shape is TRIANGLE:
            return TRIANGLE.descriptions(item, [origin + corner for corner in handles])[0]
        if shape is CIRCLE:
            centre, along, across = handles[0], 2 * handles[1], 2 * handles[2]
        else:
            centre = sum(handles) / 4
            across, along = sorted((handles[1] - handles[0], handles[2] - handles[1]), key=abs)
        centre += origin
        return replace(
            item, x=centre.real, y=centre.imag, angle=cmath.phase(along**2) / 2, width=abs(along), height=abs(across)
        )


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


class PrimitiveCapsules:
    """Reads the circles, squares, triangles and blobs in a BGR picture."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def parse(self, picture: Array) -> Parse:
        regions = self._encoder(picture)
        if not len(regions.boxes):
            return Parse([], regions)
        outlines = snap(picture, regions)
        contest = _Contest(regions, outlines)
        layers, free, pixel = _layers(outlines, contest.overlaid), outlines.free, outlines.pixel
        support = outlines.evidence.sum(axis=1) / np.maximum((outlines.beyond >= 0).sum(axis=1), 1)
        real = (support > _LEAST_EVIDENCE) & (regions.certainty > _LEAST_CERTAINTY)
        real &= outlines.area > _SMALLEST_AREA * pixel**2
        real &= polygons.cross(outlines.points, polygons.following(outlines.points)).sum(axis=1) > 0.5 * outlines.area
        detections = []
        for index in np.flatnonzero(real).tolist():
            points = outlines.points[index]
            item = contest.winner(index, points, pixel)
            rim = None
            if regions.hollow[index] > _HOLLOW_VOTE or outlines.fill[index] < _HOLLOW_FILL:
                depth = 2 * outlines.area[index] / np.abs(polygons.following(points) - points).sum()
                rim = measure_rim(
                    picture, points, outlines.normals[index], min(depth, item.width / 2, item.height / 2), pixel
                )
            stroke, colour = rim or (0.0, regions.colours[index])
            best, second = contest.ranking[:2, index].tolist()
            # A blob's drawing is its measured outline, so only the edge evidence can fall short.
            drawn = 1.0 if item.contour else contest.agreement[best, index]
            item = replace(
                item,
                p=float(drawn * (0.5 + support[index] / 2)),
                visible=float(contest.visible[index]),
                attributes={**dict(zip(COLOURS, colour.tolist(), strict=True)), "stroke": stroke, **item.attributes},
                symmetry=SHAPES[item.symbol].symmetry(item),
                layer=int(layers[index]),
                runner_up=_RIVALS[second].symbol,
                runner_up_p=float(contest.agreement[second, index]),
            )
            detections.append(Detection(item, points, free[index], float(outlines.area[index]), pixel))
        return Parse([found for found in detections if not _printed(found, detections)], regions)


def _printed(mark: Detection, detections: list[Detection]) -> bool:
    """Whether it lies wholly on the face of a filled object, and so belongs to that object's look."""
    item = mark.instance
    return any(
        other.area > 2 * mark.area
        and abs(other.instance.centre - item.centre) < max(other.instance.width, other.instance.height) / 1.5
        and other.instance.layer <= item.layer
        and (geometry.surface_distance(other.instance, mark.points[::4]) < 0).all()
        for other in detections
    )
