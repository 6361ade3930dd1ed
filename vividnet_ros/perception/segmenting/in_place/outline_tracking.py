"""Checks known objects in place: follows their outlines along the edges of the full-size frame, with no network.

Each outline is drawn where its last step would take it, and fitted to the edges there. It is believed as far as it
agrees with them and keeps its colour. Since the network read it, it must not have come to fit them worse, be more or
less covered, or show more or less of the table inside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import CENTRE_NOISE_SHARE, Detection
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.outlines import POINTS, edges_near
from vividnet_ros.capsules.primitive.regions import MIN_COLOUR_DIFFERENCE, Regions
from vividnet_ros.perception.segmenting.in_place.edge_fitting import (
    POSE,
    RIGID_POSE,
    best_shift,
    fit_poses,
    normals_at,
    placed,
)
from vividnet_ros.perception.segmenting.in_place.label_painting import mean_colours, neighbours, painted, table_pixels
from vividnet_ros.perception.segmenting.in_place.outline_models import OutlineModels, models_of
from vividnet_ros.scene.model import COLOURS
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import shape_of

# The share of an outline's free points that must lie on edges. It allows for a highlight and a few stray edges. A lower
# value would follow an object that has changed its shape.
_MIN_AGREEMENT = 0.75
# That share may also fall by only this much since the reading. It falls further if a part of the shape moves.
_MAX_AGREEMENT_LOSS = 0.15
# The RMS distance from the edges may grow by this many working pixels since the reading, in quadrature. That notices a
# slow change of shape. With less, a turning object's blur and shading would call for the network.
_MAX_ADDED_ROUGHNESS = 0.3
# The working pixels of table inside an outline may change by this number, plus this share of those at the reading. The
# number is the smallest hole or gap to be noticed, and the share lets print of the table's colour turn with its object.
_MAX_TABLE_PIXELS, _MAX_TABLE_SHARE = 10, 0.5
# The share of an outline that must be free, along both of its axes. Less does not fix its pose.
_MIN_COVERAGE = 0.3
# The share of an outline that may be covered or uncovered before the network reads it again. It allows for a few points
# where two objects seem to overlap slightly as they touch.
_MAX_COVER_CHANGE = 0.06
# The most that an object's mean colour may change from one frame to the next, with channels from 0 to 1. Moving through
# uneven light changes it far less.
_MAX_COLOUR_CHANGE = MIN_COLOUR_DIFFERENCE / 2
# The edges are looked up again if a fit moves an outline by more than this many working pixels, since they are measured
# best from close by.
_SETTLED_SHIFT = 0.4
# The most times that they are looked up in a frame: as expected, after each of two searches, and twice to settle.
_MAX_LOOKS = 5
# The least and the most reach of a search, in working pixels. Between them it is twice the fastest object's step, which
# covers whatever that object strikes. The cost grows with the square of the reach.
_SEARCH_REACH = (10, 24)
# Two readings are of one shape if their centres and their sizes differ by less than this many working pixels. That is
# the network's precision.
_SAME_READING = 1.0


class _Condition(NamedTuple):
    """The measures of R outlines in one frame that should stay as they were at the reading. Each is an (R,) array."""

    cover: Array  # the share of the outline that is covered or unseen
    agreement: Array  # as in `PoseFits`
    roughness: Array  # as in `PoseFits`, but in working pixels
    table_inside: Array  # the number of working pixels inside it that have the table's colour

    def is_like(self, first: "_Condition") -> Array:
        """Returns an (R,) mask of the outlines whose measures are near enough to these earlier ones."""
        return (
            (np.abs(self.cover - first.cover) < _MAX_COVER_CHANGE)
            & (self.agreement > first.agreement - _MAX_AGREEMENT_LOSS)
            & (self.roughness < np.hypot(first.roughness, _MAX_ADDED_ROUGHNESS))
            & (
                np.abs(self.table_inside - first.table_inside)
                < _MAX_TABLE_PIXELS + _MAX_TABLE_SHARE * first.table_inside
            )
        )


@dataclass(frozen=True)
class TrackedOutlines:
    """The R objects of the network's last reading, as they are in one frame.

    An object is `confirmed` if its outline agreed with this frame and each one since the reading. Any other stays as it
    was. It is `established` if the reading also agreed with what had been followed until then.
    """

    regions: Regions  # with the objects' labels where they are in this frame
    detections: list[Detection]
    confirmed: Array  # (R,)
    established: Array  # (R,)
    models: OutlineModels
    poses: Array  # (R, POSE)
    steps: Array  # (R, POSE): the motion since the frame before
    free: Array  # (R, POINTS): far enough from any neighbour to be fitted
    at_reading: _Condition | None = None
    beside_gap: Array | None = None  # (R, POINTS): not that far, but the reading saw table before the neighbour
    colours: Array | None = None  # (R, 3) the mean red, green and blue

    def established_pixels(self) -> Array:
        """Returns a uint8 mask of the working pixels of the established objects, whose motion needs no network."""
        chosen = np.zeros(256, np.uint8)
        chosen[self.models.labels[self.established]] = 1
        return cv2.LUT(self.regions.labels, chosen)


def from_reading(
    pyramid: FramePyramid, regions: Regions, readings: Sequence[Detection], before: TrackedOutlines | None
) -> TrackedOutlines:
    """Starts to follow what the network has read in this frame. `before` is what was followed into the same frame.

    The readings are fitted as in any later frame, so that a new reading puts no jump in an object's path.
    """
    items, count = [found.instance for found in readings], len(readings)
    poses = np.array([(item.x, item.y, item.angle, item.width, item.height) for item in items]).reshape(count, POSE)
    free, every, models = np.ones((count, POINTS), bool), np.ones(count, bool), models_of(readings, regions)
    now = follow(
        pyramid, regions, TrackedOutlines(regions, list(readings), every, every, models, poses, 0 * poses, free)
    )
    steps, seen_before = 0 * poses, np.zeros(count, bool)
    if before and count and before.detections:
        same = _same_shapes(now.detections, before.detections, regions.pixel.real) & before.confirmed
        seen_before = same.any(axis=1)
        steps[seen_before] = before.steps[same.argmax(axis=1)[seen_before]]
    return replace(now, established=now.confirmed & seen_before, steps=steps)


def follow(pyramid: FramePyramid, regions: Regions, last: TrackedOutlines) -> TrackedOutlines:
    """Follows the confirmed objects into the next frame. `regions` are the reading's, with this frame's picture."""
    models, active = last.models, np.flatnonzero(last.confirmed)
    if not len(active):
        return replace(last, regions=regions)
    poses, offsets, evidence, fitted = _located(pyramid, regions, last, active)
    # Draw the outlines, to see which points lie beside a neighbour. Then fit them once more without those.
    labels = painted(models.background, regions.from_frame(placed(fitted, models.corners)), models.labels, models.order)
    regions, normals = replace(regions, labels=labels), normals_at(poses, models.tangents)
    points = regions.from_frame(placed(fitted, models.points))
    free, cover = neighbours(labels, models.blind, models.labels, points, normals)
    fits = fit_poses(poses, models.points, models.tangents, offsets, evidence, free, models.allowed, POSE)

    means = mean_colours(regions.picture, labels)
    colours, inside = means[models.labels], table_pixels(regions.picture, labels, means, regions.table)[models.labels]
    recolouring = colours - (colours if last.colours is None else last.colours)
    condition = _Condition(cover, fits.agreement, fits.roughness / regions.pixel_side, inside)
    at_reading = last.at_reading or condition
    confirmed = last.confirmed & (fits.coverage > _MIN_COVERAGE) & (fits.shift < regions.pixel_side)
    confirmed &= (fits.agreement > _MIN_AGREEMENT) & condition.is_like(at_reading)
    confirmed &= np.square(recolouring).sum(axis=1) < _MAX_COLOUR_CHANGE**2

    fitted, edges = fits.poses, placed(poses, models.points) + normals * offsets
    beside_gap = _free_as_read(last.detections, edges) & ~free if last.beside_gap is None else last.beside_gap
    own = free | (beside_gap & (evidence > 0))
    rows = zip(last.detections, fitted.tolist(), recolouring.tolist(), edges, own, fits.roughness.tolist(), strict=True)
    detections = [
        _measured(*row) if is_confirmed else row[0] for row, is_confirmed in zip(rows, confirmed.tolist(), strict=True)
    ]
    fitted[~confirmed] = last.poses[~confirmed]
    steps = (fitted - last.poses) * (1, 1, 1, 0, 0)
    established = last.established & confirmed
    return TrackedOutlines(
        regions, detections, confirmed, established, models, fitted, steps, free, at_reading, beside_gap, colours
    )


def _free_as_read(readings: Sequence[Detection], points: Array) -> Array:
    """Returns whether the nearest point of its reading was free, for each of these (R, POINTS) points."""
    pairs = zip(readings, points, strict=True)
    return np.array([found.free[np.abs(row[:, None] - found.points).argmin(axis=1)] for found, row in pairs])


def _located(
    pyramid: FramePyramid, regions: Regions, last: TrackedOutlines, rows: Array
) -> tuple[Array, Array, Array, Array]:
    """Finds the edges of the objects in these rows. Sizes are held, since a neighbour's edge could stretch them.

    Returns the poses from which the edges were last looked up, their offsets and evidence, and the poses that fit them.
    """
    models, pixel, fitted = last.models, regions.pixel_side, last.poses + last.steps
    poses, (offsets, evidence) = fitted.copy(), np.zeros((2, *models.points.shape))
    for look in range(_MAX_LOOKS):
        poses[rows] = here = fitted[rows]
        points, tangents = models.points[rows], models.tangents[rows]
        offsets[rows], evidence[rows] = edges = edges_near(
            pyramid, placed(here, points), normals_at(here, tangents), pixel
        )
        fits = fit_poses(here, points, tangents, *edges, last.free[rows], models.allowed[rows], RIGID_POSE)
        fitted[rows] = fits.poses
        lost = (fits.agreement < _MIN_AGREEMENT) & (look < 2 and last.at_reading is not None)
        for row in rows[lost].tolist():
            # The first search takes the expected angle, and the second the angle that the first one led to.
            fitted[row] = _searched(regions, last, row, (fitted if look else poses)[row, 2])
        if not len(rows := rows[lost | (fits.shift > _SETTLED_SHIFT * pixel)]):
            break
    return poses, offsets, evidence, fitted


def _searched(regions: Regions, last: TrackedOutlines, row: int, angle: float) -> Array:
    """Returns the pose near its last one, and at this angle, at which the working picture best shows an object."""
    models, pose, pixel = last.models, last.poses[[row]], regions.pixel
    pose[0, 2] = angle
    reach = np.clip(2 * np.hypot(*last.steps[:, :2].T).max() / regions.pixel_side, *_SEARCH_REACH)
    points, normals = placed(pose, models.points[[row]])[0], normals_at(pose, models.tangents[[row]])[0]
    colour = 255 * np.array(last.detections[row].instance.colour[::-1])
    shift = best_shift(regions.picture, regions.from_frame(points), normals, colour, int(reach))
    pose[0, :2] += shift.real * pixel.real, shift.imag * pixel.imag
    return pose[0]


def _measured(
    last: Detection, pose: list[float], colour_change: list[float], edge: Array, free: Array, roughness: float
) -> Detection:
    """Returns an object's last detection, with what has been measured in this frame."""
    item, (x, y, angle, width, height) = last.instance, pose
    attributes = dict(item.attributes)
    for name, change in zip(COLOURS, colour_change, strict=True):
        attributes[name] = min(max(attributes[name] + change, 0.0), 1.0)
    area = last.area * width * height / (item.width * item.height)
    item = replace(item, x=x, y=y, angle=angle, width=width, height=height, attributes=attributes)
    if not item.contour and (symmetry := shape_of(item).symmetry(item)) != item.symmetry:
        item = replace(item, symmetry=symmetry)
    return replace(last, instance=item, points=edge, free=free, area=area, noise=CENTRE_NOISE_SHARE * roughness)


def _same_shapes(these: Sequence[Detection], those: Sequence[Detection], pixel: float) -> Array:
    """Returns a (these, those) mask of the pairs that have the same symbol, place and size."""
    first, second = (
        np.array([(found.instance.symbol_id, found.instance.centre, found.area**0.5) for found in detections])
        for detections in (these, those)
    )
    differences = np.abs(first[:, None] - second)
    return (differences[..., 0] == 0) & (differences[..., 1:] < _SAME_READING * pixel).all(axis=2)
