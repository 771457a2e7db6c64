"""An outage makes the figures worse, never better, and pods that do not count leave them alone."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from testbed.tables import contents, differences
from tests.engine.stores import loaded, simulated
from tests.figures import records
from tests.figures.querying import Store, grouped
from whypending.simulate import UNREPAIRED, Episode, Fleet, clusters

HOUR = timedelta(hours=1)
GKE, AKS, EKS, COREWEAVE = (cluster.name for cluster in clusters(4))
HEALTHY = Fleet(seed=11, start=records.START, duration=7 * HOUR, pods_per_hour=25, fault_rate=0)
# Each is shorter than every outage that ends: a pod that is placed within its target has met it.
TARGETS = (0, 5, 60, 300, 600, 1800, 3600)
FIGURES = (
    *(
        "time_to_schedule",
        "wait_segments",
        "workload_waits",
        "incidents",
        "gpu_capacity",
        "gpu_hours_by_hour",
    ),
    *("time_to_schedule_by_day", "provider_time_to_schedule_by_week", "failures_by_day", "failures_by_week"),
    *("gpu_capacity_by_hour", "batch_interruptions", "batch_pods_without_requests"),
)


def with_outages():
    """The recreated gang alone in its cluster, and elsewhere outages that end, last, or have barely begun."""
    draw = random.Random(3)
    episodes = [Episode("gang_recreated", GKE, HOUR, 4 * HOUR, pods=64)]
    for cluster in (AKS, EKS, COREWEAVE):
        for story in ("stockout", "quota_exceeded", "missing_toleration", "selector_matches_nothing"):
            lasts = draw.choice((2 * HOUR, 3 * HOUR, UNREPAIRED))
            episodes.append(Episode(story, cluster, draw.uniform(0.1, 3) * HOUR, lasts))
        episodes.append(Episode("stockout", cluster, HEALTHY.duration - timedelta(minutes=3), UNREPAIRED))
    return replace(HEALTHY, episodes=tuple(episodes))


def fillers():
    """2,000 pause pods that bind at once. Some are preempted, as is their purpose."""
    owner = records.thing(GKE, "ReplicaSet", "filler-5d8f7")
    for index in range(2000):
        minutes = 1 + index // 5
        pod = records.pod(
            GKE,
            f"filler-{index}",
            minutes,
            image="example.com/pause:3.10",
            priority=-1,
            **records.owned_by(owner),
        )
        bound = records.running(pod, minutes, "elsewhere")
        yield from (pod, bound, *(records.preempted(bound, minutes + 5) if index % 100 == 0 else ()))


@pytest.fixture(scope="module")
def healthy():
    with loaded(simulated(HEALTHY)[0]) as analyzer:
        yield Store(analyzer.connection)


@pytest.fixture(scope="module")
def troubled():
    stream, truth = simulated(with_outages())
    with loaded(stream) as analyzer:
        yield Store(analyzer.connection, truth)


def attainment(store, target):
    rows = store.rows(
        """
        SELECT cluster, count(*) FILTER (outcome = 'scheduled' AND wait_seconds <= $1) AS met,
               count(*) FILTER (wait_seconds > $1) AS missed
        FROM time_to_schedule GROUP BY cluster
        """,
        target,
    )
    return {row.cluster: row.met / (row.met + row.missed) for row in rows}


def test_a_healthy_fleet_has_no_incident(healthy):
    assert healthy.value("SELECT count(*) FROM scale_ups") > 10
    assert healthy.rows("FROM incidents") == []
    assert healthy.rows("FROM batch_interruptions") == []


@pytest.mark.parametrize("target", TARGETS)
def test_an_outage_worsens_attainment(healthy, troubled, target):
    before, after = attainment(healthy, target), attainment(troubled, target)
    assert len(before) == 4
    assert [cluster for cluster in before if after[cluster] >= before[cluster]] == []


def test_a_gang_recreated_for_four_hours_is_64_long_waits_and_one_incident(troubled):
    pods = [pod for pod in troubled.truth.pods.values() if pod.story == "gang_recreated"]
    waits = troubled.rows("FROM time_to_schedule WHERE workload_kind = 'RayCluster' AND cluster = $1", GKE)
    assert len(pods) > 64 * 40
    assert len(waits) == 64
    assert sum(wait.attempts for wait in waits) == len(pods)
    assert min(wait.wait_seconds for wait in waits) > 4 * 3600
    assert {wait.root_cause for wait in waits} == {"node_never_joined"}
    incidents = troubled.rows("SELECT root_cause, waits, teams FROM incidents WHERE cluster = $1", GKE)
    assert incidents == [("node_never_joined", 64, 1)]


def test_waits_that_never_ended_count_and_mark_the_figure(healthy, troubled):
    pending = grouped(
        (wait for wait in troubled.truth.waits if wait.outcome == "pending"), lambda w: w.cluster
    )
    rows = troubled.rows("""
        SELECT cluster, sum(pending) AS pending, bool_or(lower_bound) AS lower_bound
        FROM time_to_schedule_by_day GROUP BY cluster
    """)
    for row in rows:
        assert row.pending == len(pending.get(row.cluster, ()))
    assert {row.cluster for row in rows if row.lower_bound} >= {AKS, EKS, COREWEAVE}
    assert not healthy.value("SELECT bool_and(lower_bound) FROM time_to_schedule_by_day")


def test_excluded_pods_change_no_figure(troubled):
    stream, _ = simulated(replace(with_outages(), excluded_pods=True))
    with loaded([*stream, *fillers()]) as analyzer:
        crowded = Store(analyzer.connection)
        excluded = dict(crowded.rows("SELECT excluded_reason, count(*) FROM pod_waits GROUP BY ALL"))
        assert set(excluded) == {None, "daemonset", "prebound", "placeholder", "provider_system"}
        assert excluded["placeholder"] > 2000
        assert crowded.value("SELECT count(*) FROM failures WHERE failure_class = 'pod_preempted'") == 20
        assert differences(contents(crowded, FIGURES), contents(troubled, FIGURES)) == {}
