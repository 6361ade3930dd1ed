"""Cuts the encoder's maps into a region for each object.

One weak spot in a seam would join two objects. So the silhouette is cut wherever there is a hint of
a seam, and pieces are joined again where the seam is weak along its whole length.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit, logit, softmax

from vividnet_ros.capsules.primitive.unet import HOLLOW, REACHING
from vividnet_ros.scene.planar.polygons import Array

MOST_REGIONS = 200
_SEAM_HINT = 0.17
# Two pieces are two objects if the belief in their seam, plus these weights times other signs, reaches the last number.
# The weights are those of a logistic regression on 4,500 seams in the training generator's scenes. The signs are: the
# table showing along the seam; the pieces' difference in colour, up to a limit; the logarithm of the smaller one's
# area; the seam's length for the root of that area; either being round; either being hollow; and both being blobs.
_SIGN_WEIGHTS, _MOST_UNLIKE, _TWO_OBJECTS = np.array([0.96, 0.8, 0.12, -0.23, 0.27, 0.34, -0.4]), 0.4, 1.16
UNLIKE_COLOURS = 0.12
_SMALLEST_CORE = 6
# A piece of fewer working pixels than this is no object, and joins a neighbour.
SMALLEST_REGION = 16
WIDEST_SEAM = 5
_SAMPLES = 200
# The columns of a piece's totals. The first vote is the circle's, and the last the blob's.
_BLOB = 3
_VOTES, _ROUND, _HOLLOW, _REACHING, _CERTAINTY, _COLOUR, _WEIGHT, _AREA = slice(4), 0, 4, 5, 6, slice(7, 10), 10, 11
_OUTWARDS = np.array([1, 1, -1, -1])
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def in_frame(points: Array, pixel: complex) -> Array:
    """The frame's places for points of a working picture whose pixels are this wide and high."""
    return (points.real + 0.5) * pixel.real - 0.5 + 1j * ((points.imag + 0.5) * pixel.imag - 0.5)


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
        return in_frame(points, self.pixel)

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
    numbers = np.zeros(max(count, 256), np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels: Array = cv2.LUT(pieces.astype(np.uint8), numbers) if count <= 256 else numbers.take(pieces)
    for step in range(WIDEST_SEAM):
        if not (unlabelled := solid & (labels == 0)).any():
            break
        cv2.copyTo(cv2.dilate(labels, _NEIGHBOURS if step % 2 else _CROSS), unlabelled.view(np.uint8), labels)
    corner = stats[kept, :2]
    boxes = np.hstack((np.maximum(corner - WIDEST_SEAM, 0), corner + stats[kept, 2:4] + WIDEST_SEAM))
    return labels, boxes, len(large) > MOST_REGIONS


def _means(totals: Array) -> Array:
    return totals / (totals[:, _WEIGHT, None] + 1e-9)


def _joined(labels: Array, silhouette: Array, seam: Array, totals: Array) -> list[list[int]]:
    """The labels that make up each object."""
    areas, means = totals[:, _AREA].copy(), _means(totals)
    higher = cv2.dilate(labels, _CROSS)
    meeting = np.flatnonzero((higher != labels) & (labels > 0))
    if not len(meeting):
        return [[label] for label in np.flatnonzero(areas >= SMALLEST_REGION).tolist()]
    pairs, pair = np.unique(labels.take(meeting).astype(np.intp) * 256 + higher.take(meeting), return_inverse=True)
    belief = np.bincount(pair, expit(seam.take(meeting))) / (lengths := np.bincount(pair))
    first, second, smaller = (
        means[pairs // 256],
        means[pairs % 256],
        np.minimum(areas[pairs // 256], areas[pairs % 256]),
    )
    signs = (
        np.bincount(pair, expit(-silhouette.take(meeting))) / lengths,
        np.minimum(np.linalg.norm((first - second)[:, _COLOUR], axis=1), _MOST_UNLIKE),
        np.log(smaller),
        lengths / np.sqrt(smaller),
        *np.maximum(first, second)[:, [_ROUND, _HOLLOW]].T,
        np.minimum(first, second)[:, _BLOB],
    )
    strengths = (belief + _SIGN_WEIGHTS @ signs) / _TWO_OBJECTS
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
    groups = _joined(pieces, silhouette, seam, totals)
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
