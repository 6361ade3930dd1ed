"""The interface between the predictor and a physics engine."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import Trajectory
from vividnet_ros.scene.planar.polygons import Array

# A test that ends a prediction. It takes a trajectory of one candidate, and returns a mask of the steps that pass.
StopTest: TypeAlias = Callable[[Trajectory], Array]


class Simulator(Protocol):
    """Takes bodies, laws and a batch of actions, and gives trajectories and contacts."""

    def roll_out(
        self,
        belief: Belief,
        model: PhysicsModel,
        actions: Actions,
        offsets_ns: Array,
        until: StopTest | None,
        uncertain: bool,
    ) -> Trajectory:
        """Returns each candidate's states at these ascending times after the start, and its contacts.

        The predictor has checked the arguments: the scene has an object, and with `until` there is one candidate. The
        trajectory then ends at the instant when `until` first holds. With `uncertain`, each state also has its standard
        deviations. A simulator calls `deadline.left()` as it runs, and refuses a batch that is too large for it.
        """
        ...


def check_limit(count: int, limit: int, what: str, advice: str = "") -> None:
    """Refuses a prediction that has more than `limit` of something."""
    if count > limit:
        raise VividNetError(f"{count} {what} are over the limit of {limit} for a prediction{advice}", Status.OVER_LIMIT)
