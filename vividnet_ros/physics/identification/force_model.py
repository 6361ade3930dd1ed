"""Writes the forces that free flights show into the physics model, as the starting point for parameter fitting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from vividnet_ros.physics.identification.free_flight import (
    GRAVITY,
    MAX_FLIGHT_FRAMES,
    RESISTANCES,
    SLOPE,
    VARIANCE_FLOOR,
    Flight,
    Regression,
    Solution,
)
from vividnet_ros.physics.model.bodies import look_masses
from vividnet_ros.physics.model.physics_model import GRAVITY_X, GRAVITY_Y, PhysicsModel, Pull
from vividnet_ros.physics.planar.networks.slope_network import SlopeModel
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of L-BFGS iterations that train the slope network. More take longer, and may fit noise.
_SLOPE_STEPS = 250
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
    if SLOPE not in found.strengths:
        return replace(model, slope={}), found
    return replace(
        model, slope=_train_slope(flights, found.errors + regression.effect(SLOPE, found.strengths[SLOPE]))
    ), found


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


def _train_slope(flights: Sequence[Flight], errors: Array) -> dict[str, Array]:
    """Trains the slope network so that its accelerations explain the flights' `errors`, and returns its weights."""
    integrals = np.zeros((len(flights), MAX_FLIGHT_FRAMES, MAX_FLIGHT_FRAMES))
    (places, wanted) = np.zeros((2, len(flights), MAX_FLIGHT_FRAMES), complex)
    counts = [len(flight.places) for flight in flights]
    for index, (flight, count, flight_errors) in enumerate(
        zip(flights, counts, np.split(errors, np.cumsum(counts)[:-1]), strict=True)
    ):
        integrals[index, :count, :count], wanted[index, :count] = flight.integral, flight_errors
        places[index] = np.resize(flight.places, MAX_FLIGHT_FRAMES)
    integral, inputs, target = (
        torch.tensor(array, dtype=torch.float32)
        for array in (integrals, places[..., None].view(float), wanted[..., None].view(float))
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = SlopeModel()
    network.low, network.high = inputs.amin(dim=(0, 1)), inputs.amax(dim=(0, 1)) + 1e-6
    network.strength = (target.norm(dim=(1, 2)) / integral.sum(dim=2).norm(dim=1)).median()[None]
    optimiser = torch.optim.LBFGS(network.parameters(), max_iter=_SLOPE_STEPS, line_search_fn="strong_wolfe")
    freedoms = 2 * (torch.tensor(counts) - 2)

    def cost() -> torch.Tensor:
        optimiser.zero_grad()
        loss = torch.log(
            ((integral @ network(inputs) - target) ** 2).sum(dim=(1, 2)) / freedoms + VARIANCE_FLOOR
        ).mean()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(cost)
    return {name: value.double().numpy() for name, value in network.state_dict().items()}
