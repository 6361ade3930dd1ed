"""The semantic capsules as one network: primitives in, parse-trees out (4.3.4), and back again (4.3.6)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy, Training
from vividnet_ros.capsules.marks.reader import MarkReader
from vividnet_ros.capsules.primitive.plugins import Primitive, installed, specimens_of
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.capsule import Capsule, Part, read_again, table_of
from vividnet_ros.capsules.semantic.decoder import drawn, restyled
from vividnet_ros.capsules.semantic.hypotheses import HypothesisGenerator
from vividnet_ros.capsules.semantic.parts import Parts
from vividnet_ros.capsules.semantic.route import ACTIVE, Route
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array

# A grid of identical things fits a small route in countless ways, so only the best guesses are tried.
_MOST_HYPOTHESES = 120
# A guess that cannot win its parts matters only as a runner-up.
_MOST_RIVALS = 2
# With attributes, the same parts may fit a route in several ways. So many are tried, unless one is this good.
_MOST_TRIES, _CERTAIN = 3, 0.98


@dataclass(frozen=True)
class _Reading:
    """A capsule's activation, and the indices of the inputs that it claims."""

    symbol: str
    p: float
    claims: frozenset[int]
    level: int
    whole: Part | None


class CapsuleNetwork:
    """Those capsules of an `earlier` network are kept whose lessons have not changed."""

    def __init__(self, knowledge: Knowledge | None = None, earlier: "CapsuleNetwork | None" = None) -> None:
        self.knowledge = knowledge or Knowledge()
        self.by_id: dict[int, Capsule] = _capsules(self.knowledge, earlier.by_id if earlier else {})
        self.capsules = {self.by_id[number].symbol: self.by_id[number] for number in sorted(self.by_id)}
        if twice := [own.symbol for own in self.by_id.values() if self.capsules[own.symbol] is not own]:
            raise VividNetError(f"two symbols would be called {twice[0]!r}. Rename one of them first")
        readers = {own.training.weights: own for own in earlier.readers} if earlier else {}
        self.readers: list[MarkReader] = [_reader(own, readers) for own in self.knowledge.trainings]
        trained = (name for own in self.knowledge.trainings for name in (own.name, *own.symbols))
        if twice := [name for name, count in Counter((*self.capsules, *trained)).items() if count > 1]:
            raise VividNetError(f"the name {twice[0]!r} is already in use, and one of the two is a trained primitive's")
        # An edge runs from each part's symbol to its parent's.
        self.graph = nx.DiGraph(
            (part.symbol, capsule.symbol)
            for capsule in self.capsules.values()
            for route in capsule.routes
            for part in route.slots.items
        )
        self._levels = [
            HypothesisGenerator(routes)
            for symbols in map(set, nx.topological_generations(self.graph))
            if (routes := [r for symbol, capsule in self.capsules.items() if symbol in symbols for r in capsule.routes])
        ]

    @cached_property
    def primitives(self) -> tuple[Primitive, ...]:
        """Those that were added: the plug-ins, and then the trained ones."""
        return (*installed(), *self.readers)

    @cached_property
    def added(self) -> dict[str, Instance]:
        """A specimen of each of their symbols. A taught symbol hides that of a plug-in that was installed later."""
        found = (pair for own in self.primitives for pair in specimens_of(own).items())
        return {symbol: item for symbol, item in found if symbol not in self.capsules}

    @cached_property
    def knows_plain_outlines(self) -> bool:
        """Whether any symbol can be one primitive that is no disc."""
        lone = (route.slots.items for capsule in self.capsules.values() for route in capsule.routes)
        return any(len(items) == 1 and not items[0].parts and items[0].symmetry for items in lone)

    @property
    def reads_marks(self) -> bool:
        return any(own.printed for own in self.primitives)

    @property
    def in_use(self) -> set[str]:
        """The names that a new symbol or primitive cannot have, beside the built-in ones."""
        return {*self.capsules, *self.added, *(own.name for own in self.knowledge.trainings)}

    def decode(self, symbol: str, values: Mapping[str, float] | None = None) -> Instance:
        """A taught symbol at the origin and at its taught size, with these values of its adjectives and verbs."""
        return drawn(self.capsules[symbol], values or {})

    def restyled(self, item: Instance, values: Mapping[str, float]) -> Instance:
        return restyled(self.by_id[item.symbol_id], item, values)

    def parse_again(self, items: Sequence[Instance]) -> tuple[Instance, ...]:
        """The roots over these instances' primitives, each of which is taken as seen, and none as hidden."""
        return self.parse([part.item for part in read_again(_leaves_shown(items), {})], None)

    def parse(self, items: Sequence[Instance], view: Sequence[complex] | None = ()) -> tuple[Instance, ...]:
        """The roots of the parse-trees over these instances. Each is claimed by one parent at most.

        A part may be hidden by another instance, or lie beyond the view. With None for that, no part may be missing.
        """
        if not items or not self._levels:
            return tuple(items)
        readings = self._read(items, np.array(view or ()), view is None)
        roots, claimed = [], set[int]()
        # The reading that explains most wins its parts, and a parent wins over its own only part.
        for reading in sorted(readings, key=lambda r: -(r.p + 0.1 * r.level) * len(r.claims)):
            if reading.whole and claimed.isdisjoint(reading.claims):
                claimed |= reading.claims
                roots.append(_with_runner_up(reading.whole.item, reading.claims, readings))
        return (*roots, *(item for index, item in enumerate(items) if index not in claimed))

    def _read(self, items: Sequence[Instance], view: Array, complete: bool) -> list[_Reading]:
        table, claims = Parts.of(items), [frozenset([index]) for index in range(len(items))]
        readings: list[_Reading] = []
        for level, proposer in enumerate(self._levels):
            best: dict[tuple[str, frozenset[int]], _Reading] = {}
            # How often each route has been tried on some rows.
            tried: dict[tuple[Route, frozenset[int]], int] = {}
            # For each row, the weight of the best reading that holds it, and how many rivals that has had.
            held: dict[int, float] = {}
            rivals: Counter[int] = Counter()
            for guess in proposer(table, view):
                route = guess.route
                beaten = [row for row in guess.rows if held.get(row, 0) > guess.promise * len(guess.rows)]
                if tried.get((route, guess.rows), 0) >= _MOST_TRIES or any(
                    rivals[row] >= _MOST_RIVALS for row in beaten
                ):
                    continue
                if len(tried) == _MOST_HYPOTHESES:
                    break
                rivals.update(beaten)
                activation = route.activate(table, guess.choice, guess.origin, guess.similarity, view)
                final = not guess.choice or (activation and activation.p > _CERTAIN)
                tried[route, guess.rows] = _MOST_TRIES if final else tried.get((route, guess.rows), 0) + 1
                if not activation or (complete and min(activation.rows) < 0):
                    continue
                rows = {row for row in activation.rows if row >= 0}
                claimed = frozenset[int]().union(*(claims[row] for row in rows))
                key = (route.lesson.symbol, claimed)
                if len(claimed) < sum(len(claims[row]) for row in rows) or (
                    key in best and best[key].p >= activation.p
                ):
                    continue
                whole = None
                if activation.p >= ACTIVE:
                    if self.by_id[route.lesson.symbol_id].denies(activation, table):
                        continue
                    item = route.instance(activation, table)
                    whole = Part(item, route.as_part(activation, item))
                    held |= {row: max(held.get(row, 0), activation.p * len(rows)) for row in rows}
                best[key] = _Reading(key[0], activation.p, claimed, level, whole)
            readings += best.values()
            wholes = [(r.whole, r.claims) for r in best.values() if r.whole]
            if wholes and proposer is not self._levels[-1]:
                table = parts.joined([table, table_of([whole for whole, _ in wholes])])
                claims += [claimed for _, claimed in wholes]
        return readings


def _reader(training: Training, earlier: Mapping[str, MarkReader]) -> MarkReader:
    reader = earlier.get(training.weights)
    return reader if reader and reader.training == training else MarkReader(training)


def _with_runner_up(item: Instance, claims: frozenset[int], readings: Sequence[_Reading]) -> Instance:
    own = {part.symbol for part in item.walk()}
    rivals = [reading for reading in readings if reading.symbol not in own and reading.claims & claims]
    if not rivals:
        return item
    rival = max(rivals, key=lambda reading: reading.p)
    return replace(item, runner_up=rival.symbol, runner_up_p=rival.p)


def _capsules(knowledge: Knowledge, earlier: Mapping[int, Capsule]) -> dict[int, Capsule]:
    """By symbol id. Each is built after those of its parts."""
    lessons, needs = defaultdict(list), nx.DiGraph()
    for lesson in knowledge.lessons:
        for number in {lesson.symbol_id, lesson.denies} - {0}:
            lessons[number].append(lesson)
            needs.add_node(number)
            wholes = (item for part in lesson.parts for item in part.walk() if item.parts)
            needs.add_edges_from((item.symbol_id, number) for item in wholes if number == lesson.symbol_id)
    if not nx.is_directed_acyclic_graph(needs):
        names = " and ".join(repr(knowledge.names[number]) for number, _ in nx.find_cycle(needs))
        raise VividNetError(f"{names} would be parts of each other, and a definition may not be recursive")
    built: dict[int, Capsule] = {}
    for number in nx.topological_sort(needs):
        below = {part: built[part] for part in nx.ancestors(needs, number) if part in built}
        capsule = earlier.get(number)
        if not (capsule and capsule.lessons == tuple(lessons[number]) and capsule.below == below):
            capsule = Capsule(number, lessons[number], below)
        if capsule.routes:
            built[number] = capsule
    return built


def _leaves_shown(items: Sequence[Instance]) -> list[Instance]:
    """The primitives, less any that was filled in under another of these instances, which has taken its place."""

    def replaced(leaf: Instance, owner: Instance) -> bool:
        covers = (own for item in items if item is not owner for own in item.leaves() if not own.is_mark)
        return any(geometry.outer_distance(cover, np.array([leaf.centre]))[0] < leaf.size / 3 for cover in covers)

    found = ((leaf, item) for item in items for leaf in item.leaves())
    return [leaf for leaf, item in found if not (leaf.sighting is Sighting.FILLED and replaced(leaf, item))]


class Lookalikes:
    """Tells when any of some arrangements is seen again."""

    def __init__(self, *arrangements: Sequence[Instance]) -> None:
        leaves = (tuple(_leaves_shown(items)) for items in arrangements)
        lessons = (Lesson(n, Remedy.NEW_ROUTE, "it", FIRST_TAUGHT_ID, "", own) for n, own in enumerate(leaves, 1))
        self._network = CapsuleNetwork(Knowledge(tuple(lessons)))

    def __contains__(self, items: Sequence[Instance]) -> bool:
        return is_one_whole(self._network.parse_again(items))


def is_one_whole(roots: Sequence[Instance]) -> bool:
    return len(roots) == 1 and bool(roots[0].parts)
