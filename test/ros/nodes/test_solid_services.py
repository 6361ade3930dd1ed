"""Tests that the running nodes search, fabricate, predict and store solids, through the client and the services."""

import subprocess

import mujoco
import pytest
from helpers.depth_camera import scene_of
from helpers.nodes import PATIENCE_S, Robot, running, running_memory_and_query
from helpers.solid_predictions import having_seen, movers
from helpers.table_of_solids import TABLE, hull

from vividnet_ros import Add, Copy, Drive, Force, Impulse, Pose, Push, VividNetError, msg, srv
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


@pytest.mark.slow
def test_the_nodes_predict_solids_as_the_library_does(tmp_path):
    state, push = tmp_path / "state", Push((-0.06, 0.4), (-0.01, 0.4), 0.1, 0.005, height=0.15)
    actions = [
        [push],
        [Force(3, 0.1, fz=3.0, height=0.15)],
        [Impulse(8, pz=0.2)],
        [Drive(9, ((1.0, Pose(-0.2, 0.6, z=0.3)),))],
    ]
    with having_seen(state, TABLE) as system:
        expected = system.predict(1.0, step=0.5, candidates=actions, uncertain=True)
    with running(state, "/falling", nodes=("memory", "physics", "query")) as robot:
        client = robot.link
        client.wait_until_ready(PATIENCE_S)
        found = client.predict(1.0, origin="@1", step=0.5, candidates=actions, uncertain=True)
        assert (found.simulator, movers(found, 1)) == ("mujoco", {3})
        for name in ("states", "solids", "moved"):
            assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-6)
        assert found.contacts.of(0)[0].z == pytest.approx(0.15, abs=0.002)
        assert client.removals(0.4, origin="@1")[2][3] == 1
        result = client.query("PREDICT FROM (FABRICATE FROM @1 REMOVE #2) FOR 1s UNTIL #3.bottom < 0.06")
        assert (result.simulator, result.observations[-1].time) == ("mujoco", pytest.approx(0.09, abs=0.005))
        with pytest.raises(VividNetError, match="box #2 and box #1 overlap"):
            client.query("PREDICT FROM (FABRICATE FROM @1 SET #2.bottom = 0.02) FOR 1s")
        export = ["vividnet", "export", tmp_path / "live.xml", "REPLAY FROM @1", "--live", "--namespace", "/falling"]
        subprocess.run(export, check=True, timeout=PATIENCE_S)
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "live.xml")).nbody == 1 + len(TABLE)
