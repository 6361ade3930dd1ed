"""What taught names mean today, so that an observation reads right after a rename."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from vividnet_ros.scene.model import Instance, Observation


@dataclass(frozen=True)
class Renames:
    """`symbols` and `attributes` hold every name that was taught and not renamed since, the forgotten ones too.

    `new_symbols` gives today's name for a symbol id and a name that it once had. `new_attributes`
    lists each renaming of an attribute as its revision, the old name and the new. `families` has the marks of
    every primitive that was trained.
    """

    symbols: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()
    new_symbols: Mapping[tuple[int, str], str] = field(default_factory=dict)
    new_attributes: tuple[tuple[int, str, str], ...] = ()
    families: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def stored_as(self, symbols: Iterable[str]) -> list[str]:
        """These names, and those that their symbols had before."""
        wanted = set(symbols)
        return [*wanted, *(old for (_, old), new in self.new_symbols.items() if new in wanted)]

    def attribute(self, name: str, revision: int) -> str:
        """Today's name for what had this one at that revision."""
        for when, old, new in self.new_attributes:
            if when > revision and name == old:
                name = new
        return name

    def current(self, observation: Observation) -> Observation:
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
