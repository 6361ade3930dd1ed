"""Cuts the U-Net's output into one region for each object.

A seam is the line where two objects meet. With a single threshold, one weak spot in a seam would join two objects. So
the silhouette is first over-segmented at every hint of a seam, and the pieces are then merged again wherever the seam
is weak along its whole length.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.special import expit, logit, softmax

from vividnet_ros.capsules.primitive.unet.inputs import HOLLOW, REACHING
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of regions in a frame, a stated limit. It bounds a frame's cost, and keeps labels within a byte.
MAX_REGIONS = 200
# The silhouette is cut where the probability of a seam is above this. It is low because a false cut can be merged
# again, whereas a missed one cannot be made later.
_SEAM_THRESHOLD = 0.17
# The weights of the features that are added to a seam's mean probability, from a logistic regression on 4,500 seams in
# the training generator's scenes. In order: the table showing along the seam; the pieces' difference in colour; the
# logarithm of the smaller piece's area; the seam's length over the root of that area; either piece being round; either
# being hollow; and both being blobs.
_SEAM_FEATURE_WEIGHTS = np.array([0.96, 0.8, 0.12, -0.23, 0.27, 0.34, -0.4])
# The cap on that difference in colour (channels from 0 to 1), so that colour alone cannot split a two-coloured object.
_MAX_COLOUR_FEATURE = 0.4
# Two pieces are separate objects if that sum reaches this. A lower value splits objects such as tees and arrows, and a
# higher one joins objects that touch.
_SPLIT_THRESHOLD = 1.16
# They are also separate if their seam is more likely than not and their colours are this far apart. The sum alone joins
# an object to a patch of paint that it lies on, since such a seam is long. A lower value splits more print off.
_DISTINCT_COLOURS = 0.25
# Two colours differ if they are this far apart, with channels from 0 to 1: about 30 grey levels. A lower value lets
# shading count as another colour, and a higher one confuses similar colours.
MIN_COLOUR_DIFFERENCE = 0.12
# The minimum area of a piece between seams before it is grown, in working pixels. Smaller ones are specks in a seam.
_MIN_CORE_AREA = 6
# The minimum area of a region, in working pixels. Less than 4×4 shows no shape, so it joins a neighbour or is dropped.
MIN_REGION_AREA = 16
# Pieces grow by up to this many working pixels to fill the seams again, and their boxes are padded by as much. With
# fewer, a blurred seam would leave unlabelled gaps.
MAX_SEAM_WIDTH = 5
# The maximum number of pixels sampled for a piece's means. More would add time and hardly change the means.
_MAX_SAMPLES = 200
# The columns of a piece's totals that hold the votes: all four shapes', the circle's and the blob's.
_VOTES, _ROUND, _BLOB = slice(4), 0, 3
# The other columns of a piece's totals.
_HOLLOW, _REACHING, _CERTAINTY, _COLOUR, _WEIGHT, _AREA = 4, 5, 6, slice(7, 10), 10, 11
# Negates a box's right and bottom, so that an element-wise minimum gives the union of boxes.
_BOX_SIGNS = np.array([1, 1, -1, -1])
# The structuring element for a pixel and its eight neighbours.
_SQUARE = np.ones((3, 3), np.uint8)
# The structuring element for a pixel and its four neighbours.
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def in_frame(points: Array, pixel: complex) -> Array:
    """Converts points from working pixels to frame pixels. `pixel` is a working pixel's width + i × height."""
    return (points.real + 0.5) * pixel.real - 0.5 + 1j * ((points.imag + 0.5) * pixel.imag - 0.5)


@dataclass(frozen=True)
class Regions:
    """The R regions that the network found in the working picture. Region i has label i + 1, and the table has 0."""

    picture: Array  # (h, w, 3) BGR
    labels: Array  # (h, w)
    boxes: Array  # (R, 4): left, top, right, bottom, the last two exclusive
    votes: Array  # (R, 4): probabilities of circle, square, triangle and blob
    hollow: Array  # (R,): share of the region that is table seen through it
    reaching: Array  # (R,): probability that it is part of a hand, an arm or a cue
    areas: Array  # (R,): in working pixels
    certainty: Array  # (R,): mean probability that the region is an object
    colours: Array  # (R, 3): mean red, green and blue, 0 to 1
    pixel: complex  # width and height of a working pixel, in the frame's pixels
    truncated: bool  # the frame held too many regions, or too much clutter, for all to be kept
    table: Array = field(default_factory=lambda: np.zeros(3))  # the table's blue, green and red, 0 to 255
    blind: Array | None = None  # (h, w): masked, or out of the camera's view
    surface: Array | None = None  # the work surface's outline in the frame's pixels, where it has an edge
    on_surface: Array | None = None  # (h, w): inside that outline

    @property
    def pixel_side(self) -> float:
        """The mean side of a working pixel, in frame pixels."""
        return float((self.pixel.real * self.pixel.imag) ** 0.5)

    def looks_like_table(self, index: int) -> bool:
        """Returns whether the region's mean colour is close to the table's."""
        return bool(np.linalg.norm(self.colours[index] - self.table[::-1] / 255) < MIN_COLOUR_DIFFERENCE)

    def is_on_surface(self, place: complex) -> bool:
        """Returns whether a place, in frame pixels, is on the work surface."""
        if self.surface is None:
            return True
        return bool(cv2.pointPolygonTest(polygons.as_pairs(self.surface), (place.real, place.imag), False) >= 0)

    def to_frame(self, points: Array) -> Array:
        """Converts points from working pixels to frame pixels."""
        return in_frame(points, self.pixel)

    def from_frame(self, points: Array) -> Array:
        """Converts points from frame pixels to working pixels."""
        return in_frame(points, complex(1 / self.pixel.real, 1 / self.pixel.imag))

    def label_at(self, points: Array, labels: Array | None = None) -> Array:
        """Returns the label at each point, given in frame pixels, or -1 outside the frame and on blind pixels."""
        labels = self.labels if labels is None else labels
        height, width = labels.shape
        x, y = (points.real + 0.5) / self.pixel.real, (points.imag + 0.5) / self.pixel.imag
        places = y.clip(0, height - 1).astype(np.intp), x.clip(0, width - 1).astype(np.intp)
        unseen = (x < 0) | (y < 0) | (x >= width) | (y >= height)
        return np.where(
            unseen if self.blind is None else unseen | self.blind[places], -1, labels[places].astype(np.intp)
        )


def _pieces(solid: Array, seam: Array) -> tuple[Array, Array, bool]:
    """Cuts the silhouette at its seams. Returns the label image, each piece's box, and whether some were left out."""
    cores = (solid & (seam < logit(_SEAM_THRESHOLD))).view(np.uint8)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(cores, connectivity=4, ltype=cv2.CV_16U)
    large = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _MIN_CORE_AREA)
    kept = np.sort(large[np.argsort(-stats[large, cv2.CC_STAT_AREA], kind="stable")[:MAX_REGIONS]])
    numbers = np.zeros(max(count, 256), np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels: Array = cv2.LUT(pieces.astype(np.uint8), numbers) if count <= 256 else numbers.take(pieces)
    # Grow the pieces back over the seams. Alternating the two elements makes the growth roughly circular.
    for step in range(MAX_SEAM_WIDTH):
        if not (unlabelled := solid & (labels == 0)).any():
            break
        cv2.copyTo(cv2.dilate(labels, _SQUARE if step % 2 else _CROSS), unlabelled.view(np.uint8), labels)
    corner = stats[kept, :2]
    boxes = np.hstack((np.maximum(corner - MAX_SEAM_WIDTH, 0), corner + stats[kept, 2:4] + MAX_SEAM_WIDTH))
    return labels, boxes, len(large) > MAX_REGIONS


def _means(totals: Array) -> Array:
    return totals / (totals[:, _WEIGHT, None] + 1e-9)


def _merged_groups(labels: Array, silhouette: Array, seam: Array, totals: Array) -> list[list[int]]:
    """Returns the labels of the pieces that make up each object. Merges at the weakest seam first.

    Two groups merge only if all the seams between them are weak on average. Otherwise one doubtful piece, such as a
    shadow in the corner between two objects, would join them.
    """
    areas, means = totals[:, _AREA].copy(), _means(totals)
    higher = cv2.dilate(labels, _CROSS)
    boundary = np.flatnonzero((higher != labels) & (labels > 0))
    if not len(boundary):
        return [[label] for label in np.flatnonzero(areas >= MIN_REGION_AREA).tolist()]
    # Each pair of touching pieces is coded as one number: 256 times the lower label, plus the higher.
    pairs, pair = np.unique(labels.take(boundary).astype(np.intp) * 256 + higher.take(boundary), return_inverse=True)
    seam_probability = np.bincount(pair, expit(seam.take(boundary))) / (lengths := np.bincount(pair))
    ends = np.array(np.divmod(pairs, 256))
    (first, second), smaller = means[ends], areas[ends].min(axis=0)
    colour_gaps = np.linalg.norm((first - second)[:, _COLOUR], axis=1)
    features = (
        np.bincount(pair, expit(-silhouette.take(boundary))) / lengths,
        np.minimum(colour_gaps, _MAX_COLOUR_FEATURE),
        np.log(smaller),
        lengths / np.sqrt(smaller),
        *np.maximum(first, second)[:, [_ROUND, _HOLLOW]].T,
        np.minimum(first, second)[:, _BLOB],
    )
    strengths = (seam_probability + _SEAM_FEATURE_WEIGHTS @ features) / _SPLIT_THRESHOLD
    strengths += (seam_probability > 0.5) & (colour_gaps > _DISTINCT_COLOURS)
    # Each piece's group is named by the group's lowest label.
    groups, excess = np.arange(len(areas)), (strengths - 1) * lengths
    for index in np.argsort(strengths, kind="stable").tolist():
        a, b = sorted(groups[ends[:, index]].tolist())
        lower, upper = np.sort(groups[ends], axis=0)
        is_weak = strengths[index] < 1 and excess[(lower == a) & (upper == b)].sum() < 0
        if a != b and (is_weak or min(areas[a], areas[b]) < MIN_REGION_AREA):
            groups[groups == b], areas[a], areas[b] = a, areas[a] + areas[b], 0
    return [np.flatnonzero(groups == label).tolist() for label in np.flatnonzero(areas >= MIN_REGION_AREA).tolist()]


def _totals(picture: Array, pieces: Array, silhouette: Array, votes: Array, count: int) -> Array:
    """Returns (count, 12) weighted sums over each piece: six votes, certainty, red, green, blue, weight and area."""
    width = pieces.shape[1]
    covered = np.flatnonzero(pieces.ravel() > 0)
    areas = np.bincount(pieces.take(covered), minlength=count)
    # A large piece is subsampled to save time, and its sums are scaled up again at the end.
    thinning = 1 + areas // _MAX_SAMPLES
    covered = covered[np.arange(len(covered)) % thinning.take(pieces.take(covered)) == 0]
    y, x = np.divmod(covered, width)
    logits = votes.reshape(-1, votes.shape[2]).take((y >> 2) * (width >> 2) + (x >> 2), axis=0).T
    # An outline's pixels are mixed with their surroundings, so they count for little.
    weights = np.where(cv2.morphologyEx(pieces, cv2.MORPH_GRADIENT, _SQUARE).take(covered), 0.05, 1.0)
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
    """Segments the working picture into regions, given the network's output for it.

    `silhouette` and `seam` are (h, w) logits, and `votes` are (h/4, w/4, 7) logits. The rest is as in `Regions`.
    """
    pieces, boxes, truncated = _pieces(silhouette > 0, seam)
    totals = _totals(picture, pieces, silhouette, votes, len(boxes) + 1)
    groups = _merged_groups(pieces, silhouette, seam, totals)
    numbers = np.zeros(256, np.uint8)
    for index, group in enumerate(groups):
        numbers[group] = index + 1
    owners = numbers[1 : len(totals)]
    sums, joined = np.zeros((len(groups) + 1, totals.shape[1])), np.full((len(groups) + 1, 4), 2**15)
    np.add.at(sums, owners, totals[1:])
    np.minimum.at(joined, owners, boxes * _BOX_SIGNS)
    means = _means(sums[1:])
    columns = (means[:, _VOTES], means[:, _HOLLOW], means[:, _REACHING], sums[1:, _AREA], means[:, _CERTAINTY])
    labels = cv2.LUT(pieces, numbers)
    return Regions(picture, labels, joined[1:] * _BOX_SIGNS, *columns, means[:, _COLOUR], pixel, truncated, table)
