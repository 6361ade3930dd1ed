"""The network of semantic capsules: builds parse-trees from primitives (4.3.4), and draws symbols (4.3.6)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import networkx as nx
import numpy as np

from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.capsules.appearance.route import as_part, is_known_by_look
from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy, Training
from vividnet_ros.capsules.marks.reader import MarkReader
from vividnet_ros.capsules.primitive.plugins import Primitive, installed, specimens_of
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.capsule import Capsule, Part, read_again, table_of
from vividnet_ros.capsules.semantic.decoder import drawn, restyled
from vividnet_ros.capsules.semantic.hypotheses import HypothesisGenerator
from vividnet_ros.capsules.semantic.readings import BY_LOOK, MAX_HYPOTHESES, MAX_RIVALS, Reading, chosen
from vividnet_ros.capsules.semantic.route import MIN_ACTIVATION, Route
from vividnet_ros.capsules.semantic.solids.parsing import read_solids
from vividnet_ros.capsules.semantic.solids.routing import SolidRouter
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.shapes import signed_distance
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# How often a route with attributes is tried on the same parts. The search for its values is local, so another start may
# find a better fit, but each try costs a full search.
_MAX_TRIES = 3
# Above this activation a route is not tried on the same parts again, since there is almost nothing left to gain.
_CERTAIN_ACTIVATION = 0.98


def generations(graph: "nx.DiGraph[str]") -> list[set[str]]:
    """Returns the symbols by level, each one level above its highest part. networkx has this only from version 2.6."""
    levels: dict[str, int] = {}
    for symbol in nx.topological_sort(graph):
        levels[symbol] = max((levels[part] + 1 for part in graph.pred[symbol]), default=0)
    return [{symbol for symbol in levels if levels[symbol] == level} for level in sorted(set(levels.values()))]


class CapsuleNetwork:
    """All the semantic capsules and trained primitives that some knowledge defines.

    Capsules whose lessons have not changed are reused from the `earlier` network. `capsules` holds them by symbol, and
    `by_id` by symbol id. `gallery` has the views of all their appearance routes, and `solid_levels` has a router for
    each level of their solid routes.
    """

    def __init__(self, knowledge: Knowledge | None = None, earlier: "CapsuleNetwork | None" = None) -> None:
        self.knowledge = knowledge or Knowledge()
        self.by_id: dict[int, Capsule] = _capsules(self.knowledge, earlier.by_id if earlier else {})
        self.capsules = {self.by_id[number].symbol: self.by_id[number] for number in sorted(self.by_id)}
        if twice := [capsule.symbol for capsule in self.by_id.values() if self.capsules[capsule.symbol] is not capsule]:
            raise VividNetError(f"two symbols would be called {twice[0]!r}. Rename one of them first")
        readers = {reader.training.weights: reader for reader in earlier.readers} if earlier else {}
        self.readers: list[MarkReader] = [_reader(training, readers) for training in self.knowledge.trainings]
        trained = (name for training in self.knowledge.trainings for name in (training.name, *training.symbols))
        if twice := [name for name, count in Counter((*self.capsules, *trained)).items() if count > 1]:
            raise VividNetError(f"the name {twice[0]!r} is already in use, and one of the two is a trained primitive's")
        # An edge runs from each part's symbol to its parent's.
        self.graph = nx.DiGraph(
            (self.node_of(part), capsule.symbol)
            for capsule in self.capsules.values()
            for expected in capsule.route_parts
            for part in expected
        )
        self.gallery = Gallery(
            [route for capsule in self.capsules.values() for route in capsule.appearance_routes],
            [lesson for capsule in self.capsules.values() for lesson in capsule.denied_looks],
        )
        # One generator for each level of the hierarchy, so that parts are recognised before their parents.
        levels = [[c for symbol, c in self.capsules.items() if symbol in level] for level in generations(self.graph)]
        flat = ([route for capsule in level for route in capsule.routes] for level in levels)
        solid = ([route for capsule in level for route in capsule.solid_routes] for level in levels)
        self._levels = [HypothesisGenerator(routes) for routes in flat if routes]
        self.solid_levels = [SolidRouter(routes) for routes in solid if routes]

    def node_of(self, part: Instance) -> str:
        """Returns a part's name in the graph. A solid primitive has its shape's, with a capital if that is in use."""
        if part.parts or not part.solid:
            return part.symbol
        return part.solid.shape.capitalize() if part.solid.shape in self.names_in_use else part.solid.shape

    @cached_property
    def primitives(self) -> tuple[Primitive, ...]:
        """The primitives beyond the built-in ones: the plug-ins, and then the trained ones."""
        return (*installed(), *self.readers)

    @cached_property
    def added_specimens(self) -> dict[str, Instance]:
        """A specimen of each symbol of `primitives`. A taught symbol hides a later plug-in's of the same name."""
        found = (pair for primitive in self.primitives for pair in specimens_of(primitive).items())
        return {symbol: item for symbol, item in found if symbol not in self.capsules}

    @cached_property
    def knows_plain_outlines(self) -> bool:
        """Whether any route consists of a single primitive that is not a disc."""
        lone = (route.slots.items for capsule in self.capsules.values() for route in capsule.routes)
        return any(len(items) == 1 and not items[0].parts and items[0].symmetry for items in lone)

    @property
    def reads_marks(self) -> bool:
        return any(primitive.printed for primitive in self.primitives)

    @property
    def names_in_use(self) -> set[str]:
        """The names that a new symbol or primitive cannot have, beside the built-in ones."""
        return {*self.capsules, *self.added_specimens, *(training.name for training in self.knowledge.trainings)}

    def decode(self, symbol: str, values: Mapping[str, float] | None = None, *, solid: bool = False) -> Instance:
        """Returns a taught symbol at the origin and at its taught size, with these attribute values, in picture pixels.

        A symbol that was taught both ways is flat, unless `solid` is set and no value is given.
        """
        return drawn(self.capsules[symbol], values or {}, solid)

    def restyled(self, item: Instance, values: Mapping[str, float]) -> Instance:
        """Returns the composite at its present pose, with these values of its adjectives and verbs."""
        return restyled(self.by_id[item.symbol_id], item, values)

    def parse_again(self, items: Sequence[Instance]) -> tuple[Instance, ...]:
        """Parses these instances' primitives afresh. Each counts as fully seen, and no part may be missing."""
        return self.parse([part.item for part in read_again(_leaves_shown(items), {})], None)

    def parse(
        self, items: Sequence[Instance], view: Sequence[complex] | None = (), *, viewpoint: Viewpoint | None = None
    ) -> tuple[Instance, ...]:
        """Returns the roots of the parse-trees over these instances, each of which gets at most one parent.

        A composite's part may be hidden by another instance, or lie outside `view`, the outline of what the camera
        sees. If `view` is None, no part may be missing.

        Solids may be in metres or in picture pixels. One solid hides another only from a `viewpoint`, which needs them
        in metres.
        """
        if (self.solid_levels or self.gallery) and (solids := [item for item in items if item.solid]):
            outline, readings = None if view is None else np.array(view), self._read_looks(solids)
            if self.solid_levels:
                readings = read_solids(solids, readings, self.solid_levels, self.by_id, outline, viewpoint)
            return (*chosen(solids, readings), *self.parse([item for item in items if not item.solid], view))
        if not (self._levels or self.gallery) or not (flat := [item for item in items if not item.solid]):
            return tuple(items)
        roots = chosen(flat, self._read(flat, np.array(view or ()), view is None))
        return (*roots, *(item for item in items if item.solid))

    def _read_looks(self, items: Sequence[Instance]) -> list[Reading]:
        """Returns a reading for each primitive that is known by its look. They come before those of every level."""
        known = ((index, self.gallery.recognised(item)) for index, item in enumerate(items) if item.look)
        return [Reading(item.symbol, item.p, frozenset([index]), BY_LOOK, item) for index, item in known if item]

    def _read(self, items: Sequence[Instance], view: Array, complete: bool) -> list[Reading]:
        """Returns all readings, level by level, including rival ones. With `complete`, none may lack a part."""
        readings = self._read_looks(items)
        if not self._levels:
            return readings
        table = table_of([Part(item, as_part(item) if is_known_by_look(item) else item) for item in items])
        claims = [frozenset([index]) for index in range(len(items))]
        if known := [Part(r.composite, as_part(r.composite)) for r in readings if r.composite]:
            table, claims = parts.joined([table, table_of(known)]), claims + [r.claims for r in readings]
        for level, generator in enumerate(self._levels):
            best: dict[tuple[str, frozenset[int]], Reading] = {}
            # How often each route has been tried on some rows.
            tried: dict[tuple[Route, frozenset[int]], int] = {}
            # For each row, the weight of the best reading that holds it, and how many weaker rivals have been tried.
            held: dict[int, float] = {}
            rivals: Counter[int] = Counter()
            # Each composite as a parent compares it.
            as_parts: dict[tuple[str, frozenset[int]], Part] = {}
            for guess in generator(table, view):
                route = guess.route
                beaten = [row for row in guess.rows if held.get(row, 0) > guess.score * len(guess.rows)]
                if tried.get((route, guess.rows), 0) >= _MAX_TRIES or any(rivals[row] >= MAX_RIVALS for row in beaten):
                    continue
                if len(tried) == MAX_HYPOTHESES:
                    break
                rivals.update(beaten)
                activation = route.activate(table, guess.choice, guess.origin, guess.similarity, view)
                final = not guess.choice or (activation and activation.p > _CERTAIN_ACTIVATION)
                tried[route, guess.rows] = _MAX_TRIES if final else tried.get((route, guess.rows), 0) + 1
                if not activation or (complete and min(activation.rows) < 0):
                    continue
                rows = {row for row in activation.rows if row >= 0}
                claimed = frozenset[int]().union(*(claims[row] for row in rows))
                key = (route.lesson.symbol, claimed)
                # Skip a reading that uses an input twice, or is no better than an earlier one of the same inputs.
                if len(claimed) < sum(len(claims[row]) for row in rows) or (
                    key in best and best[key].p >= activation.p
                ):
                    continue
                composite = None
                if activation.p >= MIN_ACTIVATION:
                    if self.by_id[route.lesson.symbol_id].denies(activation, table):
                        continue
                    composite = route.instance(activation, table)
                    as_parts[key] = Part(composite, route.as_part(activation, composite))
                    held |= {row: max(held.get(row, 0), activation.p * len(rows)) for row in rows}
                best[key] = Reading(key[0], activation.p, claimed, level, composite)
            readings += best.values()
            composites = [(as_parts[key], r.claims) for key, r in best.items() if r.composite]
            # The composites found at this level may be parts at the next.
            if composites and generator is not self._levels[-1]:
                table = parts.joined([table, table_of([composite for composite, _ in composites])])
                claims += [claimed for _, claimed in composites]
        return readings


def _reader(training: Training, earlier: Mapping[str, MarkReader]) -> MarkReader:
    """Returns the reader of a trained primitive, reusing an earlier one if its training is unchanged."""
    reader = earlier.get(training.weights)
    return reader if reader and reader.training == training else MarkReader(training)


def _capsules(knowledge: Knowledge, earlier: Mapping[int, Capsule]) -> dict[int, Capsule]:
    """Builds the capsules by symbol id, parts before parents, and reuses the earlier ones that are unchanged."""
    lessons, needs = defaultdict(list), nx.DiGraph()
    for lesson in knowledge.lessons:
        for number in {lesson.symbol_id, lesson.denies} - {0}:
            lessons[number].append(lesson)
            needs.add_node(number)
            composites = (item for part in lesson.parts for item in part.walk() if item.parts)
            needs.add_edges_from((item.symbol_id, number) for item in composites if number == lesson.symbol_id)
    if not nx.is_directed_acyclic_graph(needs):
        names = " and ".join(repr(knowledge.names[number]) for number, _ in nx.find_cycle(needs))
        raise VividNetError(f"{names} would be parts of each other, and a definition may not be recursive")
    built: dict[int, Capsule] = {}
    for number in nx.topological_sort(needs):
        below = {part: built[part] for part in nx.ancestors(needs, number) if part in built}
        capsule = earlier.get(number)
        if not (capsule and capsule.lessons == tuple(lessons[number]) and capsule.below == below):
            capsule = Capsule(number, lessons[number], below)
        if capsule.all_routes:
            built[number] = capsule
    return built


def _leaves_shown(items: Sequence[Instance]) -> list[Instance]:
    """Returns the instances' primitives, except filled-in ones whose place another instance has taken."""

    def replaced(leaf: Instance, owner: Instance) -> bool:
        covers = (other for item in items if item is not owner for other in item.leaves() if not other.is_mark)
        if leaf.solid:
            centre = np.array(leaf.solid.position)
            return any(cover.solid and signed_distance(cover.solid, centre) < 0 for cover in covers)
        return any(geometry.outer_distance(cover, np.array([leaf.centre]))[0] < leaf.size / 3 for cover in covers)

    found = ((leaf, item) for item in items for leaf in item.leaves())
    return [leaf for leaf, item in found if not (leaf.sighting is Sighting.FILLED and replaced(leaf, item))]


class Lookalikes:
    """A set of arrangements of primitives. `items in lookalikes` tests whether `items` look like any of them."""

    def __init__(self, *arrangements: Sequence[Instance]) -> None:
        leaves = (tuple(_leaves_shown(items)) for items in arrangements)
        lessons = (
            Lesson(n, Remedy.NEW_ROUTE, "it", FIRST_TAUGHT_ID, "", primitives) for n, primitives in enumerate(leaves, 1)
        )
        self._network = CapsuleNetwork(Knowledge(tuple(lessons)))

    def __contains__(self, items: Sequence[Instance]) -> bool:
        return is_one_composite(self._network.parse_again(items))


def is_one_composite(roots: Sequence[Instance]) -> bool:
    """Returns whether the roots are exactly one composite."""
    return len(roots) == 1 and bool(roots[0].parts)
