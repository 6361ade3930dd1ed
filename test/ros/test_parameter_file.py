"""Each section of a parameter file takes effect in a real node, or is pointed out."""

import sys

import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

from vividnet_ros import VividNetError
from vividnet_ros.ros.nodes.base import BaseNode


def section(heading, values="memory_budget: 50"):
    return f"{heading}: {{ros__parameters: {{{values}}}}}\n"


@pytest.fixture
def start(tmp_path, monkeypatch, capfd):
    """A function that starts a node with a parameter file, and returns the node's settings and its warnings."""

    def start(text, *more, role="memory", encoding="utf-8"):
        (tmp_path / "own.yaml").write_bytes(text.encode(encoding))
        monkeypatch.setattr(sys, "argv", [role, "--ros-args", "--params-file", str(tmp_path / "own.yaml"), *more])
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            node = BaseNode(role)
            node.open()
            node.destroy_node()
        finally:
            rclpy.shutdown()
        return node.settings, [line for line in capfd.readouterr().err.splitlines() if "[WARN]" in line]

    return start


@pytest.mark.parametrize(
    ("namespace", "text"),
    [
        *(("/vividnet", section(name)) for name in ("memory", "/memory", "/vividnet/memory", "vividnet/memory", "/**")),
        *(("/robot/eyes", section(name)) for name in ("memory", "/**/memory", "/robot/*/memory", "/robot/eyes/*")),
        ("/robot/eyes", f"robot:\n  eyes:\n    {section('memory')}"),
        ("/robot/eyes", f"/**:\n  {section('memory')}"),
        ("/", section("memory")),
        ("/vividnet", f"{section('physics', 'learn_period: 0')}---\n{section('memory')}"),
    ],
)
def test_a_heading_that_names_the_node_takes_effect(start, namespace, text):
    settings, warnings = start(text, "-r", f"__ns:={namespace}")
    assert (repr(settings["memory_budget"]), warnings) == ("50.0", [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_ros_reads_them_however_the_file_was_saved(start, encoding):
    text = """perception:
  ros__parameters:
    max_rate: 1e1
    roi: 0,0,9,9
    size: [1, 2]
    belt: []
    fixed: y
    device: "1"
    calibration: '/home/zoë/नाव: top.json'
"""
    settings, warnings = start(text.replace("\n", "\r\n"), role="perception", encoding=encoding)
    expected = {"max_rate": 10.0, "roi": (0, 0, 9, 9), "size": (1, 2), "belt": (), "fixed": True, "device": "1"}
    assert settings == settings | expected | {"calibration": "/home/zoë/नाव: top.json"}
    assert not warnings


def test_the_most_specific_heading_wins_and_a_later_argument_beats_the_file(start):
    text = section("/vividnet/memory", "memory_budget: 30, state: file")
    text += section("memory", "memory_budget: 20, thinned_rate: 2")
    text += section("/**", "memory_budget: 10, thinned_rate: 3, imagined_lifetime: 4, max_rate: 5")
    settings, warnings = start(text, "-p", "state:=typed")
    given = {"memory_budget": 30, "thinned_rate": 2, "imagined_lifetime": 4, "state": "typed"}
    assert settings == given | {"zones": "", "start": ""}
    assert not warnings


@pytest.mark.parametrize(
    ("role", "text", "warning"),
    [
        *(("memory", section(name), repr(name)) for name in ("memroy", "Memory", "/other/memory", "/vividnet", "/*")),
        ("memory", section("memory", "memory_budgte: 50"), "Did you mean 'memory_budget'?"),
        ("memory", section("/**", "memory: {memory_budget: 50}"), "unknown parameter 'memory.memory_budget'"),
        ("physics", section("physics"), "memory_budget is ignored under 'physics', since it belongs to memory"),
        ("perception", section("perception", "camera2: {fixed: true}"), "camera2.fixed is ignored"),
    ],
)
def test_what_has_no_effect_is_pointed_out(start, role, text, warning):
    settings, (said,) = start(text, role=role)
    assert not settings.get("memory_budget")
    assert warning in said


def test_a_clock_setting_that_is_not_true_or_false_is_refused(start):
    with pytest.raises(VividNetError, match="use_sim_time"):
        start(section("memory", "use_sim_time: 1"))


def test_a_tab_may_come_before_a_value_or_a_comment(start):
    settings, warnings = start("memory:\n  ros__parameters:\n    memory_budget:\t50\t# MB\n")
    assert (settings["memory_budget"], warnings) == (50, [])
