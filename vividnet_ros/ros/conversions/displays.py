"""A scene in metres as the standard messages that RViz, Foxglove and planners read."""

from collections.abc import Iterator
from typing import Any

from geometry_msgs.msg import Point, Pose, PoseArray, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.conversions.scenes import fill_pose, to_time
from vividnet_ros.scene.fixtures import is_belt
from vividnet_ros.scene.model import METRES, Instance, Observation, Sighting
from vividnet_ros.scene.planar import geometry

_SOLIDS = {"square": Marker.CUBE, "circle": Marker.CYLINDER}
# In pixels of the camera's picture.
_LINE, _TEXT = 2.0, 14.0
# An arrow shows where a thing would be after this time, if that is this share of its size away.
_ARROW_S, _MOVING = 0.5, 0.2


def _header(scene: Observation) -> Header:
    if scene.unit != METRES:
        raise VividNetError("poses and markers are in metres, and this scene is not")
    return Header(stamp=to_time(scene.stamp_ns), frame_id=scene.frame_id)


def to_poses(scene: Observation) -> PoseArray:
    """One for each of its objects, in their order."""
    return PoseArray(header=_header(scene), poses=[fill_pose(Pose(), item) for item in scene.objects])


def to_markers(scene: Observation) -> MarkerArray:
    header = _header(scene)
    markers = [marker for item in scene.objects for marker in _markers(item, scene.pixel)]
    for number, marker in enumerate(markers, 1):
        marker.header, marker.id = header, number
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def _point(place: complex, z: float) -> Point:
    return Point(x=place.real, y=place.imag, z=z)


def _markers(item: Instance, pixel: float) -> Iterator[Any]:
    top, line, white = item.attributes.get("depth", 0.0), _LINE * pixel, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    for leaf in item.leaves():
        red, green, blue = map(float, leaf.colour)
        colour = ColorRGBA(r=red, g=green, b=blue, a=1.0 if leaf.sighting is Sighting.MEASURED else 0.4)
        if leaf.symbol in _SOLIDS and not (leaf.stroke or is_belt(leaf)):
            size = Vector3(x=float(leaf.width), y=float(leaf.height), z=max(top, line))
            solid = Marker(
                ns="shapes", type=_SOLIDS[leaf.symbol], scale=size, color=colour, pose=fill_pose(Pose(), leaf)
            )
            solid.pose.position.z = size.z / 2
            yield solid
            continue
        for rim in geometry.rims(leaf):
            points = [_point(corner, top) for corner in (*rim.tolist(), complex(rim[0]))]
            yield Marker(ns="shapes", type=Marker.LINE_STRIP, scale=Vector3(x=line), color=colour, points=points)
    above, text = Pose(position=_point(item.centre, top + 2 * _TEXT * pixel)), item.label or item.symbol
    yield Marker(
        ns="names", type=Marker.TEXT_VIEW_FACING, pose=above, scale=Vector3(z=_TEXT * pixel), color=white, text=text
    )
    if abs(step := item.velocity * _ARROW_S) > _MOVING * item.size:
        ends = [_point(item.centre + own, top + line) for own in (0, step)]
        yield Marker(ns="velocities", type=Marker.ARROW, scale=Vector3(x=line, y=3 * line), color=white, points=ends)
