"""Decodes an object with the shape for its kind. One that cannot be decoded becomes a `Rejected`."""

from datetime import datetime
from functools import cache
from typing import Any

import msgspec

from whypending.ingest.decoding import batch, devices, kueue, pools, supporting
from whypending.ingest.decoding.autoscaler import StatusConfigMap
from whypending.ingest.decoding.events import Event
from whypending.ingest.decoding.nodes import Node
from whypending.ingest.decoding.objects import Object
from whypending.ingest.decoding.pod_groups import PodGroup
from whypending.ingest.decoding.pods import Pod
from whypending.ingest.decoding.shapes import Shape
from whypending.ingest.redaction import redact
from whypending.model.errors import InputError
from whypending.model.kinds import KINDS
from whypending.model.records import AUTOSCALER_STATUS, COREWEAVE_POOL, KARPENTER_POOL, Record, Rejected

# msgspec's errors are ValueErrors.
UNREADABLE = (ValueError, RecursionError, OverflowError)

# A kind that is not listed keeps its metadata, phase and conditions.
_SHAPES: dict[str, type[Shape]] = {
    "Event": Event,
    "Pod": Pod,
    "Node": Node,
    AUTOSCALER_STATUS: StatusConfigMap,
    "Job": batch.Job,
    "JobSet": batch.JobSet,
    "MPIJob": batch.MPIJob,
    "Workload": kueue.Workload,
    "LocalQueue": kueue.Queue,
    "ClusterQueue": kueue.ClusterQueue,
    "ResourceFlavor": kueue.ResourceFlavor,
    "WorkloadPriorityClass": kueue.WorkloadPriorityClass,
    **{kind.name: PodGroup for kind in KINDS if kind.kind == "PodGroup"},
    "ProvisioningRequest": batch.ProvisioningRequest,
    "NodeClaim": pools.NodeClaim,
    KARPENTER_POOL: pools.KarpenterPool,
    COREWEAVE_POOL: pools.CoreWeavePool,
    "ResourceClaim": devices.ResourceClaim,
    "ResourceClaimTemplate": devices.ResourceClaimTemplate,
    "ResourceSlice": devices.ResourceSlice,
    "DaemonSet": supporting.DaemonSet,
    "Deployment": supporting.Replicated,
    "StatefulSet": supporting.Replicated,
    "PersistentVolumeClaim": supporting.PersistentVolumeClaim,
    "StorageClass": supporting.StorageClass,
    "ResourceQuota": supporting.ResourceQuota,
    "Service": supporting.Service,
    "EndpointSlice": supporting.EndpointSlice,
}


class _Identity(Shape):
    namespace: str | None = None
    name: str | None = None


class _Identified(Shape):
    metadata: _Identity


def decode_object(
    raw: bytes | msgspec.Raw, kind: str, cluster: str, seen_at: datetime | None = None, deleted: bool = False
) -> list[Record]:
    """The records for one object in JSON. `kind` is a `Kind.name`; the object need not state its own.

    Most kinds give one record; the autoscaler's status gives one for each group. An object that
    cannot be read gives a `Rejected` that holds its name and the path of the fault, and no values.
    """
    try:
        shape = _decoder(kind).decode(raw)
        if isinstance(shape, Object):
            return [shape.record(kind, cluster, seen_at, deleted)]
        if kind == AUTOSCALER_STATUS:
            return list(shape.records(cluster, seen_at, deleted))
        return [shape.record(cluster, seen_at, deleted)]
    except (*UNREADABLE, InputError) as error:
        reason = f"cannot read this {kind}: {describe_fault(error)}"
        return [Rejected(cluster=cluster, source=kind, position=_name_of(raw), error=reason)]


def describe_fault(error: Exception) -> str:
    """Why some JSON could not be read, without quoting any of its content."""
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, UnicodeError):
        return "it is not valid UTF-8"
    return redact(str(error))[:300]


@cache
def _decoder(kind: str) -> msgspec.json.Decoder[Any]:
    # Not strict, because log pipelines turn numbers into strings.
    return msgspec.json.Decoder(_SHAPES.get(kind, Object), strict=False)


def _name_of(raw: bytes | msgspec.Raw) -> str:
    try:
        identity = msgspec.json.decode(raw, type=_Identified).metadata
    except UNREADABLE:
        return "unnamed"
    return redact("/".join(filter(None, (identity.namespace, identity.name))))[:320] or "unnamed"
