"""What every Kubernetes object shares. A field typed `Raw` is parsed once for each distinct value."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TypeVar

import msgspec
from msgspec import Raw, field

from whypending.model import records

Time = records.Time
Int32 = records.Count
# YAML written by hand leaves numbers and booleans unquoted.
Scalar = str | int | float | bool | None

_Record = TypeVar("_Record", bound=msgspec.Struct)

ABSENT = Raw(b"null")


class Shape(msgspec.Struct, rename="camel", gc=False):
    """The fields that are kept of some part of an object."""


class Annotations(msgspec.Struct, frozen=True, gc=False):
    """The annotations that are kept."""

    kueue_workload: Scalar = field(default=None, name="kueue.x-k8s.io/workload")
    kueue_group_size: Scalar = field(default=None, name="kueue.x-k8s.io/pod-group-total-count")
    kueue_topology: Scalar = field(default=None, name="kueue.x-k8s.io/podset-required-topology")
    volcano_group: Scalar = field(default=None, name="scheduling.k8s.io/group-name")
    volcano_queue: Scalar = field(default=None, name="scheduling.volcano.sh/queue-name")
    kai_group: Scalar = field(default=None, name="pod-group-name")
    kai_fraction: Scalar = field(default=None, name="gpu-fraction")
    kai_gpu_memory: Scalar = field(default=None, name="gpu-memory")
    kai_devices: Scalar = field(default=None, name="gpu-fraction-num-devices")
    request: Scalar = field(default=None, name="autoscaling.x-k8s.io/consume-provisioning-request")
    old_request: Scalar = field(
        default=None, name="cluster-autoscaler.kubernetes.io/consume-provisioning-request"
    )
    mirror: Scalar = field(default=None, name="kubernetes.io/config.mirror")
    config_source: Scalar = field(default=None, name="kubernetes.io/config.source")
    cordon_reason: Scalar = field(default=None, name="node.coreweave.cloud/cordonReason")
    default_class: Scalar = field(default=None, name="storageclass.kubernetes.io/is-default-class")
    status_updated: Scalar = field(default=None, name="cluster-autoscaler.kubernetes.io/last-updated")


class Owner(Shape):
    kind: str | None = None
    name: str | None = None
    uid: str | None = None
    controller: bool | None = None


NO_OWNER = Owner()


class Metadata(Shape):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int32 | None = None
    labels: Raw = ABSENT
    annotations: Annotations | None = None
    owner_references: list[Owner] | None = None

    def key(self, kind: str) -> str:
        """The uid, or a natural key for an object that has none."""
        if self.uid:
            return self.uid
        if not self.name:
            raise ValueError("it has neither a name nor a uid")
        return natural_key(kind, self.namespace, self.name)

    def owner(self) -> Owner:
        """The controller, or else the first owner."""
        if not self.owner_references:
            return NO_OWNER
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return self.owner_references[0]

    def deleting_at(self) -> datetime | None:
        # Go writes a time that is not set as the year 1.
        if self.deletion_timestamp is None or self.deletion_timestamp.year == 1:
            return None
        return self.deletion_timestamp - timedelta(seconds=self.deletion_grace_period_seconds or 0)


class Condition(Shape):
    type: str = ""
    status: str | bool | None = None
    reason: str | None = None
    message: str | None = None
    last_transition_time: Time | None = None


NO_CONDITION = Condition()
TRUTH: dict[str | bool | None, bool] = {
    "True": True,
    True: True,
    "False": False,
    False: False,
    "Unknown": False,
}


def natural_key(kind: str, namespace: str | None, name: str) -> str:
    """What stands in for the uid where a source has none."""
    key = f"{namespace or ''}/{name}"
    return f"~{key}" if kind == "Pod" else f"~{kind}/{key}"


def in_utc(record: _Record) -> _Record:
    """Convert the record's times to UTC. Kubernetes writes UTC, but another tool may have rewritten them."""
    for name in time_fields(type(record)):
        if (value := getattr(record, name)) and value.tzinfo is not UTC:
            setattr(record, name, value.astimezone(UTC))
    return record


@cache
def time_fields(kind: type[msgspec.Struct]) -> list[str]:
    return [each.name for each in msgspec.structs.fields(kind) if each.type in (Time, Time | None)]
