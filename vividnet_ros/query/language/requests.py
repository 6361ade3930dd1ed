"""Predictions and fabrications, as typed callers give them and as the parser reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from vividnet_ros.expressions.tree import Expression, Reference
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.timelines import TimelineAction
from vividnet_ros.scene.model import Observation, Pose
from vividnet_ros.scene.motion.actions import ActionKind, Actions

DEFAULT_STEP_S = 1 / 30


@dataclass(frozen=True)
class Predict:
    """`start` takes the place of `origin`, and the absolute `stamps_ns` that of the duration and step.

    It has an uncertainty where `uncertain` asks for one, or it is stored. What is stored expires, unless `keep`.
    """

    origin: Origin = field(default_factory=Origin)
    start: Observation | None = None
    duration_s: float = 0.0
    step_s: float = DEFAULT_STEP_S
    stamps_ns: tuple[int, ...] = ()
    actions: Actions = field(default_factory=Actions)
    uncertain: bool = False
    until: Expression | None = None
    store: bool = False
    keep: bool = False
    render: bool = False
    camera: Pose | None = None


@dataclass(frozen=True)
class Add:
    symbol: str
    values: Mapping[str, float | Expression] = field(default_factory=dict)
    label: str = ""


@dataclass(frozen=True)
class Set:
    target: Reference
    values: Mapping[str, float | Expression]


@dataclass(frozen=True)
class Remove:
    target: Reference


@dataclass(frozen=True)
class Copy:
    """With `style`, the target keeps its own parts, and takes only their look and the adjectives."""

    source: Reference
    target: Reference
    style: bool = False


Change: TypeAlias = Add | Set | Remove | Copy


@dataclass(frozen=True)
class Fabricate:
    """With no origin the scene starts empty."""

    origin: Origin | None = None
    changes: tuple[Change, ...] = ()
    keep: bool = False
    render: bool = False
    camera: Pose | None = None


@dataclass(frozen=True)
class Timelines:
    action: TimelineAction = TimelineAction.LIST
    number: int = 0


@dataclass(frozen=True)
class StatedAction:
    """An action as a query states it, before the starting scene gives it a track and numbers. With no `act`, it
    is gravity."""

    act: ActionKind | None
    target: Reference
    values: tuple[Expression | None, ...]
    time: float = 0.0


@dataclass(frozen=True)
class Query:
    """A request whose origin may be the outcome of `inner`."""

    request: Replay | Predict | Fabricate
    inner: "Query | None" = None
    pushes: tuple[StatedAction, ...] = ()
