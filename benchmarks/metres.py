"""Measures pose errors in metres, on a table that MuJoCo renders: ./run exec python benchmarks/metres.py --seed N

It needs OSMesa (Debian's libosmesa6), and exits 1 if a figure misses its target.
"""

import argparse
import cmath
import colorsys
import math
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from support.mujoco_table import LENS, Thing, camera, photograph
from support.opencv_peer import outer_contours
from support.report import report

from vividnet_ros import VividNet
from vividnet_ros.perception.camera import calibration_file, charuco

# The heights of the boxes and of the flat objects, in metres.
HEIGHT, FLAT = 0.05, 0.0004
MAX_ERROR_M, MAX_ERROR_DEG = 0.002, 2.0
# The middle of the calibration board, whose corner is the origin.
MIDDLE = charuco.SQUARE_M * complex(charuco.COLUMNS, charuco.ROWS) / 2


def random_things(rng, name, yaw):
    """Yields six random objects that lie apart, in view of a camera that is turned by `yaw`."""
    cells = rng.permutation([complex(x, y) for x in (-0.21, -0.07, 0.07, 0.21) for y in (-0.14, 0.01, 0.16)])
    for cell in cells[:6]:
        place = MIDDLE + cmath.rect(1, yaw) * (cell + complex(*rng.uniform(-0.015, 0.015, 2)))
        shape = "box" if name == "boxes" else str(rng.choice(["box", "cylinder"]))
        width, colour = rng.uniform(0.05, 0.08), colorsys.hsv_to_rgb(rng.random(), *rng.uniform(0.55, 0.95, 2))
        length = width * rng.uniform(0.55, 1) if shape == "box" else width
        yield Thing(
            name, shape, place, rng.uniform(0, math.pi), width, length, HEIGHT if name == "boxes" else FLAT, colour
        )


def printed_board():
    """Yields the ChArUco calibration board as a sheet of paper, and a thin box for each black cell."""
    cells, side = charuco.cells(), charuco.SQUARE_M * charuco.ROWS / len(charuco.cells())
    yield Thing("paper", "box", MIDDLE, 0, 0.297, 0.21, 0.0001, (0.95, 0.95, 0.95))
    for row, column in np.argwhere(cells == 0):
        place = side * complex(column + 0.5, len(cells) - row - 0.5)
        yield Thing("ink", "box", place, 0, side, side, 0.0002, (0.05, 0.05, 0.05))


def homography_recipe(picture, placement, height):
    """Yields the position and angle of each object that the peer finds.

    It projects each contour on to the plane at half the stated height, and takes its minimum-area rectangle.
    """
    for outline in outer_contours(picture):
        eye, beneath = placement.pose, placement.surface_points(outline[:, 0] @ np.array([1, 1j]))
        places = eye.origin + (beneath - eye.origin) * (1 - height / 2 / eye.z)
        centre, _, degrees = cv2.minAreaRect(1000 * places.astype(np.complex64).view(np.float32).reshape(-1, 2))
        yield complex(*centre) / 1000, math.radians(degrees)


def errors(things, found):
    """Yields each object's position error in metres and angle error in degrees, or infinities if it was not found."""
    for thing in things:
        place, angle = min(found, key=lambda pose: abs(pose[0] - thing.place), default=(math.inf, 0))
        turn = abs(math.degrees(math.remainder(angle - thing.angle, math.pi / 2))) * (thing.shape == "box")
        yield (abs(place - thing.place), turn) if abs(place - thing.place) < thing.width / 2 else (math.inf, math.inf)


def summary(found):
    """Returns the percentage of objects within both tolerances, and a text with the median and worst errors."""
    places, turns = np.transpose(found)
    share = 100 * np.mean((places <= MAX_ERROR_M) & (turns <= MAX_ERROR_DEG))
    spread = [np.percentile(values, (50, 100), method="nearest") for values in (1000 * places, turns[turns > 0])]
    return share, "median {:.2f} mm, worst {:.2f} mm; median {:.2f}°, worst {:.2f}°".format(*spread[0], *spread[1])


def figures(seed, cameras, folder):
    rng, found, false_positives = np.random.default_rng(seed), defaultdict(list), 0
    for _ in range(cameras):
        true = camera(yaw := rng.uniform(0, math.tau), MIDDLE)
        corners = charuco.find(photograph(list(printed_board()), true, rng), charuco.SQUARE_M, "the board")
        measured, _ = charuco.placement_from(corners, LENS, "table")
        calibration_file.save(measured, folder / "calibration.json")
        for name, height in (("flat things", 0.0), ("boxes", HEIGHT)):
            stated = {"square": height} if height else {}
            with VividNet(folder / "state", calibration=folder / "calibration.json", heights=stated) as robot:
                for _ in range(3):
                    things = list(random_things(rng, name, yaw))
                    seen = robot.see(picture := photograph(things, true, rng)).objects
                    found[name] += errors(things, [(item.centre, item.angle) for item in seen])
                    found[name, "peer"] += errors(things, list(homography_recipe(picture, measured, height)))
                    false_positives += sum(
                        all(abs(item.centre - thing.place) > thing.width / 2 for thing in things) for item in seen
                    )
    for name in ("flat things", "boxes"):
        (share, spread), (peer_share, peer_spread) = summary(found[name]), summary(found[name, "peer"])
        yield f"{len(found[name])} {name}: % within 2 mm and 2°", share, (98, 100), spread
        yield "  contours and a homography", peer_share, None, peer_spread
    yield "objects where there are none", false_positives, None, f"in {6 * cameras} pictures"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cameras", type=int, default=10, help="places of the camera, each calibrated anew")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(report(figures(options.seed, options.cameras, Path(scratch))))
