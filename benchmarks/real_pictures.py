"""Compares detection with OpenCV's on real pictures: ./run exec python benchmarks/real_pictures.py POOL PHOTOS

POOL is the `Dataset` folder of github.com/albertomors/opencv-8ball, with the boxes that its makers labelled.
PHOTOS holds the pictures that photos.json lists with their sources, each shrunk to the `size` given there.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from support.opencv_peer import contour_recipe
from support.report import report

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.io.sources import open_source
from vividnet_ros.perception.perceiver import Perceiver

# The index of the frame that the pool data set labels as its first.
FIRST_FRAME = 2


def count_hits(truth, found):
    """Returns the numbers of hits, of true objects and of detections.

    A hit has an allowed symbol, and lies within half of the object's radius, or 6 px if that is more. An object that
    the border cuts counts as neither a hit nor a miss.
    """
    counts, found = np.zeros(3), list(found)
    for real in truth:
        place, tolerance = complex(real["x"], real["y"]), max(real["r"], 12) / 2
        near = [
            item
            for item in found
            if abs(item.centre - place) < tolerance and item.symbol in real.get("symbols", [item.symbol])
        ]
        if real.get("cut"):
            found = [item for item in found if abs(item.centre - place) > real["r"]]
        else:
            found = [item for item in found if not near or item is not near[0]]
            counts += bool(near), 1, bool(near)
    return counts + np.array([0, 0, len(found)])


def f1_figure(name, ours, peer):
    """Returns the F1 figure for `report`, from our counts and the peer's."""
    (hits, objects, detections), peer_f1 = ours, 2 * peer[0] / peer[1:].sum()
    note = f"{hits:.0f} of {objects:.0f} found, {detections - hits:.0f} other claims; contours {peer_f1:.2f}"
    return f"{name}: F1", 2 * hits / (objects + detections), None, note


def timed(times, function, *arguments):
    """Calls the function, appends its milliseconds to `times`, and returns its result."""
    began = time.perf_counter()
    result = function(*arguments)
    times.append(1000 * (time.perf_counter() - began))
    return result


def pool(folder):
    (ours, peer), times, peer_times = np.zeros((2, 3)), [], []
    for clip in sorted(folder.glob("game*")):
        perceiver, frames = (
            Perceiver(CapsuleNetwork()),
            list(open_source(str(clip / f"{clip.name}.mp4"), None, None).frames),
        )
        seen = [timed(times, perceiver.follow, picture, stamp_ns, "pool").objects for stamp_ns, picture in frames]
        for number, name in ((FIRST_FRAME, "first"), (-1, "last")):
            boxes = np.loadtxt(clip / f"bounding_boxes/frame_{name}_bbox.txt", ndmin=2)
            balls = [{"x": x + (w - 1) / 2, "y": y + (h - 1) / 2, "r": (w + h) / 2} for x, y, w, h, _ in boxes]
            ours += count_hits(balls, seen[number])
            peer += count_hits(balls, timed(peer_times, contour_recipe, frames[number][1]))
    yield f1_figure("pool balls", ours, peer)
    note = f"median {np.median(times):.1f}, nine in ten within {np.quantile(times, 0.9):.1f}"
    yield "a 1024x576 pool frame, mean ms", np.mean(times), 33, f"{note}; contours {np.mean(peer_times):.1f}"


def photos(folder):
    labels, see = json.loads(Path(__file__).with_name("photos.json").read_text()), Perceiver(CapsuleNetwork()).see
    for half in ("development", "unseen"):
        ours, peer = np.zeros((2, 3))
        for name, label in labels[half].items():
            picture = cv2.resize(cv2.imread(str(folder / name)), label["size"], interpolation=cv2.INTER_AREA)
            ours += count_hits(label["objects"], see(picture).objects)
            peer += count_hits(label["objects"], contour_recipe(picture))
        yield f1_figure(f"photos, {half}", ours, peer)


def figures(pool_folder, photo_folder):
    yield from pool(pool_folder)
    yield from photos(photo_folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("pool", type=Path)
    parser.add_argument("photos", type=Path)
    arguments = parser.parse_args()
    sys.exit(report(figures(arguments.pool, arguments.photos)))
