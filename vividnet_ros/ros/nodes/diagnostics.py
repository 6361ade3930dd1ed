"""Rates, delays and drops, as `/diagnostics` carries them."""

import time
from collections import deque
from collections.abc import Mapping
from statistics import median
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

_WINDOW_S = 5.0
_MOST_EVENTS = 2000


class RateMeter:
    """Counts events, and keeps how many seconds each of the last few took."""

    def __init__(self) -> None:
        self.count, self._events = 0, deque[tuple[float, float]](maxlen=_MOST_EVENTS)

    def add(self, seconds: float = 0.0) -> None:
        self.count += 1
        self._events.append((time.monotonic(), seconds))

    def _recent(self) -> list[float]:
        since = time.monotonic() - _WINDOW_S
        return [seconds for when, seconds in self._events.copy() if when > since]

    @property
    def rate(self) -> float:
        return len(self._recent()) / _WINDOW_S

    def delays(self, name: str) -> dict[str, float]:
        recent = self._recent() or [0.0]
        return {f"{name}, median (ms)": 1e3 * median(recent), f"{name}, worst (ms)": 1e3 * max(recent)}


class Report(NamedTuple):
    """All is well where there is no `trouble`."""

    subject: str
    values: Mapping[str, float | str]
    trouble: str = ""
    state: str = "OK"


def to_diagnostics(node: str, reports: list[Report], stamp: Any) -> DiagnosticArray:
    array = DiagnosticArray()
    array.header.stamp = stamp
    for report in reports:
        texts = {key: f"{own:.1f}" if isinstance(own, float) else str(own) for key, own in report.values.items()}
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
