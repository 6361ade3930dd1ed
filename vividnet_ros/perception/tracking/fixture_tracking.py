"""Gives the rig's belt, driven body and cushions track numbers that last."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from vividnet_ros.perception.camera.rig import Rig, cushions_of
from vividnet_ros.scene.model import Ending, Instance
from vividnet_ros.scene.properties import BELT_SPEED


def with_speed(belt: Instance, speed: float) -> Instance:
    """Returns the belt running at this speed."""
    return replace(belt, attributes={**belt.attributes, BELT_SPEED: speed})


class FixtureTracker:
    """Tracks one episode's fixtures by their labels. `numbers` gives out new track numbers."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._tracks: dict[str, int] = defaultdict(numbers)

    def update(self, rig: Rig, belt_speed: float, stamp_ns: int) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """Returns the rig's fixtures, and the tracks of those that it no longer has."""
        stated = (rig.belt and with_speed(rig.belt, belt_speed), rig.driven, *cushions_of(rig.placement))
        fixtures = [replace(item, track=self._tracks[item.label], last_seen_ns=stamp_ns) for item in stated if item]
        gone = self._tracks.keys() - {item.label for item in fixtures}
        return fixtures, [(self._tracks.pop(label), Ending.GONE) for label in gone]
