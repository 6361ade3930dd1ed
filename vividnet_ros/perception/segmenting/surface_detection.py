"""Finds the work surface in a picture that also shows the room: the convex outline of a large, even, central area."""

from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# The search runs on the working picture shrunk by this factor, which removes grain, ruling and small things.
_SHRINK = 4
# Neighbouring cells of one even area differ by less than so many levels, plus this share of their brightness.
_EVEN_LEVELS, _EVEN_SHARE = 7, 0.07
# Two colours are the same material if they lie this close once brightness, up to that factor, is taken out.
_SAME_LEVELS, _SAME_SHARE, _SAME_BRIGHTNESS = 10.0, 0.14, 1.6
# As shares of the picture: the least surface, and the least room that is worth leaving out.
_LEAST_SURFACE, _LEAST_ROOM = 0.12, 0.06
# The surface's colour shows over at least this share of its outline's inside...
_LEAST_BARE = 0.5
# ...and at most this share of the outside. Otherwise the table goes on beyond, as it does round a drawn arena.
_MOST_OUTSIDE = 0.2
# On a plain background, a smaller area than this share of the picture is an object, such as a card.
_LARGEST_OBJECT, _PLAIN = 0.3, 0.8
# With a rim of a third colour, it is sooner a table in a dark room.
_LARGEST_RIMMED = 0.17
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _alike(colours: Array, colour: Array) -> Array:
    """Which of the (..., 3) colours are this one under more or less light."""
    colours = colours.astype(np.float32)
    gain = np.clip(colours @ colour / (colour @ colour + 1), 1 / _SAME_BRIGHTNESS, _SAME_BRIGHTNESS)
    off = colours - gain[..., None] * colour
    allowed = _SAME_LEVELS + _SAME_SHARE * gain * np.linalg.norm(colour)
    return np.asarray(np.einsum("...c,...c->...", off, off) < allowed**2)


def _most_central(even: Array) -> Array:
    """The connected even area with most weight, where a cell weighs more the nearer it is to the middle."""
    _, areas = cv2.connectedComponents(even.view(np.uint8), connectivity=4)
    weights = np.outer(*(np.hanning(side + 2)[1:-1] ** 2 for side in even.shape))
    return np.asarray(areas == np.bincount(areas.ravel(), (weights * even).ravel()).argmax()) & even


def _grown(start: Array, within: Array) -> Array:
    """`start`, and all of `within` that it reaches. It may step over a one-cell line, such as a cushion's shadow."""
    _, areas = cv2.connectedComponents(cv2.dilate((within | start).view(np.uint8), _CROSS), connectivity=4)
    return np.asarray((areas == areas[start][0]) & (within | start))


def _is_one_table(samples: Array) -> bool:
    """A quick look: whether nearly all of the border has one colour, which also shows in the middle."""
    border = np.concatenate((samples[0], samples[-1], samples[:, 0], samples[:, -1]))
    down, across = (side // 4 for side in samples.shape[:2])
    middle = samples[down : len(samples) - down, across : samples.shape[1] - across].reshape(-1, 3)
    alike = _alike(np.concatenate((border, middle)), np.sort(border, axis=0)[len(border) // 2].astype(np.float32))
    return bool(alike[: len(border)].mean() > 0.9 and alike[len(border) :].mean() > 0.25)


class Surface(NamedTuple):
    """`corners` are complex pixels. With a `plain` background, it may as well be one large object."""

    corners: Array
    plain: bool


def find_surface(picture: Array) -> Surface | None:
    """In a BGR picture, or None where the table seems to fill that."""
    if _is_one_table(picture[::8, ::8]):
        return None
    cells = cv2.resize(picture, None, fx=1 / _SHRINK, fy=1 / _SHRINK, interpolation=cv2.INTER_AREA)
    change, brightness = (
        np.maximum.reduce(cv2.split(own)) for own in (cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, _CROSS), cells)
    )
    even = change < 2 * (_EVEN_LEVELS + _EVEN_SHARE * brightness)
    if not (main := _most_central(even)).any():
        return None
    alike = _alike(cells, np.median(cells[main][::5], axis=0).astype(np.float32))
    if not (main & alike).any():
        return None
    solid = cv2.morphologyEx(alike.view(np.uint8), cv2.MORPH_OPEN, _CROSS).view(bool)
    bare = _grown(main & alike, solid)
    hull = cv2.convexHull(cv2.findNonZero(bare.view(np.uint8)))
    inside = cv2.fillConvexPoly(np.zeros(even.shape, np.uint8), hull, 1)
    outside = cv2.dilate(inside, _CROSS) == 0
    if inside.mean() < _LEAST_SURFACE or outside.mean() < _LEAST_ROOM:
        return None
    if bare.sum() < _LEAST_BARE * inside.sum() or alike[outside].mean() > _MOST_OUTSIDE:
        return None
    background = _alike(cells, np.median(cells[outside], axis=0).astype(np.float32))
    if plain := bool(background[outside].mean() > _PLAIN):
        rimmed = background[outside & (cv2.dilate(inside, _CROSS, iterations=3) > 0)].mean() < 0.5
        if inside.mean() < (_LARGEST_RIMMED if rimmed else _LARGEST_OBJECT):
            return None
    # The outline runs round the cells, and one cell further, since those on the edge are of mixed colour.
    corners = (hull.reshape(-1, 1, 2) + np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])).reshape(-1, 2)
    outline = cv2.approxPolyDP(cv2.convexHull(corners.astype(np.int32)), 0.5, True).reshape(-1, 2)
    return Surface(((outline + 0.5) * _SHRINK - 0.5) @ np.array([1, 1j]), plain)
