"""The primitives' rival readings of each outline, and the choice between them."""

import cmath
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive import agreement, shape_fitting
from vividnet_ros.capsules.primitive.outlines import Outlines
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB, CIRCLE, SQUARE, TRIANGLE

RIVALS = (CIRCLE, SQUARE, TRIANGLE, BLOB)
# A blob draws any outline, so it competes with this fixed agreement.
_BLOB_AGREEMENT = 0.6
# What a factor of e in the network's vote is worth in agreement, by radius in working pixels.
# A small outline has too few pixels to fit well, and a large one is more than the network can see.
_VOTE_WORTH = ((6, 12, 40), (0.22, 0.13, 0.05))
# The network is sometimes sure and wrong, so no vote counts as less than this.
_VOTE_FLOOR = 0.05
# An outline partly hidden is taken for a circle unless an ellipse agrees this much better.
_ELLIPSE_MARGIN = 0.04
# A fit that has less than this share in sight is a guess, not a measurement.
_LEAST_VISIBLE = 0.35
_HIDDEN_EDGE_WEIGHT = 0.03
# A reading that explains an edge is better than one that must take it for something lying on top.
_HIDING_COST = 0.35
_BARE_PENALTY = 2.0
# The network rounds corners off, so a drawing may pass this far beyond a region.
_MARGIN = np.ones((7, 7), np.uint8)
# A disc on top has this share of its outline against other things, and this share of it on one circle. Under this
# radius in working pixels, anything looks round.
_MUCH_SHARED, _ON_CIRCLE, _LEAST_DISC = 0.25, 0.75, 5.0


def with_discs_on_top(outlines: Outlines) -> Outlines:
    """An outline that runs on round one circle where it meets other things lies over them, so all its edge is its own.

    Otherwise its few free points would be completed to some larger shape beneath them.
    """
    shared = outlines.beyond > 0
    radii = np.sqrt(outlines.area / np.pi)[:, None]
    rows = np.flatnonzero((shared.mean(axis=1) > _MUCH_SHARED) & (radii[:, 0] > _LEAST_DISC * outlines.pixel))
    if not len(rows):
        return outlines
    points, radii, shared = outlines.points[rows], radii[rows], shared[rows]
    allowed = agreement.tolerance(radii, outlines.pixel) / radii
    _, circles = shape_fitting.ellipses(
        (points - points.mean(axis=1, keepdims=True)) / radii, np.ones(points.shape), allowed
    )
    on = np.abs(circles.residuals) < 1.5 * allowed
    round_ = np.minimum(on.mean(axis=1), (on & shared).sum(axis=1) / shared.sum(axis=1)) > _ON_CIRCLE
    beyond = outlines.beyond.copy()
    beyond[rows[round_]] = np.minimum(beyond[rows[round_]], 0)
    return replace(outlines, beyond=beyond)


class PrimitiveSelection:
    """Every primitive's reading of every outline. Rows are the first three rivals, and columns are regions."""

    def __init__(self, regions: Regions, outlines: Outlines) -> None:
        free = outlines.free
        self.origin = outlines.points.mean(axis=1, keepdims=True)
        self.scale = np.sqrt(outlines.area / np.pi)[:, None]
        points = (outlines.points - self.origin) / self.scale
        weights = np.where(free, np.maximum(outlines.evidence, 0.1), _HIDDEN_EDGE_WEIGHT)
        allowed = agreement.tolerance(self.scale, outlines.pixel) / self.scale
        noise = np.hypot(agreement.edge_noise(outlines.pixel) / self.scale, 0.01)
        ellipses, circles = shape_fitting.ellipses(points, weights, noise)
        candidates = (
            ellipses,
            shape_fitting.rectangles(points, outlines.normals, weights, noise),
            shape_fitting.triangles(points, outlines.normals, weights, noise),
            circles,
        )
        residuals, rims, areas = (
            np.stack([getattr(fit, name) for fit in candidates]) for name in ("residuals", "rim", "area")
        )
        covered = cv2.dilate(regions.labels, _MARGIN)
        under = regions.label_at(self.origin + self.scale * rims, covered)
        # A drawing may not run over bare table, nor leave the frame unless the region does.
        bare = ((under == 0) | ((under < 0) & (outlines.beyond >= 0).all(axis=1, keepdims=True))).mean(axis=-1)
        visible = np.pi / np.maximum(areas, 1e-9)
        scores = (
            agreement.outline_agreement(residuals, free, allowed)
            * np.maximum(1 - _BARE_PENALTY * bare, 0)
            * (areas > 0)
        )
        scores *= np.clip(2 * visible / _LEAST_VISIBLE - 1, 0, 1)

        rounded = ~free.all(axis=1) & (scores[3] > scores[0] - _ELLIPSE_MARGIN * (free.mean(axis=1) < 0.9))
        for column in (scores, residuals, visible):
            column[0, rounded] = column[3, rounded]
        ovals = np.where(rounded[:, None], circles.handles, ellipses.handles)
        self.handles = (ovals, candidates[1].handles, candidates[2].handles)
        self.agreement = np.vstack((scores[:3], np.full(len(points), _BLOB_AGREEMENT)))
        worth = np.interp(self.scale[:, 0] / outlines.pixel, *_VOTE_WORTH)
        merit = self.agreement + worth * np.log(regions.votes.T + _VOTE_FLOOR)
        merit[:3] -= _HIDING_COST * (~free & (residuals[:3] < -allowed)).mean(axis=-1)
        self.ranking = np.argsort(-np.where(self.agreement > 0, merit, -np.inf), axis=0)
        winners = (np.minimum(self.ranking[0], 2), np.arange(len(points)))
        # Points inside the winner's outline are the edge of something that lies over it.
        self.overlaid = ~free & (residuals[winners] < -2 * allowed) & (self.ranking[0] < 3)[:, None]
        # How far the measured edge strays from the winner's, in the frame's pixels. A blob follows it exactly.
        strays = np.minimum(np.abs(residuals[winners]), 3 * allowed) ** 2 * free
        self.roughness = (
            self.scale[:, 0] * np.sqrt(strays.sum(axis=1) / np.maximum(free.sum(axis=1), 1)) * (self.ranking[0] < 3)
        )
        self.visible = np.where(self.overlaid.any(axis=1), np.minimum(visible[winners], 1), 1)

    def winner(self, index: int, outline: Array, pixel: float) -> Instance:
        best = int(self.ranking[0, index])
        shape = RIVALS[best]
        item = Instance(shape.symbol, shape.symbol_id)
        if shape is BLOB:
            simple = polygons.simplified(polygons.as_pairs(outline), 0.25 * pixel)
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
