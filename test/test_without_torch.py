"""Tests that seeing, watching, predicting and the nodes import no torch, nor other large libraries in vain."""

import subprocess
import sys

import cv2
import pytest
from helpers.pictures import photo, shape


def imports_torch(code, *arguments):
    script = f"import sys\n{code}\nprint('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return {"True": True, "False": False}[done.stdout.splitlines()[-1]]


def test_teaching_watching_and_predicting_import_no_torch(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for step in range(6):
        cv2.imwrite(str(frames / f"{step}.png"), photo([shape("circle", 100 + 5 * step, 200)], seed=step))
    code = """
from vividnet_ros.cli.main import main
frames = sys.argv[1]
for command in (["teach", f"{frames}/0.png", "this is a puck"], ["watch", frames], ["query", "PREDICT FOR 1s"]):
    main(command, standalone_mode=False)
"""
    assert not imports_torch(code, frames)


@pytest.mark.parametrize(
    ("node", "unwanted"),
    [
        ("memory", "scipy networkx cv2"),
        ("query", "scipy.optimize cv2"),
        ("physics", "scipy.optimize cv2"),
        ("meta_learning", "scipy.optimize"),
    ],
)
def test_a_node_starts_without_the_large_libraries_that_it_seldom_needs(node, unwanted):
    pytest.importorskip("rclpy")
    script = f"import sys, vividnet_ros.ros.nodes.{node}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(done.stdout.split())


def test_no_node_imports_torch():
    pytest.importorskip("rclpy")
    code = """
import importlib, rclpy
rclpy.init()
for name in ("perception", "memory", "physics", "meta_learning", "query"):
    importlib.import_module(f"vividnet_ros.ros.nodes.{name}").create().destroy_node()
"""
    assert not imports_torch(code)
