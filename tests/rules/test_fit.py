"""Pods against nodes, and against pools that have none."""

import pytest

from tests.engine.timelines import minute
from whypending.analytics.cluster.counts import NodeState
from whypending.analytics.cluster.fit import NodeIndex, Shape, untolerated
from whypending.analytics.cluster.pool_fit import Size, fit_of
from whypending.analytics.cluster.pools import Pools
from whypending.analytics.cluster.templates import Template
from whypending.analytics.config import LONG_AGO

ZONE, POOL = "topology.kubernetes.io/zone", "karpenter.sh/nodepool"
GPU = {"gpus": 4, "gpu_resource": "nvidia.com/gpu"}


def node(name, labels, resources="", size=0, health="ok"):
    return NodeState(name, labels, "", resources, health, bool(size), size, None, None)


NODES = NodeIndex(
    [
        node("a", "kubernetes.io/hostname=b,rank=9,tier=gpu", "nvidia.com/gpu=8", 8),
        node("b", "rank=10,tier=cpu"),
        node("c", "rank=high", "nvidia.com/gpu=0", 2),
        node("d", "", "", 4, "no_gpus"),
    ]
)


def named(chosen):
    return "".join(each.node for each in NODES.members(chosen))


@pytest.mark.parametrize(
    ("selector", "affinity", "expected"),
    [
        ("", None, "abcd"),
        ("tier=gpu,rank=9", "", "a"),
        ("", "tier NotIn gpu|tpu", "bcd"),
        ("", "tier Exists,rank Gt 9;rank DoesNotExist", "bd"),
        ("", "rank Lt 10", "a"),
        ("tier=cpu", "rank In 9", ""),
        ("", "metadata.name In b", "b"),
    ],
)
def test_selectors_and_affinities(selector, affinity, expected):
    assert named(NODES.selected(selector, affinity)) == expected


def test_a_node_offers_the_gpus_that_it_has_or_should_have():
    assert [named(NODES.offering("nvidia.com/gpu", gpus)) for gpus in (1, 8, 9)] == ["ad", "a", ""]


@pytest.mark.parametrize(
    ("tolerations", "kept_off"),
    [
        ("", 2),
        ("sku=gpu:NoSchedule", 1),
        ("sku=cpu:NoSchedule,spot:NoSchedule", 2),
        ("sku:,spot:", 0),
        (":", 0),
    ],
)
def test_tolerations(tolerations, kept_off):
    assert (
        len(untolerated("sku=gpu:NoSchedule,soft=:PreferNoSchedule,spot=:NoExecute", tolerations)) == kept_off
    )


@pytest.mark.parametrize(
    ("toleration", "is_tolerated"),
    [("sla>900:", True), ("sla>950:", False), ("sla<990:NoSchedule", True), ("sla<990:NoExecute", False)],
)
def test_a_toleration_may_bound_a_taints_number(toleration, is_tolerated):
    assert (untolerated("sla=950:NoSchedule", toleration) == []) == is_tolerated


def template(source, at=0, **fields):
    return Template(fields.pop("pool", "gpu"), source, minute(at), **fields)


PAST = template(
    "node", labels=f"tier=gpu,{ZONE}=a", taints="", resources="nvidia.com/gpu=4", group_keys="gpu"
)
DECLARED = template("declaration", labels=f"{POOL}=gpu,tier=gpu", taints="", requirements=f"{ZONE} In a|b")
LISTED = template("status", pool="gke-prod-gpu-0a1b2c3d-grp")
CUT = template("status", pool="gke-research-cluster-a100-reserved-la-0a1b2c3d-grp")
TRIGGERED = template("trigger", labels="tier=gpu", tolerations="sku:", resources="nvidia.com/gpu=4")


def of_machines(requirement):
    return DECLARED._replace(requirements=f"karpenter.k8s.aws/{requirement}")


@pytest.mark.parametrize(
    ("templates", "shape", "selected", "fits"),
    [
        ([PAST], Shape("tier=gpu", **GPU), True, True),
        ([PAST], Shape(gpus=8, gpu_resource="nvidia.com/gpu"), True, False),
        ([PAST], Shape("tier=cpu"), False, False),
        ([PAST], Shape(f"{ZONE}=b"), None, None),
        ([PAST], Shape(affinity="metadata.name In gpu-1"), False, False),
        ([PAST._replace(taints="sku=gpu:NoSchedule")], Shape(), True, False),
        ([DECLARED], Shape(f"{ZONE}=b,tier=gpu"), True, True),
        ([DECLARED], Shape(affinity=f"{ZONE} In c;{POOL} In gpus"), False, False),
        ([DECLARED], Shape("team=ml"), False, False),
        ([DECLARED._replace(requirements=None)], Shape("team=ml"), None, None),
        ([DECLARED], Shape("karpenter.k8s.aws/instance-gpu-name=h100"), None, None),
        ([DECLARED], Shape(**GPU), True, None),
        ([DECLARED, PAST], Shape(**GPU), True, True),
        ([LISTED], Shape("cloud.google.com/gke-nodepool=gpu"), True, None),
        ([LISTED], Shape("cloud.google.com/gke-nodepool=gpus"), False, False),
        ([LISTED], Shape("tier=gpu"), None, None),
        ([CUT], Shape("cloud.google.com/gke-nodepool=a100-reserved-large"), None, None),
        ([CUT], Shape("cloud.google.com/gke-nodepool=h100"), False, False),
        ([TRIGGERED, LISTED], Shape("tier=gpu", tolerations="sku:,spot:", **GPU), True, True),
        ([TRIGGERED], Shape("tier=gpu", **GPU), True, None),
        ([TRIGGERED], Shape(tolerations="sku:", gpus=8, gpu_resource="nvidia.com/gpu"), True, None),
        ([TRIGGERED], Shape("tier=cpu"), False, False),
        ([of_machines("instance-type In g5.2xlarge|g5.12xlarge")], Shape(**GPU), True, True),
        ([of_machines("instance-type In g5.2xlarge|m5.large")], Shape(**GPU), True, False),
        ([of_machines("instance-type In g5.2xlarge|z9.huge")], Shape(**GPU), True, None),
        ([of_machines("instance-family In p5")], Shape(**GPU), True, True),
        ([of_machines("instance-category In c|m|r")], Shape(**GPU), True, False),
    ],
)
def test_a_fit_is_yes_no_or_unknown(templates, shape, selected, fits):
    found = fit_of(shape, Size(), tuple(templates))
    assert (found.selected, found.fits) == (selected, fits)


@pytest.mark.parametrize(
    ("pool", "cpu", "has_room"),
    [
        (PAST._replace(cpu=8, memory=2**30), 8, True),
        (PAST._replace(cpu=8, memory=2**30), 9, False),
        (TRIGGERED._replace(cpu=8, memory=2**30), 9, None),
        (of_machines("instance-type In m5.xlarge|m5.4xlarge"), 17, False),
        (of_machines("instance-type In m5.xlarge|m5.4xlarge"), 15, None),
        (of_machines("instance-type In n2-highmem-32|Standard_D8s_v5"), 33, False),
    ],
)
def test_a_pod_that_is_larger_than_the_machines_does_not_fit(pool, cpu, has_room):
    found = fit_of(Shape(), Size(cpu, 2**20), (pool,))
    assert (found.has_room, found.fits is False) == (has_room, has_room is False)


def test_a_pool_is_as_it_last_was_by_the_clusters_time():
    later, its_group = PAST._replace(valid_from=minute(9), taints="new"), LISTED._replace(group_keys="gpu")
    pools = Pools(
        [
            its_group._replace(valid_from=minute(-5)),
            PAST,
            DECLARED._replace(valid_from=minute(5), valid_to=minute(20)),
            later,
        ]
    )
    undated, listed = (each._replace(valid_from=LONG_AGO) for each in (PAST, its_group))
    assert [pools.at(minute(at)) for at in (-9, 1, 20)] == [{}, {"gpu": (undated, listed)}, {}]
    assert list(pools.at(minute(-1))) == [LISTED.pool]
    assert [[(each.source, each.taints) for each in pools.at(minute(at))["gpu"]] for at in (1, 10)] == [
        [("node", ""), ("status", None)],
        [("declaration", ""), ("node", "new"), ("status", None)],
    ]
