"""Maps the former names of taught symbols and attributes to their current names, so old observations read right."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from vividnet_ros.scene.model import Instance, Observation


@dataclass(frozen=True)
class Vocabulary:
    """The taught names, and the history of their renaming.

    `symbols` and `attributes` hold every name that was taught and not renamed since, including forgotten ones.
    `new_symbols` maps a symbol's id and a former name to its current name. `new_attributes` maps a former name to
    (revision, current name) of each attribute that it came to mean, oldest first. `families` maps each trained
    primitive to the names of its marks.
    """

    symbols: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()
    new_symbols: Mapping[tuple[int, str], str] = field(default_factory=dict)
    new_attributes: Mapping[str, tuple[tuple[int, str], ...]] = field(default_factory=dict)
    families: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def stored_as(self, symbols: Iterable[str]) -> list[str]:
        """Returns these names and their symbols' former names, under any of which memory may have stored them."""
        wanted = set(symbols)
        return [*wanted, *(old for (_, old), new in self.new_symbols.items() if new in wanted)]

    def attribute(self, name: str, revision: int) -> str:
        """Returns the current name of the attribute that was called `name` at that revision of the knowledge."""
        if not (meanings := self.new_attributes.get(name)):
            return name
        return next((new for since, new in reversed(meanings) if since <= revision), meanings[0][1])

    def current(self, observation: Observation) -> Observation:
        """Returns the observation with its composites' symbols and attributes under their current names."""
        if not (self.new_symbols or self.new_attributes):
            return observation

        # A runner-up has no id, so a name that has been taught again is left as it is.
        rivals = {old: new for (_, old), new in self.new_symbols.items() if old not in self.symbols}

        def renamed(item: Instance) -> Instance:
            if not item.parts:
                return item
            return replace(
                item,
                symbol=self.new_symbols.get((item.symbol_id, item.symbol), item.symbol),
                runner_up=rivals.get(item.runner_up, item.runner_up),
                attributes={
                    self.attribute(name, observation.knowledge_revision): value
                    for name, value in item.attributes.items()
                },
                parts=tuple(map(renamed, item.parts)),
            )

        return replace(observation, objects=tuple(map(renamed, observation.objects)))
