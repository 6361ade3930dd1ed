"""Tests what runs at camera rate between two slow looks: templates, the change map and the exposure."""

import cmath

import numpy as np
import pytest
from helpers.everyday import Put, silhouette, table

from vividnet_ros.perception.looks.change_map import ChangeMap
from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.looks.working_frames import WorkingFrames
from vividnet_ros.scene.planar import polygons

START = Put(2, 200, 240)


def followed(pictures, put=START):
    """Returns the template of `put` in the first picture, once it has been followed through the others."""
    frames = WorkingFrames()
    frame = frames.next(pictures[0], 0)
    template = Template(frame, silhouette(put))
    for number, picture in enumerate(pictures[1:], 1):
        template.follow(frame := frames.next(picture, number / 30))
    return template, complex(frame.to_frame(np.array(template.centre)))


@pytest.mark.parametrize("seed", range(4))
def test_an_object_is_followed_as_it_moves_and_turns(seed):
    rng = np.random.default_rng(seed)
    step, spin = cmath.rect(rng.uniform(2, 14), rng.uniform(-1, 1)), rng.uniform(-0.08, 0.08)
    puts = [Put(seed, 200 + n * step.real, 240 + n * step.imag, n * spin) for n in range(10)]
    template, centre = followed([table([put], seed=n) for n, put in enumerate(puts)], puts[0])
    assert centre == pytest.approx(200 + 240j + 9 * step, abs=0.7)
    assert template.similarity == pytest.approx(cmath.rect(1, 9 * spin), abs=0.04)
    assert polygons.area(template.outline) * 4 == pytest.approx(silhouette(puts[-1]).sum(), rel=0.08)


def test_a_still_object_stays_exactly_still_through_noise_and_a_change_of_exposure():
    template, centre = followed([(table([START], seed=n) * (1 - 0.06 * n)).astype(np.uint8) for n in range(6)])
    assert (centre, template.moved_s, template.similarity) == (followed([table([START])])[1], -np.inf, 1)
    assert template.agreement > 0.95


def test_a_hand_over_a_part_of_it_does_not_drag_it():
    template, centre = followed([table([START]), *(table([START], hand=(120 + 8 * n, 190)) for n in range(6))])
    assert centre == pytest.approx(200 + 240j, abs=1)
    assert 0.4 < template.agreement < 0.9


def test_it_is_lost_when_it_is_taken_and_found_when_it_is_back():
    assert followed([table([START]), table([Put(5, 200, 240)])])[0].is_lost
    template, centre = followed([table([START]), table([]), table([START._replace(x=230)])])
    assert not template.is_lost
    assert centre == pytest.approx(230 + 240j, abs=0.7)


def changes_between(*pictures):
    frames = WorkingFrames()
    changes = ChangeMap(frames.next(pictures[0], 0).picture)
    for picture in pictures[1:]:
        changes.update(frames.next(picture, 1).picture, np.zeros((240, 320), bool))
    return changes


def test_a_new_object_is_a_change_that_comes_to_rest():
    pictures = table([]), table([START], seed=1), table([START], seed=2)
    moving, resting = changes_between(*pictures[:2]), changes_between(*pictures)
    assert (moving.at_rest, resting.at_rest) == (False, True)
    assert resting.changed[silhouette(START)[::2, ::2]].mean() > 0.95
    assert not resting.changed[:, 150:].any()


@pytest.mark.parametrize(
    "light", [1.0, 0.6, 1 - 0.3 * np.exp(-(np.linspace(-5, 5, 640) ** 2))[:, None]], ids=["noise", "exposure", "shadow"]
)
def test_light_is_no_change(light):
    assert not changes_between(table([START]), (table([START], seed=1) * light).astype(np.uint8)).changed.any()
