"""Finds the surface and the other large, plain areas of a picture, so that few prompts are spent on them."""

from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.perception.segmenting.everyday.edges import Edges
from vividnet_ros.perception.segmenting.everyday.proposals import Prompter, Proposal, convex_hull, widened
from vividnet_ros.scene.planar.polygons import Array

# The most points at which SAM is asked for a background.
_MAX_PROMPTS = 5
# A cell is plain if its edge is weaker than this many grey levels, or than this many times the picture's lower
# quartile, as on wood grain or cloth.
_PLAIN_STEP, _PLAIN_QUARTILES = 14.0, 2.0
# A mask is background if it has more than this share of the picture, or of its outline on the picture's border.
_MAX_OBJECT_AREA, _MAX_OBJECT_BORDER = 0.45, 0.3
# So is one that reaches the border at all, from this share of the picture on, or whose convex hull has the second.
_LARGE_AT_BORDER, _LARGE_HULL = 0.2, 0.35
# A background needs this quality.
_MIN_QUALITY = 0.6
# A background is a surface if its convex hull covers this share of the picture, with the middle counting most. In
# clutter none does, and things are then found anywhere.
_MIN_COVERAGE = 0.3
# Another background is part of the surface if it covers this share of what the best one does.
_SECOND_COVERAGE = 0.6
# The standard deviation of that weighting, as a share of the picture's sides.
_MIDDLE = 0.25


class Background(NamedTuple):
    """The cells that show `bare` background, and those within the outline of the `surface`."""

    bare: Array
    surface: Array


def is_background(proposal: Proposal) -> bool:
    """Returns whether a mask is too large to be an object, or runs too far along the picture's border."""
    share = proposal.area / proposal.cells.size
    if share > _MAX_OBJECT_AREA or proposal.border_share > _MAX_OBJECT_BORDER:
        return True
    return proposal.border_share > 0 and (share > _LARGE_AT_BORDER or convex_hull(proposal.cells).mean() > _LARGE_HULL)


def centrality(shape: tuple[int, int]) -> Array:
    """Returns a weight for each cell, which is 1 in the middle of the picture."""
    rows, columns = (np.exp(-0.5 * (np.linspace(-0.5, 0.5, count) / _MIDDLE) ** 2) for count in shape)
    return np.outer(rows, columns)


def plain_cells(edges: Edges) -> Array:
    return edges.at_cells < max(_PLAIN_STEP, _PLAIN_QUARTILES * edges.grain)


def find_background(prompter: Prompter, edges: Edges, blind: Array) -> Background:
    """Prompts the widest plain areas in turn. `blind` marks the cells that are not to be read."""
    weights, left, found = centrality(prompter.shape), plain_cells(edges) & ~blind, list[Proposal]()
    for _ in range(_MAX_PROMPTS):
        room = cv2.distanceTransform(np.pad(left, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        row, column = divmod(int((room * (0.3 + weights)).argmax()), room.shape[1])
        if room[row, column] < 3:
            break
        (three,) = prompter.at_points([(row, column)])
        large = [each for each in three if is_background(each) and each.quality > _MIN_QUALITY]
        # The largest mask of a table may take in the things on it, and those are not plain.
        best = max(large or three, key=lambda each: each.quality + plain_cells(edges)[each.cells].mean(), default=None)
        if best:
            left &= ~widened(best.cells)
            found += [best] * bool(large)
        cv2.circle(left.view(np.uint8), (column, row), int(room[row, column]), 0, -1)
    hulls = [convex_hull(each.cells) for each in found]
    coverages = [np.average(hull, weights=weights) for hull in hulls]
    least = max(_MIN_COVERAGE, _SECOND_COVERAGE * max(coverages, default=0))
    surfaces = [hull for hull, coverage in zip(hulls, coverages, strict=True) if coverage > least]
    bare = np.any([np.zeros(prompter.shape, bool), *(each.cells for each in found)], axis=0)
    return Background(bare, np.any(surfaces, axis=0) if surfaces else np.ones(prompter.shape, bool))
