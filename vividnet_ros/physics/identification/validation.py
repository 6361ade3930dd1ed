"""Tries a model on watched motion: predicts from moments in clips, and compares with what came next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.belief import PAST_FRAMES, estimates
from vividnet_ros.physics.estimation.motion_windows import ClipSpan
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.planar.world import side_by_side
from vividnet_ros.physics.prediction import ensemble
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.motion.trajectory import REGION
from vividnet_ros.scene.planar.polygons import Array

_FRAMES_AHEAD = np.array([3, 8, 15, 30])
_LEAST_OUTCOMES = 30
# A model does a little better on what it has studied, so a region must hold this much of that to hold 90% elsewhere.
_HELD = 0.92


class Moment(NamedTuple):
    clip: Clip
    frame: int

    def ahead(self) -> Array:
        """The frames that a prediction from here is checked at. Those past the end repeat the last."""
        return np.minimum(self.frame + _FRAMES_AHEAD, len(self.clip.times) - 1)


class Outcomes(NamedTuple):
    """(moving objects, frames ahead), with NaN where an object was not measured then."""

    seconds: Array
    errors: Array
    noise: Array
    sigmas: Array


def moments_in(clips: Sequence[Clip], stride: int) -> list[Moment]:
    return [
        Moment(clip, frame)
        for clip in clips
        for frame in range(PAST_FRAMES - 1, len(clip.times) - _FRAMES_AHEAD[1], stride)
        if clip.measured[frame].any()
    ]


def outcomes(network: InteractionNetwork, model: PhysicsModel, moments: Sequence[Moment], uncertain: bool) -> Outcomes:
    spans = [ClipSpan(clip.frames(frame + 1 - PAST_FRAMES, frame + 1), model) for clip, frame in moments]
    believed = [estimate.belief() for estimate in estimates(network, spans)]
    casts = [PredictionScene(belief, model, parts=True) for belief in believed]
    draws = [ensemble.draws_for(prediction_scene.assembly) * uncertain for prediction_scene in casts]
    worlds = [
        ensemble.ensemble(c.assembly, c.body_batch, b.doubts, n) for c, b, n in zip(casts, believed, draws, strict=True)
    ]
    seconds = np.array([moment.clip.times[moment.ahead()] - moment.clip.times[moment.frame] for moment in moments])
    states = simulate(network, side_by_side(worlds), seconds.repeat([world.scenes for world in worlds], axis=0)).states
    pieces, rows = np.split(states, np.cumsum([len(world.bodies) for world in worlds])[:-1]), []
    for moment, prediction_scene, world, piece, times in zip(moments, casts, worlds, pieces, seconds, strict=True):
        clip, ahead = moment.clip, moment.ahead()
        listed = prediction_scene.listed(piece.reshape(world.scenes, -1, len(ahead), 6).swapaxes(1, 2))
        sigmas = (
            ensemble.sigmas(listed, prediction_scene.centres, times)[..., 0] if uncertain else listed[0, ..., 0] * 0
        )
        columns = {leaf.track: column for column, leaf in enumerate(clip.leaves)}
        for index, item in enumerate(prediction_scene.items):
            if (
                not item.parts
                and clip.measured[moment.frame - PAST_FRAMES + 1 : moment.frame + 1, columns[item.track]].all()
            ):
                column, place = columns[item.track], listed[0, :, index, 0] + 1j * listed[0, :, index, 1]
                truth, noise = clip.centres[ahead, column], clip.noise[ahead, column]
                fresh = np.isfinite(noise) & (np.diff(ahead, prepend=0) > 0)
                if (
                    np.nan_to_num(np.maximum(np.abs(truth - item.centre), np.abs(place - item.centre))).max()
                    > 0.1 * item.size
                ):
                    rows.append((times, np.where(fresh, np.abs(place - truth), np.nan), noise, sigmas[:, index]))
    return Outcomes(*np.array(rows).reshape(-1, 4, len(_FRAMES_AHEAD)).swapaxes(0, 1))


def calibration(found: Outcomes) -> tuple[tuple[float, float], ...]:
    """For some times ahead, the factor on the sigmas at which the 90% region held enough of the truths."""
    factors = []
    for seconds, errors, _, sigmas in zip(*(column.T for column in found), strict=True):
        if (known := np.isfinite(errors) & (sigmas > 0)).sum() >= _LEAST_OUTCOMES:
            ratios = errors[known] / (REGION * sigmas[known])
            factors.append((float(np.median(seconds[known])), float(np.quantile(ratios, _HELD))))
    return tuple(sorted(factors))
