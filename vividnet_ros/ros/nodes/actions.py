"""Serves a ROS action whose goals each run on a thread, and always end with a result that gives a status."""

import threading
import time
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.nodes.base import BaseNode

# How many goals of one action run at once. Further ones are aborted with the status BUSY.
MAX_GOALS = 16
# The least time between two feedback messages, in seconds.
_FEEDBACK_EVERY_S = 0.2
# For how many seconds a result can be fetched. Humble's default of 15 minutes would pile up a behaviour tree's results.
_RESULT_KEPT_S = 60

# Takes a goal's present feedback. It raises an error that ends the work, if the goal has been cancelled.
Progress = Callable[[Any], None]


class _CancelledError(Exception):
    """Ends the work on a goal whose client has cancelled it."""


def serve_action(node: BaseNode, kind: Any, name: str, work: Callable[[Any, Progress], Any]) -> None:
    """Serves an action with `work`, which takes the goal, calls `progress` often, and returns the result."""
    slots = threading.BoundedSemaphore(MAX_GOALS)

    def run(handle: Any, done: Future) -> None:
        due_s = 0.0

        def progress(feedback: Any) -> None:
            nonlocal due_s
            if handle.is_cancel_requested:
                raise _CancelledError
            if time.monotonic() >= due_s:
                due_s = time.monotonic() + _FEEDBACK_EVERY_S
                handle.publish_feedback(feedback)

        try:
            result = work(handle.request, progress)
            result.success = True
        except _CancelledError:
            result = kind.Result(message="it was cancelled")
        except Exception as error:
            result = _refusal(kind, node.refusal(error))
        slots.release()
        done.set_result(result)
        node.executor.wake()

    async def execute(handle: Any) -> Any:
        if slots.acquire(blocking=False):
            done = Future(executor=node.executor)
            threading.Thread(target=run, args=(handle, done), daemon=True).start()
            result = await done
        else:
            result = _refusal(kind, VividNetError(f"{name} is at its limit of {MAX_GOALS} goals at once", Status.BUSY))
        if result.success:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    ActionServer(
        node, kind, name, execute, callback_group=ReentrantCallbackGroup(),
        cancel_callback=lambda _: CancelResponse.ACCEPT, result_timeout=_RESULT_KEPT_S,
    )  # fmt: skip


def _refusal(kind: Any, error: VividNetError) -> Any:
    return kind.Result(status=int(error.status), message=str(error))
