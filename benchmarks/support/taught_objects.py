"""Objects to teach, as lists of primitives. Some have a pose or style that goes from 0 to 1, and some are random."""

import cmath
import math

import numpy as np

from support.worlds import BLUE, BROWN, GREEN, RED, YELLOW, part
from vividnet_ros.capsules.training import layout, textures
from vividnet_ros.scene.planar import geometry

# The background's grey, from 0 to 255. Random parts get colours that differ from it.
TABLE = np.full(3, 150.0)


def placed(parts, place, angle=0.0, scale=1.0):
    """Returns the parts scaled and turned about the origin, and then moved by `place`."""
    return [item.moved(place + cmath.rect(scale, angle) * item.centre, angle, scale) for item in parts]


def swung(parts, pivot, angle):
    """Returns the parts turned by `angle` radians about `pivot`."""
    return placed(placed(parts, -pivot), pivot, angle)


def door(value, widest=math.pi / 2):
    """Returns a door leaf between two posts. At a `value` of 1 it is open by `widest` radians."""
    posts = [part("square", BLUE, 30, 44, -76), part("square", GREEN, 30, 44, 76)]
    return [*posts, *swung([part("square", RED, 104, 18)], -48, -value * widest)]


def gate(value):
    """Returns a leaf and one post. With only two parts, either could be the one that moves."""
    return [part("square", BLUE, 34, 34, -74), *swung([part("square", RED, 100, 18)], -46, value * 1.7)]


def drawer(value):
    sides = [part("square", BROWN, 100, 16, way * 36j) for way in (-1, 1)]
    return [*sides, *placed([part("square", YELLOW, 80, 42), part("circle", RED, 24, place=56)], 70 * value)]


def gripper(value):
    fingers = [
        swung([part("square", GREEN, 70, 16, 50 + way * 16j)], 20 + way * 16j, way * 0.7 * value) for way in (-1, 1)
    ]
    return [part("square", BLUE, 50, 56, -18), *fingers[0], *fingers[1]]


def crank(value):
    """Returns a crank on its base. It makes a whole turn as `value` goes from 0 to 1."""
    base = [part("circle", BLUE, 34), part("triangle", GREEN, 44, 38, -118)]
    return [*base, *swung([part("square", RED, 60, 16, 52)], 0, value * math.tau)]


def arm(shoulder, elbow=0.0):
    forearm = swung([part("square", YELLOW, 60, 16, 144), part("circle", RED, 24, place=191)], 110, 1.4 * elbow)
    return [part("square", BLUE, 44, 70, -8), *swung([part("square", GREEN, 80, 20, 64), *forearm], 26, 1.2 * shoulder)]


def chair(tall=0.0, seat=YELLOW):
    legs = [part("square", BROWN, 16, 44 + 50 * tall, way * 32 + (38 + 25 * tall) * 1j) for way in (-1, 1)]
    return [part("square", seat, 84, 20), part("square", BLUE, 18, 60, -33 - 46j), *legs]


def piece(rng, size):
    """Returns a primitive of random shape, colour and angle, about `size` pixels wide."""
    symbol = str(rng.choice(["circle", "square", "triangle"]))
    colour = (textures.colour(rng, TABLE, 110) / 255).tolist()
    return part(symbol, colour, *(size * rng.uniform(0.8, 1.2, 2)).tolist(), angle=rng.uniform(0, 7))


def with_another(rng, parts, reach=75):
    """Returns the parts with a random new part beside one of them, within about `reach` pixels of the origin."""
    while True:
        reach += 0.1
        new = layout.beside(rng, piece(rng, rng.uniform(24, 38)), parts[rng.integers(len(parts))], 5)
        if all(geometry.gap(new, old) > 3 for old in parts) and abs(new.centre) < reach:
            return [*parts, new]


def assembly(rng):
    """Returns a random object of three to six parts."""
    parts = [piece(rng, 36)]
    for _ in range(rng.integers(2, 6)):
        parts = with_another(rng, parts)
    return tuple(parts)
