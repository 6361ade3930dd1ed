"""Records gym-pusht and Gymnasium's Acrobot for gym_worlds.py: python record_gym.py FOLDER SEED

It runs in a separate environment, since gym-pusht needs an older pymunk. Each episode is a folder of frames, with the
simulator's true state for each frame in `truth.json`: the x, y and angle of each body's middle, in pixels.
"""

import cmath
import json
import math
import os
import sys
from pathlib import Path

import cv2
import gymnasium
import numpy as np

EPISODES, FRAMES, PUSHT_SIDE = 4, 120, 512


def pose(place, angle):
    return place.real, place.imag, angle


def pusht(rng, _):
    """Yields the pictures and true poses of one Push-T episode, at that simulator's 10 Hz.

    The pusher heads for the block, a little to one side or the other.
    """
    size = {"observation_width": PUSHT_SIDE, "observation_height": PUSHT_SIDE}
    world = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels", **size).unwrapped
    picture, _ = world.reset(seed=int(rng.integers(2**31)))
    for frame in range(FRAMES):
        block, agent = world.block, complex(*world.agent.position)
        corners = np.array([corner for shape in block.shapes for corner in shape.get_vertices()])
        middle = complex(*block.local_to_world(tuple((corners.min(axis=0) + corners.max(axis=0)) / 2)))
        yield picture, {"tee": pose(middle, block.angle), "pusher": pose(agent, 0.0)}
        if frame % 15 == 0:
            aim = middle + cmath.rect(rng.uniform(0, 130), rng.uniform(0, 7))
            aim = complex(*np.clip((aim.real, aim.imag), 100, PUSHT_SIDE - 100))
        goal = agent + (aim - agent) * min(1, 25 / (abs(aim - agent) + 1e-9))
        picture, *_ = world.step(np.array([goal.real, goal.imag], np.float32))


def acrobot(rng, episode):
    """Yields the pictures and true poses of one Acrobot episode, at 30 Hz.

    The arm is released from a raised pose with its motor off. The first episode bends the elbow most.
    """
    world = gymnasium.make("Acrobot-v1", render_mode="rgb_array").unwrapped
    world.reset(seed=0)
    world.dt, world.state = 1 / 30, np.array([*(rng.uniform(-1.5, 1.5, 2) if episode else (0.3, 2.6)), 0, 0])
    for _ in range(FRAMES):
        picture, (shoulder, elbow) = world.render(), world.state[:2].tolist()
        length, pivot = len(picture) / 4.4, len(picture) * (0.5 + 0.5j) - 1j
        upper, lower = (cmath.rect(length, math.pi / 2 - angle) for angle in (shoulder, shoulder + elbow))
        middles = pose(pivot + upper / 2, cmath.phase(upper)), pose(pivot + upper + lower / 2, cmath.phase(lower))
        yield picture, dict(zip(("upper", "lower"), middles, strict=True))
        world.step(1)


if __name__ == "__main__":
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    rng = np.random.default_rng(int(sys.argv[2]))
    for simulator in (pusht, acrobot):
        for episode in range(EPISODES):
            (folder := Path(sys.argv[1], simulator.__name__, str(episode))).mkdir(parents=True, exist_ok=True)
            pictures, truths = zip(*simulator(rng, episode), strict=True)
            for frame, picture in enumerate(pictures):
                cv2.imwrite(str(folder / f"{frame}.png"), picture[..., ::-1])
            (folder / "truth.json").write_text(json.dumps(truths))
