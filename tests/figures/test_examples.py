"""Each query in sql/examples, against the truth of the demo fleet."""

from collections import Counter

import pytest

from tests.figures.querying import grouped, percentile, seconds
from tests.fleets import DEMO_END

NODE_FAULTS = ("node_never_ready", "gpu_device_plugin_missing", "gpu_hardware_fault", "node_lost")


def test_stuck_now(demo):
    waiting = [pod for pod in demo.truth.pods.values() if pod.outcome == "pending"]
    wanted = {
        key: (len(pods), sum(pod.gpus for pod in pods))
        for key, pods in grouped(waiting, lambda pod: (pod.cluster, pod.workload, pod.root_cause)).items()
    }
    for job in demo.truth.jobs:
        if not job.admitted_at and not job.deleted_at:
            wanted[job.cluster, job.name, job.root_cause] = (0, job.gpus)
    got = {
        (row.cluster, row.workload, row.root_cause): (row.pods, row.gpus) for row in demo.example("stuck_now")
    }
    assert len(wanted) >= 6
    assert {key: got.pop(key, None) for key in wanted} == wanted
    failing = {pod.workload for pod in demo.truth.pods.values() if pod.failure and not pod.deleted_at}
    assert {workload for _, workload, _ in got} <= failing


def test_incident_impact(demo):
    truths = grouped(demo.truth.incidents, lambda incident: (incident.cluster, incident.root_cause))
    worst = demo.example("incident_impact")[:10]
    assert len(worst) == 10
    for row in worst:
        true = min(
            truths[row.cluster, row.root_cause], key=lambda true: abs(true.started_at - row.started_at)
        )
        pods = [demo.truth.pods[uid] for uid in true.pod_uids]
        assert (row.pods, row.teams) == (len(pods), len(true.teams))
        assert row.waits == len({pod.wait_id for pod in pods})
        gpu_hours = sum(pod.gpus * pod.seconds_by_cause[row.root_cause] for pod in pods) / 3600
        assert row.gpu_hours_waiting == pytest.approx(gpu_hours, rel=0.02)


@pytest.mark.parametrize("key", ["provider", "priority", "team"])
def test_p95(demo, key):
    groups = grouped(demo.truth.waits, lambda wait: getattr(wait, key))
    rows = demo.example(f"p95_by_{key}")
    assert {row[0]: (row.waits, row.lower_bound) for row in rows} == {
        name: (len(waits), any(wait.outcome != "scheduled" for wait in waits))
        for name, waits in groups.items()
    }
    wanted = {name: percentile([wait.wait_seconds for wait in waits], 0.95) for name, waits in groups.items()}
    assert {row[0]: row.p95_seconds for row in rows} == pytest.approx(wanted, abs=1)


def test_target_attainment(demo):
    def verdict(wait):
        return "missed" if wait.wait_seconds > 600 else "met" if wait.outcome == "scheduled" else "undecided"

    rows = demo.example("target_attainment")
    got = Counter({(row.provider, name): getattr(row, name) for row in rows for name in row._fields[1:4]})
    assert got == Counter((wait.provider, verdict(wait)) for wait in demo.truth.waits)


def test_trigger_to_usable_node(demo):
    successes = [row for row in demo.truth.scale_ups if row.outcome == "succeeded"]
    wanted = grouped(successes, lambda row: (row.provider, row.instance_type))
    got = {
        (row.provider, row.instance_type): row
        for row in demo.example("trigger_to_usable_node")
        if row.succeeded
    }
    assert set(got) == set(wanted)
    for key, row in got.items():
        times = [seconds(true.triggered_at, true.ended_at) for true in wanted[key]]
        assert row.succeeded == len(times)
        assert (row.p50_seconds, row.p95_seconds) == pytest.approx(
            (percentile(times, 0.5), percentile(times, 0.95)), abs=2
        )


def test_stockouts_by_zone(demo):
    stockouts = [row for row in demo.truth.scale_ups if row.failure_class == "cloud_stockout"]
    rows = demo.example("stockouts_by_zone")
    assert sum(row.stockouts for row in rows) == len(stockouts)
    assert (
        sum(row.on_compact_placement for row in rows) == sum(row.compact_placement for row in stockouts) > 0
    )
    # A group that never had a node may not show its zone or its machines. What is shown must be right.
    left = Counter((row.provider, row.zone, row.instance_type) for row in stockouts)
    for row in sorted(rows, key=lambda row: None in row[:3]):
        [key] = [
            key for key in +left if all(part in (None, true) for part, true in zip(row, key, strict=False))
        ]
        left[key] -= row.stockouts
    assert set(left.values()) == {0}
    assert sum(row.stockouts for row in rows if row.zone and row.instance_type) > 0.8 * len(stockouts)


def test_failures_by_node_image(demo):
    groups = grouped(demo.truth.nodes, lambda node: (node.provider, node.node_image))
    assert {row[:2]: (row.nodes, row.failed) for row in demo.example("failures_by_node_image")} == {
        key: (len(nodes), sum(node.failure in NODE_FAULTS for node in nodes)) for key, nodes in groups.items()
    }


def test_unusable_gpus(demo):
    pools = grouped(demo.truth.nodes, lambda node: (node.cluster, node.node_pool))
    rows = grouped(demo.example("unusable_gpus"), lambda row: (row.cluster, row.node_pool))
    broken = {key for key, nodes in pools.items() if {node.failure for node in nodes} & set(NODE_FAULTS[:3])}
    assert {key for key, own in rows.items() if any(row.broken for row in own)} <= broken
    without_gpus = [key for key in broken if pools[key][0].story == "ready_without_gpus"]
    assert without_gpus
    for key in without_gpus:
        nodes, [row] = pools[key], rows[key]
        paid_for = sum(node.gpus * seconds(node.registered_at, node.removed_at or DEMO_END) for node in nodes)
        unusable = sum(
            node.gpus * seconds(node.registered_at, node.gpus_ready_at or node.removed_at or DEMO_END)
            for node in nodes
        )
        one_sample_each = sum(node.gpus for node in nodes) / 12
        assert row.paid_for == pytest.approx(paid_for / 3600, abs=one_sample_each)
        assert row.broken + row.offline == pytest.approx(unusable / 3600, abs=one_sample_each)
        assert row.broken > 0


def test_unmet_demand(demo):
    hours, now = Counter(), Counter()
    for pod in demo.truth.pods.values():
        if pod.counts:
            hours[pod.provider] += (
                pod.gpus * (seconds(pod.created_at, pod.started_at) + pod.wait_seconds) / 3600
            )
            now[pod.provider] += pod.gpus * (pod.outcome == "pending")
    for job in demo.truth.jobs:
        hours[job.provider] += job.gpus * job.queue_seconds / 3600
        now[job.provider] += job.gpus * (not job.admitted_at and not job.deleted_at)
    for job in (each for each in demo.truth.failures if each.gpus):
        hours[job.provider] += job.gpus * seconds(job.started_at, job.ended_at) / 3600
    providers = grouped(demo.example("unmet_demand"), lambda row: row.provider)
    assert {name: sum(row.gpus_waiting_now for row in rows) for name, rows in providers.items()} == now
    got = {name: sum(row.gpu_hours for row in rows) for name, rows in providers.items()}
    assert got == pytest.approx(dict(hours), rel=0.001)
    assert providers["gke"][0].gpu_family == "A100"


def test_waits_by_cluster_queue(demo):
    queues = grouped(demo.truth.jobs, lambda job: (job.cluster, job.cluster_queue))
    rows = {(row.cluster, row.cluster_queue): row for row in demo.example("waits_by_cluster_queue")}
    assert set(rows) == set(queues)
    for key, jobs in queues.items():
        times = [
            seconds(job.submitted_at, job.quota_reserved_at or job.deleted_at or DEMO_END) for job in jobs
        ]
        assert rows[key].attempts == len(jobs)
        assert rows[key].queued_now == sum(not job.quota_reserved_at and not job.deleted_at for job in jobs)
        assert rows[key].p95_queue_seconds == pytest.approx(percentile(times, 0.95), abs=1)


def test_who_preempts_whom(demo):
    wanted = Counter((row.cluster, row.preemptor_team, row.victim_team) for row in demo.truth.preemptions)
    assert wanted
    assert {row[:3]: row.preemptions for row in demo.example("who_preempts_whom")} == wanted


def test_slowest_image_pulls(demo):
    pulls = grouped((pull for pull in demo.truth.image_pulls if pull.seconds), lambda pull: pull.image)
    slowest = {image: max(pull.seconds for pull in own) for image, own in pulls.items()}
    rows = demo.example("slowest_image_pulls")
    assert [row.image for row in rows] == sorted(slowest, key=slowest.get, reverse=True)[:10]
    for row in rows:
        assert (row.pulls, row.max_seconds) == pytest.approx(
            (len(pulls[row.image]), slowest[row.image]), abs=0.01
        )


def test_cloud_ticket(demo):
    rows = demo.example("cloud_ticket")
    machines = [
        n for n in demo.truth.nodes if n.failure in ("gpu_hardware_fault", "node_lost", "node_shutdown")
    ]
    failed = [row for row in demo.truth.scale_ups if row.failure_class]
    assert Counter((row.cluster, row.failure_class) for row in rows) == Counter(
        [(node.cluster, node.failure) for node in machines]
        + [(row.cluster, row.failure_class) for row in failed]
    )
    named = {(row.failure_class, machine) for row in rows for machine in row.provider_ids}
    broke = [node for node in demo.truth.nodes if node in machines or node.failure == "node_never_ready"]
    assert {(node.failure, node.provider_id) for node in broke if node.provider_id} <= named
    assert all(row.message for row in rows if row.failure_class in ("cloud_stockout", "cloud_quota_exceeded"))
