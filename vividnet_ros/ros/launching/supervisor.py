"""Starts, restarts and stops the nodes where there is no `ros2 launch`."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.launching.node_list import NAMESPACE, NODES, REFUSED, default_parameters

# The C library. It is loaded beforehand, since the child of a threaded process may take no lock between fork and exec.
_LIBC = ctypes.CDLL(None)
# Linux's `prctl` option that has a signal sent to a process when its parent ends.
_PR_SET_PDEATHSIG = 1
# How long the nodes get to finish and save after SIGTERM, before they are killed. Only a hung node uses it all.
_GRACE_S = 15.0
# The range of the back-off, which is the minimum time between two starts of a node, and doubles with each restart. A
# node that crashes once is back quickly, and one that keeps crashing takes little of the processor.
_MIN_BACKOFF_S, _MAX_BACKOFF_S = 1.0, 30.0
# A node that outlives its back-off by this long has got past start-up, so its back-off is reset.
_HEALTHY_AFTER_S = 10.0
# The environment variables through which a middleware may be told of other hosts.
_PEER_VARIABLES = (
    "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI", "ZENOH_SESSION_CONFIG_URI", "ZENOH_CONFIG_OVERRIDE",
)  # fmt: skip


def isolate_network() -> None:
    """Keeps this process and its children on loopback, in a ROS domain that other runs are unlikely to share."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(1 + os.getpid() % 59))
    for name in _PEER_VARIABLES:
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        # Humble predates the discovery range.
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def spawn(module: str, arguments: Sequence[str], log: IO[bytes] | None) -> "subprocess.Popen[bytes]":
    """Starts `python -m module`. The child is spared the terminal's Ctrl-C, and gets SIGTERM when its parent ends."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
        preexec_fn=lambda: _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )


class Supervisor:
    """Runs each node in its own process, from construction until `stop`.

    `overrides` take precedence over the `parameters` file. Call `check` regularly to restart nodes that have ended.
    """

    def __init__(
        self,
        overrides: Mapping[str, str | float | bool],
        namespace: str = NAMESPACE,
        parameters: Path | None = None,
        log: IO[bytes] | None = None,
        nodes: Sequence[str] = NODES,
        remappings: Sequence[str] = (),
    ) -> None:
        arguments = ["--ros-args", "-r", f"__ns:={namespace}", "--params-file", str(parameters or default_parameters())]
        for name, value in overrides.items():
            # A quoted YAML string stays a string, whatever it looks like.
            arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self._arguments, self._log = arguments + [word for rule in remappings for word in ("-r", rule)], log
        self._started: dict[str, float] = {}
        self._backoffs: dict[str, float] = {}
        self.processes = {name: self._start(name) for name in nodes}

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check(self) -> list[str]:
        """Restarts the nodes that have ended, with exponential back-off, and returns a message for each.

        Raises if a node refused its configuration at its first start.
        """
        messages = []
        for name, process in self.processes.items():
            if (status := process.poll()) is None:
                continue
            if status == REFUSED and name not in self._backoffs:
                raise VividNetError(f"the {name} node could not start", Status.NODE_MISSING)
            uptime, backoff = time.monotonic() - self._started[name], self._backoffs.get(name, 0.0)
            if uptime >= backoff:
                # A node that keeps ending at once is started less and less often.
                self._backoffs[name] = (
                    _MIN_BACKOFF_S
                    if uptime > backoff + _HEALTHY_AFTER_S
                    else min(2 * backoff or _MIN_BACKOFF_S, _MAX_BACKOFF_S)
                )
                self.processes[name] = self._start(name)
                messages.append(f"the {name} node ended with status {status}, and has been started again")
        return messages

    def _start(self, name: str) -> "subprocess.Popen[bytes]":
        self._started[name] = time.monotonic()
        return spawn("vividnet_ros.ros.launching.run_node", [name, *self._arguments], self._log)

    def stop(self) -> None:
        """Sends each node SIGTERM, and kills any that has not ended within the grace period."""
        for process in self.processes.values():
            process.terminate()
        deadline = time.monotonic() + _GRACE_S
        for process in self.processes.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
