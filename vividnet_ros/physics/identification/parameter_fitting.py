"""Fits the physics model's parameters to windows of watched motion, and estimates their uncertainty."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.estimation.least_squares import Prior, RolloutFit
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
    trait_prior_sigmas,
)
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.planar.polygons import Array

# For each `Trait`, the prior standard deviation of the value that all kinds share, in multiples of
# `trait_prior_sigmas`. That of mass is nearly 0, since watching shows only ratios of masses. Those of the resistances
# are wide, since tables differ more than the bodies on one table do.
_SHARED_SIGMAS = np.array([0.01, 0.3, 2.5, 1.5, 1, 3, 3, 5, 3, 5])
# For each `Trait`, its finite-difference step in multiples of `trait_prior_sigmas`: small enough to keep a roll-out
# near linear.
_DIFFERENCE_STEPS = np.array([0.02, 0.1, 0.04, 0.04, 0.15, 0.02, 0.02, 0.02, 0.03, 0.03])
# For each `Trait`, its lower bound in fitted form. Mass and inertia are logarithms, and no resistance is negative.
_LOW = np.array([-8, -2, 0, 0, -np.inf, 0, 0, 0, 0, 0])
# The upper bounds. Those of restitution, friction and the drags equal the limits on stated properties. The margin's
# bounds depend on the bodies' size, and are set in `_prior`.
_HIGH = np.array([8, 2, 1, 1.5**0.5, np.inf, 100, np.inf, np.inf, 100, np.inf])
# The dry frictions, and the share of its first value by which each is uncertain at least. That of a pushed body is far
# above the usual standard deviation, and its first value is only a guess.
_FRICTIONS, _FRICTION_SHARE = [Trait.TABLE_FRICTION, Trait.SPIN_FRICTION], 0.4
# Each starting state is first fitted to this many frames alone. From a poor start, the collisions later in a window
# would go differently and mislead the fit.
_FIRST_FRAMES = 8
# Gravity within this many standard deviations of 0 is set to 0. Otherwise noise would make resting bodies drift.
_MIN_GRAVITY_SIGMAS = 4.0


def parameter_fit(
    network: InteractionNetwork,
    model: PhysicsModel,
    before: PhysicsModel,
    windows: Sequence[MotionWindow],
    forces_known: bool,
) -> RolloutFit:
    """Sets up the fit of the model's parameters to the windows, with a first fit of their starting states.

    `before` has the same kinds and pulls, and holds the earlier parameters, on which the prior is centred.
    `forces_known` says that free flight has already shown which forces there are.
    """
    fit = RolloutFit(network, windows, _prior(model, before, windows, forces_known), len(model.numbers))
    fit.fit_states(1, _FIRST_FRAMES)
    return fit


def fitted(model: PhysicsModel, before: PhysicsModel, fit: RolloutFit) -> PhysicsModel:
    """Returns the model for which the fit was set up, with the fitted parameters and their errors."""
    prior = fit.prior
    assert prior
    numbers, sigmas, draws = model.numbers.copy(), before.sigmas.copy(), before.draws.copy()
    numbers[prior.places] += fit.change
    # `root` is a square root of the covariance. The precision is scaled first, since its entries differ in unit.
    scale = fit.precision.diagonal() ** -0.5
    root = np.linalg.inv(np.linalg.cholesky(fit.precision * np.outer(scale, scale) + 1e-9 * np.eye(len(scale)))) * scale
    found = np.linalg.norm(root, axis=0)
    # A parameter that these windows say little about keeps its earlier uncertainty.
    better = (sigmas[prior.places] == 0) | (found < 3 * sigmas[prior.places])
    sigmas[prior.places[better]] = found[better]
    draws[:, prior.places[better]] = (np.random.default_rng(0).standard_normal((DRAWS, len(root))) @ root)[:, better]
    gravity = [GRAVITY_X, GRAVITY_Y]
    numbers[gravity] *= np.abs(numbers[gravity]).max() > _MIN_GRAVITY_SIGMAS * sigmas[gravity].max()
    absent = np.append(gravity, model.trait_indices()[:, Trait.AIR_DRAG :])
    draws[:, absent[numbers[absent] == 0]] = 0
    return replace(model, numbers=numbers, sigmas=sigmas, draws=draws)


def _prior(model: PhysicsModel, before: PhysicsModel, windows: Sequence[MotionWindow], forces_known: bool) -> Prior:
    """Builds a hierarchical prior: each kind's traits lie near shared values, so a rare kind borrows from the rest."""
    count, places = len(model.numbers), model.trait_indices()
    size = float(np.median([window.sizes[0] for window in windows]))
    low = np.full(count, -np.inf)
    high = np.full(count, np.inf)
    steps = np.zeros(count)
    precision = np.zeros((count, count))

    def expect(weights: dict[int, float], sigma: float) -> None:
        """Adds the prior that this weighted sum of parameters has the standard deviation `sigma`."""
        row = np.array(list(weights.values())) / sigma
        precision[np.ix_(list(weights), list(weights))] += np.outer(row, row)

    for place, sigma, step, bounds in (
        (GRAVITY_X, 100 * size, 0.02 * size, (-np.inf, np.inf)),
        (GRAVITY_Y, 100 * size, 0.02 * size, (-np.inf, np.inf)),
        (MASS_GROWTH, 0.4, 0.05, (-0.5, 2)),
        (PULL_GROWTH, 0.7, 0.03, (-1, 2)),
    ):
        expect({place: 1}, sigma)
        steps[place], (low[place], high[place]) = step, bounds
    trait_sigmas = trait_prior_sigmas(size)
    kind_sigmas = np.tile(trait_sigmas, (len(places), 1))
    frictions = model.numbers[places[:, _FRICTIONS]]
    kind_sigmas[:, _FRICTIONS] = np.maximum(kind_sigmas[:, _FRICTIONS], _FRICTION_SHARE * frictions)
    low[places], high[places], steps[places] = _LOW, _HIGH, _DIFFERENCE_STEPS * kind_sigmas
    low[places[:, Trait.MARGIN]], high[places[:, Trait.MARGIN]] = -0.1 * size, 0.1 * size
    for trait in Trait:
        expect({places[0, trait]: 1}, _SHARED_SIGMAS[trait] * trait_sigmas[trait])
        for place, sigma in zip(places[1:, trait], kind_sigmas[1:, trait], strict=True):
            expect({place: 1, places[0, trait]: -1}, sigma)
    masses = look_masses(model)
    for pull, curve in zip(model.pulls, model.curve_indices(), strict=True):
        faint = size * min(masses[model.row(kind) - 1] for kind in pull.kinds)
        typical = float(np.abs(model.numbers[curve][2:-1]).mean()) + faint
        steps[curve] = 0.01 * typical
        for knot, place in enumerate(curve):
            expect({place: 1}, 30 * typical)
            if 0 < knot < len(KNOTS) - 1:
                # Penalise curvature, so that the curve runs straight on at distances where no pair was seen.
                before_, after = 1 / np.diff(KNOTS[knot - 1 : knot + 2])
                expect({curve[knot - 1]: before_, place: -before_ - after, curve[knot + 1]: after}, 2 * typical)
    active = _active(model, windows, forces_known)
    mean = before.numbers - model.numbers
    mean[model.curve_indices()] = -model.numbers[model.curve_indices()]
    mean[places[:, Trait.DRAG :]] = mean[[GRAVITY_X, GRAVITY_Y]] = 0
    down, up = np.minimum(low - model.numbers, 0)[active], np.maximum(high - model.numbers, 0)[active]
    return Prior(active, mean[active], precision[np.ix_(active, active)], down, up, steps[active])


def _active(model: PhysicsModel, windows: Sequence[MotionWindow], forces_known: bool) -> Array:
    """Returns the indices of the parameters to fit. A force that free flight has ruled out stays at 0."""
    places, numbers = model.trait_indices(), model.numbers
    absent = [places[:, trait] for trait in RESISTANCES if not numbers[places[:, trait]].any()]
    if not forces_known:
        absent = [column for column in absent if column[0] != places[0, Trait.DRAG]]
    elif not numbers[[GRAVITY_X, GRAVITY_Y]].any():
        absent.append(np.array([GRAVITY_X, GRAVITY_Y]))
    if not (
        numbers[places[:, Trait.TABLE_FRICTION]].any() or any(joint.hold is JointType.PINNED for joint in model.joints)
    ):
        absent.append(places[:, Trait.SPIN_FRICTION])
    # The finger of an imagined push has no margin, so what is pushed must take all that a watched push shows.
    absent.append(places[[row for row, kind in enumerate(model.kinds, 1) if kind.pushes], Trait.MARGIN])
    used = np.concatenate([places[0], *(window.body_batch.parameter_indices for window in windows)])
    return np.setdiff1d(used, np.concatenate([np.zeros(0, int), *absent]))
