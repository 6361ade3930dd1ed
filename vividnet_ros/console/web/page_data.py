"""Converts scenes and predictions to the JSON that the page draws."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from vividnet_ros.scene.codec import observation_to_json
from vividnet_ros.scene.drawing import framing, render
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT, Contact, Trajectory
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import HULL
from vividnet_ros.scene.spatial.shapes import mesh_of
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# The maximum scenes, rendered frames or contacts in one reply. It bounds the reply's size, and still animates ten
# seconds at 15 frames a second.
MAX_SCENES = 150
Item = TypeVar("Item")


def data_url(picture: bytes, kind: str) -> str:
    """Returns an encoded picture as a data URL. `kind` is "jpeg", "png" or "webp"."""
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def thinned(items: Sequence[Item]) -> list[Item]:
    """Returns at most `MAX_SCENES` evenly spaced items, including the first and the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(len(items), MAX_SCENES))]


def scene(observation: Observation) -> dict[str, Any]:
    """Returns an observation with what the page needs to draw it.

    `shapes` has each primitive's SVG path, in the primitive's own frame and in the order of `Observation.leaves`. `box`
    is the area to show, as (x, y, width, height), and `light` asks for a light background. A scene of solids also has
    `space`, and its `box` is in the pixels of that viewpoint.
    """
    return film([observation])[0]


def film(observations: Sequence[Observation]) -> list[dict[str, Any]]:
    """Returns a sequence of observations as scenes, thinned to at most `MAX_SCENES`."""
    shown = thinned(observations)
    scenes = list(map(_from_above, shown, render.extents(shown)))
    if spatial := {index: observation for index, observation in enumerate(shown) if framing.has_solids(observation)}:
        solids = list(spatial.values())
        grids, leaves = framing.grids(solids), [leaf for observation in solids for leaf in observation.leaves()]
        places = [leaf.solid.position for leaf in leaves if leaf.solid] or framing.on_surface(grids[0].ravel())
        # Unlike the middle of their bounding box, the median is not drawn away by a stray object.
        centre = np.median(places, axis=0)
        for index, viewpoint, grid in zip(spatial, framing.viewpoints(solids), grids, strict=True):
            scenes[index] |= _in_perspective(shown[index], viewpoint, grid, centre)
    return scenes


def _from_above(observation: Observation, extent: Array) -> dict[str, Any]:
    leaves = observation.leaves()
    return {
        "observation": observation_to_json(observation),
        "shapes": ["" if leaf.solid else _path(replace(leaf, x=0.0, y=0.0, angle=0.0)) for leaf in leaves],
        "box": [extent.real.min(), extent.imag.min(), np.ptp(extent.real), np.ptp(extent.imag)],
        "y_up": observation.y_up,
        "light": render.needs_light_table(leaves),
    }


def _in_perspective(observation: Observation, viewpoint: Viewpoint, grid: Array, centre: Array) -> dict[str, Any]:
    """Returns what differs for a scene of solids. `centre` is the point to turn it round, and `up` the sign of z."""
    leaves, lens = observation.leaves(), viewpoint.lens
    space = {
        "position": viewpoint.position.tolist(),
        "axes": viewpoint.axes.T.tolist(),
        "lens": lens._asdict(),
        "centre": centre.tolist(),
        "up": framing.up_of(observation),
        "grid": np.stack((grid.real, grid.imag), axis=-1).tolist(),
        "triangles": [
            mesh_of(leaf.solid).triangles.tolist() if leaf.solid and leaf.solid.shape == HULL else [] for leaf in leaves
        ],
    }
    return {"space": space, "box": [-0.5, -0.5, lens.width, lens.height], "light": False}


def future(observations: Sequence[Observation], contacts: Sequence[Contact]) -> dict[str, Any]:
    """Returns the motion in a sequence of observations: the times, every track's pose at each, and contact points.

    A pose is x, y, angle, and the radius of the circle that holds the true position with 90% probability. A solid's
    position and orientation follow.
    """
    shown = thinned(observations)
    return {
        "times": [observation.time for observation in shown],
        "poses": [{item.track: _pose(item) for item in observation.walk()} for observation in shown],
        "contacts": [[contact.x, contact.y] for contact in contacts][:MAX_SCENES],
        "contact_count": len(contacts),
    }


def prediction(trajectory: Trajectory) -> dict[str, Any]:
    """Returns the `future` of a trajectory's first candidate, including its starting scene."""
    return future([trajectory.start, *trajectory.observations()], trajectory.contacts.of(0))


def _pose(item: Instance) -> list[float]:
    in_space = (*item.solid.position, *item.solid.orientation) if item.solid else ()
    values = (item.x, item.y, item.angle, SIGMAS_FOR_90_PERCENT * item.position_sigma, *in_space)
    return [round(value, 4) for value in values]


def _path(leaf: Instance) -> str:
    """Returns a primitive's outlines as an SVG path."""
    rims = geometry.rims(leaf)
    return "".join("M" + " ".join(f"{p.real:.4g},{p.imag:.4g}" for p in rim.tolist()) + "Z" for rim in rims)
