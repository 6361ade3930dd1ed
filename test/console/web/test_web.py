"""Tests the web console in headless Chromium, and the terminal console, against the five running nodes."""

import os
import pty
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from helpers.browser import DISC, FORGET_EDIT, WALL, button, drag, on_screen, open_page, open_view
from helpers.nodes import PATIENCE_S, PICTURE, running_memory_and_query
from helpers.pictures import BLUE, HOUSE, photo, placed, shape
from playwright.sync_api import expect

from vividnet_ros import Observation, VividNet
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.client.planner_client import wait_until


def test_a_question_is_answered_undone_and_followed_by_a_prediction(web, page):
    expect(page.locator("#question-text")).to_have_text(web.link.open_questions[0].text)
    expect(page.locator("#camera path.asked")).to_have_count(len(HOUSE))
    expect(page.locator("#question-picture")).to_have_js_property("naturalWidth", 640)
    assert page.locator("#camera image").get_attribute("href").startswith("data:image/jpeg")

    button(page, "this is a …").click()
    page.keyboard.type("house\n")
    expect(page.locator("#camera text.whole")).to_contain_text("house")
    expect(page.locator("#no-question")).to_contain_text("Nothing to ask")
    expect(page.locator("#recent")).to_contain_text("“this is a house”")

    page.mouse.click(*on_screen(page, "#camera", WALL))
    expect(page.locator("#inspected-name")).to_have_text("house")
    expect(page.locator("#why")).to_contain_text("(“this is a house”)")
    expect(page.locator("#physical")).to_contain_text("restitution")
    page.locator("#parts").get_by_role("button", name="triangle").click()
    expect(page.locator("#why")).to_contain_text("with what “house” expects here")

    page.locator("#recent").get_by_role("button", name="Undo").first.click()
    expect(page.locator("#camera text.whole")).to_have_count(0)
    expect(page.locator("#question-text")).to_be_visible()
    assert not web.link.knowledge.symbols()

    open_view(page, "Memory")
    expect(page.locator("#past .leaf")).to_have_count(5)
    button(page, "Predict from here").click()
    expect(page.locator("#imagined")).to_contain_text("2 s, with")
    expect(page.locator("#forks li").first).to_contain_text("Merged")
    expect(page.locator("#lanes .good").last).to_be_visible()


def test_the_keyboard_alone_skips_ignores_undoes_and_answers(web, page):
    page.keyboard.press("ArrowRight")
    expect(page.locator("#no-question")).to_have_text("1 question skipped.")
    expect(page.locator("#camera .asked")).to_have_count(0)
    button(page, "Show skipped").press("Enter")
    expect(page.locator("#question-picture")).to_be_visible()
    # Keys are ignored for a moment after a question appears.
    assert wait_until(lambda: page.keyboard.press("Delete") or not web.link.open_questions, PATIENCE_S)
    expect(page.locator("#recent li").first).to_contain_text("“ignore this”")
    page.keyboard.press("Control+z")
    expect(page.locator("#question-text")).to_be_visible()
    page.keyboard.type("undo\n")
    expect(page.locator("#question-reply")).to_contain_text("undo")
    page.keyboard.press("Escape")
    page.get_by_label("Your answer").fill("")
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    expect(page.get_by_label("Your answer")).to_have_value("this is a ")
    page.keyboard.type("hut\n")
    expect(page.locator("#objects")).to_contain_text("hut")


def test_markup_stays_text_in_every_view(web, page):
    web.link.knowledge.undo(FORGET_EDIT)
    expect(page.locator("#history")).to_contain_text("“this is a <script>”")
    (name,) = (symbol.name for symbol in web.link.knowledge.symbols())
    assert name == "<script>"
    chip = button(page, re.compile("^<script> #"))
    assert web.link.replay(chip.inner_text().split()[1]).rows[0]["symbol"] == name
    chip.click()
    expect(page.locator("#inspected-name")).to_have_text(name)
    open_view(page, "Knowledge")
    expect(page.locator("#symbol-name")).to_have_text(name)
    open_view(page, "Memory")
    expect(page.locator("#past text.whole")).to_contain_text(name)
    open_view(page, "Query")
    page.locator("#query-text").fill("REPLAY \"<script>\" MAP symbol AS own, '<img src=x onerror=alert(1)>' AS bait")
    page.keyboard.press("Enter")
    expect(page.locator("#result tbody")).to_contain_text("<script><img src=x")
    assert (page.locator("body script").count(), page.locator("#result img").count()) == (0, 0)


def test_a_box_and_clicks_choose_parts_to_teach_even_after_they_leave_the_view(web, page):
    drag(page, "#camera", 100 + 150j, 600 + 20j)
    expect(page.locator("#chosen")).to_contain_text("1 part chosen")
    drag(page, "#mind", 120 + 160j, 300 + 300j)
    page.mouse.click(*on_screen(page, "#camera", DISC))
    expect(page.locator("#chosen")).to_contain_text("4 parts chosen")
    web.camera.picture = photo([])
    assert wait_until(lambda: not web.link.query("REPLAY *").rows, PATIENCE_S)
    page.keyboard.type("a barn\n")
    expect(page.locator("#toast")).to_contain_text("barn")
    assert [symbol.routes for symbol in web.link.knowledge.symbols()] == [(("circle", "square", "square", "triangle"),)]


def test_sliders_redraw_a_symbol_which_can_be_renamed_and_forgotten(web, page):
    for width, words in ((60, "this is a cart"), (110, "this is a long cart")):
        wheels = (shape("circle", way * 20, 26, 20, colour=BLUE, track=2 + way) for way in (-1, 1))
        web.link.teach_scene(Observation((shape("square", 0, 0, width, 30, track=2), *wheels)), words)
    open_view(page, "Knowledge")
    expect(page.locator("#edges path")).to_have_count(2)
    widest = "svg => Math.round(Math.max(...[...svg.querySelectorAll('.leaf')].map(leaf => leaf.getBBox().width)))"
    for value, width in (("1", 110), ("0", 60)):
        page.get_by_role("slider", name="long").fill(value)
        assert wait_until(lambda: page.locator("#symbol-drawing").evaluate(widest) == width, PATIENCE_S)  # noqa: B023
    page.get_by_label("What to rename").select_option("cart.long")
    page.get_by_label("New name").fill("lengthy")
    web.link.tell(Answer("house", web.link.open_questions[0].id))
    expect(page.locator("#levels")).to_contain_text("house")
    page.keyboard.press("Enter")
    expect(page.get_by_role("slider", name="lengthy")).to_be_visible()
    page.get_by_label("What to rename").select_option("cart")
    page.get_by_label("New name").fill("circle")
    page.keyboard.press("Enter")
    expect(page.locator("#toast.refusal")).to_contain_text("circle")
    page.get_by_label("New name").fill("wagon")
    page.keyboard.press("Enter")
    expect(page.locator("#symbol-name")).to_have_text("wagon")
    page.locator("#forget").click()
    expect(page.locator("#symbol")).to_be_hidden()
    assert [symbol.name for symbol in web.link.knowledge.symbols()] == ["house"]


def test_the_memory_view_imagines_pushes_and_moves_shows_surprises_and_scrubs(web, page):
    open_view(page, "Memory")
    expect(page.locator("#past .leaf")).to_have_count(5)
    drag(page, "#past", DISC, DISC + 40j)
    expect(page.locator("#past .path")).to_have_count(1)
    expect(page.locator("#past .doubt").first).to_be_attached()
    pushed = web.link.replay("circle", origin=f"TIMELINE {web.link.timelines()[-1].number}", where="x > 400").rows
    assert (pushed[0]["vx"], pushed[0]["vy"]) == pytest.approx((0, 80), abs=5)
    expect(page.locator("#forks li").first).to_contain_text("what-if")
    assert "fabricated" not in page.locator("#forks").inner_text()

    page.get_by_role("radio", name="move").check()
    button(page, "Reset").click()
    drag(page, "#past", DISC, DISC - 100)
    expect(page.locator("#imagined")).to_contain_text("Imagined time-line")
    moved = web.link.replay("circle", origin=f"TIMELINE {web.link.timelines()[-1].number}", where="y < 150").rows
    assert moved[0]["x"] == pytest.approx(420, abs=3)

    number = web.link.predict(30, step=0.1, store=True).timeline
    web.camera.picture = photo(placed(HOUSE, 200, 240))
    fork = page.locator("#forks li", has_text=f"{number}. predicted")
    expect(fork).to_contain_text(re.compile("Surprise: circle .* was missing"))
    button(page, f"Go to where reality met time-line {number}").click()
    diverged = next(timeline.diverged_at for timeline in web.link.timelines() if timeline.number == number)
    expect(page.locator("#moment")).to_contain_text(f"@{diverged}")
    button(page, f"Keep time-line {number}").click()
    expect(fork).to_contain_text("kept")
    button(page, f"Forget time-line {number}").click()
    button(page, "Forget it").click()
    expect(fork).to_have_count(0)

    page.locator("#scrubber").press("Home")
    expect(page.locator("#moment")).to_have_text(re.compile(f"@{page.locator('#scrubber').get_attribute('min')}$"))


@pytest.mark.slow
def test_the_memory_view_drops_its_chosen_frame_when_the_memory_is_replaced(web, tmp_path):
    with VividNet(tmp_path / "other") as other:
        other.watch(photo([shape("circle", 99, 99)]), 1.0)
    with ExitStack() as later:
        with served("/web", "0") as url:
            page = later.enter_context(open_page(web.browser, url + "#memory"))
            expect(page.locator("#past .leaf")).to_have_count(5)
            expect(page.locator("#first-time")).not_to_be_empty()
            page.locator("#scrubber").press("Home")
            expect(button(page, "Now")).to_have_attribute("aria-pressed", "false")
        expect(page.locator("#trouble")).to_be_visible()
        with running_memory_and_query(tmp_path / "other", "/other"), served("/other", str(urlsplit(url).port)):
            expect(page.locator("#past .leaf")).to_have_count(1)
            expect(page.locator("#moment")).to_contain_text("observation @1")


def test_predicted_paths_are_drawn_over_moving_objects(web, page):
    button(page, "Predicted paths").click()
    frames = (photo([shape("circle", 60 + 5 * (step % 100), 240)]) for step in range(10**6))

    def has_a_path():
        web.camera.picture = next(frames)
        page.wait_for_timeout(80)
        return page.locator("#mind .path").count() and page.locator("#camera .doubt").count()

    assert wait_until(has_a_path, PATIENCE_S)
    button(page, "Predicted paths").click()
    expect(page.locator("#camera .path")).to_have_count(0)


def test_every_example_query_runs_and_a_mistake_is_pointed_at(page):
    open_view(page, "Query")
    examples = page.locator("#examples button").all()
    assert len(examples) > 5
    for example in examples:
        example.click()
        expect(page.locator("#result h3").first).to_be_visible()
        assert page.locator("#result pre").all_text_contents() == []
    button(page, "With gravity").click()
    expect(page.get_by_alt_text("The rendered frame")).to_have_js_property("naturalWidth", 640)
    page.locator("#query-text").fill("REPLAY circle FORM latest")
    page.keyboard.press("Enter")
    expect(page.locator("#result pre")).to_contain_text("FROM")
    expect(page.locator("#result pre mark")).to_have_text("FORM")


@pytest.mark.slow
def test_two_consoles_share_a_question_and_the_page_fits_a_tablet(web, page):
    with open_page(web.browser, web.url, 768, 1024, has_touch=True) as tablet:
        page.get_by_label("Your answer").fill("barn")
        tablet.get_by_label("Your answer").fill("house")
        button(tablet, "Answer").tap()
        expect(page.locator("#question-note")).to_contain_text("settled elsewhere")
        page.keyboard.press("Enter")
        expect(page.locator("#question-reply")).to_contain_text("conflicts with lesson")
        expect(page.locator("#objects")).to_contain_text("house")
        for name, ready in (("Memory", "#past .leaf"), ("Knowledge", ".symbol"), ("Query", "#run"), ("Live", "#mind")):
            open_view(tablet, name)
            expect(tablet.locator(ready).first).to_be_visible()
            assert tablet.evaluate("document.documentElement.scrollWidth") <= 768


def test_frames_are_fetched_only_for_a_page_that_shows_them(web, page):
    def fetched_during_ten_frames():
        before, first = web.client.fetched, web.client.recent_observations("")[0].sequence
        assert wait_until(lambda: web.client.recent_observations("")[0].sequence > first + 10, PATIENCE_S)
        return web.client.fetched - before

    assert wait_until(fetched_during_ten_frames, PATIENCE_S)
    open_view(page, "Query")
    assert fetched_during_ten_frames() <= 1
    assert fetched_during_ten_frames() == 0


@contextmanager
def served(namespace, port):
    command = ["vividnet", "console", "--web", "--namespace", namespace, "--port", port]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGTERM)
            output = process.communicate(timeout=PATIENCE_S)[0]
    assert (process.returncode, output) == (0, "")


@pytest.mark.slow
def test_the_page_asks_for_its_token_reports_outages_and_recovers(web, monkeypatch):
    monkeypatch.setenv("VIVIDNET_TOKEN", "a-token-for-this-test")
    with open_page(web.browser, web.url) as page:
        web.camera.picture = None
        expect(page.locator("#trouble")).to_contain_text("The camera has stopped")
        web.camera.picture = PICTURE
        expect(page.locator("#trouble")).to_be_hidden()

    with ExitStack() as later:
        with served("/nobody", "0") as url:
            bare, port = re.fullmatch(r"(.*:(\d+)/)#token=a-token-for-this-test", url).groups()
            page = later.enter_context(open_page(web.browser, bare))
            for token, shown in (("wrong", "#toast"), (os.environ["VIVIDNET_TOKEN"], "#trouble")):
                page.get_by_label("needs its token").fill(token)
                page.keyboard.press("Enter")
                expect(page.locator(shown)).to_contain_text(re.compile("not the token|No nodes are running in /nobody"))
        expect(page.locator("#trouble")).to_contain_text("server does not answer")
        with served("/web", port):
            expect(page.locator("#health")).to_contain_text("/web is running")
            expect(page.locator("#camera .leaf")).to_have_count(5)
            with open_page(web.browser, url) as linked:
                expect(linked.locator("#question-text")).to_be_visible()
                assert "token" not in linked.url


def test_the_terminal_shows_the_picture_undoes_while_waiting_and_notices_another_console(web):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "NO_COLOR": ""}
    command = ["vividnet", "console", "--namespace", "/web"]

    def read_until(words):
        output = b""
        while words.encode() not in output:
            output += os.read(ours, 1 << 16)
        return output.decode()

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as console:
        os.close(theirs)
        try:
            assert read_until("ignore this").count("▀") > 1000
            os.write(ours, b"1\nhouse\n")
            read_until("Waiting for a question")
            assert wait_until(lambda: [symbol.name for symbol in web.link.knowledge.symbols()] == ["house"], PATIENCE_S)
            os.write(ours, b"undo\n")
            assert "Undid" in read_until("ignore this")
            web.link.tell(Answer("barn", web.link.open_questions[0].id))
            read_until("settled elsewhere")
            os.write(ours, b"hut\n")
            read_until("conflicts with lesson")
            os.write(ours, b"quit\n")
            assert console.wait(PATIENCE_S) == 0
        finally:
            console.kill()
            os.close(ours)


def test_four_clicked_corners_put_the_running_nodes_in_metres_and_back(web, page):
    def latest():
        return web.link.query("REPLAY *").observations[-1]

    def click(*corners):
        for corner in corners:
            page.mouse.click(*on_screen(page, "#camera", corner))

    button(page, "Set metres").click()
    click(40 + 440j, 600 + 40j, 600 + 440j)
    page.locator("#rectangle-width").fill("0.56")
    page.locator("#rectangle-height").fill("0.4")
    button(page, "Use these").click()
    expect(page.locator("#rectangle-reply")).to_contain_text("Four corners are needed")
    click(40 + 40j)
    button(page, "Use these").click()
    expect(page.locator("#rectangle-reply")).to_contain_text("cross")

    button(page, "Click again").click()
    click(40 + 440j, 600 + 440j, 600 + 40j, 40 + 40j)
    page.get_by_label("Things bounce off its edges").check()
    try:
        button(page, "Use these").click()
        expect(page.locator("#objects")).to_contain_text("cushion4")
        assert wait_until(lambda: latest().unit == "m", PATIENCE_S)
        assert min(abs(item.centre - (0.48 + 0.34j)) for item in latest().objects) < 0.004
    finally:
        button(page, "Set metres").click()
        button(page, "Go back to pixels").click()
        assert wait_until(lambda: latest().unit == "px", PATIENCE_S)
