"""Tests that `./run` names a missing build tool before it installs anything."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

TOOLS = ("bash", "cc", "c++", "cksum", "cmake", "dirname", "flock", "make", "mkdir", "realpath", "uname")


@pytest.mark.parametrize(("missing", "named"), [("cmake", "CMake is missing"), ("c++", "C++ compiler is missing")])
def test_a_missing_build_tool_is_named_before_anything_is_installed(tmp_path, missing, named):
    shutil.copy(ROOT / "run", tmp_path)
    for folder in ("requirements", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    for tool in set(TOOLS) - {missing}:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    environment = {"PATH": str(tmp_path / "bin"), "VIVIDNET_TOOLCHAIN": "jazzy"}
    done = subprocess.run([tmp_path / "run", "demo"], env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert named in done.stderr
    assert not (tmp_path / ".run/jazzy/venv").exists()
