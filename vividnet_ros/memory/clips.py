"""The main time-line as clips of motion, for physics to learn from."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vividnet_ros.memory.storage.reader import ANY, NEWEST_FIRST, MemoryRange, between
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar.polygons import Array

CLIP_FRAMES = 90
# Learning takes the newest clips, up to this many frames, from about two hours of a camera.
MOST_FRAMES, _FRAMES_SEARCHED = 3600, 200_000
# A track that is measured less often is a flicker, and a frame with more primitives is clutter.
_LEAST_SIGHTINGS, _MOST_PRIMITIVES = 5, 120
# Something moves in a stretch if it has this many sizes, or radians, a second in so many of its frames.
_MOVING, _MOVING_FRAMES = 0.3, 6


def clips(store: Store, after_id: int = 0) -> list[Clip]:
    """The newest clips in which something moves after that observation, the oldest first."""
    found, frames = [], 0
    with store.reading():
        for (episode, stretch), (stamp_ns, source) in _stretches(store, after_id).items():
            past = store.past(Observation(stamp_ns=stamp_ns, source=source, episode=episode), CLIP_FRAMES)
            observations = [_unhandled(frame) for frame in past if frame.sequence // CLIP_FRAMES == stretch]
            clip = Clip.of(observations, least_sightings=_LEAST_SIGHTINGS)
            if 0 < len(clip.leaves) <= _MOST_PRIMITIVES:
                found.append(clip)
                if (frames := frames + len(observations)) >= MOST_FRAMES:
                    break
    return found[::-1]


def _unhandled(frame: Observation) -> Observation:
    """What a hand or a cue may have pushed counts as not measured, so that it teaches no law."""

    def unmeasured(item: Instance) -> Instance:
        return replace(item, sighting=Sighting.COASTED, parts=tuple(map(unmeasured, item.parts)))

    handled = (any(leaf.attributes.get(NEAR_ARM) for leaf in root.leaves()) for root in frame.objects)
    return replace(
        frame,
        objects=tuple(unmeasured(root) if near else root for root, near in zip(frame.objects, handled, strict=True)),
    )


def _stretches(store: Store, after_id: int) -> dict[tuple[int, int], tuple[int, str]]:
    """The stamp and source of the last frame of each episode's stretches of motion, the newest first."""
    newest, ends, moving = (
        store.newest(MemoryRange()),
        dict[tuple[int, int], tuple[int, str]](),
        Counter[tuple[int, int]](),
    )
    reach = MemoryRange(ids=between(ANY, max(after_id, ((newest and newest.id) or 0) - _FRAMES_SEARCHED) + 1))
    with store.reading() as reader:
        for _, load in reader.pieces(reach, NEWEST_FIRST):
            table = load()
            columns = (table["episode"], table["sequence"] // CLIP_FRAMES, table["stamp_ns"], table["source"])
            rows = zip(*(own[reach.frames(table)][::-1].tolist() for own in (*columns, _moves(table))), strict=True)
            for episode, stretch, stamp_ns, source, moves in rows:
                ends.setdefault((episode, stretch), (stamp_ns, source))
                moving[episode, stretch] += moves
    return {stretch: end for stretch, end in ends.items() if moving[stretch] >= _MOVING_FRAMES}


def _moves(table: ColumnTable) -> Array:
    areas = table["width"] * table["height"]
    fast = table["vx"] ** 2 + table["vy"] ** 2 + table["spin"] ** 2 * areas > _MOVING**2 * areas
    return np.bincount(table.frame_of[fast & (table["sighting"] == Sighting.MEASURED.value)], minlength=len(table)) > 0
