"""What the names in a query refer to."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.tree import Reference, Value
from vividnet_ros.scene.model import COLOURS, Instance, Observation
from vividnet_ros.scene.properties import PROPERTIES

INSTANCE_FIELDS = ("track", "symbol", "p", "visible", "x", "y", "angle", "width", "height", "vx", "vy", "spin")
OBSERVATION_FIELDS = ("id", "time", "timeline", "episode", "kind", "source", "unit")
ATTRIBUTES = (*COLOURS, "stroke", "skew", *PROPERTIES)
INSTANCE_NAMES = (*INSTANCE_FIELDS, "speed", "label", "sighting", *ATTRIBUTES)


def normal_name(name: str) -> str:
    """Names ignore case, as the answers that taught them do."""
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def unknown(what: str, name: str, known: Iterable[str], status: Status = Status.INVALID) -> VividNetError:
    """An error that offers the nearest valid word, or else the first few."""
    choices = sorted(set(known))
    nearest = difflib.get_close_matches(name, choices, n=1)
    listed = f" Known: {', '.join(choices[:30])}" if choices else ""
    return VividNetError(
        f"unknown {what} {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else listed), status
    )


def of_instance(item: Instance, name: str, taught: Collection[str] = ()) -> Value:
    """A field or attribute. An attribute that this instance lacks is null."""
    if name == "speed":
        return abs(item.velocity)
    if name == "sighting":
        return item.sighting.value
    if name in item.attributes or name in ATTRIBUTES or name in taught:
        return item.attributes.get(name)
    if name not in INSTANCE_NAMES:
        raise unknown("field", name, (*INSTANCE_NAMES, *item.attributes, *taught))
    value: Value = getattr(item, name)
    return value


def of_observation(observation: Observation, name: str) -> Value:
    value: Value = observation.kind.value if name == "kind" else getattr(observation, name)
    return value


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
        tracks = ", ".join(f"#{item.track}" for item in found[:6])
        raise VividNetError(f"{reference!r} could be any of {len(found)} objects. Name one by its track: {tracks}")
    return found[0] if found else None


def not_there(observation: Observation, reference: Reference) -> VividNetError:
    if isinstance(reference, int):
        return VividNetError(f"there is no track #{reference} in the scene", Status.UNKNOWN_OBJECT)
    names = (name for item in observation.walk() for name in (item.label, item.symbol) if name)
    return unknown("object", reference, names, Status.UNKNOWN_OBJECT)


def require(observation: Observation, reference: Reference) -> Instance:
    if (item := find(observation, reference)) is None:
        raise not_there(observation, reference)
    return item
