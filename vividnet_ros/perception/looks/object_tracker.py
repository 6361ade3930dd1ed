"""Follows everyday objects at camera rate, and decides when and where the slow look reads the picture again."""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.perception.looks.association import associate, hull_area, shared_area
from vividnet_ros.perception.looks.change_map import ChangeMap
from vividnet_ros.perception.looks.object_look import Found, LookResult, look_at
from vividnet_ros.perception.looks.object_track import ObjectTrack
from vividnet_ros.perception.looks.slow_look import Job, SlowLook
from vividnet_ros.perception.looks.working_frames import WorkingFrame
from vividnet_ros.perception.segmenting.everyday.proposals import widened
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import MAX_OBJECTS, LookRequest, Things
from vividnet_ros.perception.tracking.tracker import MAX_HIDDEN_S
from vividnet_ros.scene.model import Ending
from vividnet_ros.scene.planar.polygons import Array

# A change is looked at once it has lasted this many seconds, and so is no passing glint.
_LASTED_S = 0.1
# While it goes on moving, it is looked at once in this many seconds. At rest, the second number applies.
_MOVING_EVERY_S, _RESTING_EVERY_S = 0.4, 0.2
# A track that has moved is looked at again after it has been still for this many seconds.
_STILL_S = 0.3
# The place that a track has left is looked at with the next look, or after this many seconds.
_VACATED_S = 3.0
# A track is also looked at if its agreement has changed by this much, or its surroundings over this share of it.
_OTHER_AGREEMENT, _TOUCHED = 0.2, 0.1
# A moving track explains the pixels this far round it, which takes in its blur.
_MARGIN = 3
# The whole picture is read again if this share of it has changed, or the camera has moved by this share of its width.
_MOSTLY_CHANGED, _FAR_MOVED = 0.5, 0.25
# The most frames that a late result is carried through. Beyond that, the oldest are skipped.
_MAX_BACKLOG = 150
# A track has left once less than this share of it is within the picture.
_MIN_INSIDE = 0.4
# Two tracks are on one object if each has this share of the other. The one that fits worse is then lost.
_SAME_PLACE = 0.8
# The most tracks, a stated limit. Those that have been lost for longest end first.
MAX_TRACKS = 2 * MAX_OBJECTS


class _Pending(NamedTuple):
    """A look that is under way. `backlog` gets each later frame, and `asked` are the numbers of its tracks.

    `is_cut` says that most of the picture had changed, as in a cut to another scene.
    """

    job: Job[LookResult]
    backlog: deque[WorkingFrame]
    asked: set[int]
    seconds: float
    is_cut: bool


class ObjectTracker:
    """The tracks of one episode. `arms` are outlines in working pixels, and `last` is the newest look's result."""

    def __init__(self, numbers: Callable[[], int], slow_look: SlowLook) -> None:
        self._numbers, self._slow_look = numbers, slow_look
        self.tracks, self.arms = list[ObjectTrack](), list[Array]()
        self.last: Things | None = None
        self._changes: ChangeMap | None = None
        self._pending: _Pending | None = None
        # The places that tracks have left, where something may have been hidden.
        self._vacated: list[Array] = []
        self._looked_s, self._wanted_since, self._camera_shift = -np.inf, np.inf, 0j
        self._lessons, self._needs_whole = set[int](), True

    def __deepcopy__(self, memo: dict[int, object]) -> "ObjectTracker":
        """A copy shares the models and any look that is under way."""
        shared = (self._numbers, self._slow_look, self._pending, self.last)
        copy, memo = object.__new__(ObjectTracker), memo | {id(item): item for item in shared}
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    def update(
        self, frame: WorkingFrame, request: LookRequest, camera_step: tuple[complex, complex] | None
    ) -> list[tuple[int, Ending]]:
        """Follows the tracks into a frame, and returns those that end. `camera_step` is any shift and turn."""
        before, self._changes = list(self.tracks), self._changes or ChangeMap(frame.picture)
        if camera_step:
            self._changes.move(*camera_step)
            middle = complex(*frame.picture.shape[1::-1]) / 2
            self._camera_shift += camera_step[0] + (camera_step[1] - 1) * middle
        if self._pending:
            self._pending.backlog.append(frame)
        endings = self._follow(frame, self._changes)
        self._changes.update(frame.picture, self._ignored(frame, request))
        self._take_result(frame, request.gallery)
        if not self._pending:
            self._start_look(frame, request, self._changes)
            self._take_result(frame, request.gallery)
        for track in sorted(self.tracks, key=lambda track: -track.template.seen_s)[MAX_TRACKS:]:
            self.tracks.remove(track)
            endings[track.number] = Ending.HIDDEN
        return [(track.number, endings.get(track.number, Ending.GONE)) for track in before if track not in self.tracks]

    def _follow(self, frame: WorkingFrame, changes: ChangeMap) -> dict[int, Ending]:
        """Moves each template, and ends the tracks that have left or have been hidden for too long."""
        swept, endings, (height, width) = list[Array](), dict[int, Ending](), frame.picture.shape[:2]
        for track in self.tracks:
            template, outline = track.template, track.template.outline
            was_as_seen = template.moved_s < track.looked_s
            template.follow(frame)
            if template.moved_s == frame.seconds:
                swept += [outline, template.outline]
                self._vacated += [outline] * was_as_seen
                self._drop_twin(track)
            within = 0 <= template.centre.real < width and 0 <= template.centre.imag < height
            if not within or template.inside < _MIN_INSIDE:
                endings[track.number] = Ending.OUT_OF_VIEW
            elif frame.seconds - template.seen_s > MAX_HIDDEN_S:
                endings[track.number] = Ending.HIDDEN
        self.tracks = [track for track in self.tracks if track.number not in endings]
        if swept:
            changes.explain(frame.picture, widened(frame.filled(swept), _MARGIN))
        return endings

    def _drop_twin(self, track: ObjectTrack) -> None:
        """Marks a track as lost if it has moved on to an object that another track follows."""
        own = track.template
        for other in (t.template for t in self.tracks if t is not track and not t.template.is_lost):
            if abs(other.centre - own.centre) < 4 * _MARGIN and other.agreement >= own.agreement - _OTHER_AGREEMENT:
                larger = max(hull_area(own.outline), hull_area(other.outline))
                if shared_area(own.outline, other.outline) > _SAME_PLACE * larger:
                    own.agreement = 0.0

    def _ignored(self, frame: WorkingFrame, request: LookRequest) -> Array:
        return (
            np.zeros(frame.picture.shape[:2], bool)
            if request.blind is None
            else widened(frame.shrunk(request.blind), _MARGIN)
        )

    def _start_look(self, frame: WorkingFrame, request: LookRequest, changes: ChangeMap) -> None:
        """Starts a look if one is due, at the whole picture or at what has changed."""
        now, changed, is_cut = frame.seconds, changes.changed, bool(changes.changed.mean() > _MOSTLY_CHANGED)
        far = abs(self._camera_shift) > _FAR_MOVED * frame.picture.shape[1]
        self._needs_whole |= self._has_unseen_lesson(request.gallery)
        whole = self._needs_whole or far or is_cut
        if self.last and changed.any() and not (frame.shrunk(self.last.background.surface) & changed).any():
            changed = np.zeros_like(changed)
        doubted = [track for track in self.tracks if _is_in_doubt(track, now)]
        if not (whole or doubted or changed.any() or (self._vacated and now > self._looked_s + _VACATED_S)):
            self._wanted_since = np.inf
            return
        self._wanted_since = min(self._wanted_since, now)
        pause = _RESTING_EVERY_S if changes.at_rest else _MOVING_EVERY_S
        if now < self._looked_s + pause or (self.last and now < self._wanted_since + _LASTED_S):
            return
        masks = {track: frame.filled([track.template.outline]) for track in self.tracks}
        uncovered = frame.filled([*self._vacated, *self.arms])

        def is_touched(track: ObjectTrack) -> bool:
            around = widened(masks[track], _MARGIN) & (changed | uncovered if track.template.is_lost else changed)
            return np.count_nonzero(around) > _TOUCHED * np.count_nonzero(masks[track])

        asked = [track for track in self.tracks if whole or track in doubted or is_touched(track)]
        wanted = np.any([changed, uncovered, *(masks[track] for track in asked)], axis=0)
        changes.explain(frame.picture, np.ones_like(wanted) if whole else widened(wanted, 4 * _MARGIN))
        # The caller may reuse its picture's buffer.
        request = request._replace(picture=request.picture.copy(), wanted=None if whole else wanted)
        expected = [masks[track] for track in asked if not track.template.is_lost]
        backlog = deque[WorkingFrame](maxlen=_MAX_BACKLOG)
        self._vacated, self._looked_s, self._wanted_since, self._needs_whole = [], now, np.inf, False
        self._camera_shift *= not whole
        job = self._slow_look.submit(partial(look_at, self._slow_look, frame, request, expected, self.last, backlog))
        self._pending = _Pending(job, backlog, {track.number for track in asked}, now, is_cut)

    def _has_unseen_lesson(self, gallery: Gallery) -> bool:
        """Returns whether a new lesson is about none of the tracks, so that its object may yet be found in clutter."""
        new, self._lessons = gallery.lessons - self._lessons, gallery.lessons
        return bool(new and new - {m.route.lesson.id for track in self.tracks if (m := gallery.match(track.look))})

    def _take_result(self, frame: WorkingFrame, gallery: Gallery) -> None:
        """Applies the look that is under way, if it has finished. If it failed, the whole picture is read again."""
        if not (self._pending and self._pending.job.future.done()):
            return
        pending, self._pending = self._pending, None
        self._needs_whole |= pending.job.future.exception() is not None
        result = pending.job.future.result()
        result.catch_up(pending.backlog)
        self.last, self.arms = result.things, result.arms

        def new_track(new: Found) -> ObjectTrack:
            return ObjectTrack(self._numbers(), new.thing, new.template, pending.seconds)

        tracks = [track for track in self.tracks if not (pending.is_cut and track.template.is_lost and not self.arms)]
        asked = [track for track in tracks if track.number in pending.asked]
        self.tracks = associate(tracks, asked, result, frame, gallery, new_track, pending.seconds)


def _is_in_doubt(track: ObjectTrack, now: float) -> bool:
    """Returns whether the track looks different, or has come to rest in another place, since it was last looked at."""
    template = track.template
    return (
        abs(template.agreement - track.judged) > _OTHER_AGREEMENT or track.looked_s < template.moved_s < now - _STILL_S
    )
