"""The `VividNet` class, which is the library's entry point for use without ROS."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.files import writing_to
from vividnet_ros.learning.answers.answer_parser import Answer, parse_answer
from vividnet_ros.learning.answers.teacher import Teacher, parts_by_track, parts_in_box
from vividnet_ros.learning.answers.track_views import TrackViews
from vividnet_ros.learning.answers.view_gathering import ViewGatherer
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.learning.editing.knowledge_editor import KnowledgeEditor
from vividnet_ros.learning.questions.question import Learnt, Question
from vividnet_ros.memory.clips import clips
from vividnet_ros.memory.crossings import CrossingMonitor
from vividnet_ros.memory.later_names.index import LaterNames
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.memory.storage.retention import IMAGINED_LIFETIME_S, THINNED_RATE, Retention
from vividnet_ros.memory.store import Store
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model.model_store import ModelStore
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.model.property_report import Property
from vividnet_ros.query.arguments import converts_arguments
from vividnet_ros.query.execution.engine import QueryEngine
from vividnet_ros.query.execution.memory_access import LocalMemory
from vividnet_ros.query.execution.timeline_writer import TimelineWriter
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.query.planner_api import PlannerApi
from vividnet_ros.scene.clock import clock_of
from vividnet_ros.scene.handles import track_reference
from vividnet_ros.scene.model import NANOSECONDS, Kind, Observation
from vividnet_ros.scene.motion.trajectory import Trajectory
from vividnet_ros.scene.planar.box_selection import check_box
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import in_picture_pixels
from vividnet_ros.system.camera_setup import DEFAULT_PROFILE, CameraSetup
from vividnet_ros.system.recording_claim import RecordingClaim
from vividnet_ros.system.state import claim, state_folder

# These are slow to import, and a replay does not need them.
if TYPE_CHECKING:
    from vividnet_ros.perception.perceiver import Perceiver
    from vividnet_ros.physics.prediction.predictor import Predictor
    from vividnet_ros.query.execution.prediction import PredictionRunner
    from vividnet_ros.system.oracle import Oracle
    from vividnet_ros.system.recorder import Recorder

# Track numbers are reserved in the database this many at a time, so that a new track rarely costs a write. Numbers that
# are still unused when the process ends are skipped.
_TRACK_BATCH = 100
# A lesson about a remembered track searches this many earlier frames (5 s at 30 Hz) for other views of the object. More
# frames would find more views, but make teaching slower.
_LESSON_LOOKBACK_FRAMES = 150


class VividNet(PlannerApi):
    """The whole system in one process, with no ROS: it sees, learns, remembers, predicts and answers queries.

    What it learns and remembers is stored in the folder `state`, by default `$VIVIDNET_STATE` or
    `~/.local/state/vividnet`. Pictures are BGR or grey arrays, of bytes or of floats. `device` is `cpu`, `cuda`,
    `cuda:N` or `auto`, and by default is the CPU for all but the pretrained models, which take CUDA if it is available.
    The `knowledge` attribute lists and edits taught symbols. Use a `with` block, or call `close` at the end.

    Scenes are in pixels, or in metres if a `calibration` file is given. In place of the file you may give a rectangle,
    as for `vividnet calibrate`: its four `corners` in pixels, its `size` in metres, and whether its edges are `walls`.
    With either calibration, `heights` maps symbols to their heights in metres.

    A depth camera needs no calibration, but its `lens`: a lens file, or a 3×3 camera matrix for pictures with no
    distortion. Scenes are then in metres. Each picture comes with its registered `depth`, in uint16 millimetres or
    float metres, where 0, NaN and infinity mean no reading. The `profile` "shapes" reads flat outlines and their parts,
    and "objects" reads each thing as a whole, which it knows by its look, and with depth as a solid. Its pretrained
    `models` come from their publisher's hub, or from this folder, or are "none". `watch` waits for them. With
    `wait_for_models` off it returns at once, and their results arrive in later frames.

    Only the `roi` of a picture is read: left, top, right and bottom. A `fixed` camera never moves. A `belt` is a
    conveyor's centre's x and y, its length, width and heading, and its `belt_speed` is estimated unless it is given.
    `zones` maps names to the points of lines and regions, for `crossings`.

    `memory_budget` limits the memory on disk, in MB, or is 0 for no limit. To stay within it, old history is thinned to
    `thinned_rate` frames a second, or deleted if that is 0. An imagined time-line expires after `imagined_lifetime`
    seconds unless it is kept. Memory keeps two small `photos` of each track, unless that is False. The nodes have
    parameters of the same names.
    """

    def __init__(
        self,
        state: str | Path | None = None,
        *,
        device: str = "",
        calibration: str | Path | None = None,
        corners: Sequence[float] | Sequence[Sequence[float]] = (),
        size: Sequence[float] = (),
        walls: bool = False,
        heights: Mapping[str, float] | None = None,
        lens: str | Path | Array | Sequence[Sequence[float]] | None = None,
        profile: str = DEFAULT_PROFILE,
        models: str | Path | None = None,
        wait_for_models: bool = True,
        memory_budget: float = 0.0,
        thinned_rate: float = THINNED_RATE,
        imagined_lifetime: float = IMAGINED_LIFETIME_S,
        photos: bool = True,
        roi: Sequence[float] = (),
        fixed: bool = False,
        belt: Sequence[float] = (),
        belt_speed: float | None = None,
        zones: Mapping[str, Sequence[float] | Sequence[Sequence[float]]] | None = None,
    ) -> None:
        super().__init__()
        self._state, self._device, self._models = state_folder(state), device, models
        self.wait_for_models = wait_for_models
        self.camera_setup = CameraSetup(
            calibration, corners, size, walls, heights or {}, lens, profile, roi, fixed, belt, belt_speed
        )
        self._photos, self._zones = photos, CrossingMonitor(zones or {})
        self._retention = Retention(memory_budget, thinned_rate, imagined_lifetime)
        self._teacher = Teacher(self._state)
        self._gatherer = ViewGatherer(self._teacher)
        self.knowledge = KnowledgeEditor(self._network, self._edit)
        self._resources = ExitStack()
        self._reserved_tracks: Iterator[int] = iter(())
        self._later_names = LaterNames(self._state, lambda: self._teacher.network)
        self._recording = RecordingClaim(self._state, self._finish_recording)

    def __enter__(self) -> "VividNet":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the memory database, and releases the lock that `watch` took on it."""
        with self._resources:
            self._recording.release()

    @property
    def skipped_detections(self) -> dict[str, int]:
        """How many of a detector's boxes could not be used, by cause."""
        return dict(+self._perceiver.detections.skipped)

    def see(self, picture: Array, *, depth: Array | None = None, mask: Array | None = None) -> Observation:
        """Returns the objects in one still picture. It does no tracking, and stores nothing."""
        self._perceiver.network, picture = self._network(), _as_bgr(picture)
        return self._perceiver.see(picture, self.camera_setup.rig(picture, depth, mask))

    def watch(
        self,
        picture: Array,
        time: float | Fraction,
        source: str = "camera",
        *,
        depth: Array | None = None,
        mask: Array | None = None,
        detections: Sequence[Mapping[str, Any]] | None = None,
        start: str | datetime | float | None = None,
    ) -> Observation:
        """Tracks the objects in one video frame, taken at `time` seconds, and stores and returns the observation.

        Each `source` has its own tracks. A change of picture size, or a time that jumps back, starts a new episode.
        If this frame starts one, `start` is its calendar time, by default the present.

        `mask` is not 0 on the robot's own body. `detections` are another detector's findings, which stand in for ours:
        each has a "name" and a "box" (x0, y0, x1, y1), and may have a "score" and a "mask".

        One odd frame costs only itself, and logs a warning. A frame that is up to 0.25 s late returns the observation
        before. Any other is taken back, from the tracks and from memory, once the next frame shows it to be odd. A
        depth camera's tracks carry on through frames whose `depth` is None.
        """
        if not (isinstance(time, Real) and 0 <= float(time) < 2**31):
            raise VividNetError(f"a frame's time must lie between 0 and {2**31} seconds, not {time!r:.40}")
        picture, clock = _as_bgr(picture), None if start is None else clock_of(start)
        rig = self.camera_setup.rig(picture, depth, mask)
        if detections is not None:
            from vividnet_ros.perception.segmenting.detections import boxes_from

            rig = replace(rig, boxes=boxes_from(detections))
        with self._recording.held():
            self._perceiver.network, self._predictor.model = self._network(), self._model_store.refresh()
            self.camera_setup.has_depth |= depth is not None
            self._perceiver.slow_look.live = not self.wait_for_models
            seen = self._recorder.record(picture, round(time * NANOSECONDS), source, rig, clock)
        if rig.profile != DEFAULT_PROFILE and rig.boxes is None:
            self._learn_from(seen)
        return seen

    def questions(self) -> list[Question]:
        """Returns the open questions about unknown objects, oldest first.

        It first looks through what has been watched since the last call, up to the last 1,800 frames.
        """
        return self._oracle.questions()

    @converts_arguments
    def answer(self, id: int, text: str) -> Learnt:  # noqa: A002
        return self._oracle.answer(id, text)

    def teach(
        self,
        picture: Array,
        answer: str,
        box: tuple[float, float, float, float] | None = None,
        *,
        marks: bool = False,
        depth: Array | None = None,
        mask: Array | None = None,
    ) -> Learnt:
        """Teaches a lesson about the objects in a picture, from an answer such as "this is a ship".

        With a `box` (x0, y0, x1, y1) in the scene's unit, only the objects whose centres are in the box count, without
        any rim or tray around them. With `marks`, the answer is about the printed marks, and not about the objects
        that carry them. With `depth`, the box is in the picture's pixels. So it is in the objects profile, where it
        points at the one object that fills it.
        """
        parse_answer(Answer(answer))
        if box is not None:
            check_box(box)
        picture = _as_bgr(picture)
        with claim(self._state, "knowledge"):
            self._perceiver.network, rig = self._network(), self.camera_setup.rig(picture, depth, mask)
            seen = self._perceiver.see(picture, rig, box=box)
            if rig.profile != DEFAULT_PROFILE:
                self._teacher.adopt(self._perceiver.slow_look.current(self._teacher.network))
            # With colour alone, the objects profile has read nothing but what the box means.
            box = None if rig.profile != DEFAULT_PROFILE and not rig.lens else box
            return self._teacher.teach(parts_in_box(seen, box, marks), Answer(answer))

    @converts_arguments
    def teach_scene(self, scene: Observation, answer: str, tracks: Sequence[int | str] = ()) -> Learnt:
        """Teaches a lesson about the given `tracks` of a remembered or imagined scene, by default all of them."""
        with claim(self._state, "knowledge"):
            self._teacher.refresh()
            parts, sightings = parts_by_track(scene, list(map(track_reference, tracks))), TrackViews()
            if scene.kind is Kind.PERCEIVED and scene.episode:
                for frame in self._store.past(scene, _LESSON_LOOKBACK_FRAMES):
                    sightings.add(in_picture_pixels(frame))
            return self._teacher.teach(parts, Answer(answer), sightings.of(parts))

    def learn_physics(self) -> Study:
        """Fits the physics model to the remembered motion, and returns a report of the attempt.

        The new model replaces the old only if it predicts held-out motion better.
        """
        from vividnet_ros.physics.identification.learner import learn

        with claim(self._state, "physics"):
            return self._model_store.adopt(
                *learn(self._model_store.refresh(), clips(self._store), self._predictor.network)
            )

    def physics(self) -> list[Property]:
        """Returns the physical properties of the world and of each kind of body, with the evidence for each."""
        self._model_store.refresh()
        return self._model_store.properties(self._network())

    @converts_arguments
    def set_physics(self, subject: str | int, values: Mapping[str, float | None]) -> None:
        """Sets physical properties by name. A value of None withdraws what was set earlier.

        The `subject` is `"world"`, a kind's number or a symbol.
        """
        with claim(self._state, "physics"):
            self._model_store.refresh()
            self._model_store.restate(str(subject), values, self._network())

    def _finish_recording(self) -> None:
        # There is no recorder if making it has failed.
        if "_recorder" in vars(self):
            self._recorder.finish()

    def _physics_model(self) -> PhysicsModel:
        return self._model_store.refresh()

    @cached_property
    def _model_store(self) -> ModelStore:
        return ModelStore(self._state)

    @cached_property
    def _predictor(self) -> "Predictor":
        from vividnet_ros.physics.prediction.predictor import Predictor

        return Predictor()

    @cached_property
    def _store(self) -> Store:
        with writing_to(self._state):
            self._state.mkdir(parents=True, exist_ok=True)
        store = Store(self._state, retention=self._retention)
        self._resources.callback(store.close)
        if warning := store.unreadable():
            logging.getLogger("vividnet_ros").warning(warning)
        return store

    @cached_property
    def _perceiver(self) -> "Perceiver":
        from vividnet_ros.capsules.appearance.models.loading import Models
        from vividnet_ros.perception.looks.slow_look import SlowLook
        from vividnet_ros.perception.perceiver import Perceiver
        from vividnet_ros.physics.prediction.hidden_tracks import predict_hidden

        slow_look, predict = (
            SlowLook(Models(self._models, self._device), self._teacher.crops.add),
            partial(predict_hidden, self._predictor),
        )
        self._resources.callback(slow_look.close)
        return Perceiver(self._teacher.network, self._device, self._new_track, predict, slow_look=slow_look)

    @cached_property
    def _recorder(self) -> "Recorder":
        from vividnet_ros.physics.prediction.warm_up import warm_up
        from vividnet_ros.system.recorder import Recorder

        warm_up(estimator=False)
        return Recorder(self._perceiver, self._memory, self._store, self._photos, self._find_crossings)

    @cached_property
    def _oracle(self) -> "Oracle":
        from vividnet_ros.system.oracle import Oracle

        return Oracle(self._state, self._teacher, self._store)

    @cached_property
    def _prediction_runner(self) -> "PredictionRunner":
        from vividnet_ros.query.execution.prediction import PredictionRunner

        return PredictionRunner(self._memory, self._predictor, self._timeline_writer)

    @cached_property
    def _engine(self) -> QueryEngine:
        return QueryEngine(self._memory, self._predict, self._timeline_writer)

    @cached_property
    def _memory(self) -> LocalMemory:
        return LocalMemory(self._store, self._surprises.append, later_names=self._later_names)

    @cached_property
    def _timeline_writer(self) -> TimelineWriter:
        return TimelineWriter(self._memory, self._network, self._new_track)

    def _find_crossings(self, scene: Observation) -> None:
        self._crossings.extend(self._zones.crossings(scene))

    def _learn_from(self, seen: Observation) -> None:
        """Stores any further views of named objects, and any looks that were made again for another model.

        They are left out if another process is teaching, or the knowledge is full.
        """
        teacher, views = self._teacher, self._gatherer.new_views(seen)
        if views or self._perceiver.slow_look.current(teacher.network) is not teacher.network:
            with suppress(VividNetError), claim(self._state, "knowledge"):
                teacher.adopt(self._perceiver.slow_look.current(self._network()))
                teacher.keep_views(views)

    def _network(self) -> CapsuleNetwork:
        """Returns the capsule network, refreshed because another process may have taught since the last call."""
        self._teacher.refresh()
        return self._teacher.network

    def _edit(self, change: EditRequest) -> str:
        with claim(self._state, "knowledge"):
            self._teacher.refresh()
            return self._teacher.edit(change)

    def _query(self, text: str, source: str, max_age_ns: int, page: str) -> Result:
        self._later_names.knowledge = knowledge = self._network().knowledge
        self._store.vocabulary = knowledge.vocabulary
        return self._engine.query(text, source, max_age_ns, page)

    def _predict(self, request: Predict) -> Trajectory:
        self._store.vocabulary = self._network().knowledge.vocabulary
        self._predictor.model = self._model_store.refresh()
        return self._prediction_runner(request)

    def _new_track(self) -> int:
        """Returns a track number that has never been used in this state folder."""
        while (track := next(self._reserved_tracks, None)) is None:
            self._reserved_tracks = iter(self._store.reserve_tracks(_TRACK_BATCH))
        return track


def _as_bgr(picture: Array) -> Array:
    from vividnet_ros.perception.io.images import as_bgr

    return as_bgr(picture)
