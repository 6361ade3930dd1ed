"""The base class of the five nodes: parameters, diagnostics, services that always reply, and guarded callbacks."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidParameterTypeException
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from rclpy.task import Future
from rclpy.time_source import CLOCK_TOPIC
from rclpy.timer import Timer

from vividnet_ros import msg
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.capsules.knowledge.lessons import Knowledge
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import results
from vividnet_ros.ros.heartbeat import Heartbeat
from vividnet_ros.ros.launching.node_list import NAMESPACE
from vividnet_ros.ros.nodes.diagnostics import RateMeter, Report, to_diagnostics
from vividnet_ros.ros.parameter_file import node_arguments
from vividnet_ros.ros.parameters import BY_NAME, PARAMETERS, Parameter
from vividnet_ros.ros.polling import PolledGroup, poll

# How many slow requests a node serves at once. Further ones get the status BUSY, since more threads would share the
# same processor and only make every reply later.
_MAX_CONCURRENT_REQUESTS = 8
# The minimum time between log lines about failed callbacks, so that a fault in every frame does not flood the log.
_REPEAT_WARNING_S = 10.0
# The period of `/diagnostics`, which by ROS's convention is one second.
_DIAGNOSE_EVERY_S = 1.0
# `warn_once` falls silent after this many different warnings. Texts that vary would otherwise fill memory and the log.
_MAX_WARNINGS = 100
# The parameters that ROS itself may put in a file, as `ros2 param dump` does, though a node need not declare them.
_ROS_PARAMETERS = ("qos_overrides.", "start_type_description_service")


def _descriptor(parameter: Parameter) -> ParameterDescriptor:
    # The type is checked by `Parameter.read`, since rclpy would refuse 10 where 10.0 is meant.
    descriptor = ParameterDescriptor(
        description=parameter.description, read_only=not parameter.live, dynamic_typing=True
    )
    if parameter.limits and not parameter.counts:
        low, high = parameter.limits
        if isinstance(parameter.default, int):
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    return descriptor


class BaseNode(Node):
    """A node that declares its parameters, publishes diagnostics, and survives errors in its callbacks.

    `settings` holds the current value of each parameter.
    """

    def __init__(self, name: str) -> None:
        self._heartbeat: Heartbeat | None = None
        self._clock_ticks: Subscription | None = None
        with node_arguments(name, sys.argv) as (arguments, warnings):
            try:
                super().__init__(name, namespace=NAMESPACE, cli_args=arguments)
            except InvalidParameterTypeException as error:
                raise VividNetError(str(error)) from error
        self._role, self._request_slots = name, threading.BoundedSemaphore(_MAX_CONCURRENT_REQUESTS)
        self._warned: set[str] = set()
        self._requests, self._refused = RateMeter(), 0
        self.settings: dict[str, Any] = {}
        self.declare([parameter for parameter in PARAMETERS if name in parameter.nodes])
        for warning in warnings:
            self.warn_once(warning)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.RECENT)
        self.every(_DIAGNOSE_EVERY_S, self._diagnose, "diagnostics")

    def open(self) -> None:
        """Starts to accept parameter changes, and announces that the node is ready. Call it after construction."""
        # ROS silently ignores an override that the node has not declared, so warn about it.
        for given in self._parameter_overrides:
            if self.has_parameter(given) or given.startswith(_ROS_PARAMETERS):
                continue
            if given not in BY_NAME:
                self.warn_once(str(names.unknown_name_error("parameter", given, BY_NAME)))
            elif self._role in BY_NAME[given].nodes:
                self.warn_once(f"{given} is ignored, since the parameter camera does not name so many topics")
        self.add_on_set_parameters_callback(self._set)
        self._heartbeat = Heartbeat(self, self._role)

    def destroy_node(self) -> None:
        if self._heartbeat:
            self._heartbeat.stop()
        super().destroy_node()

    def create_subscription(self, msg_type: Any, topic: str, *args: Any, **options: Any) -> Subscription:
        """Subscribes as any node does, except that rclpy's subscription to `/clock` is left for `get_clock` to read."""
        if topic != CLOCK_TOPIC:
            return super().create_subscription(msg_type, topic, *args, **options)
        self._clock_ticks = super().create_subscription(msg_type, topic, *args, callback_group=PolledGroup(), **options)
        return self._clock_ticks

    def get_clock(self) -> Clock:
        """Returns the node's clock. With `use_sim_time`, only this call advances it, so do not keep the result."""
        if self._clock_ticks:
            poll(self._clock_ticks)
        return super().get_clock()

    def declare(self, parameters: Sequence[Parameter], prefix: str = "") -> None:
        """Declares these parameters with a prefix to their names, and puts their checked values in `settings`."""
        for parameter in parameters:
            name = prefix + parameter.name
            given = self._parameter_overrides.get(name)
            self.settings[name] = parameter.read(parameter.default if given is None else given.value, name)
            self.declare_parameter(name, parameter.default, _descriptor(parameter))

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Applies changed settings, or raises and changes nothing. Nodes with live parameters may override it."""

    def reports(self) -> list[Report]:
        """Returns the node's own diagnostic reports. The report on its services is added to these."""
        return []

    def every(self, seconds: float, handle: Callable[[], object], what: str) -> Timer:
        """Calls `handle` periodically by the steady clock, since simulated time may stand still. `what` is for logs."""
        guarded = self.guarded(lambda _: handle(), what)
        # Reading the ROS clock lets its jump callbacks run, even if nothing else asks for the time.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        return self.create_timer(seconds, lambda: guarded(self.get_clock()), clock=steady)

    def warn_once(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(text)
            self.get_logger().warning(text)

    def _set(self, changes: Sequence[Any]) -> SetParametersResult:
        """Checks and applies a change of parameters, or rejects the whole change with the reason."""
        try:
            changed = {
                new.name: BY_NAME[new.name].read(new.value, new.name) for new in changes if new.name in self.settings
            }
            self.apply(self.settings | changed)
        except Exception as error:
            return SetParametersResult(successful=False, reason=str(self.refusal(error)))
        self.settings |= changed
        return SetParametersResult(successful=True)

    def _diagnose(self) -> None:
        if self._diagnostics.get_subscription_count():
            values = {"requests (Hz)": self._requests.rate, **self._requests.delays("reply")}
            served = Report("services", {**values, "requests": self._requests.count, "refused": self._refused})
            stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(to_diagnostics(self.get_fully_qualified_name(), [*self.reports(), served], stamp))

    def now_ns(self) -> int:
        return int(self.get_clock().now().nanoseconds)

    def refusal(self, error: Exception) -> VividNetError:
        """Returns the error to report to a caller. An unexpected exception is logged with its traceback."""
        if isinstance(error, VividNetError):
            return error
        self.get_logger().error("".join(traceback.format_exception(error)), throttle_duration_sec=_REPEAT_WARNING_S)
        return VividNetError(f"the {self.get_name()} node failed: {error!r}", Status.FAILED)

    def guarded(self, handle: Callable[[Any], object], what: str) -> Callable[[Any], None]:
        """Wraps a callback so that an exception logs a warning about `what`, and does not end the node."""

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
        """Subscribes to a topic with a guarded callback. With `raw`, the callback gets the serialised bytes."""
        return self.create_subscription(kind, topic, self.guarded(handle, f"a message on {topic}"), profile, raw=raw)

    def follow_knowledge(self, adopt: Callable[[Knowledge], None]) -> None:
        """Calls `adopt` with each new version of the knowledge, on a worker thread so that nothing else waits."""
        worker = ThreadPoolExecutor(1)
        read = self.guarded(lambda text: adopt(knowledge_codec.from_json(text, "the knowledge topic")), "new knowledge")
        self.create_subscription(
            msg.Knowledge, "knowledge", lambda message: worker.submit(read, message.json), qos.LATCHED
        )

    def serve(self, kind: Any, name: str, handle: Callable[[Any], Any]) -> None:
        """Serves quick requests on the executor's own thread."""
        self.create_service(kind, name, lambda request, _: self._reply(kind, handle, request))

    def serve_in_thread(
        self, kind: Any, name: str, handle: Callable[[Any], Any], is_quick: Callable[[Any], bool] = lambda _: False
    ) -> None:
        """Serves each request on a thread of its own, where it may take long or call other nodes.

        A request that `is_quick` is served on the executor's thread, since changing threads would take longer than the
        request itself.
        """

        def work(request: Any, done: Future, executor: Executor) -> None:
            done.set_result(self._reply(kind, handle, request))
            self._request_slots.release()
            executor.wake()

        async def callback(request: Any, _: Any) -> Any:
            try:
                if is_quick(request):
                    return self._reply(kind, handle, request)
            except Exception as error:
                return results.to_refusal(kind, self.refusal(error))
            if not self._request_slots.acquire(blocking=False):
                self._refused += 1
                busy = f"the {self.get_name()} node is at its limit of {_MAX_CONCURRENT_REQUESTS} requests at once"
                return kind.Response(status=int(Status.BUSY), message=busy)
            done = Future(executor=self.executor)
            threading.Thread(target=work, args=(request, done, self.executor), daemon=True).start()
            return await done

        self.create_service(kind, name, callback, callback_group=ReentrantCallbackGroup())

    def _reply(self, kind: Any, handle: Callable[[Any], Any], request: Any) -> Any:
        """Runs a service's handler and records its duration. An exception becomes a failed response."""
        began = time.monotonic()
        try:
            reply = handle(request)
        except Exception as error:
            self._refused += 1
            return results.to_refusal(kind, self.refusal(error))
        finally:
            self._requests.add(time.monotonic() - began)
        reply.success = True
        return reply
