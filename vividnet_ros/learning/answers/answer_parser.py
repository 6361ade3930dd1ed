"""Reads an operator's answer as people type it. What it then teaches depends on what is known."""

import re
import unicodedata
from dataclasses import dataclass, replace

from vividnet_ros.capsules.knowledge.lessons import Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.names import INSTANCE_NAMES, OBSERVATION_NAMES, RESERVED
from vividnet_ros.scene.model import Observation

LONGEST_ANSWER = 200
MOST_WORDS = 4
HINT = 'Answer like "this is a ship", "this door is opening" or "ignore this"'

_IGNORE = re.compile(r"ignore( (this|that|it|these|those|them)( one)?)?|((it|this|that) is )?nothing")
_YES, _NO = "yes|yeah|yep|correct|exactly", "no|nope|wrong"
_FILLER = rf"({_YES}|{_NO}|ok|okay|well|oh|actually|i think)"
_PRONOUN = r"(this|that|it|these|those|they|here)( one| thing| object)?"
_REALLY = r"( just| definitely| actually| really| also| still| now)?"
_ARTICLE = r"(a|an|the|my|our|another)"
# A filler goes only before a comma or the rest of a sentence: a "well plate" is a thing, and "no ship" is no name.
_OPENING = re.compile(rf"({_FILLER}( ,|$| (?={_FILLER}\b|{_PRONOUN}\b|(an?|the|call|not)\b)) *)*")
_VERDICT = re.compile(r"(it is|that is (right|correct|it))?|(?P<no>it is not|that is wrong)")
_CLAUSE = re.compile(
    rf"((?P<call>(call|name) (this|that|it|these|them)( one)?)( |$)"
    rf"|(?P<subject>{_PRONOUN}|((this|that|the|these|those|my|our) )?(?P<noun>.+?)) (?P<is>is|are){_REALLY}"
    rf"( |$))?(?P<not>not )?(?P<called>(called|named) )?(?P<article>{_ARTICLE}( |$))?(?P<rest>.*)"
)
_BUT = re.compile(rf" , (but )?| but | (?={_PRONOUN} (is|are) )| (?=not an? )(?<! is )(?<! are )")
_GRADED = re.compile(
    r"((?P<half>half(way|-way| way)?)[ -]|(very|more|even more|fully|completely|wide|slightly|quite|a bit|partly) )?"
    r"(?P<word>\S+)"
)
_COURTESY = re.compile(r"^please |(,? ?\b(please|thanks|thank you))?[ ,]*$")
_CONTRACTIONS = {
    **{f"{word}{ending}": f"{word} is" for word in ("it", "that", "here") for ending in ("'s", "s")},
    **{f"{word}n{mark}t": f"{word} not" for word in ("is", "are") for mark in ("'", "")},
    "they're": "they are",
}
# Words that show an answer to be a question, a doubt or a sentence, and not a name.
_NOT_IN_NAMES = frozenset(
    {"what", "who", "why", "how", "where", "which", "is", "are", "i", "you", "this", "that", "it", "or", ","}
    | {"yes", "no", "not", "don't", "know", "idea", "sure", "maybe", "dunno", "idk", "ignore", "never", "nevermind"}
)
# What people type at a prompt for other reasons. "This is a q" still teaches it.
_NOT_BARE_NAMES = re.compile(rf"{_FILLER}|[a-z]|quit|exit|cancel|stop|undo|help|skip|next|unknown|none|hm+")


@dataclass(frozen=True)
class Answer:
    """An answer to a question, or with `tracks` a lesson about parts of the operator's choosing.

    The fields from `symbol` to `degree` say outright what `text` would be read for. With `scene`, the parts are
    those of that scene, and not of a camera's view.
    """

    text: str = ""
    question_id: int = 0
    tracks: tuple[int, ...] = ()
    symbol: str = ""
    remedy: Remedy | None = None
    attribute: str = ""
    verb: bool = False
    degree: float | None = None
    scene: Observation | None = None


@dataclass(frozen=True)
class ParsedAnswer:
    """What the words say. Unless `exact`, the `name` may still hold a quality, as "modern chair" does.

    A `predicate` follows "it is" with no article, and may be a name or a quality. `verb` is None where
    the words leave that open, and `agrees` is a yes or a no.
    """

    name: str = ""
    quality: str = ""
    degree: float | None = None
    verb: bool | None = None
    denied: str = ""
    agrees: bool | None = None
    exact: bool = False
    predicate: bool = False
    plural: bool = False
    ignore: bool = False


def _words(text: str) -> list[str]:
    if len(text) > LONGEST_ANSWER:
        raise VividNetError(
            f"the answer has {len(text)} characters, over the limit of {LONGEST_ANSWER}", Status.OVER_LIMIT
        )
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'").replace(";", ",")
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in "'-_," else " " for c in text)
    return [stripped for word in kept.replace(",", " , ").split() if (stripped := word.strip("'-_"))]


def _plain(text: str, said: str) -> str:
    words = _words(text)
    name = " ".join(words)
    if not any(character.isalpha() for character in name) or "," in words:
        raise VividNetError(f"{said!r} names nothing. {HINT}")
    if len(words) > MOST_WORDS:
        raise VividNetError(f"{name!r} is over the limit of {MOST_WORDS} words for a name. {HINT}", Status.OVER_LIMIT)
    return name


def symbol_name(text: str) -> str:
    """The text as a name that a capsule may have."""
    if (name := _plain(text, text)).removesuffix("s") in RESERVED:
        raise VividNetError(f"{name!r} is a built-in symbol. Give the object a name of its own")
    return name


def attribute_name(text: str) -> str:
    if (name := _plain(text, text)) in (*INSTANCE_NAMES, *OBSERVATION_NAMES):
        raise VividNetError(f"{name!r} is a built-in property, which is measured or stated. Use another word")
    return name


def graded(phrase: str) -> tuple[str, float | None] | None:
    """The one quality in "open", "half open" or "very tall", and its degree where that is given."""
    found = _GRADED.fullmatch(phrase)
    return (found["word"], 0.5 if found["half"] else None) if found else None


def meaning_of(answer: Answer) -> ParsedAnswer:
    if answer.remedy is Remedy.IGNORE:
        return ParsedAnswer(ignore=True)
    if answer.degree is not None and not (0 <= answer.degree <= 1 and answer.attribute):
        raise VividNetError(f"the degree is {answer.degree}: it needs an attribute, and must lie between 0 and 1")
    if answer.symbol or answer.attribute:
        name = answer.symbol and symbol_name(answer.symbol)
        quality = answer.attribute and attribute_name(answer.attribute)
        meaning = ParsedAnswer(name, quality, answer.degree, answer.verb or None, exact=True)
    else:
        meaning = _sentence(answer.text)
    if answer.remedy is Remedy.COUNTER_EXAMPLE and not meaning.denied:
        return ParsedAnswer(denied=meaning.name, agrees=False)
    return replace(meaning, exact=True) if answer.remedy is Remedy.NEW_CAPSULE else meaning


def _sentence(said: str) -> ParsedAnswer:
    sentence = _COURTESY.sub("", " ".join(_CONTRACTIONS.get(word, word) for word in _words(said)))
    sentence = re.sub(r"\b(these|those|they) (form|make)\b", "this is", sentence)
    sentence = {"y": "yes", "n": "no"}.get(sentence, sentence)
    rest = _OPENING.sub("", sentence, count=1)
    if _IGNORE.fullmatch(sentence) or _IGNORE.fullmatch(rest):
        return ParsedAnswer(ignore=True)
    opening = sentence.removesuffix(rest).split()
    agrees = next((bool(re.fullmatch(_YES, word)) for word in opening if re.fullmatch(f"{_YES}|{_NO}", word)), None)
    if (verdict := _VERDICT.fullmatch(rest)) and (agrees is not None or verdict["no"]):
        return ParsedAnswer(agrees=bool(agrees) and not verdict["no"])
    if _NOT_BARE_NAMES.fullmatch(sentence):
        raise VividNetError(f"{said!r} names nothing. {HINT}")
    turn = _BUT.search(rest)
    clauses = [_clause(text, said) for text in ((rest[: turn.start()], rest[turn.end() :]) if turn else (rest,))]
    if len(clauses) == 1:
        return replace(clauses[0], agrees=agrees)
    claim, denial = sorted(clauses, key=lambda clause: bool(clause.denied))
    if claim.denied or not denial.denied:
        raise VividNetError(f"{said!r} names nothing that I can be sure of. Say one thing at a time. {HINT}")
    return replace(claim, denied=denial.denied, agrees=False)


def _clause(text: str, said: str) -> ParsedAnswer:
    found = _CLAUSE.fullmatch(text)
    assert found
    rest, noun, exact = found["rest"], found["noun"] or "", bool(found["call"] or found["called"])
    # The "a" of "a bit open" is no article.
    named = exact or (found["article"] and not (noun and rest.startswith("bit ")))
    phrase = rest if named else (found["article"] or "") + rest
    words = [*rest.split(), *noun.split()]
    if _NOT_IN_NAMES.intersection(words) or {"a", "an"}.intersection(rest.split()[:-1]):
        raise VividNetError(f"{said!r} names nothing. {HINT}")
    name = _plain(phrase, said)
    if noun and not named:
        if not (quality := graded(name)):
            raise VividNetError(f"{name!r} is not one quality. Teach one at a time, and join its words with hyphens")
        return ParsedAnswer(
            symbol_name(noun), quality[0], 0.0 if found["not"] else quality[1], exact=True, predicate=True
        )
    predicate = bool(found["subject"] or found["not"]) and not named
    if found["not"]:
        if name.removesuffix("s") in RESERVED:
            raise VividNetError(f"{name!r} is built in, and cannot be denied. Say what the thing is")
        return ParsedAnswer(denied=symbol_name(name), predicate=predicate)
    return ParsedAnswer(symbol_name(name), exact=exact, predicate=predicate, plural=found["is"] == "are")
