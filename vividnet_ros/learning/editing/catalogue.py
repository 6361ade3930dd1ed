"""Lists the taught symbols and the history of lessons, as plain records for users."""

from dataclasses import dataclass

from vividnet_ros.capsules.knowledge.lessons import FurtherViews, Knowledge, Lesson
from vividnet_ros.capsules.primitive.plugins import added_id
from vividnet_ros.capsules.semantic.attributes.dimension import check_dimension, dimension
from vividnet_ros.capsules.semantic.capsule import Capsule
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.expressions.names import name_of
from vividnet_ros.learning.editing.edits import summary


@dataclass(frozen=True)
class Symbol:
    """A taught capsule. `routes` lists the symbols of each route's parts.

    `adjectives` and `verbs` include those that are `inherited` from its parts. `dimension` is the number of ways
    in which its examples differ, and `balance` says whether its own attributes are "too few", "too many" or
    "balanced". A trained primitive is listed too, with no routes: `marks` has its symbols.
    """

    name: str
    symbol_id: int
    routes: tuple[tuple[str, ...], ...]
    adjectives: tuple[str, ...]
    verbs: tuple[str, ...]
    circular: tuple[str, ...]
    inherited: tuple[str, ...]
    symmetry: int
    dimension: int
    balance: str
    lessons: tuple[int, ...]
    marks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """A lesson or an edit. `text` is what the operator said, and it `stands` until it is undone or forgotten."""

    number: int
    summary: str
    text: str
    stands: bool


def symbols(network: CapsuleNetwork) -> list[Symbol]:
    """Returns a record for each trained primitive, and then for each taught symbol."""
    trained = [
        Symbol(
            training.name,
            added_id(training.name, True),
            (),
            (),
            (),
            (),
            (),
            1,
            0,
            "balanced",
            (training.id,),
            training.symbols,
        )
        for training in network.knowledge.trainings
    ]
    return trained + [_symbol(capsule, network) for capsule in network.capsules.values()]


def history(knowledge: Knowledge) -> list[Entry]:
    """Returns a record for each entry of the knowledge's log, the oldest first."""
    standing = {entry.id for entry in knowledge.entries} - knowledge.removed_ids
    standing -= {e.id for e in knowledge.entries if isinstance(e, FurtherViews) and e.lesson not in standing}
    return [
        Entry(
            entry.id, summary(entry, knowledge), entry.text if isinstance(entry, Lesson) else "", entry.id in standing
        )
        for entry in knowledge.entries
    ]


def _symbol(capsule: Capsule, network: CapsuleNetwork) -> Symbol:
    attributes = sorted(capsule.attribute_is_verb)
    return Symbol(
        capsule.symbol,
        capsule.symbol_id,
        tuple(tuple(sorted(map(name_of, parts))) for parts in capsule.route_parts),
        tuple(name for name in attributes if not capsule.attribute_is_verb[name]),
        tuple(name for name in attributes if capsule.attribute_is_verb[name]),
        tuple(sorted(capsule.circular)),
        tuple(name for name in attributes if name not in capsule.taught_attributes),
        network.decode(capsule.symbol).symmetry,
        dimension(capsule),
        check_dimension(capsule).value,
        tuple(lesson.id for lesson in capsule.lessons),
    )
