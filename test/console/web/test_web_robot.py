"""Tests the web console in a browser on a robot with two cameras, one of them in metres, through a restart."""

import re
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from helpers.browser import Camera, button, chromium, drag, on_screen, open_page, open_view
from helpers.nodes import PATIENCE_S, PICTURE, running
from helpers.pictures import photo
from playwright.sync_api import expect
from support.taught_objects import door, placed

from vividnet_ros.console.web.server import WebConsole
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until

pytestmark = pytest.mark.slow
# The first camera sees a door in pixels. The second sees the house and the disc, at a millimetre to the pixel.
PIXELS, METRES = "/two/eye", "/two/ruler"
PARAMETERS = """
/**:
  ros__parameters:
    learn_period: 0.0
    ask_about_imagined: false
    camera2: {corners: "40,440,600,440,600,40,40,40", size: "0.56,0.4"}
"""


def door_picture(opening):
    return photo(placed(door(opening), 320 + 260j))


@contextmanager
def filmed_nodes(folder):
    """Runs the five nodes with both cameras filming, and yields the robot and its first camera."""
    (folder / "two.yaml").write_text(PARAMETERS)
    with (
        running(folder / "state", "/two", "--camera", METRES, "--params-file", folder / "two.yaml") as robot,
        Camera(robot.publish, door_picture(0)) as first,
        Camera(robot.link.camera(METRES), PICTURE),
    ):
        yield robot, first


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """An open page on the running nodes. `restart` is a context in which all five are down."""
    folder = tmp_path_factory.mktemp("two")
    with (
        OperatorClient("/two") as client,
        WebConsole(client, "127.0.0.1", 0) as console,
        chromium() as browser,
        ExitStack() as nodes,
    ):
        stand = SimpleNamespace(browser=browser, url=console.url, stop=nodes.close)

        def start():
            robot, stand.camera = nodes.enter_context(filmed_nodes(folder))
            stand.link = robot.link

        stand.start = start
        start()
        yield stand


@pytest.fixture
def page(two):
    with open_page(two.browser, two.url) as shown:
        expect(shown.locator("#source option")).to_have_count(2)
        yield shown


def teach_all_in_view(page, words):
    drag(page, "#camera", 180 + 100j, 460 + 340j)
    page.keyboard.type(words + "\n")
    expect(page.locator("#recent li").first).to_contain_text(words)


def test_each_view_keeps_to_the_chosen_camera(two, page):
    for camera, leaves in ((METRES, 5), (PIXELS, 3)):
        for view, picture in (("Live", "#camera"), ("Memory", "#past")):
            open_view(page, view)
            page.get_by_label("Camera", exact=True).select_option(camera)
            expect(page.locator(f"{picture} .leaf")).to_have_count(leaves)
        for _ in range(4):
            before = page.locator("#moment").inner_text()
            button(page, "One frame earlier").click()
            expect(page.locator("#moment")).not_to_have_text(before)
            assert page.locator("#past .leaf").count() == leaves
        button(page, "Now").click()
        button(page, "Predict from here").click()
        expect(page.locator("#imagined")).to_contain_text("Imagined time-line")
        assert page.locator("#past .leaf").count() == leaves
        button(page, "Now").click()


def test_in_metres_a_box_teaches_the_inspector_measures_and_a_drag_pushes(two, page):
    def at(x, y):
        """The place on the page's drawing, whose y points down, of a pixel of the camera's picture."""
        return complex(x - 40, y - 440) / 1000

    page.get_by_label("Camera", exact=True).select_option(METRES)
    expect(page.locator("#camera .leaf")).to_have_count(5)
    drag(page, "#camera", at(110, 150), at(300, 310))
    page.keyboard.type("a house\n")
    expect(page.locator("#camera text.whole")).to_contain_text("house")
    page.mouse.click(*on_screen(page, "#camera", at(520, 100)))
    expect(page.locator("#attributes")).to_contain_text(re.compile(r"0\.4[78]\d, 0\.3[34]\d m"))
    expect(page.locator("#behaviour")).to_contain_text("free to move")

    open_view(page, "Memory")
    expect(page.locator("#past .leaf")).to_have_count(5)
    drag(page, "#past", at(520, 100), at(520, 160))
    expect(page.locator("#imagined")).to_contain_text("Imagined time-line")
    (row, *_) = two.link.replay("circle", origin=f"TIMELINE {two.link.timelines()[-1].number}", where="x > 0.4").rows
    assert (row["vx"], row["vy"]) == pytest.approx((0, -0.12), abs=0.01)
    open_view(page, "Query")
    button(page, "Would it fit?").click()
    expect(page.locator("#result td").last).to_have_text("0.015")


def test_a_verb_is_taught_read_and_drawn_and_the_lessons_outlast_a_restart_of_all_five_nodes(two, page):
    def show_door(opening):
        """Shows the door, and waits until the page has its leaf where it now is."""
        two.camera.picture, leaf = door_picture(opening), placed(door(opening), 320 + 260j)[-1]
        under = "([x, y]) => document.elementFromPoint(x, y).matches('.leaf:not(.guessed)')"
        tip = leaf.centre + 0.8 * (leaf.centre - (272 + 260j))
        assert wait_until(lambda: page.evaluate(under, on_screen(page, "#camera", tip)), PATIENCE_S)
        expect(page.locator("#camera .leaf")).to_have_count(3)

    def opening_shown():
        page.locator("#objects").get_by_role("button", name="door").click()
        shown = float(page.locator("#attributes tr", has_text="opening").locator("td").inner_text())
        page.locator("#inspected-close").click()
        return shown

    show_door(0)
    teach_all_in_view(page, "this is a door")
    show_door(1)
    teach_all_in_view(page, "this door is opening")
    show_door(0.5)
    assert wait_until(lambda: abs(opening_shown() - 0.5) < 0.06, PATIENCE_S)
    page.locator("#objects").get_by_role("button", name="door").click()
    expect(page.locator("#behaviour")).to_contain_text("with 1 moving part")
    page.locator("#inspected-close").click()

    two.stop()
    expect(page.locator("#trouble")).to_contain_text("No nodes are running")
    two.start()
    expect(page.locator("#health")).to_contain_text("is running")
    show_door(0.25)
    assert wait_until(lambda: abs(opening_shown() - 0.25) < 0.06, PATIENCE_S)
    open_view(page, "Knowledge")
    expect(page.locator("#history")).to_contain_text("this door is opening")
    page.locator(".symbol", has_text="door").click()
    tallest = "svg => Math.max(...[...svg.querySelectorAll('.leaf')].map(leaf => leaf.getBoundingClientRect().height / leaf.getBoundingClientRect().width))"  # noqa: E501
    for value, upright in (("1", True), ("0", False)):
        page.get_by_role("slider", name="opening").fill(value)
        assert wait_until(lambda: (page.locator("#symbol-drawing").evaluate(tallest) > 4) == upright, PATIENCE_S)  # noqa: B023
    page.locator("#history").get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("slider", name="opening")).to_have_count(0)
