"""Blocking service calls with a deadline. They must be made from a thread other than the executor's."""

import threading
import time
from typing import Any

from rclpy.node import Node

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.conversions import results
from vividnet_ros.ros.heartbeat import monitor_of

# The default wait for a reply. It is longer than the 15 s limit on a replay or a prediction, so that the server's own
# error arrives first.
DEADLINE_S = 20.0
# How long a call waits for a service that is not there, as when its node is restarting. More delays the error when the
# node is not running.
_DISCOVERY_S = 3.0
# A new client waits until it is this old. On a busy host DDS can take over three seconds to discover the other nodes.
_FIRST_DISCOVERY_S = 7.0
# How often a waiting call checks that the server is still alive. A reply ends the wait at once.
_POLL_S = 0.05


class ServiceCaller:
    """Calls one service of the node named `owner`, and raises an error if the reply reports a failure."""

    def __init__(self, node: Node, service: Any, name: str, owner: str, deadline_s: float = DEADLINE_S) -> None:
        self._client, self._owner, self._deadline_s = node.create_client(service, name), owner, deadline_s
        self._name, self._monitor = node.resolve_service_name(name), monitor_of(node, owner)
        self._discovered_by = time.monotonic() + _FIRST_DISCOVERY_S

    def ready(self) -> bool:
        """Returns whether the service has been discovered and its node is alive."""
        if not self._client.context.ok():
            raise VividNetError("this client has been closed")
        return not self._monitor.dead and bool(self._client.service_is_ready())

    def __call__(self, request: Any) -> Any:
        reply = self.reply_to(request)
        if not reply.success:
            raise results.from_refusal(reply)
        return reply

    def reply_to(self, request: Any) -> Any:
        """Returns the reply without checking `success`, which ROS's own services do not have.

        Raises if the node is missing, is lost during the call, or does not reply in time.
        """
        began = time.monotonic()
        while not self.ready():
            if self._monitor.dead or time.monotonic() > max(began + _DISCOVERY_S, self._discovered_by):
                raise self.missing()
            time.sleep(min(_POLL_S, deadline.left()))
        answered, deaths = threading.Event(), self._monitor.deaths
        future = self._client.call_async(request)
        future.add_done_callback(lambda _: answered.set())
        try:
            while not (future.done() or answered.wait(min(_POLL_S, deadline.left()))):
                if not self.ready() or self._monitor.deaths != deaths:
                    raise self.missing()
                if time.monotonic() > began + self._deadline_s:
                    raise VividNetError(
                        f"the {self._owner} node did not reply within {self._deadline_s:g} s", Status.TIMED_OUT
                    )
        finally:
            self._client.remove_pending_request(future)
        return future.result()

    def missing(self) -> VividNetError:
        """Returns the error that says that the service's node is not running."""
        return VividNetError(f"the {self._owner} node is not running: nothing serves {self._name}", Status.NODE_MISSING)
