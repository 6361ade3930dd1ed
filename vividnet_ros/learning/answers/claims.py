"""Resolves a parsed answer against the known symbols and attributes, into a claim about some parts."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import HINT, ParsedAnswer, attribute_name, parse_quality
from vividnet_ros.learning.questions.question import with_article
from vividnet_ros.learning.questions.situation import Situation
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.spelling import caseless


@dataclass(frozen=True)
class Claim:
    """A statement that the parts are `symbol`, have `attribute`, and are not `denied`. Each may be empty.

    `state` is set if the attribute was said as a state, as in "it is open". `corrects` is set if the answer began with
    a no.
    """

    symbol: str = ""
    attribute: str = ""
    degree: float | None = None
    verb: bool | None = None
    state: bool = False
    denied: str = ""
    corrects: bool = False


def claim_in(meaning: ParsedAnswer, roots: Sequence[Instance], situation: Situation, network: CapsuleNetwork) -> Claim:
    """Returns what the answer claims of the roots. If it is ambiguous, raises an error that offers both meanings."""
    resolver = _ClaimResolver(meaning, roots, situation, network)
    claim = resolver.claim()
    # Colours are measured, so "a red ship" is a ship.
    attribute = "" if claim.attribute in ("", *COLOURS) else attribute_name(resolver.spelling(claim.attribute))
    return replace(claim, attribute=attribute, corrects=meaning.agrees is False)


def _stem(word: str) -> str:
    """Returns a rough stem: the same for "open", "opened" and "opening", and for "spin" and "spinning"."""
    return re.sub(r"(\w)\1$", r"\1", re.sub(r"(?<=\w{3})(ing|ed|e|s)$", "", word))


def _ambiguity_error(*readings: str) -> VividNetError:
    return VividNetError(f"that could mean two things. Say {', or '.join(readings)}", Status.AMBIGUOUS)


def _as_a_name(name: str) -> str:
    return f'"call it {with_article(name)}" if that is its name'


class _ClaimResolver:
    """Decides which words of one answer are a symbol, and which an attribute."""

    def __init__(
        self, meaning: ParsedAnswer, roots: Sequence[Instance], situation: Situation, network: CapsuleNetwork
    ) -> None:
        self._meaning, self._roots, self._situation, self._capsules = meaning, roots, situation, network.capsules
        self._vocabulary = network.knowledge.vocabulary
        self._subject = self._capsules.get(situation.symbol)
        self._known = [
            name
            for capsule in (self._subject, *self._capsules.values())
            if capsule
            for name in capsule.taught_attributes
        ]

    def claim(self) -> Claim:
        meaning, symbol = self._meaning, self._situation.symbol
        name, denied = (self._as_known(word, self._capsules) for word in (meaning.name, meaning.denied))
        meaning = replace(meaning, name=name, denied=denied)
        if meaning.quality:
            if not (meaning.name or symbol):
                raise VividNetError(f"I do not know what is {meaning.quality}. Give its symbol too")
            return Claim(meaning.name or symbol, meaning.quality, meaning.degree, meaning.verb, meaning.predicate)
        if meaning.name:
            return replace(self._named(meaning.name), denied=meaning.denied)
        if meaning.denied:
            if meaning.denied not in self._capsules and meaning.predicate and symbol and parse_quality(meaning.denied):
                return Claim(symbol, meaning.denied, 0.0, state=True)
            return Claim(denied=meaning.denied)
        if not symbol:
            raise VividNetError(f"a yes or no names nothing here, since I have no guess of my own. {HINT}")
        if meaning.agrees:
            return Claim(symbol, self._situation.attribute)
        if self._situation.attribute:
            raise _ambiguity_error(
                f'"this is not {with_article(symbol)}"', f'"this {symbol} is not {self._situation.attribute}"'
            )
        return Claim(denied=symbol)

    def spelling(self, word: str) -> str:
        """Returns the known attribute that this word is a form of, or else the word."""
        word = self._as_known(word, self._known)
        return next(
            (name for name in (*self._known, word) if _stem(name) == _stem(word) and word not in self._known), word
        )

    def _as_known(self, name: str, known: Collection[str]) -> str:
        """Returns the name as it is known, if it is. STRASSE is Straße, but Masse in lower case is not Maße."""
        if (same := self._vocabulary.same_name(name, known)) in known:
            return same
        alike = (other for other in known if caseless(other) == caseless(name))
        typed = self._meaning.typed
        return next((other for other in alike if other.upper() in typed or other.capitalize() in typed), name)

    def _is_known(self, word: str) -> bool:
        return self.spelling(word) in self._known

    def _named(self, name: str) -> Claim:
        """Resolves a phrase that may be a symbol, an attribute, or an attribute followed by a known symbol."""
        meaning, subject = self._meaning, self._situation.symbol
        if meaning.exact or name in self._capsules:
            return Claim(name)
        words = name.split()
        for at in range(1, len(words)):
            if (head := self._as_known(" ".join(words[at:]), self._capsules)) in self._capsules:
                return self._qualified(name, " ".join(words[:at]), head)
        if subject and (quality := parse_quality(name)):
            word, degree = quality
            if self._is_known(word) or degree or (meaning.predicate and word.endswith("ing")):
                return Claim(subject, word, degree, state=True)
            if meaning.predicate:
                raise _ambiguity_error(_as_a_name(name), f'"this {subject} is {name}" if it describes the {subject}')
        if meaning.plural and name.endswith("s") and len(self._roots) > 1 == len({root.symbol for root in self._roots}):
            raise _ambiguity_error(f'"call them {name}" if they make one object', "choose one of them and name that")
        return Claim(name)

    def _qualified(self, name: str, modifier: str, head: str) -> Claim:
        """Resolves a name that ends in the known symbol `head`.

        A "modern chair" is a chair if it looks like one, but a "wheel chair" may be something else.
        """
        agrees, capsule, quality = self._meaning.agrees, self._capsules[head], parse_quality(modifier)
        resembles = self._situation.symbol == head or capsule.nearest(self._roots, capsule.routes)
        if agrees is False and not resembles:
            return Claim(name)
        doubted = agrees is False and self._situation.symbol == head and not self._situation.attribute
        if quality and (self._is_known(quality[0]) or agrees or (resembles and not doubted)):
            return Claim(head, *quality)
        described = f'"this {head} is {modifier if quality else modifier.replace(" ", "-")}"'
        raise _ambiguity_error(_as_a_name(name), f"{described} if it is {with_article(head)}")
