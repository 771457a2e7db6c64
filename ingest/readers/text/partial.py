"""Records of objects that text shows only in part.

Fields that it does not show are unknown, and not empty.
"""

import re
from functools import cache

import msgspec

from whypending.ingest.decoding import decode_object
from whypending.ingest.decoding.shapes import natural_key
from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.signs import Json, as_mapping, kind_by_signs, mappings_in
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.pod_lists import UNNAMED_GATES
from whypending.ingest.readers.text.subjects import NAME, Subject, is_namespaced
from whypending.model import packed
from whypending.model.kinds import BY_NAME
from whypending.model.records import AUTOSCALER_STATUS, NodeRecord, ObjectRecord, PodRecord, Record

# Kueue names a Workload after its owner's kind and name, and five characters of a hash.
_WORKLOAD_NAME = re.compile(r"(job|jobset|mpijob)-(.+)-[0-9a-f]{5}")
_OWNER_KINDS = {"job": "Job", "jobset": "JobSet", "mpijob": "MPIJob"}
_OF_THE_SPEC = (
    "selector affinity tolerations gates volume_claims host_ports topology_rules resource_claims "
    "claim_templates pod_group"
)


def identify(kind: str | None, namespace: object, name: object, asked: Subject) -> Subject:
    """The object's kind, namespace and name: from the text, or else from the kubectl command above it."""
    kind = kind or asked.kind
    # Compare without the API group, since a command says `nodepool` for both Karpenter's and CoreWeave's.
    is_asked = (asked.kind or "").partition(".")[0] == (kind or "").partition(".")[0]
    namespace = _as_name(namespace) or asked.namespace if is_namespaced(kind) else None
    return Subject(kind, namespace, _as_name(name or (asked.name if is_asked else None)))


def _as_name(value: object) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(NAME, value) else None


def key_of(subject: Subject) -> str:
    return natural_key(subject.kind or "", subject.namespace, subject.name or "")


def read_excerpt(body: Json, asked: Subject, cluster: str) -> Object | None:
    """The record of an object without a `kind`, if its kind can be told and it has a status."""
    metadata, status = as_mapping(body.get("metadata")), as_mapping(body.get("status"))
    subject = identify(kind_by_signs(body), metadata.get("namespace"), metadata.get("name"), asked)
    if subject.kind not in BY_NAME or subject.kind in ("Event", AUTOSCALER_STATUS) or not status:
        return None
    record = decode_part(body, subject, cluster)
    if isinstance(record, PodRecord):
        # A copied fragment may start and stop anywhere in the spec, so an empty field is unknown.
        for name in _OF_THE_SPEC.split():
            setattr(record, name, getattr(record, name) or None)
        if record.scheduled is None and mappings_in(status.get("containerStatuses")):
            record.scheduled = True
        if record.scheduled_reason == "SchedulingGated":
            record.gates = record.gates or UNNAMED_GATES
    return record if isinstance(record, Object) else None


def ready_message(record: Record, subject: Subject) -> Draft | None:
    """An event for a node or NodeClaim that is not ready and has no age, since no deadline can be applied
    to it."""
    if isinstance(record, NodeRecord) and not (record.created_at or record.ready) and record.ready_message:
        since = record.ready_changed_at.isoformat() if record.ready_changed_at else ""
        return Draft(record.ready_message, record.ready_reason or "", True, last=since, subject=subject)
    if isinstance(record, ObjectRecord) and record.kind == "NodeClaim" and not record.created_at:
        steps = {each.type: each for each in packed.conditions(record.conditions)}
        launch, joining = steps.get("Launched"), steps.get("Registered")
        if joining and joining.status != "True" and (launch is None or launch.status == "True"):
            return Draft(joining.message, joining.reason, True, subject=subject)
    return None


def decode_part(body: Json, subject: Subject, cluster: str) -> Record:
    """Decode part of an object, leaving missing fields null instead of giving them a whole object's
    defaults."""
    identity = {"name": subject.name, "namespace": subject.namespace, "uid": key_of(subject)}
    metadata = as_mapping(body.get("metadata")) | identity
    record, blank = (
        decode_object(msgspec.json.encode(each), subject.kind or "", cluster)[0]
        for each in (body | {"metadata": metadata}, {"metadata": identity})
    )
    if isinstance(record, PodRecord | NodeRecord | ObjectRecord):
        for name in record.__struct_fields__:
            is_default = name not in identity and getattr(record, name) == getattr(blank, name)
            if is_default and name in _nullable_fields(type(record)):
                setattr(record, name, None)
    if isinstance(record, ObjectRecord):
        add_implied(record)
    return record


@cache
def _nullable_fields(record_type: type[Record]) -> frozenset[str]:
    return frozenset(each.name for each in msgspec.structs.fields(record_type) if each.default is None)


def add_implied(record: ObjectRecord) -> None:
    """Fill in fields that follow from the visible ones, such as a Workload's owner from its name."""
    if record.kind == "Workload" and not record.owner_name:
        if named := _WORKLOAD_NAME.fullmatch(record.name or ""):
            record.owner_kind, record.owner_name = _OWNER_KINDS[named[1]], named[2]
            record.owner_uid = natural_key(record.owner_kind, record.namespace, named[2])
    elif BY_NAME[record.kind].is_job and re.search(r"(?m)^Suspended\tTrue\t", record.conditions or ""):
        record.suspended = True
