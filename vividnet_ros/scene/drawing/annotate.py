"""Draws outlines and names over a camera picture, for people to look at."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from vividnet_ros.scene.drawing.render import pixel_window
from vividnet_ros.scene.model import Instance, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE
from vividnet_ros.scene.spelling import without_accents

# A tiny picture is enlarged by a whole factor until its longer side nears this many pixels, so that captions fit.
_ENLARGED_SIDE = 480
# The fractional bits of the coordinates given to OpenCV. A sixteenth of a pixel keeps outlines from jittering.
_SUBPIXEL_BITS = 4
# The BGR colour of a primitive that was measured in this frame: green.
_MEASURED_COLOUR = (90, 230, 90)
# The BGR colour of a primitive that was not measured: pink.
_UNMEASURED_COLOUR = (200, 130, 255)
# The BGR colour of a composite's box, and of a highlighted outline: amber.
_HIGHLIGHT_COLOUR = (40, 200, 255)


def trace(picture: Array, points: Array, colour: tuple[int, int, int], closed: bool = True) -> None:
    """Draws an anti-aliased line through the complex `points` onto the picture."""
    fixed = np.rint(polygons.as_pairs(points).clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, [fixed], closed, colour, max(1, len(picture) // 400), cv2.LINE_AA, _SUBPIXEL_BITS)


def caption(picture: Array, text: str, place: complex, colour: tuple[int, int, int], size: float = 0.45) -> None:
    """Writes text on a dark rectangle with its lower left corner at `place`, moved into the picture if need be."""
    size *= max(1, len(picture) / 600)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    x = int(max(0, min(place.real, picture.shape[1] - width)))
    y = int(max(height + 2, min(place.imag, len(picture)) - below))
    cv2.rectangle(picture, (x - 2, y - height - 2), (x + width + 2, y + below - 1), (20, 20, 20), -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def _caption_of(item: Instance) -> str:
    """Returns an object's name without accents. OpenCV's font has only ASCII, so any other name gives its track."""
    name = without_accents(item.label or item.symbol).casefold()
    return name if name.isascii() and name.isprintable() else f"#{item.track}"


def _enlarged(picture: Array, objects: Iterable[Instance]) -> tuple[Array, list[Instance]]:
    """Returns a copy of the picture, enlarged if it is tiny, and the objects scaled to match."""
    scale = max(1, _ENLARGED_SIDE // max(picture.shape[:2]))
    items = [item.moved(item.centre * scale + (scale - 1) * (0.5 + 0.5j), scale=scale) for item in objects]
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST), items


def spotlight(picture: Array, objects: Iterable[Instance]) -> Array:
    """Returns a copy of the picture, enlarged if it is tiny, with these objects outlined and all else dimmed."""
    picture, items = _enlarged(picture, objects)
    leaves, marked = [leaf for item in items for leaf in item.leaves()], picture // 3
    for leaf in leaves:
        window, points = pixel_window(leaf, *picture.shape[:2])
        if points.size:
            np.copyto(marked[window], picture[window], where=geometry.surface_distance(leaf, points)[..., None] < 0)
    for leaf in leaves:
        trace(marked, geometry.outline(leaf), _HIGHLIGHT_COLOUR)
    return marked


def annotate(
    picture: Array, objects: Iterable[Instance], project: Callable[[Array, float], Array] | None = None
) -> Array:
    """Returns a copy of the picture with each object outlined and named.

    For objects that are not in pixels, `project` maps points at a given height to pixels. Without it, a tiny picture is
    enlarged.
    """
    marked, items = (picture.copy(), objects) if project else _enlarged(picture, objects)

    def shown(corners: Array, item: Instance) -> Array:
        if not project:
            return corners
        # A lens bends straight sides, so project several points along each.
        points = corners[:, None] + np.outer(polygons.next_corners(corners) - corners, (0, 0.25, 0.5, 0.75))
        return project(points.ravel(), item.attributes.get("depth", 0.0))

    for item in items:
        for leaf in item.leaves():
            colour = _MEASURED_COLOUR if leaf.sighting is Sighting.MEASURED else _UNMEASURED_COLOUR
            trace(marked, shown(geometry.outline(leaf), leaf), colour)
        corners = item.centre + SQUARE.outline(item) * np.exp(1j * item.angle) if item.parts else geometry.outline(item)
        corners = shown(corners, item)
        if item.parts:
            trace(marked, corners, _HIGHLIGHT_COLOUR)
        place = complex(corners.real.min(), corners.imag.min() - 2)
        caption(marked, _caption_of(item), place, _HIGHLIGHT_COLOUR if item.parts else _MEASURED_COLOUR)
    return marked
