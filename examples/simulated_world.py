"""What stands in for a camera and a world in the examples. They reach the robot only through its public names."""

from contextlib import contextmanager
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from vividnet_ros import Instance, Tabletop, VividNet, paint

FPS = Tabletop.FPS
RED, GREEN, BLUE, YELLOW = (0.85, 0.15, 0.1), (0.3, 0.7, 0.15), (0.15, 0.3, 0.85), (0.95, 0.8, 0.1)
WOOD, STEEL = (0.5, 0.28, 0.1), (0.2, 0.4, 0.55)


@contextmanager
def new_robot():
    """One that has seen nothing yet. `vividnet_ros.Client()` asks the running nodes in the same way."""
    with TemporaryDirectory() as state, VividNet(state) as robot:
        yield robot


def shape(symbol, colour, x, y, width, height=None, stroke=0.0, **state):
    attributes = dict(zip(("red", "green", "blue"), colour, strict=True), stroke=stroke)
    return Instance(symbol, x=x, y=y, width=width, height=height or width, attributes=attributes, **state)


def placed(parts, x, y, angle=0.0):
    return [part.moved(complex(x, y) + part.centre * np.exp(1j * angle), angle) for part in parts]


def floor(width=640, height=480):
    """Grey, with a grain that a camera's motion shows in."""
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(height, width)), (0, 0), 2.5)
    return cv2.cvtColor((175 + 6 * grain / grain.std()).astype(np.uint8), cv2.COLOR_GRAY2BGR)


_FLOOR = floor()


def photo(shapes):
    picture = _FLOOR.copy()
    for item in shapes:
        paint(picture, item)
    return picture


def film(robot, table, frames, first=0):
    """Lets the robot watch the table run on from the frame with the number `first`. Returns the last observation."""
    for frame in range(first, first + frames):
        table.step()
        scene = robot.watch(photo(table.truth()), frame / FPS)
    return scene
