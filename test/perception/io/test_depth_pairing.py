"""Tests which frames of a live camera are read, when, and with which depth, on a simulated clock."""

import pytest

from vividnet_ros.perception.io.depth_pairing import DepthImage, DepthPairing

MS = 10**6


def film(colour_ms, depth_ms, *, offset_ms=0, delay_ms=0, silent=()):
    """Returns the stamp of each frame that is read in four seconds, that of its depth or None, and how long it waited.

    Depth is stamped `offset_ms` late, arrives `delay_ms` after colour, and is missing at the times in `silent`.
    """
    pairing, queue, read = DepthPairing(), [], []
    for now in sorted({*range(0, 4000, 10), *range(0, 4000, colour_ms), *range(delay_ms % depth_ms, 4000, depth_ms)}):
        if (now - delay_ms) % depth_ms == 0 and now not in silent:
            pairing.add_depth(DepthImage(None, (now - delay_ms + offset_ms) * MS, now / 1000))
        if now % colour_ms == 0:
            pairing.add_frame(now * MS)
            queue.append(now)
        if ready := [stamp for stamp in queue if not pairing.must_wait(stamp * MS, stamp / 1000, now / 1000)]:
            image, queue = pairing.take(ready[-1] * MS), [stamp for stamp in queue if stamp > ready[-1]]
            read.append((ready[-1], image and image.stamp_ns // MS, now - ready[-1]))
    return [each for each in read if 1000 <= each[0] < 3400], pairing


@pytest.mark.parametrize("delay_ms", [-20, 0, 5, 120])
@pytest.mark.parametrize(("colour_ms", "depth_ms"), [(33, 33), (33, 66), (33, 198), (66, 11), (1000, 1000)])
def test_each_frame_that_has_depth_is_read_with_it_as_soon_as_both_have_come(colour_ms, depth_ms, delay_ms):
    period = max(colour_ms, depth_ms)
    expected = [(stamp, stamp, max(delay_ms, 0)) for stamp in range(0, 3400, period) if stamp >= 1000]
    assert film(colour_ms, depth_ms, delay_ms=delay_ms)[0] == expected


@pytest.mark.parametrize(("period_ms", "offset_ms"), [(33, 13), (33, -13), (66, 26)])
def test_streams_that_are_not_synchronised_pair_with_the_nearest(period_ms, offset_ms):
    read, _ = film(period_ms, period_ms, offset_ms=offset_ms, delay_ms=10)
    assert {depth - stamp for stamp, depth, _ in read} == {offset_ms}
    assert len(read) >= 2400 // period_ms


def test_frames_go_on_at_once_while_depth_has_stopped_and_pair_again_when_it_is_back():
    read, _ = film(20, 20, delay_ms=5, silent=range(1200, 2500))
    assert [each for each in read if 1720 <= each[0] <= 2500] == [(stamp, None, 0) for stamp in range(1720, 2520, 20)]
    assert [each for each in read if each[0] > 2500] == [(stamp, stamp, 5) for stamp in range(2520, 3400, 20)]


def test_one_lost_depth_image_costs_one_frame():
    read, _ = film(20, 20, delay_ms=5, silent=[2005])
    assert read == [(stamp, stamp, 5) for stamp in range(1000, 3400, 20) if stamp != 2000]


@pytest.mark.parametrize(("offset_ms", "cause"), [(9000, "s after the picture"), (-9000, "9.000 s before the picture")])
def test_depth_on_another_clock_is_named_and_frames_go_on_without_it(offset_ms, cause):
    read, pairing = film(20, 20, offset_ms=offset_ms)
    assert [each[:2] for each in read] == [(stamp, None) for stamp in range(1000, 3400, 20)]
    assert cause in pairing.why_unpaired(3980 * MS)
