"""A report's figures on GPUs: by family and cloud, by pool and by team. Field names are public JSON keys."""

from msgspec import Struct


class Percentiles(Struct, kw_only=True):
    """Percentiles of some waits. One may still grow if an unfinished wait is no longer than it."""

    waits: int
    p50_seconds: float
    p95_seconds: float
    shortest_unfinished_seconds: float | None


class Tries(Struct, kw_only=True):
    """The success rate is of those with a known outcome."""

    count: int
    success_rate: float | None
    stockouts: int
    median_seconds_to_usable: float | None


class Offer(Struct, kw_only=True):
    """One GPU family on one cloud.

    The family is null for work whose GPU is unknown, or that accepts several.
    """

    gpu_family: str | None
    provider: str
    # Time to schedule: for each pod, and with the pods of a job as one wait, until the last.
    pods: Percentiles | None
    gangs: Percentiles | None
    # Counting every attempt, and then counting an attempt with its retries as one.
    scale_ups: Tries | None
    node_requests: Tries | None
    held_gpu_hours: float
    # Waiting before the start-up phase.
    waiting_gpu_hours: float
    # Null for a team, since nodes belong to none.
    installed_gpu_hours: float | None


class Use(Struct, kw_only=True):
    """What became of the GPUs of a pool, of a family or of all. Costs leave out the unpriced hours."""

    cluster: str | None = None
    node_pool: str | None = None
    gpu_family: str | None = None
    # The last three add up to the first.
    installed_gpu_hours: float
    held_gpu_hours: float
    idle_gpu_hours: float
    unusable_gpu_hours: float
    installed_cost: float | None
    held_cost: float | None
    idle_cost: float | None
    unusable_cost: float | None
    unpriced_gpu_hours: float


class GpuUse(Struct, kw_only=True):
    """Families and pools are in the order of their idle hours' cost, and then of those hours."""

    currency: str
    total: Use
    families: list[Use]
    pools: list[Use]
    # The families with no price of their own, which use the `default` price if there is one.
    default_priced: list[str]
    unpriced: list[str]


class Demand(Struct, kw_only=True):
    """The waiting for one family, sampled like idle GPUs. The last three add up to the first."""

    gpu_family: str | None
    waiting_gpu_hours: float
    idle_here_gpu_hours: float
    idle_elsewhere_gpu_hours: float
    short_gpu_hours: float
    # Where work waited while GPUs stood idle elsewhere, and where those stood. The most come first.
    waiting_clusters: list[str]
    idle_clusters: list[str]


class Team(Struct, kw_only=True):
    team: str
    held_gpu_hours: float
    waiting_gpu_hours: float
    # A part of the waiting.
    fault_gpu_hours: float
    top_fault: str | None


class Quota(Struct, kw_only=True):
    cluster: str
    kind: str
    namespace: str | None
    name: str
    teams: list[str]
    granted_gpu_hours: float
    used_gpu_hours: float
