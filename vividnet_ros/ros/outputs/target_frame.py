"""Finds the pose of a scene's axes in the frame in which the robot wants its outputs."""

from typing import NamedTuple

import numpy as np

from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.outputs.poses import matrix_from
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array


class PlacedScene(NamedTuple):
    """A scene in metres, with the 4×4 pose of its axes in the frame `frame_id`."""

    scene: Observation
    frame_id: str
    to_target: Array


def placed(
    scene: Observation, target: str, placement: Placement | None, on_robot: bool, optical: str, tf: TfPoses
) -> PlacedScene:
    """Places a scene in `target`, or if that is empty in the nearest frame that the robot has.

    `on_robot` says that the placement comes from TF or a pose topic, and `optical` is the frame of the camera's
    picture. Raises an error if TF is needed and cannot relate the frames.
    """
    in_camera = np.linalg.inv(matrix_from(scene.camera))
    if placement and placement.parent:
        known, pose = placement.parent.frame_id, matrix_from(placement.parent.pose)
    elif placement and on_robot:
        # Depth lays the scene's axes on the table that it measures, which may be a little off the stated plane.
        known, pose = scene.frame_id, matrix_from(placement.pose) @ in_camera
    elif not optical or (placement and target and (target == scene.frame_id or _has(tf, target, scene.frame_id))):
        known, pose = scene.frame_id, np.eye(4)
    else:
        # A surface that depth alone has found is in no TF tree, even if some link there has its name.
        known, pose = optical, in_camera
    if target in ("", known):
        return PlacedScene(scene, known, pose)
    _listen(tf)
    return PlacedScene(scene, target, tf.pose(target, known, scene.stamp_ns) @ pose)


def _has(tf: TfPoses, target: str, source: str) -> bool:
    _listen(tf)
    return tf.has(target, source, 0)


def _listen(tf: TfPoses) -> None:
    tf.require("target_frame", "Give `vividnet calibrate` the surface's pose in that frame")
    tf.catch_up()
