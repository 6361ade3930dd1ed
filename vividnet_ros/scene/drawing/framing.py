"""Chooses the viewpoint from which a scene of solids is drawn, and the piece of the surface that is shown under it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import METRES, Instance, Observation, Pinhole, Pose
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import UNIT_BOX
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# The lens for a scene that has none. It is a little longer than a depth camera's, so that boxes look less skewed.
_DEFAULT_LENS = Pinhole(640, 480, 700.0, 700.0, 319.5, 239.5)
# An overview looks down by this angle, and is turned by the second, so that it shows three faces of a box.
_ELEVATION, _HEADING = math.radians(30), math.radians(25)
# The share of an overview's width or height that its objects may fill. The rest is room for names and shadows.
_FILLED_SHARE = 0.8
# The grid has at least this many cells along its longer side, and fewer than ten times as many.
_MIN_CELLS = 3


def has_solids(observation: Observation) -> bool:
    """Whether the scene was read as solids, or holds one."""
    return observation.lens is not None or any(leaf.solid for leaf in observation.leaves())


def own_viewpoint(observation: Observation) -> Viewpoint | None:
    """Returns the viewpoint of the camera that read the scene as solids, if there was one."""
    lens = observation.lens
    return Viewpoint(observation.camera, lens) if lens and observation.unit == METRES and observation.camera.z else None


def up_of(observation: Observation) -> int:
    """Returns the sign of z above the surface."""
    if own := own_viewpoint(observation):
        return 1 if own.pose.z > 0 else -1
    return 1 if sum(leaf.solid.position[2] for leaf in observation.leaves() if leaf.solid) >= 0 else -1


def on_surface(points: Array) -> Array:
    """Converts (…,) complex points to (…, 3) points with z = 0."""
    return np.stack((points.real, points.imag, np.zeros(points.shape)), axis=-1)


def bounding_corners(leaves: Sequence[Instance]) -> Array:
    """Returns (N, 3) points that span the primitives: the corners of a solid's box, or of a flat outline."""
    corners = [
        UNIT_BOX * solid.size @ matrix_of(solid.orientation).T + solid.position
        if (solid := leaf.solid)
        else on_surface(geometry.outline(leaf))
        for leaf in leaves
    ]
    return np.concatenate(corners) if corners else UNIT_BOX * (1, 1, 0)


def viewpoints(observations: Sequence[Observation], camera: Pose | None = None) -> list[Viewpoint]:
    """Returns the viewpoint from which to draw each observation.

    That is its own camera's. Observations that have none share an overview of all their objects. A `camera` with a z, a
    roll or a pitch is an optical frame, and takes the place of either. A planar one gives the own camera another x, y
    and angle at the same height and tilt, and turns the overview round its objects.
    """
    if camera and (camera.z or camera.roll or camera.pitch):
        return [Viewpoint(camera, observation.lens or _DEFAULT_LENS) for observation in observations]
    own = [own_viewpoint(observation) for observation in observations]
    if camera:
        own = [v and replace(v, pose=replace(v.pose, x=camera.x, y=camera.y, angle=camera.angle)) for v in own]
    overview = _overview(_unseen(observations), camera.angle if camera else 0.0)
    return [viewpoint or overview for viewpoint in own]


def grids(observations: Sequence[Observation]) -> list[Array]:
    """Returns the grid to draw on each observation's surface, as (N, 2) complex ends of lines.

    It covers the camera's view. Observations that have no camera share one, around all their objects. The cells' side
    is a power of ten. The first two lines are opposite edges of the grid, and run the same way.
    """
    corners = bounding_corners(_unseen(observations).leaves())
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = 0.3 * (high - low).max() * (1 + 1j)
    shared = _grid(np.array([complex(*low[:2]) - margin, complex(*high[:2]) + margin]))
    return [_grid(np.array(scene.view)) if scene.view and own_viewpoint(scene) else shared for scene in observations]


def _unseen(observations: Sequence[Observation]) -> Observation:
    """Returns one scene with the objects of all the observations that have no camera, or that have no view."""
    lacking = (scene for scene in observations if not (scene.view and own_viewpoint(scene)))
    return Observation(tuple(item for scene in lacking for item in scene.objects))


def _overview(scene: Observation, turn: float) -> Viewpoint:
    """Returns an oblique viewpoint that shows all the objects, and the surface beneath them."""
    up, lens, corners = up_of(scene), _DEFAULT_LENS, bounding_corners(scene.leaves())
    corners = np.concatenate((corners, corners * (1, 1, 0)))
    pose = Pose(angle=turn + up * _HEADING, roll=-up * math.pi / 2 - _ELEVATION)
    axes = Viewpoint(pose, lens).axes
    own = corners @ axes
    middle = (own.min(axis=0) + own.max(axis=0)) / 2
    slopes = _FILLED_SHARE / 2 * np.array([lens.width / lens.fx, lens.height / lens.fy])
    distance = ((np.abs(own - middle)[:, :2] / slopes).max(axis=1) - (own - middle)[:, 2]).max()
    x, y, z = (axes @ (middle - (0, 0, distance))).tolist()
    return Viewpoint(replace(pose, x=x, y=y, z=z), lens)


def _grid(extent: Array) -> Array:
    step = 10.0 ** math.floor(math.log10(max(np.ptp(extent.real), np.ptp(extent.imag), 1e-9) / _MIN_CELLS))
    x, y = (
        step * np.arange(math.floor(values.min() / step), math.floor(values.max() / step) + 2.0)
        for values in (extent.real, extent.imag)
    )
    return np.concatenate((np.roll(x, 1)[:, None] + 1j * y[[0, -1]], x[[0, -1]] + 1j * y[:, None]))
