"""A new client allows for slow discovery before it says that a node is not running."""

import threading

from vividnet_ros import srv
from vividnet_ros.ros.client import service_caller
from vividnet_ros.ros.client.operator_client import OperatorClient


def test_a_new_client_waits_for_a_service_that_is_discovered_late(monkeypatch):
    monkeypatch.setattr(service_caller, "_DISCOVERY_S", 0.0)
    with OperatorClient("/found_late") as client:
        serve = (srv.Timelines, "timelines", lambda *_: srv.Timelines.Response(success=True))
        threading.Timer(0.5, client.node.create_service, serve).start()
        assert service_caller.ServiceCaller(client.node, srv.Timelines, "timelines", "memory")(
            srv.Timelines.Request()
        ).success
