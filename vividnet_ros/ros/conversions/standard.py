"""Fills the standard messages that a robot's other nodes read: detections, TF and MoveIt's collision objects.

Their packages are optional, so each function imports its own. `perception/outputs/` works out their content.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from geometry_msgs.msg import Point, Pose, Quaternion, TransformStamped, Vector3
from std_msgs.msg import Header

from vividnet_ros.expressions.names import name_of
from vividnet_ros.perception.outputs.collision_updates import Update
from vividnet_ros.perception.outputs.poses import SpatialBox
from vividnet_ros.ros.conversions.scenes import numbers_of
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SPHERE, Solid
from vividnet_ros.scene.spatial.rotations import pose_matrix, quaternion_of
from vividnet_ros.scene.spatial.shapes import mesh_of


def to_pose(matrix: Array) -> Pose:
    """Converts a 4×4 pose to a message."""
    x, y, z, w = map(float, quaternion_of(matrix[:3, :3]))
    return Pose(position=_xyz(Point, matrix[:3, 3]), orientation=Quaternion(x=x, y=y, z=z, w=w))


def from_pose(message: Pose) -> Array:
    """Converts a message with a unit quaternion to a 4×4 pose."""
    position, (x, y, z, w) = numbers_of(message.position, message.orientation)
    return pose_matrix(position, (x, y, z, w))


def to_detections_2d(header: Header, boxes: Iterable[tuple[Instance, tuple[complex, complex]]]) -> Any:
    """Returns a `Detection2DArray` of objects, each with its box's centre and sides in pixels."""
    from vision_msgs.msg import Detection2D, Detection2DArray

    message = Detection2DArray(header=header)
    for item, (centre, sides) in boxes:
        detection = Detection2D(header=header, id=str(item.track), results=[_hypothesis(item)])
        box = detection.bbox
        box.center.position.x, box.center.position.y = centre.real, centre.imag
        box.size_x, box.size_y = sides.real, sides.imag
        message.detections.append(detection)
    return message


def to_detections_3d(header: Header, boxes: Iterable[tuple[Instance, SpatialBox]]) -> Any:
    """Returns a `Detection3DArray` of objects, each with its box in the header's frame."""
    from vision_msgs.msg import Detection3D, Detection3DArray

    message = Detection3DArray(header=header)
    for item, box in boxes:
        detection = Detection3D(header=header, id=str(item.track), results=[result := _hypothesis(item)])
        detection.bbox.center = result.pose.pose = to_pose(box.pose)
        detection.bbox.size, result.pose.covariance = _xyz(Vector3, box.size), box.covariance.ravel()
        message.detections.append(detection)
    return message


def to_transforms(header: Header, poses: Mapping[str, Array]) -> Any:
    """Returns a `TFMessage` with each named frame's 4×4 pose in the header's frame."""
    from tf2_msgs.msg import TFMessage

    message = TFMessage()
    for name, pose in poses.items():
        stamped = TransformStamped(header=header, child_frame_id=name)
        stamped.transform.translation, stamped.transform.rotation = (
            _xyz(Vector3, pose[:3, 3]),
            to_pose(pose).orientation,
        )
        message.transforms.append(stamped)
    return message


def to_collision_object(update: Update, stamp: Any) -> Any:
    """Returns the `CollisionObject` for an update. Only an addition has the body's shape."""
    from moveit_msgs.msg import CollisionObject

    message = CollisionObject(id=update.id, operation=getattr(CollisionObject, update.operation.name))
    message.header.stamp = stamp
    if body := update.body:
        message.header.frame_id, message.pose, message.type.key = body.frame_id, to_pose(body.pose), body.name
        for piece in body.pieces if message.operation == CollisionObject.ADD else ():
            _add_piece(message, piece)
    return message


def bounding_radius(collision_object: Any) -> float:
    """Returns the radius of a sphere about a `CollisionObject`'s pose that holds all of its shapes."""

    def length(point: Any) -> float:
        return math.hypot(point.x, point.y, point.z)

    # A box states its sides, and every other primitive its radius last, after any height.
    radii = [
        math.hypot(*shape.dimensions, *(() if shape.type == shape.BOX else shape.dimensions[-1:] * 3)) / 2
        for shape in collision_object.primitives
    ]
    radii += [max(map(length, mesh.vertices), default=0.0) for mesh in collision_object.meshes]
    poses = (*collision_object.primitive_poses, *collision_object.mesh_poses)
    return max((radius + length(pose.position) for radius, pose in zip(radii, poses, strict=False)), default=0.0)


def _add_piece(message: Any, piece: Solid) -> None:
    from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive

    if piece.shape == HULL:
        vertices, triangles = mesh_of(piece)
        message.meshes.append(
            Mesh(
                vertices=[_xyz(Point, vertex) for vertex in vertices.tolist()],
                triangles=[MeshTriangle(vertex_indices=corners) for corners in triangles.tolist()],
            )
        )
        message.mesh_poses.append(Pose())
        return
    width, length, height = map(float, piece.size)
    kind, dimensions = {
        BOX: (SolidPrimitive.BOX, [width, length, height]),
        CYLINDER: (SolidPrimitive.CYLINDER, [height, max(width, length) / 2]),
        SPHERE: (SolidPrimitive.SPHERE, [max(width, length, height) / 2]),
    }[piece.shape]
    message.primitives.append(SolidPrimitive(type=kind, dimensions=dimensions))
    message.primitive_poses.append(to_pose(pose_matrix(piece.position, piece.orientation)))


def _hypothesis(item: Instance) -> Any:
    from vision_msgs.msg import ObjectHypothesis, ObjectHypothesisWithPose

    return ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=name_of(item), score=float(item.p)))


def _xyz(kind: Any, values: Sequence[float] | Array) -> Any:
    x, y, z = map(float, values)
    return kind(x=x, y=y, z=z)
