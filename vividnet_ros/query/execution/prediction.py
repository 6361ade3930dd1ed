"""Runs a PREDICT request: finds its starting scene, rolls that out, and stores the result if asked."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.physics.estimation.belief import PAST_FRAMES, Belief
from vividnet_ros.physics.estimation.solid_rest import solid_belief
from vividnet_ros.physics.estimation.state_estimator import StateEstimator
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.physics.prediction.predictor import Predictor, check_scene
from vividnet_ros.query.execution.memory_access import Memory
from vividnet_ros.query.execution.rendering import check_rendering
from vividnet_ros.query.execution.timeline_writer import TimelineWriter
from vividnet_ros.query.execution.until_test import until
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.scene.handles import is_handle
from vividnet_ros.scene.model import Kind, Observation, has_solids
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import Trajectory
from vividnet_ros.scene.spatial.realignment import following_footprints


class PredictionRunner:
    """Answers a `Predict` request with a trajectory.

    `recent` returns a camera's last few observations without asking memory. If it returns none, memory is asked.
    """

    def __init__(
        self,
        memory: Memory,
        predictor: Predictor,
        timeline_writer: TimelineWriter,
        recent: Callable[[str], Sequence[Observation]] = lambda source: (),
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self._memory, self._predictor, self._recent, self._clock = memory, predictor, recent, clock
        self._timeline_writer, self._estimate_state = timeline_writer, StateEstimator(predictor.network)

    def __call__(self, request: Predict) -> Trajectory:
        offsets = [] if request.stamps_ns else output_times(request.duration_s, request.step_s)
        if request.actions.count > 1 and (request.store or request.keep or request.render):
            raise VividNetError(
                "a batch is neither stored nor rendered. Ask again with the one candidate that you want"
            )
        start, past = self._start(request)
        check_scene(start)
        start = following_footprints(start) if request.start else start
        request = replace(request, actions=_with_tracks(request.actions, start))
        self._check_sightings(start, request.origin, set(request.actions.tracks.tolist()))
        offsets = offsets or [stamp - start.stamp_ns for stamp in request.stamps_ns]
        trajectory = self._predictor.roll_out(
            self._belief(start, past),
            offsets,
            request.actions.spread_over([item.track for item in start.objects]),
            until(request.until, start, self._timeline_writer.network()) if request.until else None,
            request.uncertain or request.store or request.keep,
        )
        check_rendering(len(trajectory.stamps_ns) * request.render, request.camera)
        return self._timeline_writer.prediction(trajectory, request)[0] if request.store or request.keep else trajectory

    def _belief(self, start: Observation, past: Sequence[Observation]) -> Belief:
        """Returns the estimated state of a flat scene, or a scene of solids with the one that shows what can stand."""
        if not has_solids(start):
            return self._estimate_state(self._predictor.model, start, past)
        if start.kind is Kind.PREDICTED and start.id:
            return Belief(start, seen=self._memory.last(Origin(From.OBSERVATION, start.id)))
        return solid_belief(start, past)

    def _check_sightings(self, start: Observation, origin: Origin, tracks: set[int]) -> None:
        """Refuses to act on a track that was last seen too long ago. A fresh frame may list a body that is hidden."""
        for item in start.walk():
            if item.track in tracks and start.kind is Kind.PERCEIVED:
                seen_ns = max(leaf.last_seen_ns for leaf in item.leaves())
                origin.check_age(seen_ns, self._clock(), f"the last sighting of track {item.handle}")

    def _start(self, request: Predict) -> tuple[Observation, Sequence[Observation]]:
        """Returns the starting scene, and the perceived frames that led up to it."""
        origin = request.origin
        if not request.start and origin.kind is From.LATEST and (recent := self._recent(origin.source)):
            origin.check_age(recent[-1].stamp_ns, self._clock())
            return recent[-1], recent
        start = request.start or self._memory.last(origin)
        has_past = start.source and start.kind is not Kind.PREDICTED
        return start, self._memory.past(start, PAST_FRAMES) if has_past else ()


def _with_tracks(actions: Actions, start: Observation) -> Actions:
    """Returns the actions with each handle replaced by its track in the scene."""
    if not (handles := set(actions.tracks[is_handle(actions.tracks)].tolist())):
        return actions
    tracks = actions.tracks.copy()
    for handle in handles:
        tracks[tracks == handle] = names.require(start, handle).track
    return replace(actions, tracks=tracks)
