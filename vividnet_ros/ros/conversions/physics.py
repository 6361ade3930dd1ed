"""Actions, roll-outs, clips and properties."""

import array
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from vividnet_ros import msg, srv
from vividnet_ros.errors import VividNetError
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model.property_report import Property
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.clip import COLUMNS, Clip
from vividnet_ros.scene.motion.trajectory import SIGMAS, STATE, ContactList, Trajectory
from vividnet_ros.scene.planar.polygons import Array

_ACTION_COLUMNS = ["x", "y", "angle"]


def _packed(code: str, values: Array) -> "array.array[Any]":
    return array.array(code, values.astype(code).tobytes())


def _shaped(values: Sequence[float], shape: tuple[int, ...], what: str, kind: type = float) -> Array:
    if len(values) != math.prod(shape):
        raise VividNetError(f"there must be {' x '.join(map(str, shape))} {what}, but there are {len(values)}")
    return np.asarray(values).astype(kind).reshape(shape)


def to_actions(actions: Actions) -> Any:
    return msg.Actions(
        count=actions.count,
        candidates=_packed("i", actions.candidates),
        acts=_packed("B", actions.acts),
        tracks=_packed("Q", actions.tracks),
        times=_packed("d", actions.times),
        values=_packed("d", actions.values),
    )


def from_actions(message: Any) -> Actions:
    rows = len(message.tracks)
    if rows and list(message.columns) != _ACTION_COLUMNS:
        raise VividNetError(f"the actions' columns must be {', '.join(_ACTION_COLUMNS)}")
    return Actions(
        message.count or 1,
        _shaped(message.candidates, (rows,), "candidates in the actions", np.int64),
        _shaped(message.acts, (rows,), "acts in the actions", np.int64),
        np.asarray(message.tracks).astype(np.int64),
        _shaped(message.times, (rows,), "times in the actions"),
        _shaped(message.values, (rows, len(_ACTION_COLUMNS)), "values in the actions"),
    )


def to_roll_out(trajectory: Trajectory) -> Any:
    contacts, tracks = trajectory.contacts, [item.track for item in trajectory.start.objects]
    points = np.column_stack((contacts.points.real, contacts.points.imag, 0 * contacts.speeds))
    return msg.RollOut(
        candidates=len(trajectory.states),
        stamps_ns=_packed("q", trajectory.stamps_ns),
        tracks=array.array("Q", [*tracks, *trajectory.parts]),
        columns=list((*STATE, *SIGMAS)[: trajectory.states.shape[-1]]),
        states=_packed("d", trajectory.states),
        contacts=msg.Contacts(
            candidates=_packed("I", contacts.candidates),
            stamps_ns=_packed("q", contacts.stamps_ns),
            tracks=_packed("Q", contacts.tracks),
            points=_packed("d", points),
            speeds=_packed("d", contacts.speeds),
        ),
        first_id=trajectory.first_id or 0,
        timeline=trajectory.timeline or 0,
        episode=trajectory.episode or 0,
    )


def from_roll_out(message: Any, start: Observation) -> Trajectory:
    shape, columns = (message.candidates, len(message.stamps_ns), len(message.tracks)), tuple(message.columns)
    if columns[: len(STATE)] != STATE or not (shape[0] and shape[1] and shape[2] >= len(start.objects)):
        raise VividNetError(f"a roll-out needs a step of {', '.join(STATE)} for each of {len(start.objects)} objects")
    known = len(STATE) + len(SIGMAS) * (columns[len(STATE) :][: len(SIGMAS)] == SIGMAS)
    states, listed = _shaped(message.states, (*shape, len(columns)), "states")[..., :known], message.contacts
    count = len(listed.candidates)
    contacts = ContactList(
        np.array(listed.candidates, np.int64),
        _shaped(listed.stamps_ns, (count,), "stamps of contacts", np.int64),
        _shaped(listed.tracks, (count, 2), "tracks of contacts", np.int64),
        _shaped(listed.points, (count, 3), "coordinates of contacts") @ np.array([1, 1j, 0]),
        _shaped(listed.speeds, (count,), "speeds of contacts"),
    )
    places = (message.first_id or None, message.timeline or None, message.episode or None)
    parts = tuple(message.tracks[len(start.objects) :])
    return Trajectory(start, np.array(message.stamps_ns, np.int64), states, parts, contacts, *places)


def to_clip(clip: Clip) -> Any:
    return msg.Clip(
        scene=scenes.to_observation(clip.scene),
        stamps_ns=_packed("q", clip.stamps_ns),
        columns=list(COLUMNS),
        values=_packed("d", clip.values),
    )


def from_clip(message: Any) -> Clip:
    scene = scenes.from_observation(message.scene)
    values = _shaped(
        message.values, (len(message.stamps_ns), len(scene.leaves()), len(message.columns)), "values in a clip"
    )
    return Clip(scene, np.array(message.stamps_ns, np.int64), values[..., : len(COLUMNS)])


def to_property(own: Property) -> Any:
    return msg.Property(**asdict(own) | {"value": float(own.value), "sigma": float(own.sigma)})


def from_property(message: Any) -> Property:
    return Property(*(getattr(message, field.name) for field in fields(Property)))


def to_settings(subject: str, values: Mapping[str, float | None]) -> Any:
    stated = {name: float(value) for name, value in values.items() if value is not None}
    taken_back = [name for name in values if name not in stated]
    return srv.SetProperties.Request(
        subject=subject, names=list(stated), values=list(stated.values()), taken_back=taken_back
    )


def from_settings(message: Any) -> dict[str, float | None]:
    values = dict.fromkeys(message.taken_back) | dict(scenes.paired(message.names, message.values, "names and values"))
    if len(values) != len(message.names) + len(message.taken_back):
        raise VividNetError("each property may be named only once")
    return values


def to_study_reply(study: Study) -> Any:
    return srv.LearnPhysics.Response(**asdict(study))


def from_study_reply(reply: Any) -> Study:
    return Study(*(getattr(reply, field.name) for field in fields(Study)))
