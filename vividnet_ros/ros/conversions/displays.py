"""Converts a scene in metres to the standard messages that RViz, Foxglove and planners read."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseArray, Quaternion, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.names import name_of
from vividnet_ros.ros.conversions import standard
from vividnet_ros.ros.conversions.scenes import fill_pose, to_time
from vividnet_ros.scene.fixtures import is_belt
from vividnet_ros.scene.model import METRES, Instance, Observation, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SPHERE, Solid
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.shapes import extent_along, mesh_of
from vividnet_ros.scene.spelling import without_accents

# The marker of each solid.
_SOLID_TYPES = {BOX: Marker.CUBE, CYLINDER: Marker.CYLINDER, SPHERE: Marker.SPHERE, HULL: Marker.TRIANGLE_LIST}
# The flat primitives that have a filled marker. All others are drawn as outlines.
_FLAT_TYPES = {"square": Marker.CUBE, "circle": Marker.CYLINDER}
# The sizes of lines and labels. They are in pixels of the camera's picture, so they suit a scene of any scale.
_LINE_WIDTH, _TEXT_HEIGHT = 2.0, 14.0
# The width of a space, as a share of the text's height. RViz's own suits text a metre high, whatever the text's height.
_SPACE_WIDTH = 0.5
# A velocity arrow ends where the object would be after this time. Longer arrows would cross much of the scene.
_ARROW_S = 0.5
# An arrow shorter than this share of the object's size is left out, so that noise draws none on objects at rest.
_MIN_ARROW_SHARE = 0.2


def _header(scene: Observation) -> Header:
    if scene.unit != METRES:
        raise VividNetError("poses and markers are in metres, and this scene is not")
    return Header(stamp=to_time(scene.stamp_ns), frame_id=scene.frame_id)


def to_poses(scene: Observation) -> PoseArray:
    """Returns the pose of each of the scene's objects, in their order. A solid's is its centre's, in space."""
    return PoseArray(header=_header(scene), poses=list(map(_pose_of, scene.objects)))


def to_markers(scene: Observation) -> MarkerArray:
    """Returns markers for every object's shape, name and velocity, after one that deletes the previous markers."""
    header = _header(scene)
    markers = [marker for item in scene.objects for marker in _markers(item, scene.pixel)]
    for number, marker in enumerate(markers, 1):
        marker.header, marker.id = header, number
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def moved(message: PoseArray | MarkerArray, frame_id: str, to_target: Array) -> PoseArray | MarkerArray:
    """Changes a scene's poses or markers to another frame, in which the scene has the 4×4 pose `to_target`."""

    def in_target(pose: Pose) -> Pose:
        return standard.to_pose(to_target @ standard.from_pose(pose))

    if isinstance(message, PoseArray):
        message.header.frame_id, message.poses = frame_id, list(map(in_target, message.poses))
    else:
        for marker in message.markers:
            marker.header.frame_id, marker.pose = frame_id, in_target(marker.pose)
    return message


def _point(place: complex, z: float) -> Point:
    return Point(x=place.real, y=place.imag, z=z)


def _point_at(place: Iterable[float]) -> Point:
    x, y, z = map(float, place)
    return Point(x=x, y=y, z=z)


def _ascii(text: str) -> str:
    """Drops accents, and puts ? for other characters outside ASCII. RViz looks up each byte of a text in its font."""
    return without_accents(text).encode("ascii", "replace").decode()


def _pose_of(item: Instance) -> Pose:
    if not item.solid:
        return fill_pose(Pose(), item)
    x, y, z, w = map(float, item.solid.orientation)
    return Pose(position=_point_at(item.solid.position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def _markers(item: Instance, pixel: float) -> Iterator[Any]:
    """Yields one object's markers. `pixel` is the size of a camera pixel in metres."""
    top, line, white = item.attributes.get("depth", 0.0), _LINE_WIDTH * pixel, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    for leaf in item.leaves():
        red, green, blue = map(float, leaf.colour)
        colour = ColorRGBA(r=red, g=green, b=blue, a=1.0 if leaf.sighting is Sighting.MEASURED else 0.4)
        yield from [_solid_marker(leaf, leaf.solid, colour)] if leaf.solid else _flat_markers(leaf, colour, top, line)
    above, arrow = _point(item.centre, top + 2 * _TEXT_HEIGHT * pixel), []
    if solid := item.solid:
        (x, y, z), centre, step = solid.position, np.array(solid.position), _ARROW_S * np.array(solid.velocity)
        above = _point(complex(x, y), math.copysign(heights_of(solid)[1] + _TEXT_HEIGHT * pixel, z))
        if (length := math.hypot(*step)) > _MIN_ARROW_SHARE * item.size:
            # It starts where the solid ends, which would otherwise hide it.
            start = centre + step / length * (extent_along(solid, step / length)[1] - centre @ step / length)
            arrow = [_point_at(start), _point_at(start + step)]
    elif abs(shift := item.velocity * _ARROW_S) > _MIN_ARROW_SHARE * item.size:
        arrow = [_point(item.centre + offset, top + line) for offset in (0, shift)]
    yield Marker(
        ns="names",
        type=Marker.TEXT_VIEW_FACING,
        pose=Pose(position=above),
        scale=Vector3(x=_SPACE_WIDTH * _TEXT_HEIGHT * pixel, z=_TEXT_HEIGHT * pixel),
        color=white,
        text=_ascii(item.label or name_of(item)),
    )
    if arrow:
        yield Marker(ns="velocities", type=Marker.ARROW, scale=Vector3(x=line, y=3 * line), color=white, points=arrow)


def _solid_marker(leaf: Instance, solid: Solid, colour: ColorRGBA) -> Marker:
    """Returns a solid's marker. RViz lights a hull's triangles by their winding, so they run anticlockwise."""
    is_hull = solid.shape == HULL
    x, y, z = map(float, (1, 1, 1) if is_hull else solid.size)
    kind, scale = _SOLID_TYPES[solid.shape], Vector3(x=x, y=y, z=z)
    marker = Marker(ns="shapes", type=kind, pose=_pose_of(leaf), scale=scale, color=colour)
    if is_hull:
        corners = [_point_at(vertex) for vertex in np.multiply(solid.vertices, solid.size).tolist()]
        marker.points = [corners[index] for index in mesh_of(solid).triangles.ravel().tolist()]
    return marker


def _flat_markers(leaf: Instance, colour: ColorRGBA, top: float, line: float) -> Iterator[Marker]:
    """Yields a flat primitive as a body of the height `top`, or else its outlines at that height."""
    if leaf.symbol in _FLAT_TYPES and not (leaf.stroke or is_belt(leaf)):
        size = Vector3(x=float(leaf.width), y=float(leaf.height), z=max(top, line))
        body = Marker(ns="shapes", type=_FLAT_TYPES[leaf.symbol], scale=size, color=colour, pose=_pose_of(leaf))
        body.pose.position.z = size.z / 2
        yield body
        return
    for rim in geometry.rims(leaf):
        points = [_point(corner, top) for corner in (*rim.tolist(), complex(rim[0]))]
        yield Marker(ns="shapes", type=Marker.LINE_STRIP, scale=Vector3(x=line), color=colour, points=points)
