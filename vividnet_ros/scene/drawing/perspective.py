"""Draws a scene of solids in perspective: lit, with shadows, on a surface with a grid."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.scene.drawing.clipping import SUBPIXEL_BITS, clipped_lines, fixed_point, polygon_pixels
from vividnet_ros.scene.drawing.depth_buffer import DepthBuffer
from vividnet_ros.scene.drawing.framing import on_surface, up_of
from vividnet_ros.scene.model import Instance, Observation, Pinhole
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.shapes import vertices_of
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# The grey level of the room, which is that of a flat scene's background.
_ROOM = 24
# The BGR colours of the surface outside the camera's view and inside it, and of the grid. The surface is of middle
# brightness, so that black and white solids and their shadows all show on it.
_UNSEEN, _SURFACE, _GRID = (84, 76, 70), (132, 122, 114), (156, 146, 138)
# The share of the surface's brightness that a shadow takes away.
_SHADOW = 0.35
# The brightness of a face that is turned away from the light, and what facing it adds, as shares of the solid's colour.
_AMBIENT, _DIFFUSE = 0.5, 0.6
# The light is this far to the viewer's left and behind them, as shares of its height. A box's three faces then differ.
_LIGHT_LEFT, _LIGHT_BEHIND = 0.5, 0.25
# The brightness of a solid's edges, as a share of its colour.
_EDGE = 0.35


class PerspectiveRenderer:
    """Draws one observation after another, and reuses its work on whatever stays the same from one to the next."""

    def __init__(self) -> None:
        self._buffer: DepthBuffer | None = None
        self._empty: tuple[object, Array] | None = None

    def picture(self, viewpoint: Viewpoint, observation: Observation, leaves: Sequence[Instance], grid: Array) -> Array:
        """Returns a BGR picture. `leaves` are the observation's primitives, with the flat ones in drawing order."""
        up, solids = up_of(observation), [leaf.solid for leaf in leaves if leaf.solid]
        key = viewpoint, observation.view, grid.tobytes()
        if not self._empty or self._empty[0] != key:
            self._empty = key, _surface(viewpoint, observation.view, grid)
        picture = self._empty[1].copy()
        for leaf in leaves:
            if not leaf.solid:
                fill(picture, viewpoint, geometry.rims(leaf), _bgr(leaf).tolist())
        slant = -(_LIGHT_LEFT + 1j * up * _LIGHT_BEHIND) * complex(*viewpoint.axes[:2, 0])
        to_light = np.array([slant.real, slant.imag, up]) / np.hypot(abs(slant), 1)
        picture = _with_shadows(picture, viewpoint, solids, to_light)
        self._buffer = DepthBuffer(viewpoint, solids, tuple(to_light.tolist()), self._buffer)
        _paint_solids(picture, self._buffer, [_bgr(leaf) for leaf in leaves if leaf.solid])
        return picture


def _paint_solids(picture: Array, buffer: DepthBuffer, colours: Sequence[Array]) -> None:
    for number, (window, colour) in enumerate(zip(buffer.windows, colours, strict=True), 1):
        if (shown := buffer.owner[window] == number).any():
            light = _AMBIENT + _DIFFUSE * np.maximum(buffer.facing[window], 0)
            lit = cv2.merge([cv2.convertScaleAbs(light, alpha=channel) for channel in colour.tolist()])
            cv2.copyTo(lit, shown.view(np.uint8), picture[window])
    for number, colour in enumerate(colours, 1):
        draw_lines(picture, buffer.visible_edges(number), (_EDGE * colour).tolist())


def at_most(viewpoint: Viewpoint, side: int) -> Viewpoint:
    """Returns the viewpoint with its picture scaled down, if need be, so that no side is longer than `side` pixels."""
    width, height, fx, fy, cx, cy = viewpoint.lens
    scale = min(side / max(width, height), 1)
    size, centre = (max(round(v * scale), 1) for v in (width, height)), ((v + 0.5) * scale - 0.5 for v in (cx, cy))
    return replace(viewpoint, lens=Pinhole._make((*size, fx * scale, fy * scale, *centre)))


def draw_lines(picture: Array, lines: Array, colour: Sequence[float], thickness: int = 1) -> None:
    """Draws anti-aliased lines between (N, 2) complex pixels."""
    cv2.polylines(picture, list(fixed_point(lines)), False, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def fill(picture: Array, viewpoint: Viewpoint, rims: Sequence[Array], colour: Sequence[float]) -> None:
    """Fills an area of the surface. `rims` are its complex outline and those of its holes."""
    outlines = [polygon_pixels(viewpoint, on_surface(rim)) for rim in rims]
    if shown := [fixed_point(outline) for outline in outlines if len(outline)]:
        cv2.fillPoly(picture, shown, colour, cv2.LINE_AA, SUBPIXEL_BITS)


def _bgr(leaf: Instance) -> Array:
    return 255 * np.array(leaf.colour[::-1]).clip(0, 1)


def _surface(viewpoint: Viewpoint, view: tuple[complex, ...], grid: Array) -> Array:
    """Returns a picture of the empty surface."""
    picture = np.full((viewpoint.lens.height, viewpoint.lens.width, 3), _ROOM, np.uint8)
    fill(picture, viewpoint, [np.concatenate((grid[0], grid[1, ::-1]))], _UNSEEN if view else _SURFACE)
    if view:
        fill(picture, viewpoint, [np.array(view)], _SURFACE)
    draw_lines(picture, viewpoint.project(clipped_lines(viewpoint, on_surface(grid)))[0], _GRID)
    return picture


def _with_shadows(picture: Array, viewpoint: Viewpoint, solids: Sequence[Solid], to_light: Array) -> Array:
    """Returns the picture with the solids' shadows on the surface, which show where each stands and how high."""
    shadows = np.zeros(picture.shape[:2], np.uint8)
    for solid in solids:
        vertices = vertices_of(solid)
        flat = (vertices - vertices[:, 2:] * to_light / to_light[2])[:, :2] - solid.position[:2]
        outline = cv2.convexHull(flat.astype(np.float32)).reshape(-1, 2) + np.array(solid.position[:2])
        fill(shadows, viewpoint, [outline @ np.array([1, 1j])], (255 * _SHADOW,))
    return cv2.multiply(picture, cv2.cvtColor(~shadows, cv2.COLOR_GRAY2BGR), scale=1 / 255)
