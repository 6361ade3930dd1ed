"""Reports each object once as it crosses a line or enters a region."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.model import Observation, Pose, Sighting
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The limits on the zones, on the corners of one, and on the cameras whose objects are followed.
MAX_ZONES, MAX_CORNERS, _MAX_SOURCES = 32, 100, 8
# What is in a region in this many first frames of an episode was there already, and has not entered it.
_FIRST_FRAMES = 3
# An object is followed from the first frame in which this share of it is visible.
_MIN_VISIBLE = 0.9


@dataclass(frozen=True)
class Crossing:
    """An object's centre has crossed the line or entered the region called `zone`.

    For a line, `stamp_ns` and `pose` are interpolated between two frames. For a region they are those of the frame.
    """

    zone: str
    track: int
    symbol: str
    pose: Pose
    stamp_ns: int
    source: str
    observation_id: int


def checked_zones(zones: Mapping[str, Any]) -> dict[str, Array]:
    """Returns each zone's complex points, from its x and y in pairs or in one list. Two points make a line."""
    if len(zones) > MAX_ZONES:
        raise VividNetError(f"{len(zones)} zones are over the limit of {MAX_ZONES}", Status.OVER_LIMIT)
    checked = {}
    for name, given in zones.items():
        try:
            points = np.array(given, float).reshape(-1, 2) @ np.array([1, 1j])
        except (TypeError, ValueError):
            points = np.zeros(0, complex)
        if not (isinstance(name, str) and name and np.isfinite(points).all() and len(points) <= MAX_CORNERS):
            points = points[:0]
        if not (points[0] != points[1] if len(points) == 2 else len(points) > 2 and polygons.area(points)):
            raise VividNetError(
                f"the zone {name!r:.60} is {given!r:.80}: it needs a name, and the x and y of a line's two ends, or of "
                f"3 to {MAX_CORNERS} corners that go round a region"
            )
        checked[name] = points
    return checked


def parse_zones(text: str) -> dict[str, list[str]]:
    """Splits and checks text such as "gate=400,0,400,480; bin=0,0,99,0,99,99,0,99"."""
    entries = [entry.rpartition("=") for entry in filter(str.strip, text.split(";"))]
    zones = {name.strip(): re.findall(r"[^\s,()\[\]]+", numbers) for name, _, numbers in entries}
    if len(zones) < len(entries):
        raise VividNetError("two zones have the same name")
    checked_zones(zones)
    return zones


class CrossingMonitor:
    """Follows perceived objects through the `zones`, which may be replaced.

    An object is known by its primitives, so it is not reported again if they are grouped in another way.
    """

    def __init__(self, zones: Mapping[str, Any]) -> None:
        self.zones = checked_zones(zones)
        # For each camera: its episode, and for each primitive its object's last measured centre, the stamp of that,
        # and the zones that have reported it.
        self._known: dict[str, tuple[int | None, dict[int, tuple[complex, int, frozenset[str]]]]] = {}

    def crossings(self, scene: Observation) -> list[Crossing]:
        """Returns the crossings in a camera's next stored frame."""
        if not self.zones:
            return []
        episode, known = self._known.pop(scene.source, (None, {}))
        known, found = known if episode == scene.episode else {}, []
        now = {leaf.track: known[leaf.track] for leaf in scene.leaves() if leaf.track in known}
        for item in scene.objects:
            if item.sighting is not Sighting.MEASURED or is_fixture(item):
                continue
            earlier = [known[leaf.track] for leaf in item.leaves() if leaf.track in known]
            # A piece of something at the picture's edge may have a new track.
            if not earlier and item.visible < _MIN_VISIBLE:
                continue
            before, before_ns, _ = max(earlier, key=lambda each: each[1], default=(item.centre, scene.stamp_ns, ()))
            reported = {name for *_, names in earlier for name in names}
            for name, points in self.zones.items():
                if name not in reported and (share := _share_of_step(points, before, item.centre)) is not None:
                    reported.add(name)
                    place, stamp_ns = (
                        before + share * (item.centre - before),
                        round(share * (scene.stamp_ns - before_ns)),
                    )
                    pose = Pose(place.real, place.imag, item.angle)
                    if len(points) == 2 or scene.sequence >= _FIRST_FRAMES:
                        where = (before_ns + stamp_ns, scene.source, scene.id or 0)
                        found.append(Crossing(name, item.track, item.symbol, pose, *where))
            now |= {leaf.track: (item.centre, scene.stamp_ns, frozenset(reported)) for leaf in item.leaves()}
        self._known = dict([*self._known.items(), (scene.source, (scene.episode, now))][-_MAX_SOURCES:])
        return found


def _share_of_step(points: Sequence[complex] | Array, before: complex, after: complex) -> float | None:
    """Returns how far into a step a line is crossed, or 1 if the step ends in a region, or else None."""
    if len(points) > 2:
        return 1.0 if polygons.signed_distance(np.asarray(points), np.array([after]))[0] < 0 else None
    start, end = map(complex, points)
    first, second = ((place - start) / (end - start) for place in (before, after))
    if math.copysign(1, first.imag) == math.copysign(1, second.imag) or first.imag == second.imag:
        return None
    share = first.imag / (first.imag - second.imag)
    return share if 0 <= (first + share * (second - first)).real <= 1 else None
