"""Loads weights into torch networks, and saves and resumes training runs."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from vividnet_ros.errors import VividNetError
from vividnet_ros.weight_files import read_weights, write_weights


def _write(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_weights(path, {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()})


def _read(path: Path) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in read_weights(path).items()}


def load_weights(network: nn.Module, path: Path) -> None:
    """Loads the weights in an archive into the network, in place."""
    network.load_state_dict(_read(path))


class Run:
    """A resumable training run. It saves the weights at `output`, and a checkpoint with its whole state beside them."""

    def __init__(self, output: Path, network: nn.Module, optimiser: torch.optim.Optimizer, steps: int, seed: int):
        self._output, self._network, self._optimiser = output, network, optimiser
        self._checkpoint = output.with_suffix(".checkpoint.npz")
        self._settings = [steps, seed]

    def resume(self) -> int:
        """Restores the last checkpoint, if there is one, and returns the number of finished steps."""
        if not self._checkpoint.exists():
            return 0
        saved = _read(self._checkpoint)
        done, *settings = saved["progress"].tolist()
        if settings != self._settings:
            raise VividNetError(
                f"{self._checkpoint} is from a run of {settings[0]} steps with seed {settings[1]}: "
                "give the same settings to resume it, or choose another folder"
            )
        self._network.load_state_dict({name: saved[f"network/{name}"] for name in self._network.state_dict()})
        state = self._optimiser.state_dict()
        for key, tensor in saved.items():
            if key.startswith("optimiser/"):
                _, index, name = key.split("/")
                state["state"].setdefault(int(index), {})[name] = tensor
        self._optimiser.load_state_dict(state)
        return int(done)

    def optimiser_step(self, loss: Tensor, rate: float) -> None:
        """Takes one optimiser step on the loss at this learning rate, with the gradient's norm clipped to 1."""
        for group in self._optimiser.param_groups:
            group["lr"] = rate
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimiser.step()

    def save(self, done: int) -> None:
        """Writes the weights and the checkpoint. `done` is the number of finished steps."""
        weights = self._network.state_dict()
        _write(self._output, weights)
        tensors = {f"network/{name}": tensor for name, tensor in weights.items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        _write(self._checkpoint, {**tensors, "progress": torch.tensor([done, *self._settings])})
