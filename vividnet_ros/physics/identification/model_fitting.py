"""Fits a whole physics model to clips: its kinds, joints, forces and parameters, and then its residual networks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from vividnet_ros.physics.estimation.belief import held_bodies
from vividnet_ros.physics.estimation.least_squares import RolloutFit
from vividnet_ros.physics.estimation.motion_windows import ClipSpan, MotionWindow
from vividnet_ros.physics.identification.force_model import with_forces, with_pushed_friction
from vividnet_ros.physics.identification.free_flight import MAX_FLIGHT_FRAMES, VARIANCE_FLOOR, flights_in
from vividnet_ros.physics.identification.joint_fitting import joints_in
from vividnet_ros.physics.identification.kind_clustering import kinds_in
from vividnet_ros.physics.identification.parameter_fitting import fitted, parameter_fit
from vividnet_ros.physics.identification.residual_fitting import impact_network
from vividnet_ros.physics.identification.track_history import TrackHistory, histories_in, with_evidence
from vividnet_ros.physics.model.physics_model import GRAVITY_X, GRAVITY_Y, PhysicsModel
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.scene.motion.clip import Clip

# The minimum number of free flights for choosing forces by regression. With fewer, one push could pass for a force.
_MIN_FLIGHTS = 10
# The passes of parameter fitting, each as frames in a window, frames between windows, and iterations. Short windows
# converge from a poor start, and long windows then give precise values.
_PASSES = ((11, 9, 6), (22, 17, 5))
# About how many bodies one iteration may simulate for its finite differences. It bounds the time that learning takes.
_BODY_BUDGET = 70_000
# The maximum number of interacting bodies in a window. The cost grows with its square, and would use up the budget.
_MAX_GROUP = 8
# A flight whose residual variance is this many times the median was pushed by something unseen, and is left out of the
# calibration. The factor is large, since leaving out merely poor flights would make predictions overconfident.
_PUSHED_VARIANCE_RATIO = 40.0
# The share by which a new model's error must be below the old one's. Otherwise chance would keep replacing the model.
MIN_IMPROVEMENT = 0.02
# How often the network for impacts is trained, and the iterations of the parameters after each time. Its evidence is
# linear only near the present model.
_RESIDUAL_PASSES, _RESIDUAL_ROUNDS = 3, 2

# A range of frames: the clip, the first frame, and the frame after the last.
FrameRange: TypeAlias = tuple[Clip, int, int]
# A model, and its error on held-out motion.
_Tested: TypeAlias = tuple[PhysicsModel, float]


def fit_model(
    network: InteractionNetwork, old: PhysicsModel, clips: Sequence[Clip], error_of: Callable[[PhysicsModel], float]
) -> tuple[PhysicsModel, float, list[FrameRange]]:
    """Returns the fitted model, its error, and the ranges in which something unseen pushed.

    `error_of` tests a model on held-out motion. A residual network is kept only if it lowers that error.
    """
    model, pushed, forces_known = _first_guess(network, old, clips)
    before, fit = old.rearranged(model.kinds, model.pulls), None
    for length, stride, rounds in _PASSES:
        if windows := _windows(model, _frame_ranges(clips, length, stride)):
            start, fit = model, parameter_fit(network, model, before, windows, forces_known)
            fit.fit_laws(rounds)
            model = fitted(start, before, fit)
    best = model, error_of(model)
    if fit and (better := _with_impact_residual(start, fit)):
        model = fitted(better, before, fit)
        best = _better_of((model, error_of(model)), best, "impact_residual")
    if best[0].motion_residual:
        model = replace(best[0], motion_residual=None)
        best = _better_of(best, (model, error_of(model)), "motion_residual")
    return *best, pushed


def _first_guess(
    network: InteractionNetwork, old: PhysicsModel, clips: Sequence[Clip]
) -> tuple[PhysicsModel, list[FrameRange], bool]:
    """Returns a model with kinds, joints and forces, the ranges with unseen pushes, and if the flights sufficed."""
    kinds = kinds_in(old, clips)
    ids = {kind.id for kind in kinds}
    model = old.rearranged(kinds, tuple(pull for pull in old.pulls if ids.issuperset(pull.kinds)))
    histories = [history for clip in clips for history in histories_in(clip, model)]
    model = replace(model, kinds=with_evidence(kinds, histories), calibration=(), impact_residual=None)
    known_joints, model = model.joints, replace(model, joints=joints_in(model, histories))
    ranges = _frame_ranges(clips, MAX_FLIGHT_FRAMES, MAX_FLIGHT_FRAMES - 4)
    spans = [ClipSpan(clip.frames(first, end), model) for clip, first, end in ranges]
    flights, pushed = list(flights_in(spans)), []
    if forces_known := len(flights) >= _MIN_FLIGHTS:
        model, found = with_forces(model, flights)
        odd = found.variances > _PUSHED_VARIANCE_RATIO * (np.median(found.variances) + VARIANCE_FLOOR)
        pushed = [ranges[flight.span] for flight, strange in zip(flights, odd, strict=True) if strange]
        if _mark_hung(network, model, histories):
            model = replace(model, joints=joints_in(replace(model, joints=known_joints), histories))
    return with_pushed_friction(model, histories, flights), pushed, forces_known


def _with_impact_residual(model: PhysicsModel, fit: RolloutFit) -> PhysicsModel | None:
    """Trains a network for impacts in turn with the fit's parameters. Returns None if the impacts need none."""
    for _ in range(_RESIDUAL_PASSES):
        if not (residual := impact_network(model, fit)):
            return None
        fit.use_impact_residual(model := replace(model, impact_residual=residual))
        fit.fit_laws(_RESIDUAL_ROUNDS)
    return model


def _better_of(whole: _Tested, without: _Tested, name: str) -> _Tested:
    """Chooses between a model with the network `name` and one without, and notes what the network explains."""
    (model, error), (_, plain_error) = whole, without
    if not error < (1 - MIN_IMPROVEMENT) * plain_error:
        return without
    return replace(model, **{name: replace(getattr(model, name), explained=1 - error / plain_error)}), error


def _mark_hung(network: InteractionNetwork, model: PhysicsModel, histories: Sequence[TrackHistory]) -> bool:
    """Marks the tracks that stayed in place although gravity should have moved them, and returns whether any did."""
    if not model.numbers[[GRAVITY_X, GRAVITY_Y]].any():
        return False
    for clip in {id(history.clip): history.clip for history in histories if history.frames[-1]}.values():
        span = ClipSpan(clip.frames(-MAX_FLIGHT_FRAMES, len(clip.times)), model)
        held = np.flatnonzero(np.isin(span.assembly.body_of, held_bodies(network, span)))
        tracks = {span.assembly.leaves[leaf].track for leaf in held}
        for history in histories:
            history.hung |= history.clip is clip and history.still and history.leaf.track in tracks
    return any(history.hung for history in histories)


def _frame_ranges(clips: Sequence[Clip], length: int, stride: int) -> list[FrameRange]:
    """Cuts the clips into ranges of up to `length` frames, and keeps those whose last frame has a measurement."""
    return [
        (clip, first, end)
        for clip in clips
        for first in range(0, max(len(clip.times) - length // 2, 1), stride)
        if (end := min(first + length, len(clip.times))) - first > 6 and clip.measured[end - 1].any()
    ]


def _windows(model: PhysicsModel, ranges: Sequence[FrameRange]) -> list[MotionWindow]:
    """Returns as many windows as the budget allows, in a seeded random order.

    Windows in which nothing touches get about a third of the budget at most.
    """
    windows, spent = [], {True: 0, False: 0}
    for index in np.random.default_rng(0).permutation(len(ranges)):
        if sum(spent.values()) > _BODY_BUDGET:
            break
        clip, first, end = ranges[index]
        span = ClipSpan(clip.frames(first, end), model)
        for group in (group for group in span.groups() if len(group) <= _MAX_GROUP):
            # Start after any collision in the first frames, since a velocity guessed across one is far off.
            start = int(np.argmin(span.collision_scores[group, :4].max(axis=0).clip(1)))
            wanted = span.near[start:, group].any() or spent[False] < _BODY_BUDGET / 3
            if wanted and (window := span.window(group, start)):
                spent[window.touching] += (
                    np.count_nonzero(window.start_sigmas) + len(window.body_batch.parameter_indices)
                ) * len(window.start)
                windows.append(window)
    return windows
