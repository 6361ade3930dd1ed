"""Measures the error of predictions after a minute of learning from video, and compares it with pymunk's.

./run exec python benchmarks/physics_learning.py [--seed N] [WORLD…]

It takes half a minute a world, and exits 1 if a figure misses its target.
"""

import argparse
import cmath
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
from support.report import report
from support.worlds import WORLDS, Camera, played, table_of

from vividnet_ros import VividNet
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.sim.tabletop import FPS, TabletopLaws

# The episodes to learn from, which add up to a minute.
EPISODES, EPISODE_FRAMES = 20, 90
# The predictions that are scored, and the frames that are watched before each.
TRIALS, TRIAL_FRAMES = 60, 10
# The frames ahead at which the predicted 90% regions are checked.
CHECKED_FRAMES = (FPS // 3, FPS)
# The peers start from the true state plus this much noise, in pixels and pixels a second.
PLACE_NOISE, VELOCITY_NOISE = 0.1, 1.0


def film(system, camera, truths):
    """Shows the system the frames as a new episode, and returns the last observation."""
    return [system.watch(camera(truth), frame / FPS) for frame, truth in enumerate(truths)][-1]


def teach(system, camera, world, rng):
    """Shows the system a minute of the world, and returns the seconds that it then takes to learn."""
    for _ in range(EPISODES):
        film(system, camera, played(*world(rng), EPISODE_FRAMES))
    began = time.perf_counter()
    system.learn_physics()
    return time.perf_counter() - began


def peer_end(things, laws, true_table, rng, told):
    """Returns the primitives that pymunk predicts for a second after the present state of `true_table`.

    If `told`, pymunk has the true materials and laws. Otherwise it knows only the walls and joints.
    """
    if not told:
        things, laws = (
            [replace(thing, density=1, restitution=0.8, friction=0.2, charge=0) for thing in things],
            TabletopLaws(),
        )
    table = table_of(things, laws)
    for thing, body, real in zip(things, table.bodies, true_table.bodies, strict=True):
        if not thing.static:
            body.angle, body.angular_velocity = real.angle, real.angular_velocity
            body.position = real.position + tuple(rng.normal(0, PLACE_NOISE, 2))
            body.velocity = real.velocity + tuple(rng.normal(0, VELOCITY_NOISE, 2))
    for _ in range(FPS):
        table.step()
    return table.truth()


def trial(system, camera, world, rng):
    """Predicts one new episode for a second. Returns the errors, the regions' hits, and the query's seconds.

    Each moving primitive has four errors: ours, a straight line's, untuned pymunk's and told pymunk's. The hits say
    whether each predicted 90% region contained the true position.
    """
    things, laws = world(rng)
    table, truths = table_of(things, laws), []
    for _ in range(TRIAL_FRAMES):
        table.step()
        truths.append(table.truth())
    seen, start = film(system, camera, truths), truths[-1]
    peers = [peer_end(things, laws, table, rng, told) for told in (False, True)]
    began = time.perf_counter()
    future = system.query("PREDICT FOR 1s").observations
    elapsed, truths = time.perf_counter() - began, [table.step() or table.truth() for _ in future]
    errors, inside = [], []
    for index, item in enumerate(start):
        nearest = min(seen.leaves(), key=lambda leaf, item=item: abs(leaf.centre - item.centre))
        # Parts of one colour are seen as one blob, so each true part is followed as a point of that blob.
        offset = (item.centre - nearest.centre) * cmath.rect(nearest.symbol == "blob", -nearest.angle)
        path = np.array([truth[index].centre for truth in truths])
        if np.abs(path - item.centre).max() > 1:
            ours = [
                next(leaf for leaf in future[n - 1].leaves() if leaf.track == nearest.track) for n in CHECKED_FRAMES
            ]
            places = [predicted.centre + offset * cmath.rect(1, predicted.angle) for predicted in ours]
            ends = (places[-1], item.centre + item.velocity, *(peer[index].centre for peer in peers))
            errors.append(np.abs(ends - path[-1]))
            for n, predicted in zip(CHECKED_FRAMES, ours, strict=True):
                centre = path[n - 1] - offset * cmath.rect(1, nearest.angle + truths[n - 1][index].angle - item.angle)
                inside.append(abs(predicted.centre - centre) <= SIGMAS_FOR_90_PERCENT * predicted.position_sigma)
    return errors, inside, elapsed


def figures(names, seed):
    all_inside = []
    for name in names:
        rng = np.random.default_rng((seed, list(WORLDS).index(name)))
        camera = Camera(rng)
        with tempfile.TemporaryDirectory() as state, VividNet(state) as system:
            learning = teach(system, camera, WORLDS[name], rng)
            errors, inside, elapsed = zip(
                *(trial(system, camera, WORLDS[name], rng) for _ in range(TRIALS)), strict=True
            )
        (ours, straight, untuned, told), inside = np.concatenate(errors).mean(axis=0), np.concatenate(inside)
        note = f"straight {straight:.1f}, untuned {untuned:.1f}, told {told:.1f}; regions hold {inside.mean():.0%}"
        note += f"; answers in {1000 * np.median(elapsed):.0f} ms"
        yield f"{name}: error after 1 s, px", ours, min(straight, untuned) / 4, note
        yield "  learning from a minute of video, s", learning, 10, ""
        all_inside += inside.tolist()
    yield "90% regions that hold the truth, %", 100 * np.mean(all_inside), (85, 95), f"of {len(all_inside)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help=f"any of {', '.join(WORLDS)}")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sys.exit(report(figures(arguments.worlds or WORLDS, arguments.seed)))
