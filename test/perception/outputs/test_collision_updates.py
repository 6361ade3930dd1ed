"""Tests which collision objects are sent, against the rules by which MoveIt applies them."""

import numpy as np
import pytest
from helpers.depth_camera import box, cylinder, scene_of
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros.perception.outputs.collision_bodies import object_body
from vividnet_ros.perception.outputs.collision_updates import CollisionUpdates, Grasp, Operation


def bodies(**solids):
    scene = scene_of(list(solids.values()))
    return {name: object_body(item, scene, "base", np.eye(4)) for name, item in zip(solids, scene.objects, strict=True)}


def cube(x=0.0, side=0.05, yaw=0.0):
    return box(x, 0.5, (side, side, 0.05), yaw=yaw)


def sent(updates, grasps=(), **solids):
    return [(each.id, each.operation.name) for each in updates.updates(bodies(**solids), grasps)]


def test_a_body_is_added_moved_replaced_and_removed_and_noise_sends_nothing():
    updates, can = CollisionUpdates(), cylinder(0.3, 0.5, 0.06, 0.1)
    assert sent(updates, a=cube(), b=can) == [("a", "ADD"), ("b", "ADD")]
    assert sent(updates, a=cube(0.002, 0.051), b=can) == []
    assert sent(updates, a=cube(0.004), b=can) == [("a", "MOVE")]
    assert sent(updates, a=cube(0.004, yaw=np.pi / 2), b=can) == []
    assert sent(updates, a=cube(0.004, yaw=0.3), b=can) == [("a", "MOVE")]
    assert sent(updates, a=cube(0.004, 0.07)) == [("b", "REMOVE"), ("a", "ADD")]
    updates.resend()
    assert sent(updates, a=cube(0.004, 0.07)) == [("a", "ADD")]


def test_a_held_body_is_left_alone_until_it_is_released():
    updates, grasp = CollisionUpdates(), [Grasp(np.array([0.3, 0.5, 0.03]), 0.05)]
    sent(updates, a=cube(), near=cube(0.33))
    updates.hold("a")
    assert sent(updates, a=cube(0.1), near=cube(0.33)) == []
    # Its track ends, and it gets a new one in the gripper. A neighbour that was there before stays an obstacle.
    assert sent(updates, grasp, b=cube(0.3), near=cube(0.32), far=cube(0.5)) == [("far", "ADD"), ("near", "MOVE")]
    updates.release_all()
    assert sent(updates, b=cube(0.3), near=cube(0.32), far=cube(0.5)) == [("b", "ADD"), ("a", "REMOVE")]


def test_a_grasp_hides_one_body_of_its_size_and_no_other():
    grasp, slab = [Grasp(np.array([0, 0.5, 0.03]), 0.15)], cube(side=1.0)
    assert sent(CollisionUpdates(), grasp, table=slab, beside=cube(0.12)) == [("table", "ADD"), ("beside", "ADD")]
    assert sent(CollisionUpdates(), grasp, close=cube(0.06), held=cube(0.01)) == [("close", "ADD")]


def test_the_planner_s_account_removes_an_earlier_run_s_bodies_and_restores_lost_ones():
    updates = CollisionUpdates()
    sent(updates, a=cube(), b=cube(0.2), c=cube(0.4))
    updates.correct(["old", "a", "c"], ["c"])
    assert sent(updates, a=cube(), b=cube(0.2), c=cube(0.6)) == [("c", "REMOVE"), ("b", "ADD"), ("old", "REMOVE")]


@given(st.lists(st.dictionaries(st.integers(0, 19), st.integers(0, 3), max_size=20), min_size=1, max_size=4))
def test_the_planner_s_world_catches_up_in_small_batches_that_it_would_accept(scenes):
    updates, world = CollisionUpdates(), {}
    for places in (*scenes, *[scenes[-1]] * 5):
        batch = updates.updates(bodies(**{str(name): cube(0.1 * place) for name, place in places.items()}))
        assert len(batch) < 10
        for name, operation, body in batch:
            assert operation is Operation.ADD or name in world
            world[name] = body and body.pose[0, 3]
        world = {name: x for name, x in world.items() if x is not None}
    assert world == pytest.approx({str(name): 0.1 * place for name, place in scenes[-1].items()})


def test_no_body_waits_for_ever_while_all_keep_moving():
    updates, names = CollisionUpdates(), [str(number) for number in range(20)]
    batches = [sent(updates, **dict.fromkeys(names, cube(0.01 * step))) for step in range(9)]
    assert {name for batch in batches[-3:] for name, _ in batch} == set(names)
