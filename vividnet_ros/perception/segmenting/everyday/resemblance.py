"""Prompts SAM where the picture's patches resemble a lesson, which finds a known object in clutter."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from vividnet_ros.capsules.appearance.colours import pixel_histograms
from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.capsules.appearance.look import FEATURES, weighted
from vividnet_ros.perception.segmenting.everyday.background import is_background
from vividnet_ros.perception.segmenting.everyday.proposals import Prompter, Proposal, as_cells, box_of, overlap
from vividnet_ros.perception.segmenting.everyday.selection import SAME_MASK
from vividnet_ros.scene.planar.polygons import Array

if TYPE_CHECKING:
    from vividnet_ros.capsules.appearance.models.describer import Describer

# The picture is described as about this many of DINOv2's patches, each of this many pixels a side.
_PATCHES, _PATCH_PIXELS = 768, 14
# A patch's colours are sampled at this many points a side.
_SAMPLES = 3
# The most places that are prompted, however many symbols are known.
MAX_PLACES = 20
# A place is prompted from this resemblance on. It is lower than a match, since a patch is only part of an object.
_MIN_RESEMBLANCE = 0.48
# Each prompt for a symbol makes its next one less urgent by this much, so that other symbols get their turn.
_TURN_COST = 0.03
# Neighbouring patches are boxed together with the best one if they resemble the symbol less by at most this much.
_PATCH_SPREAD = 0.1
# The masks of a place that are described, and the quality that they need.
_MASKS_A_PLACE, _MIN_QUALITY = 2, 0.65
# They also need this many cells. Any speck of the right colour resembles a plain object.
_MIN_AREA = 30


def resembling(
    prompter: Prompter, describer: "Describer", gallery: Gallery, picture: Array, wanted: Array
) -> list[Proposal]:
    """Returns proposals that may be known objects, in the wanted cells."""
    vectors, views = _patch_vectors(describer, picture), gallery.table.vectors
    shape, to_cells = vectors.shape[:2], np.divide(prompter.shape, vectors.shape[:2])
    likeness = weighted(vectors[..., :FEATURES], vectors[..., FEATURES:]).reshape(-1, views.shape[1]) @ views.T
    left, found, handicaps = as_cells(wanted, shape), list[Proposal](), 1.0 * (gallery.table.tags != describer.tag)
    for _ in range(MAX_PLACES):
        urgency = (likeness - handicaps) * left.reshape(-1, 1)
        patch, view = divmod(int(urgency.argmax()), len(views))
        if urgency[patch, view] < _MIN_RESEMBLANCE:
            break
        own, (row, column) = gallery.symbol_ids == gallery.symbol_ids[view], divmod(patch, shape[1])
        similar = (likeness[:, own].max(axis=1) > likeness[patch, view] - _PATCH_SPREAD).reshape(shape)
        labels = cv2.connectedComponents((similar & left).view(np.uint8), connectivity=4)[1]
        area, cell = labels == labels[row, column], (int((row + 0.5) * to_cells[0]), int((column + 0.5) * to_cells[1]))
        by_point = _ranked(prompter.at_points([cell])[0], vectors, views[own])
        boxes = [box_of(area) * np.tile(to_cells[::-1], 2), *(proposal.box for proposal in by_point[:1])]
        prompter.in_boxes(prompter.new_boxes(boxes, len(boxes)))
        there = [p for p in prompter.proposals if p.cells[cell] and p.quality > _MIN_QUALITY and p.area >= _MIN_AREA]
        found += (best := _distinct(_ranked(there, vectors, views[own])))
        left &= ~area & ~as_cells(best[0].cells if best else np.zeros_like(wanted), shape)
        handicaps[own] += _TURN_COST
    return found


def _distinct(ranked: list[Proposal]) -> list[Proposal]:
    """Returns the first few proposals that are not nearly the same mask."""
    found: list[Proposal] = []
    for proposal in ranked:
        if len(found) < _MASKS_A_PLACE and all(overlap(proposal.cells, other.cells) < SAME_MASK for other in found):
            found.append(proposal)
    return found


def _patch_vectors(describer: "Describer", picture: Array) -> Array:
    """Returns each patch's features and colour histogram, side by side, as (h, w, FEATURES + COLOUR_BINS)."""
    scale = (_PATCHES / picture.shape[0] / picture.shape[1]) ** 0.5
    rows, columns = (max(round(scale * side), 1) for side in picture.shape[:2])
    small, samples = (
        cv2.resize(picture, (columns * n, rows * n), interpolation=cv2.INTER_AREA) for n in (_PATCH_PIXELS, _SAMPLES)
    )
    colours = pixel_histograms(samples.reshape(-1, 3)).reshape(rows, _SAMPLES, columns, _SAMPLES, -1).mean(axis=(1, 3))
    return np.dstack((describer.patch_features(small), np.sqrt(colours)))


def _ranked(proposals: list[Proposal], vectors: Array, views: Array) -> list[Proposal]:
    """Sorts those that are no background by how like one of the views their patches are, and by their quality."""

    def score(proposal: Proposal) -> float:
        shares = cv2.resize(proposal.cells.astype(np.float32), vectors.shape[1::-1], interpolation=cv2.INTER_AREA) ** 2
        inside, weights = vectors[shares > 0], shares[shares > 0]
        pooled = weighted(weights @ inside[:, :FEATURES], np.sqrt(weights @ inside[:, FEATURES:] ** 2))
        return float((views @ pooled).max() + 0.1 * proposal.quality)

    return sorted((proposal for proposal in proposals if not is_background(proposal)), key=score, reverse=True)
