"""Tests the rig: the robot's mask, a conveyor belt, a pusher, the region of interest, and the rate limit."""

from functools import partial

import numpy as np
import pytest
from helpers.pictures import BLUE, GREEN, nearest, photo, shape, table
from helpers.tilted_camera import camera, shot, thing
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vividnet_ros import VividNetError
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.pose_buffer import PoseBuffer, driven_body
from vividnet_ros.perception.camera.rig import Rig, belt_of, parse_heights
from vividnet_ros.perception.io.throttle import Throttle
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.physics.prediction.hidden_tracks import predict_hidden
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.model import Sighting

STEP_NS = 10**9 // 30
ARM = shape("square", 320, 160, 110, 330, colour=BLUE)
ARM_MASK = np.zeros((480, 640), np.uint8)
ARM_MASK[:330, 260:381] = 255
BELT = belt_of((320, 240, 640, 200, 0))


def film(pictures, rigs):
    perceiver = Perceiver(CapsuleNetwork(), predict_hidden=partial(predict_hidden, Predictor()))
    return [
        perceiver.follow(picture, index * STEP_NS, "eye", rig=rigs if isinstance(rigs, Rig) else rigs[index])
        for index, picture in enumerate(pictures)
    ]


def belt_speed(scene):
    return next(item for item in scene.objects if item.label == "belt").attributes["belt_speed"]


def test_only_the_region_of_interest_is_read_and_positions_stay_in_frame_pixels():
    picture = photo([shape("circle", 400, 300), shape("circle", 100, 100)])
    (scene,) = film([picture], Rig(roi=(300, 200, 9999, 400)))
    assert [item.centre for item in scene.objects] == pytest.approx([400 + 300j], abs=0.2)
    assert (scene.view[0], scene.view[2]) == (299.5 + 199.5j, 639.5 + 399.5j)
    with pytest.raises(VividNetError, match="holds nothing of a 640x480 frame"):
        film([picture], Rig(roi=(700, 0, 800, 100)))


def test_the_robot_s_body_is_no_object_and_hides_what_passes_beneath():
    seen = film((photo([shape("circle", 180 + 10 * i, 240), ARM], seed=i) for i in range(28)), Rig(mask=ARM_MASK))
    assert {(len(scene.objects), scene.objects[0].track) for scene in seen} == {(1, seen[0].objects[0].track)}
    half, under, out = (seen[index].objects[0] for index in (8, 14, 27))
    assert (half.symbol, half.centre, half.visible) == (
        "circle",
        pytest.approx(260 + 240j, abs=1),
        pytest.approx(0.5, abs=0.15),
    )
    assert (under.sighting, under.centre) == (Sighting.COASTED, pytest.approx(320 + 240j, abs=3))
    assert out.sighting is Sighting.MEASURED


def test_a_camera_stated_as_fixed_ignores_a_sliding_background():
    top = table((900, 480), grain=12)
    pictures = [photo([shape("circle", 300, 200)], top[:, 5 * i : 5 * i + 640], i) for i in range(8)]
    assert film(pictures, Rig())[-1].objects[0].vx == pytest.approx(150, abs=10)
    fixed = film(pictures, Rig(fixed=True))[-1]
    assert (fixed.objects[0].vx, fixed.camera.x) == pytest.approx((0, 0), abs=1)


@pytest.mark.parametrize("told", [True, False])
def test_a_belt_that_stops_and_starts_carries_a_hidden_thing_with_it(told):
    speeds = [300] * 13 + [0] * 15 + [300] * 13
    travelled = np.cumsum(speeds) // 30
    top, pictures = table((1000, 200), 120, grain=12), []
    for index, way in enumerate(travelled):
        ground = table()
        ground[140:340] = top[:, 300 - way : 940 - way]
        pictures.append(photo([shape("circle", 180 + way, 240), ARM], ground, index))
    seen = film(pictures, [Rig(mask=ARM_MASK, belt=BELT, belt_speed=speed if told else None) for speed in speeds])
    discs = [item for scene in seen for item in without_fixtures(scene).objects]
    assert (len(discs), len({disc.track for disc in discs})) == (len(seen), 1)
    assert [belt_speed(seen[index]) for index in (10, 25, 40)] == pytest.approx([300, 0, 300], abs=10)
    # An estimate comes a frame late.
    assert (discs[27].sighting, discs[27].x) == (Sighting.COASTED, pytest.approx(310, abs=4 if told else 14))
    assert (discs[-1].sighting, discs[-1].x) == (Sighting.MEASURED, pytest.approx(440, abs=1))


def test_a_prediction_lets_the_belt_carry_only_what_lies_on_it(system):
    (scene,) = film(
        [photo([shape("circle", 100, 240), shape("circle", 100, 60, colour=GREEN)])], Rig(belt=BELT, belt_speed=100)
    )
    end = system.predict(1.0, start=scene).observations()[-1]
    on, off = (nearest(without_fixtures(end).objects, place) for place in (200 + 240j, 100 + 60j))
    assert (on.x, on.vx, off.x) == pytest.approx((200, 100, 100), abs=4)


def test_a_pusher_from_a_pose_topic_replaces_its_detection_and_pushes(system):
    placement, poses = camera(), PoseBuffer()
    for index in range(3):
        poses.add(index * STEP_NS, "table", (-0.1 + 0.01 * (index - 2), 0, 0.01), (0, 0, 0, 1))

    def pushed(reach, *in_view):
        picture = shot([thing("circle", 0, 0), *in_view], placement)
        (scene,) = film([picture], Rig(placement=placement, driven=driven_body(poses.at(2 * STEP_NS), (0.03,), reach)))
        assert [item.label for item in scene.objects] == ["", "pusher"]
        return system.predict(0.5, start=scene).observations()[-1].objects

    puck, pusher = pushed(0.05, thing("circle", -0.1, 0, 0.03, colour=BLUE))
    assert (pusher.x, pusher.vx) == pytest.approx((0.05, 0.3), abs=1e-3)
    assert puck.x > 0.09
    assert pushed(reach=0.0)[0].x == pytest.approx(0, abs=1e-3)


@given(st.integers(0, 11 * 10**7))
def test_poses_are_read_between_and_a_little_beyond_their_stamps(stamp_ns):
    poses = PoseBuffer()
    for pose_stamp_ns in range(0, 10**8 + 1, 10**7):
        poses.add(
            pose_stamp_ns,
            "table",
            (2 * pose_stamp_ns / 1e9, 0, 1),
            tuple(Rotation.from_euler("z", 3.1 + pose_stamp_ns / 1e9).as_quat()),
        )
    motion = poses.at(stamp_ns)
    assert (*motion.position, motion.angular_velocity[2]) == pytest.approx((2 * stamp_ns / 1e9, 0, 1, 1))
    assert (motion.rotation * Rotation.from_euler("z", -3.1 - stamp_ns / 1e9)).magnitude() < 1e-9
    with pytest.raises(VividNetError, match="no pose lies within"):
        poses.at(10**9 + stamp_ns)


@pytest.mark.parametrize(("rate", "admitted"), [(0, 300), (30, 300), (12, 120), (7.5, 75)])
def test_the_maximum_rate_holds_on_jittery_stamps_and_after_they_jump_back(rate, admitted):
    throttle, stamps = (
        Throttle(rate),
        10**12 + STEP_NS * np.arange(300) + np.random.default_rng(0).integers(0, 10**6, 300),
    )
    for _ in range(2):
        assert sum(map(throttle.admits, stamps.tolist())) == pytest.approx(admitted, abs=1)


def test_heights_are_read_as_people_type_them():
    assert parse_heights(" Tall Mug = 0.12,box=5e-2, ") == {"tall mug": 0.12, "box": 0.05}
    for text, cause in (("box", "such as box=0.05"), ("box=50", "between 0 and 10 metres"), ("box=nan", "between")):
        with pytest.raises(VividNetError, match=cause):
            parse_heights(text)
