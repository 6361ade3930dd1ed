"""Checks known objects in place: follows their outlines along the edges of the full-size frame, with no network.

Each outline is drawn where its last step would take it, and fitted to the edges there. It is believed as far as it
agrees with them, keeps its colour, and is neither more nor less covered than when the network read it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.detection import CENTRE_NOISE_SHARE, Detection
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.outlines import POINTS, edges_near, spread
from vividnet_ros.capsules.primitive.regions import MIN_COLOUR_DIFFERENCE, Regions
from vividnet_ros.perception.segmenting.edge_fitting import POSE, best_shift, fit_poses, normals_at, placed
from vividnet_ros.perception.segmenting.label_painting import mean_colours, painted
from vividnet_ros.scene.model import COLOURS, TABLE_BRIGHTNESS, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import CIRCLE, shape_of

# The share of an outline's free points that must lie on edges. It allows for a highlight and a few stray edges. A lower
# value would follow an object that has changed its shape.
_MIN_AGREEMENT = 0.75
# The share of an outline that must be free, along both of its axes. Less does not fix its pose.
_MIN_COVERAGE = 0.3
# The share of an outline that may be covered or uncovered before the network reads it again. It allows for a few points
# where two objects seem to overlap slightly as they touch.
_MAX_COVER_CHANGE = 0.06
# The same limit for the change of its colour in one frame, with channels from 0 to 1. Moving through uneven light
# changes it far less.
_MAX_COLOUR_CHANGE = MIN_COLOUR_DIFFERENCE / 2
# The edges are looked up again if a fit moves an outline by more than this many working pixels, since they are measured
# best from close by.
_SETTLED_SHIFT = 0.4
# The most times that they are looked up in a frame: as expected, after each of two searches, and twice to settle.
_MAX_LOOKS = 5
# The least and the most reach of a search, in working pixels. Between them it is twice the fastest object's step, which
# covers whatever that object strikes. The cost grows with the square of the reach.
_SEARCH_REACH = (10, 24)
# A point is free if the labels at these distances along its normal, in working pixels, show neither another object nor
# the border. The last is as far as a neighbour's edge can pull on it.
_CLEARANCE = np.array([-1.0, 0.9, 2.0])[:, None, None]
# Two readings are of one shape if their centres and their sizes differ by less than this many working pixels. That is
# the network's precision.
_SAME_READING = 1.0


class _Models(NamedTuple):
    """R outlines in their own frames, with width and height scaled to 1."""

    labels: Array  # (R,) of their regions
    corners: Array  # (R, N) of the material, with any hollow cut out
    points: Array  # (R, POINTS) along the outer outline
    tangents: Array  # (R, POINTS)
    order: Array  # (R,) the rows from back to front
    allowed: Array  # (R,) the tolerance, in frame pixels
    background: Array  # (h, w) the labels of all other regions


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
    models: _Models
    poses: Array  # (R, POSE)
    steps: Array  # (R, POSE): the motion since the frame before
    free: Array  # (R, POINTS)
    first_cover: Array | None = None  # (R,) the share of the outline that was covered at the reading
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
    free = np.ones((count, POINTS), bool)
    # The inner edge of a hollow blob is not known.
    known = np.array([not (item.stroke and item.contour) for item in items], bool)
    start = TrackedOutlines(regions, list(readings), known, known, _models(readings, regions), poses, 0 * poses, free)
    now = follow(pyramid, regions, start)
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
    near = regions.label_at(placed(fitted, models.points) + normals * (_CLEARANCE * _pixel(regions)))
    free = ((near == 0) | (near == models.labels[:, None])).all(axis=0)
    fitted, measures = fit_poses(poses, models.points, models.tangents, offsets, evidence, free, models.allowed, False)
    coverage, agreements, roughness, shifts = measures

    cover = ((near[0] != 0) & (near[0] != models.labels[:, None])).mean(axis=1)
    colours = mean_colours(regions.picture, labels)[models.labels]
    first_cover = cover if last.first_cover is None else last.first_cover
    recolouring = colours - (colours if last.colours is None else last.colours)
    confirmed = last.confirmed & (coverage > _MIN_COVERAGE) & (agreements > _MIN_AGREEMENT)
    confirmed &= (shifts < _pixel(regions)) & (np.abs(cover - first_cover) < _MAX_COVER_CHANGE)
    confirmed &= np.square(recolouring).sum(axis=1) < _MAX_COLOUR_CHANGE**2

    edges, brightness = placed(poses, models.points) + normals * offsets, float(regions.table.mean()) / 255
    rows = zip(last.detections, fitted.tolist(), recolouring.tolist(), edges, free, roughness.tolist(), strict=True)
    detections = [
        _measured(*row, brightness) if is_confirmed else row[0]
        for row, is_confirmed in zip(rows, confirmed.tolist(), strict=True)
    ]
    fitted[~confirmed] = last.poses[~confirmed]
    steps = (fitted - last.poses) * (1, 1, 1, 0, 0)
    established = last.established & confirmed
    return TrackedOutlines(
        regions, detections, confirmed, established, models, fitted, steps, free, first_cover, colours
    )


def _located(
    pyramid: FramePyramid, regions: Regions, last: TrackedOutlines, rows: Array
) -> tuple[Array, Array, Array, Array]:
    """Finds the edges of the objects in these rows. Sizes are held, since a neighbour's edge could stretch them.

    Returns the poses from which the edges were last looked up, their offsets and evidence, and the poses that fit them.
    """
    models, pixel, fitted = last.models, _pixel(regions), last.poses + last.steps
    poses, (offsets, evidence) = fitted.copy(), np.zeros((2, *models.points.shape))
    for look in range(_MAX_LOOKS):
        poses[rows] = here = fitted[rows]
        points, tangents = models.points[rows], models.tangents[rows]
        offsets[rows], evidence[rows] = edges = edges_near(
            pyramid, placed(here, points), normals_at(here, tangents), pixel
        )
        fitted[rows], (_, agreements, _, shifts) = fit_poses(
            here, points, tangents, *edges, last.free[rows], models.allowed[rows], True
        )
        lost = (agreements < _MIN_AGREEMENT) & (look < 2 and last.first_cover is not None)
        for row in rows[lost].tolist():
            # The first search takes the expected angle, and the second the angle that the first one led to.
            fitted[row] = _searched(regions, last, row, (fitted if look else poses)[row, 2])
        if not len(rows := rows[lost | (shifts > _SETTLED_SHIFT * pixel)]):
            break
    return poses, offsets, evidence, fitted


def _searched(regions: Regions, last: TrackedOutlines, row: int, angle: float) -> Array:
    """Returns the pose, near its last one and at this angle, at which the working picture best shows the object in this row."""
    models, pose, pixel = last.models, last.poses[[row]], regions.pixel
    pose[0, 2] = angle
    reach = np.clip(2 * np.hypot(*last.steps[:, :2].T).max() / _pixel(regions), *_SEARCH_REACH)
    points, normals = placed(pose, models.points[[row]])[0], normals_at(pose, models.tangents[[row]])[0]
    colour = 255 * np.array(last.detections[row].instance.colour[::-1])
    shift = best_shift(regions.picture, regions.from_frame(points), normals, colour, int(reach))
    pose[0, :2] += shift.real * pixel.real, shift.imag * pixel.imag
    return pose[0]


def _measured(
    last: Detection,
    pose: list[float],
    colour_change: list[float],
    edge: Array,
    free: Array,
    roughness: float,
    brightness: float,
) -> Detection:
    """Returns an object's last detection, with what has been measured in this frame."""
    item, (x, y, angle, width, height) = last.instance, pose
    attributes = {**item.attributes, TABLE_BRIGHTNESS: brightness}
    for name, change in zip(COLOURS, colour_change, strict=True):
        attributes[name] = min(max(attributes[name] + change, 0.0), 1.0)
    area = last.area * width * height / (item.width * item.height)
    item = replace(item, x=x, y=y, angle=angle, width=width, height=height, attributes=attributes)
    if not item.contour and (symmetry := shape_of(item).symmetry(item)) != item.symmetry:
        item = replace(item, symmetry=symmetry)
    return replace(last, instance=item, points=edge, free=free, area=area, noise=CENTRE_NOISE_SHARE * roughness)


def _models(readings: Sequence[Detection], regions: Regions) -> _Models:
    """Returns the models of the detections' shapes."""
    count, labels = len(readings), np.array([found.label for found in readings], np.uint8)
    corners = np.empty((count, 2 * POINTS + 2), complex)
    points, tangents = np.empty((2, count, POINTS), complex)
    for row, item in enumerate(found.instance for found in readings):
        rims = [(rim - item.centre) * np.exp(-1j * item.angle) for rim in geometry.rims(item)]
        outer = rims[0]
        if item.symbol == CIRCLE.symbol:
            along, sides = outer, np.roll(outer, -1) - np.roll(outer, 1)
        else:
            along, sides = spread(outer, polygons.area(outer))
        # A hollow is reached by a slit, and the first corner is repeated to fill the row.
        path = np.concatenate([np.append(rim, rim[0]) for rim in rims])
        corners[row] = _scaled_to_one(np.append(path, [path[0]] * (corners.shape[1] - len(path))), item)
        points[row], tangents[row] = _scaled_to_one(along, item), _scaled_to_one(sides, item)
    # Within a layer the smaller object is put behind, since more of its outline will show that the two overlap.
    order = np.lexsort(([found.area for found in readings], [found.instance.layer for found in readings]))
    allowed = agreement.tolerance(np.sqrt([found.area / np.pi for found in readings]), _pixel(regions))
    others = np.arange(256, dtype=np.uint8)
    others[labels] = 0
    return _Models(labels, corners, points, tangents, order, allowed, cv2.LUT(regions.labels, others))


def _scaled_to_one(points: Array, item: Instance) -> Array:
    return points.real / item.width + points.imag * (1j / item.height)


def _same_shapes(these: Sequence[Detection], those: Sequence[Detection], pixel: float) -> Array:
    """Returns a (these, those) mask of the pairs that have the same symbol, place and size."""
    first, second = (
        np.array([(found.instance.symbol_id, found.instance.centre, found.area**0.5) for found in detections])
        for detections in (these, those)
    )
    differences = np.abs(first[:, None] - second)
    return (differences[..., 0] == 0) & (differences[..., 1:] < _SAME_READING * pixel).all(axis=2)


def _pixel(regions: Regions) -> float:
    """Returns the mean side of a working pixel, in frame pixels."""
    return float((regions.pixel.real * regions.pixel.imag) ** 0.5)
