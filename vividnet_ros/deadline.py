"""A limit on running time that holds for all the work done, and all the calls made, within it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vividnet_ros.errors import Status, VividNetError

_nearest = ContextVar("deadline", default=(math.inf, ""))


@contextmanager
def within(seconds: float | None, what: str) -> Iterator[None]:
    """An earlier deadline that is already in force stays so."""
    if seconds is not None and not seconds > 0:
        raise VividNetError(f"a timeout must be above 0, not {seconds}")
    seconds = seconds or math.inf
    token = _nearest.set(
        min(_nearest.get(), (time.monotonic() + seconds, f"{what} ran past the limit of {seconds:g} s"))
    )
    try:
        yield
    finally:
        _nearest.reset(token)


def left() -> float:
    """The seconds that remain. It raises where none do."""
    end, message = _nearest.get()
    if (seconds := end - time.monotonic()) <= 0:
        raise VividNetError(message, Status.TIMED_OUT)
    return seconds
