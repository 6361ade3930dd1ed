"""Tests that pyproject.toml, the requirement files, package.xml and the manual agree on versions."""

import re
import shlex
import sys

import pytest
from helpers import ROOT
from packaging.requirements import Requirement
from packaging.version import Version

import vividnet_ros

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PYTHONS = ("3.10", "3.11", "3.12", "3.13")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Each dependency's rosdep key, and the version that it gives on Ubuntu 22.04, for Humble.
UBUNTU = {
    "aiohttp": ("python3-aiohttp", "3.8.1"),
    "click": ("python3-click", "8.0.3"),
    "lark": ("python3-lark-parser", "1.1.1"),
    "networkx": ("python3-networkx", "2.4"),
    "numpy": ("python3-numpy", "1.21.5"),
    "pillow": ("python3-pil", "9.0.1"),
    "pyyaml": ("python3-yaml", "5.4.1"),
    "rich": ("python3-rich", "11.2.0"),
    "scipy": ("python3-scipy", "1.8.0"),
}


def specifiers(lines, python="3.10"):
    requirements = [Requirement(line) for line in lines if line and not line.startswith("#")]
    chosen = [one for one in requirements if not one.marker or one.marker.evaluate({"python_version": python})]
    found = {one.name.lower(): one.specifier for one in chosen}
    assert len(found) == len(chosen)
    return found


def listed(name, python="3.10"):
    return specifiers((ROOT / f"requirements/{name}.txt").read_text().splitlines(), python)


def lowest(specifier):
    (version,) = (Version(clause.version) for clause in specifier if clause.operator in ("==", ">="))
    return version


BOUNDS = {name: lowest(specifier) for name, specifier in specifiers(PROJECT["dependencies"]).items()}


@pytest.fixture
def pip_line():
    """What the manual has pip install for a colcon workspace."""
    (line,) = re.findall(r"^pip install (.*torch.*)", (ROOT / "docs/install.md").read_text(), re.M)
    return specifiers(shlex.split(line))


def test_the_oldest_python_is_tested_on_exactly_the_lower_bounds():
    assert PROJECT["requires-python"] == f">={PYTHONS[0]}"
    assert {name: lowest(specifier) for name, specifier in listed("oldest", PYTHONS[0]).items()} == BOUNDS


@pytest.mark.parametrize("python", PYTHONS)
def test_each_python_has_an_oldest_and_a_pinned_version_of_each_dependency(python):
    oldest, pins = listed("oldest", python), listed("pins", python)
    assert oldest.keys() == BOUNDS.keys()
    for name in BOUNDS.keys() - {"torch"}:
        assert name in listed("library")
        assert BOUNDS[name] <= lowest(oldest[name]) <= lowest(pins[name]), name


def test_numpy_is_pinned_to_the_distributions_major_version_wherever_that_has_a_wheel():
    assert [lowest(listed("pins", python)["numpy"]).major for python in PYTHONS] == [1, 1, 1, 2]


@pytest.mark.parametrize("name", BOUNDS)
def test_the_colcon_route_meets_each_lower_bound_on_humble(pip_line, name):
    if name in UBUNTU:
        key, version = UBUNTU[name]
        assert f"<exec_depend>{key}</exec_depend>" in (ROOT / "package.xml").read_text()
        if Version(version) >= BOUNDS[name]:
            return
    assert lowest(pip_line[name]) == BOUNDS[name]


def test_both_routes_build_with_a_setuptools_and_a_packaging_that_fit_each_other(pip_line):
    # torch needs setuptools 77, which needs packaging 24.2. colcon refuses setuptools 80.
    assert {"packaging", "setuptools"} <= listed("library").keys()
    for route in (pip_line, listed("pins")):
        assert lowest(route["packaging"]) >= Version("24.2")
        assert list(route["setuptools"].filter(["79.0.1", "80"])) == ["79.0.1"]


def test_both_packages_have_one_version_whose_state_is_kept():
    assert f"<version>{vividnet_ros.__version__}</version>" in (ROOT / "package.xml").read_text()
    assert (ROOT / "test/stored" / vividnet_ros.__version__ / "state").is_dir()
