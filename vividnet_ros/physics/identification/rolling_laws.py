"""Measures a table's rolling resistance and its cushions directly, from the discs that rolled on it.

A few seconds of video are too little for a law for each kind of ball, but enough for one set of values for the table.
Each measurement covers about half a second of motion, so it includes a ball's brief skid after a bounce.
"""

import cmath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.motion_windows import nearness
from vividnet_ros.physics.identification.track_history import runs_of
from vividnet_ros.physics.model.cushion_defaults import POOL_DEFAULTS
from vividnet_ros.physics.model.physics_model import DRAWS, PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.fixtures import is_cushion
from vividnet_ros.scene.model import METRES, Instance
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The seconds left out at the start of a roll. A struck ball skids for about this long, and slows faster meanwhile.
_SKID_S = 0.25
# The minimum duration of a roll in seconds. In less, its slowing is lost in the noise.
_MIN_ROLL_S = 0.5
# The speed, in disc sizes per second, that a roll or a bounce needs to be measured. A slower disc may come to rest.
_MIN_SPEED = 0.8
# The seconds on each side of a bounce over which a velocity is fitted. A shorter time gives a noisier velocity, and a
# longer one depends more on the estimated slowing.
_BOUNCE_S = 0.5
# The minimum number of frames on each side of a bounce, so that a line's scatter can be estimated. A roll needs twice
# as many.
_MIN_FRAMES = 5
# A disc may have touched a cushion if it came within this share of its size. A calibration can be out by as much.
_NEAR_CUSHION = 0.5
# The largest share of its speed along a cushion that a disc can lose. By a uniform disc's moment of inertia, it rolls
# along the cushion once it has lost a third.
_MAX_LOSS = 1 / 3
# The widths of the priors: how far tables differ from a usual one, so that one odd measurement cannot spoil a value.
# `TABLE_FRICTION` is in m/s², and `MARGIN` is a share of a disc's radius.
_PRIOR_WIDTHS = {Trait.TABLE_FRICTION: 0.08, Trait.RESTITUTION: 0.12, Trait.FRICTION: 0.08, Trait.MARGIN: 0.1}
# The relative error that unseen spin adds to each roll's slowing and each bounce's speed. It keeps one cleanly filmed
# event from outweighing the rest.
_UNSEEN_SPIN = 0.08
# The points at which a posterior is evaluated, before scaling to a trait's range. They are far finer than its width.
_GRID = np.linspace(0, 1, 1001)


class _Roll(NamedTuple):
    """One roll's deceleration and its standard deviation, in m/s²."""

    slowing: float
    sigma: float


class _Bounce(NamedTuple):
    """One bounce. Velocities have the cushion's normal as x. `gap` lies between the outlines at the turning point."""

    before: complex
    after: complex
    sigma: float
    gap: float
    size: float


class TableLaws(NamedTuple):
    """The measured model, and the numbers of rolls and bounces that it rests on."""

    model: PhysicsModel
    rolls: int
    bounces: int


def table_laws(clips: Sequence[Clip]) -> TableLaws:
    """Returns a model with no kinds, whose shared traits are measured from the clips.

    A trait that the clips do not show keeps a usual table's value.
    """
    rolls, stretches = list[_Roll](), []
    for clip in clips:
        for column, free, touches in _free_frames(clip):
            rolls += _rolls(clip, column, free)
            stretches.append((clip, column, free, touches))
    found = {trait: (POOL_DEFAULTS.get(trait, 0.0), 0.0) for trait in (*POOL_DEFAULTS, Trait.MARGIN)}
    if rolls:
        slowings, sigmas = np.array(rolls).T
        found[Trait.TABLE_FRICTION] = _estimate(Trait.TABLE_FRICTION, 5 * _GRID**2, lambda a: (slowings - a) / sigmas)
    bounces = [bounce for stretch in stretches for bounce in _bounces(*stretch, found[Trait.TABLE_FRICTION][0])]
    if bounces:
        found |= _cushions(bounces)
    model = PhysicsModel(unit=METRES)
    numbers, deviations, places = model.numbers.copy(), model.sigmas.copy(), model.trait_indices()[0]
    for trait, (value, sigma) in found.items():
        numbers[places[trait]], deviations[places[trait]] = (
            trait.fitted(value),
            trait.fitted(value + sigma) - trait.fitted(value),
        )
    draws = np.random.default_rng(0).standard_normal((DRAWS, len(numbers))) * deviations
    return TableLaws(replace(model, numbers=numbers, sigmas=deviations, draws=draws), len(rolls), len(bounces))


def _estimate(trait: Trait, values: Array, errors: Callable[[Array], Array], scale: float = 1.0) -> tuple[float, float]:
    """Returns a trait's posterior mean and standard deviation, computed on the grid `values`.

    `errors` gives the residuals for each value, in standard deviations. Their likelihood is Student's t, which
    tolerates outliers, and the prior is a Cauchy distribution about the usual value.
    """
    cost = 2 * np.log1p(errors(values[:, None]) ** 2 / 3).sum(axis=1)
    cost += np.log1p(((values - POOL_DEFAULTS.get(trait, 0.0)) / (scale * _PRIOR_WIDTHS[trait])) ** 2)
    weights = np.exp(cost.min() - cost) * np.gradient(values)
    mean = float(np.average(values, weights=weights))
    return mean, float(np.average((values - mean) ** 2, weights=weights) ** 0.5)


def _cushions(bounces: Sequence[_Bounce]) -> dict[Trait, tuple[float, float]]:
    """Estimates restitution, friction and margin from the bounces, each with its standard deviation."""
    before, after, sigmas, gaps, sizes = (np.array(column) for column in zip(*bounces, strict=True))
    closing, along, size = -before.real, np.abs(before.imag), float(np.median(sizes))
    sigmas, lost = np.hypot(sigmas, _UNSEEN_SPIN * closing), along - after.imag * np.sign(before.imag)
    rebound = _estimate(Trait.RESTITUTION, _GRID, lambda e: (after.real - e * closing) / sigmas)
    pushes = (1 + rebound[0]) * closing
    grip = _estimate(Trait.FRICTION, _GRID, lambda mu: (lost - np.minimum(mu * pushes, _MAX_LOSS * along)) / sigmas)
    # The disc and the cushion each have half of the gap as their margin.
    margin = _estimate(Trait.MARGIN, (_GRID - 0.5) * size / 4, lambda half: (gaps - 2 * half) / (0.2 * size), size / 2)
    return {Trait.RESTITUTION: rebound, Trait.FRICTION: grip, Trait.MARGIN: margin}


def _free_frames(clip: Clip) -> Iterator[tuple[int, Array, list[tuple[Instance, int]]]]:
    """Yields each moving disc's column, a mask of the frames in which it was free, and its (cushion, frame) touches."""
    cushions = [leaf for leaf in clip.leaves if is_cushion(leaf)]
    near = nearness(clip)[1][..., [not is_cushion(leaf) for leaf in clip.leaves]].any(axis=2)
    for column, leaf in enumerate(clip.leaves):
        seen, centres = clip.measured[:, column], clip.centres[:, column]
        if leaf.symmetry or seen.sum() < 2 * _MIN_FRAMES or np.abs(centres[seen] - centres[seen][0]).max() < leaf.size:
            continue
        free, touches = seen & ~near[:, column], []
        step = np.nan_to_num(np.abs(np.diff(centres))).max()
        for cushion in cushions:
            gaps = np.where(seen, _gaps(cushion, centres, leaf.size), np.inf)
            for first, end in runs_of(gaps < _NEAR_CUSHION * leaf.size + step / 2):
                # The clip's first or last frame shows no bounce, since the disc may only have started or ended there.
                if 0 < (frame := first + int(gaps[first:end].argmin())) < len(seen) - 1:
                    touches.append((cushion, frame))
                    free[frame] = False
        yield column, free, touches


def _normal(cushion: Instance) -> complex:
    """Returns the cushion's unit normal towards the table, which lies to the left of its heading."""
    return cmath.rect(1, cushion.angle) * 1j


def _gaps(cushion: Instance, centres: Array, size: float) -> Array:
    return polygons.dot(centres - cushion.centre, np.asarray(_normal(cushion))) - cushion.height / 2 - size / 2


def _fit_polynomial(times: Array, values: Array, degree: int) -> tuple[Array, Array]:
    """Fits a polynomial, and returns its coefficients, lowest power first, and their standard deviations."""
    powers = np.vander(times, degree + 1, increasing=True)
    coefficients = np.linalg.lstsq(powers, values, rcond=None)[0]
    variance = (np.abs(values - powers @ coefficients) ** 2).sum() / (len(times) - degree - 1)
    return coefficients, np.sqrt(variance * np.linalg.inv(powers.T @ powers).diagonal())


def _rolls(clip: Clip, column: int, free: Array) -> Iterator[_Roll]:
    """Yields the deceleration of each long enough free roll of one disc, from a parabola through its path."""
    size = clip.leaves[column].size
    for first, end in runs_of(free):
        times, centres = clip.times[first:end], clip.centres[first:end, column]
        # Leave out the skid at the start, and the end, where the disc may already be at rest.
        rolling = (times >= times[0] + _SKID_S) & (np.abs(centres - centres[-1]) > 0.15 * size)
        times, centres = times[rolling], centres[rolling]
        if len(times) < 2 * _MIN_FRAMES or np.ptp(times) < _MIN_ROLL_S:
            continue
        (_, velocity, bend), sigmas = _fit_polynomial(times - times.mean(), centres, 2)
        if abs(velocity) > _MIN_SPEED * size:
            slowing = -2 * (bend * abs(velocity) / velocity).real
            # Errors are correlated over frames, so the deviation is larger than the scatter suggests.
            yield _Roll(
                slowing,
                float(np.hypot(4 * sigmas[2], _UNSEEN_SPIN * max(slowing, POOL_DEFAULTS[Trait.TABLE_FRICTION]))),
            )


def _bounces(
    clip: Clip, column: int, free: Array, touches: Sequence[tuple[Instance, int]], slowing: float
) -> Iterator[_Bounce]:
    """Yields one disc's bounces, from a line fitted on each side after correcting for the deceleration `slowing`."""
    size, runs = clip.leaves[column].size, list(runs_of(free))
    for cushion, frame in touches:
        sides = []
        for first, end in (run for run in runs if frame in (run[0] - 1, run[1])):
            times, centres = clip.times[first:end] - clip.times[frame], clip.centres[first:end, column]
            if (close := np.abs(times) <= _BOUNCE_S).sum() >= _MIN_FRAMES:
                times, centres = times[close], centres[close]
                way = polygons.unit(np.asarray(centres[-1] - centres[0]))
                (place, velocity), sigmas = _fit_polynomial(times, centres + way * slowing * times**2 / 2, 1)
                sides.append((float(_gaps(cushion, place, size)), velocity / _normal(cushion), sigmas[1]))
        if len(sides) == 2:
            (gap, before, early), (later_gap, after, late) = sides
            if before.real < -_MIN_SPEED * size and after.real > 0:
                turning = (later_gap - gap) / (before.real - after.real)
                yield _Bounce(before, after, float(np.hypot(early, late)), gap + before.real * turning, size)
