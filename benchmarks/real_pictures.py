"""Real pictures, beside OpenCV's contour recipe: ./run exec python benchmarks/real_pictures.py POOL PHOTOS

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

# The frame that the pool data set calls its first.
FIRST = 2


def count(truth, found):
    """Hits, objects and claims. A hit is within half of the object's radius, or of 12 px, and has an allowed symbol.

    An object that the border cuts counts neither way.
    """
    counts, found = np.zeros(3), list(found)
    for real in truth:
        place, reach = complex(real["x"], real["y"]), max(real["r"], 12) / 2
        near = [
            own for own in found if abs(own.centre - place) < reach and own.symbol in real.get("symbols", [own.symbol])
        ]
        if real.get("cut"):
            found = [own for own in found if abs(own.centre - place) > real["r"]]
        else:
            found = [own for own in found if not near or own is not near[0]]
            counts += bool(near), 1, bool(near)
    return counts + np.array([0, 0, len(found)])


def figure(name, own, peer):
    (hits, objects, claims), peer_f1 = own, 2 * peer[0] / peer[1:].sum()
    beside = f"{hits:.0f} of {objects:.0f} found, {claims - hits:.0f} other claims; contours {peer_f1:.2f}"
    return f"{name}: F1", 2 * hits / (objects + claims), None, beside


def timed(times, function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    times.append(1000 * (time.perf_counter() - began))
    return result


def pool(folder):
    (own, peer), times, peer_times = np.zeros((2, 3)), [], []
    for clip in sorted(folder.glob("game*")):
        perceiver, frames = (
            Perceiver(CapsuleNetwork()),
            list(open_source(str(clip / f"{clip.name}.mp4"), None, None).frames),
        )
        seen = [timed(times, perceiver.follow, picture, stamp_ns, "pool").objects for stamp_ns, picture in frames]
        for number, name in ((FIRST, "first"), (-1, "last")):
            boxes = np.loadtxt(clip / f"bounding_boxes/frame_{name}_bbox.txt", ndmin=2)
            balls = [{"x": x + (w - 1) / 2, "y": y + (h - 1) / 2, "r": (w + h) / 2} for x, y, w, h, _ in boxes]
            own += count(balls, seen[number])
            peer += count(balls, timed(peer_times, contour_recipe, frames[number][1]))
    yield figure("pool balls", own, peer)
    beside = f"median {np.median(times):.1f}, nine in ten within {np.quantile(times, 0.9):.1f}"
    yield "a 1024x576 pool frame, mean ms", np.mean(times), 33, f"{beside}; contours {np.mean(peer_times):.1f}"


def photos(folder):
    labels, see = json.loads(Path(__file__).with_name("photos.json").read_text()), Perceiver(CapsuleNetwork()).see
    for half in ("development", "unseen"):
        own, peer = np.zeros((2, 3))
        for name, label in labels[half].items():
            picture = cv2.resize(cv2.imread(str(folder / name)), label["size"], interpolation=cv2.INTER_AREA)
            own += count(label["objects"], see(picture).objects)
            peer += count(label["objects"], contour_recipe(picture))
        yield figure(f"photos, {half}", own, peer)


def figures(pool_folder, photo_folder):
    yield from pool(pool_folder)
    yield from photos(photo_folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("pool", type=Path)
    parser.add_argument("photos", type=Path)
    arguments = parser.parse_args()
    sys.exit(report(figures(arguments.pool, arguments.photos)))
