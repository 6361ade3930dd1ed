"""The `Simulator` for bodies in a plane. It runs the interaction network of `physics/planar`."""

from collections.abc import Callable

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.outlines import TOLERANCE
from vividnet_ros.physics.planar.simulation import Outcome, simulate
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.physics.prediction import ensemble
from vividnet_ros.physics.prediction.actions import with_actions
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.physics.prediction.pushes import fingers_for
from vividnet_ros.physics.prediction.simulator import StopTest, check_limit
from vividnet_ros.physics.prediction.stop_condition import StopCondition
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import ContactList, Trajectory
from vividnet_ros.scene.planar.polygons import Array

# The limit on the states of all copies of the scene. Each is six doubles, so they take 340 MB.
MAX_LISTED_STATES = 7_000_000
# The limit on the pairs of outline pieces in all copies. Each is looked at in every step, so more would take too long.
MAX_PAIRS = 10_000_000
# Two bodies that touch again within this many seconds have not parted, so that a rattle is listed as one contact.
_ONE_CONTACT_S = 0.05


class PlanarSimulator:
    """Rolls out one copy of the scene for each candidate, and for uncertainty an ensemble of varied copies of that."""

    def __init__(self, network: InteractionNetwork) -> None:
        self._network = network
        self._last: tuple[object, PredictionScene] | None = None

    def roll_out(
        self,
        belief: Belief,
        model: PhysicsModel,
        actions: Actions,
        offsets_ns: Array,
        until: StopTest | None,
        uncertain: bool,
    ) -> Trajectory:
        """See `Simulator.roll_out`."""
        start, scene = belief.scene, self._scene(belief, model, fingers_for(actions))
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

    def _scene(self, belief: Belief, model: PhysicsModel, fingers: int) -> PredictionScene:
        """Returns the belief's bodies. The last are kept, since a planner asks many times about one scene."""
        # The attributes are copied, since a caller may have changed them in place.
        attributes = [dict(item.attributes) for item in belief.scene.walk()]
        key, last = (model, fingers, belief.held, belief.scene, attributes), self._last
        if not last or last[0] != key:
            self._last = last = key, PredictionScene(belief, model, fingers=fingers)
        return last[1]

    def _run(
        self,
        scene: PredictionScene,
        world: World,
        actions: Actions,
        offsets_ns: Array,
        stop: Callable[[Array], bool] | None = None,
    ) -> Outcome:
        """Simulates the world's copies once for each candidate. States are (candidates, copies, T, bodies, STATE)."""
        copies, world = len(world.scenes), with_actions(world, scene.assembly, actions)
        world.scenes["lists_contacts"][::copies] = True
        outcome = simulate(self._network, world, offsets_ns / NANOSECONDS, stop=stop)
        if not np.isfinite(outcome.states[..., -1, :]).all():
            raise VividNetError(
                "the simulation became unstable: a speed or spin is too high for the joints", Status.FAILED
            )
        shape = (actions.count, copies, len(scene.tracks), len(offsets_ns), 6)
        return outcome._replace(states=outcome.states.reshape(shape).swapaxes(2, 3))

    def _run_until(
        self, scene: PredictionScene, actions: Actions, offsets_ns: Array, until: StopTest
    ) -> tuple[Outcome, Array]:
        """Simulates until the test holds. Also returns the listed times, which then end at that instant."""
        start, world = scene.assembly.scene, scene.body_batch.world

        def holds(seconds: Array, states: Array) -> Array:
            stamps_ns = start.stamp_ns + np.rint(seconds * NANOSECONDS).astype(np.int64)
            return until(Trajectory(start, stamps_ns, scene.item_states(states)[None], scene.parts))

        margin = max(world.bodies["traits"][:, Trait.MARGIN].max(), 0)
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
        return outcome._replace(states=states), offsets_ns


def _contacts(events: Array, tracks: Array, copies: int, start_ns: int, end_ns: int) -> ContactList:
    """Lists the contacts of each candidate's first copy. A quick run of touches between two bodies is listed once."""
    first, second = np.minimum(events["sender"], events["receiver"]), np.maximum(events["sender"], events["receiver"])
    pairs, times = (events["scene"] * len(tracks) + first) * len(tracks) + second, events["time"]
    order = np.lexsort((times, pairs))
    new = np.ones(len(order), bool)
    new[1:] = (np.diff(pairs[order]) != 0) | (np.diff(times[order]) > _ONE_CONTACT_S)
    kept = order[new & (times[order] <= end_ns / NANOSECONDS + 1e-3)]
    kept = kept[np.lexsort((times[kept], events["scene"][kept]))]
    return ContactList(
        events["scene"][kept] // copies,
        start_ns + np.rint(times[kept] * NANOSECONDS).astype(np.int64).clip(0, end_ns),
        tracks[np.column_stack((first[kept], second[kept]))],
        events["point"][kept],
        events["speed"][kept],
        np.zeros(len(kept)),
    )
