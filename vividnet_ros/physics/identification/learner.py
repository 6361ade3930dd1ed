"""Learns the laws from clips, and adopts them only if they predict held-out clips better."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from vividnet_ros.memory.clips import CLIP_FRAMES
from vividnet_ros.physics.estimation.motion_windows import ClipSpan, MotionWindow
from vividnet_ros.physics.identification import validation
from vividnet_ros.physics.identification.force_model import with_forces
from vividnet_ros.physics.identification.free_flight import FLOOR, LONGEST, flights_in
from vividnet_ros.physics.identification.joint_fitting import joints_in
from vividnet_ros.physics.identification.kind_clustering import kinds_in
from vividnet_ros.physics.identification.parameter_fitting import fitted
from vividnet_ros.physics.identification.rolling_laws import table_laws
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.identification.track_history import histories_in, with_evidence
from vividnet_ros.physics.model.cushion_defaults import ASSUMED, has_cushions, model_for
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.scene.model import METRES
from vividnet_ros.scene.motion.clip import Clip

_HELD_OUT_EVERY = 5
_LEAST_FLIGHTS = 10
# Frames in a window, frames from one to the next, and rounds of fitting. Short windows find the valley, and
# long ones its floor.
_PASSES = ((11, 9, 6), (22, 17, 5))
# The roll-outs of a round of fitting, counted in bodies, and the largest group that may take part.
_BUDGET, _LARGEST_GROUP = 70_000, 8
_MOST_MOMENTS, _UNCROWDED = 90, 12
# A flight whose errors are this many times the usual variance was pushed by something unseen.
_PUSHED = 40.0
# A new model must beat the old by this share, or chance would keep replacing it.
_BETTER = 0.02
# On a table with cushions, laws for each kind are tried from so many frames of motion on. Fewer would only overfit.
_FRAMES_FOR_KINDS = 900

# A stretch of a clip, as its first frame and its end.
Place: TypeAlias = tuple[Clip, int, int]


def learn(
    model: PhysicsModel, clips: Sequence[Clip], network: InteractionNetwork | None = None
) -> tuple[PhysicsModel, Study]:
    """The model to go on with, which is the one given unless a better was found."""
    network = network or InteractionNetwork()
    unit = clips[-1].scene.unit if clips else model.unit
    clips = [clip for clip in clips if clip.scene.unit == unit and clip.leaves]
    if not (walled := [clip for clip in clips if has_cushions(clip.scene)]):
        return _learn_kinds(network, model, clips)
    model, study = _learn_table(network, model, walled)
    if study.frames < _FRAMES_FOR_KINDS:
        return model, study
    better, further = _learn_kinds(network, model, clips)
    return (better, further) if further.adopted else (model, study)


def _learn_table(network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, Study]:
    """Its few numbers are held near the usual ones, so they are tried on all the motion, and none is held out."""
    (new, rolls, bounces), frames = table_laws(clips), sum(len(clip.times) for clip in clips)
    old, tests = model.in_unit(METRES), _some(validation.moments_in(clips, 6), _MOST_MOMENTS)
    assumed = "" if old.has_learnt else f". {ASSUMED}"
    if not (tests and (rolls or bounces)):
        return model, Study(model.revision, frames, f"no disc has been seen to roll freely or to bounce{assumed}")
    new = replace(new, statements=old.statements)
    before, after = (_error(validation.outcomes(network, one, tests, uncertain=False)) for one in (old, new))
    seen = f"{rolls} roll{'s' * (rolls != 1)} and {bounces} bounce{'s' * (bounces != 1)}"
    # A measured table is preferred to an assumed one that does no better.
    if not after < before * (1 + _BETTER if assumed else 1 - _BETTER):
        message = f"the laws that {seen} show predict no better{assumed}"
        return model, Study(model.revision, frames, message, False, before, after)
    new = replace(new, revision=model.revision + 1, calibration=_calibration(network, new, clips, ()))
    lacking = [name for name, count in (("rolling resistance", rolls), ("cushions", bounces)) if not count]
    message = f"the table's laws were measured from {seen}" + "".join(
        f". That is too little for the {name}, so a usual table's values stand in" for name in lacking
    )
    return new, Study(new.revision, frames, message, True, before, after)


def _learn_kinds(network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, Study]:
    lessons, held_out = _split(clips)
    tests, frames = (
        _some(validation.moments_in(held_out, 6), _MOST_MOMENTS // 2),
        sum(len(clip.times) for clip in clips),
    )
    if not (lessons and tests):
        message = "too little motion has been watched to learn from and to test on"
        if not model.has_learnt:
            message += ". Until there is more, predictions use defaults"
        return model, Study(model.revision, frames, message)
    old = model_for(clips[-1].scene, model)
    new, pushed = _studied(network, old, lessons)
    before, after = (_error(validation.outcomes(network, one, tests, uncertain=False)) for one in (old, new))
    if not after < (1 - _BETTER) * before:
        return model, Study(
            model.revision, frames, "the new model predicts held-out motion no better", False, before, after
        )
    calibration = _calibration(network, new, clips, pushed) or old.calibration
    new = replace(new, revision=model.revision + 1, calibration=calibration)
    return new, Study(new.revision, frames, "the new model predicts held-out motion better", True, before, after)


def _split(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Whether a clip is held out follows from its place in memory, so that no earlier model has learnt from it."""
    testable = [clip for clip in clips if validation.moments_in([clip], CLIP_FRAMES)]
    held = [c for c in testable if ((c.scene.episode or 0) + c.scene.sequence // CLIP_FRAMES) % _HELD_OUT_EVERY == 0]
    held = held if 0 < len(held) < len(testable) else testable[-1:]
    lessons = [clip for clip in clips if not any(clip is other for other in held)]
    if held and not lessons:
        middle = 2 * len(held[0].times) // 3
        return [held[0].frames(0, middle)], [held[0].frames(middle, CLIP_FRAMES)]
    return lessons, held


def _error(found: validation.Outcomes) -> float:
    """The geometric mean, which a few predictions that a hand upset cannot sway."""
    known = np.isfinite(found.errors)
    return float(np.exp(np.log(found.errors[known] + found.noise[known]).mean())) if known.any() else 0.0


def _some(moments: Sequence[validation.Moment], most: int) -> list[validation.Moment]:
    """No more than so many, evenly spread. A crowded scene counts as several."""
    crowd = float(np.mean([len(moment.clip.leaves) for moment in moments] or [1]))
    most = max(3, int(most * min(1, _UNCROWDED / crowd)))
    return [moments[index] for index in np.unique(np.linspace(0, len(moments) - 1, min(most, len(moments)), dtype=int))]


def _studied(network: InteractionNetwork, old: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, list[Place]]:
    """The model that these clips show, and the places at which something unseen pushed."""
    kinds = kinds_in(old, clips)
    ids = {kind.id for kind in kinds}
    model = old.rearranged(kinds, tuple(pull for pull in old.pulls if ids.issuperset(pull.kinds)))
    lives = [life for clip in clips for life in histories_in(clip, model)]
    model = replace(model, kinds=with_evidence(kinds, lives), joints=joints_in(model, lives), calibration=())
    places = _places(clips, LONGEST, LONGEST - 4)
    flights = list(flights_in([ClipSpan(clip.frames(first, end), model) for clip, first, end in places]))
    pushed = []
    if flown := len(flights) >= _LEAST_FLIGHTS:
        model, found = with_forces(model, flights)
        odd = found.variances > _PUSHED * (np.median(found.variances) + FLOOR)
        pushed = [places[flight.span] for flight, strange in zip(flights, odd, strict=True) if strange]
    before = old.rearranged(model.kinds, model.pulls)
    for length, stride, rounds in _PASSES:
        if windows := _windows(model, _places(clips, length, stride)):
            model = fitted(network, model, before, windows, rounds, flown)
    return model, pushed


def _calibration(
    network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip], pushed: Sequence[Place]
) -> tuple[tuple[float, float], ...]:
    calm = [
        moment
        for moment in validation.moments_in(clips, 10)
        if not any(
            clip is moment.clip and first < moment.ahead()[-1] and moment.frame < end for clip, first, end in pushed
        )
    ]
    if not calm:
        return ()
    return validation.calibration(validation.outcomes(network, model, _some(calm, _MOST_MOMENTS), uncertain=True))


def _places(clips: Sequence[Clip], length: int, stride: int) -> list[Place]:
    """Those in whose last frame something was measured."""
    return [
        (clip, first, end)
        for clip in clips
        for first in range(0, max(len(clip.times) - length // 2, 1), stride)
        if (end := min(first + length, len(clip.times))) - first > 6 and clip.measured[end - 1].any()
    ]


def _windows(model: PhysicsModel, places: Sequence[Place]) -> list[MotionWindow]:
    """As many as the budget allows, in a seeded order. Those in which nothing touches get a third of it at most."""
    windows, spent = [], {True: 0, False: 0}
    for index in np.random.default_rng(0).permutation(len(places)):
        if sum(spent.values()) > _BUDGET:
            break
        clip, first, end = places[index]
        span = ClipSpan(clip.frames(first, end), model)
        for group in (group for group in span.groups() if len(group) <= _LARGEST_GROUP):
            # A velocity that is guessed across an impact is no start for a fit.
            start = int(np.argmin(span.jolts[group, :4].max(axis=0).clip(1)))
            window = span.window(group, start)
            if window and (window.touching or spent[False] < _BUDGET / 3):
                spent[window.touching] += (np.count_nonzero(window.doubt) + len(window.body_batch.places())) * len(
                    window.start
                )
                windows.append(window)
    return windows
