"""Predictions and fabrications, as typed callers give them and as the parser reads them."""

from dataclasses import dataclass, field
from typing import TypeAlias

from vividnet_ros.expressions.tree import Expression, Reference
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.replay import Replay
from vividnet_ros.scene.actions import Actions, Drive, Force
from vividnet_ros.scene.model import Observation

DEFAULT_STEP_S = 1 / 30


@dataclass(frozen=True)
class Predict:
    """`start` takes the place of `origin`, and the absolute `stamps_ns` that of the duration and step.

    Forces and drives act in every candidate of the `actions`. Several candidates get an uncertainty
    only where `uncertain` asks for it.
    """

    origin: Origin = field(default_factory=Origin)
    start: Observation | None = None
    duration_s: float = 0.0
    step_s: float = DEFAULT_STEP_S
    stamps_ns: tuple[int, ...] = ()
    forces: tuple[Force, ...] = ()
    drives: tuple[Drive, ...] = ()
    actions: Actions = field(default_factory=Actions)
    uncertain: bool = False
    until: Expression | None = None
    store: bool = False
    render: bool = False


@dataclass(frozen=True)
class Add:
    symbol: str
    values: tuple[tuple[str, Expression], ...] = ()
    label: str = ""


@dataclass(frozen=True)
class Set:
    target: Reference
    values: tuple[tuple[str, Expression], ...]


@dataclass(frozen=True)
class Remove:
    target: Reference


@dataclass(frozen=True)
class Copy:
    source: Reference
    target: Reference


Change: TypeAlias = Add | Set | Remove | Copy


@dataclass(frozen=True)
class Fabricate:
    """With no origin the scene starts empty."""

    origin: Origin | None = None
    changes: tuple[Change, ...] = ()
    render: bool = False


@dataclass(frozen=True)
class Push:
    """A force as a query states it, before the starting scene gives it a track and numbers."""

    target: Reference
    fx: Expression | None = None
    fy: Expression | None = None
    torque: Expression | None = None


@dataclass(frozen=True)
class Query:
    """A request whose origin may be the outcome of `inner`."""

    request: Replay | Predict | Fabricate
    inner: "Query | None" = None
    pushes: tuple[Push, ...] = ()
