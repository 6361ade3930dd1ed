"""An endless film of solids with depth, in which things move, are exchanged and come in new colours."""

import sys
from itertools import count, permutations
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "test"))
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, sphere

# Each arrangement is shown for this many swings, of this many frames each, which is 20 s at 30 Hz.
ARRANGEMENTS, SWINGS, FRAMES = 6, 20, 30


def _arrangement(rng):
    """Renders one swing of a can beside a stack, a block and a ball, all of random sizes and colours."""
    camera, paints = DepthCamera(lens=LENS, rng=rng), rng.uniform(0.05, 0.95, (5, 3)).tolist()
    low, high, side, across = rng.uniform(0.04, 0.09, 4).tolist()
    still = [
        box(-0.2, 0.68, (0.12, 0.09, low), yaw=rng.uniform(-1, 1)),
        cylinder(-0.2, 0.68, 0.05, high, bottom=low),
        box(0.22, 0.7, (side, 0.06, 0.11), yaw=rng.uniform(-1, 1)),
        sphere(0.2, 0.45, across),
    ]
    places = 0.04 * np.sin(2 * np.pi * np.arange(FRAMES) / FRAMES)
    return [camera.render([*still, cylinder(x - 0.03, 0.48, 0.06, side)], paints)[:2] for x in places.tolist()]


def changing_table(seed):
    """Returns an endless iterator of pictures, each with its depth in metres."""
    rng = np.random.default_rng(seed)
    films, channels = [_arrangement(rng) for _ in range(ARRANGEMENTS)], list(permutations(range(3)))

    def frames():
        for turn in count():
            order = channels[turn // ARRANGEMENTS % len(channels)]
            swing = [
                (np.ascontiguousarray(picture[..., order]), depth / np.float32(1000))
                for picture, depth in films[turn % ARRANGEMENTS]
            ]
            yield from swing * SWINGS

    return frames()
