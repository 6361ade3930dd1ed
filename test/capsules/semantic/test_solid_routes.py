"""Tests that taught arrangements of solids are recognised from any side, and that others are not."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.arrangements import (
    ARCH,
    BLUE,
    CAN,
    GREEN,
    RED,
    TRAIN,
    YELLOW,
    as_hull,
    in_pixels,
    mirrored,
    misread,
    observed,
    put,
    random_arrangement,
    stretched,
    tipped,
)
from helpers.depth_camera import DepthCamera, box, cylinder, looking, sphere

from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.tracking.composite_tracking import CompositeTracker
from vividnet_ros.perception.tracking.symbol_persistence import SymbolPersistence
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.model import Sighting, new_number
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.spatial.footprint import heading_of, heights_of

# A wall, with a pillar at one end and a small block close behind it.
GATE = [
    (box(0, 0, (0.14, 0.03, 0.1)), RED),
    (cylinder(0.095, 0, 0.05, 0.06), YELLOW),
    (box(0, 0.035, (0.04, 0.04, 0.03)), BLUE),
]


def knowing(**arrangements):
    lessons = (
        Lesson(n, Remedy.NEW_CAPSULE, name, 1000 + n, "", in_pixels(put(arrangement)))
        for n, (name, arrangement) in enumerate(arrangements.items(), 1)
    )
    return CapsuleNetwork(Knowledge(tuple(lessons)))


def parsed(network, arrangement, **camera):
    scene = observed(arrangement)
    return network.parse(scene.objects, scene.view, viewpoint=DepthCamera(looking(**camera)).viewpoint)


def names(network, arrangement, **camera):
    return sorted(root.symbol for root in parsed(network, arrangement, **camera) if root.parts)


@pytest.mark.parametrize("heading", [0.0, 1.0, -2.5])
@pytest.mark.parametrize("form", [Similarity(), Similarity(flipped=True), Similarity(50 + 9j, 0, 1024, True)])
def test_a_composite_has_its_pose_and_size_in_metres_or_pixels_with_z_either_way(form, heading):
    items = map(form.instance, observed(put(TRAIN, 0.1, 0.5, heading)).objects)
    (train,) = map(form.inverse.instance, knowing(train=TRAIN, arch=ARCH).parse(list(items)))
    middle = 0.1 + 0.5j + 0.025j * np.exp(1j * heading)
    assert (train.symbol, train.p, train.angle) == (
        "train",
        pytest.approx(1, abs=0.001),
        pytest.approx(heading, abs=0.01),
    )
    assert train.solid.position == pytest.approx((middle.real, middle.imag, 0.055), abs=0.001)
    assert train.solid.size == pytest.approx((0.14, 0.11, 0.11), abs=0.001)
    assert (train.centre, train.width, train.attributes["depth"]) == pytest.approx((middle, 0.14, 0.11), abs=0.001)
    assert heading_of(train.solid) == pytest.approx(heading, abs=0.01)
    check_instance(train)


def test_noisy_arrangements_are_found_twice_among_clutter():
    rng = np.random.default_rng(0)
    things = {f"thing {n}": random_arrangement(rng, count) for n, count in enumerate([2, 3, 4, 5] * 3)}
    network = knowing(**{name: misread(rng, thing) for name, thing in things.items()})
    for name, thing in things.items():
        clutter = [piece for x in (-0.3, -0.1, 0.1, 0.3) for piece in put(random_arrangement(rng, 1), x, 0.9)]
        scene = [*put(thing, -0.2, 0.5, 7 * rng.random()), *clutter, *put(thing, 0.2, 0.5, 7 * rng.random())]
        assert names(network, misread(rng, scene)) == [name, name]


@pytest.mark.parametrize(
    "other",
    [
        mirrored(TRAIN),
        stretched(TRAIN, 1.5),
        stretched(TRAIN, 0.6),
        put(TRAIN[:3], 0, 0, math.pi),
        [*TRAIN[:3], (sphere(-0.095, 0, 0.05), GREEN)],
        [TRAIN[0], (TRAIN[1][0], YELLOW), (TRAIN[2][0], BLUE), TRAIN[3]],
        [TRAIN[0], (box(-0.04, 0, (0.06,) * 3, bottom=0.04, yaw=0.78), BLUE), *TRAIN[2:]],
        [
            (replace(s, position=tuple(1.5 * np.array(s.position)), size=tuple(1.5 * np.array(s.size))), c)
            for s, c in TRAIN
        ],
    ],
    ids=["mirrored", "taller", "lower", "incomplete", "rearranged", "colours swapped", "cube turned", "larger"],
)
def test_other_arrangements_of_the_same_parts_are_not_recognised(other):
    assert not names(knowing(train=TRAIN), put(other, heading=0.4))


def test_a_part_is_filled_in_only_where_the_camera_cannot_see_its_place():
    network, seen = knowing(gate=GATE), put(GATE[:2])
    (gate,) = parsed(network, seen)
    block = gate.parts[2]
    assert (block.sighting, block.solid.shape, block.symbol) == (Sighting.FILLED, "box", "square")
    assert block.solid.position == pytest.approx((0, 0.585, 0.015), abs=0.001)
    assert 0.75 < gate.p < 0.9
    assert not names(network, seen, eye=(0, 1.1, 0.5))
    assert names(network, [*seen, (box(0, 0.66, (0.2, 0.03, 0.16)), GREEN)], eye=(0, 1.1, 0.5)) == ["gate"]
    assert not names(network, [*seen, (sphere(0, 0.595, 0.06), GREEN)])
    assert not any(root.parts for root in network.parse(observed(seen).objects, None))


def test_a_part_beyond_the_border_of_the_picture_counts_as_hidden():
    network, train = knowing(train=TRAIN), put(TRAIN[:3], 0.4, 0.55, -math.pi / 2)
    assert names(network, train) == ["train"]
    assert not names(network, train, at=(0.3, 0.55, 0))


@pytest.mark.parametrize("tilt", [(math.pi / 2, 0), (-math.pi / 2, 0), (0, math.pi / 2), (1.0, 0.3)])
def test_an_arrangement_is_recognised_on_its_side(tilt):
    (train,) = parsed(knowing(train=TRAIN), put(tipped(TRAIN, *tilt), heading=0.7))
    assert train.solid.size == pytest.approx((0.14, 0.11, 0.11), abs=0.002)
    assert not names(knowing(train=TRAIN), put(tipped(mirrored(TRAIN), *tilt)))


def test_a_row_of_cubes_is_no_fallen_tower_and_a_lesson_about_a_lying_thing_wins():
    tower = [(box(0, 0, (0.05,) * 3, bottom=0.05 * n), RED) for n in range(3)]
    network = knowing(tower=tower, can=CAN, roller=tipped(CAN))
    assert not names(network, put(tipped(tower)))
    (roller,) = parsed(network, put(tipped(CAN), heading=1.0))
    assert (roller.symbol, names(network, put(CAN))) == ("roller", ["can"])
    assert names(knowing(can=CAN), put(tipped(CAN), heading=1.0)) == ["can"]


def test_a_lone_solid_is_told_by_shape_proportions_size_and_colour():
    (can, paint), network = CAN[0], knowing(can=CAN, carton=[(box(0, 0, (0.05, 0.09, 0.14)), RED)])
    (found,) = parsed(network, put(CAN))
    assert (found.symbol, found.solid) == ("can", found.parts[0].solid)
    assert names(network, put([(as_hull(can), [0.7 * channel for channel in paint])])) == ["can"]
    assert names(network, put([(box(0, 0, (0.09, 0.05, 0.14), yaw=2.0), RED)])) == ["carton"]
    for other in (box(0, 0, can.size), cylinder(0, 0, 0.066, 0.07), cylinder(0, 0, 0.09, 0.157), sphere(0, 0, 0.08)):
        assert not names(network, put([(other, paint)]))
    assert not names(network, put([(can, RED)]))


def test_a_side_that_was_guessed_may_be_wrong_as_far_as_its_sigma_says():
    network, shallow = knowing(carton=[(box(0, 0, (0.06, 0.09, 0.14)), RED)]), box(0, 0, (0.06, 0.055, 0.14))
    assert not names(network, put([(shallow, RED)]))
    assert names(network, put([(replace(shallow, size_sigma=(0.001, 0.02, 0.001)), RED)])) == ["carton"]
    assert not names(network, put([(replace(shallow, size_sigma=(0.001, 0.001, 0.02)), RED)]))
    corner = replace(box(0, 0, (0.03, 0.03, 0.14)), size_sigma=(0.04, 0.04, 0.001))
    assert not names(network, put([(corner, RED)]))
    funnel = replace(box(0.04, 0.005, (0.02, 0.02, 0.07), bottom=0.04), size_sigma=(0.04, 0.04, 0.001))
    assert names(knowing(train=TRAIN), put([*TRAIN[:2], (funnel, YELLOW), TRAIN[3]])) == ["train"]


def test_the_nearer_of_two_similar_symbols_wins_and_the_other_is_the_runner_up():
    network = knowing(can=CAN, tin=stretched(CAN, 0.85))
    (tin,) = parsed(network, put(stretched(CAN, 0.87)))
    assert (tin.symbol, tin.route, tin.runner_up) == ("tin", 2, "can")
    assert 0.5 < tin.runner_up_p < tin.p


def test_a_symbol_is_decoded_in_picture_pixels_standing_on_the_table():
    raised = [(replace(s, position=(*s.position[:2], s.position[2] + 0.1)), paint) for s, paint in put(ARCH, 0, 0, 0.5)]
    network = knowing(arch=raised, can=CAN, train=TRAIN)
    arch = network.decode("arch")
    assert arch.solid.position == pytest.approx((0, 0, -0.055 * 1024), abs=0.5)
    assert arch.solid.size == pytest.approx(np.array([0.14, 0.04, 0.11]) * 1024, abs=1)
    assert heights_of(arch.parts[0].solid) == pytest.approx((0, 0.08 * 1024), abs=0.01)
    assert [network.decode(symbol).symmetry for symbol in ("arch", "can", "train")] == [2, 0, 1]
    assert network.parse_again([network.decode("train")])[0].symbol == "train"


def test_a_turning_composite_keeps_its_track_and_heading_and_has_its_twist():
    network, tracker, rng, tracks = knowing(arch=ARCH), CompositeTracker(new_number), np.random.default_rng(0), set()
    for step in range(25):
        centre, heading = complex(0.01 * step, 0.5), 0.3 * step
        leaves = observed(misread(rng, put(ARCH, centre.real, centre.imag, heading), 0.001)).objects
        moving = [leaf.moving(0.1 + 3j * (leaf.centre - centre), 3.0) for leaf in leaves]
        (arch,), _ = tracker.update(network.parse(moving), step * 10**8, [])
        tracks.add((arch.track, round((arch.angle - heading) / math.pi)))
        assert math.remainder(arch.angle - heading, math.pi) == pytest.approx(0, abs=0.1)
        assert math.remainder(heading_of(arch.solid) - arch.angle, math.tau) == pytest.approx(0, abs=1e-6)
        assert (*arch.solid.velocity, *arch.solid.angular_velocity) == pytest.approx((0.1, 0, 0, 0, 0, 3), abs=0.04)
        assert arch.spin == pytest.approx(3)
        assert min(arch.solid.size_sigma) > 0
    assert len(tracks) == 1


def test_a_lone_solid_keeps_its_name_while_it_is_misread():
    network, symbols = knowing(can=CAN), SymbolPersistence()
    for _ in range(20):
        symbols.update(parsed(network, put(CAN)), network)
    misfitted = parsed(network, put(stretched(CAN, 0.6), 0.1))
    kept = [symbols.update(misfitted, network)[0] for _ in range(101)]
    assert (kept[99].symbol, kept[99].solid, kept[100].symbol) == ("can", misfitted[0].solid, "circle")


def test_a_table_full_of_equal_cubes_is_shared_out_among_their_towers():
    tower = [(box(0, 0, (0.04,) * 3, bottom=0.04 * n), RED) for n in range(3)]
    towers = [piece for n in range(20) for piece in put(tower, 0.1 * (n % 5), 0.3 + 0.1 * (n // 5), n)]
    assert names(knowing(tower=tower, pair=tower[:2], cube=tower[:1]), towers) == ["tower"] * 20
