"""Tests which frames and poses are taken for odd ones, and which for the start of a real jump."""

import math

import numpy as np
import pytest
from helpers.pictures import photo, shape, table
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import VividNetError
from vividnet_ros.perception.camera.pose_buffer import PoseBuffer
from vividnet_ros.perception.io.odd_frames import OddFrameFilter, Traits

MS = 10**6
PERIODS = st.sampled_from([MS, 33 * MS, 1000 * MS, 60_000 * MS])


def filtered(frames):
    """Returns the frames that pass, and the causes of those that do not."""
    causes = []
    odd_frame_filter = OddFrameFilter(causes.append)
    passed = [item for frame in frames for item in odd_frame_filter.add(frame, frame)]
    return passed + odd_frame_filter.finish(), causes


def steady(period, count=12, start=10**15, form="a"):
    return [Traits(start + n * period, form) for n in range(count)]


@given(PERIODS, st.integers(2, 9), st.floats(1, 1e6), st.sampled_from([-1, 1]))
def test_a_stamp_that_is_out_of_order_costs_one_frame(period, at, periods, sign):
    frames = steady(period)
    frames[at] = Traits(frames[at].stamp_ns + sign * round(periods * period), "a")
    passed, causes = filtered(frames)
    assert (passed, len(causes)) == (frames[:at] + frames[at + 1 :], 1)


@given(PERIODS, st.integers(2, 11), st.sampled_from([{"flaw": "it is noise"}, {"stamp_ns": 0}]))
def test_any_other_odd_frame_costs_one_frame_even_at_the_end(period, at, change):
    frames = steady(period)
    frames[at] = frames[at]._replace(**change)
    passed, causes = filtered(frames)
    assert (passed, len(causes)) == (frames[:at] + frames[at + 1 :], 1)


@given(PERIODS, st.integers(2, 11), st.sampled_from([{"form": "b"}, {"brightness": 200.0}]))
def test_another_size_or_brightness_is_odd_only_if_later_frames_show_that_it_did_not_last(period, at, change):
    frames = steady(period)
    frames[at] = frames[at]._replace(**change)
    time_lapse = "brightness" in change and period > 2000 * MS
    assert filtered(frames)[0] == (frames if at == 11 or time_lapse else frames[:at] + frames[at + 1 :])


@pytest.mark.parametrize("again", [(0, 500, 1000), (33, 66, 99, 132, 165)])
def test_a_short_run_that_starts_again_loses_nothing(again):
    frames = [*steady(33 * MS, 6, 0), *(Traits(stamp * MS, "a") for stamp in again)]
    assert filtered(frames) == (frames, [])


@given(st.lists(st.integers(1, 10**11), max_size=20))
def test_stamps_that_advance_all_pass_however_uneven(intervals):
    frames = [Traits(stamp, "a") for stamp in np.cumsum(intervals).tolist()]
    assert filtered(frames) == (frames, [])


@given(PERIODS, st.integers(2, 12))
def test_a_loop_a_restart_a_new_size_and_darkness_lose_nothing(period, count):
    dark = [frame._replace(flaw="it is all black") for frame in steady(period, count, 10**14, "b")]
    frames = [*steady(period, count) * 2, *steady(period, count, 0), *steady(period, count, 10**13, "b"), *dark]
    assert filtered(frames) == (frames, [])


def test_a_live_frame_after_a_real_pause_is_not_held_and_a_lone_jump_is_held_for_a_second():
    live = OddFrameFilter(pytest.fail)
    assert [live.add(s, Traits(10**12 + round(s * 1e9), "a", "", s)) for s in (0, 0.03, 9)] == [[0], [0.03], [9]]
    assert live.add("restarted", Traits(1, "a", "", 10)) == live.overdue(10.9) == []
    assert (live.overdue(11.1), live.overdue(12)) == (["restarted"], [])


@pytest.mark.parametrize(("level", "grain"), [(0, 0), (255, 0), (128, 40)])
def test_a_small_thing_on_a_black_white_or_rough_table_is_no_flaw(level, grain):
    assert not Traits.of(photo([shape("circle", 99, 104, 8)], table(level=level, grain=grain)), 0).flaw


@pytest.mark.parametrize(
    ("stamp_ns", "frame_id"), [(10**15, "table"), (1, "table"), (1025 * MS, "table"), (1040 * MS, "arm")]
)
def test_one_odd_pose_leaves_the_others_in_the_buffer(stamp_ns, frame_id):
    poses = PoseBuffer((causes := []).append)
    for n in range(6):
        stamp, name, x = (stamp_ns, frame_id, 7) if n == 4 else ((1000 + 10 * n) * MS, "table", 0.01 * n)
        poses.add(stamp, name, (x, 0, 1), (0, 0, 0, 1))
        assert (poses.frame_id, poses.at(None).position[0] < 1) == ("table", True)
    motion = poses.at(1015 * MS)
    assert (motion.position[0], motion.velocity[0], len(causes)) == pytest.approx((0.015, 1, 1))


def test_a_pose_that_is_sent_once_or_under_one_stamp_is_adopted():
    poses = PoseBuffer(pytest.fail)
    for x in (1, 2, 3):
        poses.add(10**12, "table", (x, 0, 1), (0, 0, 0, 1))
    assert poses.at(None).position[0] == 3
    poses.add(5, "bench", (4, 0, 1), (0, 0, 0, 1), received_s=50)
    poses.refresh(52)
    assert (poses.frame_id, poses.at(None).position[0]) == ("bench", 4)


@pytest.mark.parametrize("w", [0, 1e-200, 1e200, math.nan])
def test_a_quaternion_that_cannot_be_normalised_is_refused(w):
    with pytest.raises(VividNetError, match="quaternion"):
        PoseBuffer().add(1, "table", (0, 0, 1), (0, 0, 0, w))
