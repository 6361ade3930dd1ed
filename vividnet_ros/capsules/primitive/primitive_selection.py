"""Fits every built-in shape to each outline, and chooses one by its agreement and the network's vote."""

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

# The competing shapes, in the order of the network's vote channels.
BUILT_IN_SHAPES = (CIRCLE, SQUARE, TRIANGLE, BLOB)
# A blob matches any outline exactly, so it competes with this fixed agreement. A higher value turns imperfect circles
# and squares into blobs, and a lower one forces those shapes on irregular objects.
_BLOB_AGREEMENT = 0.6
# The weight of the logarithm of the network's vote against agreement: (radii in working pixels, weights). A small
# outline has too few pixels to fit well, and a large one is more than the network can see at once.
_VOTE_WEIGHT_BY_RADIUS = ((6, 12, 40), (0.22, 0.13, 0.05))
# Added to every vote before its logarithm is taken. The network is sometimes sure and wrong, and this limits its say to
# about three times the weight above.
_VOTE_FLOOR = 0.05
# A partly hidden outline is a circle unless an ellipse's agreement is higher by this much. An ellipse has two more
# parameters, so it always fits an arc slightly better.
_ELLIPSE_MARGIN = 0.04
# A fit with less than this share of its area visible is mostly a guess. Its score falls to 0 at half this share. A
# higher value refuses shapes that really are mostly hidden.
_MIN_VISIBLE = 0.35
# The weight in a fit of a point that may be another object's edge, where a clear free point has 1. It is too small to
# bend the fit, yet keeps the fit defined for an outline with no free points.
_HIDDEN_EDGE_WEIGHT = 0.03
# The merit that a shape loses, times the share of the outline that it must put down to something lying on top. This
# favours a shape that explains the whole edge. A higher value turns partly hidden shapes into blobs.
_OCCLUSION_COST = 0.35
# The share of its score that a fit loses for each share of its outline over bare table. With half there, none is left.
_BARE_PENALTY = 2.0
# Regions are dilated by this, 3 working pixels each way, before that test, since the network rounds corners off.
_CORNER_MARGIN = np.ones((7, 7), np.uint8)
# An outline is tested for being a disc on top if more than this share of it touches other regions. With less, its free
# points are enough to fit it correctly anyway.
_MIN_TOUCHING_SHARE = 0.25
# The share of all its points, and of the touching ones, that must lie on one circle. It allows for some badly snapped
# points. A lower value would let a partly hidden disc pass.
_MIN_ON_CIRCLE = 0.75
# The minimum radius of such a disc, in working pixels. Anything smaller looks round.
_MIN_DISC_RADIUS = 5.0


def with_discs_on_top(outlines: Outlines) -> Outlines:
    """Returns the outlines, with the whole edge marked as free for each disc that lies on top of its neighbours.

    Such a disc's outline stays on one circle even where it meets other regions. Without this step, its few free points
    would be completed to some larger shape beneath the neighbours.
    """
    shared = outlines.beyond > 0
    radii = np.sqrt(outlines.area / np.pi)[:, None]
    rows = np.flatnonzero(
        (shared.mean(axis=1) > _MIN_TOUCHING_SHARE) & (radii[:, 0] > _MIN_DISC_RADIUS * outlines.pixel)
    )
    if not len(rows):
        return outlines
    points, radii, shared = outlines.points[rows], radii[rows], shared[rows]
    allowed = agreement.tolerance(radii, outlines.pixel) / radii
    _, circles = shape_fitting.ellipses(
        (points - points.mean(axis=1, keepdims=True)) / radii, np.ones(points.shape), allowed
    )
    on_circle = np.abs(circles.residuals) < 1.5 * allowed
    is_disc = np.minimum(on_circle.mean(axis=1), (on_circle & shared).sum(axis=1) / shared.sum(axis=1)) > _MIN_ON_CIRCLE
    beyond = outlines.beyond.copy()
    beyond[rows[is_disc]] = np.minimum(beyond[rows[is_disc]], 0)
    return replace(outlines, beyond=beyond)


class PrimitiveSelection:
    """The fit of every built-in shape to each of R outlines, and the shapes' ranking for each outline.

    `agreement` is (4, R), with rows in the order of `BUILT_IN_SHAPES`. `ranking` is (4, R) indices into
    `BUILT_IN_SHAPES`, best first. `overlaid`, `roughness` and `visible` describe each outline's winning shape.
    """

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
        covered = cv2.dilate(regions.labels, _CORNER_MARGIN)
        under = regions.label_at(self.origin + self.scale * rims, covered)
        # A fitted shape is penalised for running over bare table, or for leaving the frame when the region does not.
        bare = ((under == 0) | ((under < 0) & (outlines.beyond >= 0).all(axis=1, keepdims=True))).mean(axis=-1)
        visible = np.pi / np.maximum(areas, 1e-9)
        scores = (
            agreement.outline_agreement(residuals, free, allowed)
            * np.maximum(1 - _BARE_PENALTY * bare, 0)
            * (areas > 0)
        )
        scores *= np.clip(2 * visible / _MIN_VISIBLE - 1, 0, 1)

        # For a partly hidden outline, the circle (row 3) replaces the ellipse (row 0) if it fits about as well.
        use_circle = ~free.all(axis=1) & (scores[3] > scores[0] - _ELLIPSE_MARGIN * (free.mean(axis=1) < 0.9))
        for column in (scores, residuals, visible):
            column[0, use_circle] = column[3, use_circle]
        ovals = np.where(use_circle[:, None], circles.handles, ellipses.handles)
        self.handles = (ovals, candidates[1].handles, candidates[2].handles)
        self.agreement = np.vstack((scores[:3], np.full(len(points), _BLOB_AGREEMENT)))
        vote_weight = np.interp(self.scale[:, 0] / outlines.pixel, *_VOTE_WEIGHT_BY_RADIUS)
        merit = self.agreement + vote_weight * np.log(regions.votes.T + _VOTE_FLOOR)
        merit[:3] -= _OCCLUSION_COST * (~free & (residuals[:3] < -allowed)).mean(axis=-1)
        self.ranking = np.argsort(-np.where(self.agreement > 0, merit, -np.inf), axis=0)
        winners = (np.minimum(self.ranking[0], 2), np.arange(len(points)))
        # Points inside the winner's outline are the edge of something that lies over it.
        self.overlaid = ~free & (residuals[winners] < -2 * allowed) & (self.ranking[0] < 3)[:, None]
        # Roughness is the RMS distance of the free points from the winner, in frame pixels. It is 0 for a blob.
        squared_errors = np.minimum(np.abs(residuals[winners]), 3 * allowed) ** 2 * free
        self.roughness = (
            self.scale[:, 0]
            * np.sqrt(squared_errors.sum(axis=1) / np.maximum(free.sum(axis=1), 1))
            * (self.ranking[0] < 3)
        )
        self.visible = np.where(self.overlaid.any(axis=1), np.minimum(visible[winners], 1), 1)

    def winner(self, index: int, outline: Array, pixel: float) -> Instance:
        """Returns the winning shape of region `index` as an instance in frame pixels, with only its geometry set."""
        best = int(self.ranking[0, index])
        shape = BUILT_IN_SHAPES[best]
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
