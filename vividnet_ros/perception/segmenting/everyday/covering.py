"""Prompts SAM at points until an area is covered by masks, and then again with each likely mask's box."""

import cv2
import numpy as np

from vividnet_ros.perception.segmenting.everyday.background import centrality, is_background
from vividnet_ros.perception.segmenting.everyday.proposals import Prompter, Proposal, widened
from vividnet_ros.perception.segmenting.everyday.selection import merit
from vividnet_ros.scene.planar.polygons import Array

# The most points and boxes in one look, a stated limit. Each takes about a thirtieth of the time of the encoder.
MAX_POINTS, MAX_BOXES = 40, 32
# A place is prompted if it lies this many cells inside what is not yet covered.
_MIN_ROOM = 1.9
# A prompt covers at least the first number of cells around it, and its mask at most the second.
_REACH, _MAX_REACH = 3, 10
# A wider gap than this many cells is no more urgent, so that the picture's middle then comes first.
_ENOUGH_ROOM = 4.0
# The mask that counts as covered: the middle one of the three. The largest may hold a stack, whose other things would
# then get no prompt. The smallest is mostly print.
_PART, _WHOLE = 1, 2
# A mask is prompted again if this share of it is wanted.
_MIN_WANTED = 0.2


def cover(prompter: Prompter, wanted: Array) -> None:
    """Adds proposals for all that lies in the wanted cells."""
    left, weights, first = wanted.copy(), 0.2 + centrality(prompter.shape), len(prompter.proposals)
    rows, columns = np.indices(prompter.shape)
    for _ in range(MAX_POINTS):
        room = cv2.distanceTransform(np.pad(left, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        urgency = (np.minimum(room, _ENOUGH_ROOM) + 0.1 * room) * weights * (room > _MIN_ROOM)
        if not urgency.any():
            break
        row, column = divmod(int(urgency.argmax()), room.shape[1])
        for proposal in prompter.at_points([(row, column)])[0]:
            if proposal.level == _WHOLE:
                left &= ~(proposal.cells & (np.hypot(rows - row, columns - column) < _MAX_REACH))
        cv2.circle(left.view(np.uint8), (column, row), _REACH, 0, -1)
    near = widened(wanted, 2)
    likely = [p for p in prompter.proposals[first:] if p.level != _PART and _lies_in(p, near) and not is_background(p)]
    prompter.in_boxes(prompter.new_boxes([p.box for p in sorted(likely, key=merit, reverse=True)], MAX_BOXES))


def _lies_in(proposal: Proposal, cells: Array) -> bool:
    return bool(cells[proposal.cells].mean() > _MIN_WANTED)
