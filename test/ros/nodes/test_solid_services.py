"""Tests that the running nodes search, fabricate and store solids, through the client and the typed services."""

import pytest
from helpers.depth_camera import scene_of
from helpers.nodes import PATIENCE_S, Robot, running_memory_and_query
from helpers.table_of_solids import TABLE, hull

from vividnet_ros import Add, Copy, msg, srv
from vividnet_ros.memory.store import Store
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes


def test_text_the_client_and_the_typed_services_agree_about_solids(tmp_path):
    store = Store(tmp_path)
    scene = store.record(scene_of([*TABLE, hull(-0.3, 0.3)]))
    store.close()
    with running_memory_and_query(tmp_path, "/solids"), OperatorClient("/solids") as client:
        assert wait_until(lambda: not {"memory", "query"} & {*client.missing_nodes()}, PATIENCE_S)
        robot = Robot(client, "/solids")
        for origin in ("latest", "perceived"):
            (found,) = client.replay("box", origin=origin, where="on(#6)", timeout=PATIENCE_S).observations
            assert (found.objects, found.lens) == (scene.objects[7:8], scene.lens)
        reply = robot.call(srv.Replay, "replay", symbols=["sphere"], map_names=["top"], map_expressions=["top"])
        assert list(reply.columns[-1].numbers) == pytest.approx([0.09, 0.08])

        copy = client.fabricate(Add("box", {"x": 1}, "a"), Copy("hull", "a"), origin="latest", timeout=PATIENCE_S)
        assert copy.objects[-1].solid.vertices == scene.objects[-1].solid.vertices
        change = msg.Change(operation=msg.Change.ADD, symbol="sphere", names=["x", "y"], values=[0.26, 0.4])
        made = scenes.from_observation(robot.call(srv.Fabricate, "fabricate", changes=[change]).observation)
        assert made.objects[-1].solid.position == pytest.approx((0.26, 0.4, 0.12))
        rows = client.query(f"REPLAY * FROM @{made.id} WHERE on(#8)", timeout=PATIENCE_S).rows
        assert [(row["shape"], row["track"]) for row in rows] == [("sphere", made.objects[-1].track)]
