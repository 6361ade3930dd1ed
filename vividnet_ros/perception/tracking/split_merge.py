"""Keeps the reading of a faint seam steady, so that one blob does not flicker into pieces, nor they into it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.regions import UNLIKE_COLOURS
from vividnet_ros.perception.tracking.shape_refit import refit
from vividnet_ros.perception.tracking.track import Track
from vividnet_ros.scene.model import Instance, Pose
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# Pieces make up a blob if their areas add up to within this factor of its own. They may overlap.
_SAME_AREA = 1.3
# A reading is given up as a fluke once the frames against it outnumber those for it by this much.
_FLUKE = 4


def steadied(
    detections: Sequence[Detection], tracks: Sequence[Track], camera: Pose, elapsed: float
) -> tuple[list[Detection], list[Track]]:
    """The detections, cut or joined where the tracks' own outlines fit them, and the tracks that were flukes."""
    seen, flukes = [detection.instance for detection in detections], []
    if not any(item.contour for item in (*seen, *(track.item for track in tracks))):
        return list(detections), []
    expected = [track.placed(track.item, camera, elapsed) for track in tracks]
    changed: dict[int, list[Detection]] = {}
    for blob, pieces in _made_up(seen, expected):
        own = [tracks[piece] for piece in pieces]
        if cut := _cut(detections[blob], [expected[piece] for piece in pieces]):
            if all(track.stood_alone for track in own) or _upheld(own):
                changed[blob] = cut
            else:
                flukes += own
    for blob, pieces in _made_up(expected, seen):
        if changed.keys().isdisjoint(pieces) and (whole := _joined([detections[i] for i in pieces], expected[blob])):
            if _upheld([tracks[blob]]):
                changed |= {**{piece: [] for piece in pieces}, pieces[0]: [whole]}
            else:
                flukes.append(tracks[blob])
    return [new for index, old in enumerate(detections) for new in changed.get(index, [old])], flukes


def _upheld(tracks: Sequence[Track]) -> bool:
    """Counts a frame against these tracks, and says whether they still stand."""
    for track in tracks:
        track.disputed += 1
    return all(track.disputed <= _FLUKE * (track.sightings - track.disputed + 1) for track in tracks)


def _made_up(wholes: Sequence[Instance], pieces: Sequence[Instance]) -> Iterator[tuple[int, list[int]]]:
    """Each blob that has several pieces of its own colour inside it, by index."""
    if len(pieces) < 2:
        return
    centres, colours = np.array([piece.centre for piece in pieces]), np.array([piece.colour for piece in pieces])
    for index, blob in enumerate(wholes):
        if not blob.contour:
            continue
        near = np.flatnonzero(np.abs(centres - blob.centre) < max(blob.width, blob.height))
        near = near[np.linalg.norm(colours[near] - blob.colour, axis=1) < UNLIKE_COLOURS]
        if len(near) > 1 and len(inside := near[geometry.outer_distance(blob, centres[near]) < 0].tolist()) > 1:
            areas = [_area(pieces[piece]) / _area(blob) for piece in inside]
            if 1 / _SAME_AREA < sum(areas) < _SAME_AREA:
                yield index, inside


def _area(item: Instance) -> float:
    return polygons.area(geometry.outline(item))


def _cut(blob: Detection, shapes: Sequence[Instance]) -> list[Detection]:
    """Each shape on its share of the blob's outline, or nothing where any does not fit."""
    owners: Array = np.abs([geometry.outer_distance(shape, blob.points) for shape in shapes]).argmin(axis=0)
    pieces = []
    for index, shape in enumerate(shapes):
        share = replace(blob, points=blob.points[owners == index], free=blob.free[owners == index], area=_area(shape))
        if not (item := refit(shape, share)):
            return []
        pieces.append(replace(share, instance=item, borrowed=True))
    return pieces


def _joined(pieces: Sequence[Detection], shape: Instance) -> Detection | None:
    points = np.concatenate([piece.points[piece.free] for piece in pieces])
    whole = replace(pieces[0], points=points, free=np.ones(len(points), bool), area=_area(shape), borrowed=True)
    return replace(whole, instance=item) if (item := refit(shape, whole)) else None
