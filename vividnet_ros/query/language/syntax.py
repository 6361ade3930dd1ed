"""Loads the grammar, and reads pasted text as the plain characters that the grammar expects."""

import re
from functools import cache
from itertools import accumulate
from pathlib import Path

from lark import Lark, Token, Tree

# The plain forms of what word processors, phones and East Asian keyboards write: dashes and the minus sign, the signs
# for times and divide, invisible marks of direction and spacing, and the full-width forms of ASCII.
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\u00d7": "*", "\u00f7": "/", "\u3001": ","}
    | dict.fromkeys("\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff", " ")
    | {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
)
# Something in straight quotes, a name or text in typographic quotes, or else any character beyond ASCII. In text, an
# apostrophe before a letter does not close the quotes.
_PASTED = re.compile(
    r"""(?P<straight>'[^'\n]*'|"[^"\n]*")
    | ["\u201c-\u201e\u00ab\u00bb\u300c\uff02] (?P<name>(?:[^"\u201c-\u201e\u00ab\u00bb\u300c\u300d\uff02\n]
        |(?<=\d)\u201d(?=[^"\u201c\n]*\u201d))+) ["\u201c\u201d\u00ab\u00bb\u300d\uff02]
    | ['\u2018-\u201a\uff07] (?P<text>(?:[^'\u2018-\u201a\uff07\n]|\u2019(?=\w))*) ['\u2018\u2019\uff07]
    | [^\x00-\x7f]""",
    re.VERBOSE,
)


@cache
def grammar() -> Lark:
    """Returns the parser for `grammar.lark`."""
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(
        text,
        start=["statement", "place", "expression"],
        parser="lalr",
        maybe_placeholders=True,
        propagate_positions=True,
    )


def straightened(text: str) -> str:
    """Returns the text with straight quotes and plain signs. What is quoted, and every position, stays as it is."""

    def plain(found: re.Match[str]) -> str:
        if found["text"] is not None:
            return f"'{found['text']}'"
        return f'"{found["name"]}"' if found["name"] else found["straight"] or found[0].translate(_PLAIN)

    return _PASTED.sub(plain, text)


def syntax_tree(text: str, start: str) -> Tree[Token]:
    """Parses straightened text from the rule `start`. A statement may end in a semicolon."""
    return grammar().parse(text.rstrip().removesuffix(";") if start == "statement" else text, start)


def with_its_brackets(text: str, start: int, end: int) -> str:
    """Returns a stretch of the text, widened until its brackets match. lark 1.1.1 leaves out those at its two ends."""
    brackets = re.findall(r"""'[^']*'|"[^"]*"|([()])""", text[start:end])
    depths = [0, *accumulate({"(": 1, ")": -1}.get(found, 0) for found in brackets)]
    for _ in range(-min(depths)):
        start = text.rindex("(", 0, start)
    for _ in range(depths[-1] - min(depths)):
        end = text.index(")", end) + 1
    return text[start:end]


def quoted(content: str, quote: str = '"') -> str:
    """Returns a name in double quotes, or text in single ones, with any such quote inside it doubled."""
    return quote + content.replace(quote, 2 * quote) + quote
