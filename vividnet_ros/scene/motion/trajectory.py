"""The results of roll-outs as packed arrays, and their conversion to observations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from vividnet_ros.scene.model import Instance, Kind, Observation, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rigid_motion import in_solid_state

# The columns of a body's state. `STATE` in an array's shape means this axis.
STATE = ("x", "y", "angle", "vx", "vy", "spin")
# The standard deviations that follow `STATE` in a prediction with uncertainty.
SIGMAS = ("position_sigma", "velocity_sigma", "angle_sigma")
# The columns of a solid's state: its centre, its orientation as a quaternion, its velocity and its angular velocity.
SOLID_STATE = ("x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "wx", "wy", "wz")
# The names of the two simulators.
PLANAR, MUJOCO = "planar", "mujoco"
# The radius, in standard deviations, of the circle that holds 90% of a 2D normal distribution: √(-2 ln 0.1).
SIGMAS_FOR_90_PERCENT = 2.146

# Predicts where hidden tracks go. It takes a scene, the seconds to advance, and for each wanted track the seconds by
# which its velocity is out of date. It returns the STATE of those tracks' primitives.
HiddenTrackPredictor: TypeAlias = Callable[[Observation, float, Mapping[int, float]], Mapping[int, Sequence[float]]]


class _PlanarContact(NamedTuple):
    tracks: tuple[int, int]
    stamp_ns: int
    x: float
    y: float
    speed: float


class Contact(_PlanarContact):
    """A contact between two objects, with its time, place and closing speed.

    `z` is an attribute and not an item, since programs unpack a contact into five values.
    """

    z = 0.0

    @classmethod
    def of(cls, tracks: Sequence[int], stamp_ns: int, x: float, y: float, speed: float, z: float = 0.0) -> "Contact":
        contact = cls((tracks[0], tracks[1]), stamp_ns, x, y, speed)
        contact.z = z
        return contact


@dataclass(frozen=True)
class ContactList:
    """The contacts of all candidates as packed arrays, sorted by candidate and then by time."""

    candidates: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    stamps_ns: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    tracks: Array = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    points: Array = field(default_factory=lambda: np.zeros(0, complex))
    speeds: Array = field(default_factory=lambda: np.zeros(0))
    z: Array = field(default_factory=lambda: np.zeros(0))

    def of(self, candidate: int) -> list[Contact]:
        """Returns one candidate's contacts in order of time."""
        columns = (self.tracks, self.stamps_ns, self.points, self.speeds, self.z)
        rows = zip(*(column[self.candidates == candidate].tolist() for column in columns), strict=True)
        return [Contact.of(pair, stamp, point.real, point.imag, speed, z) for pair, stamp, point, speed, z in rows]


@dataclass(frozen=True)
class Trajectory:
    """The predicted states of `start.objects`, and then of the `parts` that move on joints, for each candidate.

    `first_id`, `timeline` and `episode` are set if the prediction is stored in memory. In a scene with solids, `states`
    has their footprints' and `solids` their own. With uncertainty, `moved` then has the probability that each is more
    than a centimetre from where it started.
    """

    start: Observation
    stamps_ns: Array  # (T,)
    states: Array  # (candidates, T, objects and parts, STATE with or without SIGMAS)
    parts: tuple[int, ...] = ()
    contacts: ContactList = field(default_factory=ContactList)
    first_id: int | None = None
    timeline: int | None = None
    episode: int | None = None
    simulator: str = PLANAR
    solids: Array | None = None  # (candidates, T, objects, SOLID_STATE)
    moved: Array | None = None  # (candidates, T, objects)

    @property
    def tracks(self) -> tuple[int, ...]:
        """The tracks along the third axis of `states`."""
        return (*(item.track for item in self.start.objects), *self.parts)

    def observations(self, candidate: int = 0) -> list[Observation]:
        """Returns one candidate's prediction as an observation for each step."""
        return [
            replace(
                self.observation(step, candidate),
                id=None if self.first_id is None else self.first_id + step,
                timeline=self.timeline,
                episode=self.episode,
                sequence=step,
            )
            for step in range(len(self.stamps_ns))
        ]

    def observation(self, step: int, candidate: int = 0) -> Observation:
        """Returns one step of a candidate's prediction, without its place in memory."""
        stamp_ns, states = int(self.stamps_ns[step]), self.states[candidate, step]
        if self.solids is None:
            return at_state(self.start, stamp_ns, states, self.parts)
        objects = (
            in_solid_state(imagined(item, *state[6:8]), solid, state[2]) if item.solid else _in_state(item, state)
            for item, state, solid in zip(
                self.start.objects, states.tolist(), self.solids[candidate, step], strict=True
            )
        )
        return replace(
            self.start,
            objects=tuple(objects),
            stamp_ns=stamp_ns,
            kind=Kind.PREDICTED,
            ended=(),
            near_misses=(),
            id=None,
        )


def imagined(item: Instance, position_sigma: float = 0.0, velocity_sigma: float = 0.0) -> Instance:
    """Returns the instance and its parts marked as imagined rather than seen, with these standard deviations."""
    parts = tuple(imagined(part, position_sigma, velocity_sigma) for part in item.parts)
    if solid := item.solid:
        solid = replace(
            solid,
            pose_sigma=(position_sigma,) * 3 + (0.0,) * 3,
            twist_sigma=(velocity_sigma,) * 3 + (0.0,) * 3,
            size_sigma=(0.0, 0.0, 0.0),
        )
    return replace(
        item, sighting=Sighting.IMAGINED, position_sigma=position_sigma, velocity_sigma=velocity_sigma, parts=parts,
        solid=solid,
    )  # fmt: skip


def placed(leaf: Instance, centre: complex, angle: float, velocity: complex = 0j, spin: float = 0.0) -> Instance:
    """Returns a primitive in this state, with any solid moved along."""
    if leaf.solid:
        return leaf.moved(centre, angle - leaf.angle).moving(velocity, spin)
    return replace(leaf, x=centre.real, y=centre.imag, angle=angle, vx=velocity.real, vy=velocity.imag, spin=spin)


def _in_state(item: Instance, state: Sequence[float]) -> Instance:
    x, y, angle, vx, vy, spin, *sigmas = state
    return imagined(item, *sigmas[:2]).moved(complex(x, y), angle - item.angle).moving(complex(vx, vy), spin)


def _with_part_states(item: Instance, states: Mapping[int, Sequence[float]]) -> Instance:
    """Moves the parts of `item` that have an entry in `states`, and refits the bounding boxes around them."""
    if item.track in states:
        return _in_state(item, states[item.track])
    if not any(leaf.track in states for leaf in item.leaves()):
        return item
    parts = tuple(_with_part_states(part, states) for part in item.parts)
    centre, width, height = geometry.box(parts, item.angle)
    return replace(item, parts=parts, x=centre.real, y=centre.imag, width=width, height=height)


def at_state(start: Observation, stamp_ns: int, states: Array, parts: Sequence[int] = ()) -> Observation:
    """Returns the predicted observation in which `start.objects`, and then these parts, have these states."""
    rows, count = states.tolist(), len(start.objects)
    objects = tuple(map(_in_state, start.objects, rows))
    if parts:
        objects = tuple(_with_part_states(item, dict(zip(parts, rows[count:], strict=True))) for item in objects)
    return replace(start, objects=objects, stamp_ns=stamp_ns, kind=Kind.PREDICTED, ended=(), near_misses=(), id=None)
