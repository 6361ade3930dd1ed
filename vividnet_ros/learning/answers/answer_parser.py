"""Parses an operator's typed answer with regular expressions. It uses no knowledge: `claims` does that next."""

import re
from dataclasses import dataclass, replace

from vividnet_ros.capsules.knowledge.lessons import Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.names import INSTANCE_NAMES, OBSERVATION_NAMES, RESERVED
from vividnet_ros.scene import spelling
from vividnet_ros.scene.model import Observation

# The maximum words in a name. A longer one is more likely a sentence that was not understood.
MAX_WORDS = 4
# The advice at the end of an error about an answer's wording.
HINT = 'Answer like "this is a ship", "this door is opening" or "ignore this"'

# An answer such as "ignore this" or "it is nothing".
_IGNORE = re.compile(r"ignore( (this|that|it|these|those|them)( one)?)?|((it|this|that) is )?nothing")
# Words of agreement and of disagreement.
_YES, _NO = "yes|yeah|yep|correct|exactly", "no|nope|wrong"
# Words that may open an answer and are no part of a name.
_FILLER = rf"({_YES}|{_NO}|ok|okay|well|oh|actually|i think)"
# Ways to refer to the object, such as "it" or "this one".
_PRONOUN = r"(this|that|it|these|those|they|here)( one| thing| object)?"
# Adverbs after "is" that change nothing.
_REALLY = r"( just| definitely| actually| really| also| still| now)?"
# Words that show that a name follows.
_ARTICLE = r"(a|an|the|my|our|another)"
# The fillers at the start of an answer. A filler counts only before a comma, the end or the rest of a sentence, since
# "well plate" is a name and "no ship" is not "no, ship".
_OPENING = re.compile(rf"({_FILLER}( ,|$| (?={_FILLER}\b|{_PRONOUN}\b|(an?|the|call|not)\b)) *)*")
# What may follow a yes or a no without naming anything, such as "it is" or "that is wrong".
_BARE_VERDICT = re.compile(r"(it is|that is (right|correct|it))?|(?P<no>it is not|that is wrong)")
# One clause, such as "call it a ship", "this is not a ship" or "this door is open". Every text matches.
_CLAUSE = re.compile(
    rf"((?P<call>(call|name) (this|that|it|these|them)( one)?)( |$)"
    rf"|(?P<subject>{_PRONOUN}|((this|that|the|these|those|my|our) )?(?P<noun>.+?)) (?P<is>is|are){_REALLY}"
    rf"( |$))?(?P<not>not )?(?P<called>(called|named) )?(?P<article>{_ARTICLE}( |$))?(?P<rest>.*)"
)
# The boundary between two clauses, as in "not a ship but a house".
_BUT = re.compile(rf" , (but )?| but | (?={_PRONOUN} (is|are) )| (?=not an? )(?<! is )(?<! are )")
# One word for a quality, after an optional word of degree. Only "half" gives a number.
_GRADED = re.compile(
    r"((?P<half>half(way|-way| way)?)[ -]|(very|more|even more|fully|completely|wide|slightly|quite|a bit|partly) )?"
    r"(?P<word>\S+)"
)
# A "please" or "thanks" at either end of an answer.
_COURTESY = re.compile(r"^please |(,? ?\b(please|thanks|thank you))?[ ,]*$")
# The end of a sentence whose name is still to come.
_BEFORE_A_NAME = re.compile(rf"(^|\b({_ARTICLE}|called|named|(call|name) \w+)|^{_PRONOUN} (is|are)|^(it|that)'?s)$")
# Contractions and their full forms. Most are also listed without the apostrophe.
_CONTRACTIONS = {
    **{f"{word}{ending}": f"{word} is" for word in ("it", "that", "here") for ending in ("'s", "s")},
    **{f"{word}n{mark}t": f"{word} not" for word in ("is", "are") for mark in ("'", "")},
    "they're": "they are",
}
# Words that show that an answer is a question, a hesitation or a sentence, and not a name.
_NOT_IN_NAMES = frozenset(
    {"what", "who", "why", "how", "where", "which", "is", "are", "i", "you", "this", "that", "it", "or", ","}
    | {"yes", "no", "not", "don't", "know", "idea", "sure", "maybe", "dunno", "idk", "ignore", "never", "nevermind"}
)
# What people type at a prompt for other reasons, such as a thumb up, which is no name on its own. "This is a q" still
# teaches "q".
_NOT_BARE_NAMES = re.compile(
    rf"{_FILLER}|[a-z]|quit|exit|cancel|stop|undo|help|skip|next|unknown|none|hm+|[\U0001f44c-\U0001f44e].?"
)


@dataclass(frozen=True)
class Answer:
    """An answer to a question, or with `tracks` a lesson about parts of the operator's choosing.

    The fields from `symbol` to `degree` state directly what would otherwise be parsed from `text`. With `scene`, the
    parts are taken from that scene, and not from a camera's view.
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
    """What an answer's words say, before they are compared with the knowledge.

    Unless `exact`, `name` may still include a quality (an attribute), as "modern chair" does. `predicate` says that the
    words follow "it is" with no article, and so may be a name or a quality. `denied` is what the object is said not to
    be. `verb` is None if the words leave that open, and `agrees` is True for a yes and False for a no. `typed` has the
    words in their own case.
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
    typed: str = ""


def _words(text: str) -> list[str]:
    """Splits the text into lower-case words and commas, or raises an error if it is too long."""
    if len(text) > spelling.MAX_SENTENCE_LENGTH:
        raise VividNetError(
            f"the answer has {len(text)} characters, over the limit of {spelling.MAX_SENTENCE_LENGTH}",
            Status.OVER_LIMIT,
        )
    return spelling.words(text)


def _normalised_name(text: str, said: str) -> str:
    """Returns the text as a normalised name, or raises an error. `said` is the whole answer, for the message."""
    words = _words(text)
    name = " ".join(words)
    if not (any(map(str.isalpha, name)) or any(map(spelling.is_emoji, words))) or "," in words:
        raise VividNetError(f"{said!r} names nothing. {HINT}")
    if sum(any(map(str.isalnum, word)) for word in words) > MAX_WORDS:
        raise VividNetError(f"{name!r} is over the limit of {MAX_WORDS} words for a name. {HINT}", Status.OVER_LIMIT)
    return name


def symbol_name(text: str) -> str:
    """Returns the text as a normalised name for a symbol. Refuses the built-in symbols."""
    if (name := _normalised_name(text, text)).removesuffix("s") in RESERVED:
        raise VividNetError(f"{name!r} is a built-in symbol. Give the object a name of its own")
    return name


def attribute_name(text: str) -> str:
    """Returns the text as a normalised name for an attribute. Refuses the built-in properties."""
    if (name := _normalised_name(text, text)) in (*INSTANCE_NAMES, *OBSERVATION_NAMES):
        raise VividNetError(f"{name!r} is a built-in property, which is measured or stated. Use another word")
    return name


def parse_quality(phrase: str) -> tuple[str, float | None] | None:
    """Splits "open", "half open" or "very tall" into the quality and any degree. Returns None for other phrases."""
    found = _GRADED.fullmatch(phrase)
    return (found["word"], 0.5 if found["half"] else None) if found else None


def parse_answer(answer: Answer) -> ParsedAnswer:
    """Parses an answer, from its typed fields if they are set, and otherwise from its text."""
    if answer.remedy is Remedy.IGNORE:
        return ParsedAnswer(ignore=True)
    if answer.degree is not None and not (0 <= answer.degree <= 1 and answer.attribute):
        raise VividNetError(f"the degree is {answer.degree}: it needs an attribute, and must lie between 0 and 1")
    if answer.symbol or answer.attribute:
        name = answer.symbol and symbol_name(answer.symbol)
        quality = answer.attribute and attribute_name(answer.attribute)
        meaning = ParsedAnswer(name, quality, answer.degree, answer.verb or None, exact=True)
    else:
        meaning = _parse_sentence(answer.text)
    if answer.remedy is Remedy.COUNTER_EXAMPLE and not meaning.denied:
        meaning = ParsedAnswer(denied=meaning.name, agrees=False)
    typed = f"{answer.text} {answer.symbol} {answer.attribute}"
    return replace(meaning, exact=meaning.exact or answer.remedy is Remedy.NEW_CAPSULE, typed=typed)


def _sentence_words(said: str) -> list[str]:
    """Returns the answer's words, without the emoji around it unless they are the name or are in quotes."""
    words = _words(spelling.with_emoji_apart(said))
    opening = next((index for index, word in enumerate(words) if not spelling.is_emoji(word)), 0)
    words = kept = words if said.lstrip().startswith(tuple("\"'\u2018\u201c")) else words[opening:]
    while kept and spelling.is_emoji(kept[-1]) and not re.search(rf"{re.escape(kept[-1])}[\"'\u2019\u201d]", said):
        kept = kept[:-1]
    return words if _BEFORE_A_NAME.search(" ".join(kept)) else kept


def _parse_sentence(said: str) -> ParsedAnswer:
    """Parses a whole answer: an optional yes or no, then one clause, or a claim and a denial in either order."""
    sentence = _COURTESY.sub("", " ".join(_CONTRACTIONS.get(word, word) for word in _sentence_words(said)))
    sentence = re.sub(r"\b(these|those|they) (form|make)\b", "this is", sentence)
    sentence = {"y": "yes", "n": "no"}.get(sentence, sentence)
    rest = _OPENING.sub("", sentence, count=1)
    if _IGNORE.fullmatch(sentence) or _IGNORE.fullmatch(rest):
        return ParsedAnswer(ignore=True)
    opening = sentence.removesuffix(rest).split()
    agrees = next((bool(re.fullmatch(_YES, word)) for word in opening if re.fullmatch(f"{_YES}|{_NO}", word)), None)
    if (verdict := _BARE_VERDICT.fullmatch(rest)) and (agrees is not None or verdict["no"]):
        return ParsedAnswer(agrees=bool(agrees) and not verdict["no"])
    if _NOT_BARE_NAMES.fullmatch(sentence):
        raise VividNetError(f"{said!r} names nothing. {HINT}")
    boundary = _BUT.search(rest)
    clauses = [
        _parse_clause(text, said)
        for text in ((rest[: boundary.start()], rest[boundary.end() :]) if boundary else (rest,))
    ]
    if len(clauses) == 1:
        return replace(clauses[0], agrees=agrees)
    claim, denial = sorted(clauses, key=lambda clause: bool(clause.denied))
    if claim.denied or not denial.denied:
        raise VividNetError(f"{said!r} names nothing that I can be sure of. Say one thing at a time. {HINT}")
    return replace(claim, denied=denial.denied, agrees=False)


def _parse_clause(text: str, said: str) -> ParsedAnswer:
    found = _CLAUSE.fullmatch(text)
    assert found
    rest, noun, exact = found["rest"], found["noun"] or "", bool(found["call"] or found["called"])
    # The "a" of "a bit open" is no article.
    named = exact or (found["article"] and not (noun and rest.startswith("bit ")))
    phrase = rest if named else (found["article"] or "") + rest
    words = [*rest.split(), *noun.split()]
    if _NOT_IN_NAMES.intersection(words) or {"a", "an"}.intersection(rest.split()[:-1]):
        raise VividNetError(f"{said!r} names nothing. {HINT}")
    name = _normalised_name(phrase, said)
    if noun and not named:
        if not (quality := parse_quality(name)):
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
