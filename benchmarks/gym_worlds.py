"""Other people's simulators: ./run exec python benchmarks/gym_worlds.py [--seed N] [--recordings FOLDER]

It installs gym-pusht in a scratch environment and records it and Acrobot, unless it is given recordings. Each
thing is taught from the first episode, and tracked through the others. It exits 1 where a figure is short.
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
# A thing counts as found within this many pixels of its place.
NEAR = 15
ELBOWS = (0.0, 0.7, 1.4, 2.1, -0.7, -1.4, -2.1)


class Frame(NamedTuple):
    path: Path
    places: dict
    angles: dict

    @property
    def picture(self):
        return cv2.imread(str(self.path))


def record(folder, seed):
    venv.create(folder / "venv", with_pip=True)
    python, apart = folder / "venv/bin/python", {**os.environ, "PYTHONPATH": ""}
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], env=apart, check=True)
    subprocess.run([python, Path(__file__).parent / "support/record_gym.py", folder, str(seed)], env=apart, check=True)
    return folder


def episodes(folder):
    for own in sorted(folder.iterdir()):
        yield [
            Frame(
                own / f"{number}.png",
                {name: complex(x, y) for name, (x, y, _) in truth.items()},
                {name: angle for name, (*_, angle) in truth.items()},
            )
            for number, truth in enumerate(json.loads((own / "truth.json").read_text()))
        ]


def sightings(robot, films, symbol, fps):
    """Each frame with its episode's number, and the objects of that symbol."""
    for episode, frames in enumerate(films):
        for number, frame in enumerate(frames):
            yield (
                episode,
                frame,
                [own for own in robot.watch(frame.picture, number / fps).objects if own.symbol == symbol],
            )


def scores(name, found, frames, extra, films):
    """`found` has the episode, track, and errors of place and angle of each frame that it was found in."""
    tracks, (places, angles) = {row[:2] for row in found}, np.abs(np.array([row[2:] for row in found])).T
    yield f"{name}: found, % of frames", 100 * len(found) / frames, (90, 100), f"of {frames}, with {extra} false ones"
    yield "  tracks for each episode", len(tracks) / len(films), None, ""
    for what, errors in (("place, px", places), ("angle, degrees", np.degrees(angles))):
        yield (
            f"  median error of its {what}",
            np.median(errors),
            None,
            f"95th percentile: {np.quantile(errors, 0.95):.2f}",
        )


def pusht(robot, folder):
    lesson, *films = episodes(folder)
    # An operator would choose a moment at which it lies clear of the pusher, and of the goal that is painted there.
    shown = max(
        lesson, key=lambda own: min(abs(own.places["tee"] - other) for other in (own.places["pusher"], 256 + 300j))
    )
    middle = shown.places["tee"]
    robot.teach(
        shown.picture, "this is a tee", (middle.real - 55, middle.imag - 55, middle.real + 55, middle.imag + 55)
    )
    taught = next(own for own in robot.see(shown.picture).objects if own.symbol == "tee")
    found, extra = [], 0
    for episode, frame, seen in sightings(robot, films, "tee", 10):
        turn = frame.angles["tee"] - shown.angles["tee"]
        place = frame.places["tee"] + (taught.centre - middle) * cmath.rect(1, turn)
        near = [own for own in seen if abs(own.centre - place) < NEAR][:1]
        found += [
            (episode, own.track, abs(own.centre - place), math.remainder(own.angle - taught.angle - turn, math.tau))
            for own in near
        ]
        extra += len(seen) - len(near)
    yield from scores("the T block", found, sum(map(len, films)), extra, films)


def elbow(frame):
    return math.remainder(frame.angles["lower"] - frame.angles["upper"], math.tau)


def acrobot(robot, folder):
    lesson, *films = episodes(folder)
    # As in the running system, the lessons are tracked scenes. In a still, a tightly folded arm is one blob.
    watched = [(elbow(frame), robot.watch(frame.picture, number / 30)) for number, frame in enumerate(lesson)]
    for number, angle in enumerate(ELBOWS):
        _, scene = min(watched, key=lambda own: abs(own[0] - angle))
        tracks = [own.track for own in scene.objects if own.sighting == "measured"]
        robot.teach_scene(scene, "this arm is bending" if number else "this is an arm", tracks)
    found, extra = [], 0
    for episode, frame, seen in sightings(robot, films, "arm", 30):
        extra += len(seen[1:])
        for arm in seen[:1]:
            # The lower link, of which the joints' discs hide least.
            link = min(arm.parts, key=lambda own: abs(own.centre - frame.places["lower"]))
            off, turn = (
                abs(link.centre - frame.places["lower"]),
                math.remainder(link.angle - frame.angles["lower"], math.pi),
            )
            found += [(episode, arm.track, off, turn)] * (off < NEAR)
            extra += off >= NEAR
    yield from scores("the arm", found, sum(map(len, films)), extra, films)


def figures(scratch, given):
    recordings = given.recordings or record(scratch, given.seed)
    for world in (pusht, acrobot):
        with VividNet(scratch / "state" / world.__name__) as robot:
            yield from world(robot, recordings / world.__name__)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--recordings", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), parser.parse_args())))
