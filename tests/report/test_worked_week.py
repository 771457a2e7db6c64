"""The week of `worked.py`, with the arithmetic written out."""

from datetime import timedelta

import pytest
from msgspec.structs import replace
from pytest import approx

from tests.report.worked import HOUR, MINUTE, NO_GPU, RECORDS, november, pod, report_of, store_of, watched
from whypending.model.errors import InputError
from whypending.report import render


def gpu_waits(report):
    return report.trend[-1].waits_of("gpu")


def test_the_default_is_the_last_full_week_by_the_stores_clock(worked_report):
    assert worked_report.week == "2026-W47"
    assert (worked_report.started_at, worked_report.ended_at) == (november(16), november(23))


def test_pods_that_never_scheduled_count_in_the_percentiles(worked_report):
    # 10 s, 6 min, 10 min, 30 min, 2 h and 6 h. `early` began in the week before.
    waits = gpu_waits(worked_report)
    assert (waits.waits, waits.pending, waits.abandoned) == (6, 1, 2)
    assert (waits.p50_seconds, waits.p95_seconds, waits.p99_seconds) == (10 * MINUTE, 6 * HOUR, 6 * HOUR)
    assert waits.lower_bound
    other = worked_report.trend[-1].waits_of("other")
    assert (other.waits, other.p99_seconds, other.lower_bound) == (1, 2, False)


def test_an_unscheduled_wait_is_a_miss_once_past_the_target_and_undecided_before(worked_report):
    [target] = gpu_waits(worked_report).targets
    assert (target.met, target.missed, target.undecided) == (2, 3, 1)
    assert (target.attainment, target.status) == (2 / 5, "undecided")
    assert target.error_budget_used == approx(3 / (0.05 * 5))


def test_a_wait_stays_in_the_week_that_it_began_and_its_hours_are_split(worked_report):
    before, now = worked_report.trend[-2:]
    assert (before.waits_of("gpu").waits, before.waits_of("gpu").p50_seconds) == (1, 3 * HOUR)
    assert before.gpu_hours_waiting.faults == 2 * 1
    no_gpu, taint = 1 * 10 / 60 + 4 * 0.5 + 8 * 3 + 2 * 2, 2 * 2 + 1 * 0.1
    assert [(loss.failure_class, loss.gpu_hours) for loss in now.faults_by_class] == [
        ("insufficient_gpu", approx(no_gpu)),
        ("untolerated_taint", approx(taint)),
    ]
    assert now.fault_gpu_hours_by_owner == approx({"platform": no_gpu, "workload": taint})
    assert now.gpu_hours_waiting.routine == approx(10 / HOUR, abs=1e-6)
    assert now.gpu_hours_waiting.total == approx(no_gpu + taint + 10 / HOUR)


def test_a_fault_comes_before_a_longer_wait_for_room(worked_report):
    assert [(each.failure_class, each.owner, each.teams) for each in worked_report.actions] == [
        ("untolerated_taint", "workload", ["speech", "vision"]),
        ("insufficient_gpu", "platform", ["vision", "speech"]),
    ]
    assert worked_report.actions[0].wait_hours_saved == approx(2.1)


def test_an_incident_across_the_boundary_brings_only_this_weeks_hours(worked_report):
    stuck, *others = [each for each in worked_report.incidents if each.root_cause == "insufficient_gpu"]
    assert (stuck.example, stuck.gpu_hours, stuck.gpu_hours_in_all) == ("vision/stuck", 24, 48)
    assert (stuck.ended_at, stuck.duration_seconds, stuck.times_before) == (None, 6 * HOUR, 3)
    assert NO_GPU in [link.message for link in stuck.chain]
    early = next(each for each in others if each.example == "speech/early")
    assert (early.gpu_hours, early.gpu_hours_in_all, early.ended_at) == (4, 6, november(16, 2))
    assert (early.times_before, early.times_since) == (0, 3)
    assert early.fix
    assert "Nothing is needed" not in early.fix


def test_the_gap_in_coverage_is_measured_and_said(worked_report):
    [coverage] = worked_report.basis.coverage
    assert coverage.pods == approx(162 / 168, abs=1e-6)
    assert [(gap.started_at, gap.ended_at) for gap in coverage.gaps] == [(november(18, 6), november(18, 12))]
    assert worked_report.caveats == [
        "Not watched throughout, so some waits, causes or idle GPUs may be missing: prod (96%)."
    ]


def test_the_summary(worked_report):
    assert worked_report.summary == [
        "There was too little work for a verdict on GPU pods (3 of 6 late) and "
        "pods without GPUs (1 of 1 in time).",
        "Faults kept work waiting for 34 GPU-hours, 30 of them for lack of room.",
        "Against the week before, waiting on faults rose from 2.0 to 34 GPU-hours.",
        "The top fault was “untolerated taint”, which held up 4.1 GPU-hours of work, in prod.",
    ]


def test_a_zone_on_the_half_hour_cuts_the_week_exactly(worked_store, no_chains):
    # In the Marquesas the week begins at 09:30 UTC, between `quick` and `on-time`.
    marquesas = report_of(worked_store, "2026-W47", time_zone="Pacific/Marquesas")
    assert (marquesas.started_at, gpu_waits(marquesas).waits) == (november(16, 9, 30), 5)
    assert marquesas.gpu_hours_waiting.faults == approx(10 / 60 + 2 + 4.1 + 8 * 6)


def test_a_team_sees_only_its_own(worked_store):
    report = report_of(worked_store, team="speech")
    assert gpu_waits(report).waits == 2
    assert report.gpu_hours_waiting.total == 4 * 0.5 + 2 * 2 + 2 * 2
    assert {each.example for each in report.incidents} == {"speech/late", "speech/dropped", "speech/early"}
    assert report.gpu_hours_unusable is None


@pytest.mark.parametrize(("option", "known"), [("team", "shop, speech, vision"), ("cluster", "prod")])
def test_a_mistyped_name_is_not_a_quiet_week(worked_store, option, known):
    with pytest.raises(InputError, match=f"No {option} typo is on record. There are: {known}"):
        report_of(worked_store, **{option: "typo"})


def test_an_outage_makes_no_figure_better(worked_report, no_chains):
    """Pods that are dropped at once, pods that have only just arrived, and a cluster that falls silent."""
    outage = watched(november(16), november(20), "other")
    for number in range(20):
        outage += pod(f"dropped-{number}", "ads", 1, november(19, 8, number), 30, "abandoned", NO_GPU)
        start = november(20) - timedelta(minutes=1)
        outage += pod(f"new-{number}", "ads", 1, start, None, "pending", NO_GPU, "other")
    report = report_of(store_of(RECORDS + outage))
    [before], [after] = gpu_waits(worked_report).targets, gpu_waits(report).targets
    assert after.undecided == before.undecided + 40
    assert (after.attainment, after.error_budget_used) == (before.attainment, before.error_budget_used)
    assert after.status == "missed"
    assert report.gpu_hours_waiting.faults > worked_report.gpu_hours_waiting.faults
    assert (report.data_until, report.comparable) == (november(23), False)
    assert "other (57%)" in report.caveats[0]


@pytest.mark.parametrize("form", ["md", "html"])
def test_an_incident_is_told_in_the_reports_own_zone(worked_report, form):
    told = replace(worked_report.incidents[0], summary="The wait ended at 2026-11-17T23:30:00Z, when it did.")
    text = render(replace(worked_report, time_zone="Asia/Tokyo", incidents=[told]), form)
    assert "The wait ended at Wed 18 Nov 08:30, when" in text
