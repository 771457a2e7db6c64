"""Every dashboard in Chromium, drawn with Grafana's panel libraries at a laptop's width."""

import shutil
from copy import deepcopy

import pytest

from scripts.preview import drawing, frames
from tests.engine.stores import loaded
from tests.servers.programs import require_program
from whypending.dashboards.documents import FLEET, UIDS
from whypending.model.catalogue import load_catalogue
from whypending.sql.client import open_reader
from whypending.sql.client.local import reader_on

pytestmark = pytest.mark.servers

LARGEST_TEXT = """panel => Math.max(...[...panel.querySelectorAll('span')]
    .map(each => parseFloat(getComputedStyle(each).fontSize)))"""


@pytest.fixture(scope="module")
def preview():
    require_program("npm")
    with drawing.preview(require_program("chromium")) as drawn:
        yield drawn


@pytest.fixture(scope="module")
def pages(demo_store, demo_truth, tmp_path_factory):
    job = next(job.name for job in reversed(demo_truth.jobs) if not (job.admitted_at or job.deleted_at))
    with open_reader(str(shutil.copy(demo_store, tmp_path_factory.mktemp("drawn")))) as reader:
        return dict(frames.pages(reader, job))


def panel(preview, title):
    return preview.page.locator(f'[data-title="{title}"]')


def with_problems(pages, **columns):
    """Fleet with only its table of problems, in which these columns have another text."""
    page = deepcopy(pages[FLEET])
    page["panels"] = [each for each in page["panels"] if each["panel"]["title"] == "Problems now"]
    for field in page["panels"][0]["fields"]:
        if field["name"] in columns:
            field["values"] = [columns[field["name"]]] * len(field["values"])
    return page


@pytest.mark.parametrize("uid", UIDS)
def test_the_demo_fits(preview, pages, uid):
    assert preview.draw(pages[uid]) == []
    for each in pages[uid]["panels"]:
        drawn, kind = panel(preview, each["panel"]["title"]), each["panel"]["type"]
        if kind == "stat":
            assert drawn.evaluate(LARGEST_TEXT) >= 28
        elif each["fields"][0]["values"]:
            assert drawn.locator("[role=gridcell]" if kind == "table" else "canvas").count()


def test_an_empty_store_is_drawn_with_no_error_and_no_all_clear(preview):
    pages = dict(frames.pages(reader_on(loaded([]).connection)))
    assert set(pages) == set(UIDS)
    for uid, page in pages.items():
        assert preview.draw(page, "light") == []
        if uid == FLEET:
            assert panel(preview, "Broken").inner_text().split("\n") == ["Broken", "no data"]


def test_the_longest_class_fits_and_a_name_that_looks_like_a_number_stays_as_it_is(preview, pages):
    longest = max(load_catalogue().classes, key=len)
    assert preview.draw(with_problems(pages, cause=longest, where="0042")) == []
    assert "0042" in panel(preview, "Problems now").inner_text()


def test_the_preview_reports_what_does_not_fit(preview, pages):
    assert "Problems now: cuts " + "x" * 50 in preview.draw(with_problems(pages, cause="x" * 50))
    assert any("overflows by" in fault for fault in preview.draw(with_problems(pages), width=600))
