"""Tests that the services read pasted text, and name a query's mistakes, as the library does."""

import re

import pytest
from helpers.nodes import PATIENCE_S, Robot, running_memory_and_query
from helpers.pictures import shape

from vividnet_ros import Observation, VividNetError, srv
from vividnet_ros.memory.store import Store
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until


def test_the_services_suggest_quotes_and_values(tmp_path):
    store = Store(tmp_path)
    store.record(Observation((shape("circle", track=901),)))
    store.close()
    with running_memory_and_query(tmp_path, "/messages"), OperatorClient("/messages") as client:
        assert wait_until(lambda: not {"memory", "query"} & {*client.missing_nodes()}, PATIENCE_S)
        pasted = "REPLAY \u201ccircle\u201d FROM all WHERE sighting = \u2018Measured\u2019 AND x ≥ \u22121 MAP x AS नाव"
        assert [row["नाव"] for row in client.query(pasted, timeout=PATIENCE_S).rows] == [0]
        for text, advice in {
            "REPLAY space probe": 'quotes: REPLAY "space probe"',
            "REPLAY t-shirt": 'quotes: REPLAY "t-shirt"',
            "REPLAY * FROM all WHERE symbol = ship": "quotes: REPLAY * FROM all WHERE symbol = 'ship'",
            "REPLAY * FROM all WHERE sighting = 'mesured'": "It is 'measured', 'coasted'",
        }.items():
            with pytest.raises(VividNetError, match=re.escape(advice)):
                client.query(text, timeout=PATIENCE_S)
        for name in ("ship", "space probe"):
            refusal = Robot(client, "/messages").refusal(srv.Replay, "replay", symbols=["*"], where=f"symbol = {name}")
            assert f"quotes: symbol = '{name}'" in str(refusal)
