"""Records: what watchers and file readers emit, Kafka carries and the store keeps as facts.

A record is flat, trimmed by allow-list and redacted, and not yet interpreted. Its `type` tag
carries the format version. Fields may be added to a version, with a default; nothing else may
change. Times are UTC. `None` means "not on record", and an empty string means "known to be empty".

Collections are packed as text, sorted, so that equal content compares equal:

    pairs        `app=web,tier=gpu`
    taints       `nvidia.com/gpu=present:NoSchedule,dedicated=:NoExecute`
    tolerations  `sku=gpu:NoSchedule` is Equal, `sku:NoSchedule` is Exists, and `sla>9:` and `sla<9:` are
                 Gt and Lt; key and effect may be empty
    affinity     `zone In a|b,gpu Exists;pool In x`: terms by `;` (any), expressions by `,` (all);
                 a field expression has the key `metadata.name`
    conditions   one a line: type, status, reason, RFC 3339 time and message, separated by tabs
    amounts      pairs of a resource and a plain number: `cpu=0.5,memory=1073741824`. A queue's
                 resources follow their flavor: `a100:nvidia.com/gpu=8`

A `,` or `=` inside a key or value of `pairs` is written `%2C` or `%3D`.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec

FORMAT_VERSION = 1

# Keeps the kinds that share a name apart wherever a kind is spelled as one string.
KARPENTER_POOL = "NodePool.karpenter.sh"
COREWEAVE_POOL = "NodePool.compute.coreweave.com"
VOLCANO_GROUP = "PodGroup.scheduling.volcano.sh"
KAI_GROUP = "PodGroup.scheduling.run.ai"
COSCHEDULING_GROUP = "PodGroup.scheduling.x-k8s.io"
KUBERNETES_GROUP = "PodGroup.scheduling.k8s.io"
PROVISIONING_REQUEST = "ProvisioningRequest"
AUTOSCALER_STATUS = "AutoscalerStatus"
# The kind of the events that hold a cloud's own statements.
CLOUD = "Cloud"
# The reasons of such events, in order: lines of a machine's log that show a cause, the cloud's error for a
# launch, a note that something was read and showed no cause, and a note of why something could not be read.
BOOT_LOG, CLOUD_ERROR, NOTHING_FOUND, NOT_READ = "BootLog", "LaunchError", "NothingFound", "NotRead"
ANY_KIND = "*"
UNKNOWN_CLUSTER = "unknown"

# Checked as a record is decoded. Counts are summed, so they stay far below what a column holds.
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Count = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
Bytes = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _Record(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    cluster: str
    # The uid of `kube-system`, which tells two clusters under one name apart. Only watchers know it.
    cluster_uid: str | None = None


class _Fact(_Record, kw_only=True):
    """One version of one object."""

    # Where the source has no uid: `~` and a natural key, which for a pod is `~<namespace>/<name>`.
    uid: str
    name: str | None = None
    namespace: str | None = None
    resource_version: str | None = None
    created_at: Time | None = None
    # When a watcher saw this version, by the API server's clock. Files do not say.
    seen_at: Time | None = None
    # The watch reported the object gone. Never set from absence.
    deleted: bool = False
    # When deletion was asked for: `deletionTimestamp` less its grace period.
    deleting_at: Time | None = None


class EventRecord(_Fact, kw_only=True, tag="event.v1"):
    """A Kubernetes event. `kind`, `namespace` and `name` are those of the object it is about.

    A line of a container's log is an event with the reason `ContainerLog`. What a cloud says of a machine
    or a group is an event of the kind `Cloud`, with the machine as its name.
    """

    kind: str | None = None
    object_uid: str | None = None
    warning: bool = False
    reason: str = ""
    message: str = ""
    component: str | None = None
    first_seen: Time
    last_seen: Time
    count: Count = 1
    # Only a cloud's statement has one: the group that it is about, as the autoscaler or the cloud spells it.
    node_group: str | None = None


class PodRecord(_Fact, kw_only=True, tag="pod.v1"):
    """A pod. Requests are the effective ones, over init containers, sidecars and overhead."""

    labels: str | None = None
    annotations: str | None = None
    owner_kind: str | None = None
    owner_name: str | None = None
    owner_uid: str | None = None
    scheduler: str | None = None
    priority: Count | None = None
    priority_class: str | None = None
    image: str | None = None
    node: str | None = None
    nominated_node: str | None = None
    selector: str | None = None
    affinity: str | None = None
    tolerations: str | None = None
    # Comma-separated names.
    gates: str | None = None
    volume_claims: str | None = None
    host_ports: str | None = None
    # Required rules, one a line: `affinity`, `anti-affinity` or `spread`, the topology key and
    # the label selector, separated by tabs.
    topology_rules: str | None = None
    cpu: float | None = None
    memory: Bytes | None = None
    # Whole accelerators, and MIG or other shares of one.
    gpus: Count = 0
    gpu_slices: Count = 0
    gpu_resource: str | None = None
    # Pairs: every requested resource other than cpu and memory, as whole numbers.
    resources: str | None = None
    phase: str | None = None
    reason: str | None = None
    message: str | None = None
    # The `PodScheduled` condition.
    scheduled: bool | None = None
    scheduled_reason: str | None = None
    scheduled_message: str | None = None
    scheduled_changed_at: Time | None = None
    # The `Ready` condition.
    ready: bool | None = None
    ready_changed_at: Time | None = None
    # The `DisruptionTarget` condition, while it is true.
    disruption_reason: str | None = None
    disruption_message: str | None = None
    disrupted_at: Time | None = None
    # The earliest start of a regular container, and the last exit once the phase is final.
    started_at: Time | None = None
    finished_at: Time | None = None
    # The container in the worst state, if one is waiting on an error or has exited with one.
    container: str | None = None
    restarts: Count = 0
    waiting_reason: str | None = None
    waiting_message: str | None = None
    exit_reason: str | None = None
    exit_code: Count | None = None
    exit_message: str | None = None
    exited_at: Time | None = None
    # The names of its ResourceClaims. One that is made from a template appears once it exists.
    resource_claims: str | None = None
    # Pairs: each ResourceClaimTemplate, and how many claims are made from it.
    claim_templates: str | None = None
    # Kubernetes' own gangs: a PodGroup's name, or in 1.35 `workload/group` and any `/replica`.
    # Other schedulers name the group in `annotations` or `labels`.
    pod_group: str | None = None
    # The init container that the others wait for. It is empty where a table shows one and not its name.
    init_container: str | None = None
    init_started_at: Time | None = None
    # A container that runs and keeps the pod from being Ready. One that has finished its work does not count.
    unready_container: str | None = None


class NodeRecord(_Fact, kw_only=True, tag="node.v1"):
    """A node. `cpu`, `memory`, `gpus` and `resources` are allocatable, packed as for a pod."""

    labels: str | None = None
    annotations: str | None = None
    provider_id: str | None = None
    taints: str | None = None
    unschedulable: bool = False
    cpu: float | None = None
    memory: Bytes | None = None
    gpus: Count = 0
    gpu_slices: Count = 0
    gpu_capacity: Count = 0
    resources: str | None = None
    # The `Ready` condition; `Unknown` is false here.
    ready: bool | None = None
    ready_reason: str | None = None
    ready_message: str | None = None
    ready_changed_at: Time | None = None
    # Every other condition.
    conditions: str | None = None
    node_image: str | None = None
    kubelet_version: str | None = None
    # Pairs: who last set its `labels`, its `taints` and its `cordon`.
    managers: str | None = None


class ObjectRecord(_Fact, kw_only=True, tag="object.v1"):
    """Any other watched kind. Counts that change with every pod, such as a Job's, are left out."""

    kind: str
    labels: str | None = None
    # The controller, or else the first owner.
    owner_kind: str | None = None
    owner_name: str | None = None
    owner_uid: str | None = None
    # A Workload's admission checks are conditions of the type `AdmissionCheck`, with the state
    # as status and the check's name as reason.
    conditions: str | None = None
    # Jobs of every kind, Workloads, Deployments and StatefulSets. `pods` and `gpus` are totals.
    suspended: bool | None = None
    pods: Count | None = None
    gpus: Count | None = None
    priority: Count | None = None
    queue: str | None = None
    cluster_queue: str | None = None
    flavor: str | None = None
    # Pairs: a Service's selector, the node selector of a job's largest GPU pod set, or the labels of
    # a pool's or a ResourceFlavor's nodes.
    selector: str | None = None
    # Counts of pods, or of an EndpointSlice's endpoints, or the target and current nodes of a CoreWeave pool.
    desired: Count | None = None
    ready: Count | None = None
    # For PersistentVolumeClaims.
    phase: str | None = None
    storage_class: str | None = None
    # NodeClaims and node pools. ResourceClaims and ResourceSlices have a node too.
    node: str | None = None
    provider_id: str | None = None
    instance_type: str | None = None
    taints: str | None = None
    # Pairs, for people to read: a quota's `hard.*` and `used.*`, a pool's limits, a Service's `type`.
    details: str | None = None
    # One term of an affinity: what a Karpenter pool's template or a NodeClaim allows of a node's labels.
    # Of a ResourceQuota, its scopes in the same form.
    requirements: str | None = None
    # Karpenter's pools and NodeClaims. The class is `Kind/name`.
    startup_taints: str | None = None
    node_class: str | None = None
    weight: Count | None = None
    # Whether a pool may grow for a waiting pod.
    autoscaling: bool | None = None
    # CoreWeave's pools. Queued nodes wait for a machine, and booting ones have theirs.
    min_nodes: Count | None = None
    max_nodes: Count | None = None
    queued_nodes: Count | None = None
    booting_nodes: Count | None = None
    # Amounts: a Karpenter pool's limits or a ClusterQueue's nominal quota, and what counts against them.
    # A watcher sends no version for a change in their usage alone. For any later moment, add up the
    # `usage` of the queue's Workloads, or the `capacity` of the pool's NodeClaims.
    limits: str | None = None
    usage: str | None = None
    borrowing_limits: str | None = None
    # Amounts: what a NodeClaim or a PodGroup needs at least, and what a NodeClaim's machine has. The
    # `capacity` of a ResourceClaim, its template or a ResourceSlice is its whole accelerators.
    requests: str | None = None
    capacity: str | None = None
    allocatable: str | None = None
    # Kueue's queues, and the tolerations that a ResourceFlavor gives to pods.
    queueing_strategy: str | None = None
    stop_policy: str | None = None
    cohort: str | None = None
    tolerations: str | None = None
    # For every kind that has `pods`. A Workload that is not active is `suspended`.
    priority_class: str | None = None
    requeue_count: Count | None = None
    # When the back-off ends. This is the only time in a record that may be in the future.
    requeue_at: Time | None = None
    # Pairs: each reason for which a Workload was evicted, and how often.
    evictions: str | None = None
    # PodGroups. KAI gives a condition for each of its reasons.
    min_pods: Count | None = None
    group_conditions: str | None = None
    # Jobs of every kind and Workloads: as for a pod, in total over all pod sets.
    claim_templates: str | None = None
    # ResourceClaims and their templates: `class=2,other=all|fallback=1`, with alternatives in order of
    # preference, and the selectors' expressions, one a line.
    device_requests: str | None = None
    device_selectors: str | None = None
    # What a claim was allocated or a ResourceSlice offers: `driver/pool/device`, separated by commas.
    devices: str | None = None
    # The uids of the pods that use a claim, separated by commas.
    reserved_for: str | None = None
    # ResourceSlices. Pairs count the devices of each `type` and `productName`. Only the slices of
    # a device pool's highest generation count, once there are `pool_slices` of them.
    driver: str | None = None
    device_types: str | None = None
    device_models: str | None = None
    pool_generation: Bytes | None = None
    pool_slices: Count | None = None
    # Pairs: who last set its `template`, its `limits` or its `stop` policy.
    managers: str | None = None
    # DaemonSets, Deployments and StatefulSets: their template's images, separated by commas, and its number.
    images: str | None = None
    revision: str | None = None


class GroupRecord(_Fact, kw_only=True, tag="group.v1"):
    """One node group in cluster-autoscaler's status. `name` is its id; none means the whole cluster."""

    # The status's own time.
    observed_at: Time
    health: str | None = None
    scale_up_status: str | None = None
    scale_up_changed_at: Time | None = None
    target: Count | None = None
    min_size: Count | None = None
    max_size: Count | None = None
    registered: Count | None = None
    ready: Count | None = None
    not_started: Count | None = None
    unregistered: Count | None = None
    long_unregistered: Count | None = None
    error_code: str | None = None
    error_message: str | None = None
    unready: Count | None = None
    health_changed_at: Time | None = None
    # The rest is for the whole cluster. A status that names this many groups at one time names them all.
    node_groups: Count | None = None
    message: str | None = None
    # The watcher resends this record, changed or not, each time that the status's timestamp advances this
    # much. If it then stops while heartbeats go on, the autoscaler has stopped.
    repeat_seconds: Count | None = None


class Heartbeat(_Record, kw_only=True, tag="heartbeat.v1"):
    """States that every change to one kind between these two times was seen and has been delivered.

    Files give a heartbeat of zero length, at the time when they were taken. The newest heartbeat is the
    cluster's clock. One whose kind is `None` sets the clock but claims no coverage.
    """

    kind: str | None = None
    started_at: Time
    ended_at: Time
    watched: bool = True
    # Set when only one namespace was watched.
    namespace: str | None = None
    # The operator's override of the detected provider.
    provider: str | None = None


class Listing(_Record, kw_only=True, tag="listing.v1"):
    """A part of a completed list: every uid that existed at `listed_at`, from `after` through `through`.

    Each part stands alone, so that a list of any length fits Kafka's messages in any order.
    `listed_at` is taken before the list is asked for. A part whose `through` is empty bounds no uid:
    it says that its objects were seen, and nothing about any other.
    """

    kind: str
    namespace: str | None = None
    listed_at: Time
    # Exclusive and inclusive bounds in string order; `None` is unbounded.
    after: str | None = None
    through: str | None = None
    uids: str


class Rejected(_Record, kw_only=True, tag="rejected.v1"):
    """Input that could not be read."""

    source: str
    position: str
    error: str
    # Redacted, and never holding a field that the allow-list would have dropped.
    excerpt: str | None = None
    # Set if a heartbeat might wrongly claim that this record was delivered: its kind, or `ANY_KIND`.
    lost_kind: str | None = None
    # The cluster's time at which the record should have arrived.
    lost_at: Time | None = None
    # The whole record as JSON, redacted, if a later release may be able to use it.
    record: str | None = None


Fact = EventRecord | PodRecord | NodeRecord | ObjectRecord | GroupRecord
Record = Fact | Heartbeat | Listing | Rejected

# The watched kind behind each type of fact. An `ObjectRecord` names its own.
KIND_OF: dict[type[Record], str] = {
    EventRecord: "Event",
    PodRecord: "Pod",
    NodeRecord: "Node",
    GroupRecord: AUTOSCALER_STATUS,
}


def group_by_type(records: Iterable[Record]) -> dict[type[Record], list[Record]]:
    """Groups records by type, so that each group can be processed in bulk."""
    by_type: defaultdict[type[Record], list[Record]] = defaultdict(list)
    for record in records:
        by_type[type(record)].append(record)
    return dict(by_type)
