"""Converts a scene in metres to the standard messages that RViz, Foxglove and planners read."""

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
from vividnet_ros.scene.spelling import without_accents

# The primitives that have a solid marker. All others are drawn as outlines.
_SOLIDS = {"square": Marker.CUBE, "circle": Marker.CYLINDER}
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
    """Returns the pose of each of the scene's objects, in their order."""
    return PoseArray(header=_header(scene), poses=[fill_pose(Pose(), item) for item in scene.objects])


def to_markers(scene: Observation) -> MarkerArray:
    """Returns markers for every object's shape, name and velocity, after one that deletes the previous markers."""
    header = _header(scene)
    markers = [marker for item in scene.objects for marker in _markers(item, scene.pixel)]
    for number, marker in enumerate(markers, 1):
        marker.header, marker.id = header, number
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def _point(place: complex, z: float) -> Point:
    return Point(x=place.real, y=place.imag, z=z)


def _ascii(text: str) -> str:
    """Drops accents, and puts ? for other characters outside ASCII. RViz looks up each byte of a text in its font."""
    return without_accents(text).encode("ascii", "replace").decode()


def _markers(item: Instance, pixel: float) -> Iterator[Any]:
    """Yields one object's markers. `pixel` is the size of a camera pixel in metres."""
    top, line, white = item.attributes.get("depth", 0.0), _LINE_WIDTH * pixel, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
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
    above, text = Pose(position=_point(item.centre, top + 2 * _TEXT_HEIGHT * pixel)), item.label or item.symbol
    yield Marker(
        ns="names",
        type=Marker.TEXT_VIEW_FACING,
        pose=above,
        scale=Vector3(x=_SPACE_WIDTH * _TEXT_HEIGHT * pixel, z=_TEXT_HEIGHT * pixel),
        color=white,
        text=_ascii(text),
    )
    if abs(step := item.velocity * _ARROW_S) > _MIN_ARROW_SHARE * item.size:
        ends = [_point(item.centre + offset, top + line) for offset in (0, step)]
        yield Marker(ns="velocities", type=Marker.ARROW, scale=Vector3(x=line, y=3 * line), color=white, points=ends)
