"""Generates long sequences of observations, like a tracker's, without rendering any pictures."""

import numpy as np

from vividnet_ros import Instance, Observation
from vividnet_ros.scene.model import COLOURS, frame_view
from vividnet_ros.scene.planar.shapes import SHAPES

FPS = 30
_SYMBOLS = ("circle", "square", "triangle")


def history(frames, count, noise=0.05, speed=150, seed=0, source="camera", stay=1800):
    """Yields an observation for each frame, of `count` objects that bounce about a 640x480 table.

    Each object gets a new track after `stay` frames. Every measured number has independent noise in every frame:
    `noise` px on positions, and the rest in proportion.
    """
    rng, view = np.random.default_rng(seed), frame_view(640, 480)
    # x, y, angle, width, height, vx, vy, spin, p, visible, red, green, blue, skew, runner-up, and the two sigmas.
    sigmas = noise * np.array([1, 1, 0.05, 2, 2, 10, 10, 0.5, 0.1, 0, 0.05, 0.05, 0.05, 0.05, 0.1, 0.1, 1])
    truth = np.zeros((count, len(sigmas)))
    truth[:, :2], truth[:, 3:5] = rng.uniform(40, 440, (count, 2)), rng.uniform(30, 70, (count, 2))
    truth[:, 5:8] = rng.normal(0, speed, (count, 3)) * (1, 1, 0.01)
    truth[:, 8:10], truth[:, 10:13], truth[:, 14:] = (0.95, 1), rng.uniform(0.1, 0.9, (count, 3)), (0.1, 0.1, 1.5)
    for frame in range(frames):
        truth[:, :3] += truth[:, 5:8] / FPS
        truth[:, 5:7] *= np.where((truth[:, :2] < 40) | (truth[:, :2] > (600, 440)), -1, 1)
        seen, stamp_ns = truth + sigmas * rng.standard_normal(truth.shape), 10**18 + frame * 10**9 // FPS
        tracks = [1 + index + count * ((frame + index * stay // count) // stay) for index in range(count)]
        objects = tuple(map(_instance, range(count), tracks, [stamp_ns] * count, seen.tolist()))
        yield Observation(objects, stamp_ns, source=source, sequence=frame, frame_id="camera", view=view)


def _instance(index, track, stamp_ns, values):
    (
        symbol,
        (
            x,
            y,
            angle,
            width,
            height,
            vx,
            vy,
            spin,
            p,
            visible,
            *colour,
            skew,
            runner_up_p,
            position_sigma,
            velocity_sigma,
        ),
    ) = (
        _SYMBOLS[index % 3],
        values,
    )
    attributes = dict(zip(COLOURS, colour, strict=True), stroke=0.0) | ({"skew": skew} if symbol == "triangle" else {})
    return Instance(
        symbol, SHAPES[symbol].symbol_id, track, p, visible, x, y, angle, width, height, vx, vy, spin, attributes,
        last_seen_ns=stamp_ns, position_sigma=position_sigma, velocity_sigma=velocity_sigma, layer=index,
        runner_up="blob", runner_up_p=runner_up_p,
    )  # fmt: skip
