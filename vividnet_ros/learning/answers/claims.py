"""Settles what an answer's words claim of some parts, given what is known. In doubt it asks back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import HINT, ParsedAnswer, attribute_name, graded
from vividnet_ros.learning.questions.question import with_article
from vividnet_ros.learning.questions.situation import Situation
from vividnet_ros.scene.model import COLOURS, Instance


@dataclass(frozen=True)
class Claim:
    """The parts are this symbol, with this attribute, and are not the `denied` one. Each may be empty.

    A `state` was said of the thing, as in "it is open". One that `corrects` began with a no.
    """

    symbol: str = ""
    attribute: str = ""
    degree: float | None = None
    verb: bool | None = None
    state: bool = False
    denied: str = ""
    corrects: bool = False


def claim_in(meaning: ParsedAnswer, roots: Sequence[Instance], situation: Situation, network: CapsuleNetwork) -> Claim:
    reader = _Reader(meaning, roots, situation, network)
    claim = reader.claim()
    # Colours are measured, so "a red ship" is a ship.
    attribute = "" if claim.attribute in ("", *COLOURS) else attribute_name(reader.spelling(claim.attribute))
    return replace(claim, attribute=attribute, corrects=meaning.agrees is False)


def _stem(word: str) -> str:
    """The same for "open", "opened" and "opening", and for "spin" and "spinning"."""
    return re.sub(r"(\w)\1$", r"\1", re.sub(r"(?<=\w{3})(ing|ed|e|s)$", "", word))


def _ask_back(*readings: str) -> VividNetError:
    return VividNetError(f"that could mean two things. Say {', or '.join(readings)}", Status.AMBIGUOUS)


def _as_a_name(name: str) -> str:
    return f'"call it {with_article(name)}" if that is its name'


class _Reader:
    def __init__(
        self, meaning: ParsedAnswer, roots: Sequence[Instance], situation: Situation, network: CapsuleNetwork
    ) -> None:
        self._meaning, self._roots, self._situation, self._capsules = meaning, roots, situation, network.capsules
        self._subject = self._capsules.get(situation.symbol)
        self._known = [name for capsule in (self._subject, *self._capsules.values()) if capsule for name in capsule.own]

    def claim(self) -> Claim:
        meaning, symbol = self._meaning, self._situation.symbol
        if meaning.quality:
            if not (meaning.name or symbol):
                raise VividNetError(f"I do not know what is {meaning.quality}. Give its symbol too")
            return Claim(meaning.name or symbol, meaning.quality, meaning.degree, meaning.verb, meaning.predicate)
        if meaning.name:
            return replace(self._named(meaning.name), denied=meaning.denied)
        if meaning.denied:
            if meaning.denied not in self._capsules and meaning.predicate and symbol and graded(meaning.denied):
                return Claim(symbol, meaning.denied, 0.0, state=True)
            return Claim(denied=meaning.denied)
        if not symbol:
            raise VividNetError(f"a yes or no names nothing here, since I have no guess of my own. {HINT}")
        if meaning.agrees:
            return Claim(symbol, self._situation.attribute)
        if self._situation.attribute:
            raise _ask_back(
                f'"this is not {with_article(symbol)}"', f'"this {symbol} is not {self._situation.attribute}"'
            )
        return Claim(denied=symbol)

    def spelling(self, word: str) -> str:
        """The known attribute that this word is a form of, or else the word."""
        return next(
            (name for name in (*self._known, word) if _stem(name) == _stem(word) and word not in self._known), word
        )

    def _is_known(self, word: str) -> bool:
        return self.spelling(word) in self._known

    def _named(self, name: str) -> Claim:
        meaning, subject = self._meaning, self._situation.symbol
        if meaning.exact or name in self._capsules:
            return Claim(name)
        words = name.split()
        head = next((own for at in range(1, len(words)) if (own := " ".join(words[at:])) in self._capsules), "")
        if head:
            return self._qualified(name, name.removesuffix(head).strip(), head)
        if subject and (quality := graded(name)):
            word, degree = quality
            if self._is_known(word) or degree or (meaning.predicate and word.endswith("ing")):
                return Claim(subject, word, degree, state=True)
            if meaning.predicate:
                raise _ask_back(_as_a_name(name), f'"this {subject} is {name}" if it describes the {subject}')
        if meaning.plural and name.endswith("s") and len(self._roots) > 1 == len({root.symbol for root in self._roots}):
            raise _ask_back(f'"call them {name}" if they make one object', "choose one of them and name that")
        return Claim(name)

    def _qualified(self, name: str, modifier: str, head: str) -> Claim:
        """A "modern chair" is a chair if it looks like one, and a "wheel chair" may be something else."""
        agrees, capsule, quality = self._meaning.agrees, self._capsules[head], graded(modifier)
        resembles = self._situation.symbol == head or capsule.nearest(self._roots, capsule.routes)
        if agrees is False and not resembles:
            return Claim(name)
        doubted = agrees is False and self._situation.symbol == head and not self._situation.attribute
        if quality and (self._is_known(quality[0]) or agrees or (resembles and not doubted)):
            return Claim(head, *quality)
        described = f'"this {head} is {modifier if quality else modifier.replace(" ", "-")}"'
        raise _ask_back(_as_a_name(name), f"{described} if it is {with_article(head)}")
