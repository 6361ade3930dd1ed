"""Estimates a conveyor's speed from the objects on it, or else from the optical flow of its texture."""

import cmath
from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.perception.camera.camera_motion import FLOW_WINDOW, MIN_FEATURES, features_in, free_table
from vividnet_ros.scene.fixtures import lies_on
from vividnet_ros.scene.model import Instance, Pose, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# A feature is an inlier if its step is within this many working pixels of the median step. That allows for the flow's
# noise. A larger value would admit stationary glare and shadows on a slow belt.
_INLIER_DISTANCE = 0.5


class BeltSpeedEstimator:
    """Estimates `speed` along the belt's width axis, in pixels a second. Without evidence it keeps the last value."""

    def __init__(self) -> None:
        self.speed = 0.0
        self._before: tuple[Regions, Pose] | None = None

    def update(
        self, belt: Instance, leaves: Sequence[Instance], regions: Regions, camera: Pose, elapsed: float
    ) -> None:
        before, self._before = self._before, (regions, camera)
        along = cmath.rect(1, belt.angle)
        speeds = [
            (leaf.velocity / along).real
            for leaf in leaves
            if leaf.sighting is Sighting.MEASURED and leaf.visible == 1 and leaf.velocity_sigma
            if lies_on(belt, leaf.centre)
        ]
        if speeds:
            self.speed = median(speeds)
        elif before and before[0].labels.shape == regions.labels.shape:
            steps = _feature_steps(belt, *before, regions, camera) / along
            inliers = (
                steps[np.abs(steps - np.median(steps.real)) < _INLIER_DISTANCE * regions.pixel.real]
                if len(steps)
                else ()
            )
            if len(inliers) >= max(MIN_FEATURES, len(steps) / 2):
                self.speed = float(np.mean(np.real(inliers))) / elapsed


def _feature_steps(belt: Instance, earlier: Regions, earlier_camera: Pose, regions: Regions, camera: Pose) -> Array:
    """Returns how far each feature on the belt has moved since the earlier frame, by Lucas-Kanade optical flow."""
    now, then = (cv2.cvtColor(frame.picture, cv2.COLOR_BGR2GRAY) for frame in (regions, earlier))
    corners = polygons.as_pairs(geometry.outline(belt)) / (regions.pixel.real, regions.pixel.imag)
    inside = cv2.fillPoly(np.zeros_like(now), [corners.clip(-1e6, 1e6).astype(np.int32)], 1)
    features = features_in(now, free_table(regions) & cv2.erode(inside, np.ones((FLOW_WINDOW, FLOW_WINDOW), np.uint8)))
    if not len(features):
        return features
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        now, then, polygons.as_pairs(features), None, winSize=(FLOW_WINDOW, FLOW_WINDOW)
    )
    started = earlier_camera.origin + earlier_camera.heading * earlier.to_frame(found.view(np.complex64).ravel())
    return (regions.to_frame(features) - (started - camera.origin) / camera.heading)[status.ravel() == 1]
