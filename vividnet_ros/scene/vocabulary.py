"""Maps former names and other spellings of taught symbols and attributes to their current names."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from vividnet_ros.errors import NamedError, Status
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar.shapes import SHAPES
from vividnet_ros.scene.spelling import MAX_SENTENCE_LENGTH, as_taught, caseless, folded, unpunctuated, words


@dataclass(frozen=True)
class Vocabulary:
    """The taught names, and the history of their renaming.

    `symbols` and `attributes` hold every name that was taught and not renamed since, including forgotten ones.
    `new_symbols` maps a symbol's id and a former name to its current name. `new_attributes` maps a former name to
    (revision, current name) of each attribute that it came to mean, oldest first. `families` maps each trained
    primitive to the names of its marks. `unpunctuated` maps each name that was stored without its punctuation to the
    sentences in which it was typed, where those were kept.
    """

    symbols: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()
    new_symbols: dict[tuple[int, str], str] = field(default_factory=dict)
    new_attributes: Mapping[str, tuple[tuple[int, str], ...]] = field(default_factory=dict)
    families: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    unpunctuated: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def all_symbols(self) -> frozenset[str]:
        """The taught symbols, with the built-in shapes, the trained primitives and their marks."""
        return self.symbols.union(SHAPES, self.families, *self.families.values())

    def same_name(self, name: str, known: Collection[str]) -> str:
        """Returns the known name that is this very name, though it was typed or stored otherwise, or else `name`."""
        if name in known:
            return name
        key, bare = folded(name), unpunctuated(name)
        if same := [other for other in known if folded(other) == key]:
            return min(same)
        if bare in known and bare in self.unpunctuated:
            sentences = [folded(" ".join(words(text[:MAX_SENTENCE_LENGTH]))) for text in self.unpunctuated[bare]]
            if not sentences or any(f" {key} " in f" {sentence} " for sentence in sentences):
                return bare
        return name

    def look_up(self, name: str, known: Collection[str]) -> str:
        """Returns the known name that a query or an edit means, or else `name`. Refuses a name that fits several.

        Unlike `same_name`, it also takes a name without its punctuation: "m3 5 screw" finds "m3.5 screw". And it
        takes one with what teaching drops: "Dr. Pepper" finds "dr pepper".
        """
        if (same := self.same_name(name, known)) in known or (same := self.same_name(as_taught(name), known)) in known:
            return same
        key = caseless(name.replace("_", " "))
        for form in (str, unpunctuated):
            fitting = sorted(other for other in known if caseless(form(other).replace("_", " ")) == key)
            if len(fitting) > 1:
                raise NamedError(f"{name!r} could be {' or '.join(map(repr, fitting))}", name, Status.AMBIGUOUS)
            if fitting:
                return fitting[0]
        return name

    def stored_as(self, symbols: Iterable[str]) -> list[str]:
        """Returns these names and their symbols' former names, under any of which memory may have stored them."""
        wanted = set(symbols)
        return [*wanted, *(old for (_, old), new in self.new_symbols.items() if new in wanted)]

    def attribute(self, name: str, revision: int) -> str:
        """Returns the current name of the attribute that was called `name` at that revision of the knowledge."""
        if not (meanings := self.new_attributes.get(name)):
            return name
        return next((new for since, new in reversed(meanings) if since <= revision), meanings[0][1])

    def current_name(self, symbol: str) -> str:
        """Returns the current name of a symbol that was stored with no id. One that was taught again is unchanged."""
        renamed = (new for (_, old), new in reversed(self.new_symbols.items()) if old == symbol not in self.symbols)
        return next(renamed, symbol)

    def current(self, observation: Observation) -> Observation:
        """Returns the observation with its composites' symbols and attributes under their current names."""
        if not (self.new_symbols or self.new_attributes):
            return observation

        def renamed(item: Instance) -> Instance:
            if not item.parts:
                return item
            return replace(
                item,
                symbol=self.new_symbols.get((item.symbol_id, item.symbol), item.symbol),
                runner_up=self.current_name(item.runner_up),
                attributes={
                    self.attribute(name, observation.knowledge_revision): value
                    for name, value in item.attributes.items()
                },
                parts=tuple(map(renamed, item.parts)),
            )

        near_misses = tuple(replace(each, symbol=self.current_name(each.symbol)) for each in observation.near_misses)
        return replace(observation, objects=tuple(map(renamed, observation.objects)), near_misses=near_misses)
