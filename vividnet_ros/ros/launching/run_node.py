"""Runs one node as a process: `python -m vividnet_ros.ros.launching.run_node NAME --ros-args ...`."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.launching.node_list import REFUSED

# Python sees a signal only between waits.
_WAIT_S = 0.5
# The executor gives the interpreter up dozens of times a message, and a slow query may keep it this long each time.
_TURN_S = 0.0002
# Each observation wakes all five at once. These two are not on the way from a frame to a prediction, and give way.
_NICENESS = {"memory": 5, "meta_learning": 10}


def stop_on_signals() -> Callable[[], bool]:
    """A test of whether SIGINT or SIGTERM has come. A second signal, which launch may send, changes nothing."""
    # Not a threading.Event: a signal that lands while its lock is held would wait for that lock for ever.
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def run_node(name: str) -> NoReturn:
    # Before the slow imports, so that a signal during start-up is as quiet as a later one.
    stopping = stop_on_signals()
    # The five nodes share two cores, so their libraries may not each take both.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    sys.setswitchinterval(_TURN_S)
    os.nice(_NICENESS.get(name, 0))
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"{name}: the ROS arguments or the parameter file cannot be read: {error}", file=sys.stderr)
        sys.exit(REFUSED)
    status = 0
    try:
        node = import_module(f"vividnet_ros.ros.nodes.{name}").create()
    except (VividNetError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        status = REFUSED
    except ModuleNotFoundError as error:
        print(f"{name}: this node needs {error.name}. Activate the environment that has it", file=sys.stderr)
        status = REFUSED
    else:
        # A full collection that looked through all that was imported would stall several frames.
        gc.freeze()
        node.open()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stopping():
            executor.spin_once(_WAIT_S)
        node.destroy_node()
    rclpy.shutdown()
    sys.stderr.flush()
    # All is saved. A worker may still be deep in a query that nobody will hear the answer to.
    os._exit(status)


if __name__ == "__main__":
    run_node(sys.argv[1])
