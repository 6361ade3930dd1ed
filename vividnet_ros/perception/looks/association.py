"""Decides what a slow look's result means for the tracks: which go on, which begin, and which end."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.capsules.appearance.look import MATCH, RELATED, similarity
from vividnet_ros.perception.looks.object_look import Found, LookResult
from vividnet_ros.perception.looks.object_track import ObjectTrack
from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.looks.working_frames import WorkingFrame
from vividnet_ros.perception.segmenting.everyday.proposals import widened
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
# A lost track is hidden, and not gone, if an arm covers this share of it, or other objects leave less than the second.
_UNDER_ARM, _MIN_EXPOSED = 0.4, 0.04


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
    result: LookResult,
    frame: WorkingFrame,
    gallery: Gallery,
    new_track: Callable[[Found], ObjectTrack],
    seconds: float,
) -> list[ObjectTrack]:
    """Returns the tracks that there are in `frame`, after a look at `seconds` that was `asked` about some of them."""
    found, shared = result.found, np.zeros((len(tracks), len(result.found)))
    old, new = (np.array([hull_area(each.template.outline) for each in group]) for group in (tracks, found))
    scores, old = shared.copy(), old.reshape(-1, 1)
    for row, column in np.ndindex(shared.shape):
        shared[row, column] = area = shared_area(tracks[row].template.outline, found[column].template.outline)
        scores[row, column] = _score(tracks[row], found[column], area / (old[row, 0] + new[column] - area))
    unchanged = np.array([track.template.agreement > _UNCHANGED for track in tracks], bool)[:, None]
    named = np.array([gallery.match(track.look) is not None for track in tracks], bool)[:, None]
    swallowed = (shared > _WITHIN * old) & unchanged
    swallowed &= swallowed.sum(axis=0) > 1
    cut = (shared > _WITHIN * new) & (new < _PARTIAL * old) & unchanged
    # Only a thing that is recognised overrules tracks that are as they were, and even that cuts up no named one.
    unknown = np.array([gallery.match(each.thing.look) is None for each in found], bool)
    refused = ((swallowed | cut).any(axis=0) & unknown) | (cut & named).any(axis=0)
    scores[:, refused] = 0
    pairs = {int(r): int(c) for r, c in zip(*best_pairs(scores, maximize=True), strict=True) if scores[r, c]}
    kept = []
    for row, track in enumerate(tracks):
        if row in pairs:
            crowded = np.count_nonzero(shared[row]) > 1
            _continue(track, found[pairs[row]], new[pairs[row]] / old[row, 0], crowded, gallery, seconds)
        elif (swallowed[row] & ~refused).any():
            continue
        elif track in asked:
            others = (each for each in tracks if each is not track and not each.template.is_lost)
            covers = [*(each.template.outline for each in others), *(each.template.outline for each in found)]
            if track.template.agreement < _CONFIRMED and not _is_hidden(track.template, covers, result.arms, frame):
                continue
            track.judged, track.looked_s = track.template.agreement, seconds
        kept.append(track)
    unused = (each for column, each in enumerate(found) if not (refused[column] or column in pairs.values()))
    return [*kept, *(new_track(each) for each in unused if not each.template.is_lost)]


def _is_hidden(template: Template, covers: Sequence[Array], arms: Sequence[Array], frame: WorkingFrame) -> bool:
    """Returns whether an object that was not found is under an arm, or is still there wherever nothing covers it."""
    if sum(shared_area(template.outline, arm) for arm in arms) > _UNDER_ARM * hull_area(template.outline):
        return True
    exposed, fitting = template.outside(frame, widened(frame.filled(covers)))
    return exposed < _MIN_EXPOSED or (exposed < _CONFIRMED and fitting > _CONFIRMED)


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
