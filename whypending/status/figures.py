"""The result of `status`. The field names of these structs are public JSON keys."""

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
    # Null when the data comes from files or straight from a cluster.
    data_age_seconds: float | None
    is_stale: bool
    has_nodes: bool
    # The periods in which its pods were not watched.
    gaps: list[Gap]


class Work(Struct, kw_only=True):
    """The pods of one workload that share a problem, hold GPUs, or are ahead in a queue."""

    namespace: str | None
    name: str | None
    pods: int
    gpus: int
    team: str | None = None
    # These two count all the workload's pods.
    ready: int | None = None
    desired: int | None = None


class Problem(Struct, kw_only=True):
    cluster: str | None
    root_cause: str
    owner: str
    title: str
    since: datetime | None
    pool: str | None = None
    # What the findings have in common, such as a node group or a queue.
    subject: str | None = None
    nodes: list[str] = []
    gpus_out: int = 0
    # The most GPUs first.
    work: list[Work] = []
    # `new`, `growing`, `steady` or `easing`, by the last five minutes.
    trend: str | None = None
    incident_id: str | None = None
    message: str | None = None
    # A command that limits the damage, such as cordoning a node.
    action: str | None = None
    suspect_change: Change | None = None
    # These three are set for a problem that has recovered. `relief` is the change made just before it did.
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
    # This can overlap `out`, since pods may keep running on a node that is out of service.
    used: int = 0
    free: int = 0
    out: int = 0
    wanted: int = 0


class WorkloadStatus(Struct, kw_only=True):
    cluster: str | None
    kind: str | None
    namespace: str | None
    name: str | None
    # Who has to act: `workload`, `platform`, `provider`, or `none` if it only has to wait or is healthy.
    move: str
    headline: str
    ready: int | None
    desired: int | None
    # Its open findings by class, and the worst of them. With none open, `finding` is the one that ended it.
    causes: dict[str, int] = {}
    finding: Finding | None = None
    fix: str | None = None
    holders: list[Work] = []
    ahead: list[Work] = []
    usual_wait: UsualWait | None = None


class Status(Struct, kw_only=True):
    clusters: list[Freshness]
    # Set if a workload was named. The other lists then hold only what affects it.
    workloads: list[WorkloadStatus] = []
    broken: list[Problem] = []
    waiting: list[Problem] = []
    owners: list[Problem] = []
    recovered: list[Problem] = []
    pools: list[PoolGpus] = []
    # Why the status may be incomplete.
    limits: list[str] = []
    # True only if nothing is open, and the data is fresh and full enough to show it.
    is_clear: bool = False
    looked_at: str | None = None
