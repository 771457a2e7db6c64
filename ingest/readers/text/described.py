"""Reads `kubectl describe` output by rebuilding the object's JSON, so that both go through the same
decoder."""

import msgspec

from whypending.ingest.decoding import decode_object
from whypending.ingest.readers.signs import Json, as_mapping, kind_by_signs
from whypending.ingest.readers.text import described_custom, described_kinds, described_pods, partial
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.endpoints import endpoints_of
from whypending.ingest.readers.text.fragments import salvage
from whypending.ingest.readers.text.sections import Description, moment, parse_field
from whypending.ingest.readers.text.subjects import Subject
from whypending.model.kinds import BY_NAME, KINDS, find_kind
from whypending.model.records import NodeRecord, ObjectRecord, PodRecord, Record, Rejected

# `describe` does not print a built-in object's kind, so infer it: the first kind here with one of its keys
# present.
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
# For these kinds we read only the messages, since the fields that we keep are nested too deeply to rebuild.
_NOT_READ = {kind.kind for kind in KINDS if kind.optional} - described_kinds.BODIES.keys()
# The fields that a description of a built-in object can show. The others would only hold the decoder's
# defaults.
_SAID = (
    "cluster kind uid name namespace created_at deleted labels owner_kind owner_name owner_uid conditions "
    "suspended pods gpus priority queue selector desired ready phase storage_class node provider_id "
    "instance_type details"
)
_UNSAID = set(ObjectRecord.__struct_fields__) - set(_SAID.split())


def kind_of(description: Description) -> str | None:
    if stated := description.word("Kind"):
        if stated in _NOT_READ:
            return stated
        known = find_kind(stated, description.word("API Version"))
        if known:
            return known.name
        # Add the API version, so that another project's kind with the same name is not taken for the watched
        # one.
        return f"{stated}.{description.word('API Version')}" if stated in BY_NAME else stated
    kind = next((kind for kind, keys in _TELLING_KEYS if any(key in description for key in keys)), None)
    if kind == "ReplicaSet" and "total" in (description.value("Replicas") or ""):
        return "StatefulSet"
    if kind is None and described_kinds.quota_rows(description):
        return "ResourceQuota"
    # Check for a custom resource first, since its pod template has keys such as `Priority` and `Containers`
    # too.
    printed = kind_by_signs(described_custom.loose(description.printed))
    tabled = kind_by_signs({"status": {"conditions": described_kinds.conditions(description)}})
    return (printed if printed not in described_kinds.BODIES else None) or kind or tabled


def read_description(description: Description, asked: Subject, cluster: str) -> tuple[Subject, list[Record]]:
    """What is described, and its records if it is of a kind that is kept. `asked` is from the command."""
    has_head = parse_field(description.printed[0]).key == "Name" and "Name" in description
    name = description.word("Name") if has_head else None
    subject = partial.identify(kind_of(description), description.word("Namespace"), name, asked)
    kind = subject.kind
    if kind not in BY_NAME or kind in ("Event", *_NOT_READ) or not _says_enough(description):
        return subject, []
    if kind in described_kinds.BODIES:
        records = _built_in(description, subject, cluster)
    else:
        records = _custom(description, subject, cluster)
    if kind == "Service" and "Endpoints" in description and subject.name:
        records.append(endpoints_of(description.value("Endpoints") or "", subject, cluster))
    return subject._replace(uid=partial.key_of(subject)), records


def says_something(record: Record) -> bool:
    """Whether the record of a description whose first lines are cut off adds anything to its events."""
    if isinstance(record, PodRecord):
        has_needs = record.selector is not None or record.tolerations is not None
        has_state = record.waiting_reason or record.exit_reason or record.reason or record.init_container
        return bool((record.scheduled is False and has_needs) or has_state or record.gates)
    if isinstance(record, ObjectRecord):
        return bool(record.name or record.conditions or record.suspended)
    return isinstance(record, NodeRecord) and bool(record.name or record.conditions or record.ready_reason)


def _metadata(description: Description, subject: Subject) -> Json:
    owner_kind, _, owner_name = (description.word("Controlled By") or "").partition("/")
    created_at = moment(description.fields("Metadata").get("Creation Timestamp"))
    return {
        "name": subject.name,
        "namespace": subject.namespace,
        "uid": partial.key_of(subject),
        "creationTimestamp": description.time("CreationTimestamp") or created_at,
        "labels": description.pairs("Labels"),
        "annotations": description.fields("Annotations"),
        "ownerReferences": [{"kind": owner_kind, "name": owner_name}] if owner_name else _owners(description),
    }


def _built_in(description: Description, subject: Subject, cluster: str) -> list[Record]:
    body = described_kinds.BODIES[subject.kind or ""](description)
    body["metadata"] = _metadata(description, subject)
    body["metadata"]["annotations"] |= body.pop("annotations", {})
    records = decode_object(msgspec.json.encode(body), subject.kind or "", cluster)
    for record in records:
        _forget_unsaid(record, description)
    return records


def _custom(description: Description, subject: Subject, cluster: str) -> list[Record]:
    """Read a custom resource.

    If its nesting cannot be rebuilt, still read its conditions and simple fields.
    """
    nested, loose = described_custom.nested(description.printed), described_custom.loose(description.printed)
    if "spec" not in nested and "status" not in nested:
        nested = {"status": nested}
    whole = {key: as_mapping(nested.get(key)) | loose[key] for key in loose}
    metadata = {"metadata": _metadata(description, subject)}
    # The status is printed after the spec, so its presence shows that the spec is not cut short.
    has_whole_spec = bool(nested.get("spec")) and description.is_whole("Spec") and "Status" in description
    if has_whole_spec:
        record = decode_object(msgspec.json.encode(whole | metadata), subject.kind or "", cluster)[0]
    else:
        record = partial.decode_part(whole | {"spec": loose["spec"]} | metadata, subject, cluster)
    if isinstance(record, Rejected):
        record = partial.decode_part(loose | metadata, subject, cluster)
    if isinstance(record, ObjectRecord):
        partial.add_implied(record)
        record.conditions = record.conditions or None
        record.labels = (record.labels or "") if description.is_whole("Labels") else None
    return [record]


def status_messages(lines: list[str]) -> list[Draft]:
    """The `Message` and `Reason` lines of a description that gives no record."""
    kept = {"Message": "message", "Reason": "reason"}
    fields = map(parse_field, lines)
    return salvage([f"{kept.get(key, 'other')}: {value}" if key else value for key, value in fields])


def _says_enough(description: Description) -> bool:
    return any(parse_field(line).key not in ("Name", "Namespace") for line in description.printed if line)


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
        if record.kind == "StatefulSet":
            record.ready = described_kinds.ready_at_most(description)
    if isinstance(record, PodRecord | NodeRecord | ObjectRecord) and not description.is_whole("Labels"):
        record.labels = None


def _owners(description: Description) -> list[Json]:
    lines = description.lines("Metadata")
    start = lines.index("Owner References:") if "Owner References:" in lines else len(lines)
    fields = dict(reversed([parse_field(line) for line in lines[start:]]))
    return [{"kind": fields["Kind"], "name": fields["Name"]}] if {"Kind", "Name"} <= fields.keys() else []
