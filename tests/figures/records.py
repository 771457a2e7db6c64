"""Records for the situations that the simulator does not play. Times are minutes from `START`."""

from datetime import UTC, datetime, timedelta

import msgspec

from whypending.model.records import EventRecord, Heartbeat, NodeRecord, ObjectRecord, PodRecord

# A Sunday evening, so that ten hours cross both a day's end and a week's.
START = datetime(2026, 1, 4, 20, 30, tzinfo=UTC)
GPU = "nvidia.com/gpu"
NO_GPUS = f"0/1 nodes are available: 1 Insufficient {GPU}."


def at(minutes):
    return START + timedelta(minutes=minutes)


def watched(cluster, until):
    kinds = ("Pod", "Node", "Event", "Job", "JobSet", "Workload", "Namespace")
    return [Heartbeat(cluster=cluster, kind=kind, started_at=START, ended_at=at(until)) for kind in kinds]


def _first_version(cluster, name, created):
    return {
        "cluster": cluster,
        "uid": f"{cluster}-{name}",
        "name": name,
        "resource_version": "1",
        "created_at": at(created),
        "seen_at": at(max(created, 0)),
    }


def later(record, minutes, **changes):
    version = str(int(record.resource_version) + 1)
    return msgspec.structs.replace(record, seen_at=at(minutes), resource_version=version, **changes)


def owned_by(owner):
    return {"owner_kind": owner.kind, "owner_name": owner.name, "owner_uid": owner.uid}


def thing(cluster, kind, name, created=0, namespace="ml", **fields):
    return ObjectRecord(**_first_version(cluster, name, created), kind=kind, namespace=namespace, **fields)


def condition(kind, status, reason, minutes, message=""):
    return "\t".join((kind, str(status), reason, f"{at(minutes):%FT%TZ}", message))


def node(cluster, name, pool, more_labels=""):
    return NodeRecord(
        **_first_version(cluster, name, -60),
        labels=f"cloud.google.com/gke-accelerator=nvidia-h100-80gb,cloud.google.com/gke-nodepool={pool}{more_labels}",
        taints="",
        cpu=96,
        memory=2**40,
        gpus=8,
        gpu_capacity=8,
        resources=f"{GPU}=8",
        ready=True,
        ready_changed_at=at(-59),
    )


def pod(cluster, name, created, gpus=0, **fields):
    usual = {"namespace": "ml", "image": "example.com/trainer:1", "priority": 0, "cpu": 1, "memory": 2**30}
    empty = dict.fromkeys(("labels", "selector", "affinity", "tolerations", "gates"), "")
    wanted = {"gpus": gpus, "gpu_resource": GPU, "resources": f"{GPU}={gpus}"} if gpus else {}
    return PodRecord(
        **_first_version(cluster, name, created), phase="Pending", **usual | empty | wanted | fields
    )


def turned_away(record):
    return msgspec.structs.replace(
        record,
        scheduled=False,
        scheduled_reason="Unschedulable",
        scheduled_message=NO_GPUS,
        scheduled_changed_at=record.created_at,
    )


def running(record, minutes, on):
    moment = at(minutes)
    times = {"scheduled_changed_at": moment, "ready_changed_at": moment, "started_at": moment}
    return later(record, minutes, node=on, phase="Running", scheduled=True, ready=True, **times)


def preempted(record, minutes):
    disrupted = later(
        record,
        minutes,
        disruption_reason="PreemptionByScheduler",
        disruption_message="default-scheduler: preempting to accommodate a higher priority pod",
        disrupted_at=at(minutes),
    )
    return [disrupted, later(disrupted, minutes + 0.5, deleted=True)]


def event(about, kind, minutes, reason, message):
    return EventRecord(
        cluster=about.cluster,
        uid=f"{about.uid}-{reason}-{minutes}",
        kind=kind,
        namespace=about.namespace,
        name=about.name,
        object_uid=about.uid,
        reason=reason,
        message=message,
        seen_at=at(minutes),
        first_seen=at(minutes),
        last_seen=at(minutes),
    )
