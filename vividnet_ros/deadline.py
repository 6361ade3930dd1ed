"""Cooperative time limits: `within` sets a deadline for a block, and slow code inside checks it with `left`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vividnet_ros.errors import Status, VividNetError

# The earliest deadline in force in this thread: its time by `_now`, and the message for missing it.
_earliest = ContextVar("deadline", default=(math.inf, ""))
# The seconds that this thread has spent `paused`.
_paused_s = ContextVar("paused", default=0.0)


def _now() -> float:
    return time.monotonic() - _paused_s.get()


@contextmanager
def within(seconds: float | None, what: str) -> Iterator[None]:
    """Sets a deadline for the block, `seconds` from now. None sets no new limit.

    An earlier deadline that is already in force still applies. `what` names the work in the error message.
    """
    if seconds is not None and not seconds > 0:
        raise VividNetError(f"a timeout must be above 0, not {seconds}")
    seconds = seconds or math.inf
    token = _earliest.set(min(_earliest.get(), (_now() + seconds, f"{what} ran past the limit of {seconds:g} s")))
    try:
        yield
    finally:
        _earliest.reset(token)


def left() -> float:
    """Returns the seconds left until the deadline, or raises a `TIMED_OUT` error if it has passed."""
    end, message = _earliest.get()
    if (seconds := end - _now()) <= 0:
        raise VividNetError(message, Status.TIMED_OUT)
    return seconds


@contextmanager
def paused() -> Iterator[None]:
    """Keeps the time that the block takes from counting towards any deadline."""
    began = _now()
    yield
    _paused_s.set(time.monotonic() - began)
