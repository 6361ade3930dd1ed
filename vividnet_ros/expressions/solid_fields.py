"""The fields of solids that a query may read, such as `z` and `top`, for many of a table's items at once."""

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SHAPES
from vividnet_ros.scene.solid import CYLINDER, HULL, SPHERE
from vividnet_ros.scene.solid_columns import SHAPE_COLUMN, VECTOR_COLUMNS, VERTICES_COLUMN
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.rotations import matrix_of

# The fields that are one of a solid's columns.
_STORED = {
    "z": VECTOR_COLUMNS["position"][2],
    "vz": VECTOR_COLUMNS["velocity"][2],
    **dict(zip(("size_x", "size_y", "size_z"), VECTOR_COLUMNS["size"], strict=True)),
}
# All the fields. They are not reserved, since users of the first release may have taught adjectives of these names.
SOLID_FIELDS = (*_STORED, "top", "bottom", "roll", "pitch", "shape")
# A solid whose own x is this near to vertical, in radians, has no roll that differs from a turn about z.
_GIMBAL_LOCK = 1e-6


def is_solid(table: ColumnTable, items: Array) -> Array:
    """Returns a mask of the items that have a solid."""
    return table[SHAPE_COLUMN][items] != "" if table.has_solids else np.zeros(len(items), bool)


def has_shape(table: ColumnTable, shape: str) -> Array:
    """Returns a mask of the table's primitives of this shape. A taught object is called by its symbol alone."""
    found = table[SHAPE_COLUMN] == shape if table.has_solids else np.zeros(table.starts[-1], bool)
    found[found] = [symbol in SHAPES for symbol in table["symbol"][found]]
    return found


def roll_and_pitch(vertical: Array) -> tuple[Array, Array]:
    """Returns ROS's roll and pitch, from the last row of a rotation matrix or from (3, N) such rows."""
    x, y, z = vertical
    level = np.hypot(y, z)
    return np.where(level < _GIMBAL_LOCK, 0.0, np.arctan2(y, z)) + 0.0, np.arctan2(-x, level) + 0.0


def heights(table: ColumnTable, items: Array) -> tuple[Array, Array]:
    """Returns the heights above the surface of the items' bottoms and tops, as `contact.heights` does for one."""
    bottoms, tops = np.zeros(len(items)), np.nan_to_num(table[".depth"][items])
    solid = is_solid(table, items)
    if solid.any():
        bottoms[solid], tops[solid] = _solid_heights(table, items[solid])
    # The next item is a part of this one if its parent is this one.
    next_parents = np.append(table["parent"][1:], -1)[items]
    composite = next_parents == items - np.array(table.starts)[table.frame_of[items]]
    for row in np.flatnonzero(composite & ~solid).tolist():
        deadline.left()
        bottoms[row], tops[row] = contact.heights(table.instance(items[row]))
    return bottoms, tops


def solid_field(table: ColumnTable, name: str, items: Array) -> Array:
    """Returns one of the `SOLID_FIELDS` of each item. A flat item has a top and a bottom, and else NaN or None."""
    if name in ("bottom", "top"):
        return heights(table, items)[name == "top"]
    values = np.full(len(items), None, object) if name == "shape" else np.full(len(items), np.nan)
    if (solid := is_solid(table, items)).any():
        if name in ("roll", "pitch"):
            values[solid] = roll_and_pitch(_vertical(table, items[solid]))[name == "pitch"]
        else:
            values[solid] = table[_STORED.get(name, SHAPE_COLUMN)][items[solid]]
    return values


def _vectors(table: ColumnTable, field: str, items: Array) -> Array:
    """Returns a vector of each item's solid, as (components, N)."""
    return np.array([table[name][items] for name in VECTOR_COLUMNS[field]])


def _vertical(table: ColumnTable, items: Array) -> Array:
    """Returns the (3, N) direction of z in each solid's own axes. A rounded quaternion is first scaled to length 1."""
    quaternions = _vectors(table, "orientation", items)
    return matrix_of(tuple(quaternions / np.linalg.norm(quaternions, axis=0)))[2]  # type: ignore[no-any-return]


def _solid_heights(table: ColumnTable, items: Array) -> tuple[Array, Array]:
    shapes, size, z = table[SHAPE_COLUMN][items], _vectors(table, "size", items), table[_STORED["z"]][items]
    # How far up each of a solid's own sides reaches. Heights are positive, even where z points into the surface.
    rises = _vertical(table, items) * size * np.copysign(1, z)
    a, b, c = np.abs(rises) / 2
    above = np.select((shapes == SPHERE, shapes == CYLINDER), (size[0] / 2, np.hypot(a, b) + c), a + b + c)
    below, vertices = -above, table[VERTICES_COLUMN][items]
    # A tracked hull has the same vertices in every frame, and a block gives them as one object.
    hulls: dict[int, list[int]] = {}
    for row in np.flatnonzero(shapes == HULL).tolist():
        hulls.setdefault(id(vertices[row]), []).append(row)
    for rows in hulls.values():
        along = np.array(vertices[rows[0]]) @ rises[:, rows]
        below[rows], above[rows] = along.min(axis=0), along.max(axis=0)
    return np.abs(z) + below, np.abs(z) + above
