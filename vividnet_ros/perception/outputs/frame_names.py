"""Gives each named object a TF frame's name, such as mug or mug_2.

A name is used again once its track has ended. A TF listener never forgets a frame, so a new name for each track would
fill the memory of every node on a robot that watches a conveyor.
"""

import re
from collections.abc import Collection
from itertools import count

from vividnet_ros.perception.outputs.poses import is_named, reported
from vividnet_ros.scene.model import Observation


class FrameNames:
    """The names of all cameras' objects. Those in `reserved` are given to none."""

    def __init__(self, reserved: Collection[str]) -> None:
        self._reserved = set(reserved)
        # For each camera, the name of each track and symbol.
        self._names: dict[str, dict[tuple[int, str], str]] = {}

    def of(self, scene: Observation) -> dict[int, str]:
        """Returns the name of each named object in a camera's newest scene, by track. A track keeps its name."""
        keys = [(item.track, item.symbol) for item in reported(scene) if is_named(item)]
        before = self._names.get(scene.source, {})
        names = self._names[scene.source] = {key: before[key] for key in keys if key in before}
        for key in (key for key in keys if key not in names):
            taken = self._reserved.union(*(of_camera.values() for of_camera in self._names.values()))
            stem = re.sub(r"\W+", "_", key[1])
            choices = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            names[key] = next(name for name in choices if name not in taken)
        return {track: name for (track, _), name in names.items()}
