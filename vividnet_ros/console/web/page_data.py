"""Scenes and futures, in the form that the page draws."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from vividnet_ros.scene.codec import observation_to_json
from vividnet_ros.scene.drawing import render
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT, Contact, Trajectory
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array

# A longer film is thinned to so many scenes.
MAX_SCENES = 150
Item = TypeVar("Item")


def data_url(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def thinned(items: Sequence[Item]) -> list[Item]:
    """Evenly, with the first and the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(len(items), MAX_SCENES))]


def scene(observation: Observation, extent: Array | None = None) -> dict[str, Any]:
    """`shapes` has each primitive's SVG path, in its own frame, in the order of `Observation.leaves`."""
    extent = render.extents([observation])[0] if extent is None else extent
    return {
        "observation": observation_to_json(observation),
        "shapes": [_path(replace(leaf, x=0.0, y=0.0, angle=0.0)) for leaf in observation.leaves()],
        "box": [extent.real.min(), extent.imag.min(), np.ptp(extent.real), np.ptp(extent.imag)],
        "y_up": observation.y_up,
        "light": render.needs_light_table(observation.leaves()),
    }


def film(observations: Sequence[Observation]) -> list[dict[str, Any]]:
    shown = thinned(observations)
    return list(map(scene, shown, render.extents(shown)))


def future(observations: Sequence[Observation], contacts: Iterable[Contact] = ()) -> dict[str, Any]:
    """At each time, every track's x, y, angle, and the radius that holds it nine times in ten."""
    shown = thinned(observations)
    return {
        "times": [own.time for own in shown],
        "poses": [{item.track: _pose(item) for item in own.walk()} for own in shown],
        "contacts": [[own.x, own.y] for own in contacts][:MAX_SCENES],
    }


def prediction(ahead: Trajectory) -> dict[str, Any]:
    """Its future, from the start on."""
    return future([ahead.start, *ahead.observations()], ahead.contacts.of(0))


def _pose(item: Instance) -> list[float]:
    return [round(value, 4) for value in (item.x, item.y, item.angle, SIGMAS_FOR_90_PERCENT * item.position_sigma)]


def _path(leaf: Instance) -> str:
    rims = geometry.rims(leaf)
    return "".join("M" + " ".join(f"{p.real:.4g},{p.imag:.4g}" for p in rim.tolist()) + "Z" for rim in rims)
