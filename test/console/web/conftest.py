"""Fixtures for the browser tests: five running nodes that see a house and a disc, a console, and a page on it."""

from types import SimpleNamespace

import pytest
from helpers.browser import FORGET_EDIT, Camera, chromium, open_page
from helpers.nodes import PATIENCE_S, PICTURE, running
from playwright.sync_api import expect

from vividnet_ros import VividNet
from vividnet_ros.console.web.server import WebConsole
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until


class CountingClient(OperatorClient):
    fetched = 0

    def frame(self, observation):
        self.fetched += 1
        return super().frame(observation)


@pytest.fixture(scope="module")
def running_robot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    (folder / "own.yaml").write_text("/**:\n  ros__parameters:\n    learn_period: 0.0\n    ask_about_imagined: false\n")
    # An answer loses its brackets, so only a file can give a symbol this name.
    with VividNet(folder / "state") as system:
        system.teach(PICTURE, "this is a bait", box=(100, 150, 320, 320))
        system.knowledge.forget("bait")
    (path := folder / "state/knowledge.json").write_text(path.read_text().replace("bait", "<script>"))
    with (
        running(folder / "state", "/web", "--params-file", folder / "own.yaml") as robot,
        Camera(robot.publish, PICTURE) as camera,
        CountingClient("/web") as client,
        WebConsole(client, "127.0.0.1", 0) as console,
        chromium() as browser,
    ):
        yield SimpleNamespace(
            link=robot.link, sees=robot.sees, camera=camera, client=client, url=console.url, browser=browser
        )


@pytest.fixture
def web(running_robot):
    """The running robot with every lesson undone, so that the question about the house is open."""
    client, running_robot.camera.picture = running_robot.link, PICTURE
    for entry in reversed(client.knowledge.history()):
        current = client.knowledge.history()[entry.number - 1]
        if current.stands and current.number != FORGET_EDIT and not current.summary.startswith("Undid"):
            client.knowledge.undo(current.number)
    assert wait_until(lambda: client.open_questions and client.query("REPLAY *").rows[4:], PATIENCE_S)
    return running_robot


@pytest.fixture
def page(web):
    with open_page(web.browser, web.url) as shown:
        expect(shown.locator("#camera .asked").first).to_be_visible()
        yield shown
