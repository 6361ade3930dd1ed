"""Converts the replies of the query, replay, predict and fabricate services, and any service's errors."""

import array
import json
from collections.abc import Sequence
from dataclasses import replace
from types import EllipsisType
from typing import Any

from diagnostic_msgs.msg import KeyValue

from vividnet_ros import msg, srv
from vividnet_ros.errors import NamedError, Status, VividNetError
from vividnet_ros.expressions.tree import Value
from vividnet_ros.memory.replay.result import Result, result_from_json
from vividnet_ros.ros.conversions import physics, scenes
from vividnet_ros.scene.codec import observation_to_json
from vividnet_ros.scene.motion.trajectory import Trajectory

# The types of a cell, indexed by their constants in `Column`. An absent value is `...`.
_TYPES = (float, int, bool, str, type(None), EllipsisType)
# The key in a failed reply's `extras` that holds the word which caused the error.
_WORD_KEY = "word"


def _to_column(name: str, values: Sequence[Value | EllipsisType]) -> Any:
    types = [msg.Column.NUMBER if isinstance(value, float) else _TYPES.index(type(value)) for value in values]
    return msg.Column(
        name=name,
        types=array.array("B", types),
        numbers=array.array("d", [value if isinstance(value, int | float) else 0 for value in values]),
        texts=[value if isinstance(value, str) else "" for value in values] if msg.Column.TEXT in types else [],
    )


def outcome(result: Result) -> dict[str, Any]:
    """Returns the fields that every query's reply has: the origin, and the status TRUNCATED if more pages follow."""
    truncated = {"status": int(Status.TRUNCATED), "message": "more rows follow: ask again with next_page"}
    origin = {"origin_id": result.origin_id or 0, "origin_stamp": scenes.to_time(result.origin_stamp_ns)}
    return origin | truncated if result.next_page else origin


def to_frames(frames: Sequence[bytes]) -> list[Any]:
    """Wraps rendered PNG frames as `CompressedImage` messages."""
    return [scenes.to_image(frame, "png") for frame in frames]


def to_replay_reply(result: Result) -> Any:
    """Builds a `Replay` response, with the result's rows turned into columns."""
    names = dict.fromkeys(name for row in result.rows for name in row)
    groups = [msg.Group(key=_to_column("", group.key), rows=list(group.rows)) for group in result.groups]
    for link in result.links:
        groups[link.later].follows.append(link.earlier)
        groups[link.later].times.append(link.times)
    return srv.Replay.Response(
        **outcome(result),
        next_page=result.next_page,
        observations=[scenes.to_observation(observation) for observation in result.observations],
        columns=[_to_column(name, [row.get(name, ...) for row in result.rows]) for name in names],
        groups=groups,
        frames=to_frames(result.frames),
    )


def to_query_reply(result: Result) -> Any:
    """Builds a `Query` response, which holds the whole result as JSON."""
    # The encoder keeps the GIL except while it calls `default`, and a long prediction would stop the node's heartbeat.
    data = replace(result, observations=[]).to_json() | {"observations": result.observations}
    text = json.dumps(data, separators=(",", ":"), default=observation_to_json)
    return srv.Query.Response(**outcome(result), next_page=result.next_page, json=text)


def from_query_reply(reply: Any) -> Result:
    """Reads the result from a `Query` response's JSON."""
    return result_from_json(json.loads(reply.json))


def to_predict_reply(trajectory: Trajectory, frames: Sequence[bytes]) -> Any:
    """Builds a `Predict` response from the roll-outs and any rendered PNG frames."""
    return srv.Predict.Response(
        origin_id=trajectory.start.id or 0,
        origin_stamp=scenes.to_time(trajectory.start.stamp_ns),
        start=scenes.to_observation(trajectory.start),
        roll_out=physics.to_roll_out(trajectory),
        frames=to_frames(frames),
    )


def from_predict_reply(reply: Any) -> Trajectory:
    """Reads the roll-outs from a `Predict` response, leaving out any rendered frames."""
    return physics.from_roll_out(reply.roll_out, scenes.from_observation(reply.start))


def to_refusal(service: Any, error: VividNetError) -> Any:
    """Builds the failed response of `service` for an error.

    The word that caused the error is included, so that a caller who has the query's text can point at it.
    """
    extras = [KeyValue(key=_WORD_KEY, value=error.word)] if isinstance(error, NamedError) else []
    return service.Response(status=int(error.status), message=str(error), extras=extras)


def from_refusal(reply: Any) -> VividNetError:
    """Returns the error that a failed response reports."""
    word, status = next((extra.value for extra in reply.extras if extra.key == _WORD_KEY), None), Status(reply.status)
    return NamedError(reply.message, word, status) if word else VividNetError(reply.message, status)
