"""Fits the model's numbers to windows of watched motion, and says how sure each is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.estimation.least_squares import FitResult, Prior
from vividnet_ros.physics.estimation.motion_windows import MotionWindow
from vividnet_ros.physics.identification.free_flight import RESISTANCES
from vividnet_ros.physics.model.bodies import look_masses
from vividnet_ros.physics.model.physics_model import (
    DRAWS,
    GRAVITY_X,
    GRAVITY_Y,
    MASS_GROWTH,
    PULL_GROWTH,
    JointType,
    PhysicsModel,
    spreads,
)
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.planar.polygons import Array

# By trait, in its spread among kinds: how far the usual value may lie from the one before, and a finite difference.
_USUAL = np.array([0.01, 0.3, 2.5, 1.5, 1, 3, 3, 5, 3, 5])
_NUDGES = np.array([0.02, 0.1, 0.04, 0.04, 0.15, 0.02, 0.02, 0.02, 0.03, 0.03])
_LOW = np.array([-8, -2, 0, 0, -np.inf, 0, 0, 0, 0, 0])
_HIGH = np.array([8, 2, 1, 1.5**0.5, np.inf, 100, np.inf, np.inf, 100, np.inf])
# A window's first frames settle its start before the rest, with their impacts, are looked at.
_FIRST_FRAMES = 8
# Gravity that is within this many standard deviations of none is none.
_SIGNIFICANT = 4.0


def fitted(
    network: InteractionNetwork,
    model: PhysicsModel,
    before: PhysicsModel,
    windows: Sequence[MotionWindow],
    rounds: int,
    flown: bool,
) -> PhysicsModel:
    """`before` has the same kinds and pulls, and the numbers that the prior lies about. `flown` says that free
    flight has already shown which forces there are."""
    prior = _prior(model, before, windows, flown)
    fit = FitResult(network, windows, prior, len(model.numbers))
    fit.fit_states(1, _FIRST_FRAMES)
    fit.fit_laws(rounds)
    numbers, sigmas, draws = model.numbers.copy(), before.sigmas.copy(), before.draws.copy()
    numbers[prior.places] += fit.change
    scale = fit.precision.diagonal() ** -0.5
    root = np.linalg.inv(np.linalg.cholesky(fit.precision * np.outer(scale, scale) + 1e-9 * np.eye(len(scale)))) * scale
    found = np.linalg.norm(root, axis=0)
    # What these windows say little of is still as sure as it was.
    better = (sigmas[prior.places] == 0) | (found < 3 * sigmas[prior.places])
    sigmas[prior.places[better]] = found[better]
    draws[:, prior.places[better]] = (np.random.default_rng(0).standard_normal((DRAWS, len(root))) @ root)[:, better]
    gravity = [GRAVITY_X, GRAVITY_Y]
    numbers[gravity] *= np.abs(numbers[gravity]).max() > _SIGNIFICANT * sigmas[gravity].max()
    absent = np.append(gravity, model.trait_places()[:, Trait.AIR_DRAG :])
    draws[:, absent[numbers[absent] == 0]] = 0
    return replace(model, numbers=numbers, sigmas=sigmas, draws=draws)


def _prior(model: PhysicsModel, before: PhysicsModel, windows: Sequence[MotionWindow], flown: bool) -> Prior:
    """Each kind's traits lie about the usual ones, so a kind that is seldom seen borrows from the rest."""
    count, places = len(model.numbers), model.trait_places()
    size = float(np.median([window.sizes[0] for window in windows]))
    low, high, nudges, precision = (
        np.full(count, -np.inf),
        np.full(count, np.inf),
        np.zeros(count),
        np.zeros((count, count)),
    )

    def expect(weights: dict[int, float], sigma: float) -> None:
        row = np.array(list(weights.values())) / sigma
        precision[np.ix_(list(weights), list(weights))] += np.outer(row, row)

    for place, sigma, nudge, bounds in (
        (GRAVITY_X, 100 * size, 0.02 * size, (-np.inf, np.inf)),
        (GRAVITY_Y, 100 * size, 0.02 * size, (-np.inf, np.inf)),
        (MASS_GROWTH, 0.4, 0.05, (-0.5, 2)),
        (PULL_GROWTH, 0.7, 0.03, (-1, 2)),
    ):
        expect({place: 1}, sigma)
        nudges[place], (low[place], high[place]) = nudge, bounds
    spread_ = spreads(size)
    low[places], high[places], nudges[places] = _LOW, _HIGH, _NUDGES * spread_
    low[places[:, Trait.MARGIN]], high[places[:, Trait.MARGIN]] = -0.1 * size, 0.1 * size
    for trait in Trait:
        expect({places[0, trait]: 1}, _USUAL[trait] * spread_[trait])
        for place in places[1:, trait]:
            expect({place: 1, places[0, trait]: -1}, spread_[trait])
    masses = look_masses(model)
    for pull, curve in zip(model.pulls, model.curve_places(), strict=True):
        faint = size * min(masses[model.row(kind) - 1] for kind in pull.kinds)
        typical = float(np.abs(model.numbers[curve][2:-1]).mean()) + faint
        nudges[curve] = 0.01 * typical
        for knot, place in enumerate(curve):
            expect({place: 1}, 30 * typical)
            if 0 < knot < len(KNOTS) - 1:
                # Where no pair was seen at such a distance, the curve runs straight on.
                before_, after = 1 / np.diff(KNOTS[knot - 1 : knot + 2])
                expect({curve[knot - 1]: before_, place: -before_ - after, curve[knot + 1]: after}, 2 * typical)
    active = _active(model, windows, flown)
    mean = before.numbers - model.numbers
    mean[model.curve_places()] = -model.numbers[model.curve_places()]
    mean[places[:, Trait.DRAG :]] = mean[[GRAVITY_X, GRAVITY_Y]] = 0
    down, up = np.minimum(low - model.numbers, 0)[active], np.maximum(high - model.numbers, 0)[active]
    return Prior(active, mean[active], precision[np.ix_(active, active)], down, up, nudges[active])


def _active(model: PhysicsModel, windows: Sequence[MotionWindow], flown: bool) -> Array:
    """The places of the numbers to fit. A force that free flight has ruled out stays at nothing."""
    places, numbers = model.trait_places(), model.numbers
    absent = [places[:, trait] for trait in RESISTANCES if not numbers[places[:, trait]].any()]
    if not flown:
        absent = [column for column in absent if column[0] != places[0, Trait.DRAG]]
    elif not numbers[[GRAVITY_X, GRAVITY_Y]].any():
        absent.append(np.array([GRAVITY_X, GRAVITY_Y]))
    if not (
        numbers[places[:, Trait.TABLE_FRICTION]].any() or any(joint.hold is JointType.PINNED for joint in model.joints)
    ):
        absent.append(places[:, Trait.SPIN_FRICTION])
    used = np.concatenate([places[0], *(window.body_batch.places() for window in windows)])
    return np.setdiff1d(used, np.concatenate([np.zeros(0, int), *absent]))
