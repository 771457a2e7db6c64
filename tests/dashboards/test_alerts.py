import re
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from tests.check.support import fleet
from tests.cli.support import NEVER_JOINED, NOW
from tests.dashboards.support import served
from tests.engine.stores import simulated
from tests.engine.timelines import minute
from tests.fleets import DEMO_END
from tests.status.support import run
from whypending import api
from whypending.dashboards.alerts import alert_rules
from whypending.dashboards.documents import UIDS
from whypending.dashboards.queries import expand_macros
from whypending.model.settings.grafana import GrafanaSettings
from whypending.model.settings.report import ReportSettings, TargetSettings
from whypending.simulate import Simulation, story_fleet

ON_WAITS = ["node-never-joined", "failed-scale-ups", "waits-over-target"]
ALL = [*ON_WAITS, "cluster-silent"]


def rule(name, **settings):
    return next(each for each in alert_rules(api.Settings(**settings), "x") if each["uid"].endswith(name))


def evaluate(store, name, now=DEMO_END, **settings):
    sql = rule(name, **settings)["data"][0]["model"]["rawSql"]
    return store.query(expand_macros(sql, now - timedelta(minutes=10), now))


@pytest.mark.parametrize("name", ALL)
def test_each_row_is_one_alert_with_the_labels_that_its_text_needs(demo, empty, name):
    frame = evaluate(demo, name, DEMO_END + timedelta(hours=1))
    *labels, _ = frame.columns
    assert frame.kinds == ["text"] * len(labels) + ["number"]
    assert len({row[:-1] for row in frame.rows}) == len(frame.rows) > 0
    assert all(None not in row for row in frame.rows)
    annotations = rule(name)["annotations"]
    assert set(re.findall(r"\$labels\.(\w+)", str(annotations))) <= set(labels)
    assert re.match(r"{{ externalURL }}d/([\w-]+)\?", annotations["link"])[1] in UIDS
    assert {"owner", "team"} <= set(labels) or name == "cluster-silent"
    assert evaluate(empty, name).rows == []


def test_the_open_outage_alerts_and_the_past_ones_do_not(demo, demo_truth):
    stuck = [w for w in demo_truth.waits if (w.outcome, w.root_cause) == ("pending", "node_never_joined")]
    [alert] = evaluate(demo, "node-never-joined").dicts()
    assert (alert["cluster"], alert["team"]) == (stuck[0].cluster, stuck[0].team)
    assert (alert["owner"], alert["pods"]) == ("platform", len(stuck))


def test_scale_ups_must_fail_often_enough(demo):
    alerts = evaluate(demo, "failed-scale-ups").dicts()
    assert ("eks-inference", "node_never_joined", 3) in [
        (each["cluster"], each["root_cause"], each["failures"]) for each in alerts
    ]
    # The pool whose GPUs never appeared has failed once.
    assert "aks-ray" not in [each["cluster"] for each in alerts]
    eager = evaluate(demo, "failed-scale-ups", grafana=GrafanaSettings(failed_scale_ups=1))
    assert "aks-ray" in [each["cluster"] for each in eager.dicts()]


def test_waits_are_held_to_the_reports_targets(demo, demo_truth):
    def alerts(**target):
        report = ReportSettings(targets={"only": TargetSettings(**target)} if target else {})
        return {row["root_cause"]: row["pods"] for row in evaluate(demo, ON_WAITS[2], report=report).dicts()}

    late = [w for w in demo_truth.waits if w.outcome == "pending" and w.gpus and w.wait_seconds > 3000]
    assert alerts(within_seconds=3000) == Counter(wait.root_cause for wait in late) != {}
    assert alerts(work="other", within_seconds=3000) == alerts() == {}
    own = [wait for wait in late if (wait.team, wait.cluster) == (late[0].team, late[0].cluster)]
    narrowed = alerts(within_seconds=3000, team=own[0].team, cluster=own[0].cluster)
    assert narrowed == Counter(wait.root_cause for wait in own)
    assert alerts(within_seconds=3000, priority_class="none") == alerts(measure="time_to_start") == {}


@pytest.mark.parametrize(("later", "silent"), [({"minutes": 4}, 0), ({"minutes": 6}, 4), ({"days": 8}, 0)])
def test_a_cluster_is_silent_after_five_minutes_and_retired_after_a_week(demo, later, silent):
    assert len(evaluate(demo, "cluster-silent", DEMO_END + timedelta(**later)).rows) == silent


def test_alerts_end_with_the_wait_although_the_failures_are_recent(tmp_path):
    fleet = story_fleet("never_joined_silently")
    truth = Simulation(fleet).truth
    placed_at = max(pod.scheduled_at for pod in truth.pods.values() if pod.root_cause == "node_never_joined")
    now = placed_at + timedelta(minutes=5)
    with served(tmp_path / "store.duckdb", simulated(replace(fleet, duration=now - fleet.start))[0]) as store:
        recent = f"FROM scale_ups WHERE outcome = 'failed' AND triggered_at > '{now - timedelta(hours=3)}'"
        assert store.query(recent).rows
        for name in ON_WAITS:
            assert evaluate(store, name, now, grafana=GrafanaSettings(failed_scale_ups=1)).rows == []


def test_an_imported_cluster_never_alerts(tmp_path):
    db, now = tmp_path / "store.duckdb", datetime.fromisoformat(NOW)
    api.import_files([NEVER_JOINED], cluster="old", now=now, settings=api.Settings(db=str(db)))
    with served(db) as store:
        assert len(store.panel("Work that waits").rows) == 1
        assert [evaluate(store, name, now + timedelta(hours=1)).rows for name in ALL] == [[]] * 4


def test_a_suspect_node_alerts_until_it_is_cordoned(tmp_path):
    line = fleet(watched=True)
    for name in "abc":
        run(line, name, line.a1, 5, fails=True)
    db = tmp_path / "store.duckdb"
    for end, expected in ((10, [("prod", "gke", "a1", "platform", 3)]), (20, [])):
        with served(db, line.until(end).take()) as store:
            assert evaluate(store, "suspect-node", minute(end)).rows == expected
        line.change(line.a1, 15, unschedulable=True)
