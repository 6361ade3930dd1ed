"""Helpers that predict scenes which a test builds directly, with no perception."""

from dataclasses import replace

import numpy as np

from helpers.pictures import shape
from vividnet_ros import Observation
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import PhysicsModel, Statement
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.motion.actions import Actions

PREDICTOR = Predictor()


def predictor_with(**values):
    """Returns a predictor for which these properties of the world have been stated."""
    return Predictor(PhysicsModel(statements=(Statement(values),)), PREDICTOR.network)


def four_walls(width=400, height=300):
    """Returns four static walls that enclose a rectangle about the origin."""
    sides = [(0, way * height / 2, width + 16, 16) for way in (-1, 1)]
    return [
        shape("square", *side, static=1) for side in sides + [(way * width / 2, 0, 16, height - 16) for way in (-1, 1)]
    ]


def roll_out(items, seconds=1.0, step=0.1, predictor=PREDICTOR, unit="px", forces=(), drives=(), actions=None, **rest):
    """Predicts a scene of these items, whose tracks are numbered from 1, and returns the trajectory."""
    scene = Observation(tuple(replace(item, track=i + 1) for i, item in enumerate(items)), unit=unit)
    return predictor.roll_out(
        Belief(scene), output_times(seconds, step), (actions or Actions()).including([*forces, *drives]), **rest
    )


def future(*arguments, **named):
    """Returns the predicted observations of `roll_out`, which takes the same arguments."""
    return roll_out(*arguments, **named).observations()


def momentum_and_energy(scene, gravity=0.0):
    """Returns the scene's total momentum (a complex number) and energy, with gravity along +y."""
    bodies = PredictionScene(Belief(scene), PhysicsModel()).body_batch.world.bodies
    mass, velocity = np.exp(bodies["traits"][:, Trait.MASS]) * bodies["turns"], bodies["velocity"]
    turning = mass * np.exp(bodies["traits"][:, Trait.INERTIA]) @ bodies["spin"] ** 2
    return mass @ velocity, (mass @ np.abs(velocity) ** 2 + turning) / 2 - gravity * mass @ bodies["position"].imag
