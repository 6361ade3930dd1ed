"""Measures each piece of a height map, splits it where the colour picture shows two things, and sets arms apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import find_objects

from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, MIN_COLOUR_DIFFERENCE, in_frame
from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.perception.depth.footprints.height_map import MIN_CELLS, HeightMap, grown, touching
from vividnet_ros.perception.depth.table_outline import inset
from vividnet_ros.perception.segmenting.segmenter import Segmentation
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.visible_area import VisibleArea

# The most cells of a piece at which its height and colour are measured.
_SAMPLES = 120
# A top is level if this share of it lies within half the least height of its median.
_LEVEL_SHARE = 0.7
# A top that is not level is as high as this quantile of it, which leaves out the noise.
_TOP_QUANTILE = 0.96
# A thing that was raised in the last frame stays so at this share of the least height, so that it does not flicker.
_HYSTERESIS = 0.8
# A thing of under this many times the least height must also show in colour, since cameras bend a table by as much.
_SURE_HEIGHT = 2.0
# Points lie on a sphere within their noise, plus this share of its radius.
_SPHERE_TOLERANCE = 0.025
# A colour region splits a piece if it has this share of the piece's rim. One with less is print on it.
_MIN_RIM_SHARE = 0.12
# The parts of a split piece must each have one colour over this share of their top, or they are panels of its print.
_EVEN_SHARE = 0.85
# Smoothing must leave this share of a thing, or it would remove real parts of it.
_SMOOTH_SHARE = 0.85
# A piece is in the air if the table shows beneath this share of its inside.
_FLOATING_SHARE = 0.15
# An arm reaches at least this many metres over the table.
_MIN_REACH = 0.02
# A piece that neither floats nor looks like an arm is one only if this share of it lies as far beyond the table.
_MIN_SHARE_BEYOND = 0.05
# The structuring element for a cell and its eight neighbours.
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Thing:
    """A piece of a height map. `cells` marks it within the map's `window`, and `places` samples its top.

    `heights` are those of the samples, and `least` is the least height that can be told from the table there. `ball`
    is the centre and the radius in pixels, if it is a sphere.
    """

    label: int
    window: tuple[slice, slice]
    cells: Array
    places: Array
    heights: Array
    least: float
    top: float
    is_level: bool
    ball: tuple[complex, float] | None
    floats: bool

    @property
    def centre(self) -> complex:
        return complex(self.places.mean())


def places_of(cells: Array, window: tuple[slice, slice], cell: float) -> Array:
    """Returns the places in the view of the marked cells of a window."""
    rows, columns = np.nonzero(cells)
    return in_frame(columns + window[1].start + 1j * (rows + window[0].start), complex(cell, cell))


def raised_things(
    view: DepthView, chart: HeightMap, colour: Segmentation, earlier: Sequence[complex]
) -> tuple[list[Thing], list[tuple[complex, ...]]]:
    """Returns the things that stand on the table, and the outlines of the arms over it.

    `colour` is the U-Net's reading of the frame, and `earlier` has the last frame's raised things' centres.
    """
    things = []
    for label, window in enumerate(find_objects(chart.labels), 1):
        if window and (thing := _measured(view, chart, label, window, chart.labels[window] == label)):
            things += [thing] * _is_raised(view, chart, thing, colour, earlier)
    arms = _arms_among(things, view, chart, colour)
    table = np.array(view.surface)
    standing = [thing for thing in things if thing.label not in arms and inset(table, np.array([thing.centre]))[0] > 0]
    pieces = [_tidied(chart, piece) for thing in standing for piece in _split(view, chart, thing, colour)][:MAX_REGIONS]
    outlines = [outline for thing in things if thing.label in arms for outline in _hidden_by(view, chart, thing)]
    return [replace(thing, label=label) for label, thing in enumerate(pieces, 1)], outlines


def _is_raised(
    view: DepthView, chart: HeightMap, thing: Thing, colour: Segmentation, earlier: Sequence[complex]
) -> bool:
    """Returns whether a piece is an object, and not a place where the camera bends the table."""
    if thing.top > _SURE_HEIGHT * thing.least:
        return True
    was_raised = np.abs(np.subtract(earlier, thing.centre)).min(initial=np.inf) < chart.cell * len(thing.cells)
    shows = (colour.regions.label_at(view.apparent(thing.places, thing.heights)) > 0).mean() > 0.5
    return bool(shows and thing.top > thing.least * (_HYSTERESIS if was_raised else 1))


def _tidied(chart: HeightMap, thing: Thing) -> Thing:
    """Returns a level thing without the spikes of its noise, and any other with the hidden cells of its convex hull."""
    cells = thing.cells.view(np.uint8)
    if thing.is_level or thing.ball:
        smooth = cv2.morphologyEx(cells, cv2.MORPH_OPEN, _SQUARE, borderValue=0).view(bool)
        return replace(thing, cells=smooth) if smooth.sum() > _SMOOTH_SHARE * cells.sum() else thing
    hull = cv2.fillConvexPoly(np.zeros_like(cells), cv2.convexHull(cv2.findNonZero(cells)), 1)
    seen = cv2.morphologyEx(chart.ground[thing.window].view(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
    near = cv2.morphologyEx(np.pad(cells, 4), cv2.MORPH_CLOSE, _SQUARE, iterations=3)[4:-4, 4:-4]
    return replace(thing, cells=thing.cells | ((hull > seen) | (near > 0)) & (chart.labels[thing.window] == 0))


def _measured(view: DepthView, chart: HeightMap, label: int, window: tuple[slice, slice], cells: Array) -> Thing | None:
    """Returns the thing that has these cells, or None if they are too few."""
    if np.count_nonzero(cells) < MIN_CELLS:
        return None
    inner = cv2.erode(cells.view(np.uint8), _SQUARE, borderValue=0).view(bool)
    # The inside of a pot is its floor, and only its thin rim shows how high it is.
    ordered = np.sort(chart.heights[window][cells])
    upper = inner & (chart.heights[window] > ordered[int(0.9 * len(ordered))] / 2)
    thick = 4 * np.count_nonzero(upper) > len(ordered)
    inner = inner if thick else cells
    every = np.count_nonzero(inner) // _SAMPLES + 1
    places, rough = places_of(inner, window, chart.cell)[::every], chart.heights[window][inner][::every]
    least = float(view.least_height(view.depth_of(complex(places.mean()))))
    # The map has each cell's highest point, which noise lifts, so the depth is read again.
    seen, heights = view.seen_at(view.frame_pixels(places, rough))
    again = np.abs(np.nan_to_num(heights, nan=np.inf) - rough) < 2 * least
    heights = np.where(again, heights, rough)
    ordered = np.sort(heights)
    top = float(ordered[len(ordered) // 2])
    ball = _ball(view, seen[again], heights[again], least) if thick and ordered[-1] - ordered[0] > 0.8 * least else None
    is_level = not ball and bool((np.abs(heights - top) < least / 2).mean() > _LEVEL_SHARE)
    if ball:
        top = ball[2] + ball[1] * view.to_scene.scale
    elif not is_level:
        top = float(ordered[int(_TOP_QUANTILE * len(ordered))])
    floats = thick and bool(chart.ground[window][inner].mean() > _FLOATING_SHARE)
    return Thing(label, window, cells, places, heights, least, top, is_level, ball and ball[:2], floats)


def _ball(view: DepthView, places: Array, heights: Array, least: float) -> tuple[complex, float, float] | None:
    """Fits a sphere to points. Returns its centre and radius in pixels and its centre's height, or None if no fit."""
    if len(places) < MIN_CELLS:
        return None
    scale, middle = view.to_scene.scale, complex(places.mean())
    points = np.c_[polygons.as_pairs(places - middle), heights / scale]
    design = np.c_[2 * points, np.ones(len(points))]
    centre = np.linalg.solve(design.T @ design + 1e-9 * np.eye(4), design.T @ (points**2).sum(axis=1))[:3]
    # That algebraic fit shrinks a noisy sphere, so Gauss-Newton steps on the true distances follow.
    for _ in range(2):
        distances = np.linalg.norm(points - centre, axis=1).clip(1e-9)
        design[:, :3] = (points - centre) / distances[:, None]
        centre = centre + np.linalg.solve(design.T @ design + 1e-9 * np.eye(4), design.T @ distances)[:3]
    distances = np.linalg.norm(points - centre, axis=1)
    radius, reach = float(distances.mean()), float(np.abs(places - middle).max())
    fits = distances.std() < least / 4 / scale + _SPHERE_TOLERANCE * radius
    # A gently curved top fits a large sphere, which would reach below the table or far beyond the points. A bowl
    # fits one whose centre is above them.
    if fits and 0.75 * radius < centre[2] < np.median(points[:, 2]) and 0.45 * radius < reach:
        level = float(centre[2])
        if abs(level - radius) * scale < 2 * least:
            # It lies on the table, and its top is measured more exactly than its curvature.
            level = radius = (level + radius) / 2
        return middle + complex(*centre[:2]), radius, level * scale
    return None


def _split(view: DepthView, chart: HeightMap, thing: Thing, colour: Segmentation) -> list[Thing]:
    """Splits a level piece in which the U-Net sees several objects side by side."""
    if not thing.is_level:
        return [thing]
    regions = np.zeros(thing.cells.shape, np.uint8)
    apparent = view.apparent(places_of(thing.cells, thing.window, chart.cell), thing.top)
    regions[thing.cells] = colour.regions.label_at(apparent).clip(0)
    inner = cv2.erode(thing.cells.view(np.uint8), _SQUARE, borderValue=0)
    rim = regions[inner > cv2.erode(inner, _SQUARE, borderValue=0)]
    kept = np.bincount(rim, minlength=256) > _MIN_RIM_SHARE * len(rim)
    kept &= np.bincount(regions[inner > 0], minlength=256) >= MIN_CELLS
    if len(numbers := np.flatnonzero(kept[1:]) + 1) < 2:
        return [thing]
    labels = grown(regions * kept[regions] * inner, thing.cells)
    parts = list(filter(None, (_measured(view, chart, 0, thing.window, labels == number) for number in numbers)))
    even = [part for part in parts if top_colour(view, part)[1] > _EVEN_SHARE]
    return parts if len(even) == len(numbers) else [thing]


def top_colour(view: DepthView, thing: Thing) -> tuple[Array, float]:
    """Returns the median red, green and blue of a thing's top, from 0 to 1, and the share that has that colour."""
    colours = view.at_level(thing.heights).sample(thing.places[None])[0, :, ::-1] / 255
    median = np.sort(colours, axis=0)[len(colours) // 2]
    return median, float((np.linalg.norm(colours - median, axis=1) < MIN_COLOUR_DIFFERENCE).mean())


def _arms_among(things: Sequence[Thing], view: DepthView, chart: HeightMap, colour: Segmentation) -> set[int]:
    """Returns the labels of the pieces that reach in from beyond the table or the picture, and of what they carry."""
    table, seen_arms, arms, doubtful = np.array(view.surface), VisibleArea((), colour.arms), set(), set()
    for thing in things:
        hidden = view.apparent(thing.places, thing.heights)
        if thing.floats or (colour.arms and (seen_arms.under_mask(hidden) > 0).mean() > 0.5):
            doubtful.add(thing.label)
        elif thing.is_level or thing.ball:
            continue
        places, heights = places_of(thing.cells, thing.window, chart.cell), chart.heights[thing.window][thing.cells]
        inside = inset(table, places) * view.to_scene.scale
        enters = inset(np.array(view.view), places).min() < chart.cell
        if thing.label in doubtful:
            outwards = places + 3 * chart.cell * polygons.unit(places - thing.centre)
            enters |= inside.min() < -_MIN_REACH or not view.shown(view.frame_pixels(outwards, heights)).all()
        else:
            enters &= (inside < -_MIN_REACH).mean() > _MIN_SHARE_BEYOND
        if enters and inside.max() > _MIN_REACH:
            arms.add(thing.label)
    pairs = touching(chart.labels) if arms else []
    while more := {label for pair in pairs if arms.intersection(pair) for label in pair} & doubtful - arms:
        arms |= more
    return arms


def _hidden_by(view: DepthView, chart: HeightMap, arm: Thing) -> Iterator[tuple[complex, ...]]:
    """Yields the outline of the table beneath an arm, and of the table that it hides from the camera."""
    ring = max(cv2.findContours(arm.cells.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    heights = cv2.dilate(chart.heights[arm.window] * arm.cells, _SQUARE)[ring[:, 1], ring[:, 0]]
    corner = complex(arm.window[1].start, arm.window[0].start)
    places = in_frame(ring @ np.array([1, 1j]) + corner, complex(chart.cell, chart.cell))
    for outline in (places, view.apparent(places, heights)):
        if len(corners := polygons.simplified(polygons.as_pairs(outline), 1.5 * chart.cell)) > 2:
            yield tuple(corners.tolist())
