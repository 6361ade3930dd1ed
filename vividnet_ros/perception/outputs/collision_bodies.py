"""Turns a scene's objects and its table into bodies of convex pieces, which a motion planner keeps clear of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from vividnet_ros.expressions.names import name_of
from vividnet_ros.perception.outputs.poses import pose_of, up_in
from vividnet_ros.scene.marks import unmarked_leaves
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE
from vividnet_ros.scene.solid import BOX, Solid
from vividnet_ros.scene.spatial.convex_pieces import pieces_of, prism, prisms_of
from vividnet_ros.scene.spatial.rotations import from_angles, pose_matrix, quaternion_of
from vividnet_ros.scene.spatial.shapes import vertices_of

# The thickness in metres of a flat object whose height is unknown.
_MIN_HEIGHT = 0.001
# The table's top lies this far below the surface, in metres, so that what stands on it is not in collision with it.
_TABLE_GAP = 0.003
# The table's thickness in metres. A planner that checks a path at steps could pass through a thinner one.
_TABLE_THICKNESS = 0.05
# The directions along which two pieces' extents are compared.
_DIRECTIONS = np.array([np.divide(way, np.linalg.norm(way)) for way in product((-1, 0, 1), repeat=3) if any(way)]).T


@dataclass(frozen=True, eq=False)
class Body:
    """An obstacle called `name`, with its 4×4 `pose` in `frame_id`, and its `pieces` in its own frame."""

    name: str
    frame_id: str
    pose: Array
    pieces: Sequence[Solid]

    @cached_property
    def _vertices(self) -> list[Array]:
        return [np.column_stack((points, np.ones(len(points)))) for points in map(vertices_of, self.pieces)]

    def extents(self, pose: Array) -> Array:
        """Returns how far each piece would reach along each of some directions, with the body at this pose."""
        return np.array([(points @ pose[:3].T @ _DIRECTIONS).max(axis=0) for points in self._vertices])


def object_body(item: Instance, scene: Observation, frame_id: str, to_target: Array) -> Body:
    """Returns an object's body in `frame_id`, in which its scene has the pose `to_target`. A vessel is hollow."""
    up, depth = up_in(scene), item.attributes.get("depth", 0.0)
    pieces = [piece for leaf in unmarked_leaves(item) for piece in _pieces_of(leaf, up, depth)]
    return _body(name_of(item), pose_of(item, up), pieces, frame_id, to_target)


def table_body(scene: Observation, frame_id: str, to_target: Array) -> Body:
    """Returns a slab under the scene's view, which with depth is the table's outline."""
    up, corners = up_in(scene), cv2.convexHull(polygons.as_pairs(np.array(scene.view))).reshape(-1, 2) @ (1, 1j)
    slab = prism(corners, -up * (_TABLE_GAP + _TABLE_THICKNESS), -up * _TABLE_GAP)
    return _body("table", pose_matrix(slab.position, slab.orientation), [slab], frame_id, to_target)


def _pieces_of(leaf: Instance, up: float, whole_depth: float) -> list[Solid]:
    if leaf.solid:
        return pieces_of(leaf, up)
    height = max(leaf.attributes.get("depth") or whole_depth, _MIN_HEIGHT)
    if leaf.symbol == SQUARE.symbol and not leaf.stroke:
        centre = leaf.x, leaf.y, up * height / 2
        return [Solid(BOX, centre, from_angles(0, 0, leaf.angle), (leaf.width, leaf.height, height))]
    return prisms_of(leaf, 0.0, up * height)


def _body(name: str, pose: Array, pieces: Sequence[Solid], frame_id: str, to_target: Array) -> Body:
    """Returns a body from its pose and its pieces in the scene's frame."""
    to_own, placed = np.linalg.inv(pose), []
    for piece in pieces:
        own = to_own @ pose_matrix(piece.position, piece.orientation)
        x, y, z = own[:3, 3].tolist()
        placed.append(replace(piece, position=(x, y, z), orientation=quaternion_of(own[:3, :3])))
    return Body(name, frame_id, to_target @ pose, placed)
