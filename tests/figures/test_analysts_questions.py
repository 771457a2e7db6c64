"""The example queries on chips, teams, quotas and drains, against the demo's truth or a few records."""

from collections import Counter
from datetime import timedelta

import msgspec
import pytest

from testbed.tables import rows
from tests.engine.stores import SETTINGS, loaded
from tests.figures.querying import Store, grouped, percentile, seconds
from tests.figures.records import START, at, event, later, node, pod, running, thing, watched
from tests.fleets import DEMO_END
from whypending.model.settings.analysis import AnalysisSettings


def held_hours(pods):
    return (
        sum(p.gpus * seconds(p.scheduled_at, p.ended_at or DEMO_END) for p in pods if p.scheduled_at) / 3600
    )


def test_monthly_gpu_p95_by_cloud(demo):
    found = grouped(demo.example("monthly_gpu_p95_by_cloud"), lambda row: (row.month, row.provider))
    true = grouped((w for w in demo.truth.waits if w.gpus), lambda w: (f"{w.started_at:%Y-%m}", w.provider))
    assert {key: sum(row.waits for row in own) for key, own in found.items()} == {
        key: len(own) for key, own in true.items()
    }
    [row] = [row for row in found["2026-11", "coreweave"] if row.gpu_family == "GH200"]
    of_gh200 = [wait.wait_seconds for wait in true["2026-11", "coreweave"] if wait.gpus == 1]
    assert row.p95_seconds == pytest.approx(percentile(of_gh200, 0.95), abs=1)


def test_held_hours_by_team_and_idle_hours_by_pool(demo):
    pods = [pod for pod in demo.truth.pods.values() if pod.counts and pod.gpus]
    found = grouped(demo.example("gpu_hours_held_by_team"), lambda row: row.team)
    assert {team: sum(row.gpu_hours for row in own) for team, own in found.items()} == pytest.approx(
        {team: held_hours(own) for team, own in grouped(pods, lambda pod: pod.team).items()}, rel=0.002
    )
    idlest = demo.example("idle_hours_by_pool")[0]
    nodes = [each for each in demo.truth.nodes if (each.cluster, each.node_pool) == idlest[:2]]
    on_them = [pod for pod in pods if pod.node in {each.name for each in nodes}]
    start = min(pod.created_at for pod in demo.truth.pods.values())
    installed = sum(each.gpus * seconds(max(each.registered_at, start), DEMO_END) for each in nodes) / 3600
    assert idlest.idle == pytest.approx(installed - held_hours(on_them), rel=0.01)


def test_idle_while_work_waited(demo):
    found = demo.example("idle_while_work_waited")
    waited = sum(row.gpu_hours for row in demo.example("unmet_demand"))
    assert sum(row.waited for row in found) == pytest.approx(waited, rel=0.02)
    elsewhere = {row.gpu_family for row in found if row.idle_in_another}
    # The others run on one cloud each.
    assert elsewhere == {"A100", "H100"}


def test_teams_hit_by_incident(demo):
    worst = demo.example("incident_impact")[0]
    true = min(demo.truth.incidents, key=lambda each: abs(each.started_at - worst.started_at))
    found = {
        row.team: row.pods for row in demo.example("teams_hit_by_incident") if row[0] == worst.incident_id
    }
    assert found == Counter(demo.truth.pods[uid].team for uid in true.pod_uids)


def test_attainment_by_workload(demo):
    found = demo.example("attainment_by_workload")
    assert sum(row.missed for row in found) == sum(wait.wait_seconds > 600 for wait in demo.truth.waits)
    uids = [row.workload_uid for row in found if row.workload_kind == "Deployment"]
    assert None not in uids
    assert len(set(uids)) == len(uids) > 20


def test_a_retried_stockout_counts_once(demo):
    tries = [row for row in demo.truth.scale_ups if row.failure_class == "cloud_stockout"]
    outages = {(row.provider, row.node_group, row.pod_uids[0]) for row in tries if not row.claim}
    found = demo.example("stockouts_by_chip_and_region")
    assert sum(row.tries for row in found) == len(tries)
    assert sum(row.stockouts for row in found if row.provider != "eks") == len(outages) < len(tries) / 2
    regions = {"gke": "us-central1", "aks": "eastus2", "eks": "us-east-1", "coreweave": "US-EAST-04"}
    assert {row[:2] for row in found} <= set(regions.items())


def test_a_scale_up_has_its_gpus_and_its_incident(demo):
    sizes = {each.instance_type: each.gpus for each in demo.truth.nodes}
    true = sum(row.requested_nodes * sizes[row.instance_type] for row in demo.truth.scale_ups)
    [found] = demo.rows("SELECT sum(gpus) AS gpus FROM scale_ups")
    assert found.gpus == pytest.approx(true, rel=0.02)
    assert demo.rows("""
        SELECT DISTINCT s.incident_id = w.incident_id FROM scale_ups s
        JOIN scale_up_pods USING (scale_up_id) JOIN pod_waits w USING (pod_uid)
        WHERE failure_class = 'cloud_stockout' AND root_cause = failure_class AND w.wait_seconds > 600
    """) == [(True,)]


def test_quota_used_and_granted(demo):
    jobs = grouped((job for job in demo.truth.jobs if job.quota_reserved_at), lambda job: job.cluster_queue)
    found = {
        row.name: row.used for row in demo.example("quota_used_and_granted") if row.kind == "ClusterQueue"
    }
    pods = grouped(demo.truth.pods.values(), lambda pod: (pod.cluster, pod.workload))

    def reserved(job):
        ends = [pod.ended_at or DEMO_END for pod in pods.get((job.cluster, job.name), ())]
        return job.gpus * seconds(job.quota_reserved_at, job.evicted_at or max(ends, default=DEMO_END)) / 3600

    assert {name: found[name] for name in jobs} == pytest.approx(
        {name: sum(map(reserved, own)) for name, own in jobs.items()}, rel=0.05
    )


def test_a_job_starts_with_its_last_pod(demo):
    found = {row.workload_uid: row for row in demo.rows("FROM time_to_start WHERE queue IS NOT NULL")}
    jobs = grouped(demo.truth.jobs, lambda job: job.uid)
    assert set(found) == set(jobs)
    for uid, attempts in jobs.items():
        ready = min((each.ready_at for each in attempts if each.ready_at), default=None)
        assert (found[uid].outcome == "started") == bool(ready)
        if ready:
            assert found[uid].wait_seconds == pytest.approx(seconds(attempts[0].submitted_at, ready), abs=1)


def drained(name, reason, message, **fields):
    first = msgspec.structs.replace(node("c", name, name.partition("-")[0]), node_image="cos", **fields)
    said = [event(first, "Node", 50, reason, message)] if reason else []
    return [first, *said, later(first, 55, deleted=True)]


@pytest.fixture(scope="module")
def small():
    mine = pod("c", "mine", 0, 2, labels="app=x,cost-center=ads,user=kim")
    plain = pod("c", "plain", 0, 4)
    newer = msgspec.structs.replace(node("c", "old-new", "old"), created_at=at(45), seen_at=at(45))
    records = [
        *watched("c", 120),
        thing("c", "Namespace", "ml", -60, None, labels="cost-center=research"),
        thing(
            "c", "ResourceQuota", "gpus", -60, details="hard.requests.cpu=90,hard.requests.nvidia.com/gpu=10"
        ),
        *(
            mine,
            placed := running(mine, 1, "n"),
            later(placed, 60, deleted=True),
            plain,
            running(plain, 2, "n"),
        ),
        *drained("empty", "ScaleDown", "marked the node as toBeDeleted/unschedulable"),
        *drained("thin", "DisruptionTerminating", "Disrupting Node: Underutilized"),
        *drained("drifted", "DisruptionTerminating", "Disrupting Node: Drifted"),
        *drained("moved", "RedeployScheduled", "Redeploy Scheduled"),
        *drained("by-hand", "Drain", "Draining node"),
        *drained("old-one", None, None, kubelet_version="v1.33.1"),
        msgspec.structs.replace(newer, node_image="cos", kubelet_version="v1.34.0"),
    ]
    settings = msgspec.structs.replace(
        SETTINGS, analysis=AnalysisSettings(keep_labels=("user", "cost-center"))
    )
    with loaded(records, settings) as analyzer:
        yield analyzer


def test_a_scale_down_is_told_from_an_upgrade(small):
    found = Store(small.connection, None).example("scale_downs_and_upgrades")
    assert {row.drain_reason: row.nodes for row in found} == {
        "scale_down": 2,
        "upgrade": 2,
        "maintenance": 1,
        None: 1,
    }


def test_waits_by_label(small):
    found = Store(small.connection, None).example("waits_by_label")
    assert [row[:3] for row in found] == [("research", 1, 120), ("ads", 1, 60)]
    assert rows(small, "SELECT labels FROM gpu_holds WHERE pod = 'mine'") == [
        ({"cost-center": "ads", "user": "kim"},)
    ]


def test_a_resource_quota_is_used_by_the_pods_of_its_namespace(small):
    [row] = Store(small.connection, None).example("quota_used_and_granted")
    assert (row.granted, row.used) == (10 * 2, 2 * 1 + 4 * 2)


def test_tries_close_together_are_one_request(small):
    tries = [("a", 0, "failed"), ("a", 30, "failed"), ("a", 60, "succeeded"), ("a", 70, "succeeded")]
    tries += [("b", 0, "failed"), ("b", 45, "succeeded"), ("c", 0, "in_progress")]
    small.connection.begin()
    for group, minutes, outcome in tries:
        cause = "cloud_stockout" if outcome == "failed" else None
        small.connection.execute(
            "INSERT INTO hot.scale_ups (cluster, scale_up_id, node_group, triggered_at, ended_at, outcome, "
            "failure_class) VALUES ('c', uuid(), $1, $2, $3, $4, $5)",
            [group, at(minutes), at(minutes + 2), outcome, cause],
        )
    columns = "node_group, requested_at, scale_ups, worked, stockouts, seconds_to_usable"
    found = rows(small, f"SELECT {columns} FROM node_requests ORDER BY 1, 2")
    small.connection.rollback()
    assert found == [
        ("a", START, 3, False, 2, 62 * 60),
        ("a", START + timedelta(minutes=70), 1, True, 0, 120),
        ("b", START, 1, False, 1, None),
        ("b", START + timedelta(minutes=45), 1, True, 0, 120),
        ("c", START, 1, None, 0, None),
    ]
