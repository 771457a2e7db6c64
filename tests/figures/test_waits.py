"""Waits, their segments and their trends, against the simulator's truth."""

from collections import Counter
from datetime import UTC, timedelta
from itertools import pairwise

import pytest

from tests.figures.querying import grouped, percentile, seconds

JOB_COLUMNS = (
    *("namespace", "team", "queue", "cluster_queue", "flavor", "pods", "gpus", "submitted_at"),
    *("quota_reserved_at", "admitted_at", "scheduled_at", "ready_at", "evicted_at", "eviction_reason"),
)


def day_of(moment):
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def week_of(moment):
    return day_of(moment) - timedelta(days=day_of(moment).weekday())


def test_waits_are_the_true_ones(store):
    got = {row.wait_id: row for row in store.rows("FROM time_to_schedule")}
    assert set(got) == {wait.wait_id for wait in store.truth.waits}
    for wait in store.truth.waits:
        row = got[wait.wait_id]
        assert (row.outcome, row.attempts, row.team) == (wait.outcome, len(wait.pod_uids), wait.team), wait
        # The lifting of a gate is seen to a fraction of a second, and the truth has whole ones.
        assert row.started_at.replace(microsecond=0) == wait.started_at
        assert row.wait_seconds == pytest.approx(wait.wait_seconds, abs=1)


def test_waits_have_their_true_causes(store):
    got = dict(store.rows("SELECT wait_id, root_cause FROM time_to_schedule"))
    compared = {(wait.story, got[wait.wait_id], wait.root_cause) for wait in store.truth.waits}
    assert any(true for *_, true in compared)
    assert {(story, found, true) for story, found, true in compared if found != true} == set()


def test_segments_add_up_to_each_pods_wait(store):
    pods = store.rows("""
        SELECT pod, wait_seconds, startup_seconds,
               coalesce(sum(seconds) FILTER (phase IN ('scheduling', 'provisioning')), 0) AS before_binding,
               coalesce(sum(seconds) FILTER (phase = 'startup'), 0) AS after_binding
        FROM pod_waits LEFT JOIN wait_segments USING (pod_uid) WHERE excluded_reason IS NULL GROUP BY ALL
    """)
    assert any(pod.before_binding for pod in pods)
    assert [pod for pod in pods if abs(pod.before_binding - pod.wait_seconds) > 1e-3] == []
    ready = [pod for pod in pods if pod.startup_seconds is not None]
    assert any(pod.after_binding for pod in ready)
    assert [pod for pod in ready if abs(pod.after_binding - pod.startup_seconds) > 1e-3] == []


def test_a_pods_segments_meet_without_gap_or_overlap(store):
    segments = store.rows("FROM wait_segments WHERE pod_uid IS NOT NULL ORDER BY started_at")
    pairs = [pair for own in grouped(segments, lambda row: row.pod_uid).values() for pair in pairwise(own)]
    assert pairs
    assert [(first, second) for first, second in pairs if first.ended_at != second.started_at] == []


def test_a_queued_job_and_its_own_pods_never_wait_at_once(store):
    pairs = store.rows("""
        SELECT job.workload, epoch(least(coalesce(job.ended_at, clock), coalesce(pod.ended_at, clock)))
                             - epoch(greatest(job.started_at, pod.started_at)) AS overlap
        FROM wait_segments job JOIN wait_segments pod USING (cluster, workload_uid)
        JOIN clusters USING (cluster)
        WHERE job.pod_uid IS NULL AND pod.pod_uid IS NOT NULL
    """)
    assert pairs
    # A requeue has whole seconds, and the deletion of the pods that follows it has fractions.
    assert [pair for pair in pairs if pair.overlap >= 1] == []


def test_queued_and_refused_jobs_cost_their_gpus_for_as_long_as_they_wait(store):
    got = dict(
        store.rows(
            "SELECT workload_uid, sum(gpus * seconds) FROM wait_segments WHERE pod_uid IS NULL GROUP BY 1"
        )
    )
    for uid, attempts in grouped(store.truth.jobs, lambda job: job.uid).items():
        wanted = sum(job.gpus * job.queue_seconds for job in attempts)
        assert got.pop(uid, 0) == pytest.approx(wanted, abs=attempts[0].gpus), attempts
    refused = {
        it.uid: it.gpus * seconds(it.started_at, it.ended_at) for it in store.truth.failures if it.gpus
    }
    assert refused
    assert got == pytest.approx(refused, abs=8)


def test_every_view_of_gpu_hours_has_the_same_total(store):
    def totals(table):
        sql = f"SELECT failure_class, sum(gpu_hours) AS total FROM {table} GROUP BY 1 HAVING total > 0"
        return dict(store.rows(sql))

    wanted = totals("wait_segments")
    assert totals("gpu_hours_by_hour") == pytest.approx(wanted)
    del wanted[None], wanted["waiting_for_node"]
    assert totals("failures_by_day") == pytest.approx(wanted)
    assert totals("failures_by_week") == pytest.approx(wanted)
    in_incidents = store.rows("SELECT root_cause, sum(gpu_hours_waiting) FROM incidents GROUP BY 1")
    assert [cause for cause, total in in_incidents if total > wanted.get(cause, 0) + 1e-6] == []


def test_admission_attempts_are_the_true_ones(store):
    got = {
        (row.workload_uid, row.attempt): row for row in store.rows("FROM workload_waits WHERE queue NOTNULL")
    }
    assert set(got) == {(job.uid, job.attempt) for job in store.truth.jobs}
    for job in store.truth.jobs:
        row = got[job.uid, job.attempt]
        assert {name: getattr(row, name) for name in JOB_COLUMNS} == {
            name: getattr(job, name) for name in JOB_COLUMNS
        }
        assert (row.outcome == "evicted") == (job.evicted_at is not None)
        if job.ready_at:
            phases = row.queue_seconds + row.provisioning_seconds + row.startup_seconds
            assert phases == seconds(job.submitted_at, job.ready_at)


@pytest.mark.parametrize(
    ("story", "cause"),
    [
        ("namespace_quota", "namespace_quota_exceeded"),
        ("queue_can_never_admit", "queue_misconfigured"),
        ("evicted_and_requeued", "insufficient_gpu"),
        ("pods_never_all_ready", "pods_ready_timeout"),
    ],
)
def test_a_jobs_first_attempt_names_what_held_it_up(stories, story, cause):
    uids = {row.uid for row in (*stories.truth.jobs, *stories.truth.failures) if row.story == story}
    rows = stories.rows("FROM workload_waits WHERE attempt = 1")
    assert {row.root_cause for row in rows if row.workload_uid in uids} == {cause}


@pytest.mark.parametrize(("period", "start_of"), [("day", day_of), ("week", week_of)])
@pytest.mark.parametrize(("prefix", "key"), [("", "cluster"), ("provider_", "provider")])
def test_trends_of_time_to_schedule(demo, period, start_of, prefix, key):
    rows = demo.rows(f"FROM {prefix}time_to_schedule_by_{period}")
    wanted = grouped(demo.truth.waits, lambda wait: (getattr(wait, key), start_of(wait.started_at)))
    assert len(rows) == len(wanted)
    for row in rows:
        waits = wanted[getattr(row, key), getattr(row, period)]
        outcomes = Counter(wait.outcome for wait in waits)
        assert (row.waits, row.pending, row.abandoned) == (
            len(waits),
            outcomes["pending"],
            outcomes["abandoned"],
        )
        assert row.lower_bound == (outcomes["scheduled"] < len(waits))
        percentiles = [
            percentile([wait.wait_seconds for wait in waits], share) for share in (0.5, 0.95, 0.99)
        ]
        assert [row.p50_seconds, row.p95_seconds, row.p99_seconds] == pytest.approx(percentiles, abs=1)


def test_the_trend_of_failures_has_each_episode_in_the_week_that_it_began(demo):
    episodes = demo.rows("FROM failures WHERE excluded_reason IS NULL")
    wanted = grouped(episodes, lambda row: (row.cluster, week_of(row.first_seen), row.failure_class))
    got = demo.rows("FROM failures_by_week WHERE failures > 0")
    assert {(row.cluster, row.week, row.failure_class): (row.failures, row.pods) for row in got} == {
        key: (len(rows), len({row.uid for row in rows if row.kind == "Pod"})) for key, rows in wanted.items()
    }
