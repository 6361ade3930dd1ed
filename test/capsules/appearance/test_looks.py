"""Tests looks and crops as data: their text, their similarity, and their stored form."""

import base64

import numpy as np
import pytest
from helpers.everyday import Put, silhouette, table
from helpers.looks import look
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import VividNetError
from vividnet_ros.capsules.appearance.colours import histogram_of
from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.appearance.look import MATCH, decoded, similarity


@given(st.integers(0, 99), st.floats(0, 1.5))
def test_a_look_keeps_its_similarities_through_its_text(kind, turn):
    assert similarity(look(kind), look(kind, turn)) == pytest.approx(np.cos(turn), abs=0.002)
    assert abs(similarity(look(kind), look(kind + 1, turn))) < 0.25


def test_looks_of_two_describers_do_not_compare():
    assert similarity(look(1), look(1, tag="other")) == 0


@pytest.mark.parametrize(("size", "matches"), [(0.0, True), (0.13, True), (0.07, True), (0.2, False), (0.05, False)])
def test_a_copy_of_twice_the_size_is_another_object_if_both_sizes_are_known(size, matches):
    assert (similarity(look(1, size=0.1), look(1, size=size)) > MATCH) == matches


@given(st.text() | st.binary().map(lambda data: "a." + base64.b64encode(data).decode()) | st.just(look(1)[:-8]))
def test_other_text_is_refused(text):
    with pytest.raises(VividNetError, match="is not a look"):
        decoded(text)


@pytest.mark.parametrize("put", [Put(1, 320, 240), Put(2, 10, 470, size=60), Put(3, 320, 240, size=400)])
def test_a_crop_keeps_its_mask_exactly_and_its_colours_nearly(put):
    picture, mask = table([put]), silhouette(put)
    crop = Crop.of(picture, mask)
    stored = Crop.from_webp(webp := crop.to_webp())
    assert len(webp) < 6000
    assert (stored.mask == crop.mask).all()
    assert np.abs(stored.picture.astype(int) - crop.picture).mean() < 4
    assert histogram_of(*stored) @ histogram_of(picture, mask) > 0.98
    assert not np.append(crop.mask[0], crop.mask[:, 0]).any()


@given(st.integers(0, 39), st.integers(0, 29), st.integers(1, 4), st.integers(1, 4))
def test_even_a_few_pixels_give_a_crop(x, y, width, height):
    mask = np.zeros((30, 40), bool)
    mask[y : y + height, x : x + width] = True
    assert Crop.from_webp(Crop.of(np.zeros((30, 40, 3), np.uint8), mask).to_webp()).mask.any()


@pytest.mark.parametrize("data", [b"", b"RIFF....WEBP"])
def test_what_is_no_crop_is_refused(data):
    with pytest.raises(VividNetError, match="not a picture with a mask"):
        Crop.from_webp(data)


def test_shade_changes_a_histogram_less_than_another_colour_does():
    put = Put(1, 320, 240)
    own, dim, other = (
        histogram_of(p, silhouette(put)) for p in (table([put]), table([put]) * 0.7, table([put])[..., ::-1])
    )
    assert own @ dim > 0.9
    assert own @ other < 0.2
