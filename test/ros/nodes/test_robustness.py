"""Tests the ways in which Python nodes are known to stall or die. test_cameras.py and test_images.py cover cameras."""

import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import rclpy
from ament_index_python import get_package_prefix
from helpers.nodes import PATIENCE_S, PICTURE
from helpers.pictures import shape
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions

from vividnet_ros import Observation, Status, VividNetError, srv
from vividnet_ros.ros.client.cli_node import CameraPublisher, temporary_node
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions import displays, scenes
from vividnet_ros.ros.nodes.base import BaseNode


@pytest.fixture
def served():
    """A node on one single-threaded executor, and a function that makes a service of it and gives its caller."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, executor, done = BaseNode("trapped"), SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(0.05)

    def offer(how, name, handle, deadline_s=PATIENCE_S):
        getattr(node, how)(srv.Query, name, lambda request: srv.Query.Response(json=str(handle(request.text))))
        caller = ServiceCaller(node, srv.Query, name, "trapped", deadline_s)
        assert wait_until(caller.ready, PATIENCE_S)
        return lambda text="": caller(srv.Query.Request(text=text)).json

    thread = threading.Thread(target=spin)
    thread.start()
    yield offer
    done.set()
    thread.join()
    node.destroy_node()
    rclpy.shutdown()


@pytest.mark.parametrize("how", ["serve", "serve_in_thread"])
def test_an_exception_in_a_service_is_its_reply_and_the_node_lives(served, how):
    invert = served(how, "invert", lambda text: 1 / int(text))
    with pytest.raises(VividNetError, match="the trapped node failed: ZeroDivisionError") as refusal:
        invert("0")
    assert refusal.value.status is Status.FAILED
    assert invert("4") == "0.25"


def test_one_executor_thread_serves_on_while_long_work_waits_and_calls_another_service(served):
    started, released = threading.Event(), threading.Event()
    quick = served("serve", "quick", str.upper)
    slow = served("serve_in_thread", "slow", lambda text: started.set() or (released.wait(PATIENCE_S) and quick(text)))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(slow, "late")
        assert started.wait(PATIENCE_S)
        assert (quick("early"), reply.done()) == ("EARLY", False)
        released.set()
        assert reply.result() == "LATE"


def test_a_call_that_is_never_answered_ends_at_its_deadline(served):
    released = threading.Event()
    with pytest.raises(VividNetError, match=r"the trapped node did not reply within 0\.2 s") as refusal:
        served("serve_in_thread", "stuck", lambda _: released.wait(PATIENCE_S), 0.2)()
    assert refusal.value.status is Status.TIMED_OUT


def test_an_installed_node_runs_the_first_python_on_the_path_and_names_a_missing_module(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ModuleNotFoundError(name='onnxruntime')")
    (tmp_path / "python3").write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}:$PYTHONPATH" exec "{sys.executable}" "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    node = Path(get_package_prefix("vividnet_ros"), "lib", "vividnet_ros", "perception")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run([node], env=environment, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert (done.returncode, done.stderr) == (
        2,
        "perception: this node needs onnxruntime. Activate the environment that has it\n",
    )


@pytest.mark.parametrize("kind", [int, np.float32, np.float64])
def test_any_kind_of_number_reaches_a_float_field_as_a_float(kind):
    plain = shape("square", 3.0, 4.0, 2.0, colour=(1.0, 0.0, 0.0), vx=5.0, depth=1.0)
    numbers = {field.name: kind(value) for field in fields(plain) if type(value := getattr(plain, field.name)) is float}
    odd = replace(plain, **numbers, attributes={name: kind(value) for name, value in plain.attributes.items()})
    for convert in (scenes.to_observation, displays.to_poses, displays.to_markers):
        message, expected = (convert(Observation((item,), unit="m", resolution=1.0)) for item in (odd, plain))
        assert serialize_message(message)
        assert repr(message) == repr(expected)


def test_a_picture_s_bytes_never_pass_through_a_list():
    with temporary_node() as node:
        publish = CameraPublisher(node, "/trapped/eye")
        for send in (lambda: publish(PICTURE, 1), lambda: scenes.to_image(PICTURE.tobytes(), "raw")):
            tracemalloc.start()
            send()
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            # A list takes eight bytes for each.
            assert peak < 6 * PICTURE.size
