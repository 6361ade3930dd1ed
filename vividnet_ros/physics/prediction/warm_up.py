"""Loads the compiled physics before it is needed, so that no frame or request waits for that."""

from vividnet_ros.physics.estimation.belief import PAST_FRAMES
from vividnet_ros.physics.estimation.state_estimator import StateEstimator
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.model import NANOSECONDS, Instance, Observation
from vividnet_ros.scene.planar.shapes import CIRCLE


def warm_up(estimator: bool = True) -> None:
    """Predicts a rolling disc. With `estimator`, its state is first fitted and then filtered."""
    frames = [
        Observation((Instance(CIRCLE.symbol, CIRCLE.symbol_id, 1, x=frame, symmetry=0),), frame * NANOSECONDS // 30)
        for frame in range(PAST_FRAMES + 1)
    ]
    predictor, model = Predictor(), PhysicsModel()
    estimate = StateEstimator(predictor.network)
    for past in (frames[:-1], frames[1:]):
        predictor.roll_out(estimate(model, past[-1], past if estimator else ()), [NANOSECONDS])
