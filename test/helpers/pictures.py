"""Helpers that make shapes and draw synthetic photos of them."""

import cmath
from dataclasses import replace

import cv2
import numpy as np
from hypothesis import strategies as st

from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar.shapes import BLOB, SHAPES

RED, GREEN, BLUE, YELLOW = (0.85, 0.15, 0.1), (0.15, 0.65, 0.2), (0.15, 0.25, 0.85), (0.95, 0.8, 0.1)
TEE = np.array([-45 - 30j, 45 - 30j, 45 - 6j, 12 - 6j, 12 + 60j, -12 + 60j, -12 - 6j, -45 - 6j])
ELL = np.array([-30 - 45j, -6 - 45j, -6 + 21j, 45 + 21j, 45 + 45j, -30 + 45j])


def shape(symbol, x=0.0, y=0.0, width=40.0, height=None, angle=0.0, colour=RED, track=0, vx=0.0, vy=0.0, **attributes):
    """Returns a primitive instance. Its height defaults to its width, and further keywords become attributes."""
    item = Instance(
        symbol, SHAPES[symbol].symbol_id, track, x=x, y=y, angle=angle, width=width, height=height or width,
        vx=vx, vy=vy, attributes={**dict(zip(COLOURS, colour, strict=True)), "stroke": 0.0, **attributes},
    )  # fmt: skip
    return item if symbol == "blob" else with_symmetry(item)


def with_symmetry(item):
    """Returns the instance with its order of rotational symmetry filled in."""
    return replace(item, symmetry=SHAPES[item.symbol].symmetry(item))


def blob(corners, x=0.0, y=0.0, angle=0.0, **rest):
    """Returns a blob whose outline has these corners (complex numbers), at the given pose."""
    return with_symmetry(BLOB.around(shape("blob", **rest), corners).moved(complex(x, y), angle))


def placed(parts, x, y, angle=0.0, scale=1.0):
    """Returns the parts turned and scaled together about the origin, and then shifted by (x, y)."""
    return [part.moved(complex(x, y) + cmath.rect(scale, angle) * part.centre, angle, scale) for part in parts]


HOUSE = (
    shape("square", 0, 0, 64, 52, colour=BLUE),
    shape("triangle", 0, -42, 72, 40, colour=RED),
    shape("circle", 54, 10, 34, colour=GREEN),
    shape("square", -48, 6, 22, 38, colour=YELLOW),
)


def table(size=(640, 480), level=175, grain=0.0, seed=0):
    """Returns a BGR picture of a grey table. `grain` adds a texture, which makes the camera's motion visible."""
    speckle = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=size[::-1]), (0, 0), 2.5)
    return cv2.cvtColor((level + grain * speckle / speckle.std()).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def photo(items, top=None, seed=0):
    """Returns a noisy BGR picture of the items, drawn on the background `top` or on a plain table."""
    picture = (table() if top is None else top).copy()
    for item in items:
        for leaf in item.leaves():
            paint(picture, leaf)
    noise = np.random.default_rng(seed).standard_normal(picture.shape, dtype=np.float32)
    return (picture + 2 * noise).clip(0, 255).astype(np.uint8)


def nearest(items, place):
    """Returns the item whose centre is nearest to `place`, a complex number."""
    return min(items, key=lambda item: abs(item.centre - place))


@st.composite
def primitives(draw, symbols=tuple(SHAPES)):
    """A Hypothesis strategy for a primitive of any shape, size, pose and track."""
    symbol = draw(st.sampled_from(symbols))
    x, y, angle = draw(st.floats(-200, 200)), draw(st.floats(-200, 200)), draw(st.floats(-7, 7))
    track = draw(st.integers(1, 2**53 - 1))
    if symbol == "blob":
        return blob(draw(st.sampled_from([TEE, ELL])) * draw(st.floats(0.3, 2)), x, y, angle, track=track)
    skew = {"skew": draw(st.floats(-0.5, 0.5))} if symbol == "triangle" else {}
    return shape(symbol, x, y, draw(st.floats(20, 90)), draw(st.floats(20, 90)), angle, track=track, **skew)
