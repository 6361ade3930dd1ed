"""Starts, restarts and stops the nodes where there is no `ros2 launch`."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.launching.node_list import NAMESPACE, NODES, REFUSED, default_parameters

# Loaded beforehand, since a child of a threaded process may take no lock before it has started.
_LIBC, _PR_SET_PDEATHSIG = ctypes.CDLL(None), 1
_GRACE_S = 15.0
# The least time from one start of a node to the next. It doubles until the node has lasted `_SOUND_S` longer.
_PAUSE_S, _LONGEST_PAUSE_S, _SOUND_S = 1.0, 30.0, 10.0


def isolate_network() -> None:
    """Keeps this process and its children on loopback, in a ROS domain that other runs are unlikely to share."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(1 + os.getpid() % 59))
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        # It predates the discovery range.
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def spawn(module: str, arguments: Sequence[str], log: IO[bytes] | None) -> "subprocess.Popen[bytes]":
    """A Python process that is spared the terminal's Ctrl-C, and is told to stop when this one ends."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
        preexec_fn=lambda: _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )


class Supervisor:
    """The nodes run from construction until `stop`. `overrides` take the place of the file's parameters."""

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
        # A file's section for one node would overrule those. Sections count in order, and no file has one so named.
        self._last_word = tempfile.NamedTemporaryFile("w", prefix="vividnet-", suffix=".yaml", encoding="utf-8")  # noqa: SIM115
        if overrides:
            json.dump({"/**/**": {"ros__parameters": dict(overrides)}}, self._last_word, ensure_ascii=False)
            self._last_word.flush()
            arguments += ["--params-file", self._last_word.name]
        self._arguments, self._log = arguments + [word for rule in remappings for word in ("-r", rule)], log
        self._started: dict[str, float] = {}
        self._pauses: dict[str, float] = {}
        self.processes = {name: self._start(name) for name in nodes}

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check(self) -> list[str]:
        """Starts again any node that has ended, and says so. Raises if one has refused to start at all."""
        news = []
        for name, process in self.processes.items():
            if (status := process.poll()) is None:
                continue
            if status == REFUSED and name not in self._pauses:
                raise VividNetError(f"the {name} node could not start", Status.NODE_MISSING)
            lived, pause = time.monotonic() - self._started[name], self._pauses.get(name, 0.0)
            if lived >= pause:
                # One that keeps ending at once is started less and less often.
                self._pauses[name] = (
                    _PAUSE_S if lived > pause + _SOUND_S else min(2 * pause or _PAUSE_S, _LONGEST_PAUSE_S)
                )
                self.processes[name] = self._start(name)
                news.append(f"the {name} node ended with status {status}, and has been started again")
        return news

    def _start(self, name: str) -> "subprocess.Popen[bytes]":
        self._started[name] = time.monotonic()
        return spawn("vividnet_ros.ros.launching.run_node", [name, *self._arguments], self._log)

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
        self._last_word.close()
