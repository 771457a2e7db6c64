"""The answer. The field names of these structs are public JSON keys."""

from datetime import datetime

from msgspec import Struct

from whypending.explain import Change, Finding
from whypending.present.survival import UsualWait


class Gap(Struct):
    started_at: datetime
    ended_at: datetime


class Freshness(Struct):
    cluster: str | None
    provider: str
    as_of: datetime
    # Null for files and for a live look.
    data_age_seconds: float | None
    is_stale: bool
    has_nodes: bool
    # When its pods were not watched.
    gaps: list[Gap]


class Work(Struct, kw_only=True):
    """A workload's pods that share a problem, or that hold or want something."""

    namespace: str | None
    name: str | None
    pods: int
    gpus: int
    team: str | None = None
    # Of all its pods.
    ready: int | None = None
    desired: int | None = None


class Problem(Struct, kw_only=True):
    cluster: str | None
    root_cause: str
    owner: str
    title: str
    since: datetime | None
    pool: str | None = None
    # What its members have in common, such as a node group or a queue.
    subject: str | None = None
    nodes: list[str] = []
    gpus_out: int = 0
    # The most GPUs first.
    work: list[Work] = []
    # `new`, `growing`, `steady` or `easing`, by the last five minutes.
    trend: str | None = None
    incident_id: str | None = None
    message: str | None = None
    # A command that contains the harm.
    action: str | None = None
    suspect_change: Change | None = None
    # These are for what has recovered, with the change that came just before that.
    ended_at: datetime | None = None
    stable_seconds: float | None = None
    relief: Change | None = None

    @property
    def gpus(self) -> int:
        return sum(each.gpus for each in self.work)

    @property
    def pods(self) -> int:
        return sum(each.pods for each in self.work)


class PoolGpus(Struct, kw_only=True):
    cluster: str | None
    pool: str | None
    gpu_model: str | None = None
    gpus: int = 0
    # Pods may go on using GPUs that are out of service.
    used: int = 0
    free: int = 0
    out: int = 0
    wanted: int = 0


class WorkloadStatus(Struct, kw_only=True):
    cluster: str | None
    kind: str | None
    namespace: str | None
    name: str | None
    # Whose move it is: `workload`, `platform`, `provider`, or `none` if it only has to wait or is well.
    move: str
    headline: str
    ready: int | None
    desired: int | None
    # Its open findings by class, and the worst of them.
    causes: dict[str, int] = {}
    finding: Finding | None = None
    fix: str | None = None
    holders: list[Work] = []
    ahead: list[Work] = []
    usual_wait: UsualWait | None = None


class Status(Struct, kw_only=True):
    clusters: list[Freshness]
    # Set if one was asked for. The other lists then hold only what bears on it.
    workloads: list[WorkloadStatus] = []
    broken: list[Problem] = []
    waiting: list[Problem] = []
    owners: list[Problem] = []
    recovered: list[Problem] = []
    pools: list[PoolGpus] = []
    # Why the picture may not be whole.
    limits: list[str] = []
    # True only if nothing is open, and the data is fresh and full enough to show it.
    is_clear: bool = False
    looked_at: str | None = None
