"""Small Kubernetes objects, and a way to decode one."""

import json
from datetime import UTC, datetime

from whypending.ingest.decoding import decode_object

T0 = "2026-11-17T09:00:00Z"


def at(minute=0, second=0):
    return datetime(2026, 11, 17, 9, minute, second, tzinfo=UTC)


def stamp(minute=0, second=0):
    return f"2026-11-17T09:{minute:02}:{second:02}Z"


def metadata(name="x", **more):
    return {"name": name, "namespace": "ml", "uid": f"uid-{name}", "creationTimestamp": T0} | more


def container(requests=None, **more):
    return {"name": "main", "image": "train:1", "resources": {"requests": requests or {}}} | more


def pod(name="x", status=None, meta=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name) | (meta or {}),
        "spec": {"containers": [container()]} | spec,
        "status": status or {"phase": "Pending"},
    }


def node(name="n", **more):
    meta = {"name": name, "uid": f"uid-{name}", "creationTimestamp": T0}
    status = {"allocatable": {"cpu": "4"}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": meta, "spec": {}, "status": status} | more


def event(name="e", **more):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": metadata(name),
        "involvedObject": {"kind": "Pod", "namespace": "ml", "name": "x", "uid": "uid-x"},
        "type": "Warning",
        "reason": "FailedScheduling",
        "message": "0/1 nodes are available: 1 Insufficient cpu.",
        "firstTimestamp": T0,
        "lastTimestamp": stamp(5),
    } | more


def decode(body, kind=None, **options):
    (record,) = decode_object(json.dumps(body).encode(), kind or body["kind"], "c", **options)
    return record


def fields(record, names):
    return tuple(getattr(record, name) for name in names.split())
