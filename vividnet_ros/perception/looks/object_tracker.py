"""Follows everyday objects at camera rate, and decides when and where the slow look reads the picture again."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.perception.looks.association import Found, associate, hull_area, shared_area
from vividnet_ros.perception.looks.change_map import ChangeMap
from vividnet_ros.perception.looks.object_track import ObjectTrack
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.looks.working_frames import WorkingFrame
from vividnet_ros.perception.segmenting.everyday.proposals import widened
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import MAX_OBJECTS, LookRequest, SamSegmenter, Things
from vividnet_ros.perception.segmenting.segmenter import Segmenter
from vividnet_ros.perception.tracking.tracker import MAX_HIDDEN_S
from vividnet_ros.scene.model import Ending
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A change is looked at once it has lasted this many seconds, and so is no passing glint.
_LASTED_S = 0.1
# While it goes on moving, it is looked at once in this many seconds. At rest, the second number applies.
_MOVING_EVERY_S, _RESTING_EVERY_S = 0.4, 0.2
# A track that has moved is looked at again after it has been still for this many seconds.
_STILL_S = 0.3
# So is one whose agreement has changed by this much, or whose surroundings have changed over this share of its area.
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


class _Result(NamedTuple):
    """A look's result, with the arms' outlines in working pixels."""

    things: Things
    found: list[Found]
    arms: list[Array]


class _Pending(NamedTuple):
    """A look that is under way. `backlog` gets each later frame, and `asked` are the numbers of its tracks."""

    result: "Future[_Result]"
    backlog: deque[WorkingFrame]
    asked: set[int]
    seconds: float


class ObjectTracker:
    """The tracks of one episode. `arms` are outlines in working pixels, and `last` is the newest look's result."""

    def __init__(self, numbers: Callable[[], int], slow_look: SlowLook) -> None:
        self._numbers, self._slow_look = numbers, slow_look
        self._segmenter: Segmenter[LookRequest, Array, Things] = SamSegmenter(slow_look.models)
        self.tracks, self.arms = list[ObjectTrack](), list[Array]()
        self.last: Things | None = None
        self._changes: ChangeMap | None = None
        self._pending: _Pending | None = None
        # The places that tracks have left, where something may have been hidden.
        self._vacated: list[Array] = []
        self._looked_s, self._wanted_since, self._camera_shift = -np.inf, np.inf, 0j
        self._lessons: set[int] = set()

    def __deepcopy__(self, memo: dict[int, object]) -> "ObjectTracker":
        """A copy shares the models and any look that is under way."""
        shared = (self._numbers, self._slow_look, self._segmenter, self._pending, self.last)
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
            changes.explain(frame.picture, widened(filled(swept, frame), _MARGIN))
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
        now, changed = frame.seconds, changes.changed
        far = abs(self._camera_shift) > _FAR_MOVED * frame.picture.shape[1]
        whole = self._has_unseen_lesson(request.gallery) | (not self.last or far or changed.mean() > _MOSTLY_CHANGED)
        if self.last and changed.any() and not (frame.shrunk(self.last.background.surface) & changed).any():
            changed = np.zeros_like(changed)
        doubted = [track for track in self.tracks if _is_in_doubt(track, now)]
        if not (whole or doubted or changed.any() or (self._vacated and now > self._looked_s + 10 * _STILL_S)):
            self._wanted_since = np.inf
            return
        self._wanted_since = min(self._wanted_since, now)
        early = now < self._wanted_since + _LASTED_S or now < self._looked_s + (
            _RESTING_EVERY_S if changes.at_rest else _MOVING_EVERY_S
        )
        if early and self.last:
            return
        masks = {track: filled([track.template.outline], frame) for track in self.tracks}
        touched = (
            t
            for t, mask in masks.items()
            if np.count_nonzero(widened(mask, _MARGIN) & changed) > _TOUCHED * np.count_nonzero(mask)
        )
        asked = list(self.tracks if whole else dict.fromkeys((*doubted, *touched)))
        wanted = np.any(
            [changed, filled([*self._vacated, *self.arms], frame), *(masks[track] for track in asked)], axis=0
        )
        changes.explain(frame.picture, np.ones_like(wanted) if whole else widened(wanted, 4 * _MARGIN))
        # The caller may reuse its picture's buffer.
        request = request._replace(picture=request.picture.copy(), wanted=None if whole else wanted)
        backlog, expected = (
            deque[WorkingFrame](maxlen=_MAX_BACKLOG),
            [masks[t] for t in asked if not t.template.is_lost],
        )
        self._vacated, self._looked_s, self._wanted_since = [], now, np.inf
        self._camera_shift *= not whole
        result = self._slow_look.submit(partial(self._look, frame, request, expected, self.last, backlog))
        self._pending = _Pending(result, backlog, {track.number for track in asked}, now)

    def _has_unseen_lesson(self, gallery: Gallery) -> bool:
        """Returns whether a new lesson is about none of the tracks, so that its object may yet be found in clutter."""
        if not (new := gallery.lessons - self._lessons):
            return False
        self._lessons, self._looked_s = gallery.lessons, -np.inf
        unseen = new - {match.route.lesson.id for track in self.tracks if (match := gallery.match(track.look))}
        self._wanted_since = -np.inf if unseen else self._wanted_since
        return bool(unseen)

    def _look(
        self,
        frame: WorkingFrame,
        request: LookRequest,
        expected: Sequence[Array],
        earlier: Things | None,
        backlog: deque[WorkingFrame],
    ) -> _Result:
        """The slow look's job. It carries what it finds through the frames that have come since."""
        things = self._segmenter.segment(request, expected, earlier)
        arm_masks = [frame.shrunk(arm) for arm in things.arms]
        near_arm = widened(np.any([np.zeros(frame.picture.shape[:2], bool), *arm_masks], axis=0), _MARGIN)
        found = [
            Found(t, Template(frame, t.mask), bool((near_arm & frame.shrunk(t.mask)).any())) for t in things.things
        ]
        for thing in things.things:
            self._slow_look.keep(thing.look, thing.crop)
        while backlog:
            later = backlog.popleft()
            for each in found:
                each.template.follow(later)
        pieces = (
            c
            for mask in arm_masks
            for c in cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        )
        return _Result(
            things, found, [outline for piece in pieces if len(outline := polygons.simplified(piece, 1.5)) > 2]
        )

    def _take_result(self, frame: WorkingFrame, gallery: Gallery) -> None:
        """Applies the look that is under way, if it has finished."""
        if not (self._pending and self._pending.result.done()):
            return
        pending, self._pending = self._pending, None
        self.last, found, self.arms = pending.result.result()
        for later in pending.backlog:
            for each in found:
                each.template.follow(later)
        asked = [track for track in self.tracks if track.number in pending.asked]

        def new_track(new: Found) -> ObjectTrack:
            return ObjectTrack(self._numbers(), new.thing, new.template, pending.seconds)

        self.tracks = associate(self.tracks, asked, found, self.arms, gallery, new_track, pending.seconds)


def filled(outlines: Sequence[Array], frame: WorkingFrame) -> Array:
    """Returns a mask of the working frame's size, in which these outlines are filled."""
    mask = np.zeros(frame.picture.shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.rint(polygons.as_pairs(outline)).astype(np.int32)], 1)
    return mask.view(bool)


def _is_in_doubt(track: ObjectTrack, now: float) -> bool:
    """Returns whether the track looks different, or has come to rest in another place, since it was last looked at."""
    template = track.template
    return (
        abs(template.agreement - track.judged) > _OTHER_AGREEMENT or track.looked_s < template.moved_s < now - _STILL_S
    )
