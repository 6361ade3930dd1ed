"""Tests the gaps between solids, and which rests on which."""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from helpers.depth_camera import box, cylinder, scene_of, sphere
from helpers.table_of_solids import CUBE, RESTING, TABLE, hull, misperceived, random_solid, tilted
from scipy.optimize import minimize

from vividnet_ros import Instance
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.convex import convex_of, separation
from vividnet_ros.scene.spatial.shapes import extent_along, signed_distance


def gap(*solids):
    return contact.gap(*scene_of(solids).objects)


def resting(items):
    return {(a.track, b.track) for a, b in permutations(items, 2) if contact.is_on(a, b)}


def test_gaps_of_known_length():
    assert gap(box(0, 0, CUBE), box(0.08, 0.09, CUBE, bottom=0.17)) == pytest.approx(0.13)
    assert gap(box(0, 0, CUBE), box(0.1, 0, CUBE, yaw=math.pi / 4)) == pytest.approx(0.075 - 0.025 * 2**0.5)
    assert gap(cylinder(0, 0, 0.04, 0.1), cylinder(0.06, 0.08, 0.02, 0.3)) == pytest.approx(0.07)
    assert gap(cylinder(0, 0, 0.04, 0.1), sphere(0.03, 0.04, 0.02, bottom=0.13)) == pytest.approx(0.04)
    assert gap(sphere(0, 0, 0.04), sphere(0.03, 0, 0.04)) == pytest.approx(-0.01)
    assert gap(box(0, 0, CUBE), box(0, 0, CUBE)) == gap(box(0, 0, CUBE), box(0.01, 0, CUBE, bottom=0.05)) == 0


def test_a_gap_has_a_separating_plane_as_wide_and_an_overlap_has_a_common_point():
    rng, overlaps = np.random.default_rng(0), 0
    for _ in range(300):
        a, b = random_solid(rng), random_solid(rng)
        distance, normal = separation(convex_of(a), convex_of(b))
        if distance > 0:
            between = extent_along(a, np.array(normal))[0] - extent_along(b, np.array(normal))[1]
            assert between == pytest.approx(distance, abs=1e-7)
        elif (overlaps := overlaps + 1) < 15:
            start = np.add(a.position, b.position) / 2
            deepest = minimize(
                lambda p, a=a, b=b: max(signed_distance(a, p), signed_distance(b, p)), start, method="Nelder-Mead"
            )
            assert deepest.fun < 1e-3
    assert 30 < overlaps < 270


def test_a_flat_thing_is_a_prism_whose_hollow_is_free():
    tray = Instance("square", width=0.2, height=0.2, attributes={"depth": 0.03, "stroke": 0.01})
    slab, paper = replace(tray, attributes={"depth": 0.03}), replace(tray, attributes={})
    inside, over, beside = scene_of(
        [sphere(0.02, 0, 0.04), box(0, 0, CUBE, bottom=0.1), box(0.165, 0, CUBE, bottom=0.06)]
    ).objects
    assert [contact.gap(inside, tray), contact.gap(slab, over), contact.gap(beside, slab)] == pytest.approx(
        [0.05, 0.07, 0.05]
    )
    assert contact.gap(inside, slab) < 0
    assert contact.gap(over, tray) == pytest.approx(math.hypot(0.065, 0.07))
    assert [contact.is_on(inside, flat) for flat in (tray, slab, paper)] == [False, False, True]
    assert (contact.landing_height(inside, [tray]), contact.landing_height(inside, [slab])) == (0, pytest.approx(0.03))


@pytest.mark.parametrize("flipped", [False, True])
def test_what_rests_on_what_is_found_in_spite_of_errors_and_with_z_into_the_table(flipped):
    rng = np.random.default_rng(1)
    for error in (0, *[0.002] * 20):
        scene = Similarity(flipped=flipped).scene(scene_of(misperceived(TABLE, rng, error)))
        assert resting(scene.objects) == RESTING


def test_thin_things_rest_on_each_other_one_way_only_and_a_hovering_one_is_only_above():
    card = (0.08, 0.05, 0.002)
    assert resting(scene_of([box(0, 0, card), box(0, 0, card, bottom=0.002)]).objects) == {(2, 1)}
    base, high = scene_of([hull(0, 0), box(0, 0, CUBE, bottom=0.06)]).objects
    assert (contact.is_on(high, base), contact.is_above(high, base), contact.is_above(base, high)) == (
        False,
        True,
        False,
    )


def test_a_lowered_solid_lands_on_faces_edges_and_curves_and_passes_what_it_only_grazes():
    def landing(solid, *others):
        item, *beneath = scene_of([solid, *others]).objects
        return contact.landing_height(item, beneath)

    assert landing(box(0, 0, CUBE), box(0.01, 0, CUBE), box(0, 0, CUBE, bottom=0.05)) == pytest.approx(0.1)
    assert landing(sphere(0.024, 0, 0.04), sphere(0, 0, 0.04)) == pytest.approx(0.032, abs=1e-6)
    lying = tilted(cylinder(0, 0, 0.04, 0.2), pitch=math.pi / 2)
    assert landing(box(0, 0.037, CUBE), lying) == pytest.approx(0.036, abs=1e-6)
    assert landing(box(0.048, 0, CUBE, bottom=1), box(0, 0, CUBE)) == 0
