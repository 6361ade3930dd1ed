"""Learns a new physics model from clips, and adopts it only if it predicts held-out clips better than the old one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.memory.clips import CLIP_FRAMES
from vividnet_ros.physics.identification import validation
from vividnet_ros.physics.identification.model_fitting import MIN_IMPROVEMENT, FrameRange, fit_model
from vividnet_ros.physics.identification.rolling_laws import table_laws
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model.cushion_defaults import POOL_DEFAULTS_NOTICE, has_cushions, model_for
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.spatial.extra import require_mujoco
from vividnet_ros.scene.model import METRES, has_solids
from vividnet_ros.scene.motion.clip import Clip

# One clip in this many is held out for testing. Holding out more would leave less to learn from.
_HELD_OUT_EVERY = 5
# The maximum number of moments from which test predictions are made. More give a steadier error, but take longer.
_MAX_MOMENTS = 90
# Scenes with more primitives than this get fewer test moments in proportion, so that a test takes about as long.
_CROWD_SIZE = 12
# On a table with cushions, laws for each kind are tried from this many frames of motion on. Fewer would overfit.
_FRAMES_FOR_KINDS = 900


def learn(
    model: PhysicsModel, clips: Sequence[Clip], network: InteractionNetwork | None = None
) -> tuple[PhysicsModel, Study]:
    """Learns from the clips, and returns the model to use and a report. `model` is kept unless a new one is better."""
    network = network or InteractionNetwork()
    unit = clips[-1].scene.unit if clips else model.unit
    clips = [clip for clip in clips if clip.scene.unit == unit and clip.leaves]
    is_spatial = bool(clips and has_solids(clips[-1].scene))
    clips = [clip for clip in clips if has_solids(clip.scene) == is_spatial]
    if is_spatial:
        return _learn_solids(model, clips)
    if not (walled := [clip for clip in clips if has_cushions(clip.scene)]):
        return _learn_kinds(network, model, clips)
    model, study = _learn_table(network, model, walled)
    if study.frames < _FRAMES_FOR_KINDS:
        return model, study
    better, further = _learn_kinds(network, model, clips)
    return (better, further) if further.adopted else (model, study)


def _learn_table(network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, Study]:
    """Measures one set of values for a table with cushions, and adopts it if it predicts well enough.

    The prior keeps these few values near the usual ones, so they are tested on all the motion and none is held out.
    """
    (new, rolls, bounces), frames = table_laws(clips), sum(len(clip.times) for clip in clips)
    old, tests = model.in_unit(METRES), _subsample(validation.moments_in(clips, 6), _MAX_MOMENTS)
    assumed = "" if old.has_learnt else f". {POOL_DEFAULTS_NOTICE}"
    if not (tests and (rolls or bounces)):
        return model, Study(model.revision, frames, f"no disc has been seen to roll freely or to bounce{assumed}")
    new = replace(new, statements=old.statements)
    before, after = (_error(validation.outcomes(network, tested, tests, uncertain=False)) for tested in (old, new))
    seen = f"{rolls} roll{'s' * (rolls != 1)} and {bounces} bounce{'s' * (bounces != 1)}"
    # A measured table is preferred to an assumed one that does no better.
    if not after < before * (1 + MIN_IMPROVEMENT if assumed else 1 - MIN_IMPROVEMENT):
        message = f"the laws that {seen} show predict no better{assumed}"
        return model, Study(model.revision, frames, message, False, before, after)
    new = replace(new, revision=model.revision + 1, calibration=_calibration(network, new, clips, ()))
    lacking = [name for name, count in (("rolling resistance", rolls), ("cushions", bounces)) if not count]
    message = f"the table's laws were measured from {seen}" + "".join(
        f". That is too little for the {name}, so a usual table's values stand in" for name in lacking
    )
    return new, Study(new.revision, frames, message, True, before, after)


def _learn_kinds(network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, Study]:
    """Learns laws for each kind from most clips, and adopts them if they predict the held-out clips better."""
    training, held_out = _split(clips, [clip for clip in clips if validation.moments_in([clip], CLIP_FRAMES)])
    tests = _subsample(validation.moments_in(held_out, 6), _MAX_MOMENTS // 2)
    frames = sum(len(clip.times) for clip in clips)
    if not (training and tests):
        return model, _too_little(model, frames)
    old = model_for(clips[-1].scene, model)

    def error_of(tested: PhysicsModel) -> float:
        return _error(validation.outcomes(network, tested, tests, uncertain=False))

    before, (new, after, pushed) = error_of(old), fit_model(network, old, training, error_of)
    new, study = _better_of(model, new, frames, before, after)
    if study.adopted:
        new = replace(new, calibration=_calibration(network, new, clips, pushed) or old.calibration)
    return new, study


def _learn_solids(model: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, Study]:
    """Learns each kind of solid's material from most clips, and adopts them if they predict the others better."""
    require_mujoco()
    from vividnet_ros.physics.identification import solid_fitting
    from vividnet_ros.physics.identification.solid_windows import SolidClip

    old, frames = model.in_unit(METRES), sum(len(clip.times) for clip in clips)
    new = solid_fitting.with_kinds(old, clips)
    training, held_out = _split(clips, [clip for clip in clips if SolidClip(clip, new).windows()])
    if not (training and (before := solid_fitting.held_out_error(old, held_out, new))):
        return model, _too_little(model, frames)
    new = solid_fitting.with_materials(new, training)
    return _better_of(model, new, frames, before, solid_fitting.held_out_error(new, held_out, new))


def _too_little(model: PhysicsModel, frames: int) -> Study:
    message = "too little motion has been watched to learn from and to test on"
    return Study(
        model.revision, frames, message + ". Until there is more, predictions use defaults" * (not model.has_learnt)
    )


def _better_of(
    old: PhysicsModel, new: PhysicsModel, frames: int, before: float, after: float
) -> tuple[PhysicsModel, Study]:
    """Chooses between two models by their errors on held-out motion. An error of 0 means that nothing was tested."""
    if not 0 < after < (1 - MIN_IMPROVEMENT) * before:
        return old, Study(
            old.revision, frames, "the new model predicts held-out motion no better", False, before, after
        )
    new = replace(new, revision=old.revision + 1)
    return new, Study(new.revision, frames, "the new model predicts held-out motion better", True, before, after)


def _split(clips: Sequence[Clip], testable: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Splits the clips into those to learn from and those of the `testable` ones to test on.

    Whether a clip is held out follows from its place in memory, so that no earlier model has learnt from it.
    """
    held = [c for c in testable if ((c.scene.episode or 0) + c.scene.sequence // CLIP_FRAMES) % _HELD_OUT_EVERY == 0]
    held = held if 0 < len(held) < len(testable) else testable[-1:]
    training = [clip for clip in clips if not any(clip is other for other in held)]
    if held and not training:
        middle = 2 * len(held[0].times) // 3
        return [held[0].frames(0, middle)], [held[0].frames(middle, CLIP_FRAMES)]
    return training, held


def _error(found: validation.Outcomes) -> float:
    """Returns the geometric mean of the errors plus noise, which a few predictions that a hand upset cannot sway."""
    known = np.isfinite(found.errors)
    return float(np.exp(np.log(found.errors[known] + found.noise[known]).mean())) if known.any() else 0.0


def _subsample(moments: Sequence[validation.Moment], limit: int) -> list[validation.Moment]:
    """Returns at most `limit` evenly spread moments, and fewer if the scenes are crowded."""
    crowd = float(np.mean([len(moment.clip.leaves) for moment in moments] or [1]))
    limit = max(3, int(limit * min(1, _CROWD_SIZE / crowd)))
    return [
        moments[index] for index in np.unique(np.linspace(0, len(moments) - 1, min(limit, len(moments)), dtype=int))
    ]


def _calibration(
    network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip], pushed: Sequence[FrameRange]
) -> tuple[tuple[float, float], ...]:
    """Calibrates the model's uncertainty on the moments whose predictions overlap none of the `pushed` ranges."""
    undisturbed = [
        moment
        for moment in validation.moments_in(clips, 10)
        if not any(
            clip is moment.clip and first < moment.ahead()[-1] and moment.frame < end for clip, first, end in pushed
        )
    ]
    if not undisturbed:
        return ()
    return validation.calibration(
        validation.outcomes(network, model, _subsample(undisturbed, _MAX_MOMENTS), uncertain=True)
    )
