"""Starts and stops the five nodes where there is no `ros2 launch`."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.roster import NAMESPACE, NODES, default_parameters

_PR_SET_PDEATHSIG = 1
_GRACE_S = 15.0


def isolate_network() -> None:
    """Keeps this process and its children on loopback, in a ROS domain that other runs are unlikely to share."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(1 + os.getpid() % 59))
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        # It predates the discovery range.
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def _stop_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


class Supervisor:
    """The nodes run from construction until `stop`. `overrides` take the place of the file's parameters."""

    def __init__(
        self,
        overrides: Mapping[str, str],
        namespace: str = NAMESPACE,
        parameters: Path | None = None,
        log: IO[bytes] | None = None,
    ) -> None:
        arguments = ["--ros-args", "-r", f"__ns:={namespace}", "--params-file", str(parameters or default_parameters())]
        for name, value in overrides.items():
            # A quoted YAML string stays a string, whatever it looks like.
            arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self.processes = {
            name: subprocess.Popen(
                [sys.executable, "-m", "vividnet_ros.ros.main", name, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_stop_with_parent,
            )
            for name in NODES
        }

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check(self) -> None:
        """Raises if a node has ended."""
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise VividNetError(f"the {name} node ended with status {process.returncode}", Status.NODE_MISSING)

    def stop(self) -> None:
        for process in self.processes.values():
            process.terminate()
        deadline = time.monotonic() + _GRACE_S
        for process in self.processes.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
