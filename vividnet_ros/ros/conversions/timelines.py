"""Converts time-lines, requests to store new ones, surprises, crossings and photos."""

import array
from typing import Any

from vividnet_ros import msg, srv
from vividnet_ros.memory.crossings import Crossing
from vividnet_ros.memory.prediction_monitor import Surprise
from vividnet_ros.memory.storage.block_codec import BlockLocation
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.query.execution.memory_access import Fork, StoredTimeline
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.photo import Photo

# The actions on a time-line, indexed by their constants in the `Timelines` request.
TIMELINE_ACTIONS = (TimelineAction.LIST, TimelineAction.KEEP, TimelineAction.FORGET)
# A time-line's optional ids. None is sent as 0.
_ID_FIELDS = ("parent", "forked_from", "first_id", "last_id", "merged_into", "diverged_at")
# The fields of a surprise that are copied to and from its message unchanged.
_SURPRISE_FIELDS = (
    "timeline",
    "observation_id",
    "source",
    "track",
    "symbol",
    "distance",
    "turn",
    "missing",
    "supposed",
)
# The same for a crossing.
_CROSSING_FIELDS = ("zone", "track", "symbol", "source", "observation_id")


def to_timeline(timeline: Timeline) -> Any:
    """Converts a time-line's summary to a `Timeline` message."""
    return msg.Timeline(
        number=timeline.number,
        kind=scenes.KINDS.index(timeline.kind),
        first_stamp=scenes.to_time(timeline.first_stamp_ns or 0),
        last_stamp=scenes.to_time(timeline.last_stamp_ns or 0),
        expires_in=[]
        if timeline.expires_in is None
        else [scenes.to_duration(round(timeline.expires_in * NANOSECONDS))],
        **{name: getattr(timeline, name) or 0 for name in _ID_FIELDS},
    )


def from_timeline(message: Any) -> Timeline:
    """Reads a `Timeline` message. Ids of 0, and the stamps that go with them, become None."""
    return Timeline(
        message.number,
        scenes.KINDS[message.kind],
        first_stamp_ns=scenes.from_time(message.first_stamp) if message.first_id else None,
        last_stamp_ns=scenes.from_time(message.last_stamp) if message.last_id else None,
        expires_in=scenes.from_time(message.expires_in[0]) / NANOSECONDS if message.expires_in else None,
        **{name: getattr(message, name) or None for name in _ID_FIELDS},
    )


def to_keep_request(packed: bytes, fork: Fork) -> Any:
    """Builds the `Keep` request that asks memory to store a packed block as a new time-line."""
    fields = fork._asdict()
    return srv.Keep.Request(block=array.array("B", packed), stamp=scenes.to_time(fields.pop("stamp_ns")), **fields)


def from_keep_request(request: Any) -> tuple[bytes, Fork]:
    """Reads the packed block and the fork from a `Keep` request."""
    stamp_ns = scenes.from_time(request.stamp)
    return bytes(request.block), Fork(request.origin_id, request.source, stamp_ns, request.supposed, request.lasting)


def to_keep_reply(kept: StoredTimeline) -> Any:
    """Builds the `Keep` response, which says where the new time-line was stored."""
    return srv.Keep.Response(origin_id=kept.origin_id, **kept.place._asdict())


def from_keep_reply(reply: Any) -> StoredTimeline:
    """Reads a `Keep` response."""
    return StoredTimeline(reply.origin_id, BlockLocation(reply.first_id, reply.timeline, reply.episode))


def to_surprise(surprise: Surprise) -> Any:
    """Converts a disagreement between a prediction and reality to a `Surprise` message."""
    message = msg.Surprise(**{name: getattr(surprise, name) for name in _SURPRISE_FIELDS})
    message.header.stamp = scenes.to_time(surprise.stamp_ns)
    scenes.fill_pose(message.expected, surprise.expected)
    scenes.fill_pose(message.seen, surprise.seen)
    message.expected.position.z, message.seen.position.z = float(surprise.expected.z), float(surprise.seen.z)
    return message


def from_surprise(message: Any) -> Surprise:
    """Reads a `Surprise` message."""
    return Surprise(
        stamp_ns=scenes.from_time(message.header.stamp),
        expected=scenes.from_raised_pose(message.expected),
        seen=scenes.from_raised_pose(message.seen),
        **{name: getattr(message, name) for name in _SURPRISE_FIELDS},
    )


def to_crossing(crossing: Crossing) -> Any:
    """Converts a crossing to its message."""
    message = msg.Crossing(**{name: getattr(crossing, name) for name in _CROSSING_FIELDS})
    message.header.stamp = scenes.to_time(crossing.stamp_ns)
    scenes.fill_pose(message.pose, crossing.pose)
    return message


def from_crossing(message: Any) -> Crossing:
    """Reads a `Crossing` message."""
    fields = {name: getattr(message, name) for name in _CROSSING_FIELDS}
    return Crossing(pose=scenes.from_pose(message.pose), stamp_ns=scenes.from_time(message.header.stamp), **fields)


def to_photo(photo: Photo) -> Any:
    """Converts a photo to its message."""
    message = msg.Photo(track=photo.track, last=photo.last, picture=scenes.to_image(photo.jpeg, "jpeg"))
    message.picture.header.stamp = scenes.to_time(photo.stamp_ns)
    return message


def from_photo(message: Any) -> Photo:
    """Reads a `Photo` message."""
    return Photo(
        message.track, message.last, scenes.from_time(message.picture.header.stamp), bytes(message.picture.data)
    )
