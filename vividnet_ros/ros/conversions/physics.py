"""Converts actions, roll-outs, clips and physical properties."""

import array
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue

from vividnet_ros import msg, srv
from vividnet_ros.errors import VividNetError
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model.property_report import Property
from vividnet_ros.physics.planar.array_table import table
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.motion.actions import PUSH, ActionKind, Actions
from vividnet_ros.scene.motion.clip import COLUMNS, SOLID_COLUMNS, Clip
from vividnet_ros.scene.motion.trajectory import PLANAR, SIGMAS, SOLID_STATE, STATE, ContactList, Trajectory
from vividnet_ros.scene.planar.polygons import Array

# The names of the three values of each action, as `Actions.columns` must list them.
_ACTION_COLUMNS = ["x", "y", "angle"]
# The columns of a message that holds a push. Its `x` and `y` are where it starts.
_PUSH_COLUMNS = [*_ACTION_COLUMNS, "end_x", "end_y", "speed", "radius"]
# The columns of a message in which an action has a height or acts along z. A height of NaN means none.
_SPATIAL_COLUMNS = [*_PUSH_COLUMNS, "z", "height"]
# The columns of a roll-out that hold `Trajectory.solids`, and the one that holds `Trajectory.moved`.
_SOLID_COLUMNS, _MOVED_COLUMN = tuple(f"solid_{name}" for name in SOLID_STATE), "moved"
# The key in a roll-out's `extras` that names its simulator.
_SIMULATOR_KEY = "simulator"


def _packed(code: str, values: Array) -> "array.array[Any]":
    """Flattens an array into a message's array field. `code` is the type code, such as "d" for float64."""
    return array.array(code, values.astype(code).tobytes())


def _shaped(values: Sequence[float], shape: tuple[int, ...], what: str, kind: type = float) -> Array:
    """Reshapes a message's flat array, or raises an error about `what` if its length is wrong."""
    if len(values) != math.prod(shape):
        raise VividNetError(f"there must be {' x '.join(map(str, shape))} {what}, but there are {len(values)}")
    return np.asarray(values).astype(kind).reshape(shape)


def to_actions(actions: Actions) -> Any:
    """Packs all candidates' actions into an `Actions` message. Gravity is not part of it."""
    pushes, rows = actions.pushes, len(actions.tracks)
    values = np.zeros((rows + len(pushes), len(_SPATIAL_COLUMNS)))
    values[:rows, (0, 1, 2, 7, 8)], start, end = actions.values, pushes["start"], pushes["end"]
    values[rows:, (0, 1, 3, 4, 5, 6, 8)] = np.column_stack(
        (start.real, start.imag, end.real, end.imag, pushes["speed"], pushes["radius"], pushes["height"])
    )
    is_planar = not values[:, 7].any() and np.isnan(values[:, 8]).all()
    columns = (_PUSH_COLUMNS if len(pushes) else _ACTION_COLUMNS) if is_planar else _SPATIAL_COLUMNS
    return msg.Actions(
        count=actions.count,
        candidates=_packed("i", np.append(actions.candidates, pushes["candidate"])),
        acts=_packed("B", np.append(actions.acts, np.full(len(pushes), ActionKind.PUSH))),
        tracks=_packed("Q", np.append(actions.tracks, np.zeros(len(pushes), np.int64))),
        times=_packed("d", np.append(actions.times, pushes["time"])),
        columns=columns,
        values=_packed("d", values[:, : len(columns)]),
    )


def from_actions(message: Any) -> Actions:
    """Reads an `Actions` message, and checks that its arrays agree in length."""
    rows, columns = len(message.tracks), list(message.columns)
    acts = _shaped(message.acts, (rows,), "acts in the actions", np.int64)
    pushing = acts == ActionKind.PUSH
    wanted = _PUSH_COLUMNS if pushing.any() or columns == _PUSH_COLUMNS else _ACTION_COLUMNS
    wanted = _SPATIAL_COLUMNS if columns == _SPATIAL_COLUMNS else wanted
    if rows and columns != wanted:
        raise VividNetError(f"the actions' columns must be {', '.join(wanted)}")
    candidates = _shaped(message.candidates, (rows,), "candidates in the actions", np.int64)
    times = _shaped(message.times, (rows,), "times in the actions")
    values = np.tile([0.0] * (len(_SPATIAL_COLUMNS) - 1) + [math.nan], (rows, 1))
    values[:, : len(wanted)] = _shaped(message.values, (rows, len(wanted)), "values in the actions")
    pushes = table(PUSH, pushing.sum(), candidate=candidates[pushing], time=times[pushing], height=values[pushing, 8])
    start, end = pushes["start"], pushes["end"]
    start.real, start.imag, _, end.real, end.imag, pushes["speed"], pushes["radius"] = values[pushing, :7].T
    others = (candidates, acts, np.asarray(message.tracks).astype(np.int64), times, values[:, (0, 1, 2, 7, 8)])
    candidates, acts, tracks, times, values = (column[~pushing] for column in others)
    return Actions(message.count or 1, candidates, acts, tracks, times, values, pushes=pushes)


def to_roll_out(trajectory: Trajectory) -> Any:
    """Packs a trajectory's states and contacts into a `RollOut`. The starting scene is sent separately."""
    contacts, tracks = trajectory.contacts, [item.track for item in trajectory.start.objects]
    points = np.column_stack((contacts.points.real, contacts.points.imag, contacts.z))
    states, columns = trajectory.states, list((*STATE, *SIGMAS)[: trajectory.states.shape[-1]])
    if trajectory.solids is not None:
        states, columns = np.concatenate((states, trajectory.solids), axis=-1), [*columns, *_SOLID_COLUMNS]
    if trajectory.moved is not None:
        states, columns = np.concatenate((states, trajectory.moved[..., None]), axis=-1), [*columns, _MOVED_COLUMN]
    return msg.RollOut(
        candidates=len(trajectory.states),
        stamps_ns=_packed("q", trajectory.stamps_ns),
        tracks=array.array("Q", [*tracks, *trajectory.parts]),
        columns=columns,
        states=_packed("d", states),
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
        extras=[KeyValue(key=_SIMULATOR_KEY, value=trajectory.simulator)],
    )


def from_roll_out(message: Any, start: Observation) -> Trajectory:
    """Reads a `RollOut` that begins at the scene `start`. Unknown columns are dropped."""
    shape, columns = (message.candidates, len(message.stamps_ns), len(message.tracks)), tuple(message.columns)
    if columns[: len(STATE)] != STATE or not (shape[0] and shape[1] and shape[2] >= len(start.objects)):
        raise VividNetError(f"a roll-out needs a step of {', '.join(STATE)} for each of {len(start.objects)} objects")
    known_columns = len(STATE) + len(SIGMAS) * (columns[len(STATE) :][: len(SIGMAS)] == SIGMAS)
    states, listed = _shaped(message.states, (*shape, len(columns)), "states"), message.contacts
    count = len(listed.candidates)
    points = _shaped(listed.points, (count, 3), "coordinates of contacts")
    contacts = ContactList(
        np.array(listed.candidates, np.int64),
        _shaped(listed.stamps_ns, (count,), "stamps of contacts", np.int64),
        _shaped(listed.tracks, (count, 2), "tracks of contacts", np.int64),
        points @ np.array([1, 1j, 0]),
        _shaped(listed.speeds, (count,), "speeds of contacts"),
        points[:, 2],
    )
    storage_ids = (message.first_id or None, message.timeline or None, message.episode or None)
    parts = tuple(message.tracks[len(start.objects) :])
    return Trajectory(
        start, np.array(message.stamps_ns, np.int64), states[..., :known_columns], parts, contacts, *storage_ids,
        next((extra.value for extra in message.extras if extra.key == _SIMULATOR_KEY), PLANAR),
        states[..., list(map(columns.index, _SOLID_COLUMNS))] if set(_SOLID_COLUMNS) <= set(columns) else None,
        states[..., columns.index(_MOVED_COLUMN)] if _MOVED_COLUMN in columns else None,
    )  # fmt: skip


def to_clip(clip: Clip) -> Any:
    """Packs a clip of remembered motion into a `Clip` message."""
    return msg.Clip(
        scene=scenes.to_observation(clip.scene),
        stamps_ns=_packed("q", clip.stamps_ns),
        columns=list((*COLUMNS, *SOLID_COLUMNS)[: clip.values.shape[-1]]),
        values=_packed("d", clip.values),
    )


def from_clip(message: Any) -> Clip:
    """Reads a `Clip` message, whose values have the shape (frames, primitives, columns)."""
    scene = scenes.from_observation(message.scene)
    values = _shaped(
        message.values, (len(message.stamps_ns), len(scene.leaves()), len(message.columns)), "values in a clip"
    )
    return Clip(scene, np.array(message.stamps_ns, np.int64), values[..., : len(COLUMNS) + len(SOLID_COLUMNS)])


def to_property(prop: Property) -> Any:
    """Converts a learnt or stated physical property to a `Property` message."""
    return msg.Property(**asdict(prop) | {"value": float(prop.value), "sigma": float(prop.sigma)})


def from_property(message: Any) -> Property:
    """Reads a `Property` message."""
    return Property(*(getattr(message, field.name) for field in fields(Property)))


def to_settings(subject: str, values: Mapping[str, float | None]) -> Any:
    """Builds a `SetProperties` request. A value of None takes an earlier statement back."""
    stated = {name: float(value) for name, value in values.items() if value is not None}
    taken_back = [name for name in values if name not in stated]
    return srv.SetProperties.Request(
        subject=subject, names=list(stated), values=list(stated.values()), taken_back=taken_back
    )


def from_settings(message: Any) -> dict[str, float | None]:
    """Reads a `SetProperties` request as values by name, with None for a statement that is taken back."""
    values = dict.fromkeys(message.taken_back) | dict(scenes.paired(message.names, message.values, "names and values"))
    if len(values) != len(message.names) + len(message.taken_back):
        raise VividNetError("each property may be named only once")
    return values


def to_study_reply(study: Study) -> Any:
    """Converts the outcome of an attempt to learn the physics to a `LearnPhysics` response."""
    return srv.LearnPhysics.Response(**asdict(study))


def from_study_reply(reply: Any) -> Study:
    """Reads a `LearnPhysics` response."""
    return Study(*(getattr(reply, field.name) for field in fields(Study)))
