"""Supplies the live view with the newest frame and its scene. It fetches on demand, and all pages share the result."""

import threading
import time
from typing import Any

from vividnet_ros.console.web import page_data
from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until

# The minimum seconds between fetches. Perception encodes a JPEG for each, and 15 a second are enough for an operator.
_PERIOD_S = 1 / 15
# The seconds that a call waits for a new frame. A longer wait would hold a server thread while the camera is silent,
# and a shorter one would make the page ask more often.
_LONG_POLL_S = 1.0


class FrameFeed:
    """The live frames of the camera `source`. If that is empty or silent, it shows the first camera by name."""

    def __init__(self, client: OperatorClient, source: str) -> None:
        self._client, self._source, self._lock = client, source, threading.Lock()
        self._frame: dict[str, Any] | None = None
        self._received_at = self._fetch_started = self._fetch_ended = 0.0

    def after(self, last_received: float) -> dict[str, Any] | None:
        """Waits for a frame newer than the page's last one, and returns it, or None after `_LONG_POLL_S`.

        `last_received` is the "heard" value (the time of receipt) of the page's last frame, or 0 if it has none.
        """
        if not wait_until(lambda: self._client.recent_observations.received_at not in (0, last_received), _LONG_POLL_S):
            return None
        with self._lock:
            # Reuse a frame that was fetched for another page, if it is recent or still the newest.
            fresh = (
                time.monotonic() < self._fetch_ended + _PERIOD_S
                or self._received_at == self._client.recent_observations.received_at
            )
            if self._received_at == last_received or not fresh:
                time.sleep(max(self._fetch_started + _PERIOD_S - time.monotonic(), 0))
                self._fetch()
                self._fetch_ended = time.monotonic()
            return self._frame

    def _fetch(self) -> None:
        self._received_at, self._fetch_started = self._client.recent_observations.received_at, time.monotonic()
        newest = self._client.recent_observations.newest()
        observation = newest.get(self._source) or newest[min(newest)]
        try:
            picture = page_data.data_url(self._client.frame(observation), "jpeg")
        except VividNetError:
            # The scene is still worth showing, and the page learns of a missing node elsewhere.
            picture = ""
        self._frame = {
            "heard": self._received_at,
            "scene": page_data.scene(observation),
            "picture": picture,
        }
