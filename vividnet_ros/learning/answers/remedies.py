"""Chooses the remedy for a claim (5.3.1), and the parts that its lesson is about."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vividnet_ros.capsules.appearance.look import SURE
from vividnet_ros.capsules.appearance.route import AppearanceRoute
from vividnet_ros.capsules.knowledge.lessons import Lesson, Remedy
from vividnet_ros.capsules.semantic.alignment import alike
from vividnet_ros.capsules.semantic.attributes.interpolation import Step
from vividnet_ros.capsules.semantic.capsule import SAME_EXAMPLE, Capsule
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.semantic.route import Route
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.learning.answers.claims import Claim
from vividnet_ros.learning.questions.question import Learnt, with_article
from vividnet_ros.learning.questions.situation import enclosing_composites, is_denied, look_of
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance

# The maximum examples of one symbol's attribute. Each adds to the path that recognition has to search.
MAX_EXAMPLES = 32
# An object looks as it was taught if no part differs by more than this share of its tolerance. A new name for such an
# object is a second name. Beyond this, the recognition is taken to be a mistake, and the new name corrects it.
_AS_TAUGHT = 0.55
# An attribute, from 0 to 1, that is already read within this of the stated degree needs no lesson. A smaller difference
# may be only noise.
_SAME_VALUE = 0.1


def remedy_for(claim: Claim, roots: Sequence[Instance], network: CapsuleNetwork) -> Lesson | Learnt:
    """Returns the lesson that teaches the claim, without its text, or a `Learnt` if the claim is already known."""
    number = network.knowledge.revision + 1
    capsule = network.capsules.get(claim.symbol)
    wholes = enclosing_composites(roots)
    if claim.denied == claim.symbol:
        raise VividNetError(f"that says both that this is {with_article(claim.symbol)} and that it is not")
    if not claim.symbol:
        return _counter_example(number, claim.denied, roots, network)
    if claim.attribute and (roots[0].solid or look_of(roots)):
        named = with_article(f"{claim.attribute} {claim.symbol}")
        what = "solids" if roots[0].solid else "things that are known by their looks"
        raise VividNetError(
            f'{what} cannot have adjectives or verbs. Say "call it {named}" to give this a name of its own, or '
            f'"this is {with_article(claim.symbol)}" to make it another form of that'
        )
    instance = _instance_of(claim, roots)
    if claim.attribute and capsule and (known := _already_known(claim, capsule, instance, roots)):
        return known
    if claim.degree == 0 and capsule and claim.attribute in capsule.attribute_is_verb and not instance:
        claim = replace(claim, attribute="", degree=None)
    denied = next((whole for whole in wholes if whole.symbol == claim.denied), None)
    if instance and not claim.attribute and denied:
        return _counter_example(number, claim.denied, roots, network)
    if instance and not claim.attribute and not _is_a_new_view(instance, network):
        return Learnt(Remedy.NONE, claim.symbol, f'I already see this as "{claim.symbol}".')
    # Another name for a thing that looks as taught is a second name. Otherwise the first one was a mistake.
    if wholes and not (instance or denied):
        described = claim.attribute and capsule and capsule.nearest(roots, capsule.routes)
        if claim.corrects or described or not _looks_as_taught(wholes[-1], network):
            denied = wholes[-1]
    parts = (
        instance.parts
        if instance
        else tuple(_parts_for_route(claim.symbol, denied.parts if denied else roots, network))
    )
    remedy = Remedy.NEW_ROUTE if capsule else Remedy.NEW_CAPSULE
    if claim.attribute and capsule:
        remedy = Remedy.MORE_DATA if claim.attribute in capsule.attribute_is_verb else Remedy.NEW_ATTRIBUTE
    return Lesson(
        number, remedy, claim.symbol, capsule.symbol_id if capsule else FIRST_TAUGHT_ID + number, "", parts,
        claim.attribute, bool(claim.attribute) and _is_verb(claim, capsule, parts),
        claim.degree if claim.attribute else None, denied.symbol_id if denied else 0,
    )  # fmt: skip


def _counter_example(number: int, symbol: str, roots: Sequence[Instance], network: CapsuleNetwork) -> Lesson | Learnt:
    """Returns the lesson that the roots are not `symbol`, or a `Learnt` if no lesson is needed."""
    if not (capsule := network.capsules.get(symbol)):
        if symbol not in network.knowledge.vocabulary.symbols:
            raise names.unknown_name_error("symbol", symbol, network.capsules, Status.UNKNOWN_OBJECT)
        return Learnt(Remedy.NONE, "", f'I no longer see anything as "{symbol}".')
    found = [item for root in roots for item in root.walk() if item.symbol == symbol]
    if len(found) > 1:
        raise VividNetError(f'I see "{symbol}" {len(found)} times there. Choose the one that is not', Status.AMBIGUOUS)
    if not found and is_denied(capsule, roots):
        return Learnt(Remedy.NONE, "", f'I already know that this is not "{symbol}".')
    parts = found[0].parts if found else tuple(roots)
    return Lesson(number, Remedy.COUNTER_EXAMPLE, "", 0, "", parts, denies=capsule.symbol_id)


def _instance_of(claim: Claim, roots: Sequence[Instance]) -> Instance | None:
    """Returns the recognised instance of the claim's symbol. For an attribute, it may be inside a larger object."""
    whole = [item for item in enclosing_composites(roots) if item.symbol == claim.symbol]
    inner = [item for root in roots for part in root.parts for item in part.walk() if item.symbol == claim.symbol]
    if not whole and claim.attribute and len(inner) > 1:
        raise VividNetError(f'I see "{claim.symbol}" {len(inner)} times there. Choose one', Status.AMBIGUOUS)
    return next(iter(whole or (inner if claim.attribute else ())), None)


def _already_known(
    claim: Claim, capsule: Capsule, instance: Instance | None, roots: Sequence[Instance]
) -> Learnt | None:
    """Returns a `Learnt` if the claimed attribute is already known of this object, and otherwise None.

    Raises an error if the claim contradicts an earlier lesson, or is one example too many.
    """
    name, degree = claim.attribute, claim.degree
    value = instance.attributes.get(name) if instance else None
    known = Learnt(
        Remedy.NONE, claim.symbol, f'I already see this "{claim.symbol}" with {name} at {value or 0:.2f}.', name
    )
    examples = [lesson for lesson in capsule.lessons if lesson.attribute == name and lesson.symbol == claim.symbol]
    for lesson in (
        lesson for lesson in examples if alike(lesson.parts, [instance] if instance else roots, SAME_EXAMPLE)
    ):
        if (lesson.degree == 0) != (degree == 0):
            raise VividNetError(f"that contradicts lesson {lesson.id}, {lesson.text!r}. Undo that one first")
        if degree in (None, lesson.degree):
            return known
    if len(examples) >= MAX_EXAMPLES:
        limit = f"{name} of {claim.symbol} is at the limit of {MAX_EXAMPLES} examples. Undo some first"
        raise VividNetError(limit, Status.OVER_LIMIT)
    if value is not None and (degree == 0 or name not in capsule.taught_attributes):
        return known if abs(value - (1 if degree is None else degree)) < _SAME_VALUE else None
    return None


def _is_a_new_view(item: Instance, network: CapsuleNetwork) -> bool:
    """Returns whether the item is known by its look, but only just, so that this view is worth a lesson."""
    match = network.gallery.match(item.parts[0].look) if item.parts[0].look else None
    return bool(match and match.route.lesson.id == item.route and match.similarity < SURE)


def _looks_as_taught(item: Instance, network: CapsuleNetwork) -> bool:
    """Returns whether the item closely matches the example that its route was taught from."""
    capsule = network.by_id[item.symbol_id]
    route = next(route for route in capsule.all_routes if route.lesson.id == item.route)
    if isinstance(route, AppearanceRoute):
        return any(alike([view], [item], _AS_TAUGHT) for view in route.views)
    # With attributes it has many looks, and it takes a "no" to say that this one is wrong.
    varied = isinstance(route, Route) and bool(route.varied)
    return varied or alike(route.slots.items, [item], _AS_TAUGHT, scaled=len(item.parts) == 1)


def _parts_for_route(symbol: str, parts: Sequence[Instance], network: CapsuleNetwork) -> Iterator[Instance]:
    """Yields the parts for a new route of `symbol`, and refuses a recursive definition.

    A single part that is already recognised as the symbol is replaced by its own parts.
    """
    recognised = [part for part in parts if any(whole.symbol == symbol for whole in enclosing_composites([part]))]
    capsule = network.capsules.get(symbol)
    for part in parts:
        holds = capsule and part.parts and capsule.symbol_id in network.by_id[part.symbol_id].below
        if part in recognised and len(recognised) == 1:
            yield from next(whole for whole in enclosing_composites([part]) if whole.symbol == symbol).parts
        elif part in recognised or holds:
            through = f" through {part.symbol!r}" if holds else ""
            raise VividNetError(f"{symbol!r} would be a part of itself{through}, and a definition may not be recursive")
        else:
            yield part


def _is_verb(claim: Claim, capsule: Capsule | None, parts: Sequence[Instance]) -> bool:
    """Returns whether the attribute is a verb. A known attribute stays what it is, and a claim may state it.

    Otherwise any two of these make a verb: it ends in -ing, it is said as a state, and parts move without changing.
    """
    if capsule and claim.attribute in capsule.attribute_is_verb:
        return capsule.attribute_is_verb[claim.attribute]
    nearest = capsule.nearest(parts, capsule.routes) if capsule else None
    rigid = bool(nearest and Step(nearest[0].slots.items, nearest[2], nearest[0].slots.tolerances).rigid)
    return claim.verb or claim.attribute.endswith("ing") + claim.state + rigid >= 2
