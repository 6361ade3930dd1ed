"""Helpers that learn physics models of the benchmark's worlds from noisy tracks, with no pictures."""

from functools import cache

import numpy as np
from support.worlds import WORLDS, played, tracked

from helpers.predictions import PREDICTOR
from vividnet_ros.memory.store import Store
from vividnet_ros.physics.estimation.state_estimator import StateEstimator
from vividnet_ros.physics.identification.learner import learn
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.model.property_report import properties
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.motion.clip import Clip


def episodes(world, count, frames=60, seed=0, noise=0.05, **rest):
    """Simulates `count` episodes of a world, and returns each as a list of noisy observations."""
    rng = np.random.default_rng(seed)
    return [tracked(rng, played(*world(rng), frames, **rest), episode, noise) for episode in range(1, count + 1)]


def record_episodes(state, watched):
    """Records the episodes in the memory of the state folder, and returns the open store."""
    state.mkdir(exist_ok=True)
    store = Store(state)
    for frame in (frame for frames in watched for frame in frames):
        store.record(frame)
    return store


def learn_world(world, count=8, model=None, **rest):
    """Learns from `count` simulated episodes of a world. Returns the model and the report of the study."""
    clips = [Clip.of(frames) for frames in episodes(world, count, **rest)]
    return learn(model or PhysicsModel(), clips, PREDICTOR.network)


@cache
def learnt(name):
    """Returns the model learnt from the named world, which is computed once in each process."""
    # Laws without a name take more evidence.
    return learn_world(WORLDS[name], 24 if name == "felt" else 8)[0]


def properties_of(model, words):
    """Returns the properties, by name, of the first subject whose description contains `words`."""
    found = properties(model, {})
    subject = next(entry.subject for entry in found if words in entry.description)
    return {entry.name: entry for entry in found if entry.subject == subject}


def prediction_error(model, world, count=6):
    """Returns the median position error of moving objects, one second ahead, on unseen episodes."""
    predictor, estimator, errors = Predictor(model, PREDICTOR.network), StateEstimator(PREDICTOR.network), []
    for frames in episodes(world, count, 40, seed=99):
        end = predictor.roll_out(estimator(model, frames[9], frames[:10]), output_times(1, 1)).observations()[-1]
        for before, real, predicted in zip(frames[9].objects, frames[-1].objects, end.objects, strict=True):
            errors += [abs(predicted.centre - real.centre)] * (abs(real.centre - before.centre) > 1)
    return np.median(errors)
