"""Chooses the proposals that are whole objects: not a face of a box, nor a stack of several things.

Each proposal gets a likelihood of being one whole object. The masks that are chosen hardly overlap, and together cover
as many cells as they can, where a cell counts by its mask's likelihood.
"""

import math
from collections.abc import Sequence

import numpy as np

from vividnet_ros.perception.segmenting.everyday.proposals import Proposal, Vote, widened
from vividnet_ros.scene.planar.polygons import Array

# An object needs this quality.
MIN_QUALITY = 0.7
# From this quality on, a mask surely shows some object or part, and not the table.
_GOOD_QUALITY = 0.85
# A mask's merit grows by this much with the logarithm of its area, so that a box comes before its faces and its print.
_AREA_MERIT = 0.2
# Two masks exclude each other if they share this much of the smaller one.
_MAX_SHARED = 0.25
# Two masks are the same from this intersection over union on.
SAME_MASK = 0.8
# The terms of a likelihood's logit, each as its weight and its neutral value. They were set on labelled table tops.
# The votes are how well the masks of the points inside a mask match it, on average.
_VOTES, _QUALITY, _LOG_AREA = (3.5, 0.75), (3.0, 0.9), (0.4, 5.0)
# The logarithm of how many boxes gave the same mask.
_LOG_REPEATS = (0.6, 1.8)
# The table that shows within a mask's convex hull, as a share of the mask. Where two things meet, their outline has
# notches. This is the share's weight, and the range in which it counts.
_NOTCH_WEIGHT, _NOTCH_RANGE = 40.0, (0.025, 0.1)
# A mask's notches are only those of a handle or a cap if another mask with this share of it lacks them.
_BODY_SHARE = 0.8
# The logit that a mask gains if it is a track's, so that a second look does not cut the object another way.
_TRACKED = 1.5
# What each object costs, in cells, if it touches others along a third of its outline or more. This keeps out slivers.
_COST = 15.0


def merit(proposal: Proposal) -> float:
    """Returns a quick score that needs no other proposal."""
    return proposal.quality + _AREA_MERIT * math.log(proposal.area)


def disjoint(ranked: Sequence[Proposal], taken: Array) -> list[Proposal]:
    """Returns the proposals, from the first on, that share little with the `taken` cells and with each other."""
    taken, found = taken.copy(), []
    for proposal in ranked:
        if np.count_nonzero(taken & proposal.cells) < _MAX_SHARED * proposal.area:
            found.append(proposal)
            taken |= proposal.cells
    return found


def objects_among(proposals: Sequence[Proposal], votes: Sequence[Vote], tracked: Sequence[bool]) -> list[Proposal]:
    """Returns the proposals that are the objects, the most valuable first. `tracked` marks those that are a track's."""
    if not proposals:
        return []
    cells = _rows(proposals)
    areas, shared = cells.sum(axis=1), cells @ cells.T
    overlaps = shared / (areas[:, None] + areas - shared)
    covered = np.any(
        [p.fine for p in proposals if p.quality > _GOOD_QUALITY] + [np.zeros_like(proposals[0].fine)], axis=0
    )
    notches = np.array(
        [np.count_nonzero(p.fine_hull & ~p.fine & ~covered) / max(np.count_nonzero(p.fine), 1) for p in proposals]
    )
    bodies = (shared > 0.95 * areas) & (areas >= _BODY_SHARE * areas[:, None])
    terms = (
        (_VOTES, _mean_votes(proposals, cells, votes)),
        (_QUALITY, np.array([p.quality for p in proposals])),
        (_LOG_AREA, np.log(areas)),
        (_LOG_REPEATS, np.log1p((overlaps > SAME_MASK) @ np.array([p.boxed for p in proposals], float))),
    )
    logits = sum(weight * (values - neutral) for (weight, neutral), values in terms) + _TRACKED * np.array(tracked)
    logits -= _NOTCH_WEIGHT * (np.where(bodies, notches, 1).min(axis=1).clip(*_NOTCH_RANGE) - _NOTCH_RANGE[0])
    touching = np.array([covered[widened(p.fine, 3) & ~widened(p.fine, 2)].mean() for p in proposals])
    values = areas / (1 + np.exp(-logits)) - _COST * np.minimum(3 * touching, 1)
    chosen = _packed(values, np.argsort(-values / areas), shared > _MAX_SHARED * np.minimum(areas[:, None], areas))
    return [proposals[index] for index in sorted(chosen, key=lambda index: -values[index])]


def _rows(proposals: Sequence[Proposal]) -> Array:
    return np.array([proposal.cells.ravel() for proposal in proposals], np.float32)


def _mean_votes(proposals: Sequence[Proposal], cells: Array, votes: Sequence[Vote]) -> Array:
    """Returns how well each proposal matches the best mask of each point in it. It starts from one lukewarm vote."""
    total, count, areas = np.full(len(proposals), 0.4), np.ones(len(proposals)), cells.sum(axis=1)
    for cell, masks in votes:
        inside = np.flatnonzero([proposal.cells[cell] for proposal in proposals])
        count[inside] += 1
        if masks and len(inside):
            shared = cells[inside] @ _rows(masks).T
            total[inside] += (shared / (areas[inside, None] + [mask.area for mask in masks] - shared)).max(axis=1)
    return total / count


def _packed(values: Array, order: Array, conflicts: Array) -> list[int]:
    """Solves the weighted set packing by local search: it tries each item in place of those that it conflicts with."""
    useful = order[values[order] > 0]

    def filled(chosen: list[int]) -> list[int]:
        free = useful[~conflicts[chosen].any(axis=0)[useful]]
        while len(free):
            chosen.append(int(free[0]))
            free = free[~conflicts[free[0], free]]
        return chosen

    best = filled([])
    for item in (item for _ in range(2) for item in useful.tolist() if item not in best):
        trial = filled([item, *(other for other in best if not conflicts[item, other])])
        if values[trial].sum() > values[best].sum():
            best = trial
    return best
