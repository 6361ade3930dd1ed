"""Cuts the encoder's maps into a region for each object.

One weak spot in a seam would join two objects. So the silhouette is cut wherever there is a hint of
a seam, and pieces are joined again where the seam is weak along its whole length.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit, logit, softmax

from vividnet_ros.capsules.unet import HOLLOW, REACHING
from vividnet_ros.scene.polygons import Array

MOST_REGIONS = 200
_SEAM_HINT = 0.2
# The belief that a seam needs: between unlike colours or hollows, beside a disc, along a line that may be print,
# and where nothing shows, as across a tee.
_UNLIKE_SEAM, _ROUND_SEAM, _LINED_SEAM, _UNSEEN_SEAM = 0.4, 0.3, 0.5, 0.65
UNLIKE_COLOURS = 0.12
_EDGE_LEVELS = 20
# A seam of this many pixels, for each root of a piece's area, goes most of the way round it.
_ENCLOSED = 2.8
_SMALLEST_CORE = 6
# A piece of fewer working pixels than this is no object, and joins a neighbour.
SMALLEST_REGION = 16
_WIDEST_SEAM = 5
_SAMPLES = 200
# The columns of a piece's totals. The first vote is the circle's.
_VOTES, _ROUND, _HOLLOW, _REACHING, _CERTAINTY, _COLOUR, _WEIGHT, _AREA = slice(4), 0, 4, 5, 6, slice(7, 10), 10, 11
_OUTWARDS = np.array([1, 1, -1, -1])
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Regions:
    """What the network found, at the working size. Region i has label i + 1, and the table has 0."""

    picture: Array  # (h, w, 3) BGR
    labels: Array  # (h, w)
    boxes: Array  # (R, 4): left, top, right, bottom, the last two exclusive
    votes: Array  # (R, 4): belief in circle, square, triangle and blob
    hollow: Array  # (R,): share of the region that is table seen through it
    reaching: Array  # (R,): belief that it is part of a hand, an arm or a cue
    areas: Array  # (R,): in working pixels
    certainty: Array  # (R,): mean belief that the region is an object
    colours: Array  # (R, 3): mean red, green and blue, 0 to 1
    pixel: complex  # width and height of a working pixel, in the frame's pixels
    truncated: bool
    table: Array = field(default_factory=lambda: np.zeros(3))  # its blue, green and red, 0 to 255
    blind: Array | None = None  # (h, w): masked, or out of the camera's view
    surface: Array | None = None  # the work surface's outline in the frame's pixels, where it has an edge
    on_surface: Array | None = None  # (h, w): inside that outline

    def looks_like_table(self, index: int) -> bool:
        return bool(np.linalg.norm(self.colours[index] - self.table[::-1] / 255) < UNLIKE_COLOURS)

    def to_frame(self, points: Array) -> Array:
        return (points.real + 0.5) * self.pixel.real - 0.5 + 1j * ((points.imag + 0.5) * self.pixel.imag - 0.5)

    def label_at(self, points: Array, labels: Array | None = None) -> Array:
        """The label under each of the frame's points, or -1 where it shows nothing."""
        labels = self.labels if labels is None else labels
        height, width = labels.shape
        x, y = (points.real + 0.5) / self.pixel.real, (points.imag + 0.5) / self.pixel.imag
        places = y.clip(0, height - 1).astype(np.intp), x.clip(0, width - 1).astype(np.intp)
        unseen = (x < 0) | (y < 0) | (x >= width) | (y >= height)
        return np.where(
            unseen if self.blind is None else unseen | self.blind[places], -1, labels[places].astype(np.intp)
        )


def _pieces(solid: Array, seam: Array) -> tuple[Array, Array, bool]:
    """Labels that fill the silhouette, each label's box, and whether there were too many."""
    cores = (solid & (seam < logit(_SEAM_HINT))).view(np.uint8)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(cores, connectivity=4, ltype=cv2.CV_16U)
    large = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _SMALLEST_CORE)
    kept = np.sort(large[np.argsort(-stats[large, cv2.CC_STAT_AREA], kind="stable")[:MOST_REGIONS]])
    numbers = np.zeros(count, np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels: Array = numbers.take(pieces)
    for step in range(_WIDEST_SEAM):
        cv2.copyTo(
            cv2.dilate(labels, _NEIGHBOURS if step % 2 else _CROSS), (solid & (labels == 0)).view(np.uint8), labels
        )
    corner = stats[kept, :2]
    boxes = np.hstack((np.maximum(corner - _WIDEST_SEAM, 0), corner + stats[kept, 2:4] + _WIDEST_SEAM))
    return labels, boxes, len(large) > MOST_REGIONS


def _edge_shows(picture: Array, labels: Array, places: Array) -> Array:
    """Whether the colour changes close to each of these pixels: 1 or 0, or NaN on the outline, where it always does."""
    inner = cv2.erode(labels, _NEIGHBOURS) > 0
    y, x = np.divmod(places, labels.shape[1])
    rows = np.clip(y + np.array([[-2], [2], [0], [0], [-1], [1], [0], [0]]), 0, labels.shape[0] - 1)
    columns = np.clip(x + np.array([[0], [0], [-2], [2], [0], [0], [-1], [1]]), 0, labels.shape[1] - 1)
    change = np.abs(picture[rows, columns].astype(np.int16) - picture[y, x]).max(axis=2)
    return np.where(inner[y, x], (change * inner[rows, columns]).max(axis=0) > _EDGE_LEVELS, np.nan)


def _means(totals: Array) -> Array:
    return totals / (totals[:, _WEIGHT, None] + 1e-9)


def _joined(picture: Array, labels: Array, seam: Array, totals: Array) -> list[list[int]]:
    """The labels that make up each object."""
    areas, means = totals[:, _AREA].copy(), _means(totals)
    higher = cv2.dilate(labels, _CROSS)
    meeting = np.flatnonzero((higher != labels) & (labels > 0))
    if not len(meeting):
        return [[label] for label in np.flatnonzero(areas >= SMALLEST_REGION).tolist()]
    pairs, pair = np.unique(labels.take(meeting).astype(np.intp) * 256 + higher.take(meeting), return_inverse=True)
    belief = np.bincount(pair, expit(seam.take(meeting))) / np.bincount(pair)
    edges = _edge_shows(picture, labels, meeting)
    shown = np.bincount(pair, edges == 1) >= np.bincount(pair, edges == 0)
    first, second = means[pairs // 256], means[pairs % 256]
    discs, hollows = np.maximum(first, second)[:, _ROUND] > 0.5, np.maximum(first, second)[:, _HOLLOW] > 0.25
    unlike = np.linalg.norm((first - second)[:, _COLOUR], axis=1) > UNLIKE_COLOURS
    # The inside of a rim is an edge too, and would make a piece of the hollow.
    enclosed = np.bincount(pair) > _ENCLOSED * np.sqrt(np.minimum(areas[pairs // 256], areas[pairs % 256]))
    cases = [enclosed, shown & (unlike | hollows), discs, shown]
    strengths = belief / np.select(cases, [_UNSEEN_SEAM, _UNLIKE_SEAM, _ROUND_SEAM, _LINED_SEAM], _UNSEEN_SEAM)
    groups = DisjointSet(range(1, len(areas)))
    for strength, code in sorted(zip(strengths.tolist(), pairs.tolist(), strict=True)):
        a, b = divmod(code, 256)
        if strength < 1 or min(areas[groups[a]], areas[groups[b]]) < SMALLEST_REGION:
            total = areas[groups[a]] + areas[groups[b]]
            if groups.merge(a, b):
                areas[groups[a]] = total
    return [sorted(group) for group in groups.subsets() if areas[groups[min(group)]] >= SMALLEST_REGION]


def _totals(picture: Array, pieces: Array, silhouette: Array, votes: Array, count: int) -> Array:
    """(count, 12) sums over each piece: six votes, certainty, red, green, blue, weight and area."""
    width = pieces.shape[1]
    covered = np.flatnonzero(pieces.ravel() > 0)
    areas = np.bincount(pieces.take(covered), minlength=count)
    # A large piece is sampled thinly, since its every pixel would add only time.
    thinning = 1 + areas // _SAMPLES
    covered = covered[np.arange(len(covered)) % thinning.take(pieces.take(covered)) == 0]
    y, x = np.divmod(covered, width)
    logits = votes.reshape(-1, votes.shape[2]).take((y >> 2) * (width >> 2) + (x >> 2), axis=0).T
    # An outline's pixels are mixed with their surroundings, so they count for little.
    weights = np.where(cv2.morphologyEx(pieces, cv2.MORPH_GRADIENT, _NEIGHBOURS).take(covered), 0.05, 1.0)
    colours = picture.reshape(-1, 3).take(covered, axis=0).T[::-1] / 255
    columns = (
        *softmax(np.ascontiguousarray(logits[:4]), axis=0),
        *expit(logits[[HOLLOW, REACHING]]),
        expit(silhouette.take(covered)),
        *colours,
        1,
    )
    owner = pieces.take(covered).astype(np.intp)
    return np.stack([*(np.bincount(owner, column * weights, count) * thinning for column in columns), areas], axis=1)


def cut(picture: Array, silhouette: Array, seam: Array, votes: Array, pixel: complex, table: Array) -> Regions:
    """`silhouette` and `seam` are (h, w) logits, and `votes` are the network's (h/4, w/4, 7)."""
    pieces, boxes, truncated = _pieces(silhouette > 0, seam)
    totals = _totals(picture, pieces, silhouette, votes, len(boxes) + 1)
    groups = _joined(picture, pieces, seam, totals)
    numbers = np.zeros(256, np.uint8)
    for index, group in enumerate(groups):
        numbers[group] = index + 1
    owners = numbers[1 : len(totals)]
    sums, joined = np.zeros((len(groups) + 1, totals.shape[1])), np.full((len(groups) + 1, 4), 2**15)
    np.add.at(sums, owners, totals[1:])
    np.minimum.at(joined, owners, boxes * _OUTWARDS)
    means = _means(sums[1:])
    columns = (means[:, _VOTES], means[:, _HOLLOW], means[:, _REACHING], sums[1:, _AREA], means[:, _CERTAINTY])
    labels = cv2.LUT(pieces, numbers)
    return Regions(picture, labels, joined[1:] * _OUTWARDS, *columns, means[:, _COLOUR], pixel, truncated, table)
