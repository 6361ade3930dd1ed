"""Decides when a running system learns its physics, and from which clips."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from vividnet_ros.memory.clips import MAX_FRAMES
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.identification.worker import CHECK_EVERY_S, learn_in_subprocess
from vividnet_ros.physics.model.model_store import ModelStore
from vividnet_ros.scene.motion.clip import Clip

# Unasked, it learns after this many new frames of motion: 20 s at 30 Hz. The number doubles after each attempt that
# brings no better model, so that a settled model costs little CPU time.
_FRESH_FRAMES = 600
# The period is read again this often, in seconds, so that a change to it takes effect soon.
_POLL_S = 1.0


class LearningSchedule:
    """Gathers clips of motion, and learns from them when asked or when enough are new.

    `recall` takes an observation's id, and returns the clips in which something moves after it.
    """

    def __init__(self, model_store: ModelStore, recall: Callable[[int], Sequence[Clip]]) -> None:
        self._model_store, self._recall, self._learning = model_store, recall, threading.Lock()
        self._clips: dict[tuple[int | None, int], Clip] = {}
        self._fresh, self._wanted = 0, _FRESH_FRAMES
        self._stopped = threading.Event()

    def study(self, report: Callable[[str, int], None] = lambda stage, frames: None) -> Study:
        """Learns now, or as soon as an attempt that is under way has ended.

        `report` is called often, with the stage and the number of frames. If it raises an error, the model stays.
        """
        while not self._learning.acquire(timeout=CHECK_EVERY_S):
            report("waiting", 0)
        try:
            report("recalling", 0)
            self._gather()
            return self._learn(partial(report, "fitting", sum(len(clip.times) for clip in self._clips.values())))
        finally:
            self._learning.release()

    def study_if_due(self) -> Study | None:
        """Learns if enough new motion has been seen since the last attempt."""
        with self._learning:
            self._gather()
            return self._learn() if self._fresh >= self._wanted else None

    def start(
        self,
        period_s: Callable[[], float],
        on_study: Callable[[Study], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        """Calls `study_if_due` on a thread of its own every `period_s()` seconds, or never while that is 0."""

        def repeat() -> None:
            checked = time.monotonic()
            while not self._stopped.wait(_POLL_S):
                if not 0 < period_s() <= time.monotonic() - checked:
                    continue
                try:
                    if study := self.study_if_due():
                        on_study(study)
                except Exception as error:
                    on_error(error)
                checked = time.monotonic()

        threading.Thread(target=repeat, daemon=True).start()

    def stop(self) -> None:
        """Ends what `start` began. It does not wait for an attempt that is under way."""
        self._stopped.set()

    def _gather(self) -> None:
        """Adds the new clips, and drops the oldest beyond the limit. A clip that has grown replaces its old copy."""
        for clip in self._recall(max((clip.scene.id or 0 for clip in self._clips.values()), default=0)):
            known = self._clips.pop(key := (clip.scene.episode, clip.scene.sequence), None)
            self._clips[key] = clip
            self._fresh += len(clip.times) - (len(known.times) if known else 0)
        while sum(len(clip.times) for clip in list(self._clips.values())[1:]) >= MAX_FRAMES:
            del self._clips[next(iter(self._clips))]

    def _learn(self, check: Callable[[], None] = lambda: None) -> Study:
        self._fresh = 0
        learnt = learn_in_subprocess(self._model_store.model, list(self._clips.values()), check)
        study = self._model_store.adopt(*learnt)
        self._wanted = _FRESH_FRAMES if study.adopted else min(2 * self._wanted, 4 * MAX_FRAMES)
        return study
