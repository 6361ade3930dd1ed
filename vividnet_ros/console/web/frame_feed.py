"""The newest frame with its scene, fetched only when a page asks, and once for all pages."""

import threading
import time
from typing import Any

from vividnet_ros.console.web import page_data
from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until

# Each frame costs perception a JPEG, and an operator needs no more.
_PERIOD_S = 1 / 15
_PATIENCE_S = 1.0


class FrameFeed:
    """Follows one camera. With none named, or while that one is silent, it is the first by name."""

    def __init__(self, link: OperatorClient, source: str) -> None:
        self._link, self._source, self._lock = link, source, threading.Lock()
        self._frame: dict[str, Any] | None = None
        self._heard = self._asked = self._came = 0.0

    def after(self, heard: float) -> dict[str, Any] | None:
        """The newest frame, unless that is still the one with this `heard` a moment from now."""
        if not wait_until(lambda: self._link.recent_observations.received_at not in (0, heard), _PATIENCE_S):
            return None
        with self._lock:
            fresh = (
                time.monotonic() < self._came + _PERIOD_S or self._heard == self._link.recent_observations.received_at
            )
            if self._heard == heard or not fresh:
                time.sleep(max(self._asked + _PERIOD_S - time.monotonic(), 0))
                self._fetch()
                self._came = time.monotonic()
            return self._frame

    def _fetch(self) -> None:
        self._heard, self._asked = self._link.recent_observations.received_at, time.monotonic()
        newest = self._link.recent_observations.newest()
        observation = newest.get(self._source) or newest[min(newest)]
        try:
            picture = page_data.data_url(self._link.frame(observation), "jpeg")
        except VividNetError:
            # The scene is still worth showing, and the page learns of a missing node elsewhere.
            picture = ""
        self._frame = {
            "heard": self._heard,
            "scene": page_data.scene(observation),
            "picture": picture,
            "cameras": sorted(newest),
        }
