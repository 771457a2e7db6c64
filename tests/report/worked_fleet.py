"""Two clusters whose GPU figures can be worked out on paper: the first ten hours of 2026-W02.

hours  west, on GKE                               east, on EKS
0-10   w1, 8 H100: held by `serve` (team shop)    e2, 1 A10G: idle
0-10   w2, 8 H100 on spot: idle                   e1, 8 H100, as follows
0-6                                               held by `hog` (team vision)
1-2                                               the job `train` (speech, 2 pods of 8) is in its queue
2-6                                               both its pods wait for room
6-8                                               one holds e1, and the other waits; then both are deleted
8-10                                              e1 is idle
8-9                                               a quota refuses the job `trial` (lab, 8 GPUs)
9      the job `quick` (shop, no GPUs) starts in five minutes

The ClusterQueue `research` grants 16 GPUs throughout. No pod or job in `east` names a GPU model.
"""

import msgspec

from tests.figures.records import (
    at,
    condition,
    event,
    later,
    node,
    owned_by,
    pod,
    running,
    thing,
    turned_away,
    watched,
)

WEEK = "2026-W02"
PRICES = {"nvidia-h100": 6, "default": 2, "eks": {"H100": 10}, "gke": {"spot": {"h100": 3}}}
P5 = "eks.amazonaws.com/nodegroup=p5"
OVER_QUOTA = (
    'Error creating: pods "x" is forbidden: exceeded quota: gpus, requested: requests.nvidia.com/gpu=8'
)


def hour(number):
    """As minutes, which the records count from Sunday evening."""
    return 210 + 60 * number


def eks_node(name, pool, machine, gpus):
    labels = f"eks.amazonaws.com/nodegroup={pool},node.kubernetes.io/instance-type={machine}"
    sizes = {"gpus": gpus, "gpu_capacity": gpus, "resources": f"nvidia.com/gpu={gpus}"}
    return msgspec.structs.replace(node("east", name, pool), labels=labels, **sizes)


def deleted(record, minutes):
    return later(record, minutes, deleted=True)


def _train():
    of_speech = {"namespace": "speech", "queue": "gpus", "pods": 2, "gpus": 16}
    job = thing("east", "Job", "train", hour(1), suspended=True, **of_speech)
    waiting = thing(
        "east", "Workload", "job-train", hour(1), priority_class="high", **of_speech, **owned_by(job)
    )
    steps = "\n".join(condition(step, True, step, hour(2)) for step in ("QuotaReserved", "Admitted"))
    admitted = later(waiting, hour(2), conditions=steps, cluster_queue="research")
    first, second = (
        turned_away(pod("east", name, hour(2), 8, namespace="speech", selector=P5, **owned_by(job)))
        for name in ("train-0", "train-1")
    )
    placed = running(first, hour(6), "e1")
    last_versions = (job, admitted, placed, second)
    return [waiting, first, *last_versions, *(deleted(each, hour(8)) for each in last_versions)]


def _trial():
    job = thing("east", "Job", "trial", hour(8), "lab", pods=1, gpus=8, selector=P5)
    refusals = [event(job, "Job", hour(8) + minutes, "FailedCreate", OVER_QUOTA) for minutes in (0, 30)]
    return [job, *refusals, deleted(job, hour(9))]


def _quick():
    job = thing("west", "Job", "quick", hour(9), "shop", pods=1, gpus=0)
    its_pod = pod("west", "quick-0", hour(9), namespace="shop", **owned_by(job))
    placed = running(its_pod, hour(9), "w1")
    return [
        job,
        its_pod,
        msgspec.structs.replace(placed, ready_changed_at=at(hour(9) + 5), seen_at=at(hour(9) + 5)),
    ]


_serve = pod("west", "serve", 10, 8, namespace="shop")
_hog = pod("east", "hog", 10, 8, namespace="vision")
RECORDS = [
    *watched("west", hour(10)),
    *watched("east", hour(10)),
    node("west", "w1", "big"),
    node("west", "w2", "cheap", ",cloud.google.com/gke-spot=true"),
    eks_node("e1", "p5", "p5.48xlarge", 8),
    eks_node("e2", "g5", "g5.4xlarge", 1),
    thing("east", "ResourceFlavor", "fast", namespace=None, selector=P5),
    thing(
        "east",
        "ClusterQueue",
        "research",
        namespace=None,
        details="quota.fast.cpu=99,quota.fast.nvidia.com/gpu=16",
    ),
    thing("east", "LocalQueue", "gpus", namespace="speech", cluster_queue="research"),
    *(_serve, running(_serve, 10, "w1")),
    *(_hog, _held := running(_hog, 10, "e1"), deleted(_held, hour(6))),
    *_train(),
    *_trial(),
    *_quick(),
]
