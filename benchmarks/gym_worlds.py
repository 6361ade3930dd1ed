"""Tracks objects in other simulators: ./run exec python benchmarks/gym_worlds.py [--seed N] [--recordings FOLDER]

Unless it is given recordings, it installs gym-pusht in a scratch environment and records that and Acrobot. Each object
is taught from the first episode, and tracked through the others. It exits 1 if a figure misses its target.
"""

import argparse
import cmath
import json
import math
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from support.report import report

from vividnet_ros import VividNet

PACKAGES = ("gym-pusht==0.1.8", "gymnasium==1.4.0", "pymunk<7")
# An object counts as found within this distance of its true position.
MAX_ERROR_PX = 15
# In radians. The first teaches the arm, and the others teach its verb.
TAUGHT_ELBOW_ANGLES = (0.0, 0.7, 1.4, 2.1, -0.7, -1.4, -2.1)


class Frame(NamedTuple):
    """A recorded picture's file, with the true position and angle of each body, by name."""

    path: Path
    places: dict
    angles: dict

    @property
    def picture(self):
        return cv2.imread(str(self.path))


def record(folder, seed):
    """Installs the simulators in a virtual environment in `folder`, and records their episodes there."""
    venv.create(folder / "venv", with_pip=True)
    python, environment = folder / "venv/bin/python", {**os.environ, "PYTHONPATH": ""}
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], env=environment, check=True)
    subprocess.run(
        [python, Path(__file__).parent / "support/record_gym.py", folder, str(seed)], env=environment, check=True
    )
    return folder


def episodes(folder):
    """Yields each recorded episode as a list of frames."""
    for episode in sorted(folder.iterdir()):
        yield [
            Frame(
                episode / f"{number}.png",
                {name: complex(x, y) for name, (x, y, _) in truth.items()},
                {name: angle for name, (*_, angle) in truth.items()},
            )
            for number, truth in enumerate(json.loads((episode / "truth.json").read_text()))
        ]


def sightings(robot, test_episodes, symbol, fps):
    """Lets the robot watch the episodes. Yields the episode's number, the frame, and the objects seen with `symbol`."""
    for episode, frames in enumerate(test_episodes):
        for number, frame in enumerate(frames):
            yield (
                episode,
                frame,
                [item for item in robot.watch(frame.picture, number / fps).objects if item.symbol == symbol],
            )


def scores(name, found, frames, false_positives, test_episodes):
    """Yields the figures for one object.

    `found` has a row for each frame in which it was found: the episode, track, position error and angle error.
    """
    tracks, (places, angles) = {row[:2] for row in found}, np.abs(np.array([row[2:] for row in found])).T
    yield (
        f"{name}: found, % of frames",
        100 * len(found) / frames,
        (90, 100),
        f"of {frames}, with {false_positives} false ones",
    )
    yield "  tracks for each episode", len(tracks) / len(test_episodes), None, ""
    for what, errors in (("place, px", places), ("angle, degrees", np.degrees(angles))):
        yield (
            f"  median error of its {what}",
            np.median(errors),
            None,
            f"95th percentile: {np.quantile(errors, 0.95):.2f}",
        )


def pusht(robot, folder):
    """Teaches the T block from one picture, and yields the figures for tracking it."""
    lesson, *test_episodes = episodes(folder)
    # An operator would choose a moment at which the block lies clear of the pusher and of the painted goal.
    shown = max(
        lesson,
        key=lambda frame: min(abs(frame.places["tee"] - other) for other in (frame.places["pusher"], 256 + 300j)),
    )
    middle = shown.places["tee"]
    robot.teach(
        shown.picture, "this is a tee", (middle.real - 55, middle.imag - 55, middle.real + 55, middle.imag + 55)
    )
    taught = next(item for item in robot.see(shown.picture).objects if item.symbol == "tee")
    found, false_positives = [], 0
    for episode, frame, seen in sightings(robot, test_episodes, "tee", 10):
        turn = frame.angles["tee"] - shown.angles["tee"]
        place = frame.places["tee"] + (taught.centre - middle) * cmath.rect(1, turn)
        near = [item for item in seen if abs(item.centre - place) < MAX_ERROR_PX][:1]
        found += [
            (episode, item.track, abs(item.centre - place), math.remainder(item.angle - taught.angle - turn, math.tau))
            for item in near
        ]
        false_positives += len(seen) - len(near)
    yield from scores("the T block", found, sum(map(len, test_episodes)), false_positives, test_episodes)


def elbow(frame):
    """Returns the true angle of the elbow, from -pi to pi."""
    return math.remainder(frame.angles["lower"] - frame.angles["upper"], math.tau)


def acrobot(robot, folder):
    """Teaches the arm and its bending from one episode, and yields the figures for tracking it."""
    lesson, *test_episodes = episodes(folder)
    # As in the running system, the lessons are tracked scenes. In a still, a tightly folded arm is one blob.
    watched = [(elbow(frame), robot.watch(frame.picture, number / 30)) for number, frame in enumerate(lesson)]
    for number, angle in enumerate(TAUGHT_ELBOW_ANGLES):
        _, scene = min(watched, key=lambda pair: abs(pair[0] - angle))
        tracks = [item.track for item in scene.objects if item.sighting == "measured"]
        robot.teach_scene(scene, "this arm is bending" if number else "this is an arm", tracks)
    found, false_positives = [], 0
    for episode, frame, seen in sightings(robot, test_episodes, "arm", 30):
        false_positives += len(seen[1:])
        for arm in seen[:1]:
            # Score the lower link, since the joints' discs hide less of it.
            link = min(arm.parts, key=lambda item: abs(item.centre - frame.places["lower"]))
            off, turn = (
                abs(link.centre - frame.places["lower"]),
                math.remainder(link.angle - frame.angles["lower"], math.pi),
            )
            found += [(episode, arm.track, off, turn)] * (off < MAX_ERROR_PX)
            false_positives += off >= MAX_ERROR_PX
    yield from scores("the arm", found, sum(map(len, test_episodes)), false_positives, test_episodes)


def figures(scratch, options):
    recordings = options.recordings or record(scratch, options.seed)
    for world in (pusht, acrobot):
        with VividNet(scratch / "state" / world.__name__) as robot:
            yield from world(robot, recordings / world.__name__)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--recordings", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), parser.parse_args())))
