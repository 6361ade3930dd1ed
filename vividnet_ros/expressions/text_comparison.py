"""Checks the text that a query compares with a field that has a fixed set of values."""

from collections.abc import Collection

from vividnet_ros.errors import NamedError
from vividnet_ros.scene.model import METRES, PIXELS, Kind, Sighting
from vividnet_ros.scene.solid import SOLID_SHAPES
from vividnet_ros.scene.spelling import caseless

# The values of each field that has a fixed set.
CHOICES = {
    "sighting": tuple(sighting.value for sighting in Sighting),
    "kind": tuple(kind.value for kind in Kind),
    "unit": (PIXELS, METRES),
    "shape": SOLID_SHAPES,
}


def check_choice(field: str, texts: Collection[str]) -> None:
    """Raises an error that lists the field's values, unless one of the texts spells such a value in any case."""
    if not any(caseless(text) in CHOICES[field] for text in texts):
        (*others, last), text = map(repr, CHOICES[field]), min(texts)
        raise NamedError(f"{field} is never {text!r:.60}", text, advice=f"It is {', '.join(others)} or {last}")
