"""Tests in a browser that teaching, undoing and inspecting reach the object that the operator meant."""

import re
from dataclasses import replace

import pytest
from helpers.browser import DISC, WALL, button, delayed, drag, on_screen, open_view
from helpers.nodes import PATIENCE_S
from helpers.pictures import BLUE, GREEN, HOUSE, photo, placed, shape
from playwright.sync_api import expect

from vividnet_ros import Observation
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.scene.handles import handle_of

PROBE = (
    shape("square", -42, 0, 44, 30, colour=BLUE),
    shape("circle", 0, 0, 36, colour=GREEN),
    shape("square", 42, 0, 44, 30, colour=BLUE),
)
RIM = shape("square", 320, 240, 610, 450, colour=(0.3, 0.2, 0.4), stroke=14)


def taught(web):
    """Returns the number of parts of each taught symbol, by its name."""
    return {symbol.name: len(symbol.routes[0]) for symbol in web.link.knowledge.symbols()}


def name_the_house(web, page):
    web.link.tell(Answer("house", web.link.open_questions[0].id))
    expect(page.locator("#camera text.whole")).to_contain_text("house")


def test_a_box_over_the_middle_of_a_table_leaves_out_its_rim(web, page):
    web.camera.picture = photo([RIM, *placed(HOUSE, 330, 250)])
    assert wait_until(lambda: web.link.query("REPLAY square WHERE stroke > 0").rows, PATIENCE_S)
    assert wait_until(lambda: not web.link.query("REPLAY * WHERE sighting != 'measured'").rows, PATIENCE_S)
    expect(page.locator("#camera .leaf.guessed")).to_have_count(0)
    expect(page.locator("#camera .leaf")).to_have_count(5)
    drag(page, "#camera", 240 + 160j, 430 + 310j)
    page.keyboard.type("a hut\n")
    expect(page.locator("#camera text.whole")).to_contain_text("hut")
    assert taught(web) == {"hut": 4}


def test_a_slip_is_a_click_and_an_empty_box_starts_no_lesson(page):
    x, y = on_screen(page, "#camera", DISC)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 6, y + 6, steps=3)
    page.mouse.up()
    expect(page.locator("#inspected-name")).to_have_text("circle")
    assert page.locator("#lesson").is_hidden()
    drag(page, "#camera", 400 + 300j, 500 + 400j)
    expect(page.locator("#toast")).to_contain_text("no object in that box")
    expect(page.locator("#lesson")).to_be_hidden()


@pytest.mark.parametrize("name", ["3d printer", "1 inch nail"])
def test_a_name_that_is_typed_outside_the_field_keeps_its_first_digit(web, page, name):
    page.keyboard.type(name + "\n")
    assert wait_until(lambda: taught(web), PATIENCE_S)
    assert taught(web) == {name: 4}


def test_a_double_click_undoes_or_forgets_one_thing_with_no_error(web, page):
    name_the_house(web, page)
    web.link.teach_scene(Observation(tuple(replace(part, track=n) for n, part in enumerate(PROBE, 1))), "probe")
    web.link.knowledge.rename("house", "home")
    edits = []
    page.on("request", lambda request: re.search("/calls/(undo|forget)$", request.url) and edits.append(request.url))
    expect(page.locator("#recent li").first).to_contain_text("home")
    page.locator("#recent").get_by_role("button", name="Undo").first.dblclick()
    expect(page.locator("#toast.good")).to_contain_text("Undid")
    open_view(page, "Knowledge")
    page.locator(".symbol", has_text="probe").click()
    page.locator("#forget").dblclick(delay=40)
    expect(page.locator("#toast.good")).to_contain_text("probe")
    expect(page.locator("#symbol")).to_be_hidden()
    assert (len(edits), taught(web)) == (2, {"house": 4})


def test_a_held_picture_follows_a_lesson_a_renaming_and_an_undo(web, page):
    button(page, "Hold picture").click()
    picture = page.locator("#camera image").get_attribute("href")
    page.keyboard.type("hut\n")
    expect(page.locator("#camera text.whole")).to_contain_text("hut")
    (row,) = web.link.query("REPLAY hut").rows
    expect(page.locator("#camera text.whole")).to_contain_text(handle_of(row["track"]))
    web.link.knowledge.rename("hut", "barn")
    expect(page.locator("#camera text.whole")).to_contain_text("barn")
    web.link.knowledge.forget("barn")
    expect(page.locator("#camera text.whole")).to_have_count(0)
    assert page.locator("#camera image").get_attribute("href") == picture


def test_a_size_slider_changes_the_size_on_screen(web, page):
    for width, words in ((40, "this is a puck"), (90, "this is a big puck")):
        web.link.teach_scene(Observation((shape("circle", width=width, colour=BLUE, track=1),)), words)
    open_view(page, "Knowledge")
    drawn, on_page = "leaf => Math.round(leaf.getBBox().width)", []
    for value, width in (("0", 40), ("0.5", 60), ("1", 90)):
        page.get_by_role("slider", name="big").fill(value)
        leaf = page.locator("#symbol-drawing .leaf")
        assert wait_until(lambda: leaf.evaluate(drawn) == width, PATIENCE_S)  # noqa: B023
        on_page.append(leaf.evaluate("leaf => leaf.getBoundingClientRect().width") / width)
    assert on_page == pytest.approx([on_page[0]] * 3, rel=0.03)


def test_the_inspector_describes_the_whole_object_and_fixes_it_or_an_unnamed_wall(web, page):
    def moves_when_pushed(subject):
        start = web.link.query(f"REPLAY {subject}").rows[0]
        end = web.link.query(f"PREDICT FOR 0.2s FORCE (0, 900) ON {subject}").observations[-1]
        return abs(next(item.y for item in end.walk() if item.track == start["track"]) - start["y"]) > 1

    name_the_house(web, page)
    page.mouse.click(*on_screen(page, "#camera", WALL))
    page.locator("#parts").get_by_role("button", name="triangle").click()
    expect(page.locator("#inspected h3").first).to_have_text("How the whole house behaves")
    expect(page.locator("#behaviour tr").first).to_contain_text("free to move")
    assert "static" not in page.locator("#inspected").inner_text()
    for fixed, words in ((True, "fixed in place (stated)"), (False, "free to move")):
        page.get_by_label("Every house is fixed in place").set_checked(fixed)
        expect(page.locator("#behaviour tr").first).to_contain_text(words)
        assert moves_when_pushed("house") is not fixed
    page.keyboard.press("Control+z")
    expect(page.get_by_label("Every house is fixed in place")).to_be_checked()
    assert taught(web) == {"house": 4}

    page.mouse.click(*on_screen(page, "#camera", DISC))
    button(page, "Mark as fixed").click()
    expect(page.get_by_label("Every wall is fixed in place")).to_be_checked()
    assert not moves_when_pushed("wall")
    assert web.link.query("PREDICT FROM (FABRICATE ADD circle(vx=50)) FOR 1s").observations[-1].objects[0].x > 40


@pytest.mark.parametrize(("slow_call", "key"), [("answer", "z"), ("undo", "Z")])
def test_an_undo_brings_its_question_back_for_what_is_typed_straight_after(web, page, slow_call, key):
    web.camera.picture = photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100), *placed(PROBE, 450, 380)])
    expect(page.locator("#question-count")).to_have_text("1 more waiting")
    expect(page.locator("#question-text")).to_contain_text("triangle")
    with delayed(page, slow_call):
        page.keyboard.type("this is a ship\n")
        if slow_call == "undo":
            expect(page.locator("#question-text")).not_to_contain_text("triangle")
            expect(page.locator("#recent li").first).to_contain_text("ship")
        page.keyboard.press(f"Control+{key}")
        page.keyboard.type("this is a rocket\n")
    expect(page.locator("#camera text.whole")).to_contain_text("rocket")
    assert taught(web) == {"rocket": 4}
    expect(page.locator("#question-text")).to_contain_text("2 squares")


def test_keys_that_are_pressed_while_an_answer_is_sent_begin_the_next_answer(web, page):
    web.camera.picture = photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100), *placed(PROBE, 450, 380)])
    expect(page.locator("#question-count")).to_have_text("1 more waiting")
    with delayed(page, "answer"):
        page.keyboard.type("ship\npr")
    expect(page.get_by_label("Your answer")).to_have_value("pr")
    page.keyboard.type("obe\n")
    expect(page.locator("#camera text.whole")).to_have_count(2)
    assert taught(web) == {"ship": 4, "probe": 3}


def test_a_half_typed_answer_stays_with_its_own_question_through_an_undo(web, page):
    web.camera.picture = photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100), *placed(PROBE, 450, 380)])
    expect(page.locator("#question-count")).to_have_text("1 more waiting")
    page.keyboard.type("ship\n")
    expect(page.locator("#recent li").first).to_contain_text("ship")
    expect(page.locator("#question-text")).not_to_contain_text("triangle")
    page.get_by_label("Your answer").fill("pro")
    page.locator("#recent").get_by_role("button", name="Undo").first.click()
    expect(page.locator("#question-text")).to_contain_text("triangle")
    expect(page.get_by_label("Your answer")).to_have_value("")
    button(page, "Skip").click()
    expect(page.get_by_label("Your answer")).to_have_value("pro")


def test_the_label_of_a_question_leaves_the_names_of_its_objects_readable(web, page):
    name_the_house(web, page)
    # An earlier test's question would be shown first.
    for question in web.link.open_questions:
        web.link.tell(Answer("ignore this", question.id))
    web.camera.picture = photo([*placed(HOUSE, 200, 240), shape("circle", 200, 290, 36, colour=GREEN)])
    expect(page.locator("#question-text")).to_contain_text("1 house")
    expect(page.locator("#camera text.asked")).to_be_visible()
    boxes = page.locator("#camera .names").evaluate(
        "names => [...names.children].map((text) => [text.getAttribute('class'), text.getBoundingClientRect().y])"
    )
    (asked,) = (y for kind, y in boxes if kind == "asked")
    assert [abs(y - asked) >= 12 for kind, y in boxes if kind == "whole"] == [True]
