"""Helpers that draw a table in metres under a tilted camera. They project with OpenCV, not with the code under test."""

import math

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from helpers.pictures import shape
from vividnet_ros.perception.camera import charuco
from vividnet_ros.perception.camera.lens import Lens, Placement, pose_at
from vividnet_ros.scene.planar import geometry

LENS = Lens(640, 480, 580.0, 575.0, 322.3, 236.8, distortion=(-0.12, 0.05, 0.001, -0.0008, 0.0))
MATRIX = np.array([[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]])
_FINE = 4


def camera(target=0j, yaw=0.0, tilt=0.6, distance=0.8):
    """Returns the placement of a camera that looks at the table point `target`. Units are metres and radians."""
    rotation = Rotation.from_euler("xz", (math.pi + tilt, yaw))
    position = np.array([target.real, target.imag, 0]) - distance * rotation.as_matrix()[:, 2]
    return Placement(LENS, pose_at(position, rotation), "table")


def thing(symbol, x, y, width=0.06, height=None, **rest):
    """Returns a primitive whose default size suits a table in metres."""
    return shape(symbol, x, y, width, height, **rest)


def projected(places, placement, height=0.0):
    """Returns the pixels, of shape (n, 2), of table points (complex, in metres) at `height` above the table."""
    pose, turn = placement.pose, placement.axes.T
    points = np.column_stack((places.real - pose.x, places.imag - pose.y, np.full(len(places), height - pose.z)))
    pixels, _ = cv2.projectPoints(points @ turn.T, np.zeros(3), np.zeros(3), MATRIX, np.array(LENS.distortion))
    return pixels.reshape(-1, 2)


def _fill(canvas, pixels, colour):
    """Fills a polygon, given in the pixels of the final picture, on the supersampled canvas."""
    cv2.fillPoly(canvas, [np.rint(16 * (_FINE * (pixels + 0.5) - 0.5)).astype(np.int32)], colour, shift=4)


def _finished(canvas, seed):
    """Shrinks the supersampled canvas to the lens's size, and adds noise."""
    picture = cv2.resize(canvas, (LENS.width, LENS.height), interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(seed).standard_normal(picture.shape, dtype=np.float32)
    return (picture + 2 * noise).clip(0, 255).astype(np.uint8)


def shot(items, placement, seed=0):
    """Returns the camera's picture of the items. An item with a `depth` is that tall, and has darker sides."""
    canvas = np.full((_FINE * LENS.height, _FINE * LENS.width, 3), 175, np.uint8)
    for item in items:
        outline, colour = geometry.outline(item), 255 * np.array(item.colour[::-1])
        top = projected(outline, placement, depth := item.attributes.get("depth", 0.0))
        if depth:
            corners = np.concatenate((top, projected(outline, placement))).astype(np.float32)
            _fill(canvas, cv2.convexHull(corners)[:, 0], 0.6 * colour)
        _fill(canvas, top, colour)
    return _finished(canvas, seed)


def board_shot(placement):
    """Returns the camera's picture of the ChArUco calibration board, which lies at the table's origin."""
    cells = charuco.cells()
    side, canvas = charuco.SQUARE_M * charuco.ROWS / len(cells), np.full((_FINE * 480, _FINE * 640, 3), 235, np.uint8)
    for row, column in np.argwhere(cells == 0):
        corners = side * (complex(column, len(cells) - 1 - row) + np.array([0, 1, 1 + 1j, 1j]))
        _fill(canvas, projected(corners, placement), (20, 20, 20))
    return _finished(canvas, 0)
