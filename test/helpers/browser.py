"""Headless Chromium, and a camera that keeps filming while a test looks at the page."""

import shutil
import threading
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
# Chromium would otherwise call home.
FLAGS = ("--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@contextmanager
def opened(browser, url, width=1366, height=900, **options):
    """Fails where the page has thrown, opened a dialog, or asked any other server for anything."""
    faults, own = [], url.partition("#")[0]
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith((own, "data:")) or faults.append(asked.url))
        page.goto(url)
        yield page
    assert not faults


def on_screen(page, stage, place):
    """Where a point of the scene lies in the window."""
    script = "(svg, [x, y]) => { const p = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()); return [p.x, p.y] }"
    page.locator(stage).scroll_into_view_if_needed()
    return page.locator(stage).evaluate(script, [place.real, place.imag])


def drag(page, stage, start, end):
    page.mouse.move(*on_screen(page, stage, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, stage, end), steps=4)
    page.mouse.up()


class Camera:
    """Sends `picture` ten times a second, unless that is None."""

    def __init__(self, publish, picture):
        self.picture, self._publish, self._stopping = picture, publish, threading.Event()
        self._thread = threading.Thread(target=self._film)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _film(self):
        while not self._stopping.wait(0.1):
            if (picture := self.picture) is not None:
                self._publish(picture, time.time_ns())
