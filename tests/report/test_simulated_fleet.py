"""The demo fleet's last full week, against the simulator's truth and the dashboards' views."""

import copy
import math
import re
from collections import Counter
from datetime import timedelta

import pytest
from pytest import approx

from tests.figures.querying import EXAMPLES
from tests.report.worked import report_of
from whypending.report import render, summary
from whypending.report.figures import by_urgency


def in_week(report, moment):
    return report.started_at <= moment < report.ended_at


def view(fleet, report, sql, column):
    within = f"{column} >= $1 AND {column} < $2"
    return fleet.query(sql.format(within=within), [report.started_at, report.ended_at]).rows


def test_every_group_of_waits_matches_the_truth(fleet_report, demo_truth):
    assert len(fleet_report.time_to_schedule) == 3 * (1 + 4 + 4)
    for group in fleet_report.time_to_schedule:
        waits = [
            wait
            for wait in demo_truth.waits
            if in_week(fleet_report, wait.started_at)
            and group.provider in (None, wait.provider)
            and group.cluster in (None, wait.cluster)
            and group.work in ("all", "gpu" if wait.gpus else "other")
        ]
        seconds = sorted(wait.wait_seconds for wait in waits)
        assert group.waits == len(waits)
        assert group.abandoned == sum(wait.outcome == "abandoned" for wait in waits)
        assert [group.p50_seconds, group.p95_seconds, group.p99_seconds] == approx(
            [seconds[math.ceil(len(seconds) * share) - 1] for share in (0.5, 0.95, 0.99)], abs=1
        )
        for target in group.targets:
            limit = target.within_seconds
            assert target.missed == sum(each > limit for each in seconds)
            assert target.met == sum(w.outcome == "scheduled" and w.wait_seconds <= limit for w in waits)


def test_the_hours_lost_to_the_leading_faults_match_the_truth(fleet_report, demo_truth):
    truth = Counter()
    for pod in demo_truth.pods.values():
        if pod.counts and in_week(fleet_report, pod.started_at):
            truth.update({cause: pod.gpus * spent / 3600 for cause, spent in pod.seconds_by_cause.items()})
    for job in demo_truth.jobs:
        if job.attempt > 1 and job.root_cause and job.admitted_at and in_week(fleet_report, job.submitted_at):
            truth[job.root_cause] += job.gpus * (job.admitted_at - job.submitted_at).total_seconds() / 3600
    del truth["waiting_for_node"]
    assert fleet_report.actions[0].failure_class == truth.most_common(1)[0][0] == "cloud_stockout"
    found = {loss.failure_class: loss.gpu_hours for loss in fleet_report.faults_by_class}
    for cause, hours in truth.most_common(5):
        assert found[cause] == approx(hours, rel=0.05), cause


def test_scale_ups_match_the_truth(fleet_report, demo_truth):
    attempts = [each for each in demo_truth.scale_ups if in_week(fleet_report, each.triggered_at)]
    total, outcomes = fleet_report.scale_ups.total, Counter(each.outcome for each in attempts)
    assert (total.attempts, total.succeeded, total.failed) == (
        len(attempts),
        outcomes["succeeded"],
        outcomes["failed"],
    )
    lost = [each for each in attempts if each.failure_class == "node_never_joined"]
    assert total.nodes_never_joined == sum(each.requested_nodes for each in lost) > 0
    failures = Counter(each.zone for each in attempts if each.outcome in ("failed", "partial"))
    worst = fleet_report.scale_ups.worst_zones[0]
    assert worst.failed + worst.partial == failures[worst.name] == max(failures.values())


def test_queues_match_the_truth(fleet_report, demo_truth):
    jobs = [job for job in demo_truth.jobs if in_week(fleet_report, job.submitted_at)]
    assert {(each.cluster, each.queue): each.attempts for each in fleet_report.batch.queues} == Counter(
        (job.cluster, f"{job.namespace}/{job.queue}") for job in jobs
    )
    assert jobs


def test_the_top_incident_is_the_stockout_with_its_chain_and_fix(fleet_report, demo_truth):
    top = fleet_report.incidents[0]
    truth = min(demo_truth.incidents, key=lambda each: abs(each.started_at - top.started_at))
    assert abs(truth.started_at - top.started_at) < timedelta(minutes=1)
    assert (top.cluster, top.root_cause, top.pods) == (truth.cluster, "cloud_stockout", len(truth.pod_uids))
    assert any("RESOURCE_POOL_EXHAUSTED" in link.message for link in top.chain)
    assert "zone" in top.fix
    for incident in fleet_report.incidents:
        if in_week(fleet_report, incident.started_at) and in_week(fleet_report, incident.ended_at):
            assert incident.gpu_hours == approx(incident.gpu_hours_in_all)


def test_the_figures_are_those_of_the_dashboards_views(fleet, fleet_report):
    [(waiting,)] = view(
        fleet, fleet_report, "SELECT sum(gpu_hours) FROM gpu_hours_by_hour WHERE {within}", "hour"
    )
    assert fleet_report.gpu_hours_waiting.total == approx(waiting)
    sql = "SELECT sum(unusable_gpu_hours), sum(broken_gpu_hours) FROM gpu_capacity_by_hour WHERE {within}"
    unusable = fleet_report.gpu_hours_unusable
    assert (unusable.gpu_hours, unusable.broken_gpu_hours) == approx(
        view(fleet, fleet_report, sql, "hour")[0]
    )
    sql = "SELECT cluster, p95_seconds FROM time_to_schedule_by_week WHERE {within}"
    groups = [each for each in fleet_report.time_to_schedule if each.cluster and each.work == "all"]
    assert {each.cluster: each.p95_seconds for each in groups} == dict(view(fleet, fleet_report, sql, "week"))


def test_the_figures_on_gpus_are_those_of_sql(fleet, fleet_report):
    def total(column, relation, time, condition="true"):
        sql = f"SELECT sum({column}) FROM {relation} WHERE {{within}} AND {condition}"
        return approx(view(fleet, fleet_report, sql, time)[0][0])

    assert fleet_report.gpu_use.total.idle_gpu_hours == total(
        "idle_gpu_hours", "gpu_capacity_by_hour", "hour"
    )
    for rows in (fleet_report.teams, fleet_report.clouds):
        assert sum(each.held_gpu_hours for each in rows) == total("gpu_hours", "gpu_hours_held_by_day", "day")
    assert sum(each.waiting_gpu_hours for each in fleet_report.clouds) == total(
        "gpu_hours", "gpu_hours_by_hour", "hour", "phase <> 'startup'"
    )
    assert sum(it.used_gpu_hours for it in fleet_report.quotas) == total(
        "used_gpu_hours", "gpu_quota_by_day", "day"
    )
    assert sum(each.idle_elsewhere_gpu_hours for each in fleet_report.gpu_demand) == total(
        "idle_elsewhere / 12", "gpu_demand", "sampled_at"
    )
    lost = dict(fleet.query((EXAMPLES / "hours_lost_to_faults.sql").read_text()).rows)
    assert fleet_report.gpu_hours_waiting.faults == approx(lost[fleet_report.started_at])


def test_each_clouds_scale_ups_and_gangs_match_the_truth(fleet_report, demo_truth):
    sizes = {each.instance_type: each.gpus for each in demo_truth.nodes}
    for provider in ("gke", "aks", "eks", "coreweave"):
        offers = [each for each in fleet_report.clouds if each.provider == provider]
        tries = [
            each
            for each in demo_truth.scale_ups
            if each.provider == provider
            and in_week(fleet_report, each.triggered_at)
            and sizes[each.instance_type]
        ]
        found = [each.scale_ups for each in offers if each.scale_ups]
        assert sum(each.count for each in found) == len(tries)
        assert sum(each.stockouts for each in found) == sum(
            it.failure_class == "cloud_stockout" for it in tries
        )
        pods = [
            demo_truth.pods[wait.pod_uids[-1]]
            for wait in demo_truth.waits
            if wait.provider == provider and wait.gpus and in_week(fleet_report, wait.started_at)
        ]
        gangs = {
            it.uid if it.workload_kind in ("ReplicaSet", "Deployment", "StatefulSet") else it.workload
            for it in pods
        }
        assert sum(each.gangs.waits for each in offers if each.gangs) == len(gangs) < len(pods)


def test_an_owner_is_the_same_in_every_table(fleet_report):
    by_owner = Counter()
    for action, row in zip(fleet_report.actions, by_urgency(fleet_report.faults_by_class), strict=True):
        assert action.owner == row.owner
        by_owner.update(action.gpu_hours_by_owner)
    assert by_owner == approx(fleet_report.fault_gpu_hours_by_owner)
    markdown = render(fleet_report, "md")
    rows = [line for line in markdown.splitlines() if re.match(r"\| (1\\. )?Cloud stockout", line)]
    assert ["Cloud provider" in row and "Platform team" not in row for row in rows] == [True, True]
    assert "≥ 0 s" not in markdown


def test_each_family_takes_its_own_price_and_the_rest_the_default(fleet_report):
    unusable = fleet_report.gpu_hours_unusable
    a100 = sum(pool.gpu_hours for pool in unusable.pools if pool.gpu_family == "A100")
    assert 0 < a100 < unusable.gpu_hours
    assert unusable.cost == approx(2 * a100 + 3 * (unusable.gpu_hours - a100), abs=0.1)


def test_one_cluster_is_its_share_of_the_fleet_and_unpriced_hours_are_said(fleet, fleet_report, no_chains):
    report = report_of(fleet, cluster="aks-ray", prices={"A100": 2})
    assert [each for each in report.time_to_schedule if each.cluster] == [
        each for each in fleet_report.time_to_schedule if each.cluster == "aks-ray"
    ]
    assert report.scale_ups.clusters == [
        each for each in fleet_report.scale_ups.clusters if each.cluster == "aks-ray"
    ]
    assert {each.cluster for each in report.incidents + report.basis.coverage} == {"aks-ray"}
    unusable = report.gpu_hours_unusable
    assert unusable.unpriced_gpu_hours == approx(unusable.gpu_hours - unusable.cost / 2, abs=0.05)
    assert "GPU-hours have no price" in render(report, "md")


def test_a_teams_scale_ups_are_those_made_for_its_pods(fleet, fleet_report, demo_truth, no_chains):
    report = report_of(fleet, team="speech")
    truth = [
        each
        for each in demo_truth.scale_ups
        if in_week(report, each.triggered_at)
        and any(demo_truth.pods[uid].team == "speech" for uid in each.pod_uids)
    ]
    assert report.scale_ups.total.attempts == len(truth) < fleet_report.scale_ups.total.attempts


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        ((60, False), (300, True), "rose from 1 min to at least 5 min"),
        ((300, False), (60, False), "fell from 5 min to 1 min"),
        ((300, False), (60, True), "went from 5 min to at least 1 min"),
        ((5, True), (5, True), "was again at least 5 s"),
    ],
)
def test_a_lower_bound_is_never_called_an_improvement(fleet_report, before, now, said):
    report = copy.deepcopy(fleet_report)
    for week, figures in zip(report.trend[-2:], (before, now), strict=True):
        waits = week.waits_of("gpu")
        waits.p95_seconds, is_unfinished = figures
        waits.shortest_unfinished_seconds = 1 if is_unfinished else None
    assert summary.sentences(report)[2].endswith(f"wait of GPU pods {said}.")


@pytest.fixture(scope="module")
def second_report(fleet):
    return report_of(fleet, "2026-W51", prices={"default": 3, "a100": 2})


@pytest.mark.parametrize("form", ["md", "html", "json"])
def test_the_same_store_and_week_give_the_same_bytes(fleet_report, second_report, form):
    assert render(second_report, form) == render(fleet_report, form)


def test_stockouts_on_compact_placement_are_told_apart(fleet, fleet_report):
    rows = fleet.query(
        "SELECT triggered_at, placement FROM scale_ups WHERE failure_class = 'cloud_stockout'"
    ).rows
    placements = [placement for at, placement in rows if in_week(fleet_report, at)]
    total, compact = fleet_report.scale_ups.total, sum(map(bool, placements))
    assert (total.stockouts, total.compact_placement_stockouts) == (len(placements), compact)
    assert f"{len(placements)} times, retries included. Of those, {compact or 'none'} hit" in render(
        fleet_report, "md"
    )
