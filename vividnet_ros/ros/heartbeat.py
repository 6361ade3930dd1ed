"""Detects within two seconds that a node has been killed, frozen or cut off, by a heartbeat on a plain topic.

DDS's discovery takes ten times as long, and not every middleware has liveliness events. Both ends run on threads of
their own and ignore the ROS clock, so neither a long callback nor a paused simulation looks like a fault.
"""

import secrets
import threading
import time
from weakref import WeakKeyDictionary

from rclpy.node import Node
from std_msgs.msg import UInt64

from vividnet_ros.ros import qos
from vividnet_ros.ros.polling import PolledGroup, poll

# The time between beats, and between a monitor's checks. A shorter one adds to the load of idle nodes.
_PERIOD_S = 0.25
# A node is lost at this many checks since its last beat. With fewer, a brief network outage would pass for a crash.
# A monitor counts checks and not seconds, so that it blames no other node for a pause of its own process.
_MAX_SILENT_CHECKS = 8


def _topic(name: str) -> str:
    return f"{name}/heartbeat"


class Heartbeat:
    """Publishes on `NAME/heartbeat` until `stop`. Each beat is a number that tells this run of the node from others."""

    def __init__(self, node: Node, name: str) -> None:
        self._publisher = node.create_publisher(UInt64, _topic(name), qos.HEARTBEAT)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Ends the beats. Call it before the node is destroyed."""
        self._stopping.set()
        self._thread.join()

    def _beat(self) -> None:
        beat = UInt64(data=secrets.randbits(64))
        while not self._stopping.is_set():
            self._publisher.publish(beat)
            self._stopping.wait(_PERIOD_S)


class HeartbeatMonitor:
    """Follows another node's heartbeat, until its own node is destroyed.

    `deaths` counts the runs of that node that have been lost, even if the next run had already begun.
    """

    def __init__(self, node: Node, name: str) -> None:
        self.deaths, self._lock = 0, threading.Lock()
        # The number of checks since the last beat of each run that is alive.
        self._silences: dict[int, int] = {}
        self._subscription = node.create_subscription(
            UInt64, _topic(name), self._on_beat, qos.HEARTBEAT, callback_group=PolledGroup()
        )
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def dead(self) -> bool:
        """Whether the node is lost now. A node that was never heard does not count as lost."""
        with self._lock:
            if self.deaths and not self._silences:
                # It may have come back since the last check.
                poll(self._subscription)
            return bool(self.deaths) and not self._silences

    def _on_beat(self, beat: UInt64) -> None:
        self._silences[beat.data] = 0

    def _watch(self) -> None:
        while self._check():
            time.sleep(_PERIOD_S)

    def _check(self) -> bool:
        """Counts the runs that have been silent for too long as lost. Returns whether to go on checking."""
        with self._lock:
            subscribed = poll(self._subscription)
            alive = {run: checks + 1 for run, checks in self._silences.items() if checks + 1 < _MAX_SILENT_CHECKS}
            self.deaths += len(self._silences) - len(alive)
            self._silences = alive
        return subscribed


_monitors: "WeakKeyDictionary[Node, dict[str, HeartbeatMonitor]]" = WeakKeyDictionary()
_monitors_lock = threading.Lock()


def monitor_of(node: Node, name: str) -> HeartbeatMonitor:
    """Returns the monitor through which `node` watches the node called `name`, creating it on first use."""
    with _monitors_lock:
        known = _monitors.setdefault(node, {})
        if name not in known:
            known[name] = HeartbeatMonitor(node, name)
        return known[name]
