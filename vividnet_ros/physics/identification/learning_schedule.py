"""Decides when a running system learns, and from which clips."""

import threading
from collections.abc import Callable, Sequence

from vividnet_ros.memory.clips import MOST_FRAMES
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.identification.worker import learn_in_subprocess
from vividnet_ros.physics.model.model_store import ModelStore
from vividnet_ros.scene.motion.clip import Clip

# Unasked, it learns after this many new frames of motion, and after twice as many each time that brings nothing.
_FRESH_FRAMES = 600


class LearningSchedule:
    """`recall` gives the clips in which something moves after an observation."""

    def __init__(self, model_store: ModelStore, recall: Callable[[int], Sequence[Clip]]) -> None:
        self._model_store, self._recall, self._turn = model_store, recall, threading.Lock()
        self._clips: dict[tuple[int | None, int], Clip] = {}
        self._fresh, self._wanted = 0, _FRESH_FRAMES

    def study(self) -> Study:
        """Learns now, or as soon as an attempt that is under way has ended."""
        with self._turn:
            self._gather()
            return self._learn()

    def study_if_due(self) -> Study | None:
        with self._turn:
            self._gather()
            return self._learn() if self._fresh >= self._wanted else None

    def _gather(self) -> None:
        for clip in self._recall(max((clip.scene.id or 0 for clip in self._clips.values()), default=0)):
            known = self._clips.pop(key := (clip.scene.episode, clip.scene.sequence), None)
            self._clips[key] = clip
            self._fresh += len(clip.times) - (len(known.times) if known else 0)
        while sum(len(clip.times) for clip in list(self._clips.values())[1:]) >= MOST_FRAMES:
            del self._clips[next(iter(self._clips))]

    def _learn(self) -> Study:
        self._fresh = 0
        study = self._model_store.adopt(*learn_in_subprocess(self._model_store.model, list(self._clips.values())))
        self._wanted = _FRESH_FRAMES if study.adopted else min(2 * self._wanted, 4 * MOST_FRAMES)
        return study
