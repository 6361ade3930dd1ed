"""Tests the parsing of node parameters, and that the parameter file and the manual agree with the code."""

import re

import pytest
import yaml
from helpers import ROOT

from vividnet_ros import VividNetError
from vividnet_ros.ros.parameters import PARAMETERS, override


def test_the_parameter_file_holds_every_default():
    stated = yaml.safe_load((ROOT / "config/vividnet.yaml").read_text())["/**"]["ros__parameters"]
    assert {name: repr(value) for name, value in stated.items()} == {
        parameter.name: repr(parameter.default) for parameter in PARAMETERS
    }


def test_the_manual_lists_each_parameter_and_says_whether_it_is_live():
    table = (ROOT / "docs/ros.md").read_text().partition("## Parameters")[2]
    listed = {name: bool(live) for name, live in re.findall(r"^\| `(\w+)` \|[^|]*\| (yes )?\|", table, re.MULTILINE)}
    assert listed == {parameter.name: parameter.live for parameter in PARAMETERS}


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [("max_rate", "10", 10.0), ("camera2.fixed", "True", True), ("roi", "0,0,9,9", "0,0,9,9")],
)
def test_a_value_is_read_as_it_is_typed(name, text, value):
    assert repr(override(name, text)) == repr(value)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("max_rate", "nan", "between 0 and 1000"), ("threads", "1.5", "whole number"), ("rio", "", "roi")],
)
def test_a_bad_parameter_is_refused(name, text, cause):
    with pytest.raises(VividNetError, match=cause):
        override(name, text)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [("roi", None, ()), ("camera", ["/left", "/right"], "/left,/right"), ("heights", ["a=1", "b=2"], "a=1,b=2")],
)
def test_a_file_may_give_a_list_or_an_empty_one(name, given, value):
    assert next(parameter for parameter in PARAMETERS if parameter.name == name).read(given) == value


def test_ros_s_own_clock_parameter_may_be_typed_too():
    assert override("use_sim_time", "True") is True
