"""Runs a replay (7.1): filters, maps, groups and sorts stored observations, and returns one page at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows, Values
from vividnet_ros.expressions.tree import Name, Reference
from vividnet_ros.memory.later_names.index import LaterNames
from vividnet_ros.memory.origin import From
from vividnet_ros.memory.replay.aggregation import Aggregator
from vividnet_ros.memory.replay.filtering import RowFilter
from vividnet_ros.memory.replay.ordering import TopRows, ranks
from vividnet_ros.memory.replay.pagination import PAGE_ROWS, PageBuilder
from vividnet_ros.memory.replay.request import Page, Replay, ReplayPlan
from vividnet_ros.memory.replay.result import Group, Link, Result
from vividnet_ros.memory.storage.episodes import Episode, present_in
from vividnet_ros.memory.storage.reader import OLDEST_FIRST, MemoryRange, Order, Piece, between
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ColumnTable, ObservationColumns
from vividnet_ros.scene.handles import is_handle, matches, shared_handle_error
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.vocabulary import Vocabulary

# How many rows of a sorted replay can be paged through. Each page ranks all the earlier rows again and holds them in
# RAM, so its cost grows with its depth.
MAX_SORTED_ROWS = 200_000
# The time limit for one replay, in seconds, so that a scan of a long history cannot occupy a thread for ever. It is
# half the limit for a whole query, which may contain inner queries.
MAX_REPLAY_S = 15.0
# The most tracks whose photos one page may have.
MAX_PHOTO_TRACKS = 500


def replay(store: Store, request: Replay, later_names: LaterNames | None = None) -> Result:
    """Runs a replay over the store, and returns one page of its result.

    The first page of a whole predicted time-line also lists its contacts. With `later_names`, a subject is also found
    in what was seen before it was taught.
    """
    result = _replay(store, request, later_names)
    if not request.photos:
        return result
    if len(tracks := dict.fromkeys(row["track"] for row in result.rows)) > MAX_PHOTO_TRACKS:
        raise VividNetError(f"{len(tracks)} tracks' photos are over the limit of {MAX_PHOTO_TRACKS}", Status.OVER_LIMIT)
    return replace(result, photos=store.photos(track for track in tracks if isinstance(track, int)))


def _replay(store: Store, request: Replay, later_names: LaterNames | None) -> Result:
    origin, vocabulary = request.origin, store.vocabulary
    if origin.kind in (From.LATEST, From.OBSERVATION):
        try:
            scene = store.last(origin)
        except VividNetError:
            # A mistake in the request is reported first, as it is by the nodes.
            check_replay(request, vocabulary)
            raise
        return replay_scene(scene, request, vocabulary, later_names)
    with store.reading() as reader, deadline.within(MAX_REPLAY_S, "the replay"):
        memory_range, request = store.range_of(origin), _with_tracks(request, reader.tracks_with_handle)
        if request.page:
            memory_range = replace(memory_range, ids=between(memory_range.ids, high=Page.named(request.page).last_id))
        imagined = origin.kind is From.TIMELINE and origin.number != MAIN_TIMELINE
        newest = store.last(origin) if imagined else store.newest(memory_range) or Observation()
        episodes = reader.episodes() if not imagined and ReplayPlan(request).reads_episodes else []
        perceived = episodes and store.newest(replace(memory_range, timeline=MAIN_TIMELINE))
        present = present_in(episodes, perceived) if perceived else None
        with later_names.pieces(reader, request.subjects) if later_names else nullcontext(reader.pieces) as pieces:
            result = _Replayer(request, vocabulary, pieces, memory_range, newest, episodes, present).result()
        whole = imagined and replace(request, render=False, camera=None) == Replay(origin)
        return replace(result, contacts=store.contacts(origin.number)) if whole else result


def replay_scene(
    scene: Observation, request: Replay, vocabulary: Vocabulary, later_names: LaterNames | None = None
) -> Result:
    """Runs a replay over a single observation, which need not be in the store."""
    with deadline.within(MAX_REPLAY_S, "the replay"):
        table: ColumnTable = ObservationColumns([scene])
        request = _with_tracks(request, lambda handle: [i.track for i in scene.walk() if matches(i.track, handle)])
        table = later_names.named(table, request.subjects) if later_names else table
        return _Replayer(
            request, vocabulary, lambda *_: iter([(-(2**63), lambda: table)]), MemoryRange(), scene
        ).result()


def check_replay(request: Replay, vocabulary: Vocabulary) -> None:
    """Raises an error for any mistake in the request that does not depend on what memory holds."""
    _Replayer(request, vocabulary, lambda *_: iter(()), MemoryRange(), Observation()).result()


def _with_tracks(request: Replay, tracks_with_handle: Callable[[int], list[int]]) -> Replay:
    """Returns the request with each handle among its subjects replaced by its track, if it has one."""

    def resolved(subject: Reference) -> Reference:
        tracks = tracks_with_handle(subject) if isinstance(subject, int) and is_handle(subject) else []
        if len(tracks) > 1:
            raise shared_handle_error(tracks)
        return tracks[0] if tracks else subject

    return replace(request, subjects=tuple(map(resolved, request.subjects)))


class _Replayer:
    """The execution of one page of a replay. `newest` is the newest observation in its range.

    `age` is measured from that, or else from the stamp that `present` has for each of the `episodes`.

    A grouped replay first reads its whole range to compute the aggregates. If it lists rows, it then reads the range
    again for the rows of this page.
    """

    def __init__(
        self,
        request: Replay,
        vocabulary: Vocabulary,
        pieces: Callable[[MemoryRange, Order], Iterator[Piece]],
        memory_range: MemoryRange,
        newest: Observation,
        episodes: Sequence[Episode] = (),
        present: Mapping[int, int] | None = None,
    ) -> None:
        self._request, self._plan = request, (plan := ReplayPlan(request))
        self._evaluator = evaluator = Evaluator(vocabulary, present or newest.stamp_ns)
        self._row_filter = RowFilter(plan, evaluator, pieces)
        self._page = Page.named(request.page) if request.page else Page(newest.id or 0)
        self._rows_left = max(2**62 if request.limit is None else request.limit - self._page.listed, 0)
        keys = [key.tree for key in request.group_by]
        # Evaluate on no rows first, so that a mistake is reported even if nothing matches.
        no_rows = plan.mapped(self._row_filter.passing(Rows.none(bool(request.subjects))), evaluator)
        for tree in filter(None, (*keys, plan.row_order)):
            evaluator.values(tree, no_rows)
        self._aggregator = Aggregator(keys, plan.aggregates, evaluator, no_rows)
        evaluator.check_choices()
        zeros_ns: dict[str, Mapping[int, int]] = {}
        # Imagined frames lie outside their episodes' spans.
        if present and memory_range.timeline == MAIN_TIMELINE:
            offsets = {episode.number: -episode.clock_offset_ns for episode in episodes if episode.has_clock}
            zeros_ns = {"age": present} | ({} if "clock" in vocabulary.attributes else {"clock": offsets})
        self._range = plan.narrowed(memory_range, episodes, zeros_ns)
        self._maps_early = plan.reads_maps(*keys, *plan.aggregates, plan.row_order)

    def result(self) -> Result:
        plan = self._plan
        for rows in self._row_filter(self._range) if plan.grouped else ():
            self._aggregator.add(self._prepared(rows))
        groups, kept, order = self._groups()
        result = self._summary(groups, kept, order) if plan.summary else self._listing(kept, order)
        # Only a complete search shows that a named object is in none of the scenes.
        if self._row_filter.exhausted:
            self._evaluator.check()
        return result

    def _prepared(self, rows: Rows) -> Rows:
        """Adds the MAP values now if grouping or sorting needs them. Otherwise only the final page is mapped."""
        return self._plan.mapped(rows, self._evaluator) if self._maps_early else rows

    def _groups(self) -> tuple[Rows | None, Array | None, Values | None]:
        """Returns the groups as rows, a mask of those that pass HAVING, and their ORDER BY values."""
        plan, evaluator = self._plan, self._evaluator
        if not (plan.aggregates or plan.having):
            return None, None, None
        groups = self._aggregator.as_rows()
        for name, tree in plan.group_maps.items():
            groups = groups.including(name, evaluator.values(tree, groups))
        kept = evaluator.holds(plan.having, groups) if plan.having else None
        return groups, kept, evaluator.values(plan.group_order, groups) if plan.group_order else None

    def _summary(self, groups: Rows | None, kept: Array | None, order: Values | None) -> Result:
        """Returns a page with one row for each group, for a replay that has an aggregate in MAP."""
        assert groups is not None
        request, page = self._request, self._page
        numbers = np.arange(len(groups)) if kept is None else np.flatnonzero(kept)
        if order:
            numbers = numbers[np.argsort(ranks(order.take(numbers), request.descending), kind="stable")]
        numbers = numbers[page.listed :][: self._rows_left]
        chosen, keys = numbers[:PAGE_ROWS], list(self._aggregator.keys)
        titles = [key.tree.name if isinstance(key.tree, Name) else key.text for key in request.group_by]
        columns = [self._evaluator.values(tree, groups).take(chosen).listed() for tree in self._plan.columns.values()]
        rows = [
            dict(zip((*titles, *self._plan.columns), (*keys[number], *values), strict=True))
            for number, *values in zip(chosen.tolist(), *columns, strict=True)
        ]
        more = replace(page, listed=page.listed + len(rows)) if len(numbers) > len(rows) else ""
        return self._with_groups(Result(rows=rows, next_page=str(more)), chosen.tolist())

    def _listing(self, kept: Array | None, order: Values | None) -> Result:
        """Returns a page of individual rows. `kept` and `order` are indexed by group, as `_groups` returns them."""
        request, page = self._request, self._page
        if page.skip > MAX_SORTED_ROWS:
            raise VividNetError(f"ORDER BY lists no more than the limit of {MAX_SORTED_ROWS} rows", Status.OVER_LIMIT)
        runs = list(self._ranked(min(self._rows_left, PAGE_ROWS + 1), kept, order)) if self._rows_left else []
        builder, more = PageBuilder(runs, with_scenes=request.render or not (request.maps or request.group_by)), ""
        result, groups = builder.result(
            lambda rows: self._plan.mapped(rows, self._evaluator), self._aggregator.groups_of
        )
        if (done := len(result.rows)) < len(builder.ids):
            # Rows in order of id resume at an observation. Any other order resumes by skipping the rows listed.
            following = int(builder.ids[done])
            skip = page.skip * (following == page.first_id) + int((builder.ids[:done] == following).sum())
            resume_at = (page.first_id, page.skip + done) if request.order_by or request.last else (following, skip)
            more = str(Page(page.last_id, *resume_at, page.listed + done))
        return self._with_groups(replace(result, next_page=more), groups)

    def _ranked(self, count: int, kept: Array | None, by_group: Values | None) -> Iterator[tuple[Rows, Array]]:
        """Returns the next `count` rows in sorted order, as `TopRows.runs` yields them."""
        plan = self._plan
        memory_range = replace(self._range, ids=between(self._range.ids, self._page.first_id or -np.inf))
        descending = self._request.descending and bool(self._request.order_by)
        top_rows, tree = TopRows(self._page.skip + count, descending), plan.row_order
        # Memory can be read in order of id or time. Reading then stops once no later piece can hold a better row.
        in_order = not (by_group or plan.reads_maps(tree)) and tree in (None, Name("id"), Name("time"))
        timed = tree == Name("time")
        order = Order("stamp_ns" if timed else "id", -1 if descending else 1) if in_order else OLDEST_FIRST

        def enough(min_rank: int) -> bool:
            return bool(in_order and (min_rank / NANOSECONDS if timed else min_rank) > top_rows.worst)

        for rows in map(self._prepared, self._row_filter(memory_range, order, enough)):
            if kept is not None:
                rows = rows.take(kept[self._aggregator.groups_of(rows)])
            if by_group:
                top_rows.add(rows, by_group.take(self._aggregator.groups_of(rows)))
            else:
                top_rows.add(rows, self._evaluator.values(tree, rows) if tree else rows.of_observation("id", 0))
        return top_rows.runs(self._page.skip)

    def _with_groups(self, result: Result, numbers: Sequence[int]) -> Result:
        """Adds the groups of the result's rows, and the links among them. `numbers` has each row's group."""
        if not self._request.group_by:
            return result
        members: dict[int, list[int]] = {}
        for row, number in enumerate(numbers):
            members.setdefault(number, []).append(row)
        keys, indices = list(self._aggregator.keys), {number: index for index, number in enumerate(members)}
        links = [
            Link(indices[a], indices[b], n)
            for (a, b), n in self._aggregator.links.items()
            if a in indices and b in indices
        ]
        groups = [Group(keys[number], tuple(rows)) for number, rows in members.items()]
        return replace(result, groups=groups, links=sorted(links))
