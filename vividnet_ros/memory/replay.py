"""Replay (7.1): filters, maps and groups, run where the observations lie."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Evaluator, Scope, check_names
from vividnet_ros.expressions.tree import Expression, Name, Value, nodes
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.result import Group, Result, Row
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.flat import outermost
from vividnet_ros.scene.model import Instance, Observation

MOST_ROWS = 10_000
MOST_SORTED_ROWS = 200_000
LONGEST_REPLAY_S = 15.0


@dataclass(frozen=True)
class Replay:
    origin: Origin = field(default_factory=Origin)
    symbols: tuple[str, ...] = ()
    where: Expression | None = None
    maps: tuple[tuple[str, Expression], ...] = ()
    group_by: tuple[Expression, ...] = ()
    having: Expression | None = None
    order_by: Expression | None = None
    descending: bool = False
    limit: int | None = None
    render: bool = False


def replay(store: Store, request: Replay) -> Result:
    mapped = [name for name, _ in request.maps]
    clauses = (request.where, request.having, request.order_by, *request.group_by, *(e for _, e in request.maps))
    for clause in filter(None, clauses):
        check_names(clause.tree, mapped, store.glossary.attributes)
    evaluator = Evaluator(store.glossary.attributes)
    wanted = MOST_ROWS + 1 if request.limit is None else min(request.limit, MOST_ROWS + 1)
    needs_all = request.group_by or request.order_by
    matched = list(islice(_matches(store, request, evaluator), MOST_SORTED_ROWS + 1 if needs_all else wanted))
    if len(matched) > MOST_SORTED_ROWS:
        raise VividNetError(
            f"more rows match than the limit of {MOST_SORTED_ROWS} for GROUP BY and ORDER BY", Status.OVER_LIMIT
        )
    keyed = _grouped(matched, request, evaluator)
    listed = list(keyed)
    if order_by := request.order_by:
        ranked = [(evaluator.value(order_by.tree, row[1]), row) for row in keyed]
        # Numbers come before text, and null is last either way.
        ranked.sort(
            key=lambda entry: (isinstance(entry[0], str), entry[0] if entry[0] is not None else 0),
            reverse=request.descending,
        )
        listed = [row for _, row in sorted(ranked, key=lambda entry: entry[0] is None)]
    if needs_all or len(matched) < wanted:
        evaluator.check()
    truncated, listed = min(len(listed), wanted) > MOST_ROWS, listed[: min(wanted, MOST_ROWS)]
    scopes = [scope for _, scope in listed]
    members: dict[tuple[Value, ...], list[int]] = {}
    for index, (key, _) in enumerate(listed if request.group_by else ()):
        members.setdefault(key, []).append(index)
    return Result(
        observations=_observations(scopes) if request.render or not (request.maps or request.group_by) else [],
        rows=[_row(scope, brief=bool(request.maps)) for scope in scopes],
        groups=[Group(key, tuple(rows)) for key, rows in members.items()],
        links=_links(keyed, {key: index for index, key in enumerate(members)}),
        truncated=truncated,
        origin_id=scopes[-1].observation.id if scopes else None,
        origin_stamp_ns=scopes[-1].observation.stamp_ns if scopes else 0,
    )


def _matches(store: Store, request: Replay, evaluator: Evaluator) -> Iterator[Scope]:
    deadline, where = time.monotonic() + LONGEST_REPLAY_S, request.where
    # A row that the test leaves out is not mapped, unless the test needs that.
    maps_first = where and {Name(name) for name, _ in request.maps}.intersection(nodes(where.tree))
    for observation in store.scan(request.origin, request.symbols):
        if time.monotonic() > deadline:
            raise VividNetError(f"the replay ran past the limit of {LONGEST_REPLAY_S:g} s", Status.TIMED_OUT)
        subjects: Sequence[Instance | None] = (
            [item for item in observation.walk() if item.symbol in request.symbols] if request.symbols else [None]
        )
        for instance in subjects:
            mapped: dict[str, Value] = {}
            scope = Scope(observation, instance, mapped)
            if where and not maps_first and not evaluator.holds(where.tree, scope):
                continue
            for name, expression in request.maps:
                mapped[name] = evaluator.value(expression.tree, scope)
            if not (where and maps_first) or evaluator.holds(where.tree, scope):
                yield scope


def _grouped(scopes: list[Scope], request: Replay, evaluator: Evaluator) -> list[tuple[tuple[Value, ...], Scope]]:
    """Each row with its key, less the groups that fail HAVING."""
    keyed = [(tuple(evaluator.value(key.tree, scope) for key in request.group_by), scope) for scope in scopes]
    if request.having is None:
        return keyed
    groups: dict[tuple[Value, ...], list[Scope]] = {}
    for key, scope in keyed:
        groups.setdefault(key, []).append(scope)
    kept = {key for key, rows in groups.items() if evaluator.holds(request.having.tree, replace(rows[0], group=rows))}
    return [row for row in keyed if row[0] in kept]


def _links(keyed: list[tuple[tuple[Value, ...], Scope]], groups: dict[tuple[Value, ...], int]) -> list[tuple[int, int]]:
    """The steps from group to group that one track, or one episode's scenes, took."""
    links: set[tuple[int, int]] = set()
    latest: dict[tuple[int | None, ...], int] = {}
    for key, scope in keyed:
        if key in groups:
            subject = (
                scope.observation.timeline,
                scope.observation.episode,
                scope.instance.track if scope.instance else None,
            )
            if latest.get(subject, groups[key]) != groups[key]:
                links.add((latest[subject], groups[key]))
            latest[subject] = groups[key]
    return sorted(links)


def _observations(scopes: list[Scope]) -> list[Observation]:
    """The scenes that the rows came from, holding only the rows' instances where there are any."""
    by_id: dict[int | None, list[Scope]] = {}
    for scope in scopes:
        by_id.setdefault(scope.observation.id, []).append(scope)
    return [
        replace(rows[0].observation, objects=outermost(items))
        if (items := tuple(row.instance for row in rows if row.instance))
        else rows[0].observation
        for rows in by_id.values()
    ]


def _row(scope: Scope, brief: bool) -> Row:
    row = {name: names.of_observation(scope.observation, name) for name in ("id", "time")}
    if item := scope.instance:
        row |= {
            name: names.of_instance(item, name) for name in (("track", "symbol") if brief else names.INSTANCE_FIELDS)
        }
        row |= {} if brief else item.attributes
    elif not brief:
        row |= {name: names.of_observation(scope.observation, name) for name in names.OBSERVATION_FIELDS}
    return row | dict(scope.mapped)
