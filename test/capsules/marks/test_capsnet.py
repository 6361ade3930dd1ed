"""Tests the classical capsule network, the framing of its input, and the tracing of its output."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiles import written

from vividnet_ros.capsules.marks.capsnet import CapsNet, margin_loss, route, squash
from vividnet_ros.capsules.marks.ink import ink_on
from vividnet_ros.capsules.marks.tracing import traced
from vividnet_ros.scene.planar import polygons


def test_squash_keeps_the_direction_and_bounds_the_length():
    squashed = squash(torch.tensor([[3.0, 4.0], [0.0, 0.0], [0.0, -1.0]]))
    assert squashed.numpy() == pytest.approx(np.array([[15 / 26, 20 / 26], [0, 0], [0, -0.5]]), abs=1e-6)


def test_the_margin_loss_of_known_lengths():
    loss = margin_loss(torch.tensor([[0.95, 0.05], [0.5, 0.3]]), torch.tensor([[1.0, 0.0], [1.0, 0.0]]))
    assert loss.item() == pytest.approx((0.4**2 + 0.5 * 0.2**2) / 2)


def test_routing_sends_parts_to_the_parent_that_they_agree_on():
    """A rectangle and a triangle predict the same boat, and opposite houses."""
    predictions = torch.tensor([[[[2.0, 0.0], [0.0, 2.0]]], [[[2.0, 0.0], [0.0, -2.0]]]])
    (once, even), (twice, coupling) = route(predictions, 1), route(predictions, 2)
    assert even.ravel().tolist() == [0.5] * 4
    assert once.norm(dim=-1).tolist() == [pytest.approx([0.8, 0], abs=1e-6)]
    assert coupling[:, 0, 0].tolist() == pytest.approx([1 / (1 + np.exp(-1.6))] * 2)
    assert once[0, 0, 0] < twice[0, 0, 0] < route(predictions, 3)[0][0, 0, 0]


def test_the_published_size_has_the_published_weights():
    network = CapsNet(10, "published")
    assert network.matrices.shape == (1152, 8, 160)
    assert sum(weights.numel() for weights in network.parameters()) == 8_215_568
    assert network(torch.zeros(1, 1, 28, 28)).shape == (1, 10, 16)


@given(st.sampled_from("23457"), st.floats(0.4, 2), st.integers(0, 40), st.permutations([20, 130, 240]), st.booleans())
def test_ink_is_framed_alike_at_any_size_place_and_colour(text, scale, margin, colour, dark):
    amounts = np.pad(cv2.resize(written(text), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), (margin, 3))
    ground = np.full(3, 0 if dark else 255)
    ink = ink_on(ground + amounts[..., None] / 255 * (colour - ground))
    assert np.abs(ink.framed() - ink_on(written(text)[..., None]).framed()).mean() < 0.03
    assert ink.colour == pytest.approx(colour, abs=10)


@pytest.mark.parametrize("text", ["1", "8", "6", "%", "="])
def test_one_outline_holds_every_piece_and_hole(text):
    picture = cv2.resize(written(text, pen=7), (48, 48), interpolation=cv2.INTER_AREA) / np.float32(255)
    outline, pixels = traced(picture), np.arange(48) + 1j * np.arange(48)[:, None]
    distances = polygons.signed_distance(outline, pixels, polygons.true_edges(outline))
    assert np.abs(np.clip(0.5 - distances, 0, 1) - picture).max() < 0.6
    assert polygons.area(outline) == pytest.approx(picture.sum(), rel=0.15)
