"""Runs the manual's recipes as they are written, on the examples' simulated pictures."""

import re
import subprocess
import sys

import cv2
import inspection
import lost_thing
import pytest
import sorting_cell
from helpers import ROOT
from simulated_world import photo, placed

pytestmark = pytest.mark.slow


def run(heading, folder, pictures, videos):
    """Writes the files, and returns the output of each block of code under the heading."""
    for name, parts in pictures.items():
        cv2.imwrite(str(folder / f"{name}.png"), photo(parts))
    for name, frames in videos.items():
        writer = cv2.VideoWriter(str(folder / f"{name}.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (640, 480))
        for frame in frames:
            writer.write(frame)
        writer.release()
    section = (ROOT / "docs/recipes.md").read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    programs = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
    blocks = re.findall(r"```(\w+)\n(.*?)```", section, re.S)
    return [subprocess.check_output([*programs[kind], code], cwd=folder, text=True) for kind, code in blocks]


def test_the_sorting_cell(tmp_path):
    pictures = {name: placed(parts, 320, 240) for name, parts in sorting_cell.PARTS.items()}
    watched, asked, picked = run("A sorting cell", tmp_path, pictures, {"belt": list(sorting_cell.frames(4))[:78]})
    assert re.findall(r"gate: (\w+)", watched) == re.findall(r"pick a (\w+)", picked) == ["bolt", "washer"] * 2
    assert re.findall(r"^(\w+) +(\d)$", asked, re.M) == [("bolt", "2"), ("washer", "2")]
    assert re.findall(r"^78 +\S+ +\d+ +(\w+)", asked, re.M) == ["bolt", "washer"]


def test_the_inspection_station(tmp_path):
    pictures = {name.replace(" ", "-"): placed(parts, 300, 250, 0.4) for name, parts in inspection.SAMPLES.items()}
    samples = list(enumerate(inspection.SAMPLES.values()))
    line = (photo(p for n, parts in samples for p in placed(parts, 12 * f - 100 - 230 * n, 240)) for f in range(125))
    seen, listed = run("An inspection station", tmp_path, pictures, {"line": line})
    assert re.findall(r"nearly valve .*: (\w+ \w+)", seen) == ["missing circle", "chipped square"]
    assert re.findall(r"(\w+ \w+) at \(", listed) == ["missing circle", "misplaced triangle", "chipped square"]
    assert len(list(tmp_path.glob("marked/*"))) == 2


def test_finding_a_lost_thing(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    _, yesterday, today = ([photo(things)] * 10 for things in lost_thing.DAYS.values())
    pictures = {"key": placed(lost_thing.KEY, 320, 240)}
    _, found = run("Finding a lost thing", tmp_path, pictures, {"yesterday": yesterday, "today": today})
    assert re.search(r"key .* 2026-03-01 17:30:00\+00:00", found)
    changes = set(re.findall(r"^(moved|came|gone) +(\w+)", found, re.M))
    assert changes == {("gone", "key"), ("moved", "circle"), ("came", "square")}
    assert len(list(tmp_path.glob("key-photos/*"))) == 2
