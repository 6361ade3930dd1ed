"""What a replay asks for, and what follows from that before any data is read."""

import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator, is_aggregate
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Call, Constant, Expression, Name, Node, Reference, TrackNumber, nodes
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.storage.reader import MemoryRange, between
from vividnet_ros.scene.model import NANOSECONDS, Observation, Pose

EVERY_OBJECT = "*"
MOST_SUBJECTS, MOST_MAPS = 100, 100
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
# A time in seconds is a double, which may lie this far from its stamp.
_ROUNDING_NS = 1000


@dataclass(frozen=True)
class Replay:
    """`subjects` are symbols, tracks or `EVERY_OBJECT`. With `last`, only each one's newest sighting counts.

    `page` is the `next_page` of an earlier result, and `camera` the pose to render from.
    """

    origin: Origin = field(default_factory=Origin)
    subjects: tuple[Reference, ...] = ()
    where: Expression | None = None
    maps: tuple[tuple[str, Expression], ...] = ()
    group_by: tuple[Expression, ...] = ()
    having: Expression | None = None
    order_by: Expression | None = None
    descending: bool = False
    limit: int | None = None
    last: bool = False
    page: str = ""
    render: bool = False
    camera: Pose | None = None

    def __post_init__(self) -> None:
        if self.descending and not self.order_by:
            raise VividNetError("descending needs order_by. For the newest first, order by id")


@dataclass(frozen=True)
class Page:
    """The replay is of observations up to `last_id`, however many have come since. Its rows go on from the
    observation `first_id`, after `skip` more, and `listed` have been given so far."""

    last_id: int
    first_id: int = 0
    skip: int = 0
    listed: int = 0

    @classmethod
    def named(cls, token: str) -> "Page":
        if not re.fullmatch(r"[0-9]{1,18}(:[0-9]{1,18}){3}", token):
            raise VividNetError(f"{token!r:.60} is no page. Give the next_page of an earlier result")
        return cls(*map(int, token.split(":")))

    def __str__(self) -> str:
        return ":".join(map(str, astuple(self)))


class ReplayPlan:
    """Parts a replay's expressions into those of each row and those of each group.

    An expression of a group is rewritten so that all it reads of rows is among the `aggregates`.
    """

    def __init__(self, request: Replay) -> None:
        for what, count, most in (
            ("symbols and tracks", len(request.subjects), MOST_SUBJECTS),
            ("maps and keys", len(request.maps) + len(request.group_by), MOST_MAPS),
        ):
            if count > most:
                raise VividNetError(f"{count} {what} are over the limit of {most}", Status.OVER_LIMIT)
        if request.having and not request.group_by:
            raise VividNetError("HAVING needs GROUP BY")
        self.request, self.aggregates = request, dict[Call, None]()
        self.row_maps: list[tuple[Name, Node]] = []
        self.group_maps: dict[Name, Node] = {}
        for name, expression in request.maps:
            if self._is_of_group(expression.tree):
                self.group_maps[Name(name)] = self._lifted(expression.tree)
            else:
                self.row_maps.append((Name(name), expression.tree))
        # With an aggregate among the maps, each group becomes one row.
        self.summary = bool(self.group_maps)
        self.columns = {name: self._lifted(Name(name)) for name, _ in request.maps if self.summary}
        self.having = self._lifted(request.having.tree) if request.having else None
        order = request.order_by.tree if request.order_by else None
        self.group_order = self._lifted(order) if order and (self.summary or self._is_of_group(order)) else None
        self.row_order = None if self.group_order else order
        self.grouped = bool(request.group_by or self.aggregates)
        if self.summary and request.render:
            raise VividNetError("with an aggregate in MAP, each row stands for a group, and there is nothing to render")

    def reads_maps(self, *trees: Node | None) -> bool:
        return any(node in self._mapped for tree in trees if tree for node in nodes(tree) if isinstance(node, Name))

    def mapped(self, rows: Rows, evaluator: Evaluator) -> Rows:
        for name, tree in () if rows.given else self.row_maps:
            rows = rows.including(name, evaluator.values(tree, rows))
        return rows

    def narrowed(self, reach: MemoryRange, newest: Observation) -> MemoryRange:
        """The part of memory outside which WHERE cannot hold."""
        if EVERY_OBJECT not in self.request.subjects:
            reach = replace(reach, keys=self.request.subjects)
        for name, sign, value in self._bounds():
            low, high = -np.inf if "<" in sign else value, np.inf if ">" in sign else value
            if name in ("time", "age"):
                ends = (low * NANOSECONDS, high * NANOSECONDS)
                first, last = ends if name == "time" else (newest.stamp_ns - ends[1], newest.stamp_ns - ends[0])
                reach = replace(reach, stamps_ns=between(reach.stamps_ns, first - _ROUNDING_NS, last + _ROUNDING_NS))
            elif name in ("id", "episode"):
                reach = replace(reach, **{f"{name}s": between(getattr(reach, f"{name}s"), low, high)})  # type: ignore[arg-type]
            elif name == "track" and sign == "=" and abs(value) < 2**53:
                reach = replace(reach, keys=(int(value),))
        return reach

    @cached_property
    def _mapped(self) -> set[Name]:
        return {name for name, _ in self.row_maps}

    def _bounds(self) -> Iterator[tuple[str, str, float]]:
        """The comparisons of a field with a fixed number that every row must pass."""
        tests = [self.request.where.tree] if self.request.where else []
        for test in (test for test in tests if isinstance(test, Call)):
            if test.function == "and":
                tests += test.arguments
            elif test.function in _MIRRORED:
                left, right = test.arguments
                for own, sign, other in ((left, test.function, right), (right, _MIRRORED[test.function], left)):
                    fixed = all(isinstance(node, Constant | Call) for node in nodes(other)) or isinstance(
                        other, TrackNumber
                    )
                    if fixed and isinstance(own, Name) and own not in self._mapped:
                        (value,) = Evaluator().values(other, Rows.of(Observation())).listed()
                        if isinstance(value, int | float):
                            yield own.name, sign, float(value)

    def _is_of_group(self, tree: Node) -> bool:
        return any(is_aggregate(node) or (isinstance(node, Name) and node in self.group_maps) for node in nodes(tree))

    def _lifted(self, node: Node) -> Node:
        if isinstance(node, Constant):
            return node
        if not self._is_of_group(node):
            node = Call("first", (node,))
        if isinstance(node, Call) and is_aggregate(node):
            self.aggregates[node] = None
        elif isinstance(node, Call):
            return replace(node, arguments=tuple(map(self._lifted, node.arguments)))
        return node
