"""Tests that `./run` names a missing build tool or an unsupported Python before it installs anything."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

TOOLS = ("bash", "cc", "c++", "cksum", "cmake", "dirname", "flock", "make", "mkdir", "realpath", "uname")


@pytest.fixture
def tools(tmp_path):
    """A folder of commands, beside a copy of `./run`."""
    shutil.copy(ROOT / "run", tmp_path)
    for folder in ("requirements", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    for tool in TOOLS:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    return tmp_path / "bin"


def refusal(tools, *arguments):
    command, environment = [tools.parent / "run", *arguments], {"PATH": str(tools), "VIVIDNET_TOOLCHAIN": "jazzy"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert not list(tools.parent.glob(".run/*/venv"))
    return done.stderr


@pytest.mark.parametrize(("missing", "named"), [("cmake", "CMake is missing"), ("c++", "C++ compiler is missing")])
def test_a_missing_build_tool_is_named_before_anything_is_installed(tools, missing, named):
    (tools / missing).unlink()
    assert named in refusal(tools, "demo")


@pytest.mark.parametrize("arguments", [["demo"], ["test", "--newest"]])
@pytest.mark.parametrize("version", ["3.9.18", "3.14.0"])
def test_an_unsupported_python_is_refused_before_anything_is_installed(tools, version, arguments):
    (tools / "python3").unlink()
    (tools / "python3").write_text(f"#!/bin/sh\necho Python {version}\n")
    (tools / "python3").chmod(0o755)
    assert f"Python 3.10 to 3.13 is needed, and python3 is Python {version}" in refusal(tools, *arguments)
