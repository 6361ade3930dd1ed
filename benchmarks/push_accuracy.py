"""Compares imagined pushes with MuJoCo's: ./run exec python benchmarks/push_accuracy.py [--seed N]

Each plate stands on many small feet, so its friction is spread over its area. The robot sees drawings of it, at a
millimetre to the pixel. It needs `./run exec pip install mujoco`, and exits 1 if a figure misses its target.
"""

import argparse
import cmath
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
from support.report import report

from vividnet_ros import Instance, Push, VividNet, paint

# The finger's radius, speed and travel, in metres and seconds. It meets the plate about half-way.
RADIUS, SPEED, TRAVEL = 0.01, 0.1, 0.1
# The coefficients of friction against the table and against the finger.
TABLE, FINGER = 0.35, 0.6
FPS, STEPS_PER_FRAME, FRAMES_PER_PUSH = 30, 40, 36
# The pushes that are watched for learning, and those that are scored.
WATCHED, SCORED = 12, 30
MIDDLE = 0.32 + 0.24j
# Each plate's rectangles, as x, y, width and height, with the centre of mass at the origin.
PLATES = {"box": [(0, 0, 0.09, 0.06)], "T": [(0, -0.02, 0.1, 0.03), (0, 0.025, 0.04, 0.06)]}
# The distance between feet.
PITCH = 0.01


def simulator(rectangles):
    geoms = []
    for x, y, width, height in rectangles:
        geoms.append(f'<geom type="box" pos="{x} {y} .003" size="{width / 2} {height / 2} .002" contype="2"/>')
        xs, ys = (np.arange(PITCH / 2 - side / 2, side / 2, PITCH) for side in (width, height))
        geoms += [f'<geom size=".001" mass="0" pos="{x + dx} {y + dy} .001"/>' for dx in xs for dy in ys]
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco><option timestep="{1 / FPS / STEPS_PER_FRAME}" cone="elliptic" impratio="10"/>
      <default><geom conaffinity="0" friction="0" solref=".004 1"/></default>
      <worldbody><geom type="plane" size="1 1 1" contype="0" conaffinity="1" friction="{TABLE}"/>
        <body><freejoint/>{"".join(geoms)}</body>
        <body><joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
          <geom size="{RADIUS}" pos="0 0 .003" mass="1e4" contype="0" conaffinity="2" friction="{FINGER}"/></body>
      </worldbody></mujoco>""")


def carried_out(model, start, way):
    """Yields the plate's place and angle, and the finger's place, in each frame of a push."""
    data = mujoco.MjData(model)
    data.qpos[:2], data.qpos[7:] = (MIDDLE.real, MIDDLE.imag), (start.real, start.imag)
    for frame in range(FRAMES_PER_PUSH):
        yield complex(*data.qpos[:2]), 2 * np.arctan2(data.qpos[6], data.qpos[3]), complex(*data.qpos[7:])
        data.qvel[6:] = np.multiply((way.real, way.imag), SPEED * (frame < round(TRAVEL / SPEED * FPS)))
        mujoco.mj_step(model, data, STEPS_PER_FRAME)


def photo(rng, rectangles, place, angle, finger=None):
    picture = np.full((480, 640, 3), 175, np.uint8)
    red, blue = ({"red": redness, "green": 0.2, "blue": 1 - redness} for redness in (0.9, 0.1))
    for x, y, width, height in rectangles:
        # The rectangles overlap a little, so that no seam shows between them.
        part = Instance("square", width=1000 * width, height=1000 * height + (len(rectangles) > 1), attributes=red)
        paint(picture, part.moved(1000 * (place + complex(x, y) * cmath.rect(1, angle)), angle))
    if finger:
        disc = Instance("circle", width=2000 * RADIUS, height=2000 * RADIUS, attributes=blue)
        paint(picture, disc.moved(1000 * finger))
    return (picture + rng.normal(0, 2, (480, 640, 1))).clip(0, 255).astype(np.uint8)


def random_push(rng):
    way = cmath.rect(1, rng.uniform(0, 2 * np.pi))
    return MIDDLE + way * complex(-0.085, rng.uniform(-0.025, 0.025)), way


def misses(robot, picture, pushes, truths):
    """Returns each imagined push's error, in millimetres and in degrees."""
    for frame in range(10):
        scene = robot.watch(picture, frame / FPS, source="scoring")
    (plate,) = scene.objects
    ways = ((start, start + TRAVEL * way) for start, way in pushes)
    # The calibration's y runs up the picture.
    candidates = [[Push((a.real, 0.48 - a.imag), (b.real, 0.48 - b.imag), SPEED, RADIUS)] for a, b in ways]
    x, y, angle = robot.predict(2, step=2, origin=scene, candidates=candidates).states[:, -1, 0, :3].T
    places, angles, _ = np.array(truths).T
    seen = complex(plate.x, 0.48 - plate.y)
    apart = x + 1j * (0.48 - y) - places - (seen - MIDDLE) * np.exp(1j * angles)
    return 1000 * abs(apart), np.degrees(abs(plate.angle - angle - angles))


def figures(scratch, seed):
    rng = np.random.default_rng(seed)
    for name, rectangles in PLATES.items():
        model, pushes = simulator(rectangles), [random_push(rng) for _ in range(SCORED)]
        truths = [list(carried_out(model, *push))[-1] for push in pushes]
        for friction in ("default", "stated", "learnt"):
            corners = ((0, 480), (640, 480), (640, 0), (0, 0))
            with VividNet(scratch / name / friction, corners=corners, size=(0.64, 0.48)) as robot:
                if friction == "stated":
                    robot.set_physics("world", {"table_friction": 9.81 * TABLE, "friction": FINGER})
                if friction == "learnt":
                    poses = (pose for _ in range(WATCHED) for pose in carried_out(model, *random_push(rng)))
                    for frame, pose in enumerate(poses):
                        robot.watch(photo(rng, rectangles, *pose), frame / FPS)
                    begun, study = time.perf_counter(), robot.learn_physics()
                    errors = f"held-out error {1000 * study.old_error:.1f} to {1000 * study.new_error:.1f} mm"
                    yield f"{name}: learning from {study.frames} frames, s", time.perf_counter() - begun, 10, errors
                apart, turned = misses(robot, photo(rng, rectangles, MIDDLE, 0), pushes, truths)
                note = f"and {np.median(turned):.1f} degrees. At worst {apart.max():.1f} mm, {turned.max():.1f} degrees"
                yield f"{name}: median error with {friction} friction, mm", np.median(apart), None, note


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), parser.parse_args().seed)))
