"""Finds the quotes that a mistaken query lacks, so that its error can show the corrected text."""

import difflib
import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import takewhile

from lark import UnexpectedInput

from vividnet_ros.expressions.names import INSTANCE_NAMES, OBSERVATION_NAMES, TEXT_FIELDS
from vividnet_ros.query.language.syntax import grammar, quoted, syntax_tree
from vividnet_ros.scene.spelling import caseless

# The most places that are corrected in one query, and the most words in each. Every try costs a parse.
_MAX_CORRECTIONS, _MAX_WORDS = 8, 6
# The keywords that start a clause. A word that resembles one is taken for a slip, and not for a part of a name.
_CLAUSES = ("from", "source", "where", "map", "group", "order", "limit", "render", "until", "keep")
# These are keywords only in a few places, and are likelier to be part of a name, as in "push button".
_USUAL_IN_NAMES = {"push", "speed", "radius", "height", "each", "changes", "since", "min", "h"}
# The similarity, from 0 to 1, of a keyword and a slip. It allows for one wrong letter in four.
_SLIP = 0.75
# What comes before a name, what comes before text, and the first character of a word.
_BEFORE_NAME = re.compile(r"(\b(replay|last|add|remove|set|copy|style|drive|on|to|as)\s|[,(])\s*", re.IGNORECASE)
_BEFORE_TEXT = re.compile(rf"(\b({'|'.join(TEXT_FIELDS)})\)?\s*(==?|!=|<>|\u2260)|\bsource\s(?!\s*[=!<]))\s*", re.I)
_START_OF_WORD = re.compile(r"(?<![^\s,(=<>])[^\s,(]")
# Something in quotes, or an unquoted word. A word ends at the dot before a field, but not at the dot in M3.5.
_QUOTED = re.compile(r"""'[^'\n]*'|"[^"\n]*\"""")
_WORD = re.compile(r"""\s*((?:[^\s,()=<>!;."\u2260\u2264\u2265]|\.(?=\d)|\.(?=\w+(?:\s*[,;)]|\s+\w|\s*$)))+)""")


def with_quotes(text: str, start: str, position: int, known: Collection[str]) -> str | None:
    """Returns the straightened text with quotes added at the mistake's position and later, if it then parses.

    `start` is the grammar's rule for the text. `known` has the taught names, which may hold keywords and signs.
    """
    names, parses = set(map(caseless, known)), _mistake_in(text, start) is None
    for _ in range(_MAX_CORRECTIONS):
        for first, end, replacement in _corrections(text, position, names, parses):
            corrected = text[:first] + replacement + text[end:]
            if (mistake := _mistake_in(corrected, start)) is None:
                return corrected
            if mistake > max(first + len(replacement), position + len(corrected) - len(text)):
                text, position = corrected, mistake
                break
        else:
            break
    return None


def _mistake_in(text: str, start: str) -> int | None:
    """Returns the position of the first syntax error, or None."""
    try:
        syntax_tree(text, start)
    except UnexpectedInput as error:
        return len(text) if getattr(getattr(error, "token", None), "type", "") == "$END" else error.pos_in_stream
    return None


def _corrections(text: str, position: int, names: set[str], parses: bool) -> Iterator[tuple[int, int, str]]:
    """Yields (first, end, replacement) for each phrase at the position that may lack its quotes, the likeliest first.

    If the text `parses`, its mistake is an unknown word, and a phrase is not taken for an unknown name.
    """
    # Text, after a field that holds text.
    for first in [found.end() for found in _BEFORE_TEXT.finditer(text) if found.start() <= position][-1:]:
        phrase = text[first : (end := _end_of_phrase(text, first))]
        is_field = any(word in TEXT_FIELDS for word in re.findall(r"^\w+|(?<=\.)\w+", phrase.lower()))
        if position <= end and any(map(str.isalpha, phrase)) and not (is_field or phrase[0] == "'"):
            yield first, end, quoted(phrase.strip('"'), "'")
    # A known name, anywhere.
    for first in [found.start() for found in _START_OF_WORD.finditer(text, 0, position + 1)][-_MAX_WORDS:]:
        for end in reversed(_ends_of_words(text, first)):
            phrase = text[first:end]
            if caseless(phrase) in names and (not parses or (position < end and not phrase.isidentifier())):
                yield first, end, quoted(phrase)
    # Any phrase, where a name may stand.
    for before in list(_BEFORE_NAME.finditer(text, 0, position))[-1:]:
        phrase = text[(first := before.end()) : (end := _end_of_phrase(text, first))]
        if position <= end and (phrase[:1] == "'" or (not parses and _may_be_a_name(phrase, names, before[0]))):
            yield first, end, quoted(phrase.strip("'"))


def _may_be_a_name(phrase: str, names: set[str], before: str) -> bool:
    """Returns False for a keyword, a track, the start of an expression, and known names that lack their commas."""
    words, fields = caseless(phrase).split(), (*INSTANCE_NAMES, *OBSERVATION_NAMES) if before[0] in ",(" else ()
    return (
        any(map(str.isalpha, phrase))
        and phrase[0] not in '"#'
        and words[0] not in (*_keywords(), *fields)
        and not names.issuperset(words)
    )


def _ends_of_words(text: str, first: int) -> list[int]:
    """Returns where each of the unquoted words that follow `first` ends."""
    ends = [first]
    while len(ends) <= _MAX_WORDS and (word := _WORD.match(text, ends[-1])):
        ends.append(word.end())
    return ends[1:]


def _end_of_phrase(text: str, first: int) -> int:
    """Returns the end of what is quoted at `first`, or of the words there, up to the next keyword."""
    if found := _QUOTED.match(text, first):
        return found.end()

    def is_plain(end: int) -> bool:
        word = text[first:end].split()[-1].lower()
        return word not in _keywords() and not difflib.get_close_matches(word, _CLAUSES, 1, _SLIP)

    ends = _ends_of_words(text, first)
    return max((first, *ends[:1], *takewhile(is_plain, ends[1:])))


@cache
def _keywords() -> set[str]:
    words = {terminal.pattern.value for terminal in grammar().terminals if terminal.pattern.value.isalpha()}
    return words - _USUAL_IN_NAMES
