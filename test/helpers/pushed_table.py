"""A finger that pushes a plate in pymunk, with friction at many points beneath the plate. Lengths are in pixels."""

import cmath
from dataclasses import replace

import numpy as np
import pymunk
from support.worlds import tracked

from helpers.pictures import shape
from vividnet_ros import Push, Tabletop, TabletopBody, TabletopLaws

PLATE = shape("square", 320, 240, 90, 60)
RADIUS, SPEED, FPS = 10, 120, Tabletop.FPS
# The plate's deceleration, and the friction between it and the finger. The default friction is 0.2.
TABLE_FRICTION, FRICTION = 4000, 0.6
# The plate stands on a small ring, so it is much easier to turn than one that presses evenly.
FEET = [cmath.rect(15, number * cmath.tau / 6) for number in range(6)]


def random_push(rng):
    """Returns a push that comes from any side, and meets the plate off its centre."""
    way = cmath.rect(1, rng.uniform(0, 7))
    start = PLATE.centre + way * complex(-100, rng.uniform(-25, 25))
    end = start + 100 * way
    return Push((start.real, start.imag), (end.real, end.imag), SPEED, RADIUS)


def carried_out(push, frames=36):
    """Returns the true plate and finger in each frame of a push. The finger stays where it stops."""
    finger = shape("circle", *push.start, 2 * push.radius, colour=(0.1, 0.2, 0.9))
    things = [TabletopBody((item,), restitution=0, friction=FRICTION) for item in (PLATE, finger)]
    table, truths = Tabletop(things, TabletopLaws()), []
    plate, driven = table.bodies
    driven.body_type, table.space.iterations = pymunk.Body.KINEMATIC, 40
    for foot in FEET:
        joint = pymunk.PivotJoint(table.space.static_body, plate, (0, 0), (foot.real, foot.imag))
        joint.max_bias, joint.max_force = 0, TABLE_FRICTION * plate.mass / len(FEET)
        table.space.add(joint)
    for _ in range(frames):
        truths.append(table.truth())
        left = np.subtract(push.end, driven.position) * FPS
        driven.velocity = tuple(left / max(1, np.hypot(*left) / push.speed))
        table.step()
    return truths


def watched_pushes(count, declared=False):
    """Returns one episode of noisy observations, in which the plate is put back after each push.

    A `declared` finger is the robot's own pusher, which is lifted for the last frames of each push.
    """
    rng, truths = np.random.default_rng(0), []
    for _ in range(count):
        for frame, (plate, finger) in enumerate(carried_out(random_push(rng))):
            fixture = {**finger.attributes, "driven": 1.0, "solid": float(frame < 30)}
            lifted = finger.moved(plate.centre) if frame >= 30 else finger
            truths.append([plate, replace(lifted, attributes=fixture) if declared else finger])
    return tracked(rng, truths, 1, noise=0.1)
