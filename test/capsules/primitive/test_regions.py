"""Tests which pieces are joined again after the silhouette has been cut at its seams."""

import numpy as np
import pytest
from scipy.special import logit

from vividnet_ros.capsules.primitive.regions import cut

GREY, GREEN = (150, 140, 130), (130, 220, 130)


def regions_of(seams, lower_colour=GREY):
    """Cuts a grey block of 96×20 pixels, whose lower half has this colour. `seams` pairs places with probabilities."""
    picture, silhouette = np.full((64, 128, 3), 255, np.uint8), np.full((64, 128), -9.0)
    picture[22:32, 16:112], picture[32:42, 16:112], silhouette[22:42, 16:112] = GREY, lower_colour, 9
    seam, votes = np.full((64, 128), -9.0), np.full((16, 32, 7), -9.0)
    votes[..., 1] = 9
    for place, probability in seams:
        seam[place] = logit(probability)
    return cut(picture, silhouette, seam, votes, 1 + 1j, np.full(3, 255.0))


@pytest.mark.parametrize(("probability", "colour", "count"), [(0.55, GREEN, 2), (0.55, GREY, 1), (0.3, GREEN, 1)])
def test_a_long_seam_stays_if_it_is_likely_and_the_colours_are_distinct(probability, colour, count):
    assert len(regions_of([(np.s_[31:33], probability)], colour).areas) == count


def test_a_doubtful_piece_does_not_join_two_objects_that_a_strong_seam_separates():
    patch = [(np.s_[:28, 58:70], 0.2), (np.s_[:26, 60:68], 0.001)]
    labels = regions_of([*patch, (np.s_[28:, 63:65], 0.99)]).labels
    assert 0 < labels[36, 30] != labels[36, 100] > 0
    assert labels[23, 64] in (labels[36, 30], labels[36, 100])
