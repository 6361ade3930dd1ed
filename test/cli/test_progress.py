"""Tests the progress bar, which only a terminal shows."""

import os
import pty
import subprocess
from contextlib import suppress

import cv2
from helpers.pictures import photo, shape


def on_a_terminal(*arguments):
    screen, terminal = pty.openpty()
    shown, environment = b"", os.environ | {"TERM": "xterm", "COLUMNS": "400"}
    with subprocess.Popen(["vividnet", *arguments], stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0, shown.decode()
    return shown.decode()


def test_the_bar_counts_with_a_total_and_without_one(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for frame in range(3):
        cv2.imwrite(str(folder / f"{frame}.png"), photo([shape("circle", 100 + 5 * frame, 200)]))
    assert "3/3" in on_a_terminal("watch", folder)
    assert "3/?" in on_a_terminal("export", tmp_path / "all.jsonl")
