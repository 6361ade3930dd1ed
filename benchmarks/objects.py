"""Measures the objects profile on colour alone: ./run exec python benchmarks/objects.py [FOLDER]

FOLDER has real frames and their labels, as for solids.py. It exits 1 if a figure misses its target.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import torch
from solids import overlap
from support.report import report
from support.running_nodes import cpu_seconds, five_nodes
from transformers import Sam2Model

from vividnet_ros import VividNet, mask
from vividnet_ros.capsules.appearance.models.inputs import network_input
from vividnet_ros.capsules.appearance.models.loading import SAM

sys.path.append(str(Path(__file__).parents[1] / "test"))
from helpers.everyday import Put, in_rows, table

FPS, KNOWN, MANY, NEWCOMERS = 30, 10, 200, 5


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


def teach(robot, kinds):
    for kind in kinds:
        put = Put(kind, 320, 240)
        robot.teach(table([put]), f"call it a thing{kind}", put.box)


@torch.inference_mode()
def grid(model, picture):
    """The peer: SAM at its own 1024×1024 with 16×16 point prompts. It leaves out choosing among the masks."""
    embeddings = model.get_image_embeddings(network_input(cv2.resize(picture, (1024, 1024))[None], model.device))
    steps = torch.arange(32.0, 1024, 64)
    for points in torch.cartesian_prod(steps, steps).split(4):
        model(image_embeddings=embeddings, input_points=points[None, :, None])


def looks(state):
    """Times a first look at eight known objects and two unknown ones."""
    picture = table(in_rows([*range(1, 9), 1001, 1002]))
    with VividNet(state, profile="objects") as robot:
        teach(robot, range(1, 9))
        few = seconds(lambda: robot.see(picture))
        model = Sam2Model.from_pretrained(SAM.name, revision=SAM.revision)
        peer = seconds(lambda: grid(model, picture), 1)
        yield "a first look, as a share of SAM's grid", few / peer, 1 / 3, f"{few:.2f} s against {peer:.1f} s"
        teach(robot, range(9, MANY + 1))
        many, names = seconds(lambda: robot.see(picture)), {item.symbol for item in robot.see(picture).objects}
        right = len(names & {f"thing{kind}" for kind in range(1, 9)})
        yield f"  with {MANY} taught, as a multiple of 8", many / few, 1.2, f"{many:.2f} s; {right} of 8 named rightly"


def film(publish, pictures, until, longest=60):
    """Publishes the pictures in a loop at `FPS` until a test holds, and returns the seconds that it took."""
    began, frame = time.monotonic(), 0
    while not until() and time.monotonic() < began + longest:
        publish(pictures[frame % len(pictures)], time.time_ns())
        frame += 1
        time.sleep(max(began + frame / FPS - time.monotonic(), 0))
    return time.monotonic() - began


def live(state):
    """Runs the five nodes on ten known objects, of which three move, and then pushes further known ones into view."""
    *puts, _, place = in_rows(range(1, KNOWN + 3), size=90)

    def at(frame):
        sway = np.sin(frame * np.pi / 30)
        return [p._replace(x=p.x + 15 * sway, angle=p.angle + 0.3 * sway) if p.kind <= 3 else p for p in puts]

    moving, still = [table(at(n), seed=n) for n in range(60)], [table(puts, seed=n) for n in range(5)]
    with five_nodes(state, profile="objects") as (nodes, client, _):
        publish, node, seen, delays = client.camera("/eye"), nodes.processes["perception"], [], []
        client.on_observation(lambda scene: seen.append({item.symbol: item.track for item in scene.objects}))
        film(publish, still, lambda: seen and len(seen[-1]) == KNOWN)
        first = len(seen)
        took, frames = film(publish, moving, lambda: False, 20), seen[first:]
        named = np.mean([f"thing{put.kind}" in frame for frame in frames for put in puts])
        yield f"{KNOWN} known objects: frames a second", len(frames) / took, (15, FPS + 1), f"of {FPS}"
        yield "  named rightly, %", 100 * named, (95, 100), f"{len({t for f in frames for t in f.values()})} tracks"
        for kind in range(KNOWN + 1, KNOWN + 1 + NEWCOMERS):
            film(publish, still, lambda: False, 3)
            path = [table([*puts, Put(kind, x, place.y, size=90)]) for x in np.linspace(690, place.x, FPS // 2)]
            film(publish, path, lambda: False, (len(path) - 0.5) / FPS)
            delays.append(film(publish, path[-1:], lambda kind=kind: f"thing{kind}" in seen[-1]))
        yield "  a new one is named after coming to rest, worst s", max(delays), 3, f"median {median(delays):.2f}"
        peak = int(Path(f"/proc/{node.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        yield f"  the perception node with {MANY} taught, peak MB", peak, 1500, ""
        film(publish, still, lambda: False, 4)
        spent = cpu_seconds(node)
        took = film(publish, still, lambda: False, 10)
        yield "  its load on a still table, % of a core", 100 * (cpu_seconds(node) - spent) / took, None, ""


def real(state, folder):
    robot, scores = VividNet(state, profile="objects"), []
    for path in sorted((folder / "colour").iterdir()):
        scene, truth = robot.see(cv2.imread(str(path))), cv2.imread(str(folder / "labels" / f"{path.stem}.png"), -1)
        scores.append(overlap(truth, sum((n * mask(scene, i) for n, i in enumerate(scene.objects, 1)), 0 * truth)))
    _, hits, objects, claims = np.sum(scores, axis=0)
    yield f"{len(scores)} real frames: overlap F", np.mean(scores, axis=0)[0], (0.85, 1), ""
    yield "  objects found, F1", 2 * hits / (objects + claims), (0.78, 1), f"of {objects:.0f}"


def figures(options):
    with tempfile.TemporaryDirectory() as scratch:
        yield from looks(Path(scratch) / "state")
        yield from live(Path(scratch) / "state")
        if options.folder:
            yield from real(Path(scratch) / "empty", options.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    sys.exit(report(figures(parser.parse_args())))
