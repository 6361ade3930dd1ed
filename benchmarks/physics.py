"""Compares roll-outs' speed and energy drift with pymunk's: ./run exec python benchmarks/physics.py

It needs an idle machine, and exits 1 if a figure misses its target.
"""

import math
import statistics
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import pymunk
from support.report import report
from support.worlds import BLUE, BROWN, part

from vividnet_ros import Add, VividNet
from vividnet_ros.compute import tune_process
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import PhysicsModel, Statement
from vividnet_ros.physics.planar.outlines import plate_of
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.motion.actions import Actions, Impulse
from vividnet_ros.scene.planar import geometry, polygons

SCENES, CANDIDATES = 20, 256
# pymunk's steps in each simulated second.
PEER_RATE_HZ = 240
TABLE_LAWS = {"restitution": 0.8, "friction": 0.2, "drag": 0.4, "spin_drag": 0.4}
FORMS = {"disc": ("circle", BLUE, 40), "box": ("square", BLUE, 48, 32), "triangle": ("triangle", BLUE, 46, 40)}


def scene(rng, count, forms, scale=1.0):
    """Returns an observation of `count` bodies that move at about 190 px/s inside four walls.

    `forms` lists keys of `FORMS`, and `scale` enlarges the table.
    """
    width, height = 640 * scale, 480 * scale
    sides = [(width + 16, 16, complex(width / 2, y)) for y in (0, height)]
    sides += [(16, height - 16, complex(x, height / 2)) for x in (0, width)]
    walls = [part("square", BROWN, *side) for side in sides]
    items = [replace(wall, attributes={**wall.attributes, "static": 1.0}) for wall in walls]
    cells = [complex(x, y) for x in np.arange(40, width - 35, 60) for y in np.arange(40, height - 35, 60)]
    for index, cell in enumerate(rng.permutation(cells)[:count].tolist()):
        item = part(*FORMS[forms[index % len(forms)]], place=cell, angle=rng.uniform(0, 7))
        items.append(item.moving(complex(*rng.normal(0, 150, 2)), rng.normal(0, 2)))
    return Observation(tuple(replace(item, track=track) for track, item in enumerate(items, 1)))


def peer_specs(start):
    """Returns what pymunk needs to build each body, computed beforehand so that it is not timed.

    Each entry is (is a disc, corners, is static, mass, moment of inertia per unit mass, instance).
    """
    return [
        (
            item.symbol == "circle",
            polygons.as_pairs(geometry.outline(item) - item.centre).tolist(),
            "static" in item.attributes,
            1e-3 * plate_of(item).area,
            plate_of(item).gyration,
            item,
        )
        for item in start.objects
    ]


def peer_space(specs, laws):
    """Returns a pymunk space with these bodies and laws, and the bodies in it that can move."""
    space, bodies = pymunk.Space(), []
    space.damping, space.gravity = math.exp(-laws.get("drag", 0)), (0, laws.get("gravity_y", 0))
    for disc, corners, static, mass, gyration, item in specs:
        body = pymunk.Body(body_type=pymunk.Body.STATIC) if static else pymunk.Body(mass, mass * gyration)
        body.position = (item.x, item.y)
        shape = pymunk.Circle(body, item.size / 2) if disc else pymunk.Poly(body, corners)
        shape.elasticity, shape.friction = laws["restitution"] ** 0.5, laws["friction"] ** 0.5
        space.add(body, shape)
        if not static:
            body.velocity, body.angular_velocity = (item.vx, item.vy), item.spin
            bodies.append(body)
    return space, bodies


def peer_roll_outs(specs, impulses, steps=1):
    """Simulates a second in pymunk for each impulse on the first body, and reads all poses `steps` times."""
    poses = []
    for impulse in impulses:
        space, bodies = peer_space(specs, TABLE_LAWS)
        bodies[0].apply_impulse_at_local_point(impulse)
        for _ in range(steps):
            for _ in range(PEER_RATE_HZ // steps):
                space.step(1 / PEER_RATE_HZ)
            poses.append([(body.position, body.angle) for body in bodies])
    return poses


def predictor_for(laws):
    """Returns a predictor that has been told these laws, and has learnt nothing."""
    return Predictor(PhysicsModel(statements=(Statement(laws),)))


def milliseconds(cases):
    """Returns each job's mean time over the cases. A case's jobs take turns, and each counts at its best of three."""

    def timed(job):
        began = time.perf_counter()
        job()
        return 1000 * (time.perf_counter() - began)

    return np.mean([np.min([[timed(job) for job in jobs] for _ in range(3)], axis=0) for jobs in cases], axis=0)


def batch_jobs(rng, forms, steps):
    """Yields for each scene two jobs to time: our roll-outs of all the candidates, and pymunk's."""
    predictor = predictor_for(TABLE_LAWS)
    for _ in range(SCENES):
        start, impulse_values = scene(rng, 6, forms), rng.normal(0, 200, (CANDIDATES, 3)) * (1, 1, 0)
        actions = Actions(CANDIDATES).including((), [[Impulse(5, *row)] for row in impulse_values.tolist()])
        specs, impulses = peer_specs(start), impulse_values[:, :2].tolist()
        yield (
            lambda start=start, actions=actions: predictor.roll_out(Belief(start), output_times(1, 1 / steps), actions),
            lambda specs=specs, impulses=impulses: peer_roll_outs(specs, impulses, steps),
        )


def crowd_jobs(rng, scales):
    """Yields for each case four jobs to time: our single roll-outs of 10 and of 100 bodies, and then pymunk's."""
    predictor = predictor_for(TABLE_LAWS)
    for _ in range(SCENES // 2):
        starts = [scene(rng, count, list(FORMS), scale) for count, scale in zip((10, 100), scales, strict=True)]
        ours = [lambda start=start: predictor.roll_out(Belief(start), output_times(1, 1 / 30)) for start in starts]
        yield (*ours, *(lambda specs=specs: peer_roll_outs(specs, [(0, 0)]) for specs in map(peer_specs, starts)))


def single_jobs(rng):
    """Yields for each scene two jobs to time: our one roll-out of 10 bodies with 30 listed steps, and pymunk's.

    Each of ours has a new predictor, so that nothing is kept from the call before.
    """
    model, network = PhysicsModel(statements=(Statement(TABLE_LAWS),)), Predictor().network
    for _ in range(SCENES):
        start = scene(rng, 10, list(FORMS))
        yield (
            lambda start=start: Predictor(model, network).roll_out(Belief(start), output_times(1, 1 / 30)),
            lambda specs=peer_specs(start): peer_roll_outs(specs, [(0, 0)], 30),  # noqa: B008
        )


def arrival_milliseconds(test):
    """Returns the best time of a prediction that ends when the test holds, about 5 s ahead, for parts on a belt."""
    parts = [
        Add(symbol, {"x": 20 * row, "y": 60 * row - 60, "width": 40, "height": 40, "vx": 100}, label)
        for row, (symbol, label) in enumerate((("circle", "a"), ("square", "b"), ("triangle", "c")))
    ]
    belt = Add("square", {"x": 400, "width": 1000, "height": 200, "belt_speed": 100}, "belt")
    gate = Add("square", {"x": 560, "width": 4, "height": 200, "solid": 0, "static": 1}, "gate")
    with tempfile.TemporaryDirectory() as state, VividNet(state) as system:
        start = system.fabricate(belt, gate, *parts)
        return milliseconds([[lambda: system.predict(6, origin=start, until=test)]] * SCENES)[0]


def energy(states, specs, gravity):
    """Returns the kinetic energy plus the potential energy above the floor.

    `states` is (bodies, 4), and holds y, vx, vy and spin.
    """
    mass, gyration = np.array([spec[3:5] for spec in specs if not spec[2]]).T
    return mass @ (
        (states[:, 1] ** 2 + states[:, 2] ** 2 + gyration * states[:, 3] ** 2) / 2 + gravity * (472 - states[:, 0])
    )


def energy_gains(rng, gravity):
    """Simulates a minute of perfectly elastic bounces, with our engine and with pymunk.

    Returns for each the greatest gain of energy and the change by the end, in percent.
    """
    laws, start = {"restitution": 1.0, "friction": 0.0, "gravity_y": gravity}, scene(rng, 6, list(FORMS))
    specs, ours = (
        peer_specs(start),
        predictor_for(laws).roll_out(Belief(start), output_times(60, 0.5)).states[0][:, 4:, [1, 3, 4, 5]],
    )
    (space, bodies), theirs = peer_space(specs, laws), []
    for _ in ours:
        for _ in range(PEER_RATE_HZ // 2):
            space.step(1 / PEER_RATE_HZ)
        theirs.append([(body.position.y, *body.velocity, body.angular_velocity) for body in bodies])
    first = energy(np.array([(item.y, item.vx, item.vy, item.spin) for item in start.objects[4:]]), specs, gravity)
    changes = [[100 * (energy(np.array(step), specs, gravity) / first - 1) for step in run] for run in (ours, theirs)]
    return [(max(0, *run), run[-1]) for run in changes]


def figures():
    tune_process()
    rng = np.random.default_rng(0)
    for name, forms, steps in (
        ("discs", ["disc"], 1),
        ("mixed bodies", list(FORMS), 1),
        ("mixed, 30 steps", list(FORMS), 30),
    ):
        ours, peer = milliseconds(batch_jobs(rng, forms, steps))
        yield f"256 roll-outs of 6 {name} / pymunk", ours / peer, 1 / 10, f"{ours:.0f} ms against {peer:.0f} ms"
    ours, peer = milliseconds(single_jobs(rng))
    yield "one roll-out of 10 bodies / pymunk", ours / peer, 2, f"{ours:.1f} ms against {peer:.1f} ms"
    for test in ("c.x > 540", "distance(c, gate) <= 0"):
        yield f"UNTIL {test}, ms", arrival_milliseconds(test), 10, ""
    alone, together = (tune_process(threads) or milliseconds(batch_jobs(rng, list(FORMS), 1))[0] for threads in (1, 2))
    tune_process()
    yield "256 roll-outs on two threads / on one", together / alone, None, f"{together:.0f} ms against {alone:.0f} ms"
    for name, scales in (("as crowded", (1, 10**0.5)), ("on one table", (1.5, 1.5))):
        few, many, peer_few, peer_many = milliseconds(crowd_jobs(rng, scales))
        note = f"{many:.1f} ms against {few:.1f} ms; pymunk {peer_many:.1f} against {peer_few:.1f}"
        yield f"100 bodies / 10, {name}", many / few, 15, note
    for gravity in (0, 400):
        runs = np.array([energy_gains(rng, gravity) for _ in range(3)])
        note = f"by the end {statistics.mean(runs[:, 0, 1]):+.1f}; pymunk gains {runs[:, 1, 0].max():.1f}"
        yield f"greatest gain of energy in 60 s, gravity {gravity}, %", runs[:, 0, 0].max(), 2, note


if __name__ == "__main__":
    sys.exit(report(figures()))
