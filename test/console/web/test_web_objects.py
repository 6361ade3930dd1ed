"""Runs the five nodes on a colour camera with the objects profile, and names a thing in the web console."""

import json

import pytest
from helpers.browser import Camera, chromium, on_screen, open_page
from helpers.everyday import Put, table
from helpers.nodes import PATIENCE_S, running
from playwright.sync_api import expect

from vividnet_ros.console.web.server import WebConsole
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until


@pytest.mark.slow
@pytest.mark.usefixtures("models")
def test_a_thing_is_asked_about_with_its_photo_named_explained_and_known_when_it_returns(tmp_path):
    with (
        running(tmp_path / "state", "/everyday", "--profile", "objects") as robot,
        Camera(robot.publish, table([Put(1, 200, 240)])) as camera,
        OperatorClient("/everyday") as client,
        WebConsole(client, "127.0.0.1", 0) as console,
        chromium() as browser,
        open_page(browser, console.url) as page,
    ):
        expect(page.get_by_text("I see 1 object that has no name.")).to_be_visible()
        expect(page.locator("#questions img, #question img").first).to_have_js_property("naturalWidth", 640)
        page.keyboard.type("a tin\n")
        expect(page.locator("#mind text.whole")).to_contain_text("tin")
        (lesson,) = json.loads((tmp_path / "state/knowledge.json").read_text())["entries"]
        page.mouse.click(*on_screen(page, "#camera", 200 + 240j))
        expect(page.locator("#why")).to_contain_text("It looks like this photo of lesson 1")
        expect(page.locator("#matched")).to_have_attribute(
            "src", f"data:image/webp;base64,{next(iter(lesson['crops'].values()))}"
        )
        expect(page.locator("#matched")).to_be_visible()
        camera.picture = table([])
        assert wait_until(lambda: not robot.latest.objects, PATIENCE_S)
        camera.picture = table([Put(1, 450, 300, 2.0), Put(2, 150, 150)])
        assert wait_until(lambda: sorted(item.symbol for item in robot.latest.objects) == ["blob", "tin"], PATIENCE_S)
        assert wait_until(lambda: robot.link.query("REPLAY tin WHERE x > 400").rows, PATIENCE_S)
        assert wait_until(lambda: len(robot.link.open_questions) == 1, PATIENCE_S)
