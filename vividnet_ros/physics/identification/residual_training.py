"""Trains a residual network on evidence that is linear in its outputs.

The network is tiny and the evidence is scarce, so the method is Bayesian: Levenberg-Marquardt steps, between which each
group of weights gets the decay that the evidence supports (MacKay's automatic relevance determination). An input or an
output that explains nothing is thereby switched off.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from vividnet_ros.physics.planar.networks.learnt_networks import WIDTH, Residual, speed_input
from vividnet_ros.scene.planar.polygons import Array

# The steps of training, and how many of them come before each new choice of the decays.
_STEPS, _STEPS_PER_DECAY = 36, 6
# The share of the speeds, at each end, that lies beyond those which the network tells apart. So few could not be
# learnt.
_RARE_SPEEDS = 0.01
# The network's trend is followed up to this many times the highest speed that was seen, and is constant beyond that.
_EXTRAPOLATION = 1.3
# The bounds on a group's decay, which is one over the variance of its weights. The lower keeps the network smooth, and
# the upper has already switched the group off.
_DECAYS = (0.1, 1e6)
# The groups of weights: the hidden layer's for the speed and for the direction, the embedding that all kinds share,
# each kind's own, and those of the two outputs.
_SPEED, _DIRECTION, _SHARED, _KINDS, _FIRST_OUTPUT, _SECOND_OUTPUT = range(6)


class Evidence(NamedTuple):
    """What is known of a network's two outputs at N points.

    `design` times the flattened (N, 2) outputs should give `target`, with errors of variance 1. Each point has a speed,
    a unit direction, and (N, 2) `rows` of the model's traits, of which the second is 0 for a single body.
    """

    speeds: Array
    directions: Array
    rows: Array
    design: sparse.csr_matrix
    target: Array


class Training(NamedTuple):
    """A trained network, its (N, 2) outputs, and its log Bayes factor against a network that adds nothing."""

    network: Residual
    outputs: Array
    support: float


def trained(evidence: Evidence, rows: int, scale: float) -> Training:
    """Trains a network for a model with this many rows of traits. `scale` is the size of a large output."""
    low, high = np.quantile(evidence.speeds, (_RARE_SPEEDS, 1 - _RARE_SPEEDS)) * (1, _EXTRAPOLATION)
    members = np.eye(rows)[evidence.rows].sum(axis=1) * (np.arange(rows) > 0)
    seen, directions = members.any(axis=0), evidence.directions
    inputs = np.column_stack(
        (
            speed_input(evidence.speeds, low, high),
            directions.real,
            directions.imag,
            members.sum(axis=1),
            members[:, seen],
        )
    )
    groups = np.repeat(
        [_SPEED, _DIRECTION, _DIRECTION, _SHARED, *[_KINDS] * seen.sum(), _FIRST_OUTPUT, _SECOND_OUTPUT], WIDTH
    )
    # The outputs start at zero. The hidden units start as steps at various speeds, for various kinds.
    spreads = np.array([3.0, 0.3, 1.5 / inputs[0, 3], 0.7, 0.0, 0.0])
    weights = np.random.default_rng(0).standard_normal(len(groups)) * spreads[groups]
    decays, design = np.where(spreads, spreads, 0.3) ** -2.0, evidence.design * scale
    damping, support = 1e-3, 0.0

    def forward(weights: Array) -> tuple[Array, Array]:
        layers = weights.reshape(-1, WIDTH)
        hidden = np.tanh(inputs @ layers[:-2])
        return hidden, hidden @ layers[-2:].T

    def errors_of(weights: Array) -> Array:
        return design @ forward(weights)[1].ravel() - evidence.target

    def cost(weights: Array) -> float:
        return float((errors_of(weights) ** 2).sum() + decays[groups] @ weights**2)

    for step in range(1, _STEPS + 1):
        jacobian = design @ _derivatives(inputs, forward(weights)[0], weights.reshape(-1, WIDTH)[-2:])
        hessian = jacobian.T @ jacobian + np.diag(decays[groups])
        gradient, before = jacobian.T @ errors_of(weights) + decays[groups] * weights, cost(weights)
        while damping < 1e6:
            tried = weights - np.linalg.solve(hessian + damping * np.diag(hessian.diagonal()), gradient)
            if cost(tried) <= before:
                weights, damping = tried, damping / 10
                break
            damping *= 4
        if step % _STEPS_PER_DECAY == 0:
            complexity = np.linalg.slogdet(hessian)[1] - np.log(decays[groups]).sum()
            support = float(evidence.target @ evidence.target - cost(weights) - complexity) / 2
            determined = np.bincount(groups, 1 - decays[groups] * np.linalg.inv(hessian).diagonal())
            decays, damping = (determined / (np.bincount(groups, weights**2) + 1e-30)).clip(*_DECAYS), 1e-3
    layers, embeddings = weights.reshape(-1, WIDTH), np.zeros((rows, WIDTH))
    embeddings[seen] = layers[3] + layers[4:-2]
    network = Residual(np.array([low, high]), layers[:3].T, scale * layers[-2:], embeddings, 1.0 * seen, np.zeros(rows))
    return Training(network, scale * forward(weights)[1], support)


def _derivatives(inputs: Array, hidden: Array, output: Array) -> Array:
    """Returns the (2 N, weights) derivatives of the flattened outputs."""
    found = np.zeros((len(inputs), 2, inputs.shape[1] + 2, WIDTH))
    found[:, :, :-2] = inputs[:, None, :, None] * ((1 - hidden**2)[:, None] * output)[:, :, None]
    found[:, 0, -2] = found[:, 1, -1] = hidden
    return found.reshape(2 * len(inputs), -1)
