"""The library's front door."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.learning.answers import Answer, meaning_of
from vividnet_ros.learning.edits import Change
from vividnet_ros.learning.questions import Learnt
from vividnet_ros.learning.shelf import Shelf
from vividnet_ros.learning.teacher import Teacher, chosen_in, shown_in
from vividnet_ros.learning.views import Sightings
from vividnet_ros.memory.clips import clips
from vividnet_ros.memory.result import Result
from vividnet_ros.memory.retention import IMAGINED_LIFETIME_S, THINNED_RATE, Retention
from vividnet_ros.memory.store import Store
from vividnet_ros.physics.keeper import Keeper
from vividnet_ros.physics.report import Property
from vividnet_ros.physics.study import Study
from vividnet_ros.query.arguments import conformed
from vividnet_ros.query.engine import QueryEngine
from vividnet_ros.query.imagination import Imagination
from vividnet_ros.query.memories import LocalMemory
from vividnet_ros.query.requests import Predict
from vividnet_ros.query.scribe import Scribe
from vividnet_ros.scene.model import NANOSECONDS, Kind, Observation
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.similarity import pictured
from vividnet_ros.scene.trajectory import Trajectory
from vividnet_ros.system.state import claim, state_folder

# These import torch, which a replay does not need.
if TYPE_CHECKING:
    from vividnet_ros.perception.perceiver import Perceiver
    from vividnet_ros.perception.rig import Rig
    from vividnet_ros.physics.predictor import Predictor
    from vividnet_ros.query.forecast import Forecaster

_TRACKS_AT_A_TIME = 100
# A lesson on a remembered track looks back over so many frames for its other views.
_FRAMES_OF_VIEWS = 150


def _rectangle(corners: Any, size: Any, walls: bool) -> tuple[list[float], list[float], bool] | None:
    """The checked arguments, where any was given. Corners may be eight numbers or four pairs."""
    try:
        numbers, sides = (np.asarray(given, float).ravel().tolist() for given in (corners, size))
    except (TypeError, ValueError) as error:
        raise VividNetError(f"corners and size must be numbers: {error}") from error
    if not (numbers or sides or walls):
        return None
    from vividnet_ros.perception.rectangle import check_corners
    from vividnet_ros.perception.rig import check_rectangle

    check_corners(numbers)
    check_rectangle(numbers, sides, walls)
    return numbers, sides, walls


class VividNet(Imagination):
    """Sees, learns, remembers and imagines, in one state folder. Pictures are BGR arrays, as OpenCV reads them.

    With a `calibration` file, scenes are in metres, and `heights` says how tall symbols are. In place of the file,
    `corners`, `size` and `walls` may be given, as for `vividnet calibrate`.
    The last three arguments are the memory node's parameters of the same names.
    """

    def __init__(
        self,
        state: str | Path | None = None,
        *,
        device: str = "cpu",
        calibration: str | Path | None = None,
        corners: Sequence[float] | Sequence[Sequence[float]] = (),
        size: Sequence[float] = (),
        walls: bool = False,
        heights: Mapping[str, float] | None = None,
        memory_budget: float = 0.0,
        thinned_rate: float = THINNED_RATE,
        imagined_lifetime: float = IMAGINED_LIFETIME_S,
    ) -> None:
        super().__init__()
        self._state, self._device = state_folder(state), device
        self._calibration, self._heights = calibration, heights or {}
        self._rectangle = _rectangle(corners, size, walls)
        if calibration and self._rectangle:
            raise VividNetError("calibration and corners each place the camera. Give only one")
        if heights and not (calibration or self._rectangle):
            raise VividNetError("heights are in metres, so they need a calibration")
        self._retention = Retention(memory_budget, thinned_rate, imagined_lifetime)
        self._teacher = Teacher(self._state)
        self.knowledge = Shelf(self._network, self._edit)
        self._held = ExitStack()
        self._tracks: Iterator[int] = iter(())
        self._recording = False

    def __enter__(self) -> "VividNet":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def see(self, picture: Array) -> Observation:
        """Parses a still on its own, and stores nothing."""
        self._perceiver.network = self._network()
        return self._perceiver.see(picture, self._rig_for(picture))

    def watch(self, picture: Array, time: float | Fraction, source: str = "camera") -> Observation:
        """Tracks and remembers one frame, taken at `time` seconds.

        Each source has its own tracks. Another size, or a time that does not advance, starts a new episode.
        """
        if not (isinstance(time, Real) and 0 <= float(time) < 2**31):
            raise VividNetError(f"a frame's time must lie between 0 and {2**31} seconds, not {time!r:.40}")
        if not self._recording:
            self._held.enter_context(claim(self._state, "memory"))
            self._recording = True
        self._perceiver.network, self._predictor.model = self._network(), self._keeper.refresh()
        rig = self._rig_for(picture)
        return self._memory.record(self._perceiver.follow(picture, round(time * NANOSECONDS), source, rig=rig))

    def teach(
        self, picture: Array, answer: str, box: tuple[float, float, float, float] | None = None, *, marks: bool = False
    ) -> Learnt:
        """Learns from an answer about all in the picture, or all with its centre in the box (x0, y0, x1, y1).

        The box is in the scene's own unit. With `marks`, the answer is about the print, whatever that is on.
        """
        meaning_of(Answer(answer))
        with claim(self._state, "knowledge"):
            return self._teacher.teach(shown_in(self.see(picture), box, marks), Answer(answer))

    @conformed
    def teach_scene(self, scene: Observation, answer: str, tracks: Sequence[int] = ()) -> Learnt:
        """Learns from an answer about a remembered or imagined scene: about these tracks, or else all of it."""
        with claim(self._state, "knowledge"):
            self._teacher.refresh()
            parts, sightings = chosen_in(scene, tracks), Sightings()
            if scene.kind is Kind.PERCEIVED and scene.episode:
                for frame in self._store.past(scene, _FRAMES_OF_VIEWS):
                    sightings.add(pictured(frame))
            return self._teacher.teach(parts, Answer(answer), sightings.of(parts))

    def learn_physics(self) -> Study:
        """Adapts the physics to the motion that is remembered, if that predicts held-out motion better."""
        from vividnet_ros.physics.watching.learner import learn

        with claim(self._state, "physics"):
            return self._keeper.adopt(*learn(self._keeper.refresh(), clips(self._store), self._predictor.network))

    def physics(self) -> list[Property]:
        """What is known of the world and of each kind of body, with the evidence."""
        self._keeper.refresh()
        return self._keeper.properties(self._network())

    @conformed
    def set_physics(self, subject: str | int, values: Mapping[str, float | None]) -> None:
        """States properties of `"world"`, a kind's number or a symbol. None takes a statement back."""
        with claim(self._state, "physics"):
            self._keeper.refresh()
            self._keeper.restate(str(subject), values, self._network())

    @cached_property
    def _keeper(self) -> Keeper:
        return Keeper(self._state)

    @cached_property
    def _predictor(self) -> "Predictor":
        from vividnet_ros.physics.predictor import Predictor

        return Predictor()

    @cached_property
    def _store(self) -> Store:
        self._state.mkdir(parents=True, exist_ok=True)
        store = Store(self._state, retention=self._retention)
        self._held.callback(store.close)
        return store

    @cached_property
    def _rig(self) -> "Rig":
        from vividnet_ros.perception import calibration
        from vividnet_ros.perception.rig import Rig, checked_heights

        placement = calibration.load(self._calibration) if self._calibration else None
        return Rig(placement=placement, heights=checked_heights(self._heights))

    @cached_property
    def _perceiver(self) -> "Perceiver":
        from vividnet_ros.perception.perceiver import Perceiver
        from vividnet_ros.physics.foresight import foresee

        return Perceiver(self._teacher.network, self._device, self._new_track, partial(foresee, self._predictor))

    @cached_property
    def _forecaster(self) -> "Forecaster":
        from vividnet_ros.query.forecast import Forecaster

        return Forecaster(self._memory, self._predictor, self._scribe)

    @cached_property
    def _engine(self) -> QueryEngine:
        return QueryEngine(self._memory, self._predict, self._scribe)

    @cached_property
    def _memory(self) -> LocalMemory:
        return LocalMemory(self._store, self._surprises.append)

    @cached_property
    def _scribe(self) -> Scribe:
        return Scribe(self._memory, self._network, self._new_track)

    def _rig_for(self, picture: Array) -> "Rig":
        if not self._rectangle:
            return self._rig
        from vividnet_ros.perception.images import check_picture
        from vividnet_ros.perception.rig import placement_on

        check_picture(picture)
        return replace(self._rig, placement=placement_on(*self._rectangle, picture))

    def _network(self) -> CapsuleNetwork:
        """The capsules as they are now: another process may have taught since the last call."""
        self._teacher.refresh()
        return self._teacher.network

    def _edit(self, change: Change) -> str:
        with claim(self._state, "knowledge"):
            self._teacher.refresh()
            return self._teacher.edit(change)

    def _query(self, text: str, source: str, max_age_ns: int, page: str) -> Result:
        self._store.glossary = self._network().knowledge.glossary
        return self._engine.query(text, source, max_age_ns, page)

    def _predict(self, request: Predict) -> Trajectory:
        self._store.glossary = self._network().knowledge.glossary
        self._predictor.model = self._keeper.refresh()
        return self._forecaster(request)

    def _new_track(self) -> int:
        while (track := next(self._tracks, None)) is None:
            self._tracks = iter(self._store.reserve_tracks(_TRACKS_AT_A_TIME))
        return track
