"""Solids keep their tracks, sizes and twists while they move, touch, hide and are handled."""

import numpy as np
import pytest
from helpers.depth_camera import PAINTS, box, cylinder, sphere
from helpers.solid_scenes import moved
from helpers.solid_watching import Watcher, nearest

from vividnet_ros.scene.model import Ending, Sighting
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.rotations import from_angles

BLOCK, CAN = box(-0.1, 0.55, (0.09, 0.05, 0.05), yaw=0.3), cylinder(0.12, 0.6, 0.06, 0.08)
WEDGE = Solid(
    "hull", (0, 0.42, 0.03), from_angles(0, 0, 0.5), (0.1, 0.06, 0.06),
    vertices=((-0.5, -0.5, -0.5), (0.5, -0.5, -0.5), (0.5, 0.5, -0.5), (-0.5, 0.5, -0.5), (0.0, 0.0, 0.5)),
)  # fmt: skip


def tracks(scene):
    return {item.track for item in scene.objects}


def test_a_still_scene_keeps_its_tracks_and_shapes_and_has_no_motion():
    watch, solids = Watcher(), [BLOCK, CAN, sphere(0.12, 0.6, 0.04, bottom=0.08), WEDGE]
    scenes = [watch(solids) for _ in range(14)]
    for solid in solids:
        items = [nearest(scene, solid) for scene in scenes]
        assert {(item.track, item.solid.shape) for item in items} == {(items[0].track, solid.shape)}
        assert all(item.solid.velocity == item.solid.angular_velocity == (0, 0, 0) for item in items[4:])
        assert np.ptp([item.solid.position for item in items[6:]], axis=0).max() < 0.002
    assert all(len(scene.objects) == 4 and not scene.ended for scene in scenes)


@pytest.mark.parametrize("solid", [BLOCK, WEDGE], ids=["box", "hull"])
def test_a_sliding_and_spinning_solid_has_its_twist_and_counts_its_turns(solid):
    watch = Watcher()
    items = [watch([moved(solid, x=0.006 * n, y=0.003 * n, turn=0.12 * n)]).objects[0] for n in range(20)]
    assert len({item.track for item in items}) == 1
    close = 0.03 if solid.shape == "hull" else 0.01
    assert np.median([item.solid.velocity for item in items[5:]], axis=0) == pytest.approx((0.12, 0.06, 0), abs=close)
    assert np.median([item.solid.angular_velocity for item in items[5:]], axis=0) == pytest.approx((0, 0, 2.4), abs=0.4)
    assert items[-1].angle - items[0].angle == pytest.approx(0.12 * 19, abs=10 * close)


def test_a_box_that_is_lifted_and_tipped_has_its_vertical_speed_and_roll_rate():
    watch = Watcher()
    lifted = (Solid("box", (0, 0.55, 0.04 + 0.005 * n), from_angles(0.06 * n, 0, 0.4), BLOCK.size) for n in range(20))
    items = [watch([solid]).objects[0] for solid in lifted]
    assert len({item.track for item in items}) == 1
    assert np.median([item.solid.velocity for item in items[6:]], axis=0) == pytest.approx((0, 0, 0.1), abs=0.015)
    rates = np.median([item.solid.angular_velocity for item in items[6:]], axis=0)
    assert rates == pytest.approx(1.2 * np.array([np.cos(0.4), np.sin(0.4), 0]), abs=0.15)
    assert sorted(items[-1].solid.size) == pytest.approx(sorted(BLOCK.size), abs=0.004)


def test_a_block_keeps_its_track_and_its_size_as_it_passes_behind_a_wall():
    watch, wall, block = Watcher(), box(0, 0.47, (0.12, 0.03, 0.16)), box(-0.17, 0.58, (0.06, 0.04, 0.04), yaw=0.2)
    solids = [moved(block, x=0.0125 * n) for n in range(27)]
    scenes = [watch([solid, wall]) for solid in solids]
    items = [nearest(scene, solid) for scene, solid in zip(scenes, solids, strict=True)]
    assert all(tracks(scene) == tracks(scenes[0]) for scene in scenes)
    assert [items[n].sighting for n in (0, 13, 26)] == [Sighting.MEASURED, Sighting.COASTED, Sighting.MEASURED]
    for item, solid in zip(items, solids, strict=True):
        assert item.solid.position == pytest.approx(solid.position, abs=0.015)
        assert sorted(item.solid.size) == pytest.approx(sorted(block.size), abs=0.008)


def test_equal_cubes_of_one_colour_stay_two_when_one_is_pushed_flush_against_the_other():
    watch, still = Watcher(), box(0.025, 0.55, (0.05,) * 3)
    for n in range(18):
        scene = watch([still, pushed := moved(still, x=-0.05 - 0.008 * max(10 - n, 0))], PAINTS[:1])
        assert tracks(scene) == {1, 2}
    for solid in (still, pushed):
        assert nearest(scene, solid).sighting is Sighting.MEASURED
        assert nearest(scene, solid).solid.position == pytest.approx(solid.position, abs=0.004)


def test_tracks_begin_when_confirmed_and_end_when_gone():
    watch = Watcher()
    assert [len(watch(solids).objects) for solids in [[BLOCK]] * 2 + [[BLOCK, CAN]] * 3] == [1, 1, 1, 1, 2]
    scenes = [watch([CAN], PAINTS[1:]) for _ in range(8)]
    assert [end for scene in scenes for end in scene.ended] == [(1, Ending.GONE)]
    assert tracks(scenes[-1]) == {2}


def test_tracks_carry_on_while_there_is_no_depth():
    watch = Watcher()
    before = [watch([BLOCK, CAN]) for _ in range(5)][-1]
    for _ in range(10):
        scene = watch([BLOCK, CAN], depth=None)
        assert [(item.track, item.sighting) for item in scene.objects] == [(i.track, "coasted") for i in before.objects]
    after = watch([BLOCK, CAN])
    assert tracks(after) == tracks(before)
    assert {item.sighting for item in after.objects} == {Sighting.MEASURED}


def test_an_arm_that_reaches_in_is_no_object_and_marks_what_it_touches():
    watch = Watcher()
    for n in range(10):
        reach = 0.45 - 0.02 * min(n, 6)
        arm = Solid("cylinder", (reach + 0.04, 0.6, 0.11), from_angles(0, np.pi / 2, 0), (0.05, 0.05, 0.5))
        scene = watch([BLOCK, CAN, arm] if n else [BLOCK, CAN])
        assert tracks(scene) == {1, 2}
    assert len(scene.masked) == 1
    assert ["near_arm" in nearest(scene, solid).attributes for solid in (BLOCK, CAN)] == [False, True]


def test_two_flush_boxes_keep_their_sizes_through_an_impact():
    watch = Watcher()
    for x in (-0.2, -0.16, -0.12, -0.08, -0.055, -0.035, -0.02, -0.01, -0.005, -0.005):
        struck = max(x + 0.085, 0.02)
        seen = watch([box(x, 0.55, (0.07, 0.07, 0.05)), box(struck, 0.55, (0.1, 0.07, 0.04))])
    assert sorted(max(item.solid.size) for item in seen.objects) == pytest.approx([0.07, 0.1], abs=0.005)
