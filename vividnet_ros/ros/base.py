"""What the five nodes share: parameters, services that always reply, and callbacks that never kill them."""

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.exceptions import InvalidParameterTypeException
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

from vividnet_ros import msg
from vividnet_ros.capsules import archive
from vividnet_ros.capsules.knowledge import Knowledge
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import results
from vividnet_ros.ros.roster import NAMESPACE

_MOST_AT_ONCE = 8
_REPEAT_WARNING_S = 10.0
Setting = TypeVar("Setting", str, int, float, bool)


class BaseNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, namespace=NAMESPACE)
        self._places = threading.BoundedSemaphore(_MOST_AT_ONCE)

    def setting(self, name: str, default: Setting, description: str) -> Setting:
        """Declares a parameter that is read once, at start-up."""
        try:
            declared = self.declare_parameter(
                name, default, ParameterDescriptor(description=description, read_only=True)
            )
        except InvalidParameterTypeException as error:
            raise VividNetError(f"{error}. Its default is {default!r}") from error
        value: Setting = declared.value
        return value

    def now_ns(self) -> int:
        return int(self.get_clock().now().nanoseconds)

    def refusal(self, error: Exception) -> VividNetError:
        """The error to report. One that is our own fault is logged in full."""
        if isinstance(error, VividNetError):
            return error
        self.get_logger().error("".join(traceback.format_exception(error)))
        return VividNetError(f"the {self.get_name()} node failed: {error!r}", Status.FAILED)

    def guarded(self, handle: Callable[[Any], None], what: str) -> Callable[[Any], None]:
        """The callback, with a warning in place of any error."""

        def guarded(message: Any) -> None:
            try:
                handle(message)
            except Exception as error:
                self.get_logger().warning(
                    f"skipped {what}: {self.refusal(error)}", throttle_duration_sec=_REPEAT_WARNING_S
                )

        return guarded

    def listen(
        self, kind: Any, topic: str, handle: Callable[[Any], None], profile: QoSProfile, raw: bool = False
    ) -> Any:
        return self.create_subscription(kind, topic, self.guarded(handle, f"a message on {topic}"), profile, raw=raw)

    def follow_knowledge(self, adopt: Callable[[Knowledge], None]) -> None:
        """Calls `adopt` on a thread of its own, so that no frame or request waits while a lesson is taken in."""
        worker = ThreadPoolExecutor(1)
        read = self.guarded(lambda text: adopt(archive.from_json(text, "the knowledge topic")), "new knowledge")
        self.create_subscription(msg.Knowledge, "knowledge", lambda own: worker.submit(read, own.json), qos.LATCHED)

    def serve(self, kind: Any, name: str, handle: Callable[[Any], Any]) -> None:
        """Serves quick requests on the executor's own thread."""
        self.create_service(kind, name, lambda request, _: self._reply(kind, handle, request))

    def serve_apart(
        self, kind: Any, name: str, handle: Callable[[Any], Any], is_quick: Callable[[Any], bool] = lambda _: False
    ) -> None:
        """Serves each request on a thread of its own, where it may take long or call other nodes.

        One that `is_quick` is served on the spot, since changing threads would take longer than it does.
        """

        def work(request: Any, done: Future) -> None:
            done.set_result(self._reply(kind, handle, request))
            self._places.release()
            self.executor.wake()

        async def callback(request: Any, _: Any) -> Any:
            try:
                if is_quick(request):
                    return self._reply(kind, handle, request)
            except Exception as error:
                return results.to_refusal(kind, self.refusal(error))
            if not self._places.acquire(blocking=False):
                busy = f"the {self.get_name()} node is at its limit of {_MOST_AT_ONCE} requests at once"
                return kind.Response(status=int(Status.BUSY), message=busy)
            done = Future(executor=self.executor)
            threading.Thread(target=work, args=(request, done), daemon=True).start()
            return await done

        self.create_service(kind, name, callback, callback_group=ReentrantCallbackGroup())

    def _reply(self, kind: Any, handle: Callable[[Any], Any], request: Any) -> Any:
        try:
            reply = handle(request)
        except Exception as error:
            return results.to_refusal(kind, self.refusal(error))
        reply.success = True
        return reply
