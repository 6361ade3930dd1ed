"""Measures rates and delays, and reports them on `/diagnostics`."""

import time
from collections import deque
from collections.abc import Mapping
from statistics import median
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

# Rates and delays cover this many seconds. A longer window is steadier, but slower to show a fault.
_WINDOW_S = 5.0
# The number of events that a meter keeps, which bounds its memory. It cannot show a rate above 400 Hz.
_MAX_EVENTS = 2000


class RateMeter:
    """Counts events, and measures the rate and the durations of the recent ones."""

    def __init__(self) -> None:
        self.count, self._events = 0, deque[tuple[float, float]](maxlen=_MAX_EVENTS)

    def add(self, seconds: float = 0.0) -> None:
        """Records an event that took this many seconds."""
        self.count += 1
        self._events.append((time.monotonic(), seconds))

    def _recent(self) -> list[float]:
        since = time.monotonic() - _WINDOW_S
        return [seconds for when, seconds in self._events.copy() if when > since]

    @property
    def rate(self) -> float:
        """The recent events per second."""
        return len(self._recent()) / _WINDOW_S

    def delays(self, name: str) -> dict[str, float]:
        """Returns the median and the worst recent duration in milliseconds, under labels that start with `name`."""
        recent = self._recent() or [0.0]
        return {f"{name}, median (ms)": 1e3 * median(recent), f"{name}, worst (ms)": 1e3 * max(recent)}


class Report(NamedTuple):
    """One diagnostic status. It is a warning if there is a `trouble` message, and otherwise shows `state`."""

    subject: str
    values: Mapping[str, float | str]
    trouble: str = ""
    state: str = "OK"


def to_diagnostics(node: str, reports: list[Report], stamp: Any) -> DiagnosticArray:
    """Converts a node's reports to a `DiagnosticArray`."""
    array = DiagnosticArray()
    array.header.stamp = stamp
    for report in reports:
        texts = {
            key: f"{value:.1f}" if isinstance(value, float) else str(value) for key, value in report.values.items()
        }
        array.status.append(
            DiagnosticStatus(
                level=DiagnosticStatus.WARN if report.trouble else DiagnosticStatus.OK,
                name=f"{node}: {report.subject}",
                message=report.trouble or report.state,
                hardware_id=node,
                values=[KeyValue(key=key, value=text) for key, text in texts.items()],
            )
        )
    return array
