"""Draws a dashboard in Chromium, and says what does not fit."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from whypending.dashboards.documents import Document

# The width that is left on a 1,440-pixel screen when Grafana's menu is open.
LAPTOP = 1100
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
_ROW_PIXELS, _GAP = 38, 8
_FAULTS = """() => [...document.querySelectorAll('[data-title]')].flatMap(panel => {
    const spills = each => each.scrollWidth > each.clientWidth + 1;
    const all = (selector, test, say) => [...panel.querySelectorAll(selector)].filter(test).map(say);
    const isTall = each => {
        const text = document.createRange();
        text.selectNodeContents(each.querySelector('a') ?? each);
        return text.getBoundingClientRect().height > each.clientHeight;
    };
    return [
        ...all('[role=alert]', Boolean, each => each.textContent),
        ...all('[role=grid]', spills, each => `overflows by ${each.scrollWidth - each.clientWidth} pixels`),
        ...all('h2, [role=columnheader] button', spills, each => `cuts its heading ${each.textContent}`),
        ...all('[role=gridcell]', each => spills(each) || isTall(each), each => `cuts ${each.textContent}`),
    ].map(fault => `${panel.dataset.title}: ${fault}`);
})"""


class Preview:
    def __init__(self, page: Page) -> None:
        self.page, self._errors = page, []
        page.on("pageerror", lambda error: self._errors.append(error.message))

    def draw(self, dashboard: Document, theme: str = "dark", width: int = LAPTOP) -> list[str]:
        """Returns each error, and each table, heading or cell that is too large for its place."""
        places = [each["panel"]["gridPos"] for each in dashboard["panels"]]
        rows = max(place["y"] + place["h"] for place in places)
        self.page.set_viewport_size({"width": width, "height": rows * _ROW_PIXELS - _GAP})
        self._errors.clear()
        self.page.evaluate("([dashboard, theme]) => draw(dashboard, theme)", [dashboard, theme])
        return [*self.page.evaluate(_FAULTS), *self._errors]


@contextmanager
def preview(chromium: str) -> Iterator[Preview]:
    install = Path(__file__).with_name("install")
    path = subprocess.run([install], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        drawn = Preview(browser.new_page(locale="en-US"))
        drawn.page.route("http*://**", lambda route: route.abort())
        drawn.page.goto(Path(path).as_uri())
        yield drawn
        browser.close()
