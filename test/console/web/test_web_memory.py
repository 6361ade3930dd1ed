"""Tests the memory and query views in a browser, and the whole console on a phone."""

import re

import pytest
from helpers.browser import DISC, WALL, button, delayed, drag, on_screen, open_page, open_view, swipe
from helpers.nodes import PATIENCE_S
from helpers.pictures import HOUSE, photo, placed, shape
from playwright.sync_api import expect

from vividnet_ros import Add, VividNetError
from vividnet_ros.console.web import forks
from vividnet_ros.ros.client.planner_client import wait_until

TIME_OF_DAY = re.compile(r"^\d\d:\d\d:\d\d")


@pytest.fixture
def memory(page):
    open_view(page, "Memory")
    expect(page.locator("#past .leaf")).to_have_count(5)
    return page


def run(page, text):
    page.locator("#query-text").fill(text)
    page.keyboard.press("Enter")


def test_a_kept_what_if_stays_listed_plays_as_before_and_is_forgotten_whole(web, memory, monkeypatch):
    drag(memory, "#past", DISC, DISC + (WALL - DISC) / 3)
    expect(memory.locator("#imagined")).to_contain_text(re.compile(r"2 s, with [1-9]\d* contact"))
    said, caption = memory.locator("#imagined").inner_text(), memory.locator("#moment").inner_text()
    number = web.link.timelines()[-1].number
    button(memory, f"Keep time-line {number}").click()
    expect(memory.locator("#forks li", has_text=f"{number}. what-if")).to_contain_text("kept")
    assert [timeline.expires_in for timeline in web.link.timelines()[-2:]] == [None, None]

    # Newer forks would crowd it out of the list, if it were not kept.
    monkeypatch.setattr(forks, "MAX_FORKS", 1)
    for _ in range(2):
        web.link.fabricate(Add("circle"))
    button(memory, "Now").click()
    expect(memory.locator("#forks")).to_contain_text("left out")
    expect(memory.locator("#moment")).not_to_contain_text(caption[:10])
    button(memory, f"Watch time-line {number}").click()
    expect(memory.locator("#imagined")).to_have_text(said)
    expect(memory.locator("#moment")).to_have_text(caption)

    button(memory, f"Forget time-line {number}").dblclick()
    button(memory, "Keep it").click()
    expect(memory.locator("#confirm")).to_be_hidden()
    assert number in [timeline.number for timeline in web.link.timelines()]
    button(memory, f"Forget time-line {number}").click()
    button(memory, "Forget it").click()
    expect(memory.locator("#imagined")).to_be_hidden()
    assert not {number - 1, number} & {timeline.number for timeline in web.link.timelines()}


def test_the_scrubbers_right_end_stays_at_the_present_and_leads_back_to_it(memory):
    scrubber = memory.locator("#scrubber")
    assert wait_until(lambda: int(scrubber.get_attribute("max") or 0) > 150, PATIENCE_S)
    shorter = button(memory, "Show a shorter stretch")
    assert wait_until(lambda: shorter.click(force=True) or shorter.is_disabled(), PATIENCE_S)
    button(memory, "One frame earlier").click()
    expect(button(memory, "Now")).to_have_attribute("aria-pressed", "false")
    end = int(scrubber.get_attribute("max"))
    assert wait_until(lambda: int(scrubber.get_attribute("max")) > end + 30, PATIENCE_S)
    assert int(scrubber.get_attribute("min")) <= int(scrubber.input_value()) < end + 30
    scrubber.press("End")
    expect(button(memory, "Now")).to_have_attribute("aria-pressed", "true")


def test_memory_says_where_a_thing_was_even_before_it_had_its_name(web, memory):
    def now():
        return web.link.query("REPLAY").observations[0].time

    then = now()
    assert wait_until(lambda: now() > then + 4, PATIENCE_S)
    web.camera.picture = photo(placed(HOUSE, 440, 340))
    assert wait_until(lambda: len(web.link.query("REPLAY *").rows) == 4, PATIENCE_S)
    web.link.teach_scene(web.link.query("REPLAY").observations[0], "this is a house")
    memory.get_by_label("What to find").select_option("house")
    memory.get_by_label("How long ago").fill(f"{now() - then - 0.5:.1f}")
    button(memory, "Find").click()
    expect(memory.locator("#where-answer")).to_contain_text(re.compile(r"At \d\d:.*the house was at 20\d, 2[12]\d px"))
    expect(memory.locator("#past .chosen")).to_have_count(4)
    memory.get_by_label("Unit of time").select_option("hours")
    button(memory, "Find").click()
    expect(memory.locator("#where-reply")).to_contain_text("does not reach back")


def test_the_newest_query_is_answered_under_its_own_text(page):
    open_view(page, "Query")
    with page.expect_response(lambda reply: "first" in (reply.request.post_data or "")), delayed(page, "query"):
        run(page, "REPLAY MAP 'first' AS which")
        run(page, "REPLAY MAP 'second' AS which")
        expect(page.locator("#result tbody")).to_contain_text("second")
    page.wait_for_timeout(300)
    assert "first" not in page.locator("#result").inner_text()


def test_results_have_one_count_times_of_day_and_a_play_button(page):
    open_view(page, "Query")
    button(page, "How many of each?").click()
    expect(page.locator("#result tbody tr", has_text="square")).to_have_text("square2")
    run(page, "REPLAY * FROM perceived WHERE age < 1s MAP max(time) AS newest, round(min(time)) AS oldest")
    expect(page.locator("#result td")).to_have_text([TIME_OF_DAY] * 2)
    button(page, "Time-lines").click()
    expect(page.locator("#result tbody tr").first.locator("td", has_text=TIME_OF_DAY)).to_have_count(2)

    run(page, "PREDICT FOR 3s STEP 0.1s")
    slider = page.get_by_label("The frame to show")
    expect(slider).to_have_value("29")
    page.locator("#result").get_by_role("button", name="Play").click()
    assert wait_until(lambda: 0 < int(slider.input_value()) < 29, PATIENCE_S)
    expect(slider).to_have_value("29")


@pytest.mark.parametrize(
    ("text", "advice", "marked"),
    [
        ("REPLAY space probe", 'REPLAY "space probe"', "probe"),
        ("REPLAY t-shirt", 'REPLAY "t-shirt"', "-shirt"),
        ("REPLAY * WHERE symbol = ship", "symbol = 'ship'", "ship"),
        ("REPLAY 宇宙 船", 'REPLAY "宇宙 船"', "船"),
    ],
)
def test_missing_quotes_are_suggested(page, text, advice, marked):
    open_view(page, "Query")
    run(page, text)
    expect(page.locator("#result pre")).to_contain_text(advice)
    expect(page.locator("#result mark")).to_have_text(marked)


def test_every_query_in_the_syntax_help_runs(web, page):
    open_view(page, "Query")
    page.get_by_text("Syntax help").click()
    queries = page.locator("#syntax code", has_text=re.compile("^(REPLAY|PREDICT|FABRICATE) ")).all_inner_texts()
    assert len(queries) >= 8
    for text in queries:
        if "REMOVE EACH" in text:
            with pytest.raises(VividNetError, match="needs a scene with solids"):
                web.link.query(text)
            continue
        result = web.link.query(text)
        assert result.rows or result.observations or "speed > 0" in text


def test_a_near_miss_is_drawn_and_a_query_shows_photos(web, page):
    web.link.answer(web.link.questions()[0].id, "this is a house")
    web.camera.picture = photo(placed(HOUSE[:3], 200, 240))
    expect(page.locator("#camera .marks .fault.missing")).to_have_count(1)
    expect(page.locator("#camera text.fault")).to_have_text("house: missing square")
    open_view(page, "Query")
    run(page, "REPLAY LAST circle PHOTOS")
    expect(page.locator("#result .photos figcaption")).to_have_text(["First seen", "Last seen"])


class TestOnAPhone:
    @pytest.fixture
    def phone(self, web):
        with open_page(web.browser, web.url, 390, 664, has_touch=True, is_mobile=True) as shown:
            expect(shown.locator("#camera .asked").first).to_be_visible()
            yield shown
            assert shown.evaluate("document.documentElement.scrollWidth") <= shown.viewport_size["width"]

    def assert_seen_together(self, page, *selectors):
        """Asserts that each element is wholly on screen, with nothing over its middle."""
        uncovered = """(element) => { const { x, y, width, height } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2)) }"""
        for selector in selectors:
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
            assert page.locator(selector).evaluate(uncovered), selector

    @pytest.mark.parametrize("size", [(390, 664), (750, 360)])
    def test_the_question_the_lesson_and_the_inspector_are_each_seen_with_the_picture(self, phone, size):
        phone.set_viewport_size({"width": size[0], "height": size[1]})
        self.assert_seen_together(phone, "#camera", "#question-text", "#answer")
        button(phone, "Teach something").tap()
        self.assert_seen_together(phone, "#camera", "#chosen", "#lesson-text")
        phone.locator("#lesson-cancel").tap()
        phone.locator("#objects button").last.tap()
        self.assert_seen_together(phone, "#camera", "#inspected-name", "#behaviour tr:first-child")

    def test_a_finger_draws_a_box_in_a_lesson(self, phone):
        button(phone, "Teach something").tap()
        swipe(phone, on_screen(phone, "#camera", 300 + 320j), on_screen(phone, "#camera", 110 + 140j))
        expect(phone.locator("#chosen")).to_contain_text("4 parts chosen")

    @pytest.mark.parametrize(("view", "picture"), [("Live", "#camera"), ("Memory", "#past")])
    def test_a_swipe_on_a_picture_scrolls(self, phone, view, picture):
        open_view(phone, view)
        expect(phone.locator(f"{picture} .leaf")).to_have_count(5)
        swipe(phone, on_screen(phone, picture, 420 + 440j), on_screen(phone, picture, 420 + 40j))
        assert wait_until(lambda: phone.evaluate("scrollY") > 50, PATIENCE_S)

    def test_a_finger_on_an_object_pushes_it_and_the_times_keep_to_one_line(self, phone):
        open_view(phone, "Memory")
        expect(phone.locator("#past .leaf")).to_have_count(5)
        swipe(phone, on_screen(phone, "#past", WALL), on_screen(phone, "#past", WALL - 150j))
        expect(phone.locator("#changes")).to_contain_text("pushed by")
        assert phone.evaluate("scrollY") == 0
        for selector in ("#moment", "#first-time", "#last-time"):
            assert 10 < phone.locator(selector).bounding_box()["height"] < 30

    def test_a_swipe_that_starts_on_a_tables_rim_scrolls(self, web, phone):
        web.camera.picture = photo([shape("square", 320, 240, 610, 450, colour=(0.3, 0.2, 0.4), stroke=20)])
        open_view(phone, "Memory")
        expect(phone.locator("#past .leaf")).to_have_count(1)
        swipe(phone, on_screen(phone, "#past", 320 + 455j), on_screen(phone, "#past", 320 + 40j))
        assert wait_until(lambda: phone.evaluate("scrollY") > 50, PATIENCE_S)

    def test_an_error_wraps(self, phone):
        open_view(phone, "Query")
        run(phone, "REPLAY circle FROM latest WHERE x > 3 and y < 100 and width > 4 and sped > 4 MAP x AS across")
        self.assert_seen_together(phone, "#result pre", "#result mark")
        assert phone.locator("#result pre").evaluate("(pre) => pre.scrollWidth <= pre.clientWidth")
