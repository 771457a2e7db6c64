"""Descriptions into records, by way of the JSON that they were printed from, so that both read alike."""

import re
from collections.abc import Callable

import msgspec

from whypending.ingest.decoding import decode_object
from whypending.ingest.decoding.shapes import natural_key
from whypending.ingest.readers.text import described_pods
from whypending.ingest.readers.text.described_pods import Json
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.fragments import salvage
from whypending.ingest.readers.text.sections import Description, integer, is_quantity, moment, parse_field
from whypending.ingest.readers.text.subjects import NAME, Subject, is_namespaced
from whypending.model.kinds import BY_NAME, KINDS, find_kind
from whypending.model.records import NodeRecord, ObjectRecord, PodRecord, Record

# The first kind with one of its keys present. `describe` does not print the kind of built-in objects.
_TELLING_KEYS = (
    ("CronJob", ("Schedule",)),
    ("Job", ("Parallelism", "Completions", "Pods Statuses")),
    ("DaemonSet", ("Desired Number of Nodes Scheduled", "Node-Selector")),
    ("Deployment", ("StrategyType", "NewReplicaSet")),
    ("HorizontalPodAutoscaler", ("Reference",)),
    ("StorageClass", ("IsDefaultClass",)),
    ("PersistentVolume", ("Reclaim Policy",)),
    ("PersistentVolumeClaim", ("StorageClass", "Used By", "Mounted By")),
    ("Service", ("Endpoints", "Session Affinity")),
    ("Node", ("Roles", "Taints", "Unschedulable", "Allocatable", "System Info", "Non-terminated Pods")),
    ("ReplicaSet", ("Replicas", "Pod Template")),
    (
        "Pod",
        ("Node", "Priority", "Containers", "Init Containers", "QoS Class", "Node-Selectors", "Tolerations"),
    ),
)
# Their descriptions are read for messages alone, since what is kept of them is nested too deeply.
_NOT_READ = {kind.kind for kind in KINDS if kind.optional}
# What a description can say of an object. The rest would be the decoder's defaults.
_SAID = (
    "cluster kind uid name namespace created_at deleted labels owner_kind owner_name owner_uid conditions "
    "suspended pods gpus priority queue selector desired ready phase storage_class node provider_id "
    "instance_type details"
)
_UNSAID = set(ObjectRecord.__struct_fields__) - set(_SAID.split())
_TAINT = re.compile(r"([\w./-]++)(?:=([^\s:]*+))?:(NoSchedule|PreferNoSchedule|NoExecute)")
# `describe` prints times as `Tue, 17 Nov 2026 10:00:00 +0100`.
_TIME = r"\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}"
_NODE_CONDITION = re.compile(
    rf"(\S++) ++(True|False|Unknown)(?: ++({_TIME}) ++({_TIME}))?(?: ++(\S++)(?: ++(.*))?)?"
)
_CONDITION_KEYS = {"Message": "message", "Reason": "reason", "Status": "status", "Type": "type"}


def kind_of(description: Description) -> str | None:
    if stated := description.word("Kind"):
        if stated in _NOT_READ:
            return stated
        known = find_kind(stated, description.word("API Version"))
        if known:
            return known.name
        # Another project's kind of the same name must not pass for the watched one.
        return f"{stated}.{description.word('API Version')}" if stated in BY_NAME else stated
    kind = next((kind for kind, keys in _TELLING_KEYS if any(key in description for key in keys)), None)
    if kind == "ReplicaSet" and "total" in (description.value("Replicas") or ""):
        return "StatefulSet"
    if kind is None and any(line.startswith("PodScheduled") for line in description.lines("Conditions")):
        return "Pod"
    return kind


def read_description(description: Description, asked: Subject, cluster: str) -> tuple[Subject, list[Record]]:
    """What is described, and its records if it is of a kind that is kept. `asked` is from the command."""
    kind = kind_of(description) or asked.kind
    name = description.word("Name") or (asked.name if asked.kind == kind else None)
    name = name if name and re.fullmatch(NAME, name) else None
    namespace = (description.word("Namespace") or asked.namespace) if is_namespaced(kind) else None
    subject = Subject(kind, namespace, name)
    if (
        kind not in BY_NAME
        or kind in ("Event", *_NOT_READ)
        or (name is None and kind != "Pod")
        or not _says_enough(description)
    ):
        return subject, []
    body = _BODIES.get(kind, _custom_resource)(description)
    metadata = description.fields("Metadata")
    owner_kind, _, owner_name = (description.word("Controlled By") or "").partition("/")
    body["metadata"] = {
        "name": name,
        "namespace": namespace,
        "uid": natural_key(kind, namespace, name or ""),
        "creationTimestamp": description.time("CreationTimestamp")
        or moment(metadata.get("Creation Timestamp")),
        "labels": description.pairs("Labels"),
        "annotations": description.fields("Annotations") | body.pop("annotations", {}),
        "ownerReferences": [{"kind": owner_kind, "name": owner_name}] if owner_name else _owners(description),
    }
    records = decode_object(msgspec.json.encode(body), kind, cluster)
    for record in records:
        _forget_unsaid(record, description)
    if kind == "Service" and "Endpoints" in description:
        records.append(_endpoints(description, subject, cluster))
    return subject._replace(uid=body["metadata"]["uid"]), records


def status_messages(lines: list[str]) -> list[Draft]:
    """The `Message` and `Reason` lines of a description that gives no record."""
    kept = {"Message": "message", "Reason": "reason"}
    fields = map(parse_field, lines)
    return salvage([f"{kept.get(key, 'other')}: {value}" if key else value for key, value in fields])


def _says_enough(description: Description) -> bool:
    return len(description.sections.keys() - {"Name", "Namespace"}) > 0


def _forget_unsaid(record: Record, description: Description) -> None:
    if isinstance(record, PodRecord):
        described_pods.forget_unsaid(record, description)
        record.annotations = record.annotations if "Annotations" in description else None
    elif isinstance(record, NodeRecord):
        record.taints = record.taints if description.is_whole("Taints") else None
        record.conditions = record.conditions if "Conditions" in description else None
    elif isinstance(record, ObjectRecord):
        record.conditions = record.conditions or None
        for name in _UNSAID:
            setattr(record, name, None)
        if record.kind != "Service":
            record.selector = record.selector or None
        if "Suspend" not in description:
            record.suspended = record.suspended or None
        if "Spec" in description:
            record.gpus = record.ready = record.details = None
    if isinstance(record, PodRecord | NodeRecord | ObjectRecord) and not description.is_whole("Labels"):
        record.labels = None


def _node(description: Description) -> Json:
    taints = [
        _TAINT.fullmatch(word) for line in description.lines("Taints") for word in re.split(r"[\s,]+", line)
    ]
    rows = filter(None, map(_NODE_CONDITION.fullmatch, description.lines("Conditions")))
    info = description.fields("System Info")
    return {
        "spec": {
            "providerID": description.word("ProviderID"),
            "unschedulable": description.word("Unschedulable") == "true",
            "taints": [{"key": taint[1], "value": taint[2], "effect": taint[3]} for taint in taints if taint],
        },
        "status": {
            "capacity": _quantities(description, "Capacity"),
            "allocatable": _quantities(description, "Allocatable"),
            "nodeInfo": {"osImage": info.get("OS Image"), "kubeletVersion": info.get("Kubelet Version")},
            "conditions": [
                {"type": row[1], "status": row[2], "lastTransitionTime": moment(row[4])}
                | {"reason": row[5], "message": row[6]}
                for row in rows
            ],
        },
    }


def _quantities(description: Description, key: str) -> dict[str, str]:
    """Nothing unless the list is whole: a GPU node must not lose its GPUs to a cut."""
    quantities = {name: value for name, value in description.fields(key).items() if is_quantity(value)}
    is_cut = list(description.sections)[-1] == key and "pods" not in quantities
    return quantities if description.is_whole(key) and not is_cut else {}


def _job(description: Description) -> Json:
    template = {"spec": described_pods.pod_spec(description)} if "Containers" in description else None
    return {
        "spec": {
            "suspend": description.word("Suspend") == "true",
            "parallelism": description.number("Parallelism"),
            "completions": description.number("Completions"),
            "backoffLimit": description.number("Backoff Limit"),
            "template": template,
        }
    }


def _claim(description: Description) -> Json:
    return {
        "spec": {"storageClassName": description.word("StorageClass")},
        "status": {"phase": description.word("Status")},
    }


def _daemon_set(description: Description) -> Json:
    return {
        "spec": {"template": {"spec": described_pods.pod_spec(description)}},
        "status": {
            "desiredNumberScheduled": description.number("Desired Number of Nodes Scheduled"),
            "numberReady": description.number("Number of Nodes Scheduled with Available Pods"),
        },
    }


def _storage_class(description: Description) -> Json:
    is_default = description.word("IsDefaultClass") == "Yes"
    return {
        "provisioner": description.word("Provisioner"),
        "volumeBindingMode": description.word("VolumeBindingMode"),
        "annotations": {"storageclass.kubernetes.io/is-default-class": is_default},
    }


def _service(description: Description) -> Json:
    return {"spec": {"type": description.word("Type"), "selector": description.pairs("Selector")}}


def _endpoints(description: Description, service: Subject, cluster: str) -> Record:
    """`Endpoints` lists the ready addresses: the first three, then `+ 4 more...`."""
    listed, _, more = (description.value("Endpoints") or "").partition(" + ")
    ready = len(list(filter(None, listed.split(",")))) + (integer(more.partition(" ")[0]) or 0)
    return ObjectRecord(
        cluster=cluster,
        kind="EndpointSlice",
        uid=natural_key("EndpointSlice", service.namespace, service.name or ""),
        name=service.name,
        namespace=service.namespace,
        labels=f"kubernetes.io/service-name={service.name}",
        owner_kind="Service",
        owner_name=service.name,
        owner_uid=natural_key("Service", service.namespace, service.name or ""),
        ready=min(ready, 2**31 - 1),
    )


def _custom_resource(description: Description) -> Json:
    """Conditions, whose keys are printed in alphabetical order and so end with `Type`."""
    conditions: list[Json] = []
    condition: Json = {}
    status = description.lines("Status") + description.lines("Conditions")
    for key, value in map(parse_field, status):
        if key == "Last Transition Time":
            condition = {"lastTransitionTime": moment(value)}
        elif key in _CONDITION_KEYS:
            condition[_CONDITION_KEYS[key]] = value
        if key == "Type" and "status" in condition:
            conditions.append(condition)
            condition = {}
    spec, state = description.fields("Spec"), description.fields("Status")
    return {
        "spec": {
            "queueName": spec.get("Queue Name"),
            "suspend": spec.get("Suspend") == "true",
            "instanceType": spec.get("Instance Type"),
            "targetNodes": integer(spec.get("Target Nodes")),
        },
        "status": {
            "conditions": conditions,
            "nodeName": state.get("Node Name"),
            "providerID": state.get("Provider ID"),
        },
    }


def _owners(description: Description) -> list[Json]:
    lines = description.lines("Metadata")
    start = lines.index("Owner References:") if "Owner References:" in lines else len(lines)
    fields = dict(reversed([parse_field(line) for line in lines[start:]]))
    return [{"kind": fields["Kind"], "name": fields["Name"]}] if {"Kind", "Name"} <= fields.keys() else []


_BODIES: dict[str, Callable[[Description], Json]] = {
    "Pod": described_pods.pod,
    "Node": _node,
    "Job": _job,
    "PersistentVolumeClaim": _claim,
    "DaemonSet": _daemon_set,
    "StorageClass": _storage_class,
    "Service": _service,
}
