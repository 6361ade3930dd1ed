"""Tests a model on watched motion: predicts from moments in clips, and compares with what happened next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.belief import PAST_FRAMES, estimate_states
from vividnet_ros.physics.estimation.least_squares import MAX_STEPS
from vividnet_ros.physics.estimation.motion_windows import ClipSpan
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.planar.world import World, join_worlds
from vividnet_ros.physics.prediction import ensemble
from vividnet_ros.physics.prediction.actions import with_actions
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.motion.actions import Actions, Drive
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.planar.polygons import Array

# The horizons at which a prediction is checked, in frames. At 30 Hz they run from a tenth of a second to a second.
_FRAMES_AHEAD = np.array([3, 8, 15, 30])
# The minimum number of outcomes for calibrating one horizon. With fewer, one or two would decide the quantile.
_MIN_OUTCOMES = 30
# The share of the true positions that the calibrated 90% region must contain. It is above 0.9, since a model does a
# little better on the motion that it has studied than on new motion.
_TARGET_COVERAGE = 0.92


class Moment(NamedTuple):
    """A frame of a clip from which to predict."""

    clip: Clip
    frame: int

    def ahead(self) -> Array:
        """Returns the frames at which a prediction from here is checked. Those past the clip's end repeat its last."""
        return np.minimum(self.frame + _FRAMES_AHEAD, len(self.clip.times) - 1)


class Outcomes(NamedTuple):
    """How predictions turned out, as (moving primitives, horizons) arrays.

    They hold the time ahead, the distance from the truth, the measurement's noise, and the predicted standard
    deviation. An error is NaN where the primitive was not measured.
    """

    seconds: Array
    errors: Array
    noise: Array
    sigmas: Array


def moments_in(clips: Sequence[Clip], stride: int) -> list[Moment]:
    """Returns a moment every `stride` frames, wherever there are enough frames before it to fit and after to test."""
    return [
        Moment(clip, frame)
        for clip in clips
        for frame in range(PAST_FRAMES - 1, len(clip.times) - _FRAMES_AHEAD[1], stride)
        if clip.measured[frame].any()
    ]


def outcomes(network: InteractionNetwork, model: PhysicsModel, moments: Sequence[Moment], uncertain: bool) -> Outcomes:
    """Predicts from each moment and measures the errors. The `sigmas` are 0 unless `uncertain` is set."""
    spans = [ClipSpan(clip.frames(frame + 1 - PAST_FRAMES, frame + 1), model) for clip, frame in moments]
    beliefs = [estimate.belief() for estimate in estimate_states(network, spans)]
    prediction_scenes = [PredictionScene(belief, model, parts=True) for belief in beliefs]
    draws = [ensemble.draws_for(prediction_scene.assembly) * uncertain for prediction_scene in prediction_scenes]
    worlds = [
        _driven_as_seen(ensemble.ensemble(scene.assembly, scene.body_batch, belief.state_errors, count), scene, moment)
        for scene, belief, count, moment in zip(prediction_scenes, beliefs, draws, moments, strict=True)
    ]
    seconds = np.array([moment.clip.times[moment.ahead()] - moment.clip.times[moment.frame] for moment in moments])
    all_times = seconds.repeat([len(world.scenes) for world in worlds], axis=0)
    states = simulate(network, join_worlds(worlds), all_times, MAX_STEPS).states
    pieces, rows = np.split(states, np.cumsum([len(world.bodies) for world in worlds])[:-1]), []
    for moment, prediction_scene, world, piece, times in zip(
        moments, prediction_scenes, worlds, pieces, seconds, strict=True
    ):
        clip, ahead = moment.clip, moment.ahead()
        listed = prediction_scene.item_states(piece.reshape(len(world.scenes), -1, len(ahead), 6).swapaxes(1, 2))
        sigmas = (
            ensemble.sigmas(listed, prediction_scene.centres, times)[..., 0] if uncertain else listed[0, ..., 0] * 0
        )
        columns = {leaf.track: column for column, leaf in enumerate(clip.leaves)}
        for index, item in enumerate(prediction_scene.items):
            if (
                not item.parts
                and not prediction_scene.assembly.driven[prediction_scene.assembly.body_under(item)]
                and clip.measured[moment.frame - PAST_FRAMES + 1 : moment.frame + 1, columns[item.track]].all()
            ):
                column, place = columns[item.track], listed[0, :, index, 0] + 1j * listed[0, :, index, 1]
                truth, noise = clip.centres[ahead, column], clip.noise[ahead, column]
                # Count each measured frame once, and only for primitives that moved or were predicted to move.
                fresh = np.isfinite(noise) & (np.diff(ahead, prepend=0) > 0)
                if (
                    np.nan_to_num(np.maximum(np.abs(truth - item.centre), np.abs(place - item.centre))).max()
                    > 0.1 * item.size
                ):
                    rows.append((times, np.where(fresh, np.abs(place - truth), np.nan), noise, sigmas[:, index]))
    return Outcomes(*np.array(rows).reshape(-1, 4, len(_FRAMES_AHEAD)).swapaxes(0, 1))


def _driven_as_seen(world: World, scene: PredictionScene, moment: Moment) -> World:
    """Returns the world with its driven bodies moving as they did after the moment, which no law could predict."""
    clip, assembly, drives = moment.clip, scene.assembly, []
    for index in np.flatnonzero(assembly.driven):
        leaf = assembly.leaves[assembly.bodies[index].members[0]]
        column = [other.track for other in clip.leaves].index(leaf.track)
        frames = [frame for frame in range(moment.frame + 1, moment.ahead()[-1] + 1) if clip.measured[frame, column]]
        poses = [
            Pose(x, y, angle)
            for (x, y), angle in zip(clip.values[frames, column, :2], clip.angles[frames, column], strict=True)
        ]
        drives.append(Drive(leaf.track, tuple(zip(clip.times[frames] - clip.times[moment.frame], poses, strict=True))))
    return with_actions(world, assembly, Actions().including(drives)) if drives else world


def calibration(found: Outcomes) -> tuple[tuple[float, float], ...]:
    """Returns (seconds ahead, factor) pairs: the factor on the sigmas that makes the 90% region hold enough truths."""
    factors = []
    for seconds, errors, _, sigmas in zip(*(column.T for column in found), strict=True):
        if (known := np.isfinite(errors) & (sigmas > 0)).sum() >= _MIN_OUTCOMES:
            ratios = errors[known] / (SIGMAS_FOR_90_PERCENT * sigmas[known])
            factors.append((float(np.median(seconds[known])), float(np.quantile(ratios, _TARGET_COVERAGE))))
    return tuple(sorted(factors))
