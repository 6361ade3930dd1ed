"""Estimates the camera's motion (4.16) from the texture of the table between the objects."""

import cmath
from enum import Enum, auto

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of corner features that are followed. More would cost time, and a rigid motion needs few.
_MAX_FEATURES = 48
# The minimum number of features that a motion is estimated from. Fewer could agree by chance.
MIN_FEATURES = 10
# The side of the Lucas-Kanade window, in working pixels. A larger one is steadier, and needs more free table.
FLOW_WINDOW = 15
# Objects are dilated by this kernel, in working pixels, so that a feature's window stays 4 pixels clear of them. Their
# shadows move with them, and would look like camera motion.
_CLEARANCE_KERNEL = np.ones((FLOW_WINDOW + 8, FLOW_WINDOW + 8), np.uint8)
# RANSAC's inlier threshold, in working pixels. It is above the flow's noise, and rejects features that move alone.
_INLIER_DISTANCE = 0.5
# A mean shift under this many working pixels is taken as noise, so that a fixed camera's pose stays exactly the same.
_MIN_SHIFT = 0.15
# A new key frame is taken after a shift of this many working pixels. Each new one adds drift, but an old one matches
# less and less.
_KEY_FRAME_SHIFT = 12.0
# The frames to skip after too few features were found, so that a plain table costs little time.
_RETRY_FRAMES = 15
# The optical flow stops after 10 iterations, or at a change of 0.02 pixels, which is well under `_MIN_SHIFT`.
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)


class _Match(Enum):
    """How a frame matched the key frame."""

    GOOD = auto()
    FAR = auto()  # well, but the camera has moved far enough for a new key frame
    FEW_FEATURES = auto()  # most were lost or covered
    NO_TEXTURE = auto()  # there were too few to begin with, or they do not move together


def free_table(regions: Regions) -> Array:
    """Returns a uint8 mask that is 1 where a working pixel is well clear of every object and masked area."""
    taken = regions.labels if regions.blind is None else regions.labels | regions.blind
    return (cv2.dilate(taken, _CLEARANCE_KERNEL) == 0).view(np.uint8)


def features_in(grey: Array, where: Array) -> Array:
    """Returns Shi-Tomasi corners within the mask `where`, as complex pixels."""
    corners = cv2.goodFeaturesToTrack(grey, _MAX_FEATURES, 0.03, 16, mask=where, blockSize=7)
    return np.zeros(0, np.complex64) if corners is None else corners.view(np.complex64).ravel()


def _rigid_motion(now: Array, then: Array) -> tuple[float, complex, float]:
    """Returns the least-squares rotation and shift from `now` to `then`, and how far they move a mean point."""
    middle, earlier_middle = complex(now.sum()) / len(now), complex(then.sum()) / len(now)
    turn = cmath.phase(np.vdot(now - middle, then - earlier_middle))
    heading = cmath.rect(1, turn)
    shift = earlier_middle - heading * middle
    return turn, shift, float(np.abs(shift + (heading - 1) * now).sum()) / len(now)


class _Patches:
    """The key frame's pixels round each feature. They show that the camera is still, far quicker than optical flow."""

    def __init__(self, key: Array, features: Array) -> None:
        steps = np.arange(FLOW_WINDOW) - FLOW_WINDOW // 2
        rows = (features.imag.astype(int)[:, None, None] + steps[:, None]).clip(0, key.shape[0] - 1)
        columns = (features.real.astype(int)[:, None, None] + steps).clip(0, key.shape[1] - 1)
        self._features, self._pixels = features, (rows * key.shape[1] + columns).reshape(-1, FLOW_WINDOW**2)
        self._levels = key.take(self._pixels).astype(np.float32)
        self._variation = self._levels.var(axis=1) * FLOW_WINDOW**2
        gradients = np.stack([slope.take(self._pixels) for slope in cv2.spatialGradient(key)], axis=1) / 8
        # The first step of Lucas-Kanade, as weights that take a patch's differences to its shift.
        weights = np.linalg.solve(gradients @ gradients.transpose(0, 2, 1) + np.eye(2), gradients)
        self._weights = weights.astype(np.float32)

    def are_still(self, grey: Array) -> bool:
        """Returns whether most patches look as they did, and together have moved by less than half of `_MIN_SHIFT`."""
        differences = self._levels - grey.take(self._pixels)
        shifts = (self._weights @ differences[..., None]).reshape(-1, 2).view(np.complex64)[:, 0]
        alike = np.einsum("ij,ij->i", differences, differences) < self._variation
        then = self._features[agreed := alike & (np.abs(shifts) < _INLIER_DISTANCE)]
        if len(then) <= max(MIN_FEATURES, len(agreed) / 2):
            return False
        return _rigid_motion(then + shifts[agreed], then)[2] < _MIN_SHIFT / 2


class CameraMotion:
    """Tracks the camera's planar pose by Lucas-Kanade optical flow and RANSAC.

    Features are followed from a key frame and not from the previous frame, so that a fixed camera's pose does not
    drift.
    """

    def __init__(self, pose: Pose = Pose()) -> None:  # noqa: B008
        self.pose = pose
        self._key: Array | None = None
        self._key_pose = self.pose
        self._features = self._found = np.zeros(0, np.complex64)
        # `_misses` counts the frames in a row that matched the key frame badly. The first key frame gets no second try.
        self._wait, self._misses = 0, 1

    def update(self, regions: Regions) -> Pose:
        """Returns this frame's pose relative to the first. On a table with no texture the pose stays as it was."""
        if self._wait:
            self._wait -= 1
            return self.pose
        grey = cv2.cvtColor(regions.picture, cv2.COLOR_BGR2GRAY)
        if (
            self._key is not None
            and self._misses == 0
            and self.pose == self._key_pose
            and self._patches.are_still(grey)
        ):
            return self.pose
        free = free_table(regions)
        if self._key is None:
            self._start(grey, free)
            return self.pose
        match = self._follow(self._key, grey, free, regions)
        self._misses = 0 if match in (_Match.GOOD, _Match.FAR) else self._misses + 1
        # After one miss the fault may lie with this frame, after two with the key frame, and after more with the table.
        if match is _Match.FAR or self._misses > 1:
            self._wait = _RETRY_FRAMES if match is _Match.NO_TEXTURE and self._misses > 2 else 0
            self._start(grey, free)
        return self.pose

    def _start(self, grey: Array, free: Array) -> None:
        """Makes this frame the key frame, unless a wait has just begun."""
        self._features = self._found = features_in(grey, free)
        self._patches = _Patches(grey, self._features)
        self._key, self._key_pose = (None if self._wait else grey), self.pose

    def _follow(self, key: Array, grey: Array, free: Array, regions: Regions) -> _Match:
        """Updates the pose, if the frame allows it, and returns how well it matched the key frame."""
        if len(self._features) < MIN_FEATURES:
            return _Match.NO_TEXTURE
        found, status, _ = cv2.calcOpticalFlowPyrLK(
            key, grey, polygons.as_pairs(self._features), polygons.as_pairs(self._found).copy(), winSize=(FLOW_WINDOW,
            FLOW_WINDOW), maxLevel=2, flags=cv2.OPTFLOW_USE_INITIAL_FLOW, criteria=_FLOW_CRITERIA,
        )  # fmt: skip
        now, then = regions.to_frame(found.view(np.complex64).ravel()), regions.to_frame(self._features)
        usable = (status.ravel() == 1) & (regions.label_at(now, free) == 1)
        now, then, pixel = now[usable], then[usable], regions.pixel.real
        if len(now) < MIN_FEATURES:
            return _Match.FEW_FEATURES
        _, inliers = cv2.estimateAffinePartial2D(
            polygons.as_pairs(now),
            polygons.as_pairs(then),
            ransacReprojThreshold=_INLIER_DISTANCE * pixel,
            maxIters=60,
            refineIters=0,
        )
        agreed = inliers.ravel() == 1
        if agreed.sum() < max(MIN_FEATURES, 0.5 * len(now)):
            return _Match.NO_TEXTURE
        now, then = now[agreed], then[agreed]
        turn, shift, moved = _rigid_motion(now, then)
        heading, moved = cmath.rect(1, turn), moved / pixel
        if moved < _MIN_SHIFT:
            self.pose, self._found = self._key_pose, self._features
        else:
            origin = self._key_pose.origin + self._key_pose.heading * shift
            self.pose = Pose(origin.real, origin.imag, self._key_pose.angle + turn)
            self._found = (self._features - shift / pixel) / heading
        if 2 * len(now) <= len(self._features):
            return _Match.FEW_FEATURES
        return _Match.GOOD if moved < _KEY_FRAME_SHIFT else _Match.FAR
