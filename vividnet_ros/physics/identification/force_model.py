"""Writes the forces that free flights and pushes show into the physics model, for parameter fitting to start from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.identification.free_flight import (
    GRAVITY,
    RESIDUAL,
    RESISTANCES,
    SLOPE,
    Flight,
    Regression,
    Solution,
)
from vividnet_ros.physics.identification.residual_fitting import motion_network
from vividnet_ros.physics.identification.track_history import TrackHistory
from vividnet_ros.physics.model.bodies import Assembly, look_masses, spin_friction_for
from vividnet_ros.physics.model.physics_model import GRAVITY_X, GRAVITY_Y, PhysicsModel, Pull
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.model import METRES, PIXEL
from vividnet_ros.scene.planar.polygons import Array

# A kind with fewer free flights than this for each time that it was pushed stops too soon to show its friction in
# flight.
_MAX_FLIGHTS_PER_PUSH = 0.3
# A pushed kind's first `table_friction` is a usual one in m/s², or more if that would not stop it within this many
# seconds. With less it would bounce off its pusher. With much more it would not slide on at all, and the fit could not
# tell which way to change it.
_USUAL_FRICTION, _STOPPING_S = 4.0, 0.02
# The trait that slows a turn, for each trait that slows sliding.
_SPIN_OF = {Trait.DRAG: Trait.SPIN_DRAG, Trait.TABLE_FRICTION: Trait.SPIN_FRICTION}


def with_forces(model: PhysicsModel, flights: Sequence[Flight]) -> tuple[PhysicsModel, Solution]:
    """Returns the model with the forces that these flights show, and the regression's solution.

    A kind that had no flight keeps the resistances that were fitted for it before, or else gets the median.
    """
    regression = Regression(model, flights)
    found = regression.select()
    pairs = {term: values.reshape(2, -1) for term, values in found.strengths.items() if isinstance(term, tuple)}
    seen = {(model.kinds[a - 1].id, model.kinds[b - 1].id): (a, b) for a, b in regression.pairs}
    pulls = [
        Pull(kinds, regression.span(rows), regression.pairs[rows]) for kinds, rows in seen.items() if rows in pairs
    ]
    model = model.rearranged(model.kinds, (*pulls, *(pull for pull in model.pulls if pull.kinds not in seen)))
    numbers, places = model.numbers.copy(), model.trait_indices()
    numbers[[GRAVITY_X, GRAVITY_Y]] = found.strengths.get(GRAVITY, 0)
    unknown = [0, *(row for row, kind in enumerate(model.kinds, 1) if not model.sigmas[places[row]].any())]
    for trait in RESISTANCES:
        values = found.strengths.get(trait, np.zeros(len(regression.rows)))
        numbers[places[unknown, trait]], numbers[places[regression.rows, trait]] = np.median(values), values
    for trait, spin_trait in _SPIN_OF.items():
        # Until a turn is seen to slow, it is taken to slow as sliding does.
        rims = [1.0 if trait is Trait.DRAG else model.kinds[max(row - 1, 0)].look.size / 3 for row in unknown]
        numbers[places[unknown, spin_trait]] = numbers[places[unknown, trait]] / rims
    model = replace(model, numbers=numbers)
    masses = _balance_masses(model, pairs, set(unknown))
    for pull, curve in zip(pulls, model.curve_indices(), strict=False):
        rows = seen[pull.kinds]
        sides = [side * masses[row] for side, row in zip(pairs[rows], rows, strict=True) if side.any()]
        numbers[curve] = np.mean(sides, axis=0)

    def unexplained(term: str) -> Array:
        return found.errors + regression.effect(term, found.strengths[term])

    slope, residual = {}, None
    if SLOPE in found.strengths:
        # It imports torch, which most tables have no need of.
        from vividnet_ros.physics.identification.slope_training import train_slope

        slope = train_slope(flights, unexplained(SLOPE))
    if RESIDUAL in found.strengths:
        residual = motion_network(model, flights, unexplained(RESIDUAL), found.variances)
    return replace(model, slope=slope, motion_residual=residual), found


def with_pushed_friction(
    model: PhysicsModel, histories: Sequence[TrackHistory], flights: Sequence[Flight]
) -> PhysicsModel:
    """Gives each kind that was pushed, and seldom slid on by itself, the friction to stop when its pusher does.

    That is only a first value. The fit finds how strongly it resists turning beside sliding, which shapes a push.
    """
    pushes, numbers = defaultdict(list), model.numbers.copy()
    usual = _USUAL_FRICTION * PIXEL[model.unit] / PIXEL[METRES]
    for history in histories:
        if history.pushed and model.kinds[model.row(history.kind) - 1].pushes:
            assembly = Assembly(history.clip.scene, model)
            for other, speed in history.pushed:
                body = assembly.bodies[assembly.body_under(other.leaf)]
                for row in set(assembly.rows[body.members].tolist()) - {0}:
                    pushes[row].append((max(usual, speed / _STOPPING_S), np.exp(body.traits[Trait.INERTIA])))
    places, flown = model.trait_indices(), Counter(flight.row for flight in flights)
    stopping = {row: found for row, found in pushes.items() if flown[row] < _MAX_FLIGHTS_PER_PUSH * len(found)}
    if all_found := [push for found in stopping.values() for push in found]:
        # The kinds of which nothing is known lie on the same table.
        unknown = np.flatnonzero(~numbers[places[:, Trait.DRAG :]].any(axis=1)).tolist()
        stopping = {row: all_found for row in unknown if not flown[row]} | stopping
    for row, found in stopping.items():
        friction, gyration = np.median(found, axis=0)
        numbers[places[row, Trait.DRAG :]] = 0
        numbers[places[row, Trait.TABLE_FRICTION]] = friction
        numbers[places[row, Trait.SPIN_FRICTION]] = spin_friction_for(friction, gyration)
    return replace(model, numbers=numbers)


def _balance_masses(model: PhysicsModel, pairs: dict[tuple[int, int], Array], unknown: set[int]) -> Array:
    """Returns the mass of each kind's look by row, after adjusting the `unknown` rows in `model` in place.

    The masses are chosen so that the two accelerations of each pull come from equal and opposite forces.
    """
    masses = np.append(1, look_masses(model))
    equations, ratios = [0.1 * np.eye(len(masses))], [np.zeros(len(masses))]
    for (a, b), sides in pairs.items():
        strengths = np.abs(sides[:, 2:-1] @ KNOTS[2:-1])
        if a != b and strengths.all():
            equations.append(np.eye(len(masses))[[a]] - np.eye(len(masses))[[b]])
            ratios.append(np.log([strengths[1] * masses[b] / (strengths[0] * masses[a])]).clip(-3, 3))
    free = np.isin(np.arange(len(masses)), list(unknown - {0}))
    change = np.linalg.lstsq(np.vstack(equations) * free, np.concatenate(ratios), rcond=None)[0]
    model.numbers[model.trait_indices()[:, Trait.MASS]] += change
    return masses * np.exp(change)
