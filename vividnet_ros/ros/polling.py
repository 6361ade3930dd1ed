"""Subscriptions that are read on demand, and never wake the executor.

Each wake-up of rclpy's executor costs about a millisecond, which is too much for a message that is only a clock's tick.
"""

import threading

from rclpy.callback_groups import CallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.subscription import Subscription

# Keeps callbacks in the order of their messages when several threads poll.
_polling = threading.RLock()


class PolledGroup(CallbackGroup):
    """The callback group of subscriptions that the executor leaves alone. Their messages wait for `poll`."""

    def can_execute(self, _: object) -> bool:
        return False


def poll(subscription: Subscription) -> bool:
    """Calls the subscription's callback with each waiting message. Returns false if it has been destroyed."""
    try:
        with _polling, subscription.handle:
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                subscription.callback(taken[0])
    except InvalidHandle:
        return False
    return True
