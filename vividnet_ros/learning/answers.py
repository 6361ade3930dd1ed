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

_IGNORE = re.compile(r"ignore( (this|that|it|these|those|them)( one)?)?|((it|this|that) is )?nothing")
_FILLER = r"(yes|yeah|yep|no|nope|ok|okay|well|oh|i think)"
_SUBJECT = (
    r"((this|that|it|these|those|they|here)( one| thing| object)? (is|are|form|make)"
    r"( called| named| just| definitely| actually| really)?|call (this|that|it))"
)
_ARTICLES = ("a", "an", "the", "my", "our", "another")
# A filler goes only before a comma or the rest of a sentence: a "well plate" is a thing, and "no ship" is no name.
_OPENING = re.compile(
    rf"({_FILLER}( ,| (?={_FILLER}\b|{_SUBJECT}\b|an?\b)) *)*({_SUBJECT}( |$))?(({'|'.join(_ARTICLES)})( |$))?"
)
_COURTESY = re.compile(r"^please |(,? ?\b(please|thanks|thank you))?[ ,]*$")
_CONTRACTIONS = {
    **{f"{word}{ending}": f"{word} is" for word in ("it", "that", "here") for ending in ("'s", "s")},
    "they're": "they are",
}
# Words that show an answer to be a question, a doubt or a sentence, and not a name.
_NOT_IN_NAMES = frozenset(
    {"what", "who", "why", "how", "where", "which", "is", "are", "i", "you", "this", "that", "it", "or", ","}
    | {"yes", "no", "know", "idea", "sure", "maybe", "dunno", "idk", "ignore", "never", "nevermind"}
)
# What people type at a prompt for other reasons. "This is a q" still teaches it.
_NOT_BARE_NAMES = re.compile(rf"{_FILLER}|[a-z]|quit|exit|cancel|stop|undo|help|skip|next|unknown|none|hm+")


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
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in "'-_," else " " for c in text)
    return [stripped for word in kept.replace(",", " , ").split() if (stripped := word.strip("'-_"))]


def name_in(answer: Answer) -> str | None:
    """The symbol that the answer gives, in lower case, or None where it says to ignore the thing."""
    if answer.remedy is Remedy.IGNORE:
        return None
    said = answer.symbol or answer.text
    words = _words(said)
    if not answer.symbol:
        sentence = _COURTESY.sub("", " ".join(_CONTRACTIONS.get(word, word) for word in words))
        rest = _OPENING.sub("", sentence, count=1)
        if _IGNORE.fullmatch(sentence) or _IGNORE.fullmatch(rest):
            return None
        words = rest.split()
        if "don't" not in words and any(word == "not" or word.endswith("n't") for word in words):
            raise VividNetError(f"{said!r} says what this is not, and only what it is can be learnt. {_HINT}")
        unfinished = {"a", "an", "don't"}.intersection(words[:-1])
        if unfinished or _NOT_IN_NAMES.intersection(words) or _NOT_BARE_NAMES.fullmatch(sentence):
            words = []
    name = " ".join(words)
    if not any(character.isalpha() for character in name):
        raise VividNetError(f"{said!r} names nothing. {_HINT}")
    if len(words) > MOST_WORDS:
        raise VividNetError(f"{name!r} is over the limit of {MOST_WORDS} words for a name. {_HINT}", Status.OVER_LIMIT)
    if name.removesuffix("s") in (*SHAPES, "scene"):
        raise VividNetError(f"{name!r} is a built-in symbol. Give the object a name of its own")
    return name
