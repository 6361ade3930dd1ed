"""Helpers that drive headless Chromium, and a camera that keeps publishing while a test looks at the page."""

import shutil
import threading
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
# Where the disc and the house's wall are in the picture that the browser tests film.
DISC, WALL = 520 + 100j, 200 + 240j
# The number of the edit that forgot the symbol "<script>", in the state that those tests start from.
FORGET_EDIT = 2
# Without these flags Chromium contacts outside servers.
FLAGS = ("--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")


@contextmanager
def chromium():
    """Yields a headless Chromium that can reach only 127.0.0.1."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@contextmanager
def open_page(browser, url, width=1366, height=900, **options):
    """Yields a page at `url`. Fails on exit if the page threw an error, opened a dialog, or asked another server."""
    faults, base_url = [], url.partition("#")[0]
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith((base_url, "data:")) or faults.append(request.url))
        page.goto(url)
        yield page
    assert not faults


def button(page, name):
    return page.get_by_role("button", name=name)


def open_view(page, name):
    page.get_by_role("link", name=name).click()


@contextmanager
def delayed(page, call):
    """Holds back the page's first call of this name until the block ends, as a slow robot would."""
    held = []
    page.route(f"**/calls/{call}", lambda route: route.continue_() if held else held.append(route))
    yield
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()


def on_screen(page, selector, place):
    """Returns the window position of the scene point `place`, in the SVG element that `selector` finds."""
    script = "(svg, [x, y]) => { const p = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()); return [p.x, p.y] }"
    page.locator(selector).scroll_into_view_if_needed()
    return page.locator(selector).evaluate(script, [place.real, place.imag])


def drag(page, selector, start, end):
    """Drags the mouse from one scene point to another, in the SVG element that `selector` finds."""
    page.mouse.move(*on_screen(page, selector, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, selector, end), steps=4)
    page.mouse.up()


def swipe(page, start, end):
    """Moves a finger between two points of the screen, as the browser's own touch handling sees it."""
    device = page.context.new_cdp_session(page)
    for step in range(9):
        x, y = (a + step / 8 * (b - a) for a, b in zip(start, end, strict=True))
        kind = "touchMove" if step else "touchStart"
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        page.wait_for_timeout(30)
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class Camera:
    """Publishes `picture` ten times a second from a thread. Set `picture` to None to pause."""

    def __init__(self, publish, picture):
        self.picture, self._publish, self._stopping = picture, publish, threading.Event()
        self._thread = threading.Thread(target=self._publish_until_stopped)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _publish_until_stopped(self):
        while not self._stopping.wait(0.1):
            if (picture := self.picture) is not None:
                self._publish(picture, time.time_ns())
