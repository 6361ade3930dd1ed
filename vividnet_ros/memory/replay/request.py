"""A replay request, its page token, and the plan that is derived from it before any data is read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator, is_aggregate
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Call, Constant, Expression, Name, Node, Reference, TrackNumber, nodes
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.storage.episodes import Episode, within
from vividnet_ros.memory.storage.reader import MemoryRange, between
from vividnet_ros.scene.clock import clock_of
from vividnet_ros.scene.model import NANOSECONDS, Observation, Pose

# The subject that stands for every top-level object.
EVERY_OBJECT = "*"
# The maximum number of subjects in a replay, and of its maps and GROUP BY keys together. Each costs a pass over every
# table that is read, so these bound the work while being far more than a written query needs.
MAX_SUBJECTS, MAX_MAPS = 100, 100
# Each comparison operator, and the operator that means the same with the two sides swapped.
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
# The margin by which a range of times is widened. A Unix time in seconds, held as a double, is exact only to a few
# hundred nanoseconds, so without it a frame on the boundary could be missed.
_ROUNDING_NS = 1000


@dataclass(frozen=True)
class Replay:
    """A REPLAY request, with a field for each clause.

    `subjects` are symbols, tracks, the `shape_key` of a solid's shape, or `EVERY_OBJECT`. With `last`, only the newest
    sighting of each subject counts. `page` is the `next_page` of an earlier result, and `camera` is the pose to render
    from. With `photos`, the result has the photos of its rows' tracks.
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
    photos: bool = False

    def __post_init__(self) -> None:
        if self.photos and not self.subjects:
            raise VividNetError("photos are those of objects, so PHOTOS needs a replay of symbols, tracks or *")
        if self.descending and not self.order_by:
            raise VividNetError("descending needs order_by. For the newest first, order by id")


@dataclass(frozen=True)
class Page:
    """A cursor that says where the next page of a replay starts. Its text form is a result's `next_page`.

    The replay covers observations up to `last_id`, however many have been recorded since. The page starts `skip` rows
    after the start of the observation `first_id`. Earlier pages held `listed` rows.
    """

    last_id: int
    first_id: int = 0
    skip: int = 0
    listed: int = 0

    @classmethod
    def named(cls, token: str) -> "Page":
        """Parses a `next_page` token."""
        if not re.fullmatch(r"[0-9]{1,18}(:[0-9]{1,18}){3}", token):
            raise VividNetError(f"{token!r:.60} is no page. Give the next_page of an earlier result")
        return cls(*map(int, token.split(":")))

    def __str__(self) -> str:
        return ":".join(map(str, astuple(self)))


class ReplayPlan:
    """Splits a replay's expressions into those evaluated for each row and those evaluated for each group.

    A group's expression is rewritten so that it reads rows only through the calls in `aggregates`.
    """

    def __init__(self, request: Replay) -> None:
        for what, count, limit in (
            ("symbols and tracks", len(request.subjects), MAX_SUBJECTS),
            ("maps and keys", len(request.maps) + len(request.group_by), MAX_MAPS),
        ):
            if count > limit:
                raise VividNetError(f"{count} {what} are over the limit of {limit}", Status.OVER_LIMIT)
        if request.having and not request.group_by:
            raise VividNetError("HAVING needs GROUP BY")
        self.request, self.aggregates = request, dict[Call, None]()
        self.row_maps: list[tuple[Name, Node]] = []
        self.group_maps: dict[Name, Node] = {}
        for name, expression in request.maps:
            if self._is_of_group(expression.tree):
                self.group_maps[Name(name)] = self._for_groups(expression.tree)
            else:
                self.row_maps.append((Name(name), expression.tree))
        # With an aggregate among the maps, each group becomes one row.
        self.summary = bool(self.group_maps)
        self.columns = {name: self._for_groups(Name(name)) for name, _ in request.maps if self.summary}
        self.having = self._for_groups(request.having.tree) if request.having else None
        order = request.order_by.tree if request.order_by else None
        self.group_order = self._for_groups(order) if order and (self.summary or self._is_of_group(order)) else None
        self.row_order = None if self.group_order else order
        self.grouped = bool(request.group_by or self.aggregates)
        if self.summary and (request.render or request.photos):
            shown = "nothing to render" if request.render else "no photo of it"
            raise VividNetError(f"with an aggregate in MAP, each row stands for a group, and there is {shown}")

    @property
    def reads_episodes(self) -> bool:
        """Whether any expression has `age` or `clock`, which relate the episodes to one another."""
        request = self.request
        clauses = (request.where, request.having, request.order_by, *request.group_by, *dict(request.maps).values())
        return any(node in (Name("age"), Name("clock")) for each in clauses if each for node in nodes(each.tree))

    def reads_maps(self, *trees: Node | None) -> bool:
        """Returns whether any of the trees uses a per-row name that MAP defines."""
        return any(node in self._mapped for tree in trees if tree for node in nodes(tree) if isinstance(node, Name))

    def mapped(self, rows: Rows, evaluator: Evaluator) -> Rows:
        """Returns the rows with their MAP values, which are computed unless the rows have them already."""
        for name, tree in () if rows.given else self.row_maps:
            rows = rows.including(name, evaluator.values(tree, rows))
        return rows

    def narrowed(
        self, memory_range: MemoryRange, episodes: Sequence[Episode], zeros_ns: Mapping[str, Mapping[int, int]]
    ) -> MemoryRange:
        """Narrows the range to where the subjects and WHERE can match, so that the reader can skip blocks.

        For `age` and `clock`, `zeros_ns` may have the stamp at which that is 0 in each of the `episodes`.
        """
        if EVERY_OBJECT not in self.request.subjects:
            memory_range = replace(memory_range, keys=self.request.subjects)
        for name, sign, value in self._bounds():
            low, high = -np.inf if "<" in sign else value, np.inf if ">" in sign else value
            if name == "time" or name in zeros_ns:
                low, high = (-high, -low) if name == "age" else (low, high)
                stamps = low * NANOSECONDS - _ROUNDING_NS, high * NANOSECONDS + _ROUNDING_NS
                numbers, stamps = (
                    ((-np.inf, np.inf), stamps) if name == "time" else within(episodes, zeros_ns[name], *stamps)
                )
                memory_range = replace(
                    memory_range,
                    episodes=between(memory_range.episodes, *numbers),
                    stamps_ns=between(memory_range.stamps_ns, *stamps),
                )
            elif name in ("id", "episode"):
                bounds = {f"{name}s": between(getattr(memory_range, f"{name}s"), low, high)}
                memory_range = replace(memory_range, **bounds)  # type: ignore[arg-type]
            elif name == "track" and sign == "=" and abs(value) < 2**53:
                memory_range = replace(memory_range, keys=(int(value),))
        return memory_range

    @cached_property
    def _mapped(self) -> set[Name]:
        return {name for name, _ in self.row_maps}

    def _bounds(self) -> Iterator[tuple[str, str, float]]:
        """Yields (field, operator, number) for each comparison with a constant that WHERE requires of every row."""
        tests = [self.request.where.tree] if self.request.where else []
        for test in (test for test in tests if isinstance(test, Call)):
            if test.function == "and":
                tests += test.arguments
            elif test.function in _MIRRORED:
                left, right = test.arguments
                for operand, sign, other in ((left, test.function, right), (right, _MIRRORED[test.function], left)):
                    fixed = isinstance(other, TrackNumber) or all(
                        isinstance(node, Constant) or (isinstance(node, Call) and node.function != "arrival")
                        for node in nodes(other)
                    )
                    if fixed and isinstance(operand, Name) and operand not in self._mapped:
                        (value,) = Evaluator().values(other, Rows.of(Observation())).listed()
                        if operand.name == "clock" and isinstance(other, Constant) and isinstance(value, str):
                            value = clock_of(value)
                        if isinstance(value, int | float):
                            yield operand.name, sign, float(value)

    def _is_of_group(self, tree: Node) -> bool:
        """Returns whether the tree uses an aggregate, directly or through a name from MAP."""
        return any(is_aggregate(node) or (isinstance(node, Name) and node in self.group_maps) for node in nodes(tree))

    def _for_groups(self, node: Node) -> Node:
        """Rewrites a tree for evaluation per group: wraps per-row parts in `first()`, and registers the aggregates."""
        if isinstance(node, Constant):
            return node
        if not self._is_of_group(node):
            node = Call("first", (node,))
        if isinstance(node, Call) and is_aggregate(node):
            self.aggregates[node] = None
        elif isinstance(node, Call):
            return replace(node, arguments=tuple(map(self._for_groups, node.arguments)))
        return node
