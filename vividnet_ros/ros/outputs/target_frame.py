"""Finds the pose of a scene's axes in the frame in which the robot wants its outputs."""

from typing import NamedTuple

import numpy as np

from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.transform_tree import pose_matrix
from vividnet_ros.perception.outputs.poses import matrix_from
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array


class PlacedScene(NamedTuple):
    """A scene in metres, with the 4×4 pose of its axes in the frame `frame_id`."""

    scene: Observation
    frame_id: str
    to_target: Array


def placed(scene: Observation, target: str, placement: Placement | None, optical: str, tf: TfPoses) -> PlacedScene:
    """Places a scene in `target`, or if that is empty in its calibration's parent frame or its own.

    `optical` is the frame of the camera's picture. Raises an error if TF is needed and cannot relate the frames.
    """
    known, pose = scene.frame_id, np.eye(4)
    if placement and placement.parent:
        known, pose = placement.parent.frame_id, matrix_from(placement.parent.pose)
    if target in ("", known):
        return PlacedScene(scene, known, pose)
    tf.require("target_frame", "Give `vividnet calibrate` the surface's pose in that frame")
    tf.catch_up()
    # A surface that depth alone has found is in no TF tree, even if some link there has its name.
    if not (placement and (placement.parent or tf.has(target, known, 0))):
        known, pose = optical, np.linalg.inv(matrix_from(scene.camera))
    motion = tf.motion(target, known, scene.stamp_ns)
    return PlacedScene(scene, target, pose_matrix(motion.position, motion.rotation) @ pose)
