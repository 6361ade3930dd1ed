"""Builds error messages that show the line and column of a mistake in a query."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len

from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.query.language.quoting import with_quotes
from vividnet_ros.query.language.syntax import grammar, straightened
from vividnet_ros.scene.vocabulary import Vocabulary

# What an error message calls the grammar's terminals, where their patterns would mean little to the user.
_PLAIN_WORDS = {
    "NAME": "a name",
    "QUOTED_NAME": "a name",
    "NUMBER": "a number",
    "TEXT": "'text'",
    "TRACK": "a #track",
    "OBSERVATION": "an @id",
    "S": "s",
    "MS": "ms",
    "MIN": "min",
    "H": "h",
    "_DISTINCT": "DISTINCT",
    "$END": "the end",
}
# One token of a query: quoted text, a quoted name, a word, a comparison operator or any other character.
_WORD = re.compile(r"""'[^'\n]*'|"[^"\n]+"|[#@]?(?:\w|[^\x00-\x7f\s≠≤≥])+|[<>!=]+|\S""")
# The most characters of a corrected query that an error shows. A few lines of a terminal hold them.
_MAX_SHOWN = 300


@contextmanager
def pointing_into(text: str, start: str, vocabulary: Vocabulary | None = None) -> Iterator[None]:
    """Catches a `NamedError`, and raises it again with a pointer to the offending word in the query text.

    If quotes would mend the text, which is of the grammar's rule `start`, the error shows it with them.
    """
    try:
        yield
    except NamedError as error:
        plain, wanted = straightened(text), normal_name(error.word)
        words = (word.start() for word in _WORD.finditer(plain) if normal_name(word[0].strip("\"'")) == wanted)
        position = next(words, plain.find(error.word) if wanted else -1) if error.at is None else error.at
        if not 0 <= position <= len(text):
            raise
        message, taught = str(error), vocabulary.all_symbols | vocabulary.attributes if vocabulary else ()
        if corrected := with_quotes(plain, start, position, taught):
            first = max(0, min(position - _MAX_SHOWN // 2, len(corrected) - _MAX_SHOWN))
            message = f"{error.cause}. Write it with quotes: {_printable(corrected[first:][:_MAX_SHOWN]).strip()}"
        raise VividNetError(_pointed(text, position, message), error.status) from None


def unexpected(text: str, error: Any) -> NamedError:
    """Turns lark's syntax error into one that suggests the closest valid word, or lists what was expected."""
    ended = getattr(error, "token", None) is not None and error.token.type == "$END"
    position = len(text.rstrip().removesuffix(";").rstrip()) if ended else error.pos_in_stream
    terminals = {terminal.name: terminal.pattern.value.upper() for terminal in grammar().terminals} | _PLAIN_WORDS
    expected = sorted(filter(str.isascii, {terminals.get(name, name) for name in error.interactive_parser.accepts()}))
    # The lexer may have matched a keyword at the front of a longer word, so go back to the start of the word.
    start = position
    while start and text[start - 1 : start + 1].isalpha() and not ended:
        start -= 1
    word = found_word[0] if (found_word := _WORD.match(text, start)) else ""
    choices = (
        expected
        if start == position
        else [terminal_text for terminal_text in terminals.values() if terminal_text.isalpha()]
    )
    nearest = difflib.get_close_matches(word.upper(), choices, n=1)
    advice = (
        f"Did you mean {nearest[0]}?" if nearest and nearest[0] != word.upper() else f"Expected {', '.join(expected)}"
    )
    found = "the query ends too soon" if ended else f"unexpected {word!r:.40}"
    return NamedError(found, word, at=start, advice=advice)


def _printable(text: str) -> str:
    """Returns the text with a space for each line break, tab or other control character."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]", " ", text)


def _pointed(text: str, position: int, cause: str) -> str:
    """Formats the message with its line and column, an excerpt of that line, and a caret beneath the position."""
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    first = max(0, column - 60)
    shown = _printable(text.split("\n")[line - 1][first : column + 40])
    return (
        f"line {line}, column {column}: {cause}\n  {shown.rstrip()}\n  {' ' * cell_len(shown[: column - 1 - first])}^"
    )
