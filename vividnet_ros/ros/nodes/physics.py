"""Serves predictions, from its own copy of the newest observation where that will do."""

from typing import Any

from rclpy.serialization import deserialize_message

from vividnet_ros import msg, srv
from vividnet_ros.compute import tune_process
from vividnet_ros.query.forecast import Forecaster
from vividnet_ros.query.frames import rendered
from vividnet_ros.ros import qos
from vividnet_ros.ros.base import BaseNode
from vividnet_ros.ros.conversions import requests, results, scenes
from vividnet_ros.ros.remote_memory import RemoteMemory
from vividnet_ros.scene.model import Observation


class PhysicsNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("physics")
        tune_process()
        self._serialised = b""
        self._forecast = Forecaster(RemoteMemory(self), self._newest, lambda: int(self.get_clock().now().nanoseconds))
        # Most observations are never predicted from, so they are not even unpacked.
        self.listen(msg.Observation, "observations", self._hold, qos.NEWEST, raw=True)
        self.serve_apart(srv.Predict, "predict", self._predict)

    def _hold(self, serialised: bytes) -> None:
        self._serialised = serialised

    def _newest(self, source: str) -> Observation | None:
        if not self._serialised:
            return None
        message = deserialize_message(self._serialised, msg.Observation)
        return scenes.from_observation(message) if source in ("", message.source) else None

    def _predict(self, request: Any) -> Any:
        trajectory = self._forecast(requests.from_predict(request))
        return srv.Predict.Response(
            origin_id=trajectory.start.id or 0,
            origin_stamp=scenes.to_time(trajectory.start.stamp_ns),
            start=scenes.to_observation(trajectory.start),
            roll_out=scenes.to_roll_out(trajectory),
            frames=results.to_frames(rendered(trajectory.observations()) if request.render else []),
        )


create = PhysicsNode
