"""Cuts the main time-line into clips in which something moves, from which the physics is learnt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from vividnet_ros.memory.clip_cutting import continuous_ranges
from vividnet_ros.memory.storage.reader import ANY, NEWEST_FIRST, MemoryRange, between
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.fixtures import is_lowered_pusher
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid_columns import VECTOR_COLUMNS

# The length of a clip in frames, which is 3 s at 30 Hz. A shorter clip cuts more motions in two, and a longer one
# includes more frames in which nothing moves.
CLIP_FRAMES = 90
# Clips are collected, newest first, until they hold this many frames (two minutes at 30 Hz). This bounds the time that
# learning takes.
MAX_FRAMES = 3600
# How many of the newest observations are searched for motion: about two hours of one camera. This keeps the cost of the
# search independent of the length of the history.
_FRAMES_SEARCHED = 200_000
# A track that is measured in fewer frames of a clip is left out, since it is probably a flicker of detection.
_MIN_SIGHTINGS = 5
# A clip with more primitives than this is left out, since it is probably clutter and would be slow to fit.
_MAX_PRIMITIVES = 120
# The speed above which an instance is moving, in its own sizes per second or in radians per second. A lower value would
# take the jitter of a resting object for motion, and a higher one would miss slow motion.
_MIN_SPEED = 0.3
# A stretch becomes a clip only if something moves in this many of its frames (0.2 s at 30 Hz), so that a few noisy
# frames do not count.
_MIN_MOVING_FRAMES = 6


def clips(store: Store, after_id: int = 0) -> list[Clip]:
    """Returns the newest clips in which something moves after the observation `after_id`, in order of time."""
    found, frames = list[Clip](), 0
    with store.reading():
        for (episode, stretch), (stamp_ns, source) in _moving_stretches(store, after_id).items():
            past = store.past(Observation(stamp_ns=stamp_ns, source=source, episode=episode), CLIP_FRAMES)
            observations = [_ignoring_handled(frame) for frame in past if frame.sequence // CLIP_FRAMES == stretch]
            if pieces := _continuous_clips(observations):
                found += pieces[::-1]
                if (frames := frames + len(observations)) >= MAX_FRAMES:
                    break
    return found[::-1]


def _continuous_clips(frames: Sequence[Observation]) -> list[Clip]:
    """Packs the frames into one clip, or into several if the scene jumps."""
    pack = partial(Clip.of, least_sightings=_MIN_SIGHTINGS, pushers=True)
    if not 0 < len((whole := pack(frames)).leaves) <= _MAX_PRIMITIVES:
        return []
    # Each piece is packed anew, since a track may have passed to another object at the jump.
    pieces = (whole if part == slice(0, len(frames)) else pack(frames[part]) for part in continuous_ranges(whole))
    return [piece for piece in pieces if piece.leaves]


def _ignoring_handled(frame: Observation) -> Observation:
    """Marks objects near an arm or a billiard cue as not measured, so that a push is not learnt as a law.

    Objects near the robot's own pusher stay measured, since its motion explains theirs.
    """
    if not any(NEAR_ARM in leaf.attributes for leaf in frame.leaves()):
        return frame
    pushers = list(filter(is_lowered_pusher, frame.objects))

    def is_handled(root: Instance) -> bool:
        near_arm = any(leaf.attributes.get(NEAR_ARM) for leaf in root.leaves())
        return near_arm and all(geometry.gap(root, pusher) > root.size for pusher in pushers)

    def unmeasured(item: Instance) -> Instance:
        return replace(item, sighting=Sighting.COASTED, parts=tuple(map(unmeasured, item.parts)))

    return replace(frame, objects=tuple(unmeasured(root) if is_handled(root) else root for root in frame.objects))


def _moving_stretches(store: Store, after_id: int) -> dict[tuple[int, int], tuple[int, str]]:
    """Finds the stretches of `CLIP_FRAMES` frames in which something moves, newest first.

    Maps each (episode, index of the stretch) to the stamp and source of the stretch's last frame.
    """
    newest = store.newest(MemoryRange())
    ends = dict[tuple[int, int], tuple[int, str]]()
    moving = Counter[tuple[int, int]]()
    memory_range = MemoryRange(ids=between(ANY, max(after_id, ((newest and newest.id) or 0) - _FRAMES_SEARCHED) + 1))
    with store.reading() as reader:
        for _, load in reader.pieces(memory_range, NEWEST_FIRST):
            table = load()
            columns = (table["episode"], table["sequence"] // CLIP_FRAMES, table["stamp_ns"], table["source"])
            rows = zip(
                *(column[memory_range.frame_mask(table)][::-1].tolist() for column in (*columns, _has_motion(table))),
                strict=True,
            )
            for episode, stretch, stamp_ns, source, moves in rows:
                ends.setdefault((episode, stretch), (stamp_ns, source))
                moving[episode, stretch] += moves
    return {stretch: end for stretch, end in ends.items() if moving[stretch] >= _MIN_MOVING_FRAMES}


def _has_motion(table: ColumnTable) -> Array:
    """Returns a mask of the frames in which some measured instance is moving."""
    areas = table["width"] * table["height"]
    rising = table[VECTOR_COLUMNS["velocity"][2]] if table.has_solids else 0.0
    fast = table["vx"] ** 2 + table["vy"] ** 2 + rising**2 + table["spin"] ** 2 * areas > _MIN_SPEED**2 * areas
    return np.bincount(table.frame_of[fast & (table["sighting"] == Sighting.MEASURED.value)], minlength=len(table)) > 0
