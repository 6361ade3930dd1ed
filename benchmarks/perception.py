"""Measures perception's accuracy, speed and memory: ./run exec python benchmarks/perception.py

The peer is OpenCV's contour recipe. It needs an idle machine, and exits 1 if a figure misses its target.
"""

import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import accuracy
import cv2
import numpy as np
from support import pool_table
from support.opencv_peer import contour_recipe
from support.report import report
from support.taught_objects import TABLE, assembly, piece

from vividnet_ros import VividNet
from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy
from vividnet_ros.capsules.primitive.unet.inference import onnx_network, torch_network
from vividnet_ros.capsules.primitive.unet.inputs import features
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.training import textures
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network
from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.model import FIRST_TAUGHT_ID
from vividnet_ros.sim.tabletop import Tabletop, TabletopBody, TabletopLaws
from vividnet_ros.weight_files import SHIPPED_WEIGHTS

FRAMES = 70
# The frames in which tracks start. The 60 after them hold two of the readings of the whole frame.
SETTLING_FRAMES = 10


def scattered(rng, count):
    """Returns `count` random small primitives, spread over a grid so that they lie apart."""
    cells = rng.permutation([complex(x, y) for x in range(45, 620, 50) for y in range(40, 460, 50)])
    return [piece(rng, 26).moved(complex(cell) + complex(*rng.uniform(-4, 4, 2))) for cell in cells[:count]]


def film(rng, items):
    """Returns 640x480 frames of the items drifting over a grained table."""
    table = TABLE + 5 * textures.noise(rng, (480, 640), 3, 6)
    frames = []
    for step in range(FRAMES):
        picture = (table + rng.normal(0, 3, table.shape)).astype(np.uint8)
        for item in items:
            paint(picture, item.moved(item.centre + 0.2 * step))
        frames.append(picture)
    return frames


def bouncing(rng, speed):
    """Returns 640x480 frames of eight like discs, which start at this speed and bounce between four walls."""
    walls = [
        replace(piece(rng, 26), symbol="square", x=x, y=y, angle=0, width=width, height=height)
        for x, y, width, height in ((320, 30, 540, 14), (320, 450, 540, 14), (30, 240, 14, 380), (610, 240, 14, 380))
    ]
    disc = replace(piece(rng, 26), symbol="circle", width=40, height=40)
    discs = [
        disc.moved(complex(x, y)).moving(speed * np.exp(2j * np.pi * rng.random()), 0)
        for x in (140, 260, 380, 500)
        for y in (160, 320)
    ]
    world = Tabletop([TabletopBody((item,), static=item in walls) for item in (*walls, *discs)], TabletopLaws())
    table, frames = TABLE + 5 * textures.noise(rng, (480, 640), 3, 6), []
    for _ in range(FRAMES):
        frames.append((table + rng.normal(0, 3, table.shape)).astype(np.uint8))
        for item in world.truth():
            paint(frames[-1], item)
        world.step()
    return frames


def milliseconds(*jobs):
    """Returns the mean time per frame for each job, which is a pair of a function and its frames.

    The jobs take turns, so that a slow spell of the machine affects them all alike. The first frames are left out.
    """
    times = [[] for _ in jobs]
    for step in range(FRAMES):
        for (function, frames), taken in zip(jobs, times, strict=True):
            began = time.perf_counter()
            function(frames[step % len(frames)])
            taken.append(1000 * (time.perf_counter() - began))
    return [statistics.mean(taken[SETTLING_FRAMES:]) for taken in times]


def tracking_function(lessons=()):
    """Returns a function that tracks objects into the next frame, as the perception node does."""
    perceiver, stamps = Perceiver(CapsuleNetwork(Knowledge(tuple(lessons)))), iter(range(10**6))
    return lambda picture: perceiver.follow(picture, next(stamps) * 10**9 // 30, "benchmark")


def watching_milliseconds(frames):
    """Returns the time to track and store a frame, and the peer's time."""
    with tempfile.TemporaryDirectory() as state, VividNet(state) as system:
        steps = iter(range(FRAMES))
        return milliseconds((lambda picture: system.watch(picture, next(steps) / 30), frames), (contour_recipe, frames))


def node_megabytes(frames):
    """Returns the perception process's peak resident memory, once its frame buffer is full."""
    isolate_network()
    stamps = []
    with (
        tempfile.TemporaryDirectory() as state,
        tempfile.TemporaryFile() as log,
        Supervisor({"camera": "/camera", "state": state}, log=log) as nodes,
        OperatorClient() as client,
    ):
        publish = client.camera("/camera")
        client.on_observation(lambda observation: stamps.append(observation.stamp_ns))

        def step():
            publish(frames[len(stamps) % len(frames)], time.time_ns())
            time.sleep(1 / 30)
            return len(stamps) > 300

        assert wait_until(step, 120)
        status = Path(f"/proc/{nodes.processes['perception'].pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def figures():
    """Yields the figures, in the form that `report` takes."""
    rng, see = np.random.default_rng(0), Perceiver(CapsuleNetwork()).see
    labelled = list(accuracy.scenes(200))
    peer_f1 = accuracy.f1(contour_recipe, labelled)
    yield "F1 on hard scenes", accuracy.f1(lambda p: see(p).objects, labelled), None, f"contours {peer_f1:.2f}"

    ten, hundred = film(rng, scattered(rng, 10)), film(rng, scattered(rng, 100))
    still, peer, few, many, peer_many = milliseconds(
        (see, ten),
        (contour_recipe, ten),
        (tracking_function(), ten),
        (tracking_function(), hundred),
        (contour_recipe, hundred),
    )
    yield "a still of 10 objects / contours", still / peer, 4, f"{still:.1f} ms against {peer:.1f} ms"
    found = len(see(hundred[0]).objects)
    note = f"{many:.1f} ms against {few:.1f} ms, {found} found; contours {peer_many / peer:.2f}"
    yield "tracking 100 objects / 10", many / few, 10, note

    shot = list(pool_table.shot(FRAMES))
    ours, peer = milliseconds((tracking_function(), shot), (contour_recipe, shot))
    yield (
        "tracking a 1024x576 pool frame, ms",
        ours,
        33,
        f"contours {peer:.1f}; {len(see(shot[0]).objects)} of 16 found",
    )

    lessons = [
        Lesson(n + 1, Remedy.NEW_CAPSULE, f"thing {n}", FIRST_TAUGHT_ID + n, "", assembly(rng)) for n in range(200)
    ]
    places = (130 + 130j, 320 + 340j, 500 + 140j)
    shown = film(
        rng,
        [
            p.moved(at + 1j * p.centre, np.pi / 2)
            for at, lesson in zip(places, lessons[:3], strict=True)
            for p in lesson.parts
        ],
    )
    small, large = milliseconds((tracking_function(lessons[:8]), shown), (tracking_function(lessons), shown))
    named = sum(
        item.symbol in ("thing 0", "thing 1", "thing 2") for item in tracking_function(lessons)(shown[0]).objects
    )
    yield "200 taught symbols / 8", large / small, 1.5, f"{large:.1f} ms against {small:.1f} ms, {named} of 3 named"

    noise = [
        cv2.resize(rng.integers(0, 256, (120, 160, 3), np.uint8), (640, 480), interpolation=cv2.INTER_NEAREST)
        for _ in range(5)
    ]
    specks = np.full((480, 640, 3), 150, np.uint8)
    for x, y in rng.integers(0, (640, 480), (3000, 2)).tolist():
        cv2.circle(specks, (x, y), 4, rng.integers(0, 256, 3).tolist(), -1)
    for name, frames in (("noise", noise), ("3,000 specks", [specks])):
        ours, peer = milliseconds((tracking_function(lessons), frames), (contour_recipe, frames))
        scene = see(frames[0])
        yield (
            f"a frame of {name}, ms",
            ours,
            None,
            f"contours {peer:.1f}; {len(scene.objects)} objects, truncated {scene.truncated}",
        )
    for name, speed, most in (("eight moving discs", 250, 1.5), ("eight still discs", 0, 0.75)):
        ours, peer = watching_milliseconds(bouncing(rng, speed))
        yield f"watching {name} / contours", ours / peer, most, f"{ours:.1f} ms against {peer:.1f} ms"

    weights, inputs = SHIPPED_WEIGHTS / "encoder.npz", [features(cv2.resize(ten[0], (320, 240)))[None]]
    ours, peer = milliseconds((onnx_network(weights), inputs), (torch_network(weights, "cpu"), inputs))
    yield "the U-Net in ONNX Runtime / torch", ours / peer, 1, f"{ours:.1f} ms against {peer:.1f} ms"
    yield "the perception node, MB", node_megabytes(ten), 600, ""


if __name__ == "__main__":
    sys.exit(report(figures()))
