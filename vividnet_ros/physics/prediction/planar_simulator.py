"""The `Simulator` for bodies in a plane. It runs the interaction network of `physics/planar`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.hull import TOLERANCE
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import ContactEvents, Outcome, simulate
from vividnet_ros.physics.planar.stepping import TimeStep
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.physics.prediction import ensemble
from vividnet_ros.physics.prediction.actions import apply_actions
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.physics.prediction.simulator import check_limit
from vividnet_ros.physics.prediction.stop_condition import StopCondition
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import ContactList, Trajectory, at_state
from vividnet_ros.scene.planar.polygons import Array

# The limit on the states of all copies of the scene. Each is six doubles, so they take 340 MB.
MAX_LISTED_STATES = 7_000_000
# The limit on the pairs of outline pieces in all copies, each of which is a row in the engine's tables.
MAX_PAIRS = 10_000_000
# Two bodies that touch again within this many seconds have not parted, so that a rattle is listed as one contact.
_ONE_CONTACT_S = 0.05


class PlanarSimulator:
    """Rolls out one copy of the scene for each candidate, and for uncertainty an ensemble of varied copies of that."""

    def __init__(self, network: InteractionNetwork) -> None:
        self._network = network

    def roll_out(
        self,
        belief: Belief,
        model: PhysicsModel,
        actions: Actions,
        offsets_ns: Array,
        until: Callable[[Observation], bool] | None,
        uncertain: bool,
    ) -> Trajectory:
        """See `Simulator.roll_out`."""
        start, scene = belief.scene, PredictionScene(belief, model)
        draws = ensemble.draws_for(scene.assembly) if uncertain else 0
        copies, world = actions.count * (1 + 2 * draws), scene.body_batch.world
        listed = copies * len(world.bodies) * len(offsets_ns)
        check_limit(listed, MAX_LISTED_STATES, "listed states", ". Use a longer step")
        check_limit(copies * len(world.piece_pairs), MAX_PAIRS, "pairs of outlines", ". Give fewer candidates")

        stopped = None
        if until:
            stopped, offsets_ns = self._run_until(scene, actions, offsets_ns, until)
        if draws:
            varied_world = ensemble.ensemble(scene.assembly, scene.body_batch, belief.state_errors, draws)
            varied = self._run(scene, varied_world, actions, offsets_ns)
        else:
            varied = stopped or self._run(scene, world, actions, offsets_ns)
        # The first copy of an ensemble is the scene as it is believed to be.
        nominal = stopped or varied
        states = scene.item_states(nominal.states[:, 0])
        if draws:
            seconds = offsets_ns / NANOSECONDS
            sigmas = ensemble.sigmas(scene.item_states(varied.states), scene.centres, seconds)
            sigmas = ensemble.calibrated(sigmas, seconds, scene.assembly.model, scene.items)
            states = np.concatenate((states, sigmas), axis=-1)
        end_ns = int(offsets_ns[-1])
        contacts = _contacts(nominal.contact_events, scene.tracks, nominal.states.shape[1], start.stamp_ns, end_ns)
        return Trajectory(start, start.stamp_ns + offsets_ns, states, scene.parts, contacts)

    def _run(
        self,
        scene: PredictionScene,
        world: World,
        actions: Actions,
        offsets_ns: Array,
        stop: Callable[[TimeStep], bool] = lambda _: False,
    ) -> Outcome:
        """Simulates the world's copies once for each candidate. States are (candidates, copies, T, bodies, STATE)."""

        def stop_in_time(step: TimeStep) -> bool:
            deadline.left()
            return stop(step)

        world = world.take(np.tile(np.arange(world.scenes), actions.count))
        apply_actions(world, scene.assembly, actions)
        times = np.broadcast_to(offsets_ns / NANOSECONDS, (world.scenes, len(offsets_ns)))
        states, events = simulate(self._network, world, times, stop_in_time)
        return Outcome(states.reshape(actions.count, -1, len(scene.tracks), len(offsets_ns), 6).swapaxes(2, 3), events)

    def _run_until(
        self, scene: PredictionScene, actions: Actions, offsets_ns: Array, until: Callable[[Observation], bool]
    ) -> tuple[Outcome, Array]:
        """Simulates until the test holds. Also returns the listed times, which then end at that instant."""
        start, world = scene.assembly.scene, scene.body_batch.world

        def holds(seconds: float, states: Array) -> bool:
            stamp_ns = start.stamp_ns + round(seconds * NANOSECONDS)
            return until(at_state(start, stamp_ns, scene.item_states(states), scene.parts))

        margin = max(world.bodies.traits[:, Trait.MARGIN].max(), 0)
        condition = StopCondition(
            holds, offsets_ns / NANOSECONDS, 2 * (margin + TOLERANCE * scene.assembly.sizes.max())
        )
        outcome = self._run(scene, world, actions, offsets_ns, condition)
        if not condition.found:
            return outcome, offsets_ns
        end_s, end_states = condition.found
        end_ns = round(end_s * NANOSECONDS)
        offsets_ns = np.append(offsets_ns[offsets_ns < end_ns], end_ns)
        states = outcome.states[:, :, : len(offsets_ns)]
        states[0, 0, -1] = end_states
        return Outcome(states, outcome.contact_events), offsets_ns


def _contacts(events: ContactEvents, tracks: Array, copies: int, start_ns: int, end_ns: int) -> ContactList:
    """Lists the contacts of each candidate's first copy. A quick run of touches between two bodies is listed once."""
    events = replace(
        events, sender=np.minimum(events.sender, events.receiver), receiver=np.maximum(events.sender, events.receiver)
    )
    wanted = (events.sender // len(tracks) % copies == 0) & (events.time <= end_ns / NANOSECONDS + 1e-3)
    events = events.take(wanted)
    events = events.take(np.lexsort((events.time, events.receiver, events.sender)))
    again = (np.diff(events.sender, prepend=-1) == 0) & (np.diff(events.receiver, prepend=-1) == 0)
    events = events.take(~again | (np.diff(events.time, prepend=0) > _ONE_CONTACT_S))
    events = events.take(np.lexsort((events.time, events.sender // len(tracks))))
    return ContactList(
        events.sender // (len(tracks) * copies),
        start_ns + np.rint(events.time * NANOSECONDS).astype(np.int64).clip(0, end_ns),
        tracks[np.stack((events.sender, events.receiver), axis=1) % len(tracks)],
        events.point,
        events.speed,
    )
