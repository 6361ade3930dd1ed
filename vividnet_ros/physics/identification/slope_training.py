"""Trains the network for the table's slope on free flights."""

from collections.abc import Sequence

import numpy as np
import torch

from vividnet_ros.physics.identification.free_flight import MAX_FLIGHT_FRAMES, VARIANCE_FLOOR, Flight
from vividnet_ros.physics.planar.networks.slope_network import SlopeModel
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of L-BFGS iterations. More take longer, and may fit noise.
_STEPS = 250


def train_slope(flights: Sequence[Flight], errors: Array) -> dict[str, Array]:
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
    optimiser = torch.optim.LBFGS(network.parameters(), max_iter=_STEPS, line_search_fn="strong_wolfe")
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
