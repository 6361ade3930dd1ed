"""Reads the text that a query compares with a field that has a fixed set of values."""

from vividnet_ros.errors import NamedError
from vividnet_ros.scene.model import METRES, PIXELS, Kind, Sighting
from vividnet_ros.scene.spelling import caseless

# The values of each field that has a fixed set.
CHOICES = {
    "sighting": tuple(sighting.value for sighting in Sighting),
    "kind": tuple(kind.value for kind in Kind),
    "unit": (PIXELS, METRES),
}


def choice(field: str, text: str) -> str:
    """Returns the field's value that the text spells in any case, or raises an error that lists the values."""
    if caseless(text) not in CHOICES[field]:
        *others, last = map(repr, CHOICES[field])
        raise NamedError(f"{field} is never {text!r:.60}", text, advice=f"It is {', '.join(others)} or {last}")
    return caseless(text)
