"""Made-up records in shapes that large fleets have. They are plain JSON, which every release reads."""

import json
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

Fields = dict[str, object]

DAY_SECONDS = 86_400
_START = datetime(2026, 6, 1, tzinfo=UTC)
_GPU: Fields = {"gpus": 1, "gpu_resource": "nvidia.com/gpu", "resources": "nvidia.com/gpu=1"}
_VERDICT_SECONDS = 1800


def write(records: Iterable[Fields], path: Path) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def pinned(count: int) -> Iterator[Fields]:
    """As many pending pods as nodes. Each pod's affinity names another node, so no two are alike."""
    verdict = (
        f"0/{count} nodes are available: 1 node(s) didn't match Pod's node affinity/selector, "
        f"{count - 1} Insufficient nvidia.com/gpu."
    )
    yield from map(_node, range(count))
    for number in range(count):
        affinity: Fields = {"affinity": f"kubernetes.io/hostname NotIn node-{number}"}
        yield _pod(f"job-{number}", 3600, 3600, affinity | _GPU | _unschedulable(3600, verdict))
    yield from _heartbeats(0, 3700)


def node_claims(count: int) -> Iterator[Fields]:
    """NodeClaims of one pool within ten minutes. Each joins, and takes one pod."""
    pool = "karpenter.sh/nodepool=gpu"
    job = _GPU | {"owner_kind": "Job", "owner_name": "gang", "owner_uid": "gang", "selector": pool}
    verdict = "0/9 nodes are available: 9 Insufficient nvidia.com/gpu."
    for number in range(count):
        at, pod, machine = 100 + number * 600 // count, f"gang-{number}", f"aws:///z/i-{number}"
        yield _pod(pod, at, at, job | _unschedulable(at, verdict))
        nomination = _event(
            pod, "Nominated", f"Pod should schedule on: nodeclaim/gpu-{number}", at + 2, at + 2
        )
        yield nomination | {"component": "karpenter", "warning": False}
        yield _fact("object", f"gpu-{number}", at + 200) | {
            "kind": "NodeClaim",
            "created_at": _time(at + 1),
            "labels": pool,
            "node": f"node-{number}",
            "provider_id": machine,
            "conditions": f"Launched\tTrue\tLaunched\t{_time(at + 5)}\t\n"
            f"Registered\tTrue\tRegistered\t{_time(at + 150)}\t",
        }
        yield _node(number, at + 150, pool) | {"provider_id": machine}
        yield _pod(pod, at, at + 200, job | _running(number, at + 190)) | {"resource_version": "2"}
    yield from _heartbeats(0, 1000)


def old_waits(pods: int, days: int) -> Iterator[Fields]:
    """A hundred nodes, and pods that have been pending for days, with a verdict each half hour."""
    verdict = "0/100 nodes are available: 100 Insufficient nvidia.com/gpu."
    yield from map(_node, range(100))
    for number in range(pods):
        yield _pod(f"old-{number}", 100, 100, _GPU | _unschedulable(100, verdict))
    for count, at in enumerate(range(100, days * DAY_SECONDS, _VERDICT_SECONDS), 1):
        for number in range(pods):
            event = _event(f"old-{number}", "FailedScheduling", verdict, 100, at + number % 300)
            yield event | {"count": count, "resource_version": str(count)}
    yield from _heartbeats(0, days * DAY_SECONDS)


def healthy(since: int, at: int) -> Iterator[Fields]:
    """One pod that is bound at once, and the heartbeats of the seconds before it."""
    yield _pod(f"web-{at}", at, at, _running(1, at))
    yield from _heartbeats(since, at)


@cache
def _time(second: int) -> str:
    return f"{_START + timedelta(seconds=second):%Y-%m-%dT%H:%M:%SZ}"


@cache
def _uid(*key: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(key)))


def _heartbeats(start: int, end: int) -> Iterator[Fields]:
    stretch = {"started_at": _time(start), "ended_at": _time(end)}
    for kind in ("Pod", "Node", "Event"):
        yield {"type": "heartbeat.v1", "cluster": "c", "kind": kind, **stretch}


def _fact(tag: str, name: str, seen: int) -> Fields:
    identity = {"uid": _uid(tag, name), "name": name, "resource_version": "1"}
    return {"type": f"{tag}.v1", "cluster": "c", "seen_at": _time(seen), **identity}


def _node(number: int, created: int = 0, pool: str | None = None) -> Fields:
    labels = (
        pool or f"eks.amazonaws.com/nodegroup=pool-{number % 10}",
        f"kubernetes.io/hostname=node-{number}",
        "node.kubernetes.io/instance-type=p5.48xlarge",
        f"topology.kubernetes.io/zone=z{number % 3}",
    )
    return _fact("node", f"node-{number}", created) | {
        "created_at": _time(created),
        "ready": True,
        "ready_changed_at": _time(created),
        "cpu": 96.0,
        "memory": 2**40,
        "gpus": 8,
        "gpu_capacity": 8,
        "resources": "nvidia.com/gpu=8,pods=110",
        "labels": ",".join(labels),
        "taints": "",
    }


def _pod(name: str, created: int, seen: int, fields: Fields) -> Fields:
    return _fact("pod", name, seen) | {
        "namespace": "ml",
        "created_at": _time(created),
        "labels": "app=x",
        "scheduler": "default-scheduler",
        "image": "registry.example.com/x:1",
        "cpu": 4.0,
        "memory": 2**34,
        "phase": "Pending",
        **dict.fromkeys(("selector", "affinity", "tolerations", "gates"), ""),
        **fields,
    }


def _unschedulable(since: int, verdict: str) -> Fields:
    return {
        "scheduled": False,
        "scheduled_reason": "Unschedulable",
        "scheduled_message": verdict,
        "scheduled_changed_at": _time(since),
    }


def _running(node: int, since: int) -> Fields:
    times = dict.fromkeys(("scheduled_changed_at", "ready_changed_at", "started_at"), _time(since))
    return {"node": f"node-{node}", "phase": "Running", "scheduled": True, "ready": True, **times}


def _event(pod: str, reason: str, message: str, first: int, last: int) -> Fields:
    return _fact("event", pod, last) | {
        "uid": _uid("event", pod, reason),
        "namespace": "ml",
        "kind": "Pod",
        "object_uid": _uid("pod", pod),
        "warning": True,
        "reason": reason,
        "message": message,
        "component": "default-scheduler",
        "first_seen": _time(first),
        "last_seen": _time(last),
        "count": 1,
    }
