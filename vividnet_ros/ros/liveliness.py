"""Detects within two seconds that a node has been killed or cut off, using DDS liveliness.

DDS's own discovery takes ten times as long.
"""

import threading
from typing import Any
from weakref import WeakKeyDictionary

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import LivelinessPolicy, QoSProfile
from rclpy.subscription import SubscriptionEventCallbacks
from std_msgs.msg import Empty

# A node counts as lost when this lease runs out. A shorter lease would take a brief network outage for a crash. The
# middleware's own thread renews it, so a node that is merely busy is not taken for dead.
_LEASED = QoSProfile(depth=1, liveliness=LivelinessPolicy.AUTOMATIC, liveliness_lease_duration=Duration(seconds=2))


def assert_liveliness(node: Node, name: str) -> None:
    """Announces on `NAME/alive` that the node is up. Call it once all the node's services exist."""
    node.create_publisher(Empty, f"{name}/alive", _LEASED).publish(Empty())


class LivelinessMonitor:
    """Follows whether another node is alive.

    `dead` says that the node is lost now, and `deaths` counts the times that it has been lost. A node that was never
    found does not count as lost.
    """

    def __init__(self, node: Node, name: str) -> None:
        self.deaths, self.dead = 0, False
        events = SubscriptionEventCallbacks(liveliness=self._changed)
        node.create_subscription(Empty, f"{name}/alive", lambda _: None, _LEASED, event_callbacks=events)

    def _changed(self, event: Any) -> None:
        self.deaths += event.not_alive_count_change > 0
        self.dead = not event.alive_count and (self.dead or event.not_alive_count > 0)


_monitors: "WeakKeyDictionary[Node, dict[str, LivelinessMonitor]]" = WeakKeyDictionary()
_monitors_lock = threading.Lock()


def liveliness_of(node: Node, name: str) -> LivelinessMonitor:
    """Returns the monitor through which `node` watches the node called `name`, creating it on first use."""
    with _monitors_lock:
        known = _monitors.setdefault(node, {})
        if name not in known:
            known[name] = LivelinessMonitor(node, name)
        return known[name]
