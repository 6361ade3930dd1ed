"""A roll-out as packed arrays, and what may act on the bodies during one."""

from dataclasses import dataclass, replace

from vividnet_ros.scene.model import Instance, Kind, Observation, Pose, Sighting
from vividnet_ros.scene.polygons import Array

STATE = ("x", "y", "angle", "vx", "vy", "spin")


@dataclass(frozen=True)
class Force:
    """Acts at the centre of mass of the body that holds `track`, for the whole prediction."""

    track: int
    fx: float = 0.0
    fy: float = 0.0
    torque: float = 0.0


@dataclass(frozen=True)
class Drive:
    """A body that nothing deflects. It runs straight between poses, reached so many seconds after the start."""

    track: int
    waypoints: tuple[tuple[float, Pose], ...]


@dataclass(frozen=True)
class Trajectory:
    """The future of `start.objects`. The last three fields are set once memory holds it."""

    start: Observation
    stamps_ns: Array  # (T,)
    states: Array  # (T, objects, STATE)
    first_id: int | None = None
    timeline: int | None = None
    episode: int | None = None

    def observations(self) -> list[Observation]:
        return [
            replace(
                at_state(self.start, stamp, states),
                id=None if self.first_id is None else self.first_id + step,
                timeline=self.timeline,
                episode=self.episode,
                sequence=step,
            )
            for step, (stamp, states) in enumerate(zip(self.stamps_ns.tolist(), self.states, strict=True))
        ]


def imagined(item: Instance) -> Instance:
    """The same instance, marked as resting on no sighting."""
    return replace(
        item, sighting=Sighting.IMAGINED, position_sigma=0.0, velocity_sigma=0.0, parts=tuple(map(imagined, item.parts))
    )


def at_state(start: Observation, stamp_ns: int, states: Array) -> Observation:
    """The predicted observation in which `start.objects` have these (objects, STATE) states."""
    objects = tuple(
        imagined(item).moved(complex(x, y), angle - item.angle).moving(complex(vx, vy), spin)
        for item, (x, y, angle, vx, vy, spin) in zip(start.objects, states.tolist(), strict=True)
    )
    return replace(start, objects=objects, stamp_ns=stamp_ns, kind=Kind.PREDICTED, ended=(), id=None)
