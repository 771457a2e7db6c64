"""Weeks that are empty, first, partial or an hour long or short, and text that names no week."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.report.worked import HOUR, NO_GPU, TAINTED, november, pod, report_of, store_of, watched
from whypending.model.errors import InputError
from whypending.report import FORMATS, PeriodError, render, wording
from whypending.report.periods import Week

pytestmark = pytest.mark.usefixtures("no_chains")

ZONE = ZoneInfo("UTC")


def every_form(report):
    """The Markdown and the HTML, once neither shows a hole where a figure was missing."""
    markdown, html, _ = (render(report, form) for form in FORMATS)
    for text in (markdown, re.sub(r"<style>.*</style>", "", html, flags=re.DOTALL)):
        assert not re.search(r"\b(nan|inf|null|None)\b", text)
    assert 3 <= len(report.summary) <= 4
    return markdown, html


@pytest.fixture(scope="module")
def autumn():
    """Watched from Tuesday 20 October. One pod waits through the day when Berlin's clocks go back."""
    start = datetime(2026, 10, 24, 22, tzinfo=UTC)
    return store_of(
        watched(datetime(2026, 10, 20, tzinfo=UTC), november(3))
        + pod("night", "ml", 1, start, 26 * HOUR, "scheduled", NO_GPU)
    )


def test_a_week_with_no_data_says_so_and_gives_no_figures(worked_store):
    report = report_of(worked_store, "2026-W10")
    markdown, html = every_form(report)
    assert not report.has_data
    assert "Nothing is on record for the fleet from 2 to 8 March 2026." in markdown
    assert "The store holds data for 2026-W46 to 2026-W48." in markdown
    assert "|" not in markdown
    assert "<svg" not in html


def test_a_watched_week_in_which_nothing_waited(autumn):
    report = report_of(autumn, "2026-W44")
    every_form(report)
    assert report.has_data
    assert report.summary[0] == "No pod began to wait for a node this week."
    assert report.summary[3] == "Nothing on record calls for a fix."


def test_a_first_week_is_compared_with_nothing_and_not_charted(worked_store):
    report = report_of(worked_store, "2026-W46")
    markdown, html = every_form(report)
    assert report.summary[2] == "There is no data for the week before to compare with."
    assert markdown.count("too little data for a trend") == 2
    assert "<svg" not in html


def test_a_partial_week_is_marked_and_its_totals_are_not_compared(worked_store):
    report = report_of(worked_store, "2026-W48")
    markdown, _ = every_form(report)
    assert report.caveats == ["This is a partial week: the data ends on Mon 23 Nov 03:00."]
    assert report.gpu_hours_waiting.faults == 8 * 3
    assert "their totals are not compared" in report.summary[2]
    assert report.basis.coverage[0].pods == 1
    assert "| W48\\* | 24 |" in markdown


def test_a_store_in_its_first_days_reports_the_week_so_far():
    records = watched(november(17), november(18)) + pod("new", "ml", 1, november(17, 23, 58), None, "pending")
    report = report_of(store_of(records))
    every_form(report)
    assert (report.week, report.data_until) == ("2026-W47", november(18))
    assert report.summary[0] == "There was too little work for a verdict on GPU pods (1 of 1 undecided)."


def test_a_fleet_with_no_gpus_that_is_watched_in_two_namespaces():
    records = watched(november(16), november(20), namespace="shop")
    records += watched(november(18), november(23), namespace="ads")
    records += pod("web", "shop", 0, november(17), HOUR, "scheduled", TAINTED)
    report = report_of(store_of(records))
    markdown, _ = every_form(report)
    assert (report.basis.coverage[0].pods, report.trend[-1].watched_hours) == (1, 168)
    assert report.caveats == ["Watched in some namespaces only, for all or part of the week: prod."]
    assert report.summary[0].endswith("a verdict on pods without GPUs (1 of 1 late).")
    assert "“untolerated taint”, which held up work without GPUs for 1 h, in prod" in report.summary[3]
    assert "1 h of waits (no GPUs)" in markdown


def test_a_daylight_saving_week_has_its_extra_hour(autumn):
    report = report_of(autumn, "2026-W43", time_zone="Europe/Berlin")
    markdown, _ = every_form(report)
    # The pod waits from Sunday's midnight, through all 25 hours of that day.
    assert report.gpu_hours_waiting.faults == 25
    assert "The clocks changed, so this week has 169 hours." in report.caveats
    assert report.basis.coverage[0].pods == pytest.approx((169 - 26) / 169, abs=1e-6)
    assert "Sun 25 Oct 00:00" in markdown


def test_a_week_that_begins_on_the_half_hour_splits_a_wait_there(autumn):
    # Monday begins at 18:30 on Sunday, UTC.
    assert report_of(autumn, "2026-W43", time_zone="Asia/Kolkata").gpu_hours_waiting.faults == 20.5


@pytest.mark.parametrize(
    "text", ["47", "2026-47", "2026-W54", "2025-W53", "2026-W00", "last", "", "9999-W52"]
)
def test_a_wrong_week_names_the_form_and_the_weeks_that_hold_data(worked_store, text):
    with pytest.raises(PeriodError, match=r"YYYY-Www, such as 2026-W48.*data for 2026-W46 to 2026-W48"):
        report_of(worked_store, text)


@pytest.mark.parametrize("text", ["2026-W07", " 2026-w7\n", "2026W07", "2026\N{EN DASH}W07"])
def test_a_week_may_be_typed_loosely(text):
    assert Week.parse(text, ZONE).label == "2026-W07"


def test_a_week_across_new_year_takes_its_iso_year(worked_store):
    assert Week.of(datetime(2027, 1, 2, tzinfo=UTC), ZONE).label == "2026-W53"
    assert wording.dates(report_of(worked_store, "2026-W53")) == "28 December 2026 to 3 January 2027"


def test_an_empty_store_has_no_last_week():
    with pytest.raises(InputError, match="holds no data yet"):
        report_of(store_of([]))


def test_a_share_just_short_of_a_target_is_not_rounded_up_to_it():
    assert [wording.percent(share, 1) for share in (0.94999, 0.95, 1, 0.0001)] == [
        "94.9%",
        "95.0%",
        "100%",
        "<0.1%",
    ]
