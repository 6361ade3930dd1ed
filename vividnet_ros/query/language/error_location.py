"""Builds error messages that show the line and column of a mistake in a query."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lark import Lark

from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions.names import normal_name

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
    "$END": "the end",
}
# One token of a query: quoted text, a quoted name, a word, a comparison operator or any other character.
_WORD = re.compile(r"""'[^'\n]*'|"[^"\n]+"|[#@]?\w+|[<>!=]+|\S""")


@contextmanager
def pointing_into(text: str) -> Iterator[None]:
    """Catches a `NamedError`, and raises it again with a pointer to the offending word in the query text."""
    try:
        yield
    except NamedError as error:
        wanted = normal_name(error.word)
        words = (word.start() for word in _WORD.finditer(text) if normal_name(word[0].strip('"')) == wanted)
        position = next(words, text.find(error.word) if wanted else -1) if error.at is None else error.at
        if not 0 <= position < len(text):
            raise
        raise VividNetError(_pointed(text, position, str(error)), error.status) from None


def unexpected(text: str, error: Any, grammar: Lark) -> VividNetError:
    """Turns lark's syntax error into one that suggests the closest valid word, or lists what was expected."""
    ended = getattr(error, "token", None) is not None and error.token.type == "$END"
    position = len(text.rstrip()) if ended else error.pos_in_stream
    terminals = {terminal.name: terminal.pattern.value.upper() for terminal in grammar.terminals} | _PLAIN_WORDS
    expected = sorted({terminals.get(name, name) for name in error.interactive_parser.accepts()})
    # The lexer may have matched a keyword at the front of a longer word, so go back to the start of the word.
    start = position
    while start and text[start - 1 : start + 1].isalpha() and not ended:
        start -= 1
    word = re.findall(r"^(?:\w+|\S?)", text[start:])[0]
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
    return VividNetError(_pointed(text, start, f"{found}. {advice}"))


def _pointed(text: str, position: int, cause: str) -> str:
    """Formats the message with its line and column, an excerpt of that line, and a caret beneath the position."""
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    shown = re.sub(r"\s", " ", text.split("\n")[line - 1])[max(0, column - 60) : column + 40].rstrip()
    return f"line {line}, column {column}: {cause}\n  {shown}\n  {' ' * min(column - 1, 59)}^"
