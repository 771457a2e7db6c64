"""What stands before the scheduler: quotas, Kueue's queues, and claims on storage and devices."""

import pytest

from tests.check.support import (
    GPU,
    LISTED,
    POOL,
    answer,
    checked,
    deployment,
    fleet,
    pod,
    source_of,
    template,
    workload,
)

QUOTA = "namespace_quota_exceeded"
KUEUE = (*LISTED, "LocalQueue", "ClusterQueue", "Workload")


def with_quota(cluster, details, scopes=""):
    line = fleet(cluster)
    line.object("ResourceQuota", "team", namespace="ml", details=details, requirements=scopes)
    return line


QUOTAS = [
    (f"hard.requests.{GPU}=8,used.requests.{GPU}=6", "", pod(2, "a100"), ("fits", None)),
    (f"hard.requests.{GPU}=8,used.requests.{GPU}=6", "", pod(3, "a100"), ("waits", QUOTA)),
    (f"hard.requests.{GPU}=4", "", deployment(5, 1, "a100"), ("never", QUOTA)),
    ("hard.pods=2,used.pods=2", "", pod(1), ("waits", QUOTA)),
    ("hard.memory=1Gi", "", pod(1, requests={"memory": "2G"}), ("never", QUOTA)),
    ("hard.cpu=1,used.cpu=700m", "", pod(1, requests={"cpu": "300m"}), ("fits", None)),
    ("hard.limits.cpu=10", "", pod(1, requests={"cpu": 1}), ("unknown", QUOTA)),
    ("hard.pods=0", "PriorityClass In high", pod(1), ("fits", None)),
    ("hard.pods=0", "PriorityClass In high", pod(1, priorityClassName="high"), ("never", QUOTA)),
    ("hard.pods=0", "Terminating Exists", pod(1), ("fits", None)),
    ("hard.pods=0", "NotTerminating Exists", pod(1), ("never", QUOTA)),
]


@pytest.fixture(scope="module")
def quotas():
    return source_of(*(with_quota(f"case-{n}", *case[:2]) for n, case in enumerate(QUOTAS)))


@pytest.mark.parametrize("n", range(len(QUOTAS)))
def test_a_quota(quotas, n):
    *_, manifest, expected = QUOTAS[n]
    assert answer(quotas, manifest, cluster=f"case-{n}") == expected


def test_a_quota_and_a_taint_are_both_named():
    source = source_of(with_quota("prod", f"hard.requests.{GPU}=1"))
    forecast = checked(source, pod(2, "a100", tolerations=[]))
    assert [each.failure_class for each in forecast.blockers] == [QUOTA, "untolerated_taint"]


def with_kueue(cluster, *, waiting=False, partner=None, **queue):
    """Eight A100s of quota, of which a job holds four."""
    line = fleet(cluster)
    line.object("LocalQueue", "team", namespace="ml", cluster_queue="shared")
    line.object("ClusterQueue", "shared", limits=f"a:{GPU}=8", cohort=partner and "lab", **queue)
    line.object("ResourceFlavor", "a", selector=f"{POOL}=a100", tolerations=f"{GPU}:NoSchedule")
    line.object("Workload", "held", namespace="ml", queue="team", cluster_queue="shared", usage=f"a:{GPU}=4")
    if waiting:
        line.object("Workload", "next", namespace="ml", queue="team", gpus=8)
    if partner:
        line.object("ClusterQueue", "other", limits=f"a:{GPU}={partner}", cohort="lab")
    return line


def queued(pods, gpus, queue="team", pool=None, **options):
    spec = {"parallelism": pods, "suspend": True, "template": template(gpus, pool, tolerations=[], **options)}
    return workload("Job", spec, labels={"kueue.x-k8s.io/queue-name": queue})


QUEUES = [
    ({}, queued(2, 2), ("fits", None)),
    ({}, queued(3, 2), ("waits", "queue_quota_wait")),
    ({}, queued(9, 1), ("never", "queue_misconfigured")),
    ({}, queued(1, 1, "tean"), ("never", "queue_misconfigured")),
    ({}, queued(1, 1, pool="t4"), ("never", "queue_misconfigured")),
    ({}, queued(1, 1, requests={"cpu": 1}), ("never", "queue_misconfigured")),
    ({"partner": 4}, queued(3, 2), ("fits", None)),
    ({"partner": 4, "borrowing_limits": f"a:{GPU}=1"}, queued(3, 2), ("waits", "queue_quota_wait")),
    ({"suspended": True}, queued(1, 1), ("waits", "queue_blocked")),
    ({"waiting": True}, queued(1, 1), ("fits", None)),
    ({"waiting": True, "queueing_strategy": "StrictFIFO"}, queued(1, 1), ("waits", "queue_blocked")),
]


@pytest.fixture(scope="module")
def queues():
    return source_of(*(with_kueue(f"case-{n}", **case[0]) for n, case in enumerate(QUEUES)), kinds=KUEUE)


@pytest.mark.parametrize("n", range(len(QUEUES)))
def test_a_queue(queues, n):
    _, manifest, expected = QUEUES[n]
    assert answer(queues, manifest, cluster=f"case-{n}") == expected


def test_a_queue_that_is_not_on_record_is_said_to_be_unchecked():
    assert (
        "LocalQueue team, as no queue is on record" in checked(source_of(fleet()), queued(1, 0)).not_checked
    )


def mounting(name):
    return pod(1, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])


def test_a_volume_claim_must_exist_here_or_in_the_manifest():
    line = fleet()
    line.object("StorageClass", "fast", details="volumeBindingMode=Immediate")
    line.object("PersistentVolumeClaim", "imagenet", namespace="ml", phase="Bound")
    line.object("PersistentVolumeClaim", "stuck", namespace="ml", phase="Pending", storage_class="fast")
    source = source_of(line)

    def claim(storage_class):
        return workload("PersistentVolumeClaim", {"storageClassName": storage_class}, name="new")

    assert "PersistentVolumeClaim imagenet" in checked(source, mounting("imagenet")).checked
    assert "These exist: imagenet and stuck" in checked(source, mounting("imagnet")).summary
    assert answer(source, mounting("stuck")) == ("waits", "pvc_unbound")
    assert answer(source, claim("fast"), mounting("new")) == ("fits", None)
    assert answer(source, claim("slow"), mounting("new")) == ("never", "pvc_unbound")


def test_a_device_claims_gpus_need_a_node_like_any_others():
    line = fleet()
    for own, gpus in (("eight", 8), ("nine", 9)):
        line.object("ResourceClaimTemplate", own, namespace="ml", gpus=gpus, capacity=f"{GPU}={gpus}")
    source = source_of(line, kinds=(*LISTED, "ResourceClaimTemplate"))
    for name, verdict in (("eight", "fits"), ("nine", "never"), ("absent", "never")):
        claims = [{"name": "gpus", "resourceClaimTemplateName": name}]
        manifest = pod(0, None, resourceClaims=claims, tolerations=[{"operator": "Exists"}])
        assert answer(source, manifest)[0] == verdict, name
