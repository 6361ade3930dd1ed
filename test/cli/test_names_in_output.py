"""Tests that names and labels stay text, and stay legible, in a terminal and on a picture."""

from dataclasses import replace

import numpy as np
from click.testing import CliRunner
from helpers.pictures import shape, table

from vividnet_ros.cli.main import main
from vividnet_ros.scene.drawing.annotate import annotate


def run(state, *arguments, status=0):
    result = CliRunner().invoke(main, ["--state", str(state), *arguments], catch_exceptions=False, color=True)
    assert result.exit_code == status, result.output
    return result.output


def test_a_label_cannot_control_the_terminal(tmp_path):
    label = "\x1b[2j[red]a\x07"
    for query in (f'FABRICATE ADD circle AS "{label}"', f'REPLAY * FROM all MAP label AS "{label}"'):
        shown = run(tmp_path, "query", query)
        assert r"\x1b[2j[red]a\x07" in shown
        assert "\x1b" not in shown
    assert "\x1b" not in run(tmp_path, "query", f'REPLAY "{label}" $', status=2)


def test_columns_line_up_after_wide_characters(tmp_path):
    query = "REPLAY * FROM (FABRICATE ADD circle AS 宇宙船, ADD circle AS ab) MAP label AS own, 7 AS n"
    _, wide, narrow = run(tmp_path, "query", query).splitlines()
    assert (wide[-6:], narrow[-9:]) == ("宇宙船  7", "ab      7")


def test_the_command_shows_the_corrected_query(tmp_path):
    assert 'quotes: REPLAY "space probe"' in run(tmp_path, "query", "REPLAY space probe", status=2)


def test_a_picture_has_a_caption_that_its_font_can_draw():
    def captioned(label):
        return annotate(table(), [replace(shape("circle", 200, 200, track=7), label=label)])

    assert np.array_equal(captioned("tür straße"), captioned("tur strasse"))
    assert np.array_equal(captioned("नाव"), captioned("#7"))
