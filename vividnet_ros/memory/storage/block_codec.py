"""Packs a run of observations into a block of compressed columns, each of which unpacks on its own.

A block is the length of its header as four little-endian bytes, the header, and the columns. The header is
zlib-compressed JSON: {"format", "frames", "items", "columns": {name: [start, end, step, words]}}. A prediction's
header may also have "contacts", each as [tracks, stamp_ns, x, y, speed] and an optional z.

A column is one zlib stream, of `words` bytes of JSON and then integers. If there is JSON, the integers are indices into
its list. A float is stored as twice its multiple of `step`, plus 1 if it is absent, or with a step of 0 as its 64 bits.
The instances' integers are sorted by track. All are stored as zigzag-coded differences, one byte plane after another.

The header names the columns. A column that a block lacks reads as its field's default, and a column that this version
does not know is skipped. So a new field needs no new format. Only a block that has solids has their columns.
"""

import json
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.formats import JsonFormat, NewerFormatError
from vividnet_ros.memory.storage.column_coding import dictionary_encoded, from_byte_planes, quantised, to_byte_planes
from vividnet_ros.memory.storage.rounding import rounded_vertices, steadied_contours, step_of
from vividnet_ros.scene.columns import (
    ATTRIBUTE_PREFIX,
    CAMERA_COLUMNS,
    FRAME_COLUMNS,
    ITEM_COLUMNS,
    ColumnTable,
    ObservationColumns,
    objects,
)
from vividnet_ros.scene.flattening import flatten, nest
from vividnet_ros.scene.model import Ending, Instance, Kind, Observation, Pinhole, Pose, Sighting
from vividnet_ros.scene.motion.trajectory import Contact
from vividnet_ros.scene.near_miss import near_misses_from_json
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.solid_columns import SHAPE_COLUMN, SOLID_COLUMNS, VECTOR_COLUMNS, VERTICES_COLUMN, solid_from
from vividnet_ros.scene.vocabulary import Vocabulary

# A new version is needed only if the layout or the coding of a column changes.
FORMAT = JsonFormat()
# The limit on an unpacked column, far above any real one, so that damaged bytes cannot fill the memory.
_MAX_COLUMN_BYTES = 256 << 20
# The columns that are passed to `Instance` as they are.
_DIRECT_FIELDS = tuple(name for name in ITEM_COLUMNS if name not in ("parent", "sighting"))
# The type of every column but the attributes'.
_TYPES = FRAME_COLUMNS | ITEM_COLUMNS | SOLID_COLUMNS
# Without these a block means nothing, so they have no default.
_REQUIRED_COLUMNS = ("id", "count", "stamp_ns", "kind", "parent", "symbol", "track")
# The frames' columns that a block has only if some frame has a value.
_OPTIONAL_COLUMNS = ("lens", "near_misses", "clock_offset_ns")
# One frame of one instance, whose columns hold every other default.
_DEFAULTS = ObservationColumns([Observation((Instance(""),))])


class BlockLocation(NamedTuple):
    """Where a block lies in memory. The ids inside the block count from `first_id`."""

    first_id: int = 0
    timeline: int = 0
    episode: int = 0


def pack(observations: Sequence[Observation], rounded: bool = False, contacts: Sequence[Contact] = ()) -> bytes:
    """Packs observations of one time-line and episode into a block. If they have no ids, they get consecutive ones.

    With `rounded`, floats, contours and vertices are stored only as finely as `rounding` says.
    """
    table, streams, columns, start = ObservationColumns(observations), [], {}, 0
    tracks, codes = np.unique(table["track"], return_inverse=True)
    by_track = np.argsort(codes, kind="stable")
    special = {
        "id": table["id"] - table["id"][0] if observations[0].id else np.arange(len(table)),
        "last_seen_ns": _unseen_for(table, table["last_seen_ns"]),
        "contour": steadied_contours(table) if rounded else table["contour"],
    }
    unused = (name for name in _OPTIONAL_COLUMNS if not any(getattr(frame, name) for frame in observations))
    left_out = (*BlockLocation._fields, *unused)
    for name in (
        *(name for name in FRAME_COLUMNS if name not in left_out),
        *ITEM_COLUMNS,
        *(SOLID_COLUMNS if table.has_solids else ()),
        *table.attributes,
    ):
        column, step = special[name] if name in special else table[name], 0.0
        values: list[Any] | None = None
        if name == "track":
            values, column = tracks.tolist(), codes
        elif column.dtype == object:
            values, column = dictionary_encoded(column)
            if rounded and name == VERTICES_COLUMN:
                values = list(map(rounded_vertices, values))
        elif column.dtype == float:
            step, column = quantised(column, step_of(name, observations[0].unit) * rounded)
        json_part = b"" if values is None else json.dumps(values, separators=(",", ":"), default=_as_pair).encode()
        numbers = to_byte_planes(column if name in FRAME_COLUMNS or name == "track" else column[by_track])
        # Numeric columns get run-length coding only. Their noise has no repeats, and a search for them enlarges it.
        compressor = zlib.compressobj(strategy=zlib.Z_RLE if values is None else zlib.Z_DEFAULT_STRATEGY)
        streams.append(compressor.compress(json_part + numbers) + compressor.flush())
        columns[name] = [start, start := start + len(streams[-1]), step, len(json_part)]
    description = {"format": FORMAT.version, "frames": len(table), "items": len(codes), "columns": columns}
    description |= {"contacts": [(*contact, contact.z) for contact in contacts]} if contacts else {}
    header = zlib.compress(json.dumps(description, separators=(",", ":")).encode())
    return b"".join((len(header).to_bytes(4, "little"), header, *streams))


def _as_pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag


def _unseen_for(table: ColumnTable, last_seen_ns: Array) -> Array:
    """Returns how long each instance has been unseen, in nanoseconds. Applied to its result, it gives the stamps back.

    That is nearly always 0 in perceived frames, and so compresses well. Imagined frames count from a stamp of 0.
    """
    return (table["stamp_ns"] * (table["kind"] == Kind.PERCEIVED.value))[table.frame_of] - last_seen_ns


def _decompressed(stream: bytes) -> bytes:
    unpacker = zlib.decompressobj()
    content = unpacker.decompress(stream, _MAX_COLUMN_BYTES)
    if not unpacker.eof:
        raise zlib.error("a stream is cut short")
    return content


class UnreadableError(VividNetError):
    """A block or a tail frame is damaged, or of a newer format. `last_id` is its key, or 0 if it is not stored."""

    def __init__(self, message: str, last_id: int) -> None:
        super().__init__(message, Status.FAILED)
        self.last_id = last_id


@contextmanager
def decoding(origin: str, last_id: int) -> Iterator[None]:
    """Turns the errors that bad bytes cause into an `UnreadableError` that names their `origin`."""
    try:
        yield
    except UnreadableError:
        raise
    except NewerFormatError as error:
        raise UnreadableError(str(error), last_id) from error
    except (VividNetError, zlib.error, ValueError, LookupError, TypeError) as error:
        raise UnreadableError(f"{origin} is corrupt: {error}", last_id) from error


def _copied(item: Instance) -> Instance:
    """Returns the instance with attributes that a caller may change without changing the original's."""
    return replace(item, attributes=dict(item.attributes), parts=tuple(map(_copied, item.parts)))


def _normalised(solid: Solid) -> Solid:
    """Returns the solid with its rounded quaternion scaled back to length 1."""
    (x, y, z, w), length = solid.orientation, math.hypot(*solid.orientation) or 1.0
    return replace(solid, orientation=(x / length, y / length, z / length, w / length))


class Block(ColumnTable):
    """A `ColumnTable` over the bytes that `pack` made, with symbols and attributes under their current names.

    `origin` says in an error where the block came from, and `last_id` is its key if it is stored.
    """

    # The last block of one frame that was decoded. A planner starts many predictions from it, and each loads it anew.
    _last_decoded: ClassVar[tuple[object, Observation] | None] = None

    def __init__(
        self, data: bytes, location: BlockLocation, vocabulary: Vocabulary, origin: str, last_id: int = 0
    ) -> None:
        super().__init__()
        self.location, self._vocabulary, self._decoding = location, vocabulary, partial(decoding, origin, last_id)
        self._last_observation: tuple[int, Observation] | None = None
        with self._decoding():
            end = 4 + int.from_bytes(data[:4], "little")
            self._header, self._data = FORMAT.migrated(json.loads(_decompressed(data[4:end])), origin), data[end:]
            self._attributes = [name for name in self._header["columns"] if name.startswith(ATTRIBUTE_PREFIX)]

    @cached_property
    def has_solids(self) -> bool:
        return SHAPE_COLUMN in self._header["columns"]

    def check(self) -> None:
        """Unpacks every column, and raises an `UnreadableError` if any is damaged."""
        for name in (*FRAME_COLUMNS, *ITEM_COLUMNS, *(SOLID_COLUMNS if self.has_solids else ()), *self._attributes):
            self._stored(name)
        with self._decoding():
            if not len(self) or self.starts[-1] != self._header["items"]:
                raise ValueError("its frames do not add up")

    def contacts(self) -> list[Contact]:
        """Returns the contacts of the prediction that the block holds."""
        with self._decoding():
            return [Contact.of((a, b), *rest) for (a, b), *rest in self._header.get("contacts", ())]

    def shrink(self) -> None:
        super().shrink()
        for name in ("_tracks", "_places", "frame_of"):
            vars(self).pop(name, None)

    def observation(self, frame: int) -> Observation:
        if not (self._last_observation and self._last_observation[0] == frame):
            self._last_observation = frame, self._vocabulary.current(self.as_stored(frame))
        return self._last_observation[1]

    def instance(self, item: int) -> Instance:
        frame = int(self.frame_of[item])
        return flatten(self.observation(frame).objects)[item - self.starts[frame]][1]

    def as_stored(self, frame: int) -> Observation:
        """Returns one frame with the names that it was stored under."""
        if len(self) > 1:
            with self._decoding():
                return self._decoded(frame)
        key, last = (self._data, self._header, self.location), Block._last_decoded
        if not last or last[0] != key:
            with self._decoding():
                Block._last_decoded = last = key, self._decoded(frame)
        return replace(last[1], objects=tuple(map(_copied, last[1].objects)))

    def _decoded(self, frame: int) -> Observation:
        rows = slice(self.starts[frame], self.starts[frame + 1])
        frame_fields = {
            name: self._stored(name)[frame : frame + 1].tolist()[0] for name in FRAME_COLUMNS if name != "count"
        }
        parents, sightings, *columns = (
            self._stored(name)[rows].tolist() for name in ("parent", "sighting", *_DIRECT_FIELDS)
        )
        attributes = [(name[1:], self._stored(name)[rows].tolist()) for name in self._attributes]
        solids = self._solids(rows) if self.has_solids else [None] * len(parents)
        items = [
            Instance(
                **dict(zip(_DIRECT_FIELDS, fields, strict=True)),
                sighting=Sighting(sightings[row]),
                attributes={name: values[row] for name, values in attributes if values[row] == values[row]},
                solid=solids[row],
            )
            for row, fields in enumerate(zip(*columns, strict=True))
        ]
        converted: dict[str, Any] = {
            "objects": nest(list(zip(parents, items, strict=True))),
            "camera": Pose(*map(frame_fields.pop, CAMERA_COLUMNS)),
            "kind": Kind(frame_fields["kind"]),
            "truncated": bool(frame_fields["truncated"]),
            "ended": tuple((track, Ending(reason)) for track, reason in json.loads(frame_fields["ended"] or "[]")),
            "lens": Pinhole(*json.loads(frame_fields["lens"])) if frame_fields["lens"] else None,
            "near_misses": near_misses_from_json(json.loads(frame_fields["near_misses"] or "[]")),
        }
        return Observation(**frame_fields | converted)

    def _solids(self, rows: slice) -> list[Solid | None]:
        """Returns the solid of each of these instances, or None for a flat one."""
        values = zip(*(self._stored(name)[rows].tolist() for name in SOLID_COLUMNS), strict=True)
        solids = [solid_from(shape, vertices, numbers) if shape else None for shape, vertices, *numbers in values]
        is_rounded = self._header["columns"][VECTOR_COLUMNS["orientation"][0]][2] > 0
        return [solid and _normalised(solid) for solid in solids] if is_rounded else solids

    def _column(self, name: str) -> Array:
        """Returns a column with the renames of symbols and attributes applied."""
        vocabulary = self._vocabulary
        if name == "symbol" and vocabulary.new_symbols:
            symbols = self._stored(name).copy()
            for (number, old), new in vocabulary.new_symbols.items():
                if len(rows := np.flatnonzero(self._stored("symbol_id") == number)):
                    symbols[rows[self._stored(name)[rows] == old]] = new
            return symbols
        if not name.startswith(ATTRIBUTE_PREFIX):
            return self._stored(name)
        # What an attribute's stored name now means depends on the revision of the knowledge in each frame.
        column, revisions = np.full(self._header["items"], np.nan), self["knowledge_revision"]
        for old in self._attributes:
            if vocabulary.new_attributes:
                matching = [
                    revision
                    for revision in set(revisions.tolist())
                    if vocabulary.attribute(old[1:], revision) == name[1:]
                ]
                column = (
                    np.where(np.isin(revisions, matching)[self.frame_of], self._stored(old), column)
                    if matching
                    else column
                )
            elif old == name:
                return self._stored(name)
        return column

    def _stored(self, name: str) -> Array:
        """Returns a column with no renames applied. It is cached under its name with a leading space."""
        if (key := f" {name}") not in self._columns:
            with self._decoding():
                self._columns[key] = self._unpacked(name)
        return self._columns[key]

    def _unpacked(self, name: str) -> Array:
        """Decodes a column to its type, with its rows in the order of the frames."""
        if name in BlockLocation._fields:
            return np.full(self._header["frames"], getattr(self.location, name), np.int64)
        if name not in self._header["columns"] and name not in _REQUIRED_COLUMNS:
            return np.repeat(_DEFAULTS[name], self._header["frames" if name in FRAME_COLUMNS else "items"])
        if name == "track":
            return np.array(self._tracks[0], np.int64)[self._tracks[1]]
        values, numbers = self._read(name)
        if name not in FRAME_COLUMNS:
            numbers = numbers[self._places]
        if name == VERTICES_COLUMN:
            return objects([tuple(map(tuple, vertices)) for vertices in values])[numbers]
        if (kind := _TYPES.get(name, float)) is object:
            return objects(
                [value if isinstance(value, str) else tuple(complex(*p) for p in value) for value in values]
            )[numbers]
        if kind is float:
            step = self._header["columns"][name][2]
            if not step:
                return numbers.view(float)
            column = numbers * (step / 2)
            if np.bitwise_or.reduce(numbers) & 1:
                column[numbers & 1 == 1] = np.nan
            return column
        if name == "last_seen_ns":
            return _unseen_for(self, numbers)
        return numbers + self.location.first_id if name == "id" else numbers

    def _read(self, name: str) -> tuple[Any, Array]:
        """Returns a column's JSON list, or None if it has none, and its integers in their stored order."""
        start, end, _, json_bytes = self._header["columns"][name]
        content = _decompressed(self._data[start:end])
        count = self._header["frames" if name in FRAME_COLUMNS else "items"]
        return json.loads(content[:json_bytes]) if json_bytes else None, from_byte_planes(content[json_bytes:], count)

    @cached_property
    def _tracks(self) -> tuple[Any, Array]:
        """The distinct tracks, and each instance's index into them."""
        return self._read("track")

    @cached_property
    def _places(self) -> Array:
        """Each instance's row in the stored columns, which are sorted by track."""
        tracks, codes = self._tracks
        positions = np.empty_like(codes)
        # Short integers sort in linear time.
        positions[np.argsort(codes.astype(np.min_scalar_type(len(tracks))), kind="stable")] = np.arange(len(codes))
        return positions
