"""Decides what a slow look's result means for the tracks: which go on, which begin, and which end."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.capsules.appearance.look import MATCH, RELATED, similarity
from vividnet_ros.perception.looks.object_track import ObjectTrack
from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import Thing
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A thing is a track's from this intersection over union on.
_MIN_OVERLAP = 0.25
# One outline lies within another from this share on.
_WITHIN = 0.7
# A mask with under this share of its track's area shows only a part of the object, if something is in front of it.
_PARTIAL = 0.7
# A track whose template agrees this well is kept although the look did not find it. The drawing has the last word.
_CONFIRMED = 0.7
# From this agreement on, it is also not joined to another, nor cut up.
_UNCHANGED = 0.9
# A lost track is hidden, and not gone, if an arm or another object covers this share of it.
_COVERED = 0.4


class Found(NamedTuple):
    """A thing of a look, with its template in the present frame. `near_arm` says that an arm touched it."""

    thing: Thing
    template: Template
    near_arm: bool


def shared_area(first: Array, second: Array) -> float:
    """Returns the area that two outlines' convex hulls have in common."""
    if abs(first.mean() - second.mean()) > np.abs(first - first.mean()).max() + np.abs(second - second.mean()).max():
        return 0.0
    return float(cv2.intersectConvexConvex(*(cv2.convexHull(polygons.as_pairs(each)) for each in (first, second)))[0])


def hull_area(outline: Array) -> float:
    return max(float(cv2.contourArea(cv2.convexHull(polygons.as_pairs(outline)))), 1e-6)


def associate(
    tracks: Sequence[ObjectTrack],
    asked: Sequence[ObjectTrack],
    found: Sequence[Found],
    arms: Sequence[Array],
    gallery: Gallery,
    new_track: Callable[[Found], ObjectTrack],
    seconds: float,
) -> list[ObjectTrack]:
    """Returns the tracks that there are after a look at `seconds`, which was `asked` about some of them."""
    shared = np.array([[shared_area(t.template.outline, f.template.outline) for f in found] for t in tracks]).reshape(
        len(tracks), len(found)
    )
    old, new = (np.array([hull_area(each.template.outline) for each in group]) for group in (tracks, found))
    scores = shared / (old[:, None] + new - shared)
    for row, column in np.ndindex(scores.shape):
        scores[row, column] = _score(tracks[row], found[column], scores[row, column])
    unchanged = np.array([track.template.agreement > _UNCHANGED for track in tracks], bool)
    swallows = ((shared > _WITHIN * old[:, None]) & unchanged[:, None]).sum(axis=0) > 1
    cuts = ((shared > _WITHIN * new) & (new < _PARTIAL * old[:, None]) & unchanged[:, None]).any(axis=0)
    # Only a thing that is recognised overrules tracks that are as they were.
    refused = (swallows | cuts) & np.array([not gallery.match(f.thing.look) for f in found], bool)
    refused |= cuts & np.array(
        [
            any(gallery.match(t.look) and shared[row, column] for row, t in enumerate(tracks))
            for column in range(len(found))
        ],
        bool,
    )
    scores[:, refused] = 0
    pairs = {
        int(row): int(column)
        for row, column in zip(*best_pairs(scores, maximize=True), strict=True)
        if scores[row, column]
    }
    kept = []
    for row, track in enumerate(tracks):
        covered = (shared[row, ~refused].sum() + sum(shared_area(track.template.outline, arm) for arm in arms)) / old[
            row
        ]
        if row in pairs:
            crowded = bool(np.count_nonzero(shared[row]) > 1)
            _continue(track, found[pairs[row]], new[pairs[row]] / old[row], crowded, gallery, seconds)
        elif (swallows & ~refused & (shared[row] > _WITHIN * old[row])).any():
            continue
        elif track in asked:
            if track.template.agreement < _CONFIRMED and covered < _COVERED:
                continue
            track.judged, track.looked_s = track.template.agreement, seconds
        kept.append(track)
    begun = (
        f for column, f in enumerate(found) if not (refused[column] or column in pairs.values() or f.template.is_lost)
    )
    return [*kept, *map(new_track, begun)]


def _score(track: ObjectTrack, found: Found, overlap: float) -> float:
    """Returns how likely the two are one object, or 0 if they are not. A lost track is known again by its look."""
    if not track.template.is_lost and overlap < _MIN_OVERLAP:
        return 0.0
    likeness = similarity(track.look, found.thing.look)
    if overlap >= _MIN_OVERLAP:
        return overlap * (likeness > RELATED or track.template.agreement > _CONFIRMED or found.near_arm)
    return 0.1 * likeness * (likeness > MATCH)


def _continue(track: ObjectTrack, found: Found, share: float, crowded: bool, gallery: Gallery, seconds: float) -> None:
    """Gives the track a new mask and look, as far as they show the whole object. `share` compares their areas."""
    hindered = found.near_arm or found.thing.at_border
    partial = share < _PARTIAL and (hindered or crowded)
    if found.template.is_lost or (partial and not track.template.is_lost):
        track.judged, track.looked_s = track.template.agreement, seconds
        return
    track.adopt(found.thing, found.template, seconds, share if partial else 1.0)
    if not (partial or hindered) or (gallery.match(found.thing.look) and not gallery.match(track.look)):
        track.look = found.thing.look
