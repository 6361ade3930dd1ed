"""What the names in a query refer to."""

import difflib
import unicodedata
from collections.abc import Iterable

from vividnet_ros.errors import NamedError, Status, VividNetError
from vividnet_ros.expressions.tree import Reference
from vividnet_ros.scene.columns import CAMERA_COLUMNS
from vividnet_ros.scene.model import COLOURS, NEAR_ARM, TABLE_BRIGHTNESS, Instance, Observation
from vividnet_ros.scene.planar.shapes import SHAPES
from vividnet_ros.scene.properties import PROPERTIES, TABLE_EDGE

INSTANCE_FIELDS = ("track", "symbol", "p", "visible", "x", "y", "angle", "width", "height", "vx", "vy", "spin")
# No taught or added symbol may have these.
RESERVED = frozenset({*SHAPES, "scene", "world"})
# Rows list the fields, and expressions may name the rest too.
OBSERVATION_FIELDS = ("id", "time", "timeline", "episode", "kind", "source", "unit")
OBSERVATION_NAMES = (*OBSERVATION_FIELDS, "age", *CAMERA_COLUMNS)
ATTRIBUTES = (*COLOURS, "stroke", "skew", "depth", TABLE_BRIGHTNESS, NEAR_ARM, TABLE_EDGE, *PROPERTIES)
INSTANCE_NAMES = (
    *INSTANCE_FIELDS, "speed", "world_x", "world_y", "position_sigma", "label", "sighting", "value", *ATTRIBUTES
)  # fmt: skip


def normal_name(name: str) -> str:
    """Names ignore case, as the answers that taught them do."""
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def unknown(what: str, name: str, known: Iterable[str], status: Status = Status.INVALID) -> VividNetError:
    """An error that offers the nearest valid word, or else the first few."""
    choices = sorted(set(known))
    nearest = difflib.get_close_matches(name, choices, n=1)
    listed = f" Known: {', '.join(choices[:30])}" if choices else ""
    advice = f" Did you mean {nearest[0]!r}?" if nearest else listed
    return NamedError(f"unknown {what} {name!r}.{advice}", name, status)


def find(observation: Observation, reference: Reference) -> Instance | None:
    """The one instance with this track, label or symbol. A whole object counts before another's part."""
    if isinstance(reference, int):
        return next((item for item in observation.walk() if item.track == reference), None)
    found = (
        [item for item in observation.walk() if item.label == reference]
        or [item for item in observation.objects if item.symbol == reference]
        or [item for item in observation.walk() if item.symbol == reference]
    )
    if len(found) > 1:
        raise ambiguous(reference, [item.track for item in found])
    return found[0] if found else None


def ambiguous(name: str, tracks: list[int]) -> VividNetError:
    listed = ", ".join(f"#{track}" for track in tracks[:6])
    return NamedError(f"{name!r} could be any of {len(tracks)} objects. Name one by its track: {listed}", name)


def not_there(observation: Observation, reference: Reference) -> VividNetError:
    if isinstance(reference, int):
        return NamedError(f"there is no track #{reference} in the scene", f"#{reference}", Status.UNKNOWN_OBJECT)
    names = (name for item in observation.walk() for name in (item.label, item.symbol) if name)
    return unknown("object", reference, names, Status.UNKNOWN_OBJECT)


def require(observation: Observation, reference: Reference) -> Instance:
    if (item := find(observation, reference)) is None:
        raise not_there(observation, reference)
    return item
