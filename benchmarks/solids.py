"""Measures how solids are found and tracked in colour and depth: ./run exec python benchmarks/solids.py [FOLDER]

FOLDER has real frames in colour/, depth/ and labels/, and their camera.yaml. A label is 0 for unknown, 1 for the
table, and higher for each object. It exits 1 if a figure misses its target.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from support.cluster_peer import clusters
from support.report import report

from vividnet_ros import VividNet, mask
from vividnet_ros.compute import tune_process
from vividnet_ros.perception.camera.lens_file import load_lens

sys.path.append(str(Path(__file__).parents[1] / "test"))
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, lens_yaml, looking, sphere
from helpers.solid_scenes import errors, moved, random_scene

FRAMES, FPS, SETTLING, SCENES = 75, 15, 10, 50


def ten_solids(frame):
    """Returns a stack, a bridge and two loose solids that stand still, and three solids that move."""
    sway = np.sin(frame / 8)
    return [
        box(-0.22, 0.68, (0.1, 0.08, 0.05), yaw=0.4),
        cylinder(-0.22, 0.68, 0.05, 0.07, bottom=0.05),
        *(cylinder(x, 0.72, 0.045, 0.11) for x in (-0.04, 0.08)),
        box(0.02, 0.72, (0.19, 0.05, 0.025), bottom=0.11),
        box(0.25, 0.7, (0.07, 0.05, 0.12), yaw=-0.5),
        sphere(0.22, 0.55, 0.06),
        moved(box(-0.14, 0.48, (0.08, 0.05, 0.04)), x=0.04 * sway, turn=frame / 15),
        cylinder(0.02 + 0.05 * sway, 0.54, 0.05, 0.06),
        sphere(0.1 - 0.08 * sway, 0.4, 0.045),
    ]


def watch(folder):
    """Watches the saved frames. Returns each one's time, the peer's, its solids, and the peak memory in MB."""
    tune_process(threads=1)
    times, found = [], []
    with VividNet(folder / "state", profile="objects", models="none", lens=folder.parent / "lens.yaml") as robot:
        for frame in range(FRAMES):
            picture, depth = (cv2.imread(str(folder / f"{kind}{frame}.png"), -1) for kind in "cd")
            began = time.perf_counter()
            found.append(robot.watch(picture, frame / FPS, depth=depth).objects)
            watched = time.perf_counter()
            clusters(depth, LENS)
            times.append((watched - began, time.perf_counter() - watched))
    return 1000 * np.array(times[SETTLING:]), found, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def tracking(scratch, rng):
    for name, swing in (("a fixed camera", 0.0), ("a moving camera", 0.05)):
        (folder := scratch / name).mkdir()
        for frame in range(FRAMES):
            camera = DepthCamera(looking((swing * np.sin(frame / 12), 0, 0.5)), rng=rng)
            for kind, image in zip("cd", camera.render(ten_solids(frame)), strict=False):
                cv2.imwrite(str(folder / f"{kind}{frame}.png"), image)
        # In a process of its own, so that the renderer's memory does not count.
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            times, found, memory = pool.apply(watch, (folder,))
        (own, peer), slow = times.mean(axis=0), np.quantile(times[:, 0], 0.95)
        hits = [errors(ten_solids(frame), [item.solid for item in items]) for frame, items in enumerate(found)]
        centre, side = 1000 * np.median([pair for frame in hits for pair in frame.values()], axis=0)
        yield f"ten solids, {name}: ms a frame", own, 1000 / FPS, f"95th percentile {slow:.1f}; the peer {peer:.1f}"
        yield "  found, %", 10 * np.mean(list(map(len, hits))), (95, 100), f"errors {centre:.1f} and {side:.1f} mm"
        yield "  tracks", len({item.track for items in found for item in items}), 10, ""
        yield "  peak memory, MB", memory, 700, ""


def overlap(truth, labels):
    """Returns the overlap F-measure, and the numbers of hits at an IoU of 0.5, of objects and of claims."""
    table = np.array([np.bincount(truth[labels == n], minlength=truth.max() + 1) for n in np.unique(labels)[1:]])
    table = table.reshape(-1, truth.max() + 1)
    table, true = table[table[:, 0] < table[:, 1:].sum(axis=1)], np.bincount(truth.ravel())[2:]
    shared, claimed = table[:, 2:], table[:, 1:].sum(axis=1)
    ious = shared / (claimed[:, None] + true - shared)
    pairs = linear_sum_assignment(ious, maximize=True)
    return (
        2 * shared[pairs].sum() / (claimed.sum() + true.sum()),
        (ious[pairs] >= 0.5).sum(),
        (true > 0).sum(),
        len(table),
    )


def cutting_out(name, robot, lens, frames, found):
    """Yields the figures of the masks. A frame is a picture, its depth and its labels. Adds each scene to `found`."""
    scores = []
    for picture, depth, truth in frames:
        found.append(scene := robot.see(picture, depth=depth))
        labels = sum((number * mask(scene, item) for number, item in enumerate(scene.objects, 1)), 0 * depth)
        scores.append((overlap(truth, labels), overlap(truth, clusters(depth, lens))))
    (own, peer), (hits, objects, claims) = np.mean(scores, axis=0)[:, 0], np.sum(scores, axis=0).T[1:]
    own_f1, peer_f1 = 2 * hits / (objects + claims)
    yield f"{len(scores)} {name}: overlap F", own, (0.88, 1), f"the peer {peer:.3f}"
    yield "  objects found, F1", own_f1, (0.84, 1), f"of {objects[0]:.0f}; the peer {peer_f1:.3f}"


def rendered(scratch, rng):
    robot = VividNet(scratch / "state", profile="objects", models="none", lens=scratch / "lens.yaml")
    for noise in (0.002, 0.005):
        scenes, found = [random_scene(rng) for _ in range(SCENES)], []
        frames = (DepthCamera(pose, noise=noise, rng=rng).render(solids, paints) for solids, paints, pose in scenes)
        name = f"scenes, noise {1000 * noise:g} mm at 1 m"
        yield from cutting_out(name, robot, LENS, ((c, d, labels + 1) for c, d, labels in frames), found)
        pairs = [(solids, [item.solid for item in s.objects]) for (solids, _, _), s in zip(scenes, found, strict=True)]
        hits = [error for pair in pairs for error in errors(*pair).values()]
        centre, side = 1000 * np.median(hits, axis=0)
        yield "  with the right shape and place, F1", 2 * len(hits) / sum(len(a) + len(b) for a, b in pairs), None, ""
        yield "  median error of the centre, mm", centre, 2, ""
        yield "  median error of the worst side, mm", side, 3, ""


def real(scratch, folder):
    robot = VividNet(scratch / "state", profile="objects", models="none", lens=folder / "camera.yaml")
    frames = (
        (cv2.imread(str(path)), *(cv2.imread(str(folder / k / f"{path.stem}.png"), -1) for k in ("depth", "labels")))
        for path in sorted((folder / "colour").iterdir())
    )
    yield from cutting_out("real frames", robot, load_lens(folder / "camera.yaml"), frames, [])


def figures(options):
    rng = np.random.default_rng(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "lens.yaml").write_text(lens_yaml())
        yield from tracking(Path(scratch), rng)
        yield from rendered(Path(scratch), rng)
        if options.folder:
            yield from real(Path(scratch), options.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    sys.exit(report(figures(parser.parse_args())))
