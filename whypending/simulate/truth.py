"""What really happened, as of the fleet's end. Times are whole seconds, as the objects give them."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(slots=True, kw_only=True)
class _Row:
    cluster: str
    provider: str
    story: str


@dataclass(slots=True, kw_only=True)
class PodTruth(_Row):
    uid: str
    namespace: str
    name: str
    # Names one run of the story.
    episode: str
    # The uid of the first pod in a chain of replacements.
    wait_id: str
    team: str
    gpus: int
    priority: int
    workload_kind: str | None
    workload: str | None
    excluded_reason: str | None
    created_at: datetime
    # Creation, or the lifting of the last gate.
    started_at: datetime
    scheduled_at: datetime | None
    ready_at: datetime | None
    # When it finished or was deleted, whichever came first.
    ended_at: datetime | None
    deleted_at: datetime | None
    node: str | None
    outcome: str
    wait_seconds: float
    # What held it up before binding, and for how long by cause.
    root_cause: str | None
    seconds_by_cause: dict[str, float]
    # What went wrong after binding.
    failure: str | None

    @property
    def counts(self) -> bool:
        return self.excluded_reason is None


@dataclass(slots=True, kw_only=True)
class WaitTruth(_Row):
    """A wait that the statistics count: one pod, or a chain of pods that replaced each other while
    Pending."""

    wait_id: str
    pod_uids: tuple[str, ...]
    team: str
    gpus: int
    priority: int
    started_at: datetime
    wait_seconds: float
    outcome: str
    root_cause: str | None


@dataclass(slots=True, kw_only=True)
class JobTruth(_Row):
    """One admission attempt of a queued job. `uid` is the top owner's."""

    uid: str
    kind: str
    namespace: str
    name: str
    team: str
    attempt: int
    queue: str
    cluster_queue: str | None
    flavor: str | None = None
    pods: int
    gpus: int
    submitted_at: datetime
    quota_reserved_at: datetime | None = None
    admitted_at: datetime | None = None
    scheduled_at: datetime | None = None
    ready_at: datetime | None = None
    evicted_at: datetime | None = None
    eviction_reason: str | None = None
    deleted_at: datetime | None = None
    # What kept it from admission, or what caused its requeue backoff. Its pods have their own rows.
    root_cause: str | None = None
    queue_seconds: float = 0


@dataclass(slots=True, kw_only=True)
class ScaleUpTruth(_Row):
    """One increase of a node group, or one Karpenter claim."""

    autoscaler: str
    node_group: str
    node_pool: str
    claim: str | None = None
    zone: str
    instance_type: str
    spot: bool
    compact_placement: bool
    requested_nodes: int
    triggered_at: datetime
    ended_at: datetime | None = None
    outcome: str = "in_progress"
    failure_class: str | None = None
    node_uids: list[str] = field(default_factory=list)
    pod_uids: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class NodeTruth(_Row):
    uid: str
    name: str
    provider_id: str
    node_pool: str
    zone: str
    instance_type: str
    gpus: int
    spot: bool
    node_image: str
    registered_at: datetime
    ready_at: datetime | None = None
    gpus_ready_at: datetime | None = None
    removed_at: datetime | None = None
    failure: str | None = None


@dataclass(slots=True, kw_only=True)
class FailureTruth(_Row):
    """A failure of something other than a pod, a node or a scale-up."""

    failure_class: str
    kind: str
    namespace: str | None
    name: str
    uid: str
    started_at: datetime
    # For a job whose pods cannot be created: the GPUs that it wants, and when it is deleted.
    gpus: int = 0
    ended_at: datetime | None = None


@dataclass(slots=True, kw_only=True)
class IncidentTruth(_Row):
    """The pods that one cause hit in one run of a story."""

    root_cause: str
    started_at: datetime
    pod_uids: tuple[str, ...]
    teams: frozenset[str]


@dataclass(slots=True, kw_only=True)
class PreemptionTruth(_Row):
    victim_uid: str
    victim_team: str
    preemptor_uid: str
    preemptor_team: str
    at: datetime


@dataclass(slots=True, kw_only=True)
class ImagePullTruth(_Row):
    pod_uid: str
    image: str
    seconds: float


@dataclass(slots=True)
class Truth:
    pods: dict[str, PodTruth] = field(default_factory=dict)
    waits: list[WaitTruth] = field(default_factory=list)
    jobs: list[JobTruth] = field(default_factory=list)
    scale_ups: list[ScaleUpTruth] = field(default_factory=list)
    nodes: list[NodeTruth] = field(default_factory=list)
    failures: list[FailureTruth] = field(default_factory=list)
    incidents: list[IncidentTruth] = field(default_factory=list)
    preemptions: list[PreemptionTruth] = field(default_factory=list)
    image_pulls: list[ImagePullTruth] = field(default_factory=list)

    def classes(self) -> set[str]:
        """Every failure class that occurred."""
        found = {pod.root_cause for pod in self.pods.values()} | {pod.failure for pod in self.pods.values()}
        found |= {job.root_cause for job in self.jobs} | {node.failure for node in self.nodes}
        found |= {row.failure_class for row in self.scale_ups} | {row.failure_class for row in self.failures}
        return {name for name in found if name}
