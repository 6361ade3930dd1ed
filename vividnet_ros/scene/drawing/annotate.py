"""Draws outlines and names over a camera picture, for people to look at."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from vividnet_ros.scene.drawing.clipping import SUBPIXEL_BITS, fixed_point
from vividnet_ros.scene.drawing.depth_buffer import DepthBuffer
from vividnet_ros.scene.drawing.framing import has_solids, on_surface, viewpoints
from vividnet_ros.scene.drawing.perspective import draw_lines, fill
from vividnet_ros.scene.drawing.render import draw, extents, pixel_window
from vividnet_ros.scene.model import Instance, Observation, Sighting
from vividnet_ros.scene.near_miss import NearMiss
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE
from vividnet_ros.scene.spatial.viewpoint import Viewpoint
from vividnet_ros.scene.spelling import without_accents

# A tiny picture is enlarged by a whole factor until its longer side nears this many pixels, so that captions fit.
_ENLARGED_SIDE = 480
# The BGR colour of a primitive that was measured in this frame: green.
_MEASURED_COLOUR = (90, 230, 90)
# The BGR colour of a primitive that was not measured: pink.
_UNMEASURED_COLOUR = (200, 130, 255)
# The BGR colour of a composite's box, and of a highlighted outline: amber.
_HIGHLIGHT_COLOUR = (40, 200, 255)
# The BGR colour of a near miss's faults: red.
_FAULT_COLOUR = (70, 70, 255)
# The corners of the unit circle that marks a fault.
_RING = np.exp(2j * np.pi * np.arange(32) / 32)


def trace(picture: Array, points: Array, colour: tuple[int, int, int], closed: bool = True) -> None:
    """Draws an anti-aliased line through the complex `points` onto the picture."""
    cv2.polylines(picture, [fixed_point(points)], closed, colour, _line_width(picture), cv2.LINE_AA, SUBPIXEL_BITS)


def _line_width(picture: Array) -> int:
    return max(1, len(picture) // 400)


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
    name = without_accents(
        item.label or (item.solid.shape if item.solid and not item.parts else item.symbol)
    ).casefold()
    return name if name.isascii() and name.isprintable() else item.handle


def _colour_of(leaf: Instance) -> tuple[int, int, int]:
    return _MEASURED_COLOUR if leaf.sighting is Sighting.MEASURED else _UNMEASURED_COLOUR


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
    picture: Array,
    objects: Iterable[Instance],
    project: Callable[[Array, float], Array] | None = None,
    near_misses: Iterable[NearMiss] = (),
) -> Array:
    """Returns a copy of the picture with each object outlined and named, and a ring round each near miss's faults.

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
            trace(marked, shown(geometry.outline(leaf), leaf), _colour_of(leaf))
        corners = item.centre + SQUARE.outline(item) * np.exp(1j * item.angle) if item.parts else geometry.outline(item)
        corners = shown(corners, item)
        if item.parts:
            trace(marked, corners, _HIGHLIGHT_COLOUR)
        place = complex(corners.real.min(), corners.imag.min() - 2)
        caption(marked, _caption_of(item), place, _HIGHLIGHT_COLOUR if item.parts else _MEASURED_COLOUR)
    scale = len(marked) // len(picture)
    _mark_faults(marked, near_misses, lambda ring: project(ring, 0.0) if project else (ring + 0.5 + 0.5j) * scale)
    return marked


def labelled_drawing(observation: Observation) -> Array:
    """Returns the robot's drawing of a scene, with names and faults where it is flat."""
    if has_solids(observation):
        return next(draw([observation]))
    picture, (extent,) = next(draw([observation])), extents([observation])
    left, top = extent.real.min(), extent.imag.max() if observation.y_up else extent.imag.min()

    def project(points: Array, _: float) -> Array:
        offsets = points - complex(left, top)
        return (offsets.conj() if observation.y_up else offsets) * (picture.shape[1] / np.ptp(extent.real)) - (
            0.5 + 0.5j
        )

    return annotate(picture, observation.objects, project, observation.near_misses)


def _mark_faults(picture: Array, near_misses: Iterable[NearMiss], project: Callable[[Array], Array]) -> None:
    for kind, fault in (pair for near_miss in near_misses for pair in near_miss.faults()):
        trace(picture, ring := project(complex(fault.x, fault.y) + 0.7 * fault.size * _RING), _FAULT_COLOUR)
        caption(picture, kind, complex(ring.real.min(), ring.imag.max() + 16), _FAULT_COLOUR)


def spotlight_solids(picture: Array, observation: Observation, objects: Iterable[Instance]) -> Array:
    """Returns a copy of the picture with these objects outlined and all else dimmed.

    The picture is the camera's with its distortion removed, and the objects are in the observation's frame and unit.
    The observation gives the camera, and any other solids that it holds may hide the objects.
    """
    (viewpoint,), chosen = viewpoints([observation]), [leaf for item in objects for leaf in item.leaves()]
    picture, tracks = cv2.resize(picture, viewpoint.lens[:2]), {leaf.track for leaf in chosen}
    others = [leaf for leaf in observation.leaves() if leaf.track not in tracks and leaf.sighting is Sighting.MEASURED]
    buffer, edges = _visible_edges(viewpoint, [*chosen, *others], bendable=False)
    flat = np.zeros(picture.shape[:2], np.uint8)
    for leaf in chosen:
        if not leaf.solid:
            fill(flat, viewpoint, geometry.rims(leaf), (255,))
    shown = np.where(buffer.owner > 0, buffer.owner <= sum(bool(leaf.solid) for leaf in chosen), flat > 0)
    marked = np.where(shown[..., None], picture, picture // 3)
    for lines in edges[: len(chosen)]:
        draw_lines(marked, lines, _HIGHLIGHT_COLOUR, _line_width(marked))
    return marked


def annotate_solids(picture: Array, observation: Observation, distort: Callable[[Array], Array] | None = None) -> Array:
    """Returns a copy of the camera's picture with each solid's visible edges, and each object's name.

    `distort` maps the pixels of the observation's lens to the picture's, if the two differ.
    """
    marked, (viewpoint,) = picture.copy(), viewpoints([observation])
    edges = iter(_visible_edges(viewpoint, observation.leaves(), bendable=bool(distort))[1])
    captions = []
    for item in observation.objects:
        points = []
        for leaf in item.leaves():
            lines = distort(next(edges)) if distort else next(edges)
            colour = _HIGHLIGHT_COLOUR if item.parts and leaf.sighting is Sighting.MEASURED else _colour_of(leaf)
            draw_lines(marked, lines, colour, _line_width(marked))
            points.extend(lines.ravel().tolist())
        if shown := [p for p in points if 0 <= p.real < marked.shape[1] and 0 <= p.imag < len(marked)]:
            # The name goes above the highest point on the left, where it stays close to a partly hidden object.
            captions.append((item, min(shown, key=lambda point: point.imag + 0.2 * point.real) - 2j))
    for item, place in captions:
        caption(marked, _caption_of(item), place, _HIGHLIGHT_COLOUR if item.parts else _MEASURED_COLOUR)
    _mark_faults(
        marked, observation.near_misses, lambda ring: (distort or np.asarray)(viewpoint.project(on_surface(ring))[0])
    )
    return marked


def _visible_edges(viewpoint: Viewpoint, leaves: Sequence[Instance], bendable: bool) -> tuple[DepthBuffer, list[Array]]:
    """Returns the depth buffer of the leaves that are solids, and each leaf's edges as (N, 2) complex pixels."""
    buffer = DepthBuffer(viewpoint, [leaf.solid for leaf in leaves if leaf.solid])
    edges, numbers = [], itertools.count(1)
    for leaf in leaves:
        if leaf.solid:
            edges.append(buffer.visible_edges(next(numbers), bendable))
        else:
            corners = geometry.outline(leaf)
            sides = on_surface(np.stack((corners, polygons.next_corners(corners)), axis=1))
            edges.append(buffer.visible_parts(sides, 0, bendable))
    return buffer, edges
