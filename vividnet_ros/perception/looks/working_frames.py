"""Shrinks each frame for following and comparing, and takes the camera's changes of exposure out of it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.perception.camera.camera_motion import CameraMotion
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A working frame has about this many pixels.
_PIXELS = 320 * 240
# It is blurred by this many of its pixels, which takes out noise and widens the reach of an alignment.
_BLUR = 0.8
# The exposure is compared at one pixel in this many, along each axis.
_EXPOSURE_STEP = 8
# Only pixels between these grey levels count for it, since the others may be clipped.
_UNCLIPPED = (15, 245)
# A smaller change of exposure, as a share, is left alone, so that noise does not add up.
_MIN_CHANGE = 0.01
# The most that the exposure is corrected by.
_MAX_GAIN = 3.0


class WorkingFrame(NamedTuple):
    """A small BGR `picture` at `seconds`. One of its pixels is `scale` pixels of the frame."""

    picture: Array
    seconds: float
    scale: float

    def to_frame(self, points: Array) -> Array:
        return (points + (0.5 + 0.5j)) * self.scale - (0.5 + 0.5j)

    def from_frame(self, points: Array) -> Array:
        return (points + (0.5 + 0.5j)) / self.scale - (0.5 + 0.5j)

    def shrunk(self, mask: Array) -> Array:
        """Returns a mask of any size at this frame's."""
        return cv2.resize(mask.view(np.uint8) * 255, self.picture.shape[1::-1], interpolation=cv2.INTER_AREA) > 127

    def filled(self, outlines: Sequence[Array]) -> Array:
        """Returns a mask of this frame's size, in which these outlines are filled."""
        mask = np.zeros(self.picture.shape[:2], np.uint8)
        for outline in outlines:
            cv2.fillPoly(mask, [np.rint(polygons.as_pairs(outline)).astype(np.int32)], 1)
        return mask.view(bool)


def outlines_of(mask: Array) -> list[Array]:
    """Returns a rough outline of each piece of a mask."""
    pieces = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [outline for piece in pieces if len(outline := polygons.simplified(piece, 1.2)) > 2]


def camera_pose(motion: CameraMotion, frame: WorkingFrame, taken: Array) -> Pose:
    """Follows the camera into this frame, by the table's texture outside the mask `taken`."""
    none, pixel = np.zeros(0), complex(frame.scale, frame.scale)
    labels = taken.view(np.uint8)
    return motion.update(Regions(frame.picture, labels, none, none, none, none, none, none, none, pixel, False))


class WorkingFrames:
    """Makes one episode's working frames, all at the exposure of its first."""

    def __init__(self) -> None:
        self._gains, self._samples = np.ones(3), np.zeros((0, 3))

    def next(self, picture: Array, seconds: float) -> WorkingFrame:
        scale = max((picture.shape[0] * picture.shape[1] / _PIXELS) ** 0.5, 1.0)
        size = [max(round(side / scale), 1) for side in picture.shape[1::-1]]
        small = cv2.GaussianBlur(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), (3, 3), _BLUR)
        samples = small[::_EXPOSURE_STEP, ::_EXPOSURE_STEP].reshape(-1, 3).astype(float)
        usable = ((samples > _UNCLIPPED[0]) & (samples < _UNCLIPPED[1])).all(axis=1)
        if len(self._samples) and usable.mean() > 0.1:
            gains = np.median(self._samples[usable] / samples[usable], axis=0).clip(1 / _MAX_GAIN, _MAX_GAIN)
            if np.abs(gains / self._gains - 1).max() > _MIN_CHANGE:
                self._gains, self._samples = gains, samples * gains
        else:
            self._samples = samples * self._gains
        if (self._gains != 1).any():
            small = cv2.transform(small, np.diag(self._gains))
        return WorkingFrame(small, seconds, scale)
