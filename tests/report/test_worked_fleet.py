"""The hours of `worked_fleet.py`, with the arithmetic written out."""

import json
import re

import pytest
from msgspec.structs import astuple, replace

from tests.report.worked import HOUR, MINUTE, report_of, store_of
from tests.report.worked_fleet import PRICES, RECORDS, WEEK
from whypending.model.settings.report import ReportSettings, TargetSettings
from whypending.report import render
from whypending.report.decisions import most_worth_taking


@pytest.fixture(scope="module")
def store():
    return store_of(RECORDS)


@pytest.fixture(scope="module")
def report(store):
    targets = {
        "gpu": TargetSettings(),
        "urgent": TargetSettings(measure="time_to_start", priority_class="high", kind="job", team="speech"),
        "any job": TargetSettings(measure="time_to_start", work="all", within_seconds=5 * MINUTE),
        "west": TargetSettings(work="all", cluster="west"),
    }
    return report_of(store, WEEK, prices=PRICES, targets=targets)


def hours_of(use):
    return use.installed_gpu_hours, use.held_gpu_hours, use.idle_gpu_hours, use.unusable_gpu_hours


def test_installed_hours_are_held_or_idle(report):
    use = report.gpu_use
    assert {each.node_pool: hours_of(each) for each in use.pools} == {
        "big": (80, 80, 0, 0),
        "cheap": (80, 0, 80, 0),
        "p5": (80, 8 * 6 + 8 * 2, 8 * 2, 0),
        "g5": (10, 0, 10, 0),
    }
    assert {each.gpu_family: hours_of(each) for each in use.families} == {
        "H100": (240, 144, 96, 0),
        "A10G": (10, 0, 10, 0),
    }


def test_prices_go_by_chip_cloud_and_spot_and_a_default_is_named(report):
    use = report.gpu_use
    assert [(each.node_pool, each.installed_cost, each.idle_cost) for each in use.pools] == [
        ("cheap", 80 * 3, 80 * 3),
        ("p5", 80 * 10, 16 * 10),
        ("g5", 10 * 2, 10 * 2),
        ("big", 80 * 6, 0),
    ]
    assert (use.total.idle_cost, use.default_priced, use.unpriced) == (240 + 160 + 20, ["A10G"], [])
    assert "At the default price: A10G." in render(report, "md")


@pytest.mark.parametrize(
    ("model", "provider", "spot", "price"),
    [
        ("nvidia-a100-80gb", "gke", False, (4, False)),
        ("nvidia-tesla-a100", "gke", False, (3, False)),
        ("A100", "gke", True, (1, False)),
        ("A100", "aks", False, (5, False)),
        ("L4", "aks", False, (0.5, True)),
        (None, "aks", True, (0.5, True)),
        ("nvidia-h100-80gb", "gke", True, (2, False)),
        ("H100", "eks", True, (9, False)),
        ("L4", "gke", False, None),
    ],
)
def test_a_spelling_outranks_its_family_and_a_narrower_table_both(store, model, provider, spot, price):
    prices = {"NVIDIA-A100-80GB": 4, "a100": 3, "spot": {"A100": 1}, "AKS": {"A100": 5, "default": 0.5}}
    prices |= {"H100_NVLINK_80GB": 9, "gke": {"H100": 8, "Spot": {"H100": 2}}}
    sql = "SELECT work.price($1::JSON, $2, $3, $4)"
    [(found,)] = store.query(sql, [json.dumps(prices), provider, model, spot]).rows
    assert (found and (found["amount"], found["is_default"])) == price


@pytest.mark.parametrize("prices", [{"gcp": {"H100": 1}}, {"spot": {"gke": {}}}, {"gke": {"cheap": {}}}])
def test_a_table_of_prices_that_would_be_ignored_is_refused(prices):
    with pytest.raises(ValueError, match="is not a table of prices"):
        ReportSettings(prices=prices)


def test_waiting_is_set_beside_idle_gpus_of_its_chip(report):
    # 16 GPUs wait from hour 1 to 6 and 8 until hour 8, while `west` has 8 idle. Then 8 wait beside e1.
    assert [astuple(each) for each in report.gpu_demand] == [
        ("H100", 16 * 5 + 8 * 2 + 8, 8, 8 * 7, 8 * 5, ["east"], ["west"])
    ]


def test_refused_work_has_its_cost_and_outranks_a_longer_wait_for_room(report):
    assert [(each.failure_class, each.gpu_hours_saved, each.is_ordinary) for each in report.actions] == [
        ("namespace_quota_exceeded", 8, False),
        ("insufficient_gpu", 16 * 4 + 8 * 2, True),
    ]
    hours = report.gpu_hours_waiting
    assert (hours.faults, hours.for_room, hours.queue) == (88, 80, 16)
    first = report.incidents[0]
    assert (first.root_cause, first.gpu_hours, first.teams) == ("namespace_quota_exceeded", 8, ["lab"])


def test_buying_is_advised_only_for_what_was_not_idle(report):
    assert report.actions[1].idle_gpu_hours == 8 * 6
    assert report.actions[1].action == (
        "Let this work use the H100 GPUs that stand idle in west. "
        "Only for the other 32 GPU-hours: add GPU nodes, or free the GPUs of work that is not using them."
    )


def test_clouds_are_compared_by_chip_and_a_gang_counts_once(report):
    offers = {(each.gpu_family, each.provider): each for each in report.clouds}
    assert {
        key: (it.waiting_gpu_hours, it.held_gpu_hours, it.installed_gpu_hours) for key, it in offers.items()
    } == {
        ("H100", "eks"): (104, 64, 80),
        ("H100", "gke"): (0, 80, 160),
        ("A10G", "eks"): (0, 0, 10),
    }
    assert astuple(offers["H100", "eks"].pods) == (2, 4 * HOUR, 6 * HOUR, 6 * HOUR)
    assert astuple(offers["H100", "eks"].gangs) == (1, 6 * HOUR, 6 * HOUR, 6 * HOUR)


def test_teams_and_their_quota(report):
    assert [astuple(each) for each in report.teams] == [
        ("speech", 16, 96, 80, "insufficient_gpu"),
        ("lab", 0, 8, 8, "namespace_quota_exceeded"),
        ("shop", 80, 0, 0, None),
        ("vision", 48, 0, 0, None),
    ]
    assert [astuple(each) for each in report.quotas] == [
        ("east", "ClusterQueue", None, "research", ["speech"], 16 * 10, 16 * 6)
    ]


def test_a_job_waits_from_its_submission_until_its_last_pod_starts(report):
    # `quick` took five minutes. `trial` was given up after one hour, and `train` after seven.
    whole = report.time_to_start[0]
    assert (whole.waits, whole.abandoned, whole.p50_seconds, whole.p95_seconds) == (3, 2, HOUR, 7 * HOUR)


def test_each_target_covers_only_its_own_work(report):
    assert {each.target: (each.met, each.missed, each.status, each.too_few) for each in report.targets} == {
        "gpu": (0, 2, "undecided", True),
        "urgent": (0, 1, "undecided", True),
        "any job": (1, 2, "undecided", True),
        "west": (1, 0, "undecided", True),
    }


def test_the_first_page_has_the_cost_and_the_decisions_and_no_command(report):
    assert report.summary[1] == (
        "Of 250 GPU-hours paid for, 42% stood idle (420 USD). Faults kept work waiting for 88 GPU-hours, "
        "80 of them for lack of room, and batch queues held jobs for 16 GPU-hours."
    )
    # Ten hours are too few to judge idle GPUs by, so claim that the whole week was watched.
    watched = replace(report.basis, coverage=[replace(each, nodes=1) for each in report.basis.coverage])
    decisions = most_worth_taking(replace(report, basis=watched, data_until=report.ended_at))
    assert report.decisions == decisions[1:]
    assert [(each.title, each.gpu_hours, each.cost) for each in decisions] == [
        ("Share or release the idle H100 and A10G GPUs", 106, 420),
        ("Deal with “namespace quota exceeded” in east", 8, None),
        ("Shorten the wait for room in east (insufficient GPU)", 80, None),
    ]
    first_page, detail = render(report, "md").split("## Recommended actions")
    technical = "kubectl|whypending|forbidden|nodes are available"
    assert re.search(technical, detail)
    assert not re.search(technical, first_page)
    assert "sk the platform team" not in detail


def test_a_missed_target_has_a_decision_even_if_nothing_was_broken(report):
    quiet = replace(report, actions=[], gpu_use=None)
    assert most_worth_taking(quiet) == []
    missed = replace(quiet, targets=[replace(report.targets[1], status="missed")])
    assert [(it.title, it.gpu_hours) for it in most_worth_taking(missed)] == [
        ("Review the queues' quotas", 16)
    ]


def test_a_team_sees_its_own_gpus_and_quota(store, no_chains):
    report = report_of(store, WEEK, team="lab", targets={"other team's": TargetSettings(team="speech")})
    assert ([each.team for each in report.teams], report.quotas, report.targets) == (["lab"], [], [])
    assert [(each.waiting_gpu_hours, each.installed_gpu_hours) for each in report.clouds] == [(8, None)]
    assert report.gpu_use is None


def test_a_month_has_the_hours_of_its_weeks(store, no_chains):
    report = report_of(store, month="2026-01")
    assert (report.period, report.week, report.month, report.trend[0].month) == (
        "month",
        None,
        "2026-01",
        "2025-06",
    )
    # It has the three and a half hours of Sunday too.
    assert report.gpu_use.total.installed_gpu_hours == 25 * 13.5
    assert report.gpu_hours_waiting.faults == 88
    assert "week" not in render(report, "md").lower()
