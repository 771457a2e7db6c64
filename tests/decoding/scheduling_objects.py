"""Pools, queues, device claims and pod groups, each with the fields that its record must have.

Every name that a user would choose holds `zebra`.
"""

from tests.decoding.objects import at, container, metadata, stamp
from whypending.model.kinds import BY_NAME
from whypending.model.records import (
    COREWEAVE_POOL,
    COSCHEDULING_GROUP,
    KAI_GROUP,
    KARPENTER_POOL,
    KUBERNETES_GROUP,
    VOLCANO_GROUP,
)

DRIVER, NODE = "gpu.nvidia.com", "memory-zebra"
CLAIM_SPEC = {
    "requirements": [{"key": "team", "operator": "NotIn", "values": ["zebra"]}],
    "startupTaints": [{"key": "zebra", "value": "true", "effect": "NoExecute"}],
    "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "zebra"},
}
CLAIM_FIELDS = {
    "requirements": "team NotIn zebra",
    "startup_taints": "zebra=true:NoExecute",
    "node_class": "EC2NodeClass/zebra",
}
FROM_TEMPLATES = [{"name": name, "resourceClaimTemplateName": "zebra"} for name in "ab"]
EVICTED = {
    "requeueState": {"count": 3, "requeueAt": stamp(40)},
    "schedulingStats": {
        "evictions": [
            {"reason": "PodsReadyTimeout", "underlyingCause": "WaitForStart", "count": 3},
            {"reason": "Preempted", "underlyingCause": "", "count": 1},
        ]
    },
}
ASSIGNED = {"flavors": {"cpu": "zebra"}, "resourceUsage": {"cpu": "500m"}}
H100 = {"attributes": {"type": {"string": "gpu"}, "productName": {"string": "NVIDIA H100 80GB HBM3"}}}
IN_GANG = "1/4 tasks in gang unschedulable"
UNSCHEDULABLE = {
    "type": "Unschedulable",
    "status": "True",
    "reason": "NotEnoughResources",
    "message": IN_GANG,
    "lastTransitionTime": stamp(),
}


def flavor(**quota):
    return [{"name": "zebra.a", "resources": [{"name": "nvidia.com/gpu"} | quota]}]


def result(device, **more):
    return {"request": "gpus", "driver": DRIVER, "pool": NODE, "device": device} | more


SAMPLES = {
    "Karpenter's pool": (
        KARPENTER_POOL,
        {
            "spec": {
                "weight": 10,
                "limits": {"cpu": "1k", "memory": "1Gi"},
                "template": {"spec": CLAIM_SPEC},
            },
            "status": {"resources": {"cpu": "1500m", "nodes": "1"}},
        },
        CLAIM_FIELDS
        | {"weight": 10, "autoscaling": True}
        | {"limits": "cpu=1000,memory=1073741824", "usage": "cpu=1.5,nodes=1"},
    ),
    "a static pool with no status, whose limit is no quantity": (
        KARPENTER_POOL,
        {"spec": {"replicas": 2, "limits": {"cpu": "zebra"}}},
        {"autoscaling": False, "limits": None, "usage": None, "requirements": ""},
    ),
    "a NodeClaim": (
        "NodeClaim",
        {
            "spec": CLAIM_SPEC | {"resources": {"requests": {"cpu": "15"}}},
            "status": {"capacity": {"cpu": "16"}, "allocatable": {"cpu": "15900m"}},
        },
        CLAIM_FIELDS | {"requests": "cpu=15", "capacity": "cpu=16", "allocatable": "cpu=15.9"},
    ),
    "CoreWeave's pool": (
        COREWEAVE_POOL,
        {"spec": {"autoscaling": True, "minNodes": 0, "maxNodes": 4}, "status": {"inProgress": 2}},
        {"autoscaling": True, "min_nodes": 0, "max_nodes": 4, "queued_nodes": 0, "booting_nodes": 2},
    ),
    "CoreWeave's pool with no status": (
        COREWEAVE_POOL,
        {"spec": {}},
        {"autoscaling": False, "queued_nodes": None, "booting_nodes": None},
    ),
    "a ClusterQueue of v1beta2": (
        "ClusterQueue",
        {
            "spec": {
                "cohortName": "zebra",
                "queueingStrategy": "StrictFIFO",
                "stopPolicy": "HoldAndDrain",
                "resourceGroups": [{"flavors": flavor(nominalQuota="16", borrowingLimit=0)}],
            },
            "status": {"flavorsReservation": flavor(total="12"), "flavorsUsage": flavor(total="4")},
        },
        {"cohort": "zebra", "queueing_strategy": "StrictFIFO", "stop_policy": "HoldAndDrain"}
        | {"limits": "zebra.a:nvidia.com/gpu=16", "borrowing_limits": "zebra.a:nvidia.com/gpu=0"}
        | {"usage": "zebra.a:nvidia.com/gpu=12"},
    ),
    "a ClusterQueue of v1beta1": (
        "ClusterQueue",
        {"spec": {"cohort": "zebra", "resourceGroups": [{"flavors": flavor(nominalQuota=1)}]}},
        {"cohort": "zebra", "queueing_strategy": "BestEffortFIFO", "borrowing_limits": "", "usage": None},
    ),
    "a LocalQueue": ("LocalQueue", {"spec": {"stopPolicy": "Hold"}}, {"stop_policy": "Hold", "cohort": None}),
    "a Workload of v1beta2": (
        "Workload",
        {"spec": {"priorityClassRef": {"name": "zebra"}, "active": False}, "status": EVICTED},
        {"priority_class": "zebra", "suspended": True, "requeue_count": 3, "requeue_at": at(40)}
        | {"evictions": "PodsReadyTimeoutDueToWaitForStart=3,Preempted=1"},
    ),
    "a Workload of v1beta1": (
        "Workload",
        {
            "spec": {
                "priorityClassName": "zebra",
                "podSets": [{"count": 3, "template": {"spec": {"resourceClaims": FROM_TEMPLATES}}}],
            }
        },
        {"priority_class": "zebra", "requeue_count": 0, "evictions": None, "claim_templates": "zebra=6"},
    ),
    "an admitted Workload": (
        "Workload",
        {"status": {"admission": {"podSetAssignments": [ASSIGNED, ASSIGNED]}}},
        {"usage": "zebra:cpu=1"},
    ),
    "a ResourceFlavor": (
        "ResourceFlavor",
        {"spec": {"nodeLabels": {"team": "zebra"}, "tolerations": [{"key": "zebra", "operator": "Exists"}]}},
        {"selector": "team=zebra", "taints": "", "tolerations": "zebra:"},
    ),
    "a WorkloadPriorityClass": ("WorkloadPriorityClass", {"value": 100}, {"priority": 100}),
    "an allocated claim": (
        "ResourceClaim",
        {
            "spec": {
                "devices": {
                    "requests": [
                        {"exactly": {"deviceClassName": DRIVER, "count": 2}},
                        {"exactly": {"deviceClassName": DRIVER, "adminAccess": True}},
                    ]
                }
            },
            "status": {
                "allocation": {
                    "devices": {"results": [result("gpu-1"), result("gpu-0"), result("a", adminAccess=True)]},
                    "nodeSelector": {
                        "nodeSelectorTerms": [
                            {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [NODE]}]}
                        ]
                    },
                },
                "reservedFor": [{"resource": "pods", "name": "zebra", "uid": "uid-zebra"}],
            },
        },
        {"device_requests": f"{DRIVER}=2", "node": NODE, "reserved_for": "uid-zebra"}
        | {"devices": f"{DRIVER}/{NODE}/gpu-0,{DRIVER}/{NODE}/gpu-1"},
    ),
    "a waiting claim of v1beta1": (
        "ResourceClaim",
        {
            "spec": {
                "devices": {
                    "requests": [
                        {"deviceClassName": "zebra", "selectors": [{"cel": {"expression": "a ==\n 'zebra'"}}]}
                    ]
                }
            }
        },
        {"device_requests": "zebra=1", "device_selectors": "a == 'zebra'", "devices": "", "node": None},
    ),
    "a template with alternatives": (
        "ResourceClaimTemplate",
        {
            "spec": {
                "spec": {
                    "devices": {
                        "requests": [
                            {
                                "firstAvailable": [
                                    {"deviceClassName": "zebra", "allocationMode": "All"},
                                    {"deviceClassName": DRIVER, "count": 8},
                                ]
                            }
                        ]
                    }
                }
            }
        },
        {"device_requests": f"zebra=all|{DRIVER}=8"},
    ),
    "a slice, with a device in each version's form": (
        "ResourceSlice",
        {
            "spec": {
                "driver": DRIVER,
                "nodeName": NODE,
                "pool": {"name": NODE, "generation": 2, "resourceSliceCount": 1},
                "devices": [
                    {"name": "gpu-0", "taints": [{"key": "zebra", "effect": "NoSchedule"}]} | H100,
                    {"name": "gpu-1", "basic": H100},
                ],
            }
        },
        {"driver": DRIVER, "node": NODE, "pool_generation": 2, "pool_slices": 1, "device_types": "gpu=2"}
        | {"device_models": "NVIDIA H100 80GB HBM3=2", "taints": "zebra=:NoSchedule"}
        | {"devices": f"{DRIVER}/{NODE}/gpu-0,{DRIVER}/{NODE}/gpu-1"},
    ),
    "Volcano's group, which runs and keeps an old condition": (
        VOLCANO_GROUP,
        {
            "spec": {
                "minMember": 4,
                "queue": "zebra",
                "priorityClassName": "zebra",
                "minResources": {"nvidia.com/gpu": "32"},
            },
            "status": {"phase": "Running", "conditions": [UNSCHEDULABLE]},
        },
        {"min_pods": 4, "queue": "zebra", "priority_class": "zebra", "requests": "nvidia.com/gpu=32"}
        | {"phase": "Running", "conditions": None}
        | {"group_conditions": f"Unschedulable\tTrue\tNotEnoughResources\t{stamp()}\t{IN_GANG}"},
    ),
    "KAI's group": (
        KAI_GROUP,
        {
            "spec": {"minMember": 2},
            "status": {
                "schedulingConditions": [
                    {
                        "type": "UnschedulableOnNodePool",
                        "status": "True",
                        "reasons": [{"reason": "OverLimit", "message": "zebra quota has reached the limit"}],
                    }
                ]
            },
        },
        {"group_conditions": "UnschedulableOnNodePool\tTrue\tOverLimit\t\tzebra quota has reached the limit"},
    ),
    "coscheduling's group": (
        COSCHEDULING_GROUP,
        {"spec": {"minMember": 3}, "status": {"phase": "Scheduling"}},
        {"min_pods": 3, "phase": "Scheduling", "requests": None},
    ),
    "Kubernetes' group": (
        KUBERNETES_GROUP,
        {"spec": {"schedulingPolicy": {"gang": {"minCount": 5}}}},
        {"min_pods": 5, "group_conditions": ""},
    ),
    "a pod with claims": (
        "Pod",
        {
            "spec": {
                "containers": [container()],
                "schedulingGroup": {"podGroupName": "zebra"},
                "resourceClaims": [*FROM_TEMPLATES, {"name": "c", "resourceClaimName": "zebra-shared"}],
            },
            "status": {
                "resourceClaimStatuses": [{"name": "a", "resourceClaimName": "zebra-a"}, {"name": "b"}],
                "extendedResourceClaimStatus": {"resourceClaimName": "zebra-gpu"},
            },
        },
        {
            "resource_claims": "zebra-a,zebra-gpu,zebra-shared",
            "claim_templates": "zebra=2",
            "pod_group": "zebra",
        },
    ),
    "a pod in older forms": (
        "Pod",
        {
            "spec": {
                "workloadRef": {"name": "zebra", "podGroup": "workers"},
                "resourceClaims": [{"name": "c", "source": {"resourceClaimName": "zebra"}}],
            }
        },
        {"resource_claims": "zebra", "claim_templates": "", "pod_group": "zebra/workers"},
    ),
}


def whole(sample):
    """The sample as kubectl would print it."""
    name, body, _ = SAMPLES[sample]
    kind = BY_NAME[name]
    meta = metadata(f"zebra-{list(SAMPLES).index(sample)}", namespace="zebra" if kind.namespaced else None)
    return {"apiVersion": f"{kind.group}/v1".lstrip("/"), "kind": kind.kind, "metadata": meta} | body
