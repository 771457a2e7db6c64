"""The store's rows as typed values, and the one way in which they are fetched."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from whypending.model.catalogue.entries import FailureClass
from whypending.sql.client import Reader

# Keeps a request and its answer well inside what an endpoint allows.
_KEYS_A_QUERY = 10_000
# Replicas have equal rows, which are sent once.
_FOLDED = "SELECT * EXCLUDE (key), list(key) AS keys FROM ({}) GROUP BY ALL ORDER BY ALL"
KEYS = "(SELECT unnest($1::VARCHAR[]))"


class Row(msgspec.Struct, frozen=True, gc=False):
    """Fields are named for the columns that fill them."""


R = TypeVar("R", bound=Row)


class Needs(Row, frozen=True):
    """What a pod asks for. Replicas agree in all of it."""

    has_record: bool | None
    role: str | None
    scheduler: str | None
    priority: int | None
    priority_class: str | None
    image: str | None
    selector: str | None
    affinity: str | None
    tolerations: str | None
    gates: str | None
    volume_claims: str | None
    host_ports: str | None
    topology_rules: str | None
    cpu: float | None
    memory: int | None
    gpus: int | None
    gpu_resource: str | None
    resources: str | None
    pod_group: str | None
    nominated_node: str | None


class Problem(Row, frozen=True):
    """The parts of the engine's conclusion that replicas have in common."""

    cluster: str
    provider: str
    kind: str | None
    namespace: str | None
    name: str | None
    uid: str | None
    node: str | None
    workload_kind: str | None
    workload: str | None
    cause: str
    cause_detail: str | None
    contributing: tuple[str, ...]
    rule: str | None
    named_owner: str | None
    message: str
    node_group: str | None
    node_pool: str | None
    preempted_by: str | None
    # When the nodes were looked at for the deciding verdict.
    evidence_at: datetime | None
    needs: Needs


class Conclusion(Problem, frozen=True):
    """What the engine decided about one subject."""

    subject: str
    cause_subject: str | None
    clock: datetime | None
    team: str | None
    gpus_asked: int | None
    doubts: str | None
    inferred: bool | None
    since: datetime | None
    ended_at: datetime | None
    created_at: datetime | None
    placed_at: datetime | None
    scale_up_id: str | None
    # `last_seen_at` is set if the problem ended only because we stopped seeing its subject. `missing_at` is
    # set too if a later list showed that the subject was gone.
    last_seen_at: datetime | None
    missing_at: datetime | None
    # Null for a job that was deleted while it was queued.
    admitted_at: datetime | None
    # These are null for anything but a pod.
    bound_by: datetime | None
    ready_at: datetime | None
    gone_at: datetime | None


class Sighting(Row, frozen=True):
    """An event or a signal, with its repeats folded."""

    kind: str | None
    name: str | None
    reason: str
    message: str
    role: str | None
    classes: str | None
    at: datetime
    last_at: datetime
    count: int


class Exit(Row, frozen=True):
    """The last time that a container of a pod exited with an error."""

    container: str | None
    exit_code: int | None
    restarts: int | None


class Stall(Row, frozen=True):
    """Why the kubelet says that a container of a pod waits."""

    words: str


class FailingDaemon(Row, frozen=True):
    """A DaemonSet's pod that has an open fault."""

    namespace: str | None
    workload: str
    node: str


class ScaleUp(Row, frozen=True):
    triggered_at: datetime
    scale_up_id: str
    autoscaler: str | None
    node_group: str | None
    claim: str | None
    node_pool: str | None
    zone: str | None
    instance_type: str | None
    spot: bool | None
    placement: str | None
    deadline_at: datetime | None
    ended_at: datetime | None
    requested_nodes: int | None
    joined_nodes: int | None
    ready_nodes: int | None
    outcome: str | None
    failure_class: str | None
    error_code: str | None
    message: str | None
    provider_ids: tuple[str, ...] | None
    nodes: tuple[str, ...] | None
    # The subjects of the cloud's errors and boot logs for this scale-up.
    statements: tuple[str, ...] | None

    @property
    def is_implied(self) -> bool:
        """Whether we inferred this scale-up from the cloud's errors or logs, with no report from an
        autoscaler."""
        return self.autoscaler is None


class NodeLife(Row, frozen=True):
    """A machine that is recreated keeps its name, so a node may have several lives."""

    registered_at: datetime | None
    node: str
    node_pool: str | None
    zone: str | None
    instance_type: str | None
    gpu_model: str | None
    spot: bool | None
    driver_version: str | None
    ready_at: datetime | None
    gpus_ready_at: datetime | None
    removed_at: datetime | None


class NodeState(Row, frozen=True):
    node: str
    health: str
    labels: str | None
    taints: str | None
    cpu: float | None
    memory: int | None
    gpus: int | None
    resources: str | None
    node_pool: str | None
    gpu_model: str | None
    size: int | None
    expects_gpus: bool | None
    added_taints: str | None = None
    lifecycle_taints: str | None = None
    cordon_reason: str | None = None
    lost_gpus: int | None = None


class NodeTrouble(Row, frozen=True):
    """A state in which a node was not fit for pods."""

    first_at: datetime | None
    ready: bool | None
    ready_reason: str | None
    ready_message: str | None
    unschedulable: bool | None
    taints: str | None
    conditions: str | None


class Tenant(Row, frozen=True):
    """The pods of one workload on one node, with their requests added up."""

    node: str
    namespace: str | None
    workload: str | None
    gpus: int
    cpu: float
    memory: int
    host_ports: str | None


class Waiting(Row, frozen=True):
    """The pods of one workload that ask for the same, and have no node."""

    namespace: str | None
    workload: str | None
    selector: str | None
    affinity: str | None
    tolerations: str | None
    gpu_resource: str | None
    gpus: int
    priority: int | None
    pods: int


class Try(Row, frozen=True):
    """A pod of a job that exited with an error."""

    exited_at: datetime | None
    pod: str | None
    node: str | None
    exit_code: int | None
    exit_message: str | None


class Neighbour(Row, frozen=True):
    """A pod in a subject's own namespace."""

    namespace: str | None
    pod: str
    labels: str | None
    node: str | None


class ObjectState(Row, frozen=True):
    kind: str
    namespace: str | None
    name: str | None
    uid: str
    owner_name: str | None
    owner_uid: str | None
    conditions: str | None
    pods: int | None
    gpus: int | None
    queue: str | None
    cluster_queue: str | None
    flavor: str | None
    selector: str | None
    desired: int | None
    ready: int | None
    phase: str | None
    storage_class: str | None
    details: str | None
    queued_nodes: int | None
    booting_nodes: int | None


class GroupState(Row, frozen=True):
    node_group: str
    scale_up_status: str | None
    target: int | None
    max_size: int | None


class Pool(Row, frozen=True):
    pool: str
    taints: str | None
    labels: str | None
    requirements: str | None


class Head(Row, frozen=True):
    """A job that its queue has tried and not admitted."""

    cluster_queue: str
    name: str
    message: str


class Release(Row, frozen=True):
    """The last time that a pod ended and freed GPUs on a node."""

    node: str
    at: datetime


class SuspectNode(Row, frozen=True):
    node: str
    node_pool: str | None
    gpus: int | None
    in_service: bool
    pods: int
    failed_pods: int
    workloads: int
    failed_workloads: tuple[str, ...]
    peer_failure_share: float
    first_seen: datetime
    last_seen: datetime
    message: str | None

    def explains(self, entry: FailureClass, node: str | None, workload: str, since: datetime | None) -> bool:
        """Whether a problem may be this node's doing. `workload` is `namespace/name`."""
        is_here = node == self.node or (entry.traits.defers_to_pods and workload in self.failed_workloads)
        is_a_failure = (
            entry.traits.is_fault and not entry.traits.is_verdict and entry.category != "disruption"
        )
        return is_here and is_a_failure and since is not None and since >= self.first_seen


class Phase(Row, frozen=True):
    phase: str
    seconds: float


class Name(Row, frozen=True):
    name: str


def columns(row: type[Row], table: str) -> str:
    """The select list that fills this row from one table."""
    return ", ".join(f'{table}."{name}"' for name in row.__struct_fields__)


def rows_of(table: str, keys: str = KEYS, column: str = "subject", index: str = "subjects") -> str:
    """SQL for a table's rows with these keys.

    History is read only for keys that the hot `index` table lacks.
    """
    return f"""(FROM hot.{table} WHERE {column} IN ({keys} INTERSECT SELECT {column} FROM hot.{index})
        UNION ALL FROM work.{table} WHERE {column} IN ({keys} EXCEPT SELECT {column} FROM hot.{index}))"""


def in_batches(keys: Collection[str]) -> list[list[str]]:
    ordered = sorted(keys)
    return [ordered[start : start + _KEYS_A_QUERY] for start in range(0, len(ordered), _KEYS_A_QUERY)]


def fetch(reader: Reader, row: type[R], sql: str, *parameters: object) -> dict[Any, list[R]]:
    """A statement's rows by their column `key`, in the order of the other columns."""
    found = defaultdict(list)
    for values in reader.query(_FOLDED.format(sql), parameters).dicts():
        each = msgspec.convert(values, row)
        for key in values["keys"]:
            found[key].append(each)
    return found


def node_subject(cluster: str, node: str | None) -> str:
    return f"{cluster}/Node//{node or ''}"
