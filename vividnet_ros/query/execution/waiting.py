"""Tests each new scene until a condition has held for long enough."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.tree import Expression, Reference
from vividnet_ros.memory.replay.execution import check_replay, replay_scene
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.vocabulary import Vocabulary

# The subjects are looked up again after this many scenes, since memory may have been out of reach.
_LOOK_UP_EVERY = 30
# Why the condition does not hold, by whether it has subjects and whether it is negated.
_CAUSES = {
    (True, False): "no such object passes the test",
    (True, True): "such an object still passes the test",
    (False, False): "the test does not hold",
    (False, True): "the test still holds",
}


class Wait:
    """The state of one wait. Its condition is that some of the `subjects`, or else the scene, pass the `test`.

    That may be so for any camera. With `negate`, it must be so for none.

    `known_subjects` is `QueryEngine`'s. While a name means nothing, or the test names an object that is not in the
    scene, the condition does not hold, even with `negate`. `tracks` are the subjects that passed in the last scene,
    `held_ns` is for how long the condition has held, and `cause` says what is still awaited.
    """

    def __init__(
        self,
        subjects: Sequence[Reference],
        test: Expression | None,
        negate: bool,
        duration_ns: int,
        known_subjects: Callable[[Sequence[Reference]], tuple[Reference, ...]],
        vocabulary: Vocabulary,
    ) -> None:
        if not (subjects or test):
            raise VividNetError("there is nothing to wait for: give symbols, a test, or both")
        self._request, self._known_subjects = Replay(subjects=tuple(subjects), where=test), known_subjects
        check_replay(self._request, vocabulary)
        self._negate, self._duration_ns = negate, duration_ns
        # The subjects that have been seen, such as a detector's classes, and the last look-up of the others.
        self._seen = set[Reference]()
        self._looked_up: tuple[object, tuple[Reference, ...] | VividNetError] = (None, ())
        # For each camera in whose last scene it held: that scene's number in its episode, and since when it has held.
        self._held: dict[str, tuple[int, int]] = {}
        self._sources = set[str]()
        self.scenes = self.held_ns = 0
        self.tracks: list[int] = []
        self.cause = "no scene has been perceived since the wait began"

    def is_over(self, scene: Observation, vocabulary: Vocabulary) -> bool:
        """Tests a camera's next scene. Raises an error if the test is at fault, such as by an ambiguous name."""
        self.scenes, self.held_ns, scene = self.scenes + 1, 0, vocabulary.current(scene)
        sequence, since_ns = self._held.pop(scene.source, (-1, scene.stamp_ns))
        self._sources.add(scene.source)
        subjects = self._subjects(scene, vocabulary)
        try:
            if isinstance(subjects, VividNetError):
                raise subjects.with_traceback(None)
            rows = replay_scene(scene, replace(self._request, subjects=subjects), vocabulary).rows
        except VividNetError as error:
            if error.status not in (Status.UNKNOWN_OBJECT, Status.NODE_MISSING):
                raise
            self.cause = str(error)
            return False
        self.tracks = [track for row in rows if isinstance(track := row.get("track"), int)]
        if bool(rows) == self._negate:
            self.cause = _CAUSES[bool(subjects), self._negate]
            return False
        # A new episode starts the count again.
        since_ns = since_ns if scene.sequence > sequence else scene.stamp_ns
        self._held[scene.source] = scene.sequence, since_ns
        if self._negate:
            # What one camera does not see, another may. The others have had their turn once some camera has had two.
            if self._sources - self._held.keys() or self.scenes == len(self._sources):
                return False
            since_ns = max(since for _, since in self._held.values())
        self.held_ns, self.cause = max(scene.stamp_ns - since_ns, 0), "it has not held for long enough"
        return self.held_ns >= self._duration_ns

    def _subjects(self, scene: Observation, vocabulary: Vocabulary) -> tuple[Reference, ...] | VividNetError:
        """Returns the subjects as memory knows them, or the error. An unknown name is looked up only rarely."""
        given = self._request.subjects
        self._seen |= {item.symbol for item in scene.walk()}.intersection(given) - vocabulary.all_symbols
        if (state := (vocabulary, len(self._seen), self.scenes // _LOOK_UP_EVERY)) != self._looked_up[0]:
            try:
                self._looked_up = state, (*self._seen, *self._known_subjects([s for s in given if s not in self._seen]))
            except VividNetError as error:
                self._looked_up = state, error
        return self._looked_up[1]
