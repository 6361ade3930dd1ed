"""The fields that come from a frame's calendar time and near misses."""

import json
from functools import lru_cache

import numpy as np

from vividnet_ros.scene.clock import FIRST_CALENDAR_STAMP_NS
from vividnet_ros.scene.columns import ColumnTable, objects, seconds
from vividnet_ros.scene.near_miss import NearMiss, near_misses_from_json
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.vocabulary import Vocabulary

# Of an observation, and of an instance. They are not reserved, since users of the first release may have taught
# adjectives of these names.
FRAME_FIELDS, NEAR_MISS_FIELDS = ("clock", "near_misses"), ("nearly", "faults")


@lru_cache(maxsize=64)
def _near_misses(text: str) -> tuple[NearMiss, ...]:
    return near_misses_from_json(json.loads(text or "[]"))


def frame_field(table: ColumnTable, name: str, frames: Array) -> Array:
    """Returns each frame's calendar time or NaN, or its number of near misses."""
    if name == "near_misses":
        return np.array([len(_near_misses(text)) for text in table[name][frames].tolist()], int)
    stamps, offsets = table["stamp_ns"][frames], table["clock_offset_ns"][frames]
    return np.where((offsets != 0) | (stamps >= FIRST_CALENDAR_STAMP_NS), seconds(stamps + offsets), np.nan)


def near_miss_field(table: ColumnTable, name: str, items: Array, vocabulary: Vocabulary) -> Array:
    """Returns the symbol or the faults of the near miss whose first track each item is, or else None."""

    def value(text: str, track: int) -> str | None:
        found = next((each for each in _near_misses(text) if each.tracks[0] == track), None)
        return (vocabulary.current_name(found.symbol) if name == "nearly" else str(found)) if found else None

    texts, tracks = table["near_misses"][table.frame_of[items]].tolist(), table["track"][items].tolist()
    return objects([value(text, track) if text else None for text, track in zip(texts, tracks, strict=True)])
