"""Reads the text that a query compares with a symbol, a label, or a field that has a fixed set of values."""

import difflib
import re
from collections.abc import Collection

from vividnet_ros.errors import NamedError
from vividnet_ros.scene.model import METRES, PIXELS, Kind, Sighting
from vividnet_ros.scene.spelling import caseless
from vividnet_ros.scene.vocabulary import Vocabulary

# The values of each field that has a fixed set.
CHOICES = {
    "sighting": tuple(sighting.value for sighting in Sighting),
    "kind": tuple(kind.value for kind in Kind),
    "unit": (PIXELS, METRES),
}
# The similarity, from 0 to 1, from which an unknown symbol is taken for a typo. It allows for one wrong letter in four.
_TYPO = 0.75


def choice(field: str, text: str) -> str:
    """Returns the field's value that the text spells in any case, or raises an error that lists the values."""
    if caseless(text) not in CHOICES[field]:
        *others, last = map(repr, CHOICES[field])
        raise NamedError(f"{field} is never {text!r:.60}", text, advice=f"It is {', '.join(others)} or {last}")
    return caseless(text)


def advice_on(name: str, seen: Collection[str], vocabulary: Vocabulary) -> str:
    """Returns advice if an unknown symbol seems to be a typo or has been renamed, and otherwise nothing.

    An unknown symbol may be one that is yet to be taught. With another number, as in "M4 screw", it is taken to be.
    """
    for new in (new for (_, old), new in vocabulary.new_symbols.items() if old == name):
        return f"It has been renamed to {new!r}"
    numbers, known = re.findall(r"\d+", name), sorted(vocabulary.all_symbols.union(seen))
    similar = [symbol for symbol in known if not numbers or re.findall(r"\d+", symbol) in ([], numbers)]
    return "".join(f"Did you mean {symbol!r}?" for symbol in difflib.get_close_matches(name, similar, 1, _TYPO))
