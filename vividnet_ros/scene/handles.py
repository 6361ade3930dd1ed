"""Handles: short names for long track numbers, such as #k7m2x, which people can read and type.

A handle spells the remainder of its track's number, so any node can work it out. A request carries it as a reference:
a number above every track's, which stands for the track with that remainder.
"""

import re
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import FIRST_RANDOM_NUMBER

# There is no vowel, so that a handle spells no word, and no l, 0 or 1, which are easily misread. A handle starts with a
# letter, so that it is never taken for a number. scene-tree.js has these too.
_LETTERS = "bcdfghjkmnpqrstvwxyz"
_ALPHABETS = (_LETTERS, *[_LETTERS + "23456789"] * 4)
# The number of different handles. Two of 30 tracks share one in about one scene in 30,000.
HANDLE_COUNT = 20 * 28**4
# The reference for the remainder 0. It is above any number of 18 digits, which is the longest that a query may have.
_FIRST_REFERENCE = 2**60
_HANDLE = re.compile("#" + "".join(f"[{alphabet}]" for alphabet in _ALPHABETS))


def handle_of(track: int) -> str:
    """Returns a track or a reference as people write it: a short number as #7, and a long one as its handle."""
    if track < FIRST_RANDOM_NUMBER:
        return f"#{track}"
    rest, spelt = remainder_of(track) if is_handle(track) else track % HANDLE_COUNT, ""
    for alphabet in reversed(_ALPHABETS):
        rest, digit = divmod(rest, len(alphabet))
        spelt = alphabet[digit] + spelt
    return f"#{spelt}"


def as_written(reference: int) -> str:
    """Returns a reference as it was given: a handle as a handle, and a number in full."""
    return handle_of(reference) if is_handle(reference) else f"#{reference}"


def reference_in(text: str) -> int | None:
    """Returns the reference that a text such as "#7" or "#k7m2x" spells, or None if it is neither."""
    if re.fullmatch(r"#[0-9]{1,18}", text):
        return int(text[1:])
    if not _HANDLE.fullmatch(text := text.lower()):
        return None
    remainder = 0
    for alphabet, character in zip(_ALPHABETS, text[1:], strict=True):
        remainder = remainder * len(alphabet) + alphabet.index(character)
    return _FIRST_REFERENCE + remainder


def track_reference(track: int | str) -> int:
    """Returns the reference for a track's number or handle. Refuses any other text."""
    if (reference := reference_in(track) if isinstance(track, str) else track) is None:
        raise VividNetError(f"{track!r:.40} is neither a track's number nor a handle such as '#k7m2x'")
    return reference


def is_handle(reference: Any) -> Any:
    """Returns whether a reference, or each in an array, stands for a handle."""
    return (reference >= _FIRST_REFERENCE) & (reference < _FIRST_REFERENCE + HANDLE_COUNT)


def remainder_of(reference: int) -> int:
    """Returns what is left of the tracks that have this handle, after division by `HANDLE_COUNT`."""
    return reference - _FIRST_REFERENCE


def matches(tracks: Any, reference: int) -> Any:
    """Returns whether the reference means a track, or each in an array."""
    if not is_handle(reference):
        return tracks == reference
    return (tracks >= FIRST_RANDOM_NUMBER) & (tracks % HANDLE_COUNT == remainder_of(reference))


def shared_handle_error(tracks: list[int]) -> VividNetError:
    """Returns the error for a handle that several tracks have."""
    listed = ", ".join(f"#{track}" for track in tracks[:6])
    return VividNetError(f"{len(tracks)} tracks have the handle {handle_of(tracks[0])}. Name one in full: {listed}")
