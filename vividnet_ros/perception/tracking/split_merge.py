"""Splits and merges detections to match the tracks, so that a faint seam does not flicker between blob and pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.regions import MIN_COLOUR_DIFFERENCE
from vividnet_ros.perception.tracking.shape_refit import refit
from vividnet_ros.perception.tracking.track import Track
from vividnet_ros.scene.model import Instance, Pose
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# Pieces make up a blob if the sum of their areas is within this factor of the blob's. The margin allows for overlaps.
_MAX_AREA_RATIO = 1.3
# A track is dropped as spurious once about this many times more frames contradict its segmentation than support it. A
# lower value lets tracks flicker, and a higher one keeps a wrong first reading for longer.
_MAX_DISPUTE_RATIO = 4


def match_segmentation(
    detections: Sequence[Detection], tracks: Sequence[Track], camera: Pose, elapsed: float
) -> tuple[list[Detection], list[Track]]:
    """Returns the detections, cut or joined where the tracks' shapes fit them, and the tracks found to be spurious."""
    seen, spurious = [detection.instance for detection in detections], []
    if not any(item.contour for item in (*seen, *(track.item for track in tracks))):
        return list(detections), []
    expected = [track.placed(track.item, camera, elapsed) for track in tracks]
    changed: dict[int, list[Detection]] = {}
    # Split a detected blob that covers several tracks.
    for blob, pieces in _blobs_with_pieces(seen, expected):
        piece_tracks = [tracks[piece] for piece in pieces]
        if cut := _cut(detections[blob], [expected[piece] for piece in pieces]):
            if all(track.seen_whole for track in piece_tracks) or _survive_dispute(piece_tracks):
                changed[blob] = cut
            else:
                spurious += piece_tracks
    # Merge several detections that fill one tracked blob.
    for blob, pieces in _blobs_with_pieces(expected, seen):
        if changed.keys().isdisjoint(pieces) and (whole := _joined([detections[i] for i in pieces], expected[blob])):
            if _survive_dispute([tracks[blob]]):
                changed |= {**{piece: [] for piece in pieces}, pieces[0]: [whole]}
            else:
                spurious.append(tracks[blob])
    return [new for index, old in enumerate(detections) for new in changed.get(index, [old])], spurious


def _survive_dispute(tracks: Sequence[Track]) -> bool:
    """Counts one more frame against these tracks, and returns whether all of them are still believed."""
    for track in tracks:
        track.disputed += 1
    return all(track.disputed <= _MAX_DISPUTE_RATIO * (track.sightings - track.disputed + 1) for track in tracks)


def _blobs_with_pieces(wholes: Sequence[Instance], pieces: Sequence[Instance]) -> Iterator[tuple[int, list[int]]]:
    """Yields the index of each blob that is filled by several pieces of its colour, with the pieces' indices."""
    if len(pieces) < 2:
        return
    centres, colours = np.array([piece.centre for piece in pieces]), np.array([piece.colour for piece in pieces])
    for index, blob in enumerate(wholes):
        if not blob.contour:
            continue
        near = np.flatnonzero(np.abs(centres - blob.centre) < max(blob.width, blob.height))
        near = near[np.linalg.norm(colours[near] - blob.colour, axis=1) < MIN_COLOUR_DIFFERENCE]
        if len(near) > 1 and len(inside := near[geometry.outer_distance(blob, centres[near]) < 0].tolist()) > 1:
            areas = [_area(pieces[piece]) / _area(blob) for piece in inside]
            if 1 / _MAX_AREA_RATIO < sum(areas) < _MAX_AREA_RATIO:
                yield index, inside


def _area(item: Instance) -> float:
    return polygons.area(geometry.outline(item))


def _cut(blob: Detection, shapes: Sequence[Instance]) -> list[Detection]:
    """Fits each shape to its share of the blob's outline. Returns a detection for each, or none if any fit fails."""
    owners: Array = np.abs([geometry.outer_distance(shape, blob.points) for shape in shapes]).argmin(axis=0)
    pieces = []
    for index, shape in enumerate(shapes):
        share = replace(blob, points=blob.points[owners == index], free=blob.free[owners == index], area=_area(shape))
        if not (item := refit(shape, share)):
            return []
        pieces.append(replace(share, instance=item, shape_from_track=True))
    return pieces


def _joined(pieces: Sequence[Detection], shape: Instance) -> Detection | None:
    """Fits one shape to the pieces' outlines together. Returns it as one detection, or None if the fit fails."""
    points = np.concatenate([piece.points[piece.free] for piece in pieces])
    whole = replace(pieces[0], points=points, free=np.ones(len(points), bool), area=_area(shape), shape_from_track=True)
    return replace(whole, instance=item) if (item := refit(shape, whole)) else None
