"""Plays gym-pusht with examples/push_t.py: ./run exec python benchmarks/pushing.py [--starts N] [--seed N]

The peer is the same planner with gym-pusht itself as its model, and the true state. Unless it is given `--packages`,
this installs gym-pusht in a scratch folder. It exits 1 if a figure misses its target.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from support.report import report

from vividnet_ros import Instance, VividNet

EXAMPLES = Path(__file__).parents[1] / "examples"
sys.path.append(str(EXAMPLES))

from push_t import LENGTHS, MAX_STEPS, SPEED, Imagination, new_world, play  # noqa: E402

# The episodes from whose pushes the robot learns. They are not among those that are scored.
PRACTICE = 4


class TrueSimulator:
    """The planner's model, from the environment's true state and a second copy of its simulator."""

    def __init__(self, world):
        self.world, self.copy = world, new_world()[0]
        block = self.copy.block
        parts = []
        for shape in block.shapes:
            corners = np.array(shape.get_vertices())
            (width, height), middle = np.ptp(corners, axis=0), block.local_to_world(tuple(corners.mean(axis=0)))
            parts.append(Instance("square", width=width, height=height).moved(complex(*middle), block.angle))
        self.goal = replace(Instance("tee").moved(self.centre_of(block), block.angle), parts=tuple(parts))

    @staticmethod
    def centre_of(block):
        return complex(*block.local_to_world(block.center_of_gravity))

    def look(self, picture):
        """Ignores the picture."""

    def pose(self, block=None):
        block = block or self.world.block
        return self.centre_of(block) - self.goal.centre, np.exp(1j * (block.angle - self.goal.angle))

    def imagine(self, starts, ends):
        copy, poses = self.copy, []
        for start, velocity in zip(starts, SPEED * (ends - starts) / abs(ends - starts), strict=True):
            copy.block.angle, copy.block.position = self.world.block.angle, self.world.block.position
            copy.agent.position, copy.agent.velocity = (start.real, start.imag), (velocity.real, velocity.imag)
            for length in np.diff(LENGTHS, prepend=0):
                for _ in range(round(length / SPEED / copy.dt)):
                    copy.space.step(copy.dt)
                poses.append(self.pose(copy.block))
        return np.array(poses).T.reshape(2, len(starts), -1)


def score(world, model, seeds):
    """Returns the number of episodes that succeed, and a note of how long they take."""
    steps = [play(world, model, seed) for seed in seeds]
    median = np.median([count or MAX_STEPS for count in steps])
    failed = [seed for seed, count in zip(seeds, steps, strict=True) if not count]
    return len(seeds) - len(failed), f"of {len(seeds)}, in a median of {median:.0f} steps. Failed: {failed or 'none'}"


def misses(model, peer, seeds):
    """Returns the median errors of imagined pushes that move the T, in pixels and degrees."""
    found = []
    for seed in seeds:
        picture, _ = peer.world.reset(seed=seed)
        for _ in range(5):
            model.look(picture)
        rng, (offset, _) = np.random.default_rng(seed), peer.pose()
        ways = np.exp(2j * np.pi * rng.random(32))
        starts = peer.goal.centre + offset + ways * (-110 + 1j * rng.uniform(-50, 50, 32))
        (true, true_turns), (offsets, turns) = (
            one.imagine(starts, starts + LENGTHS[-1] * ways) for one in (peer, model)
        )
        apart = abs(offsets + (model.goal.centre - peer.goal.centre) * (1 - turns) - true)
        found.append(np.column_stack((apart[:, -1], abs(np.angle(turns / true_turns, deg=True))[:, -1])))
        found[-1] = found[-1][abs(true[:, -1] - offset) > 10]
    return np.median(np.concatenate(found), axis=0)


def figures(scratch, options):
    if not options.packages:
        listed = ("--no-deps", "--target", scratch / "packages", "-r", EXAMPLES / "push_t_requirements.txt")
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *listed], check=True)
    sys.path.insert(0, str(options.packages or scratch / "packages"))
    (world, solved_picture), seeds = new_world(), range(options.seed, options.seed + options.starts)
    best, note = score(world, peer := TrueSimulator(world), seeds)
    yield "successes with the simulator as the model", best, None, note
    for name, practice in (("no physics learnt", 0), (f"after watching {PRACTICE} episodes", PRACTICE)):
        with VividNet(scratch / name) as robot:
            model = Imagination(robot, solved_picture)
            if practice:
                score(world, model, range(seeds.stop, seeds.stop + practice))
                begun, study = time.perf_counter(), robot.learn_physics()
                errors = f"{study.frames} frames, held-out error {study.old_error:.1f} to {study.new_error:.1f} px"
                yield "learning, s", time.perf_counter() - begun, 10, errors
            successes, note = score(world, model, seeds)
            yield f"successes from pixels, {name}", successes, (round(0.8 * best, 1), len(seeds)), note
            apart, turned = misses(model, peer, seeds)
            yield "  median error of an imagined push, px", apart, None, f"and {turned:.1f} degrees"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--packages", type=Path, help="a folder in which gym-pusht is installed already")
    parser.add_argument("--starts", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1000, help="that of the first start")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), parser.parse_args())))
