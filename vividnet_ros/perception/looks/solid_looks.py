"""Gives each solid's track a look, and a new one whenever it shows another side."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from scipy.ndimage import find_objects

from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.segmenting.everyday.proposals import length_of
from vividnet_ros.scene.model import NEAR_ARM, Instance
from vividnet_ros.scene.planar.polygons import Array

# The solids that have a look are checked for a change once in this many seconds.
_CHECK_EVERY_S = 0.5
# A solid is compared as a thumbnail of this many pixels a side, and has changed from this many grey levels on average.
_THUMBNAIL, _CHANGE = 10, 9.0
# A solid that has a look keeps it while less than this share of it is in sight.
_MIN_VISIBLE = 0.8


class SolidLooks:
    """The looks of one episode's solids, by track."""

    def __init__(self, slow_look: SlowLook) -> None:
        self._slow_look, self._looks, self._thumbnails = slow_look, dict[int, str](), dict[int, Array]()
        self._pending: Future[dict[int, str]] | None = None
        self._checked_s = -np.inf

    def __deepcopy__(self, memo: dict[int, object]) -> "SolidLooks":
        """A copy shares the models and any look that is under way."""
        copy = SolidLooks(self._slow_look)
        vars(copy).update(vars(self), _looks=dict(self._looks), _thumbnails=dict(self._thumbnails))
        return copy

    def update(
        self, leaves: Sequence[Instance], image: DepthImage, labels: Array, numbers: Mapping[int, int], seconds: float
    ) -> None:
        """Has the solids that are new or changed described. `numbers` has each seen track's value in `labels`."""
        self._take_result()
        due = seconds >= self._checked_s + _CHECK_EVERY_S
        seen = [
            leaf
            for leaf in leaves
            if leaf.track in numbers and (leaf.track not in self._thumbnails or (due and _is_clear(leaf)))
        ]
        if self._pending or not (seen and self._slow_look.describer):
            return
        self._checked_s = seconds if due else self._checked_s
        windows, changed = find_objects(labels), dict[int, int]()
        for track, number in ((leaf.track, numbers[leaf.track]) for leaf in seen):
            if window := windows[number - 1] if number <= len(windows) else None:
                own = image.picture[window] * (labels[window] == number)[..., None]
                thumbnail = cv2.resize(own, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA).astype(float)
                if np.abs(thumbnail - self._thumbnails.get(track, np.inf)).mean() > _CHANGE:
                    self._thumbnails[track], changed[track] = thumbnail, number
        if changed:
            # The caller may reuse its arrays.
            kept = replace(image, picture=image.picture.copy(), depth=image.depth.copy())
            self._pending = self._slow_look.submit(partial(self._describe, kept, labels, changed))
            self._take_result()

    def on(self, leaves: Sequence[Instance]) -> list[Instance]:
        """Returns the solids with their looks, and forgets the tracks that are not among them."""
        for track in self._thumbnails.keys() - {leaf.track for leaf in leaves}:
            del self._thumbnails[track]
        self._looks = {track: look for track, look in self._looks.items() if track in self._thumbnails}
        return [replace(leaf, look=self._looks[leaf.track]) if leaf.track in self._looks else leaf for leaf in leaves]

    def _take_result(self) -> None:
        if self._pending and self._pending.done():
            pending, self._pending = self._pending, None
            self._looks |= pending.result()

    def _describe(self, image: DepthImage, labels: Array, numbers: Mapping[int, int]) -> dict[int, str]:
        assert self._slow_look.describer
        masks = [labels == number for number in numbers.values()]
        crops = [Crop.of(image.picture, mask) for mask in masks]
        looks = self._slow_look.describer.looks(crops, [_metres(image, mask) for mask in masks])
        for look, crop in zip(looks, crops, strict=True):
            self._slow_look.keep(look, crop)
        return dict(zip(numbers, looks, strict=True))


def _is_clear(leaf: Instance) -> bool:
    return leaf.visible >= _MIN_VISIBLE and NEAR_ARM not in leaf.attributes


def _metres(image: DepthImage, mask: Array) -> float:
    """Returns the length of a silhouette at its distance, or 0 if it has no depth."""
    depths = image.depth[mask & (image.depth > 0)]
    return length_of(mask) * float(np.median(depths)) / image.view.lens.fx if len(depths) else 0.0
