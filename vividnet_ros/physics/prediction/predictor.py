"""Predicts a scene's future (7.2) for each of a planner's candidate actions, and refuses what it cannot."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import DENSITY, PhysicsModel
from vividnet_ros.physics.planar.hull import TOLERANCE
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import ContactEvents, Outcome, simulate
from vividnet_ros.physics.planar.stepping import TimeStep
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.physics.prediction import ensemble
from vividnet_ros.physics.prediction.actions import apply_actions, check_actions
from vividnet_ros.physics.prediction.output_times import check_length
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.physics.prediction.stop_condition import StopCondition
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import SIGMAS, STATE, ContactList, Trajectory, at_state
from vividnet_ros.scene.planar.polygons import Array

MOST_LISTED_INSTANCES, MOST_LISTED_STATES, MOST_PAIRS = 200_000, 7_000_000, 10_000_000
MOST_PRIMITIVES = 500
LONGEST_RUN_S = 15.0
# Two bodies that touch again within this time have not parted.
_ONE_CONTACT_S = 0.05


def check_scene(start: Observation) -> None:
    if start.unit not in DENSITY:
        raise names.unknown("unit", start.unit, DENSITY)
    _within(len(start.leaves()), MOST_PRIMITIVES, "primitives")
    for item in start.walk():
        check_instance(item)


def _within(count: int, limit: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise VividNetError(f"{count} {what} are over the limit of {limit} for a prediction{advice}", Status.OVER_LIMIT)


class Predictor:
    """`model` may be replaced between predictions."""

    def __init__(self, model: PhysicsModel | None = None, network: InteractionNetwork | None = None) -> None:
        self.model, self.network = model or PhysicsModel(), network or InteractionNetwork()

    @deadline.within(LONGEST_RUN_S, "computing the prediction")
    def roll_out(
        self,
        belief: Belief,
        offsets_ns: Sequence[int],
        actions: Actions | None = None,
        until: Callable[[Observation], bool] | None = None,
        uncertain: bool = False,
    ) -> Trajectory:
        """The states at these times after the start, ending early at the instant when `until` first holds."""
        start, actions = belief.scene, actions or Actions()
        if offsets_ns[0] < 0 or sorted(offsets_ns) != list(offsets_ns):
            raise VividNetError("the stamps to predict must be in order, and none may be before the starting scene's")
        check_length(offsets_ns[-1] / NANOSECONDS, len(offsets_ns))
        check_scene(start)
        check_actions(actions, start)
        _within(
            len(offsets_ns) * len(list(start.walk())), MOST_LISTED_INSTANCES, "listed instances", ". Use a longer step"
        )
        if until and actions.count > 1:
            raise VividNetError("UNTIL ends one prediction, not a batch. A batch lists each candidate's contacts")
        offsets = np.array(offsets_ns, np.int64)
        if not start.objects:
            offsets = offsets[:1] * 0 if until and until(start) else offsets
            shape = (actions.count, len(offsets), 0, len(STATE) + uncertain * len(SIGMAS))
            return Trajectory(start, start.stamp_ns + offsets, np.zeros(shape))
        prediction_scene = PredictionScene(belief, self.model)
        draws = ensemble.draws_for(prediction_scene.assembly) if uncertain else 0
        copies, one = actions.count * (1 + 2 * draws), prediction_scene.body_batch.world
        _within(copies * len(one.bodies) * len(offsets), MOST_LISTED_STATES, "listed states", ". Use a longer step")
        _within(copies * len(one.links), MOST_PAIRS, "pairs of outlines", ". Give fewer candidates")

        def run(world: World, stop: Callable[[TimeStep], bool] = lambda _: False) -> Outcome:
            def watched(stride: TimeStep) -> bool:
                deadline.left()
                return stop(stride)

            world = world.take(np.tile(np.arange(world.scenes), actions.count))
            apply_actions(world, prediction_scene.assembly, actions)
            times = np.broadcast_to(offsets / NANOSECONDS, (world.scenes, len(offsets)))
            states, meetings = simulate(self.network, world, times, watched)
            return Outcome(states.reshape(actions.count, -1, len(one.bodies), len(offsets), 6).swapaxes(2, 3), meetings)

        ending = None
        if until:
            watch = _watch(prediction_scene, until, offsets)
            ending = run(one, watch)
            if watch.found:
                end_ns = round(watch.found[0] * NANOSECONDS)
                offsets = np.append(offsets[offsets < end_ns], end_ns)
                ending = Outcome(ending.states[:, :, : len(offsets)], ending.meetings)
                ending.states[0, 0, -1] = watch.found[1]
        varied = (
            run(ensemble.ensemble(prediction_scene.assembly, prediction_scene.body_batch, belief.doubts, draws))
            if draws
            else ending or run(one)
        )
        plain = ending or varied
        states = prediction_scene.listed(plain.states[:, 0])
        if draws:
            seconds = offsets / NANOSECONDS
            doubt = ensemble.sigmas(prediction_scene.listed(varied.states), prediction_scene.centres, seconds)
            doubt = ensemble.calibrated(doubt, seconds, prediction_scene.assembly.model, prediction_scene.items)
            states = np.concatenate((states, doubt), axis=-1)
        contacts = _contacts(
            plain.meetings, prediction_scene.tracks, plain.states.shape[1], start.stamp_ns, int(offsets[-1])
        )
        return Trajectory(start, start.stamp_ns + offsets, states, prediction_scene.parts, contacts)


def _watch(prediction_scene: PredictionScene, until: Callable[[Observation], bool], offsets_ns: Array) -> StopCondition:
    start, bodies = prediction_scene.assembly.scene, prediction_scene.body_batch.world.bodies

    def holds(seconds: float, states: Array) -> bool:
        return until(
            at_state(
                start,
                start.stamp_ns + round(seconds * NANOSECONDS),
                prediction_scene.listed(states),
                prediction_scene.parts,
            )
        )

    margin = max(bodies.traits[:, Trait.MARGIN].max(), 0)
    return StopCondition(
        holds, offsets_ns / NANOSECONDS, 2 * (margin + TOLERANCE * prediction_scene.assembly.sizes.max())
    )


def _contacts(meetings: ContactEvents, tracks: Array, copies: int, start_ns: int, end_ns: int) -> ContactList:
    """Those of each candidate's first copy, with a run of touches between two bodies listed once."""
    meetings = replace(
        meetings,
        sender=np.minimum(meetings.sender, meetings.receiver),
        receiver=np.maximum(meetings.sender, meetings.receiver),
    )
    wanted = (meetings.sender // len(tracks) % copies == 0) & (meetings.time <= end_ns / NANOSECONDS + 1e-3)
    meetings = meetings.take(wanted)
    meetings = meetings.take(np.lexsort((meetings.time, meetings.receiver, meetings.sender)))
    again = (np.diff(meetings.sender, prepend=-1) == 0) & (np.diff(meetings.receiver, prepend=-1) == 0)
    meetings = meetings.take(~again | (np.diff(meetings.time, prepend=0) > _ONE_CONTACT_S))
    meetings = meetings.take(np.lexsort((meetings.time, meetings.sender // len(tracks))))
    return ContactList(
        meetings.sender // (len(tracks) * copies),
        start_ns + np.rint(meetings.time * NANOSECONDS).astype(np.int64).clip(0, end_ns),
        tracks[np.stack((meetings.sender, meetings.receiver), axis=1) % len(tracks)],
        meetings.point,
        meetings.speed,
    )
