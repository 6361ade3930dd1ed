"""Runs one node as a process: `python -m vividnet_ros.ros.launching.run_node NAME --ros-args ...`."""

import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from vividnet_ros import heap
from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.launching.node_list import REFUSED

# The longest that the executor waits for work. Python sees a signal only between waits, so this can delay a shutdown.
_SPIN_TIMEOUT_S = 0.5
# How long a thread may keep the GIL while another wants it. The executor releases the GIL dozens of times for each
# message, and a slow query may keep it this long each time, so this is far below Python's default of 5 ms.
_GIL_SWITCH_INTERVAL_S = 0.0002
# How far these nodes lower their priority. Each observation wakes several nodes at once, and these two are not on the
# path from a frame to a prediction.
_NICENESS = {"memory": 5, "meta_learning": 10}
# How often freed memory is returned to the system. Pages that are needed again must then be faulted back in, so a
# shorter period costs time.
_RETURN_MEMORY_EVERY_S = 60.0


def stop_on_signals() -> Callable[[], bool]:
    """Catches SIGINT and SIGTERM, and returns a function that tells whether either has arrived.

    A second signal, which `ros2 launch` may send, changes nothing.
    """
    # Not a threading.Event: a signal that lands while its lock is held would wait for that lock for ever.
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def run_node(name: str) -> NoReturn:
    """Spins the named node until SIGINT or SIGTERM, and ends the process. Exits with `REFUSED` if it cannot start."""
    # Before the slow imports, so that a signal during start-up is as quiet as a later one.
    stopping = stop_on_signals()
    # The five nodes share two cores, so their libraries may not each take both.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
    os.nice(_NICENESS.get(name, 0))
    heap.share_one_heap()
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
        # A full garbage collection that scanned everything imported so far would stall several frames.
        gc.freeze()
        node.open()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stopping():
            due = time.monotonic() + _RETURN_MEMORY_EVERY_S
            while not stopping() and time.monotonic() < due:
                executor.spin_once(_SPIN_TIMEOUT_S)
            heap.return_freed_memory()
        node.destroy_node()
    rclpy.shutdown()
    sys.stderr.flush()
    # Everything is saved, so exit without waiting for worker threads, whose replies nobody would receive.
    os._exit(status)


if __name__ == "__main__":
    run_node(sys.argv[1])
