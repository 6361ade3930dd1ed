"""A simulated camera and scenery for the examples, in place of a real camera.

Like the examples, it uses only the public names of `vividnet_ros`. Lengths are in pixels and angles in radians.
"""

from contextlib import contextmanager
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from vividnet_ros import Instance, Tabletop, VividNet, paint

FPS = Tabletop.FPS
# Colours are red, green and blue, from 0 to 1.
RED, GREEN, BLUE, YELLOW = (0.85, 0.15, 0.1), (0.3, 0.7, 0.15), (0.15, 0.3, 0.85), (0.95, 0.8, 0.1)
WOOD, STEEL = (0.5, 0.28, 0.1), (0.2, 0.4, 0.55)


@contextmanager
def new_robot(**settings):
    """Yields a `VividNet` that has seen nothing yet, and keeps its state in a temporary folder.

    To query running ROS nodes instead, use `vividnet_ros.Client()`, which has the same query methods.
    """
    with TemporaryDirectory() as state, VividNet(state, **settings) as robot:
        yield robot


def shape(symbol, colour, x, y, width, height=None, stroke=0.0, **state):
    """Returns a primitive, such as a "circle", "square" or "triangle", with its centre at (x, y).

    A `stroke` above 0 makes it hollow, with a rim that wide. `state` sets other fields, such as `angle` or `vx`.
    """
    attributes = dict(zip(("red", "green", "blue"), colour, strict=True), stroke=stroke)
    return Instance(symbol, x=x, y=y, width=width, height=height or width, attributes=attributes, **state)


def placed(parts, x, y, angle=0.0):
    """Returns the parts turned by `angle` about the origin, and then moved by (x, y)."""
    return [part.moved(complex(x, y) + part.centre * np.exp(1j * angle), angle) for part in parts]


def floor(width=640, height=480):
    """Returns a picture of a grey floor. Its grain lets the robot measure the camera's motion."""
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(height, width)), (0, 0), 2.5)
    return cv2.cvtColor((175 + 6 * grain / grain.std()).astype(np.uint8), cv2.COLOR_GRAY2BGR)


_FLOOR = floor()


def photo(shapes):
    """Returns a 640x480 BGR picture of the shapes lying on the floor."""
    picture = _FLOOR.copy()
    for item in shapes:
        paint(picture, item)
    return picture


def film(robot, table, frames, first=0):
    """Runs the simulated table for a number of frames while the robot watches, and returns the last observation.

    `first` is the number of the first frame, which sets the time stamps. Use it to continue an earlier call.
    """
    for frame in range(first, first + frames):
        table.step()
        scene = robot.watch(photo(table.truth()), frame / FPS)
    return scene
