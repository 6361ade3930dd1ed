"""The services' replies."""

import array
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

from vividnet_ros import msg, srv
from vividnet_ros.errors import Status
from vividnet_ros.expressions.tree import Value
from vividnet_ros.memory.result import Group, Result, Row
from vividnet_ros.ros.conversions import scenes

# Each type's place is its constant's value in Column. An absent value is `...`.
_TYPES = (float, int, bool, str, type(None), EllipsisType)


def _to_column(name: str, values: Sequence[Value | EllipsisType]) -> Any:
    types = [msg.Column.NUMBER if isinstance(value, float) else _TYPES.index(type(value)) for value in values]
    return msg.Column(
        name=name,
        types=array.array("B", types),
        numbers=array.array("d", [value if isinstance(value, int | float) else 0 for value in values]),
        texts=[value if isinstance(value, str) else "" for value in values] if msg.Column.TEXT in types else [],
    )


def _from_column(column: Any) -> list[Any]:
    def value(index: int, kind: int) -> Any:
        if kind == msg.Column.TEXT:
            return column.texts[index]
        return (float, int, bool)[kind](column.numbers[index]) if kind < msg.Column.TEXT else _TYPES[kind]()

    return [value(index, kind) for index, kind in enumerate(column.types)]


def outcome(result: Result) -> dict[str, Any]:
    """The fields that every query's reply has."""
    cut = {"status": int(Status.TRUNCATED), "message": f"only the first {len(result.rows)} rows are listed"}
    origin = {"origin_id": result.origin_id or 0, "origin_stamp": scenes.to_time(result.origin_stamp_ns)}
    return origin | cut if result.truncated else origin


def to_frames(frames: Sequence[bytes]) -> list[Any]:
    return [scenes.to_image(frame, "png") for frame in frames]


def to_replay_reply(result: Result) -> Any:
    names = dict.fromkeys(name for row in result.rows for name in row)
    follows: list[list[int]] = [[] for _ in result.groups]
    for earlier, later in result.links:
        follows[later].append(earlier)
    return srv.Replay.Response(
        **outcome(result),
        observations=[scenes.to_observation(observation) for observation in result.observations],
        columns=[_to_column(name, [row.get(name, ...) for row in result.rows]) for name in names],
        groups=[
            msg.Group(key=_to_column("", group.key), rows=list(group.rows), follows=earlier)
            for group, earlier in zip(result.groups, follows, strict=True)
        ],
        frames=to_frames(result.frames),
    )


def from_replay_reply(reply: Any) -> Result:
    names = [column.name for column in reply.columns]
    rows: list[Row] = [
        {name: value for name, value in zip(names, values, strict=True) if value is not ...}
        for values in zip(*map(_from_column, reply.columns), strict=True)
    ]
    return Result(
        observations=[scenes.from_observation(observation) for observation in reply.observations],
        rows=rows,
        groups=[Group(tuple(_from_column(group.key)), tuple(group.rows)) for group in reply.groups],
        links=sorted((earlier, later) for later, group in enumerate(reply.groups) for earlier in group.follows),
        frames=[bytes(frame.data) for frame in reply.frames],
        truncated=reply.status == Status.TRUNCATED,
        origin_id=reply.origin_id or None,
        origin_stamp_ns=scenes.from_time(reply.origin_stamp),
    )
