"""The Muon optimiser: momentum, with each layer's step made orthogonal before it is taken."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM, _SPREAD_MOMENTUM = 0.93, 0.99
_DECAY = 0.04
# The published quintic Newton-Schulz iteration, which drives every singular value towards 1.
_QUINTIC = (3.4445, -4.7750, 2.0315)
# The root mean square of a step, in units of the rate: about what Adam's is.
_STEP_SIZE = 0.25


def _orthogonal(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-9)
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """torch's own takes no convolution kernels. Biases and norms are scaled by their gradients' spread instead."""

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
                    spread = state.setdefault("spread", gradient**2).lerp_(gradient**2, 1 - _SPREAD_MOMENTUM)
                    weights -= group["lr"] * momentum / (spread.sqrt() + 1e-8)
                else:
                    ahead = gradient.lerp(momentum, _MOMENTUM).flatten(1)
                    step = _orthogonal(ahead).reshape(weights.shape) * (_STEP_SIZE * max(ahead.shape) ** 0.5)
                    weights -= group["lr"] * (step + _DECAY * weights)
