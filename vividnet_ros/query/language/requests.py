"""The requests other than a replay, as the parser and the Python interface build them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from vividnet_ros.expressions.tree import Expression, Reference
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.timelines import TimelineAction
from vividnet_ros.scene.model import Observation, Pose
from vividnet_ros.scene.motion.actions import ActionKind, Actions

# The default interval between a prediction's listed steps, in seconds: one frame of a 30 Hz camera. It sets what is
# listed, not the accuracy.
DEFAULT_STEP_S = 1 / 30


@dataclass(frozen=True)
class Predict:
    """A PREDICT request.

    `start`, if given, replaces `origin`, and the absolute `stamps_ns` replace the duration and step. Uncertainty is
    computed if `uncertain` is set or the prediction is stored. A stored prediction expires unless `keep` is set.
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
    """A change that adds an instance of `symbol` with these values. Later changes and queries can use its `label`."""

    symbol: str
    values: Mapping[str, float | Expression] = field(default_factory=dict)
    label: str = ""


@dataclass(frozen=True)
class Set:
    """A change that sets fields and attributes of an object, such as its position, colour or mass."""

    target: Reference
    values: Mapping[str, float | Expression]


@dataclass(frozen=True)
class Remove:
    """A change that removes an object or a part from the scene."""

    target: Reference


@dataclass(frozen=True)
class Copy:
    """A change that gives the target the shape, parts and attributes of the source.

    The target keeps its track, label, pose and motion. With `style` it also keeps its parts, and takes only the
    source's colours and the adjectives that both have.
    """

    source: Reference
    target: Reference
    style: bool = False


Change: TypeAlias = Add | Set | Remove | Copy


@dataclass(frozen=True)
class Fabricate:
    """A FABRICATE request: changes to apply to the origin, or to an empty scene if there is no origin."""

    origin: Origin | None = None
    changes: tuple[Change, ...] = ()
    keep: bool = False
    render: bool = False
    camera: Pose | None = None


@dataclass(frozen=True)
class Timelines:
    """A request to list the time-lines, or to keep or forget the one with this `number`."""

    action: TimelineAction = TimelineAction.LIST
    number: int = 0


@dataclass(frozen=True)
class StatedAction:
    """An action as written in a PREDICT query, before its target and values are resolved in the starting scene.

    A `kind` of None means gravity. `values` are the x, y, angular and z components, with None for any not stated.
    For a push they are its start, its end, its speed and its radius. `time` is in seconds after the start.
    """

    kind: ActionKind | None
    target: Reference
    values: tuple[Expression | None, ...]
    time: float = 0.0
    height: Expression | None = None


@dataclass(frozen=True)
class Query:
    """A parsed query.

    `inner` is the query in `FROM ( )`, if any, whose last observation is the origin of the request. `stated_actions`
    are the actions of a prediction.
    """

    request: Replay | Predict | Fabricate
    inner: "Query | None" = None
    stated_actions: tuple[StatedAction, ...] = ()


@dataclass(frozen=True)
class Changes:
    """A CHANGES request. `since` is an age in seconds, a calendar time as text, an observation, or a query's last."""

    since: float | str | Origin | Query
    source: str = ""
