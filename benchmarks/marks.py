"""Measures how well marks on tiles are read: ./run exec python benchmarks/marks.py [--knowledge EXPORT]

It trains on printed digits, unless it is given an export with `digit`. It exits 1 if a figure misses its target.
"""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from support.report import report

from vividnet_ros import VividNet
from vividnet_ros.capsules.marks.ink import face_of
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.learning.editing.example_folders import ink_in

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from simulated_world import shape
from tiles import FONTS, IVORY, photo_of, write_examples, written

DIGITS = "0123456789"
# Characters that are never taught, and so should be rejected.
UNKNOWN = "AEFHKMNPRTWXYk#%+*&?"
# The stills that measure accuracy, the frames that measure speed, the tiles in each, and the training steps.
PICTURES, FRAMES, TILES, STEPS = 40, 120, 20, 1000
COLOURS = (IVORY, (0.9, 0.8, 0.2), (0.5, 0.8, 0.9), (0.9, 0.45, 0.3))


def random_tiles(rng, texts):
    """Yields a square or round tile and its ink for each text, in a grid and at random angles."""
    for n, text in enumerate(texts):
        symbol, ink = rng.choice(["square", "circle"]), written(text, rng.choice(FONTS), rng.integers(6, 12))
        place, colour = (70 + 125 * (n % 5), 60 + 120 * (n // 5)), COLOURS[rng.integers(len(COLOURS))]
        tile = shape(str(symbol), colour, *place, rng.uniform(48, 78), angle=rng.uniform(-math.pi, math.pi))
        yield tile, np.pad(ink, 10 * (symbol == "circle"))


def noisy_photo(rng, tiles):
    picture = cv2.GaussianBlur(photo_of(tiles), (0, 0), 0.7)
    return (picture + 3 * rng.standard_normal(picture.shape, np.float32)).clip(0, 255).astype(np.uint8)


class Templates:
    """The peer: template matching by normalised correlation, with every digit in every font at every 10 degrees."""

    def __init__(self):
        inks = [ink_in(written(text, font)) for text in DIGITS for font in FONTS]
        self.frames = np.array(
            [self.normalised(ink.framed(math.radians(turn))) for ink in inks for turn in range(0, 360, 10)]
        )

    @staticmethod
    def normalised(frame):
        return (blurred := cv2.GaussianBlur(frame, (0, 0), 1).ravel()) / np.linalg.norm(blurred)

    def __call__(self, picture, tile):
        """Returns the digit that best matches the mark on the tile, and its correlation."""
        match = self.frames @ self.normalised(face_of(tile, FramePyramid(picture).sample).ink.framed())
        return DIGITS[match.argmax() * len(DIGITS) // len(match)], match.max()


def accuracy(robot, rng):
    """Yields the figures for reading digits and for rejecting unknown characters."""
    outcomes, turns, peer, matches = Counter(), [], Templates(), []
    for _ in range(PICTURES):
        texts = [str(rng.choice(list(DIGITS if n % 4 else UNKNOWN))) for n in range(TILES)]
        picture = noisy_photo(rng, tiles := list(random_tiles(rng, texts)))
        marks = [item for item in robot.see(picture).objects if item.is_mark]
        for text, (tile, _) in zip(texts, tiles, strict=True):
            mark = next((item for item in marks if abs(item.centre - tile.centre) < tile.size / 2), None)
            # The key says whether the text is a digit, and whether it was read rightly, wrongly or not at all (None).
            outcomes[text in DIGITS, mark and mark.symbol == f"digit_{text}"] += 1
            if mark and text in DIGITS:
                turns.append(abs(math.remainder(mark.angle - tile.angle, math.tau / mark.symmetry)))
            name, match = peer(picture, tile)
            matches.append((text in DIGITS, name == text, match))
    known, right, match = np.array(matches).T
    rejected = outcomes[False, None] / (1 - known).sum()
    # The peer is given the threshold at which it rejects as much.
    accepted = match > np.quantile(match[known == 0], rejected)
    note = f"of {known.sum():.0f}. Templates, on the true tiles: {100 * (right * accepted).sum() / known.sum():.1f}"
    yield "digits read rightly, %", 100 * outcomes[True, True] / known.sum(), None, note
    yield "  read as another, %", 100 * outcomes[True, False] / known.sum(), None, ""
    yield "  median error of their angle, degrees", math.degrees(np.median(turns)), None, ""
    yield "unknown letters and signs rejected, %", 100 * rejected, None, f"of {(1 - known).sum():.0f}"


def speed(robots, rng):
    """Yields the time that marks add, by comparing a robot that knows no marks with one that does.

    The two robots take turns on each frame, in which every tile moves and turns.
    """
    tiles, times = list(random_tiles(rng, rng.choice(list(DIGITS), TILES).tolist())), []
    for frame in range(FRAMES):
        shift = 12 * np.exp(0.1j * frame)
        picture = noisy_photo(rng, [(tile.moved(tile.centre + shift, 0.01 * frame), ink) for tile, ink in tiles])
        for robot in robots:
            began = time.perf_counter()
            scene = robot.watch(picture, frame / 30)
            watched = time.perf_counter()
            robot.see(picture)
            times.append((watched - began, time.perf_counter() - watched))
    (plain, plain_still), (marked, still) = 1000 * np.median(np.reshape(times, (FRAMES, 2, 2)), axis=0)
    marks = sum(item.is_mark for item in scene.objects)
    yield f"what {marks} marks add to a frame's time", marked / plain - 1, 0.5, f"{plain:.1f} to {marked:.1f} ms"
    yield "  and to a still's", still / plain_still - 1, None, f"{plain_still:.1f} to {still:.1f} ms"


def figures(folder, options):
    with VividNet(folder / "plain") as plain, VividNet(folder / "marked") as robot:
        if options.knowledge:
            robot.knowledge.add_json(options.knowledge.read_text())
        else:
            began = time.monotonic()
            robot.knowledge.train_primitive("digit", write_examples(folder / "examples"), steps=STEPS)
            yield f"training for {STEPS} steps, minutes", (time.monotonic() - began) / 60, None, ""
        rng = np.random.default_rng(options.seed)
        yield from accuracy(robot, rng)
        yield from speed((plain, robot), rng)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--knowledge", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as state:
        sys.exit(report(figures(Path(state), parser.parse_args())))
