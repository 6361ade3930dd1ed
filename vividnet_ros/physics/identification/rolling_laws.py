"""The few numbers of a table with cushions, measured directly from the discs that rolled on it.

A few seconds of video cannot fix a law for each kind of ball. They do fix one rolling resistance and one cushion.
Each measurement is of the motion over about half a second, so it includes a ball's brief skid after a bounce.
"""

import cmath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.motion_windows import nearness
from vividnet_ros.physics.identification.track_history import runs_of
from vividnet_ros.physics.model.cushion_defaults import USUAL
from vividnet_ros.physics.model.physics_model import DRAWS, PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.fixtures import is_cushion
from vividnet_ros.scene.model import METRES, Instance
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A struck ball skids for about this long before it rolls, and a roll must last this long to show its slowing.
_SKID_S, _SHORTEST_ROLL_S = 0.25, 0.5
# Below this many sizes a second, a disc may be at rest.
_ROLLING = 0.8
# A bounce's velocities are fitted over up to this time on each side, and no fewer frames.
_BOUNCE_S, _LEAST_FRAMES = 0.5, 5
# A disc may have touched a cushion if it came within this share of its size: a calibration is out by as much.
_NEAR_CUSHION = 0.5
# What a disc can lose of its speed along a cushion before it rolls on that: a third, by its moment of inertia.
_MOST_LOSS = 1 / 3
# How far tables differ from the usual one, as standard deviations. The margin's is a share of a disc's size.
_SPREADS = {Trait.TABLE_FRICTION: 0.08, Trait.RESTITUTION: 0.12, Trait.FRICTION: 0.08, Trait.MARGIN: 0.1}
# Spin cannot be seen, and changes each roll and each bounce by about this share of its speed.
_UNSEEN_SPIN = 0.08
_GRID = np.linspace(0, 1, 1001)


class _Roll(NamedTuple):
    slowing: float
    sigma: float


class _Bounce(NamedTuple):
    """Velocities have the cushion's normal as their x. `gap` is that between the outlines at the turning point."""

    before: complex
    after: complex
    sigma: float
    gap: float
    size: float


class TableLaws(NamedTuple):
    model: PhysicsModel
    rolls: int
    bounces: int


def table_laws(clips: Sequence[Clip]) -> TableLaws:
    """A model with no kinds, whose usual traits are the measured ones. What was not seen keeps its usual value."""
    rolls, stretches = list[_Roll](), []
    for clip in clips:
        for column, free, touches in _free_frames(clip):
            rolls += _rolls(clip, column, free)
            stretches.append((clip, column, free, touches))
    found = {trait: (USUAL.get(trait, 0.0), 0.0) for trait in (*USUAL, Trait.MARGIN)}
    if rolls:
        slowings, sigmas = np.array(rolls).T
        found[Trait.TABLE_FRICTION] = _estimate(Trait.TABLE_FRICTION, 5 * _GRID**2, lambda a: (slowings - a) / sigmas)
    bounces = [own for stretch in stretches for own in _bounces(*stretch, found[Trait.TABLE_FRICTION][0])]
    if bounces:
        found |= _cushions(bounces)
    model = PhysicsModel(unit=METRES)
    numbers, deviations, places = model.numbers.copy(), model.sigmas.copy(), model.trait_places()[0]
    for trait, (value, sigma) in found.items():
        numbers[places[trait]], deviations[places[trait]] = (
            trait.fitted(value),
            trait.fitted(value + sigma) - trait.fitted(value),
        )
    draws = np.random.default_rng(0).standard_normal((DRAWS, len(numbers))) * deviations
    return TableLaws(replace(model, numbers=numbers, sigmas=deviations, draws=draws), len(rolls), len(bounces))


def _estimate(trait: Trait, values: Array, errors: Callable[[Array], Array], scale: float = 1.0) -> tuple[float, float]:
    """The posterior's mean and deviation over these values. `errors` are in deviations, and may be outliers."""
    cost = 2 * np.log1p(errors(values[:, None]) ** 2 / 3).sum(axis=1)
    cost += np.log1p(((values - USUAL.get(trait, 0.0)) / (scale * _SPREADS[trait])) ** 2)
    weights = np.exp(cost.min() - cost) * np.gradient(values)
    mean = float(np.average(values, weights=weights))
    return mean, float(np.average((values - mean) ** 2, weights=weights) ** 0.5)


def _cushions(bounces: Sequence[_Bounce]) -> dict[Trait, tuple[float, float]]:
    before, after, sigmas, gaps, sizes = (np.array(column) for column in zip(*bounces, strict=True))
    closing, along, size = -before.real, np.abs(before.imag), float(np.median(sizes))
    sigmas, lost = np.hypot(sigmas, _UNSEEN_SPIN * closing), along - after.imag * np.sign(before.imag)
    rebound = _estimate(Trait.RESTITUTION, _GRID, lambda e: (after.real - e * closing) / sigmas)
    pushes = (1 + rebound[0]) * closing
    grip = _estimate(Trait.FRICTION, _GRID, lambda mu: (lost - np.minimum(mu * pushes, _MOST_LOSS * along)) / sigmas)
    # The disc and the cushion each have half of the gap as their margin.
    margin = _estimate(Trait.MARGIN, (_GRID - 0.5) * size / 4, lambda half: (gaps - 2 * half) / (0.2 * size), size / 2)
    return {Trait.RESTITUTION: rebound, Trait.FRICTION: grip, Trait.MARGIN: margin}


def _free_frames(clip: Clip) -> Iterator[tuple[int, Array, list[tuple[Instance, int]]]]:
    """For each disc that moved: its column, the frames in which it touched nothing, and when it met each cushion."""
    cushions = [leaf for leaf in clip.leaves if is_cushion(leaf)]
    near = nearness(clip)[1][..., [not is_cushion(leaf) for leaf in clip.leaves]].any(axis=2)
    for column, leaf in enumerate(clip.leaves):
        seen, centres = clip.measured[:, column], clip.centres[:, column]
        if (
            leaf.symmetry
            or seen.sum() < 2 * _LEAST_FRAMES
            or np.abs(centres[seen] - centres[seen][0]).max() < leaf.size
        ):
            continue
        free, touches = seen & ~near[:, column], []
        step = np.nanmax(np.abs(np.diff(centres)), initial=0)
        for cushion in cushions:
            gaps = np.where(seen, _gaps(cushion, centres, leaf.size), np.inf)
            for first, end in runs_of(gaps < _NEAR_CUSHION * leaf.size + step / 2):
                # It may only have started or ended there.
                if 0 < (frame := first + int(gaps[first:end].argmin())) < len(seen) - 1:
                    touches.append((cushion, frame))
                    free[frame] = False
        yield column, free, touches


def _normal(cushion: Instance) -> complex:
    """Towards the table, which lies to the left of a cushion's heading."""
    return cmath.rect(1, cushion.angle) * 1j


def _gaps(cushion: Instance, centres: Array, size: float) -> Array:
    return polygons.dot(centres - cushion.centre, np.asarray(_normal(cushion))) - cushion.height / 2 - size / 2


def _fitted(times: Array, values: Array, degree: int) -> tuple[Array, Array]:
    """A polynomial's coefficients from the lowest on, with their deviations by the scatter about it."""
    powers = np.vander(times, degree + 1, increasing=True)
    coefficients = np.linalg.lstsq(powers, values, rcond=None)[0]
    variance = (np.abs(values - powers @ coefficients) ** 2).sum() / (len(times) - degree - 1)
    return coefficients, np.sqrt(variance * np.linalg.inv(powers.T @ powers).diagonal())


def _rolls(clip: Clip, column: int, free: Array) -> Iterator[_Roll]:
    size = clip.leaves[column].size
    for first, end in runs_of(free):
        times, centres = clip.times[first:end], clip.centres[first:end, column]
        # It is taken to roll for as long as it still has some way to go.
        rolling = (times >= times[0] + _SKID_S) & (np.abs(centres - centres[-1]) > 0.15 * size)
        times, centres = times[rolling], centres[rolling]
        if len(times) < 2 * _LEAST_FRAMES or np.ptp(times) < _SHORTEST_ROLL_S:
            continue
        (_, velocity, bend), sigmas = _fitted(times - times.mean(), centres, 2)
        if abs(velocity) > _ROLLING * size:
            slowing = -2 * (bend * abs(velocity) / velocity).real
            # Errors last for some frames, and so add up to more than their scatter says.
            yield _Roll(
                slowing, float(np.hypot(4 * sigmas[2], _UNSEEN_SPIN * max(slowing, USUAL[Trait.TABLE_FRICTION])))
            )


def _bounces(
    clip: Clip, column: int, free: Array, touches: Sequence[tuple[Instance, int]], slowing: float
) -> Iterator[_Bounce]:
    size, runs = clip.leaves[column].size, list(runs_of(free))
    for cushion, frame in touches:
        sides = []
        for first, end in (run for run in runs if frame in (run[0] - 1, run[1])):
            times, centres = clip.times[first:end] - clip.times[frame], clip.centres[first:end, column]
            if (close := np.abs(times) <= _BOUNCE_S).sum() >= _LEAST_FRAMES:
                times, centres = times[close], centres[close]
                way = polygons.unit(np.asarray(centres[-1] - centres[0]))
                (place, velocity), sigmas = _fitted(times, centres + way * slowing * times**2 / 2, 1)
                sides.append((float(_gaps(cushion, place, size)), velocity / _normal(cushion), sigmas[1]))
        if len(sides) == 2:
            (gap, before, early), (later_gap, after, late) = sides
            if before.real < -_ROLLING * size and after.real > 0:
                turning = (later_gap - gap) / (before.real - after.real)
                yield _Bounce(before, after, float(np.hypot(early, late)), gap + before.real * turning, size)
