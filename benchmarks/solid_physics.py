"""Measures the speed and the learning of solids' physics: ./run exec python benchmarks/solid_physics.py [--seed N]

It needs Bullet, which `./run demo --solids` installs. It takes about five minutes, and exits 1 if a figure misses its
target.
"""

import argparse
import math
import sys
import tempfile
import time
from dataclasses import replace

import mujoco
import numpy as np
from support.report import report

from vividnet_ros import Add, Impulse, Push, Solid, VividNet
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.spatial.export import scene_as_mjcf
from vividnet_ros.scene.spatial.rotations import from_angles
from vividnet_ros.sim.bullet_table import BulletTable
from vividnet_ros.sim.depth_camera import DepthCamera
from vividnet_ros.sim.heap import CAMERA, LENS

FPS, ROLL_OUTS, SECONDS = 30, 64, 1.0
MATRIX = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]
# Each thing's shape, size and paint, and then its true density, and its friction and restitution against the table.
BOX = "box", (0.1, 0.07, 0.04), (0.85, 0.2, 0.15), (500.0, 0.2, 0.0)
HEAVY_BOX = "box", (0.07, 0.07, 0.05), (0.15, 0.35, 0.85), (1500.0, 0.15, 0.0)
BALL = "sphere", (0.06,) * 3, (0.2, 0.7, 0.25), (500.0, 0.6, 0.7)
FINGER = "cylinder", (0.03, 0.03, 0.12), (0.9, 0.8, 0.15), (1000.0, 1.0, 0.0)


def speed(rng):
    """Times impulses on two stacks of four, beside MuJoCo alone on the exported model."""
    shapes = zip(("box", "cylinder", "box", "sphere"), (0.08, 0.06, 0.05, 0.04), strict=True)
    adds = [Add(shape, {"x": x, "width": width, "depth": width}) for shape, width in shapes for x in (-0.06, 0.06)]
    with tempfile.TemporaryDirectory() as state, VividNet(state) as robot:
        scene = robot.fabricate(*adds)
        model = mujoco.MjModel.from_xml_string(scene_as_mjcf(scene, (), PhysicsModel()))
        data, struck, velocities = (
            mujoco.MjData(model),
            rng.integers(8, size=ROLL_OUTS),
            rng.normal(0, 0.5, (ROLL_OUTS, 2)),
        )
        impulses = velocities * model.body_mass[1 + struck, None]
        candidates = [
            [Impulse(scene.objects[index].track, *pair)] for index, pair in zip(struck, impulses, strict=True)
        ]

        def ours():
            robot.predict(SECONDS, origin=scene, step=0.1, candidates=candidates)

        def alone():
            for index, velocity in zip(struck, velocities, strict=True):
                mujoco.mj_resetData(model, data)
                data.qvel[6 * index : 6 * index + 2] = velocity
                mujoco.mj_step(model, data, round(SECONDS / model.opt.timestep))

        own, peer = np.min([[timed(ours), timed(alone)] for _ in range(4)], axis=0)
    yield "64 roll-outs of eight solids, over MuJoCo alone", own / peer, 1.3, f"{own:.2f} s against {peer:.2f} s"


def timed(work):
    began = time.process_time()
    work()
    return time.process_time() - began


class Scene:
    """A Bullet table in front of a depth camera, which the robot watches as one episode."""

    def __init__(self, robot, rng):
        self.table, self.paints, self.frames = BulletTable(), [], 0
        self.robot, self.camera, self.source = robot, DepthCamera(CAMERA, LENS, rng=rng), f"take {rng.integers(10**9)}"

    def add(self, thing, place, turn=0.0, bottom=0.0, velocity=0j):
        shape, size, paint, material = thing
        solid = Solid(shape, (place.real, place.imag, bottom + size[2] / 2), from_angles(0, 0, turn), size)
        self.paints.append(paint)
        return self.table.add(replace(solid, velocity=(velocity.real, velocity.imag, 0.0)), *material)

    def film(self, frames):
        for self.frames in range(self.frames + 1, self.frames + 1 + frames):  # noqa: B020
            picture, depth, _ = self.camera.render(list(self.table.solids().values()), self.paints)
            seen = self.robot.watch(picture, self.frames / FPS, self.source, depth=depth)
            self.table.step(1 / FPS)
        return seen


def pushed(scene, rng, wait):
    """Pushes the box with the finger. Returns the push, and where the box ends. `wait` lets some frames pass."""
    box, place = scene.box, complex(*scene.table.solids()[scene.box].position[:2])
    way, pace = np.exp(1j * rng.uniform(-0.4, 0.4)) * -np.sign(place.real), rng.uniform(0.3, 0.55)
    start, frames = place + way * complex(-0.17, rng.uniform(-0.015, 0.015)), round(0.15 / pace * FPS)
    finger = scene.add(FINGER, start, bottom=0.002)
    for velocity, count in ((0j, 4), (way * pace, frames), (0j, 16)):
        scene.table.drive(finger, (velocity.real, velocity.imag, 0.0))
        wait(count)
    end = start + way * pace * frames / FPS
    return Push((start.real, start.imag), (end.real, end.imag), pace, FINGER[1][0] / 2), scene.table.solids()[box]


def with_box(robot, rng):
    scene = Scene(robot, rng)
    scene.box = scene.add(BOX, complex(0.04 * rng.choice((-1, 1)), rng.uniform(0.5, 0.6)), rng.uniform(-0.5, 0.5))
    return scene


def learning(rng):
    """Learns from pushes, collisions and bounces that Bullet makes, and then predicts new pushes."""
    with (
        tempfile.TemporaryDirectory() as state,
        VividNet(state, lens=MATRIX, profile="objects", models="none") as robot,
    ):
        tests = []
        for _ in range(20):
            scene = with_box(robot, rng)
            seen = scene.film(3)
            tests.append((seen, *pushed(scene, rng, lambda frames, table=scene.table: table.step(frames / FPS))))

        def error():
            ends = [robot.predict(1.5, push, origin=seen, step=1.5).solids[0, -1, 0, :3] for seen, push, _ in tests]
            return 1000 * np.median(
                [math.dist(end, truth.position) for end, (*_, truth) in zip(ends, tests, strict=True)]
            )

        before = error()
        for take in range(12):
            pushed(scene := with_box(robot, rng), rng, scene.film)
            if take % 2:
                (scene := Scene(robot, rng)).add(HEAVY_BOX, -0.2 + 0.55j, velocity=complex(rng.uniform(0.95, 1.1)))
                scene.add(BOX, complex(rng.uniform(0.0, 0.03), 0.55))
                scene.film(22)
                (scene := Scene(robot, rng)).add(
                    BALL, complex(rng.uniform(-0.1, 0.1), 0.5), bottom=rng.uniform(0.08, 0.12)
                )
                scene.film(24)
        began = time.perf_counter()
        study, seconds = robot.learn_physics(), time.perf_counter() - began
        after, listed = error(), robot.physics()

    def learnt(words, name):
        return next(entry.value for entry in listed if words in entry.description and entry.name == name)

    beside = f"{after:.1f} mm against {before:.1f} mm"
    yield "a pushed box's error, over that with defaults", after / before, 1 / 3, beside
    yield "its friction against the table", learnt("red box", "table_friction") / 9.81, None, f"truly {BOX[3][1]}"
    ratio = math.prod(HEAVY_BOX[1]) * HEAVY_BOX[3][0] / (math.prod(BOX[1]) * BOX[3][0])
    masses = learnt("blue box", "mass") / learnt("red box", "mass")
    yield "the ratio of the boxes' masses", masses, None, f"truly {ratio:.2f}"
    yield "the ball's restitution", learnt("green sphere", "restitution"), None, f"truly {BALL[3][2]}"
    yield "seconds to learn", seconds, None, f"from {study.frames} frames"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    rng = np.random.default_rng(parser.parse_args().seed)
    sys.exit(report(figure for part in (speed, learning) for figure in part(rng)))
