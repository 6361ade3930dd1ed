"""Checks a request for a prediction (7.2) against the stated limits, and hands it to the simulator for its scene."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import DENSITY, PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.prediction.actions import check_actions
from vividnet_ros.physics.prediction.output_times import check_length
from vividnet_ros.physics.prediction.planar_simulator import PlanarSimulator
from vividnet_ros.physics.prediction.simulator import Simulator, StopTest, check_limit
from vividnet_ros.physics.spatial.extra import require_mujoco
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.model import NANOSECONDS, Observation, has_solids
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import SIGMAS, STATE, Trajectory

# The limit on steps times instances. Each may become a Python object and a part of a reply, which takes time.
MAX_LISTED_INSTANCES = 200_000
# The limit on a scene's primitives. The pairs that may touch grow with its square.
MAX_PRIMITIVES = 500
# One prediction may compute for this many seconds, so that a node is not held for long by one caller.
MAX_RUN_S = 15.0


def check_scene(start: Observation) -> None:
    """Refuses a scene that cannot be predicted from: an unknown unit, too many primitives, or a bad instance."""
    if start.unit not in DENSITY:
        raise names.unknown_name_error("unit", start.unit, DENSITY)
    check_limit(len(start.leaves()), MAX_PRIMITIVES, "primitives")
    for item in start.walk():
        check_instance(item)


class Predictor:
    """Predicts a scene's future for each of a planner's candidate actions. `model` may be replaced between calls."""

    def __init__(
        self,
        model: PhysicsModel | None = None,
        network: InteractionNetwork | None = None,
        simulator: Simulator | None = None,
    ) -> None:
        self.model, self.network = model or PhysicsModel(), network or InteractionNetwork()
        self._planar: Simulator = simulator or PlanarSimulator(self.network)

    @deadline.within(MAX_RUN_S, "computing the prediction")
    def roll_out(
        self,
        belief: Belief,
        offsets_ns: Sequence[int],
        actions: Actions | None = None,
        until: StopTest | None = None,
        uncertain: bool = False,
    ) -> Trajectory:
        """Returns the states at these times after the start, ending early at the instant when `until` first holds."""
        start, actions = belief.scene, actions or Actions()
        if offsets_ns[0] < 0 or sorted(offsets_ns) != list(offsets_ns):
            raise VividNetError("the stamps to predict must be in order, and none may be before the starting scene's")
        check_length(offsets_ns[-1] / NANOSECONDS, len(offsets_ns))
        check_scene(start)
        check_actions(actions, start)
        listed = len(offsets_ns) * len(list(start.walk()))
        check_limit(listed, MAX_LISTED_INSTANCES, "listed instances", ". Use a longer step")
        if until and actions.count > 1:
            raise VividNetError("UNTIL ends one prediction, not a batch. A batch lists each candidate's contacts")
        offsets = np.array(offsets_ns, np.int64)
        if not start.objects:
            if until and until(Trajectory(start, np.array([start.stamp_ns]), np.zeros((1, 1, 0, len(STATE)))))[0]:
                offsets = offsets[:1] * 0
            shape = (actions.count, len(offsets), 0, len(STATE) + uncertain * len(SIGMAS))
            return Trajectory(start, start.stamp_ns + offsets, np.zeros(shape))
        simulator = self._spatial if has_solids(start) else self._planar
        return simulator.roll_out(belief, self.model, actions, offsets, until, uncertain)

    @cached_property
    def _spatial(self) -> Simulator:
        with deadline.paused():
            require_mujoco()
            from vividnet_ros.physics.prediction.mujoco_simulator import MujocoSimulator

        return MujocoSimulator()
