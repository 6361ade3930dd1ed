"""Fits a primitive to each raised thing's footprint. Depth gives the outline roughly, and colour edges place it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, detect
from vividnet_ros.capsules.primitive.outlines import POINTS, Outlines, edges_near, rough_outlines
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.perception.depth.footprints.height_map import HeightMap
from vividnet_ros.perception.depth.footprints.raised_things import Thing, places_of, top_colour
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# What lies beside an outline is looked up this many cells outside it. The second passes a jump's missing readings.
_PROBES = np.array([1.5, 4.0])
# A thing is hollow if the camera looks into it over this share of its outline's area.
_MIN_HOLLOW_SHARE = 0.25
# Its rim must show along this share of its outline.
_MIN_RIM_SHARE = 0.7
# An outline is fitted as if it had been cut from pixels of this many standard deviations of the depth.
_NOISE_SIGMAS = 3.0
# The least standard deviation of a centre that comes from depth alone, in cells.
_CENTRE_NOISE = 0.3
# A fitted shape may run this many cells beyond its thing before it counts as running over what the camera saw.
_HIDDEN_MARGIN = np.ones((7, 7), np.uint8)
# The points round a unit circle.
_CIRCLE = np.exp(2j * np.pi * np.arange(POINTS) / POINTS)


def footprints(
    view: DepthView, chart: HeightMap, things: Sequence[Thing], colour: Regions
) -> list[tuple[Thing, Detection]]:
    """Returns each thing that is large enough, with its footprint. The height is the footprint's `depth`, in pixels."""
    if not things:
        return []
    regions = _regions(view, chart, things, colour)
    points, normals, areas, _ = rough_outlines(regions)
    for index, thing in enumerate(things):
        if thing.ball:
            centre, radius = thing.ball
            points[index], normals[index], areas[index] = centre + radius * _CIRCLE, _CIRCLE, np.pi * radius**2
    tops, least = (np.array([[getattr(thing, name)] for thing in things]) for name in ("top", "least"))
    # Beside each point may be a thing that touches it, or one that hides the rest of it from the camera.
    beside = points + normals * chart.cell * _PROBES[:, None, None]
    neighbours, pixels = regions.label_at(beside[0]).clip(0), view.frame_pixels(beside, tops)
    bases = np.append(0, tops)[neighbours] * (neighbours != np.arange(1, len(things) + 1)[:, None])
    hidden = (np.nan_to_num(view.seen_at(pixels)[1]) > tops + least).any(axis=0) | ~view.shown(pixels[0])
    beyond = np.where(bases > tops - least, neighbours, -hidden.astype(int))
    # Only a level top's outline says what shape the hidden rest has.
    level = np.array([[thing.is_level] for thing in things])
    beyond *= level
    snapped = _on_colour_edges(view, points, normals, chart.cell, tops, np.minimum(bases, tops), least)
    placed = (beyond == 0) & ~np.isnan(snapped) & level
    points = np.where(placed, snapped, points)
    ones = np.ones(points.shape)
    spread = view.noise * min(view.depth_of(thing.centre) for thing in things) ** 2 / view.to_scene.scale
    pixel = max(chart.cell, _NOISE_SIGMAS * spread)
    found = detect(view, regions, Outlines(points, normals, beyond, ones, areas, ones[:, 0], pixel))
    results = []
    for detection in found:
        thing, item = things[detection.label - 1], detection.instance
        below = (other.instance for other in found if things[other.label - 1].top < thing.top - thing.least)
        carriers = sum(
            abs(other.centre - item.centre) < other.size
            and geometry.outer_distance(other, np.array([item.centre]))[0] < 0
            for other in below
        )
        attributes = {
            **item.attributes,
            "depth": thing.top / view.to_scene.scale,
            "stroke": _stroke(view, chart, thing),
        }
        noise = max(detection.noise, _CENTRE_NOISE * chart.cell * (1 - placed[detection.label - 1].mean()))
        item = replace(item, attributes=attributes, layer=max(item.layer, int(carriers)) + 1)
        results.append((thing, replace(detection, instance=item, noise=noise)))
    return results


def _regions(view: DepthView, chart: HeightMap, things: Sequence[Thing], colour: Regions) -> Regions:
    """Returns the things as regions of the map. No network has voted on them, so the fits alone decide."""
    labels, colours = np.zeros_like(chart.labels), [top_colour(view, thing)[0] for thing in things]
    for thing in things:
        if thing.ball:
            centre, radius = thing.ball[0] / chart.cell, thing.ball[1] / chart.cell
            cv2.circle(labels, (int(centre.real), int(centre.imag)), round(radius), thing.label, -1)
    for thing in things:
        labels[thing.window][thing.cells] = thing.label
    boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in (thing.window for thing in things)])
    zeros, areas = np.zeros(len(things)), np.array([np.count_nonzero(thing.cells) for thing in things])
    unseen = (cv2.dilate(labels, _HIDDEN_MARGIN) == 0) & (cv2.dilate(chart.ground.view(np.uint8), None) == 0)
    return Regions(
        colour.picture, labels, boxes, np.full((len(things), 4), 0.25), zeros, zeros, areas, zeros + 1,
        np.array(colours), complex(chart.cell, chart.cell), False, colour.table, unseen,
    )  # fmt: skip


def _on_colour_edges(
    view: DepthView, points: Array, normals: Array, cell: float, tops: Array, bases: Array, least: Array
) -> Array:
    """Returns the (R, POINTS) points moved to the picture's edges, or NaN where it shows none.

    An upright side that faces the camera ends at its foot, on what it stands on. Any other ends at its top.
    """
    beside = view.seen_at(view.frame_pixels(points + _PROBES[0] * cell * normals, bases))[1]
    foot_shows = (polygons.dot(normals, view.nadir - points) > 0) & (
        np.abs(np.nan_to_num(beside, nan=9) - bases) < least
    )
    offsets, evidence = edges_near(
        view.at_level(np.where(foot_shows, bases, tops).reshape(-1, 1)), points, normals, cell
    )
    return np.where(evidence == 1, points + offsets * normals, np.nan)


def _stroke(view: DepthView, chart: HeightMap, thing: Thing) -> float:
    """Returns the thickness of a hollow thing's rim, in pixels, or 0 if it is filled."""
    rings = cv2.findContours(thing.cells.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    whole = cv2.fillPoly(np.zeros(thing.cells.shape, np.uint8), rings, 1).view(bool)
    rim = chart.heights[thing.window] > thing.top / 2
    hole = whole & ~rim
    if np.count_nonzero(hole) < _MIN_HOLLOW_SHARE * np.count_nonzero(whole):
        return 0.0
    # A top with no readings, or with something on it, also leaves a hole in the map.
    heights = view.seen_at(view.frame_pixels(places_of(hole, thing.window, chart.cell), thing.top))[1]
    share = np.count_nonzero(np.nan_to_num(heights, nan=np.inf) < thing.top - thing.least) / np.count_nonzero(whole)
    # A rim runs round the outline, whereas a slope has its low cells there.
    edge = whole & (cv2.erode(whole.view(np.uint8), None, borderValue=0) == 0)
    walled = cv2.dilate(rim.view(np.uint8), None, iterations=2)[edge].mean() > _MIN_RIM_SHARE
    if share < _MIN_HOLLOW_SHARE or not walled:
        return 0.0
    # The thickness of a ring with the same two areas, for this outline's length. The map widens a rim by a cell.
    area, length = np.count_nonzero(whole), max(cv2.arcLength(ring, True) for ring in rings)
    return float(chart.cell * max(2 * area / length * (1 - np.sqrt(np.count_nonzero(hole) / area)) - 1, 0.5))
