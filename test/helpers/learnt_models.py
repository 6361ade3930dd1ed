"""What the physics learns of the benchmark's worlds from noisy tracks, with no pictures."""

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
    rng = np.random.default_rng(seed)
    return [tracked(rng, played(*world(rng), frames, **rest), episode, noise) for episode in range(1, count + 1)]


def remember(state, watched):
    state.mkdir(exist_ok=True)
    store = Store(state)
    for frame in (frame for frames in watched for frame in frames):
        store.record(frame)
    return store


def studied(world, count=8, model=None, **rest):
    clips = [Clip.of(frames) for frames in episodes(world, count, **rest)]
    return learn(model or PhysicsModel(), clips, PREDICTOR.network)


@cache
def learnt(name):
    return studied(WORLDS[name])[0]


def said(model, words):
    """The properties, by name, of the first subject whose description has these words."""
    found = properties(model, {})
    subject = next(own.subject for own in found if words in own.description)
    return {own.name: own for own in found if own.subject == subject}


def error(model, world, count=6):
    """The median distance from the truth of what moves, a second ahead, in episodes that it has not seen."""
    predictor, believe, errors = Predictor(model, PREDICTOR.network), StateEstimator(PREDICTOR.network), []
    for frames in episodes(world, count, 40, seed=99):
        end = predictor.roll_out(believe(model, frames[9], frames[:10]), output_times(1, 1)).observations()[-1]
        for before, real, guess in zip(frames[9].objects, frames[-1].objects, end.objects, strict=True):
            errors += [abs(guess.centre - real.centre)] * (abs(real.centre - before.centre) > 1)
    return np.median(errors)
