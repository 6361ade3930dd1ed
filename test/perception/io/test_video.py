"""Tests that a video is read as its header says: its frames' times, orientation, pixel shape, colours and size."""

import json
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from helpers.pictures import photo, shape

from vividnet_ros import VividNetError
from vividnet_ros.cli.main import main
from vividnet_ros.perception.io.sources import open_source

PICTURE = np.full((48, 64, 3), 30, np.uint8)
PICTURE[:16, :16] = 220
STEADY = [Fraction(index, 30) for index in range(24)]
# 30 frames a second, and then 15.
SLOWING = STEADY[:12] + [Fraction(12 + 2 * index, 30) for index in range(12)]
# The shares of red and of blue in luma, by the number that names the colour matrix.
LUMA = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}


def film(path, times=STEADY, pictures=None, codec="mpeg4", options=None, tags=None, **settings):
    pictures = pictures or [PICTURE] * len(times)
    frames = [av.VideoFrame.from_ndarray(each, "bgr24") if isinstance(each, np.ndarray) else each for each in pictures]
    with av.open(str(path), "w", options=options or {}) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, 30)
        stream.width, stream.height, stream.bit_rate = frames[0].width, frames[0].height, 4_000_000
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for time, frame in zip(times, frames, strict=True):
            frame.pts, frame.time_base = int(30 * time), Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def patch(path, box, offset, content):
    data = bytearray(path.read_bytes())
    start = data.rindex(box) + offset
    data[start : start + len(content)] = content
    path.write_bytes(data)


def times_in(path, fps=None):
    return [stamp_ns / 1e9 for stamp_ns, _ in open_source(str(path), fps).frames]


def first_picture(path):
    return next(open_source(str(path)).frames)[1]


def close_to(times):
    return pytest.approx(list(map(float, times)), abs=1e-6)


def test_a_steady_disc_keeps_its_speed_when_the_frame_rate_halves(tmp_path):
    pictures = [photo([shape("circle", 100 + 80 * float(time), 200)]) for time in SLOWING]
    arguments = [
        "--state",
        str(tmp_path / "state"),
        "watch",
        str(film(tmp_path / "a.mp4", SLOWING, pictures)),
        "--json",
    ]
    scenes = list(map(json.loads, CliRunner().invoke(main, arguments, catch_exceptions=False).stdout.splitlines()))
    assert [scenes[index]["objects"][0]["vx"] for index in (10, 23)] == pytest.approx([80, 80], abs=2)


@pytest.mark.parametrize(
    ("suffix", "b_frames", "start"), [("mp4", 0, 0), ("mp4", 2, 5), ("mov", 2, 0), ("mkv", 2, 5), ("avi", 0, 0)]
)
def test_each_frame_has_its_own_time_from_0(tmp_path, suffix, b_frames, start):
    path = film(tmp_path / f"a.{suffix}", [start + time for time in SLOWING], max_b_frames=b_frames)
    assert times_in(path) == close_to(SLOWING)


@pytest.mark.parametrize("suffix", ["h264", "avi"])
def test_frames_with_no_stamps_come_at_the_stated_rate(tmp_path, suffix):
    assert times_in(film(tmp_path / f"a.{suffix}", codec="h264", max_b_frames=2)) == close_to(STEADY)


def test_a_given_rate_overrules_the_stamps(tmp_path):
    assert times_in(film(tmp_path / "a.mp4", SLOWING), 10) == close_to(index / 10 for index in range(24))


def test_a_trimmed_video_starts_at_its_edit_and_is_not_called_cut_short(tmp_path):
    assert times_in(film(tmp_path / "a.mp4", [time - Fraction(1, 2) for time in STEADY])) == close_to(STEADY[:9])


def test_a_title_need_not_be_utf_8(tmp_path):
    patch(path := film(tmp_path / "a.mp4", tags={"title": "cafe"}), b"cafe", 3, "é".encode("latin-1"))
    assert times_in(path) == close_to(index / 30 for index in range(24))


@pytest.mark.parametrize(("filmed", "rate"), [("240.000000", 240), ("2", 2), ("60", 30), ("0", 30), ("fast", 30)])
def test_slow_motion_and_time_lapse_are_timed_as_they_were_filmed(tmp_path, caplog, filmed, rate):
    tags = {"com.android.capture.fps": filmed}
    path = film(tmp_path / "a.mp4", options={"movflags": "use_metadata_tags"}, tags=tags)
    assert times_in(path) == close_to(index / rate for index in range(24))
    assert (f"filmed at {rate} frames a second" in caplog.text) == (rate != 30)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), np.rot90(PICTURE, -1)),
        ((-1, 0, 0, -1), np.rot90(PICTURE, 2)),
        ((0, -1, 1, 0), np.rot90(PICTURE)),
        ((-1, 0, 0, 1), np.fliplr(PICTURE)),
        ((1, 0, 0, -1), np.flipud(PICTURE)),
        ((0, 1, 1, 0), np.fliplr(np.rot90(PICTURE, -1))),
        ((0, -1, -1, 0), np.fliplr(np.rot90(PICTURE))),
    ],
)
def test_a_video_is_turned_and_mirrored_as_its_header_says(tmp_path, matrix, shown):
    path, (a, b, c, d) = film(tmp_path / "a.mp4"), (entry << 16 for entry in matrix)
    patch(path, b"tkhd", 44, struct.pack(">5i", a, b, 0, c, d))
    assert [np.array_equal(picture > 127, shown > 127) for _, picture in open_source(str(path)).frames] == [True] * 24


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_pixels_are_made_square(tmp_path, suffix):
    picture = first_picture(film(tmp_path / f"a.{suffix}", sample_aspect_ratio=Fraction(3, 2)))
    assert picture.shape == (48, 96, 3)
    assert (picture[8, :, 0] > 127).sum() == 24


def colour_read(path, signal, matrix, full_range, bits, **settings):
    """Films one colour, given as red, green and blue signals in [0, 1], and returns the RGB that is read."""
    (red, green, blue), (in_red, in_blue) = signal, LUMA[matrix]
    luma = in_red * red + (1 - in_red - in_blue) * green + in_blue * blue
    chroma = np.array([(blue - luma) / (1 - in_blue), (red - luma) / (1 - in_red)]) / 2
    levels = [255 * luma, *(128 + 255 * chroma)] if full_range else [16 + 219 * luma, *(128 + 224 * chroma)]
    frame = av.VideoFrame(64, 48, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, level in zip(frame.planes, levels, strict=True):
        sample = round(level * 2 ** (bits - 8)).to_bytes(1 if bits == 8 else 2, "little")
        plane.update(sample * (plane.buffer_size // len(sample)))
    stated = {"pix_fmt": frame.format.name, "colorspace": matrix, "color_range": 1 + full_range}
    return first_picture(film(path, [0], [frame], "ffv1", **stated, **settings))[24, 32, ::-1].tolist()


@pytest.mark.parametrize("matrix", LUMA)
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("bits", [8, 10])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, matrix, full_range, bits):
    colour = [40, 190, 60]
    read = colour_read(tmp_path / "a.mkv", np.array(colour) / 255, matrix, full_range, bits)
    assert read == pytest.approx(colour, abs=3)


def pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light):
    scene = 0.265 * light * (light @ [0.2627, 0.678, 0.0593]) ** (-1 / 6)
    return [np.sqrt(3 * x) if x <= 1 / 12 else 0.17883277 * np.log(12 * x - 0.28466892) + 0.55991073 for x in scene]


@pytest.mark.parametrize(("number", "transfer"), [(16, pq), (18, hlg)])
def test_hdr_gives_the_colours_of_a_photo_and_keeps_highlights_apart(tmp_path, number, transfer):
    def read(light):
        signal = transfer(np.array(light))
        return colour_read(tmp_path / "a.mkv", signal, 9, False, 10, color_trc=number, color_primaries=9)

    colour = [200, 90, 50]
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    assert read(to_bt2020 @ ((np.array(colour) / 255 + 0.055) / 1.055) ** 2.4) == pytest.approx(colour, abs=3)
    assert 235 < read([1, 1, 1])[1] < read([2, 2, 2])[1] - 5


@pytest.mark.parametrize(("suffix", "options"), [("avi", {}), ("mp4", {"movflags": "faststart"})])
def test_a_cut_video_gives_its_first_frames_and_then_an_error(tmp_path, suffix, options):
    noise = list(np.random.default_rng(0).integers(0, 255, (24, 48, 64, 3), np.uint8))
    path, read = film(tmp_path / f"a.{suffix}", pictures=noise, options=options), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VividNetError, match=r"cut short or corrupt: only \d+ of its 24 frames"):
        read.extend(open_source(str(path)).frames)
    assert 8 <= len(read) <= 13


@pytest.mark.parametrize("fps", [None, 30])
def test_a_damaged_frame_costs_one_frame(tmp_path, fps):
    path = film(tmp_path / "a.mov", codec="png", pix_fmt="rgb24")
    pieces = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(pieces[:6]) + b"\0" * 4 + b"\x89PNG".join(pieces[6:]))
    source = open_source(str(path), fps)
    assert [stamp_ns / 1e9 for stamp_ns, _ in source.frames] == close_to(STEADY[:5] + STEADY[6:])
    assert "Skipped 1 of its frames: it is damaged" in source.skip_report()


def test_a_huge_video_is_refused_by_its_header(tmp_path):
    path = film(tmp_path / "a.avi", codec="png", pix_fmt="rgb24")
    patch(path, b"strf", 12, struct.pack("<2i", 16000, 16000))
    with pytest.raises(VividNetError, match=r"a\.avi is 16000x16000, over the limit of 64 megapixels"):
        open_source(str(path))


def test_transport_streams_that_were_joined_end_to_end_play_on(tmp_path):
    (tmp_path / "joined.ts").write_bytes(2 * film(tmp_path / "a.ts", codec="mpeg2video").read_bytes())
    assert times_in(tmp_path / "joined.ts") == close_to(index / 30 for index in range(48))


def test_heic_originals_beside_their_conversions_take_no_time(tmp_path):
    for index in range(3):
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), PICTURE)
        (tmp_path / f"{index}.heic").write_bytes(b"heic")
    assert times_in(tmp_path) == close_to(STEADY[:3])
