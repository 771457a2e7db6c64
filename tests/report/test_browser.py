"""The HTML in Chromium, with scripts turned off."""

import re

import pytest
from playwright.sync_api import sync_playwright

from scripts.preview.drawing import OFFLINE
from tests.servers.programs import require_program
from whypending.model import colours
from whypending.report import render

pytestmark = pytest.mark.servers

SPILLING = """() => [...document.querySelectorAll('body *')]
    .filter(each => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1)
    .map(each => each.outerHTML.slice(0, 80))"""
CLIPPED = """() => [...document.querySelectorAll('svg text')].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.closest('svg').getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1 || inner.height < 8;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def page(fleet_report, tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_text(render(fleet_report, "html"), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"), args=OFFLINE)
        page = browser.new_context(java_script_enabled=False, offline=True).new_page()
        page.goto(file.as_uri())
        yield page
        browser.close()


def test_the_page_asks_for_nothing(page):
    assert not re.search(r"<script|<link|\bsrc=|@import|href=\"(?!#)|url\((?!#)", page.content())
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize(("width", "charts_abreast"), [(1280, 2), (768, 2), (375, 1), (320, 1)])
def test_everything_fits_and_can_be_read(page, fleet_report, width, charts_abreast):
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate(SPILLING) == []
    assert page.evaluate(CLIPPED) == []
    boxes = [chart.bounding_box() for chart in page.locator("svg").all()]
    assert (len(boxes), len({box["x"] for box in boxes})) == (6, charts_abreast)
    assert page.locator(".lead").all_inner_texts() == fleet_report.summary


def test_a_class_has_the_colour_that_it_has_in_the_dashboards(page):
    chart = page.locator("svg", has_text="Cloud stockout").evaluate("svg => svg.outerHTML")
    assert f"fill: {colours.of_class('cloud_stockout')}" in chart


def test_the_directors_part_is_one_printed_page(page):
    page.emulate_media(media="print")
    # A4 less its margins, in CSS pixels.
    page.set_viewport_size({"width": 688, "height": 1009})
    assert page.locator(".points li").count() == 3
    assert page.locator(".detail").bounding_box()["y"] < 1009
    assert (
        page.evaluate("getComputedStyle(document.querySelector('#decisions + section')).breakBefore")
        == "page"
    )


def test_print_shows_the_chains_that_the_screen_folds(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
    shown = "[...document.querySelectorAll('.chain')].filter(each => each.checkVisibility()).length"
    page.emulate_media(media="screen")
    assert page.evaluate(shown) == 0
    page.emulate_media(media="print")
    assert page.evaluate(shown) == 5
