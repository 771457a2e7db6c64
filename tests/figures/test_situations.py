"""Small situations whose figures can be worked out on paper, each in a cluster of its own."""

from datetime import UTC, datetime

import pytest

from tests.engine.stores import loaded
from tests.figures.querying import Store
from tests.figures.records import (
    GPU,
    at,
    condition,
    event,
    later,
    node,
    owned_by,
    pod,
    preempted,
    running,
    thing,
    turned_away,
    watched,
)

TEN_HOURS = 600
SUNDAY, MONDAY = datetime(2026, 1, 4, tzinfo=UTC), datetime(2026, 1, 5, tzinfo=UTC)


def queued(cluster):
    job = thing(cluster, "JobSet", "pretrain", suspended=True, pods=64, gpus=512, queue="research")
    message = f"couldn't assign flavors to pod set main: insufficient unused quota for {GPU} in flavor h100"
    refusal = condition("QuotaReserved", False, "Pending", 0, message)
    yield job
    yield thing(cluster, "LocalQueue", "research", cluster_queue="gpus")
    yield thing(
        cluster,
        "Workload",
        "jobset-pretrain",
        pods=64,
        gpus=512,
        queue="research",
        conditions=refusal,
        **owned_by(job),
    )


def teams(cluster):
    yield thing(cluster, "Namespace", "ml", namespace=None, labels="team=vision")
    yield thing(cluster, "Namespace", "bare", namespace=None, labels="")
    yield pod(cluster, "own-label", 1, labels="team=speech")
    yield pod(cluster, "namespace-label", 1)
    yield pod(cluster, "no-label", 1, namespace="bare")


def churning(cluster):
    """A stuck pod is replaced every two minutes for an hour, and another is stuck for two minutes only."""
    owner = thing(cluster, "ReplicaSet", "server-5d8f7")
    for minutes in range(0, 60, 2):
        replica = turned_away(pod(cluster, f"server-{minutes}", minutes, gpus=1, **owned_by(owner)))
        yield from (replica, later(replica, minutes + 2, deleted=True))
    brief = turned_away(pod(cluster, "brief", 300, gpus=1))
    yield from (brief, later(brief, 302, deleted=True))


def offline(cluster):
    """One node is busy, the pool's other is cordoned from the second hour on, and a pod waits."""
    idle, holder = node(cluster, "idle", "train"), pod(cluster, "holder", 1, gpus=8)
    yield from (node(cluster, "busy", "train"), idle, later(idle, 60, unschedulable=True))
    yield from (holder, running(holder, 1, "busy"), turned_away(pod(cluster, "waiter", 70, gpus=8)))


def gang(cluster):
    """Eight pods are preempted together, and two hours later their replacements are."""
    job = thing(cluster, "Job", "train", pods=8, gpus=8, suspended=False)
    yield job
    for start in (1, 121):
        for index in range(8):
            member = pod(cluster, f"train-{start}-{index}", start, gpus=1, **owned_by(job))
            bound = running(member, start + index, "host")
            yield from (member, bound, *preempted(bound, start + 30 + index / 4))


def reclaimed(cluster):
    """A spot node shuts down under a Job's pod, and the Job has no retries left."""
    job = thing(cluster, "Job", "fragile", pods=1, gpus=8, suspended=False)
    member = pod(cluster, "fragile-0", 1, gpus=8, **owned_by(job))
    bound = running(member, 1, "cheap")
    shutdown = "Pod was terminated in response to imminent node shutdown."
    yield from (node(cluster, "cheap", "spot", ",cloud.google.com/gke-spot=true"), job, member, bound)
    yield later(bound, 30, phase="Failed", reason="Terminated", message=shutdown, finished_at=at(30))
    limit = "Job has reached the specified backoff limit"
    yield later(job, 31, conditions=condition("Failed", True, "BackoffLimitExceeded", 31, limit))


def unseen(cluster):
    yield thing(cluster, "Job", "old", created=-3000, pods=1, gpus=8, suspended=False)


def kueue_preemption(cluster):
    workloads = []
    for name, team in (("sweep", "vision"), ("urgent", "speech")):
        job = thing(
            cluster, "Job", name, labels=f"team={team}", suspended=True, pods=1, gpus=8, queue="shared"
        )
        workloads.append(
            thing(cluster, "Workload", f"job-{name}", pods=1, gpus=8, queue="shared", **owned_by(job))
        )
        yield from (job, workloads[-1])
    victim, preemptor = workloads
    admitted = "\n".join(condition(kind, True, kind, 1) for kind in ("Admitted", "QuotaReserved"))
    why = f"Preempted to accommodate a workload (UID: {preemptor.uid}) due to prioritization"
    victim = later(victim, 1, conditions=admitted)
    yield victim
    yield later(victim, 30, conditions=f"{admitted}\n{condition('Evicted', True, 'Preempted', 30, why)}")
    yield event(victim, "Workload", 30, "Preempted", why)


@pytest.fixture(scope="module")
def situations():
    stream = []
    for situation in (queued, teams, churning, offline, gang, reclaimed, unseen, kueue_preemption):
        stream += [*situation(situation.__name__), *watched(situation.__name__, TEN_HOURS)]
    with loaded(stream) as analyzer:
        # Days and weeks must not follow the reader's zone, even one that is not a whole hour off.
        analyzer.connection.execute("SET TimeZone = 'Asia/Kolkata'")
        yield Store(analyzer.connection)


def test_a_512_gpu_job_queued_for_ten_hours_costs_5120_gpu_hours(situations):
    segments = situations.rows("SELECT pod_uid, phase, gpu_hours FROM wait_segments WHERE cluster = 'queued'")
    assert segments == [(None, "queue", 5120)]
    [job] = situations.rows("FROM workload_waits WHERE cluster = 'queued'")
    assert (job.outcome, job.cluster_queue, job.queue_seconds) == ("queued", "gpus", 36_000)
    assert situations.rows("FROM incidents WHERE cluster = 'queued'") == []


def test_gpu_hours_belong_to_the_time_in_which_they_passed(situations):
    hours = situations.rows(
        "SELECT hour, gpu_hours FROM gpu_hours_by_hour WHERE cluster = 'queued' ORDER BY 1"
    )
    assert hours == [(at(60 * hour - 30), 256 if hour in (0, 10) else 512) for hour in range(11)]
    trend = "SELECT {0}, failures, gpu_hours FROM failures_by_{0} WHERE cluster = 'queued' ORDER BY 1"
    assert situations.rows(trend.format("day")) == [(SUNDAY, 1, 3.5 * 512), (MONDAY, 0, 6.5 * 512)]
    last_monday = datetime(2025, 12, 29, tzinfo=UTC)
    assert situations.rows(trend.format("week")) == [(last_monday, 1, 3.5 * 512), (MONDAY, 0, 6.5 * 512)]


def test_a_team_is_the_pods_label_else_the_namespaces_else_its_name(situations):
    found = dict(situations.rows("SELECT pod, team FROM time_to_schedule WHERE cluster = 'teams'"))
    assert found == {"own-label": "speech", "namespace-label": "vision", "no-label": "bare"}


def test_replacing_a_stuck_pod_quickly_does_not_hide_the_incident(situations):
    found = situations.rows("""
        SELECT root_cause, pods, waits, started_at, ended_at, gpu_hours_waiting
        FROM incidents WHERE cluster = 'churning'
    """)
    assert found == [("insufficient_gpu", 30, 1, at(0), at(60), 1)]
    assert situations.rows("SELECT incident_id FROM failures WHERE name = 'brief'") == [(None,)]


def test_a_pool_with_enough_gpus_offline_is_not_full(situations):
    states = situations.rows(
        "SELECT DISTINCT state FROM gpu_capacity WHERE cluster = 'offline' AND pending > 0"
    )
    assert states == [("unavailable",)]
    [hours] = situations.rows("""
        SELECT sum(installed_gpu_hours), sum(offline_gpu_hours), sum(broken_gpu_hours),
               sum(requested_gpu_hours + idle_gpu_hours + unusable_gpu_hours)
        FROM gpu_capacity_by_hour WHERE cluster = 'offline'
    """)
    assert hours == pytest.approx((16 * 10, 8 * 9, 0, 16 * 10))


def test_a_gang_is_interrupted_once_however_many_pods_it_loses(situations):
    found = situations.rows(
        "SELECT interrupted_at, interruption, pods FROM batch_interruptions WHERE cluster = 'gang' ORDER BY 1"
    )
    assert found == [(at(31), "preemption", 8), (at(151), "preemption", 8)]


def test_a_job_that_spot_reclaim_failed_is_not_blamed_and_makes_no_second_incident(situations):
    failures = situations.rows(
        "SELECT kind, failure_class FROM failures WHERE cluster = 'reclaimed' ORDER BY 1"
    )
    assert failures == [("Job", "spot_preemption"), ("Pod", "spot_preemption")]
    interruptions = situations.rows(
        "SELECT interruption FROM batch_interruptions WHERE cluster = 'reclaimed'"
    )
    assert interruptions == [("spot_reclaim",)]
    assert situations.rows("SELECT subject, pods FROM incidents WHERE cluster = 'reclaimed'") == [("spot", 1)]


def test_a_gang_is_scheduled_with_its_last_pod_and_not_with_a_replacement(situations):
    assert situations.value("SELECT scheduled_at FROM workload_waits WHERE cluster = 'gang'") == at(8)


def test_a_job_whose_pods_were_never_seen_has_no_provisioning_time(situations):
    assert (
        situations.value("SELECT provisioning_seconds FROM workload_waits WHERE cluster = 'unseen'") is None
    )


def test_a_preempting_workload_is_traced_to_its_team(situations):
    rows = [row for row in situations.example("who_preempts_whom") if row.cluster == "kueue_preemption"]
    assert [(row.preemptor, row.victim, row.preemptions) for row in rows] == [("speech", "vision", 1)]
