"""Time-lines, the storing of new ones, and surprises."""

import array
from typing import Any

from vividnet_ros import msg, srv
from vividnet_ros.memory.prediction_monitor import Surprise
from vividnet_ros.memory.storage.block_codec import BlockLocation
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.query.execution.memory_access import Fork, Kept
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.model import NANOSECONDS

# Each member's place is its constant's value in the request.
FATES = (TimelineAction.LIST, TimelineAction.KEEP, TimelineAction.FORGET)
_IDS = ("parent", "forked_from", "first_id", "last_id", "merged_into", "diverged_at")
_OF_A_SURPRISE = ("timeline", "observation_id", "source", "track", "symbol", "distance", "turn", "missing", "supposed")


def to_timeline(own: Timeline) -> Any:
    return msg.Timeline(
        number=own.number,
        kind=scenes.KINDS.index(own.kind),
        first_stamp=scenes.to_time(own.first_stamp_ns or 0),
        last_stamp=scenes.to_time(own.last_stamp_ns or 0),
        expires_in=[] if own.expires_in is None else [scenes.to_duration(round(own.expires_in * NANOSECONDS))],
        **{name: getattr(own, name) or 0 for name in _IDS},
    )


def from_timeline(message: Any) -> Timeline:
    return Timeline(
        message.number,
        scenes.KINDS[message.kind],
        first_stamp_ns=scenes.from_time(message.first_stamp) if message.first_id else None,
        last_stamp_ns=scenes.from_time(message.last_stamp) if message.last_id else None,
        expires_in=scenes.from_time(message.expires_in[0]) / NANOSECONDS if message.expires_in else None,
        **{name: getattr(message, name) or None for name in _IDS},
    )


def to_keep(packed: bytes, fork: Fork) -> Any:
    fields = fork._asdict()
    return srv.Keep.Request(block=array.array("B", packed), stamp=scenes.to_time(fields.pop("stamp_ns")), **fields)


def from_keep(request: Any) -> tuple[bytes, Fork]:
    stamp_ns = scenes.from_time(request.stamp)
    return bytes(request.block), Fork(request.origin_id, request.source, stamp_ns, request.supposed, request.lasting)


def to_kept(kept: Kept) -> Any:
    return srv.Keep.Response(origin_id=kept.origin_id, **kept.place._asdict())


def from_kept(reply: Any) -> Kept:
    return Kept(reply.origin_id, BlockLocation(reply.first_id, reply.timeline, reply.episode))


def to_surprise(surprise: Surprise) -> Any:
    message = msg.Surprise(**{name: getattr(surprise, name) for name in _OF_A_SURPRISE})
    message.header.stamp = scenes.to_time(surprise.stamp_ns)
    scenes.fill_pose(message.expected, surprise.expected)
    scenes.fill_pose(message.seen, surprise.seen)
    return message


def from_surprise(message: Any) -> Surprise:
    return Surprise(
        stamp_ns=scenes.from_time(message.header.stamp),
        expected=scenes.from_pose(message.expected),
        seen=scenes.from_pose(message.seen),
        **{name: getattr(message, name) for name in _OF_A_SURPRISE},
    )
