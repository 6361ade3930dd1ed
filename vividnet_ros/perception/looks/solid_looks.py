"""The slow look with depth: it joins the pieces of one object, and describes each solid that is new or has changed."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import find_objects

from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.perception.looks.slow_look import Job, SlowLook
from vividnet_ros.perception.looks.solid_joining import SolidJoiner, doubtful_pairs, groups_in
from vividnet_ros.perception.segmenting.everyday.proposals import length_of
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import LookRequest, SamSegmenter
from vividnet_ros.scene.model import NEAR_ARM, Ending, Instance
from vividnet_ros.scene.planar.polygons import Array

# The solids that have a look are checked for a change once in this many seconds.
_CHECK_EVERY_S = 0.5
# A solid is compared as a thumbnail of this many pixels a side, and has changed from this many grey levels on average.
_THUMBNAIL, _CHANGE = 10, 9.0
# A solid that has a look keeps it while less than this share of it is in sight.
_MIN_VISIBLE = 0.8


class _Described(NamedTuple):
    """The look of some `tracks`, which are one object."""

    tracks: set[int]
    look: str


class SolidLooks:
    """The looks of one episode's solids, and which of those are pieces of one object."""

    def __init__(self, slow_look: SlowLook) -> None:
        self._slow_look, self._joiner = slow_look, SolidJoiner()
        self._looks, self._thumbnails, self._listed = dict[int, str](), dict[int, Array](), set[int]()
        self._pending: Job[list[_Described]] | None = None
        self._checked_s = -np.inf

    def __deepcopy__(self, memo: dict[int, object]) -> "SolidLooks":
        """A copy shares the models and any look that is under way."""
        copy, memo = SolidLooks(self._slow_look), memo | {id(item): item for item in (self._slow_look, self._pending)}
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    @property
    def pieces(self) -> Mapping[int, set[int]]:
        """The tracks that each joined object is made of."""
        return self._joiner.groups

    def update(
        self,
        leaves: Sequence[Instance],
        image: DepthImage,
        labels: Array,
        numbers: Mapping[int, int],
        request: LookRequest,
        seconds: float,
    ) -> None:
        """Starts a look at the solids that are new or changed. `numbers` has each seen track's value in `labels`.

        The `request` has the gallery, and any box round an object that is being taught.
        """
        self._take_result()
        due, seen = seconds >= self._checked_s + _CHECK_EVERY_S, [leaf for leaf in leaves if leaf.track in numbers]
        checked = [leaf.track for leaf in seen if leaf.track not in self._thumbnails or (due and _is_clear(leaf))]
        if self._pending or not (checked and self._slow_look.describer):
            return
        self._checked_s, windows, changed = seconds if due else self._checked_s, find_objects(labels), set[int]()
        for track in (track for track in checked if numbers[track] <= len(windows)):
            if window := windows[numbers[track] - 1]:
                own = image.picture[window] * (labels[window] == numbers[track])[..., None]
                thumbnail = cv2.resize(own, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA).astype(float)
                if np.abs(thumbnail - self._thumbnails.get(track, np.inf)).mean() > _CHANGE:
                    self._thumbnails[track] = thumbnail
                    changed.add(track)
        if changed:
            # The caller may reuse its arrays.
            kept, groups = (
                replace(image, picture=image.picture.copy(), depth=image.depth.copy()),
                list(self.pieces.values()),
            )
            self._pending = self._slow_look.submit(
                partial(_look, self._slow_look, kept, labels, numbers, seen, changed, groups, request)
            )
            self._take_result()

    def on(
        self, leaves: Sequence[Instance], ended: Sequence[tuple[int, Ending]]
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """Returns the objects that these solids make, with their looks, and the listed tracks that end here."""
        before, objects = dict(self.pieces), self._joiner.joined(leaves)
        # What is left of an object that has come apart is looked at again.
        parted = {piece for track, group in before.items() if self.pieces.get(track) != group for piece in group}
        self._thumbnails = {
            leaf.track: self._thumbnails[leaf.track]
            for leaf in leaves
            if leaf.track in self._thumbnails.keys() - parted
        }
        listed, self._listed, reasons = self._listed, {item.track for item in objects}, dict(ended)
        self._looks = {track: look for track, look in self._looks.items() if track in self._listed}
        objects = [
            replace(item, look=self._looks[item.track]) if item.track in self._looks else item for item in objects
        ]
        return objects, [(track, reasons.get(track, Ending.GONE)) for track in sorted(listed - self._listed)]

    def _take_result(self) -> None:
        if self._pending and self._pending.future.done():
            pending, self._pending = self._pending, None
            if pending.future.exception():
                # Every solid is then looked at again.
                self._thumbnails.clear()
            for tracks, look in pending.future.result():
                owners = (track for track, group in self.pieces.items() if tracks <= group)
                self._looks[next(owners, 0) or (self._joiner.join(tracks) if len(tracks) > 1 else min(tracks))] = look


def _look(
    slow_look: SlowLook,
    image: DepthImage,
    labels: Array,
    numbers: Mapping[int, int],
    leaves: Sequence[Instance],
    changed: set[int],
    groups: Sequence[set[int]],
    request: LookRequest,
) -> list[_Described]:
    """The slow look's job. `groups` are the pieces that were joined before."""
    assert slow_look.describer
    masks = {leaf.track: mask for leaf in leaves if (mask := labels == numbers[leaf.track]).any()}
    doubtful = doubtful_pairs([leaf for leaf in leaves if leaf.track in masks])
    unsettled = [
        pair
        for pair in doubtful.edges
        if changed.intersection(pair) and not any(group.issuperset(pair) for group in groups)
    ]
    joined = []
    if unsettled:
        asked = {track for pair in unsettled for track in pair}
        asked = asked.union(*(group for group in groups if group & asked)) & masks.keys()
        wanted = np.any([masks[track] for track in asked], axis=0)
        request = request._replace(
            picture=image.picture,
            metres=partial(_metres, image),
            wanted=None if request.box is not None else wanted,
        )
        things = SamSegmenter(slow_look.models).segment(request, [], None).things
        joined = groups_in([thing.mask for thing in things], masks, doubtful)
    kept = (group.difference(*joined) & masks.keys() for group in groups)
    objects = [*joined, *(group for group in kept if group & changed)]
    objects += [{track} for track in sorted(changed.difference(*objects) & masks.keys())]
    shown = [np.any([masks[track] for track in tracks], axis=0) for tracks in objects]
    crops = [Crop.of(image.picture, mask) for mask in shown]
    looks = slow_look.describer.looks(crops, [_metres(image, mask) for mask in shown])
    for look, crop in zip(looks, crops, strict=True):
        slow_look.keep(look, crop)
    return list(map(_Described, objects, looks))


def _is_clear(leaf: Instance) -> bool:
    return leaf.visible >= _MIN_VISIBLE and NEAR_ARM not in leaf.attributes


def _metres(image: DepthImage, mask: Array) -> float:
    """Returns the length of a silhouette at its distance, or 0 if it has no depth."""
    depths = image.depth[mask & (image.depth > 0)]
    return length_of(mask) * float(np.median(depths)) / image.view.lens.fx if len(depths) else 0.0
