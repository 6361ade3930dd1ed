"""Chooses the remedy for a claim (5.3.1), and the parts that its lesson is about."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vividnet_ros.capsules.knowledge.lessons import Lesson, Remedy
from vividnet_ros.capsules.semantic.alignment import alike
from vividnet_ros.capsules.semantic.attributes.interpolation import Step
from vividnet_ros.capsules.semantic.capsule import SAME_EXAMPLE, Capsule
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.learning.answers.claims import Claim
from vividnet_ros.learning.questions.question import Learnt, with_article
from vividnet_ros.learning.questions.situation import is_denied, wrappings
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance

MOST_EXAMPLES = 32
# A thing looks as it was taught if no part differs by more than this share of a window.
_AS_TAUGHT = 0.55
_SAME_VALUE = 0.1


def remedy_for(claim: Claim, roots: Sequence[Instance], network: CapsuleNetwork) -> Lesson | Learnt:
    """The next lesson, without its text, or else what is known already."""
    number, capsule, wholes = network.knowledge.revision + 1, network.capsules.get(claim.symbol), wrappings(roots)
    if claim.denied == claim.symbol:
        raise VividNetError(f"that says both that this is {with_article(claim.symbol)} and that it is not")
    if not claim.symbol:
        return _counter_example(number, claim.denied, roots, network)
    own = _instance_of(claim, roots)
    if claim.attribute and capsule and (known := _already(claim, capsule, own, roots)):
        return known
    if claim.degree == 0 and capsule and claim.attribute in capsule.verbs and not own:
        claim = replace(claim, attribute="", degree=None)
    denied = next((whole for whole in wholes if whole.symbol == claim.denied), None)
    if own and not claim.attribute:
        if denied:
            return _counter_example(number, claim.denied, roots, network)
        return Learnt(Remedy.NONE, claim.symbol, f'I already see this as "{claim.symbol}".')
    # Another name for a thing that looks as taught is a second name. Otherwise the first one was a mistake.
    if wholes and not (own or denied):
        described = claim.attribute and capsule and capsule.nearest(roots, capsule.routes)
        if claim.corrects or described or not _as_taught(wholes[-1], network):
            denied = wholes[-1]
    parts = own.parts if own else tuple(_without(claim.symbol, denied.parts if denied else roots, network))
    remedy = Remedy.NEW_ROUTE if capsule else Remedy.NEW_CAPSULE
    if claim.attribute and capsule:
        remedy = Remedy.MORE_DATA if claim.attribute in capsule.verbs else Remedy.NEW_ATTRIBUTE
    return Lesson(
        number, remedy, claim.symbol, capsule.symbol_id if capsule else FIRST_TAUGHT_ID + number, "", parts,
        claim.attribute, bool(claim.attribute) and _is_verb(claim, capsule, parts),
        claim.degree if claim.attribute else None, denied.symbol_id if denied else 0,
    )  # fmt: skip


def _counter_example(number: int, symbol: str, roots: Sequence[Instance], network: CapsuleNetwork) -> Lesson | Learnt:
    if not (capsule := network.capsules.get(symbol)):
        if symbol not in network.knowledge.renames.symbols:
            raise names.unknown("symbol", symbol, network.capsules, Status.UNKNOWN_OBJECT)
        return Learnt(Remedy.NONE, "", f'I no longer see anything as "{symbol}".')
    found = [item for root in roots for item in root.walk() if item.symbol == symbol]
    if len(found) > 1:
        raise VividNetError(f'I see "{symbol}" {len(found)} times there. Choose the one that is not', Status.AMBIGUOUS)
    if not found and is_denied(capsule, roots):
        return Learnt(Remedy.NONE, "", f'I already know that this is not "{symbol}".')
    parts = found[0].parts if found else tuple(roots)
    return Lesson(number, Remedy.COUNTER_EXAMPLE, "", 0, "", parts, denies=capsule.symbol_id)


def _instance_of(claim: Claim, roots: Sequence[Instance]) -> Instance | None:
    """The instance of the symbol that the claim is about. An attribute may be said of one inside a larger object."""
    whole = [item for item in wrappings(roots) if item.symbol == claim.symbol]
    inner = [item for root in roots for part in root.parts for item in part.walk() if item.symbol == claim.symbol]
    if not whole and claim.attribute and len(inner) > 1:
        raise VividNetError(f'I see "{claim.symbol}" {len(inner)} times there. Choose one', Status.AMBIGUOUS)
    return next(iter(whole or (inner if claim.attribute else ())), None)


def _already(claim: Claim, capsule: Capsule, own: Instance | None, roots: Sequence[Instance]) -> Learnt | None:
    """Also refuses what contradicts an earlier lesson, or is one example too many."""
    name, degree = claim.attribute, claim.degree
    value = own.attributes.get(name) if own else None
    known = Learnt(
        Remedy.NONE, claim.symbol, f'I already see this "{claim.symbol}" with {name} at {value or 0:.2f}.', name
    )
    examples = [lesson for lesson in capsule.lessons if lesson.attribute == name and lesson.symbol == claim.symbol]
    for lesson in (lesson for lesson in examples if alike(lesson.parts, [own] if own else roots, SAME_EXAMPLE)):
        if (lesson.degree == 0) != (degree == 0):
            raise VividNetError(f"that contradicts lesson {lesson.id}, {lesson.text!r}. Undo that one first")
        if degree in (None, lesson.degree):
            return known
    if len(examples) >= MOST_EXAMPLES:
        limit = f"{name} of {claim.symbol} is at the limit of {MOST_EXAMPLES} examples. Undo some first"
        raise VividNetError(limit, Status.OVER_LIMIT)
    if value is not None and (degree == 0 or name not in capsule.own):
        return known if abs(value - (1 if degree is None else degree)) < _SAME_VALUE else None
    return None


def _as_taught(item: Instance, network: CapsuleNetwork) -> bool:
    capsule = network.by_id[item.symbol_id]
    route = next(route for route in capsule.routes if route.lesson.id == item.route)
    # With attributes it has many looks, and it takes a "no" to say that this one is wrong.
    return bool(route.varied) or alike(route.slots.items, [item], _AS_TAUGHT, scaled=len(item.parts) == 1)


def _without(symbol: str, parts: Sequence[Instance], network: CapsuleNetwork) -> Iterator[Instance]:
    """The parts of a new form of the symbol. One that it has been recognised in already is taken apart."""
    own = [part for part in parts if any(whole.symbol == symbol for whole in wrappings([part]))]
    capsule = network.capsules.get(symbol)
    for part in parts:
        holds = capsule and part.parts and capsule.symbol_id in network.by_id[part.symbol_id].below
        if part in own and len(own) == 1:
            yield from next(whole for whole in wrappings([part]) if whole.symbol == symbol).parts
        elif part in own or holds:
            through = f" through {part.symbol!r}" if holds else ""
            raise VividNetError(f"{symbol!r} would be a part of itself{through}, and a definition may not be recursive")
        else:
            yield part


def _is_verb(claim: Claim, capsule: Capsule | None, parts: Sequence[Instance]) -> bool:
    """Any two of these make a verb: an -ing, being said as a state, and parts that move without changing."""
    if capsule and claim.attribute in capsule.verbs:
        return capsule.verbs[claim.attribute]
    nearest = capsule.nearest(parts, capsule.routes) if capsule else None
    rigid = bool(nearest and Step(nearest[0].slots.items, nearest[2], nearest[0].slots.room).rigid)
    return claim.verb or claim.attribute.endswith("ing") + claim.state + rigid >= 2
