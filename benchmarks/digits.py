"""Compares the CapsNet with a plain CNN: ./run exec python benchmarks/digits.py FOLDER [--pictures docs]

FOLDER holds MNIST's four IDX files, or Fashion-MNIST's. Two networks train at a time, on one thread each. It exits 1
if a figure misses its target.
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
# The side in pixels of a picture of two overlapping digits: 28, and 4 on each side for the shifts.
PAIR_SIDE = 36


@cache
def load_split(folder, part, device):
    """Returns the pictures, from 0 to 1, and the classes of the "train" or "t10k" part of the data set."""
    pictures, classes = read_labelled_idx(min(folder.glob(f"{part}-images*")))
    return torch.tensor(pictures[:, None], device=device) / 255, torch.tensor(classes, device=device).long()


def single_digits(pictures, classes):
    """Returns a random training batch of jittered digits."""
    chosen = torch.randint(len(classes), (BATCH,), device=classes.device)
    return MarkBatch.of(jittered(pictures[chosen]), classes[chosen])


def pairs(pictures, classes, count=BATCH):
    """Returns a batch in which two digits of different classes overlap, each shifted by up to 4 pixels either way."""
    first, second = torch.randint(len(classes), (2, 2 * count), device=classes.device)
    chosen = torch.stack((first, second))[:, classes[first] != classes[second]][:, :count].ravel()
    places = torch.randint(9, (2, len(chosen), 1), device=classes.device) + torch.arange(PAIR_SIDE).to(chosen)
    padded, which = nn.functional.pad(pictures[chosen, 0], (8,) * 4), torch.arange(len(chosen)).to(chosen)
    alone = padded[which[:, None, None], places[0, :, :, None], places[1, :, None]][:, None]
    return MarkBatch((alone[:count] + alone[count:]).clamp(max=1), which % count, classes[chosen], alone)


def encoder_weights(network):
    """Returns the number of the network's weights, without its decoder."""
    return sum(weights.numel() for name, weights in network.named_parameters() if not name.startswith("decoder"))


def baseline_cnn(like, size):
    """Returns a CNN of the same size as the capsule network `like`.

    It has the same convolutions, and then a hidden layer with as many weights as the transformation matrices.
    """
    features = len(like.matrices) * like.matrices.shape[1]
    hidden = round(like.matrices.numel() / (features + like.classes))
    head = nn.Flatten(), nn.ReLU(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, like.classes)
    return nn.Sequential(convolutions(size), *head).to(memory_format=torch.channels_last)


def cnn_loss(network, batch):
    scores = network(batch.pictures)
    wanted = torch.zeros_like(scores).index_put_((batch.owners, batch.classes), scores.new_ones(()))
    return nn.functional.cross_entropy(scores, wanted / wanted.sum(1, keepdim=True))


def trial(options, steps, overlapping=False, plain=False, rounds=3, reconstruction=True):
    """Trains one network. Returns it, its test error in percent, and the minutes that the training took."""
    tune_process(1)
    torch.manual_seed(options.seed)
    network = CapsNet(10, options.size, rounds, PAIR_SIDE if overlapping else 28)
    network = (baseline_cnn(network, options.size) if plain else network).to(options.device)
    loss = cnn_loss if plain else partial(capsule_loss, reconstruction=RECONSTRUCTION * reconstruction)
    draw, began = (
        partial(pairs if overlapping else single_digits, *load_split(options.folder, "train", options.device)),
        time.monotonic(),
    )
    for _ in descend(network, lambda: loss(network, draw()), steps, RATES[options.size]):
        pass
    minutes, batch = (time.monotonic() - began) / 60, test_batch(options, overlapping)
    truth = batch.classes.reshape(1 + overlapping, -1).T
    with torch.no_grad():
        scores = torch.cat([network(chunk.to(options.device)).cpu() for chunk in batch.pictures.split(250)])
    named = (scores if plain else scores.norm(dim=-1)).topk(1 + overlapping).indices
    return network.cpu(), 100 * (named.sort()[0] != truth.sort()[0]).any(1).float().mean().item(), minutes


def test_batch(options, overlapping):
    torch.manual_seed(0)
    test = load_split(options.folder, "t10k", "cpu")
    return pairs(*test, 10_000) if overlapping else MarkBatch.of(*test)


@torch.no_grad()
def drawn_apart(network, batch):
    """Returns the percentage of pairs that the decoder separates, and a picture of twelve decoded pairs.

    A pair is separated if each drawing is nearer to its own digit than to the other digit, or to both together.
    """
    capsules = torch.cat([network(chunk) for chunk in batch.pictures.split(250)])
    drawn = network.decode(capsules[batch.owners, batch.classes], batch.classes).numpy()
    drawn, alone = (array.reshape(2, -1, PAIR_SIDE, PAIR_SIDE) for array in (drawn, batch.alone.numpy()))
    both = batch.pictures[:, 0].numpy()
    apart = misfits(drawn, alone) < np.minimum(misfits(drawn, alone[::-1]), misfits(drawn, both[None]))
    coloured = drawn[0, ..., None] * (0, 0.6, 1) + drawn[1, ..., None] * (1, 0.6, 0)
    return 100 * apart.all(axis=0).mean(), np.hstack(coloured[:12])


@torch.no_grad()
def dimensions(network, batch, digit=5):
    """Returns a picture of what each dimension of the digit's typical capsule encodes.

    Each column varies one dimension, from 0.25 less at the top to 0.25 more at the bottom.
    """
    outputs = network(batch.pictures[batch.classes == digit][:250])[:, digit]
    typical = outputs[(outputs - outputs.mean(0)).norm(dim=1).argmin()]
    capsules = typical + torch.linspace(-0.25, 0.25, 5)[:, None, None] * torch.eye(DIMENSIONS)
    drawn = network.decode(capsules.reshape(-1, DIMENSIONS), torch.full((5 * DIMENSIONS,), digit))
    return np.vstack([np.hstack(row) for row in drawn.reshape(5, DIMENSIONS, 28, 28).numpy()])


def save(options, name, picture):
    if options.pictures:
        large = cv2.resize(np.rint(255 * picture.clip(0, 1)).astype(np.uint8), None, fx=2, fy=2)
        cv2.imwrite(str(options.pictures / name), large)


def figures(options):
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        start = partial(pool.submit, trial, options)
        full = [start(options.steps, plain=plain) for plain in (False, True)]
        overlapping = [start(options.steps // 2, True, plain) for plain in (False, True)]
        settings = {key: start(options.steps // 5, rounds=key[0], reconstruction=key[1]) for key in PUBLISHED}
        short_cnn = start(options.steps // 5, plain=True)

        (network, error, minutes), (peer, peer_error, peer_minutes) = (future.result() for future in full)
        yield "test error, %", error, 0.7, f"the CNN: {peer_error:.2f}. Published: 0.25, and 0.39 for a CNN"
        yield "  minutes of training", minutes, 45, f"the CNN: {peer_minutes:.1f}"
        yield "  thousand weights, less the decoder", encoder_weights(network) / 1e3, None, encoder_weights(peer) / 1e3
        save(options, "dimensions.png", dimensions(network, test_batch(options, False)))

        (network, error, minutes), (_, peer_error, peer_minutes) = (future.result() for future in overlapping)
        note = f"in {minutes:.1f} minutes. The CNN: {100 - peer_error:.1f} in {peer_minutes:.1f}"
        yield "overlapping pairs with both digits named, %", 100 - error, None, note
        apart, picture = drawn_apart(network, test_batch(options, True))
        yield "  and with both drawn apart, given their names, %", apart, None, ""
        save(options, "overlapping.png", picture)

        for (rounds, reconstruction), outcome in settings.items():
            note = f"the CNN: {short_cnn.result()[1]:.2f}. Published: {PUBLISHED[rounds, reconstruction]}"
            name = f"a fifth of the steps, {rounds} rounds, {'with' if reconstruction else 'no'} reconstruction, %"
            yield name, outcome.result()[1], None, note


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
