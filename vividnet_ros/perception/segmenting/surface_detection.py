"""Finds the work surface in a picture that also shows the room, as the convex hull of a large, even, central area."""

from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# The search runs on cells of this many working pixels a side. Averaging over them removes grain, ruled lines and small
# objects, but larger cells would make the outline coarser.
_CELL_SIDE = 4
# Neighbouring cells of an even area differ by less than this many grey levels, for noise, plus this share of their
# brightness, for shading. Higher values let the area leak over the table's edge, and lower ones break it up.
_EVEN_LEVELS, _EVEN_SHARE = 7, 0.07
# Two colours are the same material if, with brightness matched, they differ by less than this many grey levels plus
# this share of the colour's magnitude. Higher values take in a similar floor, and lower ones lose tinted corners.
_SAME_LEVELS, _SAME_SHARE = 10.0, 0.14
# Brightness is matched up to this factor either way. That covers uneven lighting, yet keeps grey apart from white.
_MAX_BRIGHTNESS_RATIO = 1.6
# The minimum share of the picture that a surface covers. A smaller even area is more likely an object.
_MIN_SURFACE_SHARE = 0.12
# The minimum share of the picture outside the surface. With less, there is too little room to be worth leaving out.
_MIN_ROOM_SHARE = 0.06
# The surface's colour must show over this share of the hull. A higher value would refuse a crowded table.
_MIN_BARE_SHARE = 0.5
# The surface's colour may show over at most this share of the outside. More means that the table continues beyond the
# hull, as it does round a drawn arena.
_MAX_OUTSIDE_SHARE = 0.2
# The background is plain if more than this share of it has one colour. The rest allows for shadows and a few objects.
_PLAIN_SHARE = 0.8
# On a plain background, an area under this share of the picture is taken for an object, such as a card. A higher value
# misses small tables, and a lower one takes large objects for tables.
_MAX_OBJECT_SHARE = 0.3
# The same limit for an area with a rim of a third colour. It is lower since that is more likely a table in a dark room.
_MAX_RIMMED_OBJECT_SHARE = 0.17
# The structuring element for a cell and its four neighbours.
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _alike(colours: Array, colour: Array) -> Array:
    """Returns which of the (..., 3) colours could be `colour` under brighter or dimmer light."""
    colours = colours.astype(np.float32)
    gain = np.clip(colours @ colour / (colour @ colour + 1), 1 / _MAX_BRIGHTNESS_RATIO, _MAX_BRIGHTNESS_RATIO)
    off = colours - gain[..., None] * colour
    allowed = _SAME_LEVELS + _SAME_SHARE * gain * np.linalg.norm(colour)
    return np.asarray(np.einsum("...c,...c->...", off, off) < allowed**2)


def _most_central(even: Array) -> Array:
    """Returns the mask of the largest connected even area, where cells near the middle count for more."""
    _, areas = cv2.connectedComponents(even.view(np.uint8), connectivity=4)
    weights = np.outer(*(np.hanning(side + 2)[1:-1] ** 2 for side in even.shape))
    return np.asarray(areas == np.bincount(areas.ravel(), (weights * even).ravel()).argmax()) & even


def _grown(start: Array, within: Array) -> Array:
    """Flood-fills `within` from `start`. The fill can cross a line one cell wide, such as a cushion's shadow."""
    _, areas = cv2.connectedComponents(cv2.dilate((within | start).view(np.uint8), _CROSS), connectivity=4)
    return np.asarray((areas == areas[start][0]) & (within | start))


def _table_fills_picture(samples: Array) -> bool:
    """Tests quickly whether nearly all of the border has one colour, which also shows in the middle."""
    border = np.concatenate((samples[0], samples[-1], samples[:, 0], samples[:, -1]))
    down, across = (side // 4 for side in samples.shape[:2])
    middle = samples[down : len(samples) - down, across : samples.shape[1] - across].reshape(-1, 3)
    alike = _alike(np.concatenate((border, middle)), np.sort(border, axis=0)[len(border) // 2].astype(np.float32))
    return bool(alike[: len(border)].mean() > 0.9 and alike[len(border) :].mean() > 0.25)


class Surface(NamedTuple):
    """A proposed outline of the work surface, with `corners` as complex pixels of the picture that was searched.

    `plain` says that the background has one colour, in which case the area might instead be one large object.
    """

    corners: Array
    plain: bool


def find_surface(picture: Array) -> Surface | None:
    """Returns the work surface in a BGR picture, or None if the table seems to fill it or no area qualifies."""
    if _table_fills_picture(picture[::8, ::8]):
        return None
    cells = cv2.resize(picture, None, fx=1 / _CELL_SIDE, fy=1 / _CELL_SIDE, interpolation=cv2.INTER_AREA)
    change, brightness = (
        np.maximum.reduce(cv2.split(image)) for image in (cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, _CROSS), cells)
    )
    even = change < 2 * (_EVEN_LEVELS + _EVEN_SHARE * brightness)
    if not (main := _most_central(even)).any():
        return None
    # The central even area gives the table's colour, and the surface is all of that colour that connects to it.
    alike = _alike(cells, np.median(cells[main][::5], axis=0).astype(np.float32))
    if not (main & alike).any():
        return None
    solid = cv2.morphologyEx(alike.view(np.uint8), cv2.MORPH_OPEN, _CROSS).view(bool)
    bare = _grown(main & alike, solid)
    hull = cv2.convexHull(cv2.findNonZero(bare.view(np.uint8)))
    inside = cv2.fillConvexPoly(np.zeros(even.shape, np.uint8), hull, 1)
    outside = cv2.dilate(inside, _CROSS) == 0
    if inside.mean() < _MIN_SURFACE_SHARE or outside.mean() < _MIN_ROOM_SHARE:
        return None
    if bare.sum() < _MIN_BARE_SHARE * inside.sum() or alike[outside].mean() > _MAX_OUTSIDE_SHARE:
        return None
    background = _alike(cells, np.median(cells[outside], axis=0).astype(np.float32))
    if plain := bool(background[outside].mean() > _PLAIN_SHARE):
        rimmed = background[outside & (cv2.dilate(inside, _CROSS, iterations=3) > 0)].mean() < 0.5
        if inside.mean() < (_MAX_RIMMED_OBJECT_SHARE if rimmed else _MAX_OBJECT_SHARE):
            return None
    # The hull is widened by one cell, since the cells on the table's edge have a mixed colour and were left out.
    corners = (hull.reshape(-1, 1, 2) + np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])).reshape(-1, 2)
    outline = cv2.approxPolyDP(cv2.convexHull(corners.astype(np.int32)), 0.5, True).reshape(-1, 2)
    return Surface(((outline + 0.5) * _CELL_SIDE - 0.5) @ np.array([1, 1j]), plain)
