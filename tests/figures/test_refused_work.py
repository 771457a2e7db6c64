"""A controller whose pods the API server refuses waits like any other work."""

import pytest

from testbed.tables import rows
from tests.engine.stores import loaded
from tests.figures.records import at, condition, event, later, owned_by, pod, thing, watched

QUOTA = (
    'pods "x" is forbidden: exceeded quota: gpus, requested: requests.nvidia.com/gpu=2, used: 2, limited: 2'
)
DENIED = 'admission webhook "policy.example.com" denied the request: no'
SEGMENTS = (
    "SELECT started_at, ended_at, gpus, failure_class FROM wait_segments WHERE pod_uid IS NULL AND cluster = "
)


def refused(about, minutes, message=QUOTA):
    return [event(about, about.kind, each, "FailedCreate", f"Error creating: {message}") for each in minutes]


def replica(cluster, name, minutes):
    owner = {"owner_kind": "ReplicaSet", "owner_name": "web-5d8f9c7b4", "owner_uid": "rs"}
    return pod(cluster, name, minutes, 2, labels="pod-template-hash=5d8f9c7b4", **owner)


def half_created_job():
    job = thing("half", "Job", "train", 10, pods=4, gpus=8)
    pods = [pod("half", f"train-{n}", minutes, 2, **owned_by(job)) for n, minutes in enumerate((10, 25))]
    return [
        job,
        *pods,
        *refused(job, (10, 20, 30)),
        event(job, "Job", 40, "SuccessfulCreate", "Created pod: x"),
    ]


def deployment_and_its_replica_set():
    failing = condition("ReplicaFailure", True, "FailedCreate", 10, QUOTA)
    first = thing("both", "Deployment", "web", 10, pods=3, gpus=6, desired=3, conditions=failing)
    events = refused(thing("both", "ReplicaSet", "web-5d8f9c7b4"), (10, 20, 30))
    larger = later(first, 25, pods=5, gpus=10, desired=5)
    return [first, larger, later(larger, 40, conditions=""), replica("both", "web-a", 10), *events]


def events_alone():
    return refused(thing("alone", "ReplicaSet", "web-5d8f9c7b4"), (10, 20))


def two_reasons_in_turn():
    job = thing("turns", "Job", "train", 10, pods=1, gpus=8)
    return [job, *refused(job, (10, 30)), *refused(job, (20, 25), DENIED), later(job, 40, deleted=True)]


def still_refused():
    job = thing("open", "Job", "train", 150, pods=1, gpus=8)
    return [job, *refused(job, (150, 170))]


FACTS = [
    *half_created_job(),
    *deployment_and_its_replica_set(),
    *events_alone(),
    *two_reasons_in_turn(),
    *still_refused(),
]
BEATS = [beat for cluster in ("half", "both", "alone", "turns", "open") for beat in watched(cluster, 180)]


@pytest.fixture(scope="module")
def analyzer():
    with loaded(FACTS + BEATS) as analyzer:
        yield analyzer


@pytest.mark.parametrize(
    ("cluster", "wanted"),
    [
        # Only the pods that do not exist count, since the others have waits of their own.
        ("half", [(10, 30, 6), (30, 40, 4)]),
        ("both", [(10, 25, 4), (25, 40, 8)]),
        # The message says what one pod asks for, and nothing shows that it lasted past the last event.
        ("alone", [(10, 20, 2)]),
        ("turns", [(10, 40, 8)]),
        ("open", [(150, None, 8)]),
    ],
)
def test_the_missing_gpus_wait_once(analyzer, cluster, wanted):
    assert rows(analyzer, f"{SEGMENTS} '{cluster}' ORDER BY 1") == [
        (at(start), end and at(end), gpus, "namespace_quota_exceeded") for start, end, gpus in wanted
    ]
    gpu_hours = sum(((end or 180) - start) * gpus for start, end, gpus in wanted) / 60
    for total in ("gpu_hours_waiting) FROM incidents", "gpu_hours) FROM failures_by_week"):
        cause = "root_cause" if "incidents" in total else "failure_class"
        sql = f"SELECT sum({total} WHERE cluster = '{cluster}' AND {cause} = 'namespace_quota_exceeded'"
        assert rows(analyzer, sql) == [(pytest.approx(gpu_hours),)]


def test_the_order_of_the_records_does_not_matter(analyzer):
    everything = "SELECT * EXCLUDE (labels) FROM wait_segments ORDER BY ALL"
    with loaded(BEATS) as other:
        for kind in ("EventRecord", "PodRecord", "ObjectRecord"):
            other.apply([each for each in FACTS if type(each).__name__ == kind])
        while other.upkeep():
            pass
        assert rows(other, everything) == rows(analyzer, everything)
        assert rows(other, "SELECT workload_uid FROM pod_waits WHERE pod = 'web-a'") == [("both-web",)]
