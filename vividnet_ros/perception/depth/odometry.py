"""Follows a depth camera's pose by the features of key frames, whose positions in space are known."""

from statistics import median

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.perception.camera.lens import pose_at
from vividnet_ros.perception.depth.key_frame import KeyFrame, projected
from vividnet_ros.perception.depth.point_grid import PointGrid, axes_of, pose_distance, position_of
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The minimum number of features that a pose is taken from. Fewer could agree by chance.
_MIN_FEATURES = 8
# They must also span this share of the picture, which one object or a hand does not.
_MIN_SPAN = 0.12
# A feature has stayed if it moved by less than this many pixels. It is above the flow's noise.
_STAYED = 0.5
# The camera is still if this share of the features that were found have stayed. The rest may be on moving things.
_MIN_STAYED_SHARE = 0.3
# Those must together have moved by less than this many pixels, which noise explains.
_MIN_SHIFT = 0.12
# RANSAC's inlier threshold, in pixels. It allows for the parallax of one frame's unexpected motion.
_ROUGH_INLIER = 1.5
# An inlier of the final fit is within this many times the median error, or within so many pixels.
_INLIER_MEDIANS, _EXACT_INLIER = 2.5, 0.2
# A key frame serves up to this `pose_distance`. Each new one adds drift, but a far one matches less exactly.
_KEY_FRAME_REACH = 0.3
# A key frame is replaced if fewer than this share of its features still agree.
_MIN_AGREEING_SHARE = 0.35
# The most key frames that are kept. A camera that comes back to one of them loses the drift that it has gathered since.
_MAX_KEY_FRAMES = 24
# While the features are lost, a new key frame is tried once in this many frames, so that a plain table costs little.
_RETRY_FRAMES = 5


class Odometry:
    """Estimates the camera's pose from the picture. Each frame calls `follow`, then `settle` with the final pose."""

    def __init__(self) -> None:
        self._keys: list[KeyFrame] = []
        # The key frame in use, and where its features were when the pose last changed.
        self._key: KeyFrame | None = None
        self._anchors = np.zeros(0, complex)
        self._poses: tuple[Pose, ...] = ()
        self._agreeing = self._lost = 0

    def follow(self, grey: Array) -> Pose | None:
        """Returns the pose that a `feature_picture` shows, or None. For a still camera it is exactly the last one."""
        key, self._agreeing = self._key, 0
        if key is None or len(key.pixels) < _MIN_FEATURES:
            return None
        before, last = self._poses
        for guess in dict.fromkeys((_extrapolated(before, last), last)):
            found = key.find(grey, guess)
            if stayed := _count_still(key, self._anchors, found):
                self._agreeing = stayed
                return last
            if solved := _solved(key, found, guess):
                pose, self._agreeing = solved
                self._anchors = found
                return pose
        return None

    def settle(self, grey: Array, pose: Pose, grid: PointGrid | None, outline: Array) -> None:
        """Records the frame's pose, and changes the key frame if need be. `grid` is None unless the table shows."""
        self._poses = (self._poses[-1] if self._poses else pose, pose)
        self._lost = 0 if self._agreeing else self._lost + 1
        key = self._key
        if key and self._lost % _RETRY_FRAMES:
            return
        worn = key is not None and self._agreeing <= _MIN_AGREEING_SHARE * len(key.pixels)
        if key and pose_distance(key.pose, pose) < _KEY_FRAME_REACH:
            if not (worn and grid):
                return
            self._keys.remove(key)
        # The oldest has the least drift. One at the end of its reach would be left again at once.
        near = [other for other in self._keys if pose_distance(other.pose, pose) < 0.8 * _KEY_FRAME_REACH]
        if near and not self._lost:
            self._key, self._anchors = near[0], near[0].find(grey, pose)
        elif grid:
            self._key = KeyFrame.of(grey, grid, pose, outline)
            self._keys, self._anchors = [*self._keys[: _MAX_KEY_FRAMES - 1], self._key], self._key.pixels


def _extrapolated(before: Pose, last: Pose) -> Pose:
    """Returns the pose after one more step like the last."""
    if before == last:
        return last
    turn = axes_of(last) @ axes_of(before).T @ axes_of(last)
    return pose_at(2 * position_of(last) - position_of(before), Rotation.from_matrix(turn))


def _within(shifts: Array, limit: float) -> Array:
    """Marks the complex shifts that are shorter than the limit, and not NaN."""
    return np.abs(np.where(np.isnan(shifts), limit, shifts)) < limit


def _suffice(key: KeyFrame, chosen: Array) -> bool:
    """Returns whether the chosen features are too many and too widely spread to be those of one moving thing."""
    pairs = polygons.as_pairs(key.pixels[chosen])
    return len(pairs) >= _MIN_FEATURES and cv2.contourArea(cv2.convexHull(pairs)) > _MIN_SPAN * key.grey.size


def _voters(key: KeyFrame, found: Array) -> Array:
    """Marks the features that decide the motion: the background's if they suffice, or else all that were found."""
    seen = ~np.isnan(found)
    return seen & key.background if _suffice(key, seen & key.background) else seen


def _count_still(key: KeyFrame, anchors: Array, found: Array) -> int:
    """Returns how many features are where they were, or 0 unless they show that the camera has not moved."""
    shifts = found - anchors
    voters, stayed = _voters(key, shifts), _within(shifts, _STAYED)
    chosen = voters & stayed
    if chosen.sum() < _MIN_STAYED_SHARE * voters.sum():
        return 0
    if not (_suffice(key, chosen) or _suffice(key, chosen := stayed)):
        return 0
    design = np.c_[polygons.as_pairs(key.pixels[chosen]), np.ones(chosen.sum())]
    common = design @ np.linalg.solve(design.T @ design, design.T @ shifts[chosen])
    return int(stayed.sum()) if np.abs(common).mean() < _MIN_SHIFT else 0


def _solved(key: KeyFrame, found: Array, guess: Pose) -> tuple[Pose, int] | None:
    """Returns the pose that most features agree on (PnP) and how many do, or None."""
    voters = np.flatnonzero(_voters(key, found))
    if len(voters) < _MIN_FEATURES:
        return None
    points, pixels = key.points[voters], found[voters]
    _, marks = cv2.estimateAffine2D(
        polygons.as_pairs(projected(points, guess, key.lens)), polygons.as_pairs(pixels),
        ransacReprojThreshold=_ROUGH_INLIER, maxIters=200, refineIters=0,
    )  # fmt: skip
    inliers, rays, position, axes = marks.ravel() == 1, key.lens.rays(pixels), position_of(guess), axes_of(guess)
    # Gauss-Newton steps, each of which chooses the inliers again.
    for number in range(4):
        own = (points - position) @ axes
        inverse = 1 / np.maximum(own[:, 2], 1e-3)
        x, y = own[:, 0] * inverse, own[:, 1] * inverse
        ray = x + 1j * y
        if number:
            errors = np.abs(rays - ray) * key.lens.fx
            limit = _INLIER_MEDIANS * median(errors[inliers].tolist())
            inliers = errors < min(max(limit, _EXACT_INLIER), _ROUGH_INLIER)
        if not _suffice(key, voters[inliers]):
            return None
        # How each ray changes as the camera moves along its own axes, and turns about them.
        jacobian = np.array((-inverse, -1j * inverse, ray * inverse, ray * y + 1j, -ray * x - 1, -1j * ray))
        weighted = jacobian.conj() * inliers
        step = np.linalg.solve((weighted @ jacobian.T).real + 1e-9 * np.eye(6), (weighted @ (rays - ray)).real)
        position, axes = position + axes @ step[:3], axes @ cv2.Rodrigues(step[3:])[0]
    pose = pose_at(position, Rotation.from_matrix(axes))
    agreeing = _within(projected(key.points, pose, key.lens) - found, _ROUGH_INLIER)
    return (pose, int(agreeing.sum())) if pose.z > 0 else None
