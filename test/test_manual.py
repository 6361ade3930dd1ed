"""The manual's links, paths and map of the code are up to date."""

import re
from importlib import import_module
from operator import attrgetter

import pytest
from helpers import PAGES, ROOT

PACKAGE = ROOT / "vividnet_ros"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_path_leads_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for path in re.findall(r"`([\w/]+/\w+\.py)`", text):
        assert any((folder / path).exists() for folder in (ROOT, PACKAGE, ROOT / "benchmarks")), path


def test_the_map_lists_every_module_and_no_other():
    rows = re.findall(r"^\| `([\w./]+)/` \| .*? \| (.*) \|$", (ROOT / "docs/architecture.md").read_text(), re.M)
    listed = {
        PACKAGE / folder / f"{name}.py"
        for folder, modules in rows
        for name in re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", modules))
    }
    assert listed - {PACKAGE / "__init__.py"} == {path for path in PACKAGE.rglob("*.py") if path.stem != "__init__"}


def test_everything_that_the_tour_names_is_where_it_says():
    stops = re.findall(r"`([\w.]+)` in\s`([\w/]+)\.py`", (ROOT / "docs/tour.md").read_text())
    assert len(stops) > 20
    for name, path in stops:
        assert callable(attrgetter(name)(import_module(f"vividnet_ros.{path.replace('/', '.')}")))
