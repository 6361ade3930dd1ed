"""The classical capsule network beside a plain CNN: ./run exec python benchmarks/digits.py FOLDER [--pictures docs]

FOLDER holds MNIST's four IDX files, or Fashion-MNIST's. Two networks train at a time, on one thread each. It exits 1
where a figure misses its target.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import torch
from support.report import report
from torch import nn

from vividnet_ros.capsules.marks.augmentation import jittered
from vividnet_ros.capsules.marks.capsnet import DIMENSIONS, CapsNet, convolutions
from vividnet_ros.capsules.marks.classifier import misfits
from vividnet_ros.capsules.marks.optimisation import BATCH, RATES, RECONSTRUCTION, MarkBatch, capsule_loss, descend
from vividnet_ros.compute import tune_process
from vividnet_ros.learning.editing.example_folders import read_labelled_idx

# The test error in percent that Sabour, Frosst and Hinton report for their network, by rounds and reconstruction.
PUBLISHED = {(1, False): 0.34, (1, True): 0.29, (3, False): 0.35, (3, True): 0.25}
CROWDED_SIDE = 36


@cache
def data(folder, part, device):
    pictures, classes = read_labelled_idx(min(folder.glob(f"{part}-images*")))
    return torch.tensor(pictures[:, None], device=device) / 255, torch.tensor(classes, device=device).long()


def singles(pictures, classes):
    chosen = torch.randint(len(classes), (BATCH,), device=classes.device)
    return MarkBatch.of(jittered(pictures[chosen]), classes[chosen])


def pairs(pictures, classes, count=BATCH):
    """Two digits of different classes over each other, each shifted by up to 4 pixels either way."""
    first, second = torch.randint(len(classes), (2, 2 * count), device=classes.device)
    chosen = torch.stack((first, second))[:, classes[first] != classes[second]][:, :count].ravel()
    places = torch.randint(9, (2, len(chosen), 1), device=classes.device) + torch.arange(CROWDED_SIDE).to(chosen)
    padded, which = nn.functional.pad(pictures[chosen, 0], (8,) * 4), torch.arange(len(chosen)).to(chosen)
    alone = padded[which[:, None, None], places[0, :, :, None], places[1, :, None]][:, None]
    return MarkBatch((alone[:count] + alone[count:]).clamp(max=1), which % count, classes[chosen], alone)


def encoder_weights(network):
    return sum(own.numel() for name, own in network.named_parameters() if not name.startswith("decoder"))


def plain_network(like, size):
    """The same convolutions, and then a hidden layer with as many weights as the transformation matrices."""
    features = len(like.matrices) * like.matrices.shape[1]
    hidden = round(like.matrices.numel() / (features + like.classes))
    head = nn.Flatten(), nn.ReLU(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, like.classes)
    return nn.Sequential(convolutions(size), *head).to(memory_format=torch.channels_last)


def plain_loss(network, batch):
    scores = network(batch.pictures)
    wanted = torch.zeros_like(scores).index_put_((batch.owners, batch.classes), scores.new_ones(()))
    return nn.functional.cross_entropy(scores, wanted / wanted.sum(1, keepdim=True))


def trial(given, steps, crowded=False, plain=False, rounds=3, reconstruction=True):
    """Trains one network. Returns it, its test error in percent, and the minutes that the training took."""
    tune_process(1)
    torch.manual_seed(given.seed)
    network = CapsNet(10, given.size, rounds, CROWDED_SIDE if crowded else 28)
    network = (plain_network(network, given.size) if plain else network).to(given.device)
    loss = plain_loss if plain else partial(capsule_loss, reconstruction=RECONSTRUCTION * reconstruction)
    draw, began = partial(pairs if crowded else singles, *data(given.folder, "train", given.device)), time.monotonic()
    for _ in descend(network, lambda: loss(network, draw()), steps, RATES[given.size]):
        pass
    minutes, batch = (time.monotonic() - began) / 60, test_batch(given, crowded)
    truth = batch.classes.reshape(1 + crowded, -1).T
    with torch.no_grad():
        scores = torch.cat([network(own.to(given.device)).cpu() for own in batch.pictures.split(250)])
    named = (scores if plain else scores.norm(dim=-1)).topk(1 + crowded).indices
    return network.cpu(), 100 * (named.sort()[0] != truth.sort()[0]).any(1).float().mean().item(), minutes


def test_batch(given, crowded):
    torch.manual_seed(0)
    test = data(given.folder, "t10k", "cpu")
    return pairs(*test, 10_000) if crowded else MarkBatch.of(*test)


@torch.no_grad()
def drawn_apart(network, batch):
    """The share of pairs whose drawings are each nearer their own digit than the other or both, and some drawings."""
    capsules = torch.cat([network(own) for own in batch.pictures.split(250)])
    drawn = network.decode(capsules[batch.owners, batch.classes], batch.classes).numpy()
    drawn, alone = (own.reshape(2, -1, CROWDED_SIDE, CROWDED_SIDE) for own in (drawn, batch.alone.numpy()))
    both = batch.pictures[:, 0].numpy()
    apart = misfits(drawn, alone) < np.minimum(misfits(drawn, alone[::-1]), misfits(drawn, both[None]))
    coloured = drawn[0, ..., None] * (0, 0.6, 1) + drawn[1, ..., None] * (1, 0.6, 0)
    return 100 * apart.all(axis=0).mean(), np.hstack(coloured[:12])


@torch.no_grad()
def dimensions(network, batch, digit=5):
    """A column for each dimension of the digit's typical capsule, from 0.25 less at the top to 0.25 more."""
    own = network(batch.pictures[batch.classes == digit][:250])[:, digit]
    typical = own[(own - own.mean(0)).norm(dim=1).argmin()]
    capsules = typical + torch.linspace(-0.25, 0.25, 5)[:, None, None] * torch.eye(DIMENSIONS)
    drawn = network.decode(capsules.reshape(-1, DIMENSIONS), torch.full((5 * DIMENSIONS,), digit))
    return np.vstack([np.hstack(row) for row in drawn.reshape(5, DIMENSIONS, 28, 28).numpy()])


def save(given, name, picture):
    if given.pictures:
        large = cv2.resize(np.rint(255 * picture.clip(0, 1)).astype(np.uint8), None, fx=2, fy=2)
        cv2.imwrite(str(given.pictures / name), large)


def figures(given):
    with ProcessPoolExecutor(given.workers, get_context("spawn")) as pool:
        start = partial(pool.submit, trial, given)
        full = [start(given.steps, plain=plain) for plain in (False, True)]
        crowded = [start(given.steps // 2, True, plain) for plain in (False, True)]
        settings = {key: start(given.steps // 5, rounds=key[0], reconstruction=key[1]) for key in PUBLISHED}
        brief = start(given.steps // 5, plain=True)

        (network, error, minutes), (peer, peer_error, peer_minutes) = (own.result() for own in full)
        yield "test error, %", error, 0.7, f"the CNN: {peer_error:.2f}. Published: 0.25, and 0.39 for a CNN"
        yield "  minutes of training", minutes, 45, f"the CNN: {peer_minutes:.1f}"
        yield "  thousand weights, less the decoder", encoder_weights(network) / 1e3, None, encoder_weights(peer) / 1e3
        save(given, "dimensions.png", dimensions(network, test_batch(given, False)))

        (network, error, minutes), (_, peer_error, peer_minutes) = (own.result() for own in crowded)
        beside = f"in {minutes:.1f} minutes. The CNN: {100 - peer_error:.1f} in {peer_minutes:.1f}"
        yield "overlapping pairs with both digits named, %", 100 - error, None, beside
        apart, picture = drawn_apart(network, test_batch(given, True))
        yield "  and with both drawn apart, given their names, %", apart, None, ""
        save(given, "overlapping.png", picture)

        for (rounds, reconstruction), outcome in settings.items():
            beside = f"the CNN: {brief.result()[1]:.2f}. Published: {PUBLISHED[rounds, reconstruction]}"
            name = f"a fifth of the steps, {rounds} rounds, {'with' if reconstruction else 'no'} reconstruction, %"
            yield name, outcome.result()[1], None, beside


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pictures", type=Path, help="a folder for the two pictures")
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--size", choices=list(RATES), default="small")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    sys.exit(report(figures(parser.parse_args())))
