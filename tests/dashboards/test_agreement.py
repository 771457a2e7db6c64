"""The dashboards say what the report says, by the settings that the store remembers."""

import shutil
from collections import Counter
from datetime import timedelta

import duckdb
import pytest
from msgspec import to_builtins
from msgspec.structs import replace
from pytest import approx

from tests.dashboards.support import served
from tests.engine.stores import SETTINGS
from tests.fleets import DEMO_END
from whypending import api
from whypending.dashboards.building.targets import VERDICT
from whypending.model.settings.report import ReportSettings, TargetSettings
from whypending.report.measuring.targets import attain

TARGETS = {
    "gpu": TargetSettings(percent=80, within_seconds=300),
    "llm": TargetSettings(work="all", percent=99.5, team="llm", kind="job"),
    "serving": TargetSettings(work="other", cluster="eks-inference"),
    "jobs": TargetSettings(measure="time_to_start", percent=60, within_seconds=120),
    "urgent": TargetSettings(priority_class="nobody-has-it"),
}
PRICES = {"H100": 6, "gke": {"nvidia-tesla-a100": 3}, "spot": {"default": 0.5}}
MONDAY = DEMO_END.replace(hour=0) - timedelta(days=2)
WEEK = {"end": MONDAY, "span": timedelta(weeks=1)}


@pytest.fixture(scope="module")
def both(demo_store, tmp_path_factory):
    db = shutil.copy(demo_store, tmp_path_factory.mktemp("agreement"))
    with served(db, report=ReportSettings(targets=TARGETS, prices=PRICES, currency="EUR")) as store:
        yield store, api.report("2026-W51", settings=replace(SETTINGS, db=db))


def test_targets(both):
    store, report = both
    titles = ("Are pods scheduled in time?", "Do jobs start in time?")
    shown = {row["target"]: row for title in titles for row in store.panel(title, **WEEK).dicts()}
    assert set(shown) == set(TARGETS)
    for each in report.targets:
        row = shown[each.target]
        assert (row["waits"], row["late"]) == (each.waits, each.missed)
        assert row["verdict"] == ("too few waits" if each.too_few else each.status)
        assert (row["reached"], row["budget used"]) == approx(
            (each.attainment, each.error_budget_used), abs=1e-3
        )
    assert {row["verdict"] for row in shown.values()} == {"met", "missed", "too few waits"}


@pytest.mark.parametrize("percent", [50, 95, 99, 99.9])
def test_the_verdict_is_the_reports_at_every_edge(percent):
    counts = f"""
        SELECT met + missed + open AS waits, met, missed, {percent}::DECIMAL(12, 9) AS goal
        FROM unnest([0, 1, 18, 19, 20, 38, 98, 99, 100, 998, 999, 1000, 1998]) a(met),
             unnest([0, 1, 2, 20]) b(missed), unnest([0, 1, 30]) c(open)
    """
    for *row, verdict in (
        duckdb.connect().execute(f"SELECT waits, met, missed, {VERDICT} FROM ({counts})").fetchall()
    ):
        its = attain("any", TargetSettings(percent=percent), *row)
        assert verdict == ("too few waits" if its.too_few else its.status), row


def test_a_store_that_remembers_no_targets_has_the_defaults(empty):
    rows = {row.pop("target"): row for row in empty.query("FROM targets").dicts()}
    assert rows == to_builtins(ReportSettings().targets)


def test_idle_gpus_and_their_cost(both):
    store, report = both
    total = report.gpu_use.total
    assert store.panel("Idle GPU-hours", **WEEK).value == approx(total.idle_gpu_hours, rel=0.002)
    assert store.panel("Cost of idle GPUs", **WEEK).rows == [
        ("EUR, at least", approx(total.idle_cost, rel=0.002))
    ]
    assert total.unpriced_gpu_hours > 0


def test_teams_and_clouds(both):
    store, report = both
    teams = store.panel("Which team waits most", **WEEK).dicts()
    assert [(row["team"], row["GPU-hours waited"], row["to faults"]) for row in teams] == [
        (it.team, round(it.waiting_gpu_hours, 1), round(it.fault_gpu_hours, 1)) for it in report.teams
    ]
    clouds = {
        (row["chip"], row["provider"]): row for row in store.panel("The clouds, chip by chip", **WEEK).dicts()
    }
    compared = [each for each in report.clouds if each.gpu_family and each.pods and each.scale_ups]
    assert len(compared) > 4
    for each in compared:
        row = clouds[each.gpu_family, each.provider]
        assert (row["waits"], row["p95"]) == (each.pods.waits, each.pods.p95_seconds)
        assert (row["scale-ups"], row["stockouts"]) == (each.scale_ups.count, each.scale_ups.stockouts)
        assert float(row["worked"]) == approx(each.scale_ups.success_rate, abs=1e-3)


def test_queues_and_interruptions(both):
    store, report = both
    queues = store.panel("Each ClusterQueue's time", **WEEK).dicts()
    assert sum(row["attempts"] for row in queues) == sum(each.attempts for each in report.batch.queues) > 0
    shown = Counter()
    for name, times, *_ in store.panel("What interrupted running jobs", **WEEK).rows:
        shown["upgrade" if name.startswith("drain: ") else name] += times
    assert shown == {each.interruption: each.count for each in report.batch.interruptions} != {}
