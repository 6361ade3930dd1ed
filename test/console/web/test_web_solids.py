"""Tests the web console in a browser on five nodes whose depth camera sees solids."""

import math
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.browser import Camera, button, chromium, drag, on_screen, open_page, open_view, swipe
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, scene_of, sphere
from helpers.nodes import PATIENCE_S, running
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from vividnet_ros import Observation
from vividnet_ros.console.web import page_data
from vividnet_ros.console.web.server import WebConsole
from vividnet_ros.perception.camera.lens import pose_at
from vividnet_ros.ros.client.cli_node import DepthPublisher
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.scene.drawing.framing import viewpoints
from vividnet_ros.scene.drawing.solid_masks import SolidMasks
from vividnet_ros.scene.planar.similarity import in_picture_pixels
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.rotations import from_angles

pytestmark = pytest.mark.slow
# A cylinder stands on the box. The ball is apart, and nearer to the camera.
BASE, TOP = box(0.05, 0.58, (0.16, 0.12, 0.07), yaw=0.4), cylinder(0.05, 0.58, 0.07, 0.1, bottom=0.07)
BALL = sphere(-0.15, 0.45, 0.09)
CAMERA = DepthCamera()
PARAMETERS = """
/**:
  ros__parameters: {learn_period: 0.0, ask_about_imagined: false, depth: /deep/depth, profile: objects, max_rate: 5.0}
"""


def pixel_of(*point):
    return complex(CAMERA.viewpoint.project(np.array(point))[0])


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder, (picture, depth, _) = tmp_path_factory.mktemp("deep"), CAMERA.render([BASE, TOP, BALL])
    (folder / "deep.yaml").write_text(PARAMETERS)
    with running(folder / "state", "/deep", "--params-file", folder / "deep.yaml") as robot:
        publish_depth = DepthPublisher(robot.link.node, robot.camera)

        def publish(colour, stamp_ns):
            publish_depth(depth / 1000, LENS, stamp_ns)
            robot.publish(colour, stamp_ns)

        with (
            Camera(publish, picture),
            OperatorClient("/deep") as client,
            WebConsole(client, "127.0.0.1", 0) as console,
            chromium() as browser,
        ):
            assert wait_until(lambda: len(robot.latest.leaves()) == 3, PATIENCE_S)
            tracks = {leaf.solid.shape: leaf.track for leaf in robot.latest.leaves()}
            yield SimpleNamespace(link=robot.link, browser=browser, url=console.url, tracks=tracks)


@pytest.fixture
def page(deep):
    with open_page(deep.browser, deep.url) as shown:
        expect(shown.locator("#mind .solid")).to_have_count(3)
        yield shown


def shape_at(deep, page, view, pixel):
    """Returns the shape of the solid that a click at this pixel of a view would hit, or None."""
    script = "([x, y]) => Number(document.elementFromPoint(x, y).closest('[data-track]')?.dataset.track)"
    track = page.evaluate(script, on_screen(page, view, pixel))
    return next((shape for shape, known in deep.tracks.items() if known == track), None)


def drawn_at(deep, page, view, shape):
    """Returns the middle of a solid in a view's pixels."""
    script = """(selector) => { const { x, y, width, height } = document.querySelector(selector).getBBox();
        return [x + width / 2, y + height / 2] }"""
    return complex(*page.evaluate(script, f"{view} [data-track='{deep.tracks[shape]}']"))


def test_both_pictures_show_each_solid_where_the_camera_sees_it_and_a_click_inspects_it(deep, page):
    size = "async (image) => { const i = new Image(); i.src = image.href.baseVal; await i.decode(); return i.width }"
    assert page.locator("#camera image").evaluate(size) == 640
    # The second place is on the cylinder, in front of the box's top.
    places = pixel_of(0.05, 0.52, 0.03), pixel_of(0.05, 0.545, 0.1), pixel_of(*BALL.position), pixel_of(0.3, 0.5, 0)
    for view in ("#camera", "#mind"):
        assert [shape_at(deep, page, view, place) for place in places] == ["box", "cylinder", "sphere", None]
    assert drawn_at(deep, page, "#camera", "sphere") == pytest.approx(pixel_of(*BALL.position), abs=4)
    expect(page.locator("#camera text", has_text="sphere")).to_have_count(1)
    page.mouse.click(*on_screen(page, "#mind", places[1]))
    expect(page.locator("#inspected-name")).to_have_text("cylinder")
    expect(page.locator("#camera .chosen")).to_have_count(1)
    expect(page.locator("#behaviour")).to_contain_text("free to move")
    text = page.locator("#attributes").inner_text()
    numbers = re.search(r"position\s(.+), (.+), (.+) m\nsize\s(.+) × (.+) × (.+) m", text).groups()
    assert list(map(float, numbers)) == pytest.approx([*TOP.position, *TOP.size], abs=0.01)
    button(page, "Predicted paths").click()
    expect(page.locator("#live-note")).to_contain_text("Dashes: the next 2 s")
    button(page, "Set metres").click()
    expect(page.locator("#rectangle-step")).to_contain_text("Its depth gives them")
    expect(page.locator("#rectangle-clear")).to_be_hidden()


def test_the_drawing_turns_by_mouse_and_keys_and_is_reset_and_the_question_stays(deep, page):
    def ball():
        return drawn_at(deep, page, "#mind", "sphere") - drawn_at(deep, page, "#mind", "box")

    expect(page.locator("#mind .asked").first).to_be_visible()
    expect(button(page, "Reset view")).to_be_disabled()
    start, question = ball(), page.locator("#question-text").inner_text()
    drag(page, "#mind", 20 + 400j, 590 + 400j)
    assert start.real < -100 < 100 < ball().real
    assert start.imag > 0 > ball().imag
    expect(page.locator("#lesson")).to_be_hidden()
    button(page, "Reset view").click()
    assert ball() == pytest.approx(start, abs=3)

    page.locator("#mind").focus()
    for key in ["ArrowRight"] * 12 + ["ArrowDown"] * 8:
        page.keyboard.press(key)
    # From above, the cylinder is over the middle of the box.
    assert ball().real > 100
    assert shape_at(deep, page, "#mind", drawn_at(deep, page, "#mind", "box")) == "cylinder"
    before = ball()
    page.keyboard.press("+")
    assert ball() == pytest.approx(1.25 * before, abs=3)
    page.keyboard.press("Home")
    assert ball() == pytest.approx(start, abs=3)
    assert (page.locator("#question-text").inner_text(), page.locator("#answer").input_value()) == (question, "")
    assert (
        page.locator("#question-picture").evaluate("async (image) => (await image.decode(), image.naturalWidth)") == 640
    )


def test_the_terminal_console_asks_about_solids_by_their_shapes_with_a_picture(deep):
    assert wait_until(lambda: len(deep.link.open_questions) == 2, PATIENCE_S)
    command = ["vividnet", "console", "--namespace", "/deep"]
    shown = subprocess.run(command, input="skip\n", capture_output=True, text=True, timeout=PATIENCE_S, check=True)
    assert re.search(r"1 box and 1 cylinder .*\n  picture: .*\.jpg", shown.stdout)
    assert re.search(r"1 sphere .*\n  picture: .*\.jpg", shown.stdout)


def test_a_box_on_the_picture_teaches_a_stack_and_the_knowledge_view_draws_it(deep, page):
    corners = np.array([pixel_of(x, y, z) for x in (-0.06, 0.16) for y, z in ((0.49, 0), (0.62, 0.18))])
    drag(
        page,
        "#camera",
        complex(corners.real.min(), corners.imag.min()),
        complex(corners.real.max(), corners.imag.max()),
    )
    expect(page.locator("#chosen")).to_contain_text("2 parts chosen")
    page.keyboard.type("a tower\n")
    expect(page.locator("#mind text.whole")).to_contain_text("tower")
    open_view(page, "Knowledge")
    expect(page.locator("button.symbol .solid")).to_have_count(2)
    expect(page.locator("#symbol-drawing .solid")).to_have_count(2)
    page.wait_for_function(
        "[...document.querySelectorAll('#symbol-drawing .edges')].at(-1)?.getBoundingClientRect().height > 40"
    )
    button(page, "Forget").first.click()
    assert wait_until(lambda: not deep.link.knowledge.symbols(), PATIENCE_S)


def test_a_remembered_solid_is_found_by_its_shape_and_is_moved_and_pushed_over_the_surface(deep, page):
    def imagined():
        return deep.link.replay("sphere", origin=f"TIMELINE {deep.link.timelines()[-2].number}").rows[0]

    open_view(page, "Memory")
    page.get_by_label("What to find").select_option("sphere")
    page.get_by_label("How long ago").fill("0")
    button(page, "Find").click()
    expect(page.locator("#where-answer")).to_contain_text(re.compile(r"sphere was at -0\.1\d\d, 0\.4\d\d, 0\.04\d m"))
    expect(page.locator("#past .chosen")).to_have_count(1)

    drag(page, "#past", pixel_of(*BALL.position), pixel_of(-0.15, 0.65, 0.045))
    expect(page.locator("#past .path")).to_have_count(1)
    assert (imagined()["vx"], imagined()["vy"]) == pytest.approx((0, 0.4), abs=0.02)
    path = page.locator("#past .path").get_attribute("points")
    page.locator("#past").press("ArrowLeft")
    assert page.locator("#past .path").get_attribute("points") != path
    page.locator("#past").press("Home")

    page.locator("#reset").click()
    page.get_by_label("move", exact=True).check()
    drag(page, "#past", pixel_of(*BALL.position), pixel_of(-0.25, 0.4, 0.045))
    expect(page.locator("#imagined")).to_contain_text("Imagined time-line")
    assert (imagined()["x"], imagined()["y"]) == pytest.approx((-0.25, 0.4), abs=0.01)
    assert drawn_at(deep, page, "#past", "sphere") == pytest.approx(pixel_of(-0.25, 0.4, 0.045), abs=5)

    # The cylinder is moved off its box, and is drawn where it then lands.
    page.locator("#reset").click()
    drag(page, "#past", pixel_of(0.05, 0.58, 0.12), pixel_of(0.25, 0.58, 0.12))
    landed = pixel_of(0.25, 0.58, 0.05)
    assert wait_until(lambda: abs(drawn_at(deep, page, "#past", "cylinder") - landed) < 15, PATIENCE_S)


def test_a_query_shows_solids_and_flat_things_together_or_else_rendered_frames(page):
    def run(text):
        page.locator("#query-text").fill(text)
        page.keyboard.press("Enter")

    open_view(page, "Query")
    run("FABRICATE FROM latest ADD circle(x=0.3, y=0.5, width=0.1, stroke=0.01)")
    expect(page.locator("#result .solid")).to_have_count(3)
    expect(page.locator("#result .leaf:not(.solid)")).to_have_count(1)
    expect(page.locator("#result .orbit")).to_be_visible()
    run("REPLAY RENDER FROM (0.5, 0, 0.3) TO (0, 0.5, 0)")
    expect(page.locator("#result img")).to_have_js_property("naturalWidth", 640)


def test_a_finger_turns_the_drawing_and_pushes_a_solid_on_a_phone(deep):
    with open_page(deep.browser, deep.url, 390, 664, has_touch=True, is_mobile=True) as phone:
        open_view(phone, "Memory")
        expect(phone.locator("#past .solid")).to_have_count(3)
        swipe(phone, on_screen(phone, "#past", 40 + 440j), on_screen(phone, "#past", 500 + 400j))
        ball = drawn_at(deep, phone, "#past", "sphere")
        assert ball.real > drawn_at(deep, phone, "#past", "box").real + 100
        swipe(phone, on_screen(phone, "#past", ball), on_screen(phone, "#past", ball + 100))
        expect(phone.locator("#changes")).to_contain_text(re.compile("sphere .* pushed by -"))
        expect(button(phone, "Reset view")).to_be_in_viewport(ratio=0.99)
        assert phone.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 390]


@pytest.mark.parametrize("z_points_down", [False, True])
def test_from_any_side_each_place_shows_the_solid_that_a_ray_meets_first(deep, z_points_down):
    corners = ((-0.5, -0.5, -0.5), (0.5, -0.5, -0.5), (0.5, 0.5, -0.5), (-0.5, 0.5, -0.5), (0.2, 0.0, 0.5))
    hull = Solid("hull", (-0.12, 0.7, 0.07), from_angles(0, 0, 0.5), (0.16, 0.12, 0.14), vertices=corners)
    lying = Solid("cylinder", (0.1, 0.44, 0.025), from_angles(math.pi / 2, 0, 1.2), (0.05, 0.05, 0.16))
    # Its centre is far from where it hides the others.
    wall = box(0.25, 0.7, (0.03, 0.7, 0.12))
    scene = scene_of([BASE, TOP, BALL, hull, lying, wall])
    if z_points_down:
        scene = Observation(in_picture_pixels(scene).objects)
    script = """async ([scene, turns]) => {
        const { SceneView } = await import("./scene-view.js"), { svg } = await import("./dom.js");
        const element = svg("svg"), view = new SceneView(element), seen = [];
        document.body.prepend(element);
        view.show(scene);
        for (const key of turns) element.dispatchEvent(new KeyboardEvent("keydown", { key }));
        for (let y = 10; y < 480; y += 20) for (let x = 10; x < 640; x += 20) {
            const place = new DOMPoint(x, y).matrixTransform(element.getScreenCTM());
            seen.push(Number(document.elementFromPoint(place.x, place.y).closest("[data-track]")?.dataset.track ?? 0));
        }
        element.remove();
        return [seen, view.drawing.viewpoint.position, view.drawing.viewpoint.axes] }"""
    with open_page(deep.browser, deep.url + "#query") as page:
        for turns in ([], ["ArrowLeft"] * 7, ["ArrowRight"] * 11 + ["ArrowUp"] * 9, ["ArrowDown"] * 9):
            seen, position, axes = page.evaluate(script, [page_data.scene(scene), turns])
            pose = pose_at(np.array(position), Rotation.from_matrix(np.transpose(axes)))
            masks = SolidMasks(viewpoints([scene], pose)[0], scene.leaves())
            expected = sum(item.track * masks.of(item) for item in scene.objects)[10::20, 10::20].ravel()
            assert (expected > 0).sum() > 30
            assert (seen != expected).sum() <= 0.1 * (expected > 0).sum()
            assert position[2] * (-1 if z_points_down else 1) > 0
