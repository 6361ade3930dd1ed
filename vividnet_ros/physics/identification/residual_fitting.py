"""Fits the residual networks of φ_O to free flights, and of φ_R to impacts (6.1)."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from vividnet_ros.physics.estimation.least_squares import RolloutFit
from vividnet_ros.physics.identification.free_flight import VARIANCE_FLOOR, Flight
from vividnet_ros.physics.identification.residual_training import Evidence, trained
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.networks.learnt_networks import Residual, impact_residual
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The sizes of a large output: of φ_O's residual in 1/s, and of φ_R's in restitution or friction.
_MOTION_SCALE, _IMPACT_SCALE = 1.0, 0.3
# The log Bayes factor that a network needs, and that adding energy needs. Chance gives far less, but the errors of
# perception are not independent, so the margin is wide.
_MIN_SUPPORT = 25.0
# The log Bayes factor at which a first network for impacts is worth refining.
_FIRST_SUPPORT = 4.0
# A robust fit counts every error for less than it is. This factor gives those of well explained windows a variance of
# 1.
_IMPACT_WEIGHT = 1.7
# A network for impacts is not trained on fewer than this many. They could not tell a law from the outliers.
_MIN_IMPACTS = 30
# The share of a kind's sightings in which it must speed up before that is allowed. Fewer could be pushes by a hand.
_MIN_DRIVEN_SHARE = 0.05


def motion_network(model: PhysicsModel, flights: Sequence[Flight], errors: Array, variances: Array) -> Residual | None:
    """Returns a network that explains the flights' `errors`, which the model's named laws leave, or else None.

    `variances` say how well each flight can be explained at all.
    """
    weights = (variances + VARIANCE_FLOOR) ** -0.5
    # The outputs are a complex rate, which is multiplied by the velocity.
    blocks = [flight.integral * flight.velocities * weight for flight, weight in zip(flights, weights, strict=True)]
    real_blocks = [np.kron(block.real, np.eye(2)) + np.kron(block.imag, [[0, -1], [1, 0]]) for block in blocks]
    counts, velocities = list(map(len, blocks)), np.concatenate([flight.velocities for flight in flights])
    rows, speeds = np.repeat([flight.row for flight in flights], counts), np.abs(velocities)
    design, target = sparse.block_diag(real_blocks, "csr"), (errors * weights.repeat(counts)).view(float)
    evidence = Evidence(speeds, polygons.unit(velocities), np.column_stack((rows, 0 * rows)), design, target)
    network, outputs, support = trained(evidence, len(traits := model.numbers[model.trait_indices()]), _MOTION_SCALE)
    if support < _MIN_SUPPORT:
        return None
    slowing = traits[rows, Trait.DRAG] + traits[rows, Trait.AIR_DRAG] * speeds
    gains = np.maximum(outputs[:, 0] - slowing - traits[rows, Trait.TABLE_FRICTION] / (speeds + 1e-30), 0)
    misfit = design @ outputs.ravel() - target
    for row in np.unique(rows[gains > 0]):
        gaining = (rows == row) & (gains > 0)
        without = misfit - design @ np.column_stack((gains * gaining, 0 * gains)).ravel()
        if (without @ without - misfit @ misfit) / 2 > _MIN_SUPPORT and gaining[rows == row].mean() > _MIN_DRIVEN_SHARE:
            network.driven_speeds[row] = speeds[gaining].max()
    return network


def impact_network(model: PhysicsModel, fit: RolloutFit) -> Residual | None:
    """Returns a new network for the impacts in the fit's windows, or None if they show no need for one.

    The fit's bodies have the model's present network, if there is one.
    """
    responses = [response for response in fit.impact_responses() if len(response.velocities)]
    if sum(len(response.velocities) for response in responses) < _MIN_IMPACTS:
        return None
    velocities, rows, target = (
        np.concatenate([getattr(response, name) for response in responses]) for name in ("velocities", "rows", "target")
    )
    design = sparse.block_diag([response.design for response in responses], "csr")
    design, target = design * _IMPACT_WEIGHT, target * _IMPACT_WEIGHT
    if model.impact_residual:
        weights, applies = model.networks["impact"].view(np.recarray)[0], model.impact_residual.seen[rows].all(axis=1)
        present = [impact_residual(weights, velocity, *pair) for velocity, pair in zip(velocities, rows, strict=True)]
        target = target + design @ (np.array(present) * applies).view(float)
    evidence = Evidence(-velocities.real, polygons.unit(-velocities.conj()), rows, design, target)
    network, _, support = trained(evidence, 1 + len(model.kinds), _IMPACT_SCALE)
    # Until there is a network, the windows that need one most are taken for outliers, and show it only faintly.
    return network if support > (_MIN_SUPPORT if model.impact_residual else _FIRST_SUPPORT) else None
