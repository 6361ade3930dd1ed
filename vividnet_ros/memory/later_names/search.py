"""Searches stored frames for one symbol, by parsing a few frames for each arrangement that might be it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.memory.later_names.named_table import roots_of
from vividnet_ros.scene.columns import ATTRIBUTE_PREFIX, ColumnTable
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.model import COLOURS, METRES, NANOSECONDS, PIXEL, Instance, Observation, Sighting
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import to_picture

# The memory node loads the capsules only if it has to search.
if TYPE_CHECKING:
    from vividnet_ros.capsules.semantic.network import CapsuleNetwork

# A primitive may be a lesson's if its size is within this logarithm, and its colour within this distance in RGB.
_LOG_SIZE, _COLOUR = 0.47, 0.3
# Frames are tried at least this often, in nanoseconds.
_EVERY_NS = NANOSECONDS // 2
# Parts lie as they did in a frame that was tried while each is within this share of the smallest one's size.
_SAME_PLACE = 0.3
# A primitive may be a part if it is within this share of its size of that part's place.
_MAX_SHIFT = 0.5


class Candidates:
    """The rows of a table that are like a primitive of a lesson, and the frames that have one for each primitive."""

    def __init__(self, table: ColumnTable, lesson: Lesson, allowed: Array) -> None:
        self._table, self._leaves = table, [leaf for part in lesson.parts for leaf in part.leaves()]
        self._sizes, centres = (np.array([getattr(leaf, name) for leaf in self._leaves]) for name in ("size", "centre"))
        self._arms = centres - centres[self._sizes.argmax()]
        parents = (table["parent"] + np.array(table.starts)[table.frame_of])[table["parent"] >= 0]
        rows = np.flatnonzero(allowed & (np.bincount(parents, minlength=len(allowed)) == 0))
        in_metres = table["unit"] == METRES
        self._pixels = np.where(in_metres, np.where(table["resolution"] > 0, table["resolution"], PIXEL[METRES]), 1.0)
        alike = self._alike(rows)
        self._rows, self._like = rows[alike.any(axis=1)], alike[alike.any(axis=1)]

    def frames(self, free: Array, tried: set[object]) -> Iterator[tuple[int, Array]]:
        """Yields each frame that is worth parsing, with the rows to parse. `free` may change between two of them."""
        table, frames = self._table, self._table.frame_of[self._rows]
        present = np.zeros((len(table), len(self._leaves)), bool)
        for slot in range(len(self._leaves)):
            present[frames[self._like[:, slot]], slot] = True
        if not (complete := present.all(axis=1)).any():
            return
        seen = complete[frames] & (table["sighting"][self._rows] == Sighting.MEASURED.value)
        rows, like, frames, roots = self._rows[seen], self._like[seen], frames[seen], roots_of(table)
        # Each track's clearest frame comes first, so that an object is found as a whole.
        by_clearness = np.argsort(-table["visible"][rows], kind="stable")
        clearest = frames[by_clearness[np.unique(table["track"][rows[by_clearness]], return_index=True)[1]]]
        regular = frames[np.unique(table["stamp_ns"][frames] // _EVERY_NS, return_index=True)[1]]
        for frame in dict.fromkeys((*clearest.tolist(), *regular.tolist())):
            here = np.arange(*np.searchsorted(frames, (frame, frame + 1)))
            here = here[free[roots[rows[here]]]]
            if len(here) >= len(self._leaves) and len(new := self._untried(rows[here], like[here], frame, tried)):
                yield frame, new

    def _alike(self, rows: Array) -> Array:
        """Returns a (rows, lesson's primitives) mask."""
        table, leaves = self._table, self._leaves
        if leaves[0].look and len(leaves) == 1:
            return (table["look"][rows] != "")[:, None]
        sizes = np.sqrt(table["width"][rows] * table["height"][rows]) / self._pixels[table.frame_of[rows]]
        # A solid's footprint changes when it is turned over.
        alike = (np.abs(np.log(sizes[:, None] / self._sizes)) < _LOG_SIZE) | bool(leaves[0].solid)
        colours = np.column_stack([table[ATTRIBUTE_PREFIX + name][rows] for name in COLOURS])
        gaps = sum((colours[:, [axis]] - [leaf.colour[axis] for leaf in leaves]) ** 2 for axis in range(3))
        return alike & np.logical_or(gaps < _COLOUR**2, [leaf.is_mark or bool(leaf.look) for leaf in leaves])

    def _untried(self, rows: Array, like: Array, frame: int, tried: set[object]) -> Array:
        """Returns those of a frame's rows that are close enough to make the object, and have not been tried so."""
        table, leaves = self._table, self._leaves
        tracks = table["track"][rows].tolist()
        if len(leaves) == 1:
            keys = list(
                zip(tracks, table["symbol"][rows], table["look"][rows], table["visible"][rows] == 1, strict=True)
            )
            new = [key not in tried for key in keys]
            tried.update(keys)
            return rows[new]
        places, found = (table["x"][rows] + 1j * table["y"][rows]) / self._pixels[frame], np.zeros(len(rows), bool)
        for members in self._arrangements(places, like):
            apart = np.abs(places[members, None] - places[members]) // (_SAME_PLACE * self._sizes.min())
            is_clear = table["visible"][rows[members]].min() == 1
            key = table["track"][rows[members]].tobytes(), apart.tobytes(), is_clear
            found |= members & (key not in tried)
            tried.add(key)
        return rows[found]

    def _arrangements(self, places: Array, like: Array) -> Iterator[Array]:
        """Yields a mask of the places for each way in which they lie roughly as the lesson's primitives do."""
        anchor, sizes, arms = self._sizes.argmax(), self._sizes, self._arms
        far = np.abs(arms).argmax()
        for place in places[like[:, anchor]].tolist():
            # A solid may have been turned over, and parts that share a centre give no heading.
            if self._leaves[0].solid or abs(arms[far]) < _SAME_PLACE * sizes[anchor]:
                poses = [np.abs(places - place)[:, None] < np.abs(arms).max() * math.exp(_LOG_SIZE) + sizes[anchor]]
            else:
                turns = ((places[like[:, far]] - place) / arms[far]).tolist()
                sized = (turn for turn in turns if turn and abs(math.log(abs(turn))) < _LOG_SIZE)
                poses = [np.abs(places[:, None] - place - turn * arms) < _MAX_SHIFT * sizes for turn in sized]
            for near in (like & pose for pose in poses):
                if near.any(axis=0).all() and (members := near.any(axis=1)).sum() >= len(sizes):
                    yield members


def wholes_among(
    network: "CapsuleNetwork", symbol_id: int, scene: Observation, tracks: Sequence[int]
) -> list[Instance]:
    """Returns the symbol's instances that these primitives make. Their parts are the scene's objects, by size."""
    deadline.left()
    scene, to_pixels, found = without_fixtures(scene), to_picture(scene), []
    leaves = [to_pixels.instance(leaf) for leaf in scene.leaves() if leaf.track in tracks]
    for item in (item for root in network.parse_again(leaves) for item in root.walk() if item.symbol_id == symbol_id):
        own = {leaf.track for leaf in item.leaves()}
        parts = [root for root in scene.objects if own & {leaf.track for leaf in root.leaves()}]
        inside = [each for part in parts for each in part.walk() if each.sighting is not Sighting.FILLED]
        if all(each.symbol_id != symbol_id and (each.parts or each.is_mark or each.track in own) for each in inside):
            largest_first = tuple(sorted(parts, key=lambda part: -part.size))
            found.append(replace(to_pixels.inverse.instance(item), parts=largest_first))
    return found
