"""What a minute of video teaches, beside pymunk: ./run exec python benchmarks/physics_learning.py [--seed N] [WORLD…]

It takes two minutes a world, and exits 1 where a figure misses its target.
"""

import argparse
import cmath
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
from support.report import report
from support.worlds import WORLDS, Camera, played

from vividnet_ros import VividNet
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.sim.tabletop import FPS, Tabletop, TabletopLaws

LESSONS, LESSON_FRAMES, TRIALS, TRIAL_FRAMES = 20, 90, 60, 10
CHECKED = (FPS // 3, FPS)
# The peers start from the truth, measured to this many pixels and pixels a second.
PLACE_NOISE, VELOCITY_NOISE = 0.1, 1.0


def film(system, camera, truths):
    """The last observation of a new episode."""
    return [system.watch(camera(truth), frame / FPS) for frame, truth in enumerate(truths)][-1]


def teach(system, camera, world, rng):
    """Shows it a minute of the world, and returns the seconds that it then takes to learn."""
    for _ in range(LESSONS):
        film(system, camera, played(*world(rng), LESSON_FRAMES))
    began = time.perf_counter()
    system.learn_physics()
    return time.perf_counter() - began


def peer_end(things, laws, moment, rng, told):
    """The primitives a second after `moment`, a running table, by pymunk. Unless `told`, it knows only the joints."""
    if not told:
        things, laws = (
            [replace(one, density=1, restitution=0.8, friction=0.2, charge=0) for one in things],
            TabletopLaws(),
        )
    table = Tabletop(things, laws)
    for thing, body, real in zip(things, table.bodies, moment.bodies, strict=True):
        if not thing.static:
            body.angle, body.angular_velocity = real.angle, real.angular_velocity
            body.position = real.position + tuple(rng.normal(0, PLACE_NOISE, 2))
            body.velocity = real.velocity + tuple(rng.normal(0, VELOCITY_NOISE, 2))
    for _ in range(FPS):
        table.step()
    return table.truth()


def trial(system, camera, world, rng):
    """For each moving primitive, our error and the peers' after a second. Then whether each 90% region held."""
    things, laws = world(rng)
    table, truths = Tabletop(things, laws), []
    for _ in range(TRIAL_FRAMES):
        table.step()
        truths.append(table.truth())
    seen, start = film(system, camera, truths), truths[-1]
    peers = [peer_end(things, laws, table, rng, told) for told in (False, True)]
    began = time.perf_counter()
    future = system.query("PREDICT FOR 1s").observations
    elapsed, truths = time.perf_counter() - began, [table.step() or table.truth() for _ in future]
    errors, held = [], []
    for index, item in enumerate(start):
        own = min(seen.leaves(), key=lambda leaf, item=item: abs(leaf.centre - item.centre))
        # Parts of one colour are seen as one blob, so each true part is followed as a point of that.
        arm = (item.centre - own.centre) * cmath.rect(own.symbol == "blob", -own.angle)
        path = np.array([truth[index].centre for truth in truths])
        if np.abs(path - item.centre).max() > 1:
            ours = [next(leaf for leaf in future[n - 1].leaves() if leaf.track == own.track) for n in CHECKED]
            places = [guess.centre + arm * cmath.rect(1, guess.angle) for guess in ours]
            ends = (places[-1], item.centre + item.velocity, *(peer[index].centre for peer in peers))
            errors.append(np.abs(ends - path[-1]))
            for n, guess in zip(CHECKED, ours, strict=True):
                centre = path[n - 1] - arm * cmath.rect(1, own.angle + truths[n - 1][index].angle - item.angle)
                held.append(abs(guess.centre - centre) <= SIGMAS_FOR_90_PERCENT * guess.position_sigma)
    return errors, held, elapsed


def figures(names, seed):
    everywhere = []
    for name in names:
        rng = np.random.default_rng((seed, list(WORLDS).index(name)))
        camera = Camera(rng)
        with tempfile.TemporaryDirectory() as state, VividNet(state) as system:
            learning = teach(system, camera, WORLDS[name], rng)
            errors, held, elapsed = zip(*(trial(system, camera, WORLDS[name], rng) for _ in range(TRIALS)), strict=True)
        (ours, straight, untuned, told), held = np.concatenate(errors).mean(axis=0), np.concatenate(held)
        beside = f"straight {straight:.1f}, untuned {untuned:.1f}, told {told:.1f}; regions hold {held.mean():.0%}"
        beside += f"; learns in {learning:.0f} s, answers in {1000 * np.median(elapsed):.0f} ms"
        yield f"{name}: error after 1 s, px", ours, min(straight, untuned) / 4, beside
        everywhere += held.tolist()
    yield "90% regions that hold the truth, %", 100 * np.mean(everywhere), (85, 95), f"of {len(everywhere)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help=f"any of {', '.join(WORLDS)}")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sys.exit(report(figures(arguments.worlds or WORLDS, arguments.seed)))
