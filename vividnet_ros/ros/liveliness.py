"""Tells within two seconds that a node has been killed or cut off. DDS's own discovery takes ten times as long."""

import threading
from typing import Any
from weakref import WeakKeyDictionary

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import LivelinessPolicy, QoSProfile
from rclpy.subscription import SubscriptionEventCallbacks
from std_msgs.msg import Empty

# The middleware's own thread keeps this lease, so a node that is merely busy is not taken for dead.
_LEASED = QoSProfile(depth=1, liveliness=LivelinessPolicy.AUTOMATIC, liveliness_lease_duration=Duration(seconds=2))


def assert_liveliness(node: Node, name: str) -> None:
    """Call it once the node serves all that it will."""
    node.create_publisher(Empty, f"{name}/alive", _LEASED).publish(Empty())


class LivelinessMonitor:
    """`deaths` counts the times that the node has been lost. One that was never found has not been."""

    def __init__(self, node: Node, name: str) -> None:
        self.deaths, self.dead = 0, False
        events = SubscriptionEventCallbacks(liveliness=self._changed)
        node.create_subscription(Empty, f"{name}/alive", lambda _: None, _LEASED, event_callbacks=events)

    def _changed(self, event: Any) -> None:
        self.deaths += event.not_alive_count_change > 0
        self.dead = not event.alive_count and (self.dead or event.not_alive_count > 0)


_pulses: "WeakKeyDictionary[Node, dict[str, LivelinessMonitor]]" = WeakKeyDictionary()
_making = threading.Lock()


def liveliness_of(node: Node, name: str) -> LivelinessMonitor:
    """How `node` sees the node called `name`."""
    with _making:
        known = _pulses.setdefault(node, {})
        if name not in known:
            known[name] = LivelinessMonitor(node, name)
        return known[name]
