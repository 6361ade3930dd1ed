"""Cuts clips where the scene is set up anew, so that no fit tries to explain a jump as motion."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.properties import DRIVEN

# A body has jumped if it moves by more than this share of its size between two frames, ...
_MIN_JUMP = 0.3
# ... and by this many times as much as between the frames before and the frames after. A body that is struck keeps its
# new speed for longer than one frame.
_MIN_JUMP_RATIO = 5.0
# A piece with fewer frames holds no window to fit.
_MIN_FRAMES = 7


def continuous_pieces(clips: Sequence[Clip]) -> list[Clip]:
    """Returns the clips, cut wherever a body jumps, or the robot's pusher is lowered or lifted."""
    pieces = []
    for clip in clips:
        sizes = np.array([leaf.size for leaf in clip.leaves])
        moves = np.nan_to_num(np.abs(np.diff(clip.centres, axis=0)) / sizes) / np.diff(clip.times)[:, None]
        around = np.pad(moves, ((1, 1), (0, 0)))
        jumps = moves * np.diff(clip.times)[:, None] > _MIN_JUMP
        jumps &= (moves > _MIN_JUMP_RATIO * np.maximum(around[:-2], around[2:])) & clip.measured[1:]
        pushers = clip.measured[:, [DRIVEN in leaf.attributes for leaf in clip.leaves]]
        cuts = 1 + np.flatnonzero(jumps.any(axis=1) | np.diff(pushers, axis=0).any(axis=1))
        ranges = pairwise((0, *cuts.tolist(), len(clip.times)))
        pieces += [clip.frames(first, end) for first, end in ranges if end - first >= _MIN_FRAMES]
    return pieces
