"""Cuts clips where the scene is set up anew, so that no fit tries to explain a jump as motion."""

from itertools import pairwise

import numpy as np

from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.properties import DRIVEN

# A body has jumped if it moves by more than this share of its size between two frames, ...
_MIN_JUMP = 0.3
# ... and by this many times as much as between the frames before and the frames after. A body that is struck keeps its
# new speed for longer than one frame.
_MIN_JUMP_RATIO = 5.0
# What jumps far gets a new track, so the scene is also new where more than this share of the tracks are lost for good.
# Fewer may just have been covered.
_MIN_SHARE_LOST = 0.5
# A piece with fewer frames holds no window to fit.
_MIN_FRAMES = 7


def continuous_ranges(clip: Clip) -> list[slice]:
    """Returns the ranges of frames in which no body jumps, and the robot's pusher is neither lowered nor lifted."""
    measured, spans = clip.measured, np.diff(clip.times)[:, None]
    moves = np.nan_to_num(np.abs(np.diff(clip.centres, axis=0)) / [leaf.size for leaf in clip.leaves])
    around = np.pad(moves / spans, ((1, 1), (0, 0)))
    jumps = (moves > _MIN_JUMP) & (moves / spans > _MIN_JUMP_RATIO * np.maximum(around[:-2], around[2:])) & measured[1:]
    lost = measured[:-1] & ~np.logical_or.accumulate(measured[::-1])[::-1][1:]
    replaced = lost.sum(axis=1) > _MIN_SHARE_LOST * measured[:-1].sum(axis=1)
    pushers = measured[:, [DRIVEN in leaf.attributes for leaf in clip.leaves]]
    cuts = 1 + np.flatnonzero(jumps.any(axis=1) | replaced | np.diff(pushers, axis=0).any(axis=1))
    return [slice(*ends) for ends in pairwise((0, *cuts.tolist(), len(clip.times))) if ends[1] - ends[0] >= _MIN_FRAMES]
