"""The Muon optimiser: momentum, with each layer's step made orthogonal before it is taken."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

# The share of the gradient's running mean that each step keeps. It averages about 14 small, noisy batches.
_MOMENTUM = 0.93
# The same for the squared gradient. It averages about 100 steps, since a noisy divisor would make steps erratic.
_VARIANCE_MOMENTUM = 0.99
# Decoupled weight decay, in units of the learning rate. Steps never shrink with the gradient, so without it the weights
# would keep growing.
_WEIGHT_DECAY = 0.04
# The published coefficients of the quintic Newton-Schulz iteration, which drives every singular value towards 1.
_QUINTIC = (3.4445, -4.7750, 2.0315)
# The root mean square of a step, in units of the learning rate. It is about Adam's, so that Adam's rates suit.
_STEP_SIZE = 0.25


def _orthogonal(matrix: Tensor) -> Tensor:
    """Approximates the nearest orthogonal matrix by five Newton-Schulz iterations."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-9)
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Muon for convolution kernels, which torch's implementation does not take.

    Biases and norms are one-dimensional, so their steps are divided by their gradients' root mean square, as in Adam.
    """

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                if (gradient := weights.grad) is None:
                    continue
                state = self.state[weights]
                momentum = state.setdefault("momentum", torch.zeros_like(weights)).lerp_(gradient, 1 - _MOMENTUM)
                if weights.ndim == 1:
                    variance = state.setdefault("spread", gradient**2).lerp_(gradient**2, 1 - _VARIANCE_MOMENTUM)
                    weights -= group["lr"] * momentum / (variance.sqrt() + 1e-8)
                else:
                    # Nesterov momentum, with a kernel flattened to one row for each output channel.
                    ahead = gradient.lerp(momentum, _MOMENTUM).flatten(1)
                    step = _orthogonal(ahead).reshape(weights.shape) * (_STEP_SIZE * max(ahead.shape) ** 0.5)
                    weights -= group["lr"] * (step + _WEIGHT_DECAY * weights)
