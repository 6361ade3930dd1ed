"""The base class of a managed node, which a lifecycle manager configures, activates and deactivates."""

from collections.abc import Callable
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn

from vividnet_ros.ros.nodes.base import BaseNode


class ManagedNode(LifecycleNodeMixin, BaseNode):
    """A node with ROS's lifecycle. A step that raises an error logs the cause, and leaves the state as it was.

    `deactivate` and `clean_up` must be harmless in any state, since shutting down calls both.
    """

    def __init__(self, name: str) -> None:
        BaseNode.__init__(self, name)
        LifecycleNodeMixin.__init__(self)
        self.state = "unconfigured"
        # rclpy raises an error for a transition that the present state does not have, which would end the node.
        (service,) = (each for each in self.services if each.srv_type is ChangeState)
        service.callback = self._refusing_errors(service.callback)

    def configure(self) -> None:
        """Loads what the node needs. It does nothing if that has been done."""

    def activate(self) -> None:
        """Starts the node's work."""

    def deactivate(self) -> None:
        """Stops the node's work."""

    def clean_up(self) -> None:
        """Releases what `configure` loaded."""

    def autostart(self) -> None:
        """Goes on to the active state, or raises the error that prevents it."""
        self.configure()
        self.trigger_configure()
        self.trigger_activate()

    def destroy_node(self) -> None:
        self.on_shutdown(None)
        BaseNode.destroy_node(self)

    def on_configure(self, _: Any) -> Any:
        return self._go_to("inactive", self.configure)

    def on_activate(self, _: Any) -> Any:
        return self._go_to("active", self.activate)

    def on_deactivate(self, _: Any) -> Any:
        return self._go_to("inactive", self.deactivate)

    def on_cleanup(self, _: Any) -> Any:
        return self._go_to("unconfigured", self.clean_up)

    def on_shutdown(self, _: Any) -> Any:
        return self._go_to("finalized", self.deactivate, self.clean_up)

    def _go_to(self, state: str, *steps: Callable[[], None]) -> Any:
        try:
            for step in steps:
                step()
        except Exception as error:
            self.get_logger().error(f"it stays {self.state}: {self.refusal(error)}")
            return TransitionCallbackReturn.FAILURE
        self.state = state
        return TransitionCallbackReturn.SUCCESS

    def _refusing_errors(self, change_state: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def callback(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.get_logger().warning(f"there is no transition {request.transition.id} while it is {self.state}")
                return ChangeState.Response(success=False)

        return callback
