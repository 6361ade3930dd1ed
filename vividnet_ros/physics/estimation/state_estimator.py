"""Estimates each body's pose and velocity before a prediction.

Updates the Kalman filter if its state is recent enough, and otherwise fits the last ten frames.
"""

from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.memory.storage.rounding import rounded
from vividnet_ros.physics.estimation.belief import MIN_PAST_FRAMES, Belief, estimate_states, with_leaves
from vividnet_ros.physics.estimation.kalman_filter import KalmanFilter
from vividnet_ros.physics.estimation.motion_windows import ClipSpan
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.scene.columns import ATTRIBUTE_PREFIX
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import COLOURS, Instance, Observation
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.motion.trajectory import STATE
from vividnet_ros.scene.planar.similarity import seen_from

# A scene with more primitives keeps the tracker's motion. A fit compares every pair of primitives in every frame, which
# would delay the prediction.
_MAX_PRIMITIVES = 150


class StateEstimator:
    """Computes beliefs, and caches the last: a planner asks many times about one frame, and then about the next."""

    def __init__(self, network: InteractionNetwork) -> None:
        self._network = network
        self._last: tuple[PhysicsModel, KalmanFilter, Belief] | None = None

    def __call__(self, model: PhysicsModel, start: Observation, past: Sequence[Observation]) -> Belief:
        """Returns `start` with its objects' poses and velocities replaced by estimates.

        `past` holds the perceived frames up to the one that `start` comes from. Objects that were edited in `start`
        stay as they are.
        """
        if len(past) < MIN_PAST_FRAMES or not 0 < len(unmarked(past[-1]).leaves()) <= _MAX_PRIMITIVES:
            return Belief(start)
        if not (fitted := self._latest_belief(model, past)):
            return Belief(start)
        seen = {leaf.track: leaf for leaf in past[-1].leaves()}
        unedited = [
            root
            for root in start.objects
            if start is past[-1] or all(_is_unedited(leaf, seen.get(leaf.track), start.unit) for leaf in root.leaves())
        ]
        tracks = {leaf.track for root in unedited for leaf in root.leaves()} & fitted.state_errors.keys()
        placed = {leaf.track: leaf for leaf in fitted.scene.leaves() if leaf.track in tracks}
        scene = replace(start, objects=tuple(with_leaves(root, placed) for root in start.objects))
        return Belief(scene, {track: fitted.state_errors[track] for track in tracks}, fitted.held & tracks)

    def _latest_belief(self, model: PhysicsModel, past: Sequence[Observation]) -> Belief | None:
        """Returns the belief for the last frame of `past`, or None if that frame has no body to fit."""
        kalman_filter = None
        if (last := self._last) and last[0] is model:
            if last[1].frame == past[-1]:
                return last[2]
            kalman_filter = last[1].updated(past)
        if not kalman_filter:
            clip = Clip.of(past, past[-1].axes)
            if not clip.scene_at(-1).objects:
                return None
            span = ClipSpan(clip, model)
            kalman_filter = KalmanFilter.of(self._network, span, estimate_states(self._network, [span])[0], past[-1])
        belief = kalman_filter.estimate.belief()
        if belief.scene.axes != past[-1].axes:
            belief = replace(belief, scene=seen_from(belief.scene, past[-1].axes))
        self._last = model, kalman_filter, belief
        return belief


def _is_unedited(leaf: Instance, seen: Instance | None, unit: str) -> bool:
    """Whether `leaf` equals its sighting in all that a fit replaces, apart from memory's rounding of the sighting."""
    if not seen or seen.symbol != leaf.symbol:
        return False
    given, sighted = _numbers(leaf), _numbers(seen)
    # The tolerance covers an angle's round trip through a message's quaternion.
    return all(
        abs(value - sighted[name]) < 1e-7 or rounded(value, name, unit) == sighted[name]
        for name, value in given.items()
    )


def _numbers(leaf: Instance) -> dict[str, float]:
    attributes = {ATTRIBUTE_PREFIX + name: leaf.attributes.get(name, 0.0) for name in (*COLOURS, "stroke", "skew")}
    return {name: getattr(leaf, name) for name in (*STATE, "width", "height")} | attributes
