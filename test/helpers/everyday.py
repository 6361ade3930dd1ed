"""Draws printed, shaded objects on a wooden table, as a colour camera sees them from above."""

import cmath
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

SPRITE = 192


class Put(NamedTuple):
    """Object number `kind` at a place. `side` rolls it, which shows other print, and 1 is a whole turn."""

    kind: int
    x: float
    y: float
    angle: float = 0.0
    size: float = 100.0
    side: float = 0.0

    @property
    def box(self):
        rows, columns = np.nonzero(silhouette(self))
        return int(columns.min()), int(rows.min()), int(columns.max()), int(rows.max())


def _colour(rng, hue):
    hsv = np.uint8([[[hue % 1 * 180, rng.uniform(150, 255), rng.uniform(130, 245)]]])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].tolist()


@cache
def _design(kind):
    """Returns an object's outline as a mask, and the print that goes round it."""
    rng, hue = np.random.default_rng(kind), kind * 0.618
    across, down = np.abs(np.mgrid[-1 : 1 : SPRITE * 1j, -1 : 1 : SPRITE * 1j])[::-1]
    power = rng.choice([2.0, 3.0, 12.0])
    mask = (across / 0.92) ** power + (down / rng.uniform(0.55, 0.9)) ** power < 1
    wrapper = np.full((SPRITE, 4 * SPRITE, 3), _colour(rng, hue), np.uint8)
    inks = [_colour(rng, hue + rng.uniform(0.2, 0.8)), [235] * 3 if rng.random() < 0.5 else [25] * 3]
    for x in range(0, 4 * SPRITE, 40):
        ink, y = inks[rng.integers(2)], int(rng.uniform(65, 135))
        if kind % 3 == 0:
            cv2.circle(wrapper, (x, y), int(rng.uniform(7, 14)), ink, -1, cv2.LINE_AA)
        elif kind % 3 == 1:
            cv2.putText(wrapper, chr(65 + rng.integers(26)), (x, y + 10), kind % 4, 1.4, ink, 4, cv2.LINE_AA)
        else:
            cv2.line(wrapper, (x, y - 20), (x + 25, y + 20), ink, 7, cv2.LINE_AA)
    # The back has another colour, which comes on gradually.
    back = (np.sin(np.linspace(-0.125, 0.875, 4 * SPRITE) * np.pi) ** 2)[:, None]
    return mask, wrapper * (1 - 0.7 * back) + 0.7 * back * np.array(_colour(rng, hue + 0.2))


def _placed(image, put, size):
    turn = cmath.rect(put.size / SPRITE, put.angle)
    corner = complex(put.x, put.y) - turn * complex(SPRITE - 1, SPRITE - 1) / 2
    matrix = np.array([[turn.real, -turn.imag, corner.real], [turn.imag, turn.real, corner.imag]])
    return cv2.warpAffine(cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.9), matrix, size)


def silhouette(put, size=(640, 480)):
    return _placed(_design(put.kind)[0], put, size) > 0.5


@cache
def _wood(size):
    rng = np.random.default_rng(0)
    grain = sum(
        weight * cv2.resize(rng.normal(size=shape), size, interpolation=cv2.INTER_CUBIC)
        for weight, shape in ((0.025, (90, 8)), (0.02, (120, 160)))
    )
    return (np.array([135, 170, 200]) * (1 + grain[..., None])).astype(np.float32)


def table(puts, size=(640, 480), seed=0, hand=None):
    """Returns a picture of these objects. `hand` is the place of a hand, whose arm comes in from the top."""
    picture = _wood(size).copy()
    for put in puts:
        mask, wrapper = _design(put.kind)
        inside = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
        face = np.roll(wrapper, -round(put.side * 4 * SPRITE), axis=1)[:, :SPRITE]
        left, top = (int(max(at - put.size, 0)) for at in (put.x, put.y))
        if (part := picture[top : max(int(put.y + put.size), 0), left : max(int(put.x + put.size), 0)]).size:
            local, sides = put._replace(x=put.x - left, y=put.y - top), part.shape[1::-1]
            shadow = _placed(mask, local._replace(x=local.x + 4, y=local.y + 5), sides)
            part *= 1 - 0.25 * cv2.GaussianBlur(shadow, (0, 0), 5)[..., None]
            alpha = _placed(mask, local, sides)[..., None]
            part += alpha * (_placed(face * (0.7 + 0.3 * np.tanh(inside / 14))[..., None], local, sides) - part)
    if hand:
        cv2.line(picture, (hand[0] - 40, -40), hand, (40, 45, 110), 56)
        cv2.circle(picture, hand, 44, (105, 130, 190), -1)
    return (
        (picture + np.random.default_rng(seed).standard_normal(picture.shape, np.float32) * 1.5)
        .clip(0, 255)
        .astype(np.uint8)
    )


def in_rows(kinds, columns=4, size=100.0):
    """Returns objects of these kinds, spread over a 640×480 table."""
    rows = -(-len(kinds) // columns)
    places = (
        (640 * (n % columns + 0.7) / (columns + 0.4), 480 * (n // columns + 0.7) / (rows + 0.4))
        for n in range(len(kinds))
    )
    return [Put(kind, *place, 0.4 * kind, size) for kind, place in zip(kinds, places, strict=True)]
