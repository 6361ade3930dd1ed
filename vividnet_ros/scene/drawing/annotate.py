"""Outlines and names laid over a camera picture, for people to look at."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from vividnet_ros.scene.drawing.render import patch
from vividnet_ros.scene.model import Instance, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE

_SMALLEST_SIDE = 480
_SUBPIXEL_BITS = 4
_MEASURED, _GUESSED, _TAUGHT = (90, 230, 90), (200, 130, 255), (40, 200, 255)


def trace(picture: Array, points: Array, colour: tuple[int, int, int], closed: bool = True) -> None:
    fixed = np.rint(polygons.as_pairs(points).clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, [fixed], closed, colour, max(1, len(picture) // 400), cv2.LINE_AA, _SUBPIXEL_BITS)


def caption(picture: Array, text: str, place: complex, colour: tuple[int, int, int], size: float = 0.45) -> None:
    """Writes on a dark plate whose lower left corner is at `place`, moved into the picture if need be."""
    size *= max(1, len(picture) / 600)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    x = int(max(0, min(place.real, picture.shape[1] - width)))
    y = int(max(height + 2, min(place.imag, len(picture)) - below))
    cv2.rectangle(picture, (x - 2, y - height - 2), (x + width + 2, y + below - 1), (20, 20, 20), -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def _enlarged(picture: Array, objects: Iterable[Instance]) -> tuple[Array, list[Instance]]:
    scale = max(1, _SMALLEST_SIDE // max(picture.shape[:2]))
    items = [own.moved(own.centre * scale + (scale - 1) * (0.5 + 0.5j), scale=scale) for own in objects]
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST), items


def spotlight(picture: Array, objects: Iterable[Instance]) -> Array:
    """A copy of the picture, enlarged if it is tiny, with these objects outlined and all else dimmed."""
    picture, items = _enlarged(picture, objects)
    leaves, marked = [leaf for item in items for leaf in item.leaves()], picture // 3
    for leaf in leaves:
        window, points = patch(leaf, *picture.shape[:2])
        if points.size:
            np.copyto(marked[window], picture[window], where=geometry.surface_distance(leaf, points)[..., None] < 0)
    for leaf in leaves:
        trace(marked, geometry.outline(leaf), _TAUGHT)
    return marked


def annotate(
    picture: Array, objects: Iterable[Instance], project: Callable[[Array, float], Array] | None = None
) -> Array:
    """A copy of the picture, enlarged if it is tiny, with each object outlined and named.

    `project` gives the pixels of places at some height, for objects that are not in pixels.
    """
    marked, items = (picture.copy(), objects) if project else _enlarged(picture, objects)

    def shown(corners: Array, item: Instance) -> Array:
        if not project:
            return corners
        # A lens bends straight sides.
        points = corners[:, None] + np.outer(polygons.following(corners) - corners, (0, 0.25, 0.5, 0.75))
        return project(points.ravel(), item.attributes.get("depth", 0.0))

    for item in items:
        for leaf in item.leaves():
            colour = _MEASURED if leaf.sighting is Sighting.MEASURED else _GUESSED
            trace(marked, shown(geometry.outline(leaf), leaf), colour)
        corners = item.centre + SQUARE.outline(item) * np.exp(1j * item.angle) if item.parts else geometry.outline(item)
        corners = shown(corners, item)
        if item.parts:
            trace(marked, corners, _TAUGHT)
        place = complex(corners.real.min(), corners.imag.min() - 2)
        caption(marked, item.label or item.symbol, place, _TAUGHT if item.parts else _MEASURED)
    return marked
