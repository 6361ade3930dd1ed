"""The names that a query may use, the look-up of an object by name, and the errors for unknown names."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable

from vividnet_ros.errors import NamedError, Status, VividNetError
from vividnet_ros.expressions.tree import Reference
from vividnet_ros.scene.columns import CAMERA_COLUMNS
from vividnet_ros.scene.handles import as_written, handle_of, is_handle, matches, reference_in, shared_handle_error
from vividnet_ros.scene.model import COLOURS, NEAR_ARM, TABLE_BRIGHTNESS, Instance, Observation
from vividnet_ros.scene.planar.shapes import SHAPES
from vividnet_ros.scene.properties import PROPERTIES, TABLE_EDGE
from vividnet_ros.scene.solid import SOLID_SHAPES
from vividnet_ros.scene.spelling import caseless
from vividnet_ros.scene.vocabulary import Vocabulary

# The columns of an instance's row in a result. A row with mapped values lists only the first two.
INSTANCE_FIELDS = ("track", "symbol", "p", "visible", "x", "y", "angle", "width", "height", "vx", "vy", "spin")
# Names with a built-in meaning, which no taught symbol or plugin may take.
RESERVED = frozenset({*SHAPES, "scene", "world"})
# The columns of an observation's row in a result.
OBSERVATION_FIELDS = ("id", "time", "timeline", "episode", "kind", "source", "unit")
# Everything that an expression may read from an observation.
OBSERVATION_NAMES = (*OBSERVATION_FIELDS, "age", *CAMERA_COLUMNS)
# The fields that hold text.
TEXT_FIELDS = ("symbol", "label", "sighting", "kind", "unit", "source", "shape", "nearly", "faults")
# The built-in attributes of an instance, as opposed to taught adjectives and verbs.
ATTRIBUTES = (*COLOURS, "stroke", "skew", "depth", TABLE_BRIGHTNESS, NEAR_ARM, TABLE_EDGE, *PROPERTIES)
# Everything built in that an expression may read from an instance.
INSTANCE_NAMES = (
    *INSTANCE_FIELDS, "speed", "world_x", "world_y", "position_sigma", "label", "sighting", "value", *ATTRIBUTES
)  # fmt: skip


def normal_name(name: str) -> str:
    """Returns the name in lower case, with Unicode and white space normalised, so that names ignore case."""
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def unknown_name_error(
    what: str, name: str, known: Iterable[str], status: Status = Status.INVALID, at: int | None = None
) -> VividNetError:
    """Returns an error for an unknown name. It suggests the closest known name, or else lists the first 30."""
    choices = sorted(set(known))
    nearest = difflib.get_close_matches(name, choices, n=1)
    listed = f"Known: {', '.join(choices[:30])}" if choices else ""
    advice = f"Did you mean {nearest[0]!r}?" if nearest else listed
    return NamedError(f"unknown {what} {name!r}", name, status, at, advice)


def label_among(name: str, labels: Collection[str]) -> str:
    """Returns the label that the name spells, or else the name."""
    return (
        name if name in labels else min((label for label in labels if caseless(label) == caseless(name)), default=name)
    )


def means_shape(name: str, vocabulary: Vocabulary | None) -> bool:
    """Returns whether the name is a solid's shape that has not been taught as a symbol."""
    return name in SOLID_SHAPES and not (vocabulary and name in vocabulary.all_symbols)


def name_of(item: Instance) -> str:
    """Returns what people call an instance: its symbol, or for a primitive with a solid that solid's shape."""
    return item.solid.shape if item.solid and not item.parts else item.symbol


def find(observation: Observation, reference: Reference, vocabulary: Vocabulary | None = None) -> Instance | None:
    """Returns the instance with this track, label, symbol or shape, or None. Raises an error if the name fits several.

    A label takes precedence over a symbol, a symbol over a solid's shape, and a top-level object over a part of
    another object. A name that is none of these may spell a track, as "#k7m2x" does.
    """
    if isinstance(reference, int):
        found = [item for item in observation.walk() if matches(item.track, reference)]
        if len(found) > 1 and is_handle(reference):
            raise ambiguous(reference, [item.track for item in found])
        return found[0] if found else None
    label = label_among(reference, {item.label for item in observation.walk()} - {""})
    found = [item for item in observation.walk() if item.label == label]
    if not found:
        symbol = vocabulary.look_up(reference, vocabulary.all_symbols) if vocabulary else reference
        found = [item for item in observation.walk() if item.symbol == symbol]
        if not found and means_shape(symbol, vocabulary):
            found = [item for item in observation.walk() if name_of(item) == symbol]
        found = [item for item in found if any(item is root for root in observation.objects)] or found
    if not found and (track := reference_in(reference)) is not None:
        return find(observation, track)
    if len(found) > 1:
        raise ambiguous(reference, [item.track for item in found])
    return found[0] if found else None


def ambiguous(name: Reference, tracks: list[int]) -> VividNetError:
    """Returns the error for a name or a handle that fits several objects."""
    if isinstance(name, int):
        return shared_handle_error(tracks)
    listed = ", ".join(map(handle_of, tracks[:6]))
    return NamedError(f"{name!r} could be any of {len(tracks)} objects. Name one by its track: {listed}", name)


def not_there(observation: Observation, reference: Reference) -> VividNetError:
    """Returns the error for an object that is not in the observation."""
    if isinstance(reference, int) or reference_in(reference) is not None:
        written = as_written(reference) if isinstance(reference, int) else reference
        return NamedError(f"there is no track {written} in the scene", written, Status.UNKNOWN_OBJECT)
    names = (name for item in observation.walk() for name in (item.label, name_of(item)) if name)
    return unknown_name_error("object", reference, names, Status.UNKNOWN_OBJECT)


def require(observation: Observation, reference: Reference, vocabulary: Vocabulary | None = None) -> Instance:
    """Returns the instance that `find` finds, and raises an error if there is none."""
    if (item := find(observation, reference, vocabulary)) is None:
        raise not_there(observation, reference)
    return item
