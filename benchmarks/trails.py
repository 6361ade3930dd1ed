"""Draws the thesis's two experiments (6.5) with motion trails: ./run exec python benchmarks/trails.py PICTURE

Each experiment is predicted from ten frames, after a minute of watching its world.
"""

import sys
import tempfile

import cv2
import numpy as np
from physics_learning import TRIAL_FRAMES, film, teach
from support.report import report
from support.worlds import BLUE, GREEN, MIDDLE, RED, Camera, cushions, figure_eight, part, played, thrown

from vividnet_ros import VividNet
from vividnet_ros.scene.drawing.annotate import caption, trace
from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.planar import geometry
from vividnet_ros.sim.tabletop import FPS, TabletopBody, TabletopLaws

# The frames that are predicted, and the frames between two poses of a trail.
AHEAD, TRAIL_INTERVAL = 50, 5
COLOURS = (RED, GREEN, BLUE)


def circles(rng):
    """Returns a random arrangement of three discs, to learn from."""
    things = cushions()
    for colour in COLOURS:
        thrown(rng, things, [part("circle", colour, 70)])
    return things, TabletopLaws()


def three_circles():
    """Returns the fixed arrangement of three discs that is predicted."""
    starts = ((120 + 200j, 170 + 10j), (330 + 250j, -20 - 10j), (500 + 370j, -70 - 40j))
    discs = [part("circle", c, 70, place=place).moving(v, 0) for c, (place, v) in zip(COLOURS, starts, strict=True)]
    return [*cushions(), *(TabletopBody((disc,)) for disc in discs)], TabletopLaws()


def windmill():
    """Returns the fixed arrangement of a pinned figure-eight and a ball that is predicted."""
    eight = tuple(part("circle", GREEN, 100, place=MIDDLE + way * 44j) for way in (-1, 1))
    ball = part("circle", RED, 44, place=80 + 170j).moving(230, 0)
    return [*cushions(), TabletopBody(eight, density=0.4, pivot=MIDDLE), TabletopBody((ball,))], TabletopLaws(drag=0.25)


def trails(title, steps, outlined=()):
    """Returns a picture of the steps, with earlier poses fainter, and the `outlined` items traced in black."""
    picture = np.full((480, 640, 3), 245, np.uint8)
    for items in steps[(len(steps) - 1) % TRAIL_INTERVAL :: TRAIL_INTERVAL]:
        picture = cv2.addWeighted(picture, 0.72, np.full_like(picture, 245), 0.28, 0)
        for item in items:
            paint(picture, item)
    for item in outlined:
        trace(picture, geometry.outline(item), (0, 0, 0))
    caption(picture, title, 40 + 445j, (255, 255, 255), 0.65)
    return picture


def figures(path):
    rows = []
    for name, world, experiment in (
        ("Three circles", circles, three_circles),
        ("Figure-eight", figure_eight, windmill),
    ):
        rng = np.random.default_rng(0)
        camera, truths = Camera(rng), played(*experiment(), TRIAL_FRAMES + AHEAD)
        with tempfile.TemporaryDirectory() as state, VividNet(state) as system:
            teach(system, camera, world, rng)
            film(system, camera, truths[:TRIAL_FRAMES])
            result = system.query(f"PREDICT FOR {AHEAD / FPS}s")
        future = [step.leaves() for step in result.observations]
        panels = (
            trails(f"{name}: predicted for {AHEAD} frames", future),
            trails("What happened (prediction outlined)", truths[TRIAL_FRAMES:], future[-1]),
        )
        rows.append(np.hstack(panels))
        error = max(min(abs(real.centre - leaf.centre) for leaf in future[-1]) for real in truths[-1])
        yield f"{name}: worst error after {AHEAD} frames, px", error, 10, f"{len(result.contacts)} contacts"
    cv2.imwrite(path, cv2.resize(np.vstack(rows), None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA))


if __name__ == "__main__":
    sys.exit(report(figures(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
