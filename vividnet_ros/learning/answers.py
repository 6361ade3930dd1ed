"""Reads an operator's answer as people type it."""

import re
import unicodedata
from dataclasses import dataclass

from vividnet_ros.capsules.knowledge import Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.shapes import SHAPES

LONGEST_ANSWER = 200
MOST_WORDS = 4
_HINT = 'Answer like "this is a ship", or "ignore this"'

_IGNORE = re.compile(r"(please )?(ignore( (this|that|it|these|those|them))?( please)?|((it|this|that) is )?nothing)")
_OPENING = re.compile(
    r"((yes|yeah|yep|no|nope|ok|okay|well|oh|i think)( |$))*"
    r"((this|that|it|these|those|they)( one| thing| object)? (is|are|form|make)( called| named)?( |$)"
    r"|call (this|that|it)( |$))?"
    r"((a|an|the|my|our|another)( |$))?"
)
_CONTRACTIONS = {
    "it's": "it is",
    "its": "it is",
    "that's": "that is",
    "thats": "that is",
    "they're": "they are",
    "isn't": "is not",
}
# Words that show an answer to be a question, a doubt, a denial or a sentence, and not a name.
_NOT_IN_NAMES = frozenset(
    {"what", "who", "why", "how", "where", "which", "is", "are", "i", "you", "this", "that", "it", "or"}
    | {"don't", "dont", "know", "idea", "sure", "maybe", "dunno", "idk", "help", "skip"}
)


@dataclass(frozen=True)
class Answer:
    """An answer to a question, or with `tracks` a lesson about parts of the operator's choosing.

    `symbol` and `remedy` say outright what `text` would be read for.
    """

    text: str = ""
    question_id: int = 0
    tracks: tuple[int, ...] = ()
    symbol: str = ""
    remedy: Remedy | None = None


def _words(text: str) -> list[str]:
    if len(text) > LONGEST_ANSWER:
        raise VividNetError(
            f"the answer has {len(text)} characters, over the limit of {LONGEST_ANSWER}", Status.OVER_LIMIT
        )
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in "'-_" else " " for c in text)
    return [stripped for word in kept.split() if (stripped := word.strip("'-_"))]


def name_in(answer: Answer) -> str | None:
    """The symbol that the answer gives, in lower case, or None where it says to ignore the thing."""
    if answer.remedy is Remedy.IGNORE:
        return None
    said = answer.symbol or answer.text
    words = _words(said)
    if not answer.symbol:
        sentence = " ".join(_CONTRACTIONS.get(word, word) for word in words)
        if _IGNORE.fullmatch(sentence):
            return None
        words = _OPENING.sub("", sentence, count=1).split()
        if "not" in words:
            raise VividNetError(f"{said!r} says what this is not, and only what it is can be learnt. {_HINT}")
        if _NOT_IN_NAMES.intersection(words):
            words = []
    name = " ".join(words)
    if not any(character.isalpha() for character in name):
        raise VividNetError(f"{said!r} names nothing. {_HINT}")
    if len(words) > MOST_WORDS:
        raise VividNetError(f"{name!r} is over the limit of {MOST_WORDS} words for a name. {_HINT}", Status.OVER_LIMIT)
    if name in SHAPES or name == "scene":
        raise VividNetError(f"{name!r} is a built-in symbol. Give the object a name of its own")
    return name
