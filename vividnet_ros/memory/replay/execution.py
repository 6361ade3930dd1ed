"""Replay (7.1): filters, maps and groups, run where the observations lie, and listed a page at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows, Values
from vividnet_ros.expressions.tree import Name
from vividnet_ros.memory.origin import From
from vividnet_ros.memory.replay.aggregation import Aggregator
from vividnet_ros.memory.replay.filtering import RowFilter
from vividnet_ros.memory.replay.ordering import TopRows, ranks
from vividnet_ros.memory.replay.pagination import PAGE_ROWS, PageBuilder
from vividnet_ros.memory.replay.request import Page, Replay, ReplayPlan
from vividnet_ros.memory.replay.result import Group, Link, Result
from vividnet_ros.memory.storage.reader import OLDEST_FIRST, MemoryRange, Order, Piece, between
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ObservationColumns
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Observation
from vividnet_ros.scene.planar.polygons import Array

MOST_SORTED_ROWS = 200_000
LONGEST_REPLAY_S = 15.0


def replay(store: Store, request: Replay) -> Result:
    origin, taught = request.origin, store.renames.attributes
    if origin.kind in (From.LATEST, From.OBSERVATION):
        return replay_scene(store.last(origin), request, taught)
    with store.reading() as reader, deadline.within(LONGEST_REPLAY_S, "the replay"):
        reach = store.reach(origin)
        if request.page:
            reach = replace(reach, ids=between(reach.ids, high=Page.named(request.page).last_id))
        imagined = origin.kind is From.TIMELINE and origin.number != MAIN_TIMELINE
        newest = store.last(origin) if imagined else store.newest(reach) or Observation()
        return _Replayer(request, taught, reader.pieces, reach, newest).result()


def replay_scene(scene: Observation, request: Replay, taught: Collection[str]) -> Result:
    """A replay whose origin is this one observation."""
    table = ObservationColumns([scene])
    with deadline.within(LONGEST_REPLAY_S, "the replay"):
        return _Replayer(request, taught, lambda *_: iter([(-(2**63), lambda: table)]), MemoryRange(), scene).result()


def check(request: Replay, taught: Collection[str]) -> None:
    """Refuses all that would be a mistake whatever memory held."""
    _Replayer(request, taught, lambda *_: iter(()), MemoryRange(), Observation()).result()


class _Replayer:
    def __init__(
        self,
        request: Replay,
        taught: Collection[str],
        pieces: Callable[[MemoryRange, Order], Iterator[Piece]],
        reach: MemoryRange,
        newest: Observation,
    ) -> None:
        self._request, self._plan = request, (plan := ReplayPlan(request))
        self._evaluator = evaluator = Evaluator(taught, newest.stamp_ns)
        self._matches = RowFilter(plan, evaluator, pieces)
        self._page = Page.named(request.page) if request.page else Page(newest.id or 0)
        self._left = max(2**62 if request.limit is None else request.limit - self._page.listed, 0)
        keys = [key.tree for key in request.group_by]
        none = plan.mapped(self._matches.passing(Rows.none(bool(request.subjects))), evaluator)
        for tree in filter(None, (*keys, plan.row_order)):
            evaluator.values(tree, none)
        self._aggregator, self._reach = Aggregator(keys, plan.aggregates, evaluator, none), plan.narrowed(reach, newest)
        self._maps_early = plan.reads_maps(*keys, *plan.aggregates, plan.row_order)

    def result(self) -> Result:
        plan = self._plan
        for rows in self._matches(self._reach) if plan.grouped else ():
            self._aggregator.add(self._prepared(rows))
        groups, kept, order = self._groups()
        result = self._summary(groups, kept, order) if plan.summary else self._listing(kept, order)
        if self._matches.exhausted:
            self._evaluator.check()
        return result

    def _prepared(self, rows: Rows) -> Rows:
        return self._plan.mapped(rows, self._evaluator) if self._maps_early else rows

    def _groups(self) -> tuple[Rows | None, Array | None, Values | None]:
        """The groups as rows, which of them pass HAVING, and their values to order by."""
        plan, evaluator = self._plan, self._evaluator
        if not (plan.aggregates or plan.having):
            return None, None, None
        groups = self._aggregator.as_rows()
        for name, tree in plan.group_maps.items():
            groups = groups.including(name, evaluator.values(tree, groups))
        kept = evaluator.holds(plan.having, groups) if plan.having else None
        return groups, kept, evaluator.values(plan.group_order, groups) if plan.group_order else None

    def _summary(self, groups: Rows | None, kept: Array | None, order: Values | None) -> Result:
        assert groups is not None
        request, page = self._request, self._page
        numbers = np.arange(len(groups)) if kept is None else np.flatnonzero(kept)
        if order:
            numbers = numbers[np.argsort(ranks(order.take(numbers), request.descending), kind="stable")]
        numbers = numbers[page.listed :][: self._left]
        chosen, keys = numbers[:PAGE_ROWS], list(self._aggregator.keys)
        titles = [key.tree.name if isinstance(key.tree, Name) else key.text for key in request.group_by]
        columns = [self._evaluator.values(tree, groups).take(chosen).listed() for tree in self._plan.columns.values()]
        rows = [
            dict(zip((*titles, *self._plan.columns), (*keys[number], *values), strict=True))
            for number, *values in zip(chosen.tolist(), *columns, strict=True)
        ]
        more = replace(page, listed=page.listed + len(rows)) if len(numbers) > len(rows) else ""
        return self._grouped(Result(rows=rows, next_page=str(more)), chosen.tolist())

    def _listing(self, kept: Array | None, order: Values | None) -> Result:
        request, page = self._request, self._page
        if page.skip > MOST_SORTED_ROWS:
            raise VividNetError(f"ORDER BY lists no more than the limit of {MOST_SORTED_ROWS} rows", Status.OVER_LIMIT)
        runs = list(self._ranked(min(self._left, PAGE_ROWS + 1), kept, order)) if self._left else []
        listing, more = PageBuilder(runs, with_scenes=request.render or not (request.maps or request.group_by)), ""
        result, groups = listing.result(
            lambda rows: self._plan.mapped(rows, self._evaluator), self._aggregator.groups_of
        )
        if (done := len(result.rows)) < len(listing.ids):
            following = int(listing.ids[done])
            skip = page.skip * (following == page.first_id) + int((listing.ids[:done] == following).sum())
            place = (page.first_id, page.skip + done) if request.order_by or request.last else (following, skip)
            more = str(Page(page.last_id, *place, page.listed + done))
        return self._grouped(replace(result, next_page=more), groups)

    def _ranked(self, count: int, kept: Array | None, by_group: Values | None) -> Iterator[tuple[Rows, Array]]:
        plan, reach = self._plan, replace(self._reach, ids=between(self._reach.ids, self._page.first_id or -np.inf))
        descending = self._request.descending and bool(self._request.order_by)
        ranking, tree = TopRows(self._page.skip + count, descending), plan.row_order
        # Memory can be read in order of id or time, and then only until nothing better can come.
        in_order = not (by_group or plan.reads_maps(tree)) and tree in (None, Name("id"), Name("time"))
        timed = tree == Name("time")
        order = Order("stamp_ns" if timed else "id", -1 if descending else 1) if in_order else OLDEST_FIRST

        def enough(least: int) -> bool:
            return bool(in_order and (least / NANOSECONDS if timed else least) > ranking.worst)

        for rows in map(self._prepared, self._matches(reach, order, enough)):
            if kept is not None:
                rows = rows.take(kept[self._aggregator.groups_of(rows)])
            if by_group:
                ranking.add(rows, by_group.take(self._aggregator.groups_of(rows)))
            else:
                ranking.add(rows, self._evaluator.values(tree, rows) if tree else rows.of_observation("id", 0))
        return ranking.runs(self._page.skip)

    def _grouped(self, result: Result, numbers: Sequence[int]) -> Result:
        """With the groups of its rows, whose numbers these are, and the links among them."""
        if not self._request.group_by:
            return result
        members: dict[int, list[int]] = {}
        for row, number in enumerate(numbers):
            members.setdefault(number, []).append(row)
        keys, places = list(self._aggregator.keys), {number: place for place, number in enumerate(members)}
        links = [
            Link(places[a], places[b], n) for (a, b), n in self._aggregator.links.items() if a in places and b in places
        ]
        groups = [Group(keys[number], tuple(rows)) for number, rows in members.items()]
        return replace(result, groups=groups, links=sorted(links))
