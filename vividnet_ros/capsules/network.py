"""The semantic capsules as one network: primitives in, parse-trees out (4.3.4), and back again (4.3.6)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from vividnet_ros.capsules import parts
from vividnet_ros.capsules.hypotheses import Proposer
from vividnet_ros.capsules.knowledge import Knowledge, Lesson, Remedy
from vividnet_ros.capsules.parts import Parts
from vividnet_ros.capsules.route import ACTIVE, Route
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.polygons import Array

# A grid of identical things fits a small route in countless ways, so only the best guesses are tried.
_MOST_HYPOTHESES = 120
# A guess that cannot win its parts matters only as a runner-up.
_MOST_RIVALS = 2


@dataclass(frozen=True)
class _Reading:
    """A capsule's activation, and the indices of the inputs that it claims."""

    symbol: str
    p: float
    claims: frozenset[int]
    level: int
    instance: Instance | None


class CapsuleNetwork:
    def __init__(self, knowledge: Knowledge | None = None) -> None:
        self.knowledge = knowledge or Knowledge()
        self.routes = [Route(lesson) for lesson in self.knowledge.lessons if lesson.remedy is not Remedy.IGNORE]
        # An edge runs from each part's symbol to its parent's.
        self.graph = nx.DiGraph(
            (part.symbol, route.lesson.symbol) for route in self.routes for part in route.lesson.parts
        )
        self._levels = [
            Proposer(routes)
            for symbols in map(set, nx.topological_generations(self.graph))
            if (routes := [route for route in self.routes if route.lesson.symbol in symbols])
        ]

    @property
    def symbols(self) -> dict[str, int]:
        """The id of each taught symbol."""
        return {route.lesson.symbol: route.lesson.symbol_id for route in self.routes}

    def decode(self, symbol: str) -> Instance:
        """A taught symbol as its first route draws it, at the origin and at its taught size."""
        return next(route.template for route in self.routes if route.lesson.symbol == symbol)

    def parse(self, items: Sequence[Instance], view: Sequence[complex] = ()) -> tuple[Instance, ...]:
        """The roots of the parse-trees over these instances. Each is claimed by one parent at most."""
        if not items or not self._levels:
            return tuple(items)
        readings = self._read(items, np.array(view))
        roots, claimed = [], set[int]()
        # The reading that explains most wins its parts, and a parent wins over its own only part.
        for reading in sorted(readings, key=lambda r: -(r.p + 0.1 * r.level) * len(r.claims)):
            if reading.instance and claimed.isdisjoint(reading.claims):
                claimed |= reading.claims
                roots.append(_with_runner_up(reading.instance, reading.claims, readings))
        return (*roots, *(item for index, item in enumerate(items) if index not in claimed))

    def _read(self, items: Sequence[Instance], view: Array) -> list[_Reading]:
        table, claims = Parts.of(items), [frozenset([index]) for index in range(len(items))]
        readings: list[_Reading] = []
        for level, proposer in enumerate(self._levels):
            best: dict[tuple[str, frozenset[int]], _Reading] = {}
            tried: set[tuple[Route, frozenset[int]]] = set()
            # For each row, the weight of the best reading that holds it, and how many rivals that has had.
            held: dict[int, float] = {}
            rivals: Counter[int] = Counter()
            for guess in proposer(table, view):
                route = guess.route
                beaten = [row for row in guess.rows if held.get(row, 0) > guess.promise * len(guess.rows)]
                if (route, guess.rows) in tried or any(rivals[row] >= _MOST_RIVALS for row in beaten):
                    continue
                if len(tried) == _MOST_HYPOTHESES:
                    break
                tried.add((route, guess.rows))
                rivals.update(beaten)
                if not (activation := route.activate(table, guess.origin, guess.similarity, view)):
                    continue
                rows = {row for row in activation.rows if row >= 0}
                claimed = frozenset[int]().union(*(claims[row] for row in rows))
                key = (route.lesson.symbol, claimed)
                if len(claimed) < sum(len(claims[row]) for row in rows) or (
                    key in best and best[key].p >= activation.p
                ):
                    continue
                active = activation.p >= ACTIVE
                best[key] = _Reading(
                    key[0], activation.p, claimed, level, route.instance(activation, table) if active else None
                )
                if active:
                    held |= {row: max(held.get(row, 0), activation.p * len(rows)) for row in rows}
            readings += best.values()
            wholes = [(r.instance, r.claims) for r in best.values() if r.instance]
            if wholes and proposer is not self._levels[-1]:
                table = parts.joined([table, Parts.of([whole for whole, _ in wholes])])
                claims += [claimed for _, claimed in wholes]
        return readings


def _with_runner_up(item: Instance, claims: frozenset[int], readings: Sequence[_Reading]) -> Instance:
    own = {part.symbol for part in item.walk()}
    rivals = [reading for reading in readings if reading.symbol not in own and reading.claims & claims]
    if not rivals:
        return item
    rival = max(rivals, key=lambda reading: reading.p)
    return replace(item, runner_up=rival.symbol, runner_up_p=rival.p)


def lookalike(items: Sequence[Instance]) -> CapsuleNetwork:
    """A network that knows this one arrangement, to tell when it is seen again."""
    return CapsuleNetwork(Knowledge(0, (Lesson(0, Remedy.NEW_CAPSULE, "", 0, "", tuple(items)),)))
