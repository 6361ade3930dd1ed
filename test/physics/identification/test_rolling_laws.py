"""Tests that rolling resistance and cushions unlike the defaults are learnt from a few seconds of video."""

import numpy as np
import pytest
from support import pool_table

from vividnet_ros import VividNet

FPS, SIZE, RADIUS = 30, (1.2, 0.6), 0.022
SLOWING, REBOUND, GRIP = 0.2, 0.55, 0.15
EMPTY, (LEFT, TOP, RIGHT, BOTTOM) = pool_table.room((640, 320), inset=0.12)
CORNERS = np.array([(LEFT, TOP), (RIGHT, TOP), (RIGHT, BOTTOM), (LEFT, BOTTOM)]) - 0.5
PIXELS = (RIGHT - LEFT) / SIZE[0]


def rolled(place, velocity, frames):
    """The places at each frame, by the true laws."""
    place, velocity, path = np.array(place, float), np.array(velocity, float), []
    for step in range(40 * frames):
        path += [complex(*place)] * (step % 40 == 0)
        place += velocity / FPS / 40
        velocity *= max(1 - SLOWING / FPS / 40 / (np.linalg.norm(velocity) + 1e-9), 0)
        for axis in np.flatnonzero(
            (place < RADIUS) & (velocity < 0) | (place > np.subtract(SIZE, RADIUS)) & (velocity > 0)
        ):
            along = velocity[1 - axis]
            velocity[1 - axis] -= np.sign(along) * min(GRIP * (1 + REBOUND) * abs(velocity[axis]), abs(along) / 3)
            velocity[axis] *= -REBOUND
    return path


def watch(system, path, pushed=False):
    for step, place in enumerate(path):
        picture, centre = EMPTY.copy(), complex(*CORNERS[0]) + place * PIXELS
        pool_table.ball(picture, centre, 2 * RADIUS * PIXELS, pool_table.BALLS[0])
        if pushed:
            pool_table.hand(picture, centre - RADIUS * PIXELS, width=36)
        scene = system.watch(pool_table.filmed(picture, step), step / FPS)
    return scene


@pytest.fixture
def table(tmp_path):
    with VividNet(tmp_path, corners=CORNERS, size=SIZE, walls=True) as system:
        yield system


def ahead(system, scene):
    (ball,) = (item for item in system.predict(1.0, origin=f"@{scene.id}").observations()[-1].objects if not item.label)
    return ball.centre


def test_two_shots_give_the_laws_and_a_prediction_through_a_bounce(table):
    watch(table, rolled((0.15, 0.1), (0.6, 0.75), 60))
    watch(table, rolled((1.0, 0.5), (-0.75, -0.7), 60))
    study = table.learn_physics()
    assert study.adopted
    learnt = {
        entry.name: entry.value for entry in table.physics() if entry.subject == "world" and entry.basis == "learnt"
    }
    assert learnt["table_friction"] == pytest.approx(SLOWING, rel=0.15)
    assert (learnt["restitution"], learnt["friction"]) == pytest.approx((REBOUND, GRIP), abs=0.05)
    path = rolled((0.2, 0.5), (0.7, -0.65), 42)
    assert ahead(table, watch(table, path[:12])) == pytest.approx(path[-1], abs=0.03)


def test_with_nothing_to_learn_from_the_default_table_is_assumed_and_reported(table):
    scene = watch(table, [complex(0.2 + 0.01 * step, 0.3) for step in range(9)])
    study = table.learn_physics()
    assert not study.adopted
    assert "assume a usual table: a rolling resistance of 0.1 m/s²" in study.message
    assert ahead(table, scene) == pytest.approx(0.28 + 0.3 - 0.1 / 2 + 0.3j, abs=0.02)


def test_a_ball_that_a_hand_pushes_teaches_no_law(table):
    watch(table, [complex(0.25 + 0.008 * step, 0.3) for step in range(60)], pushed=True)
    study = table.learn_physics()
    assert not study.adopted
    assert "no disc has been seen to roll freely" in study.message
