"""A report's figures, with `gpu_figures.py`. Field names are public JSON keys; a share runs from 0 to 1."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from whypending.explain import Evidence
from whypending.report.gpu_figures import Demand, GpuUse, Offer, Percentiles, Quota, Team

Status = Literal["met", "missed", "undecided"]


class Attainment(Struct, kw_only=True):
    """How one group of waits did against one target. Both shares are of the decided waits."""

    target: str
    percent: float
    within_seconds: float
    met: int
    missed: int
    undecided: int
    attainment: float | None
    error_budget_used: float | None
    status: Status
    # There are too few waits for a verdict, so the status is `undecided`.
    too_few: bool

    @property
    def waits(self) -> int:
        return self.met + self.missed + self.undecided


class Miss(Struct, kw_only=True):
    """A `cluster`, a `team` or a `kind` of workload that missed a target."""

    part: str
    name: str
    met: int
    missed: int
    attainment: float


class Verdict(Attainment, kw_only=True):
    """A target, as it was set, over all the work that it covers."""

    measure: str
    work: str
    team: str | None
    cluster: str | None
    kind: str | None
    priority_class: str | None
    missed_by: list[Miss]


class _Judged(Percentiles, kw_only=True):
    pending: int
    abandoned: int
    p99_seconds: float
    lower_bound: bool
    targets: list[Attainment]


class Waits(_Judged, kw_only=True):
    """The pods' waits that began in the period, for one cluster, one provider or (with neither) all."""

    provider: str | None
    cluster: str | None
    work: str


class Starts(_Judged, kw_only=True):
    """The jobs that were submitted in the period: all, or those of one `cluster`, `team` or `kind`."""

    part: str | None
    name: str | None


class Hours(Struct, kw_only=True):
    """GPU-hours spent waiting. The last four add up to the first."""

    total: float
    # The part of `faults` in which nothing was broken and work only waited for capacity.
    for_room: float
    faults: float
    queue: float
    waiting_for_node: float
    routine: float


class Loss(Struct, kw_only=True):
    """The waiting that one failure class caused. `wait_hours` counts each pod or queued job once an hour."""

    failure_class: str
    # The one with the most waiting.
    owner: str
    gpu_hours_by_owner: dict[str, float]
    # Whether nothing was broken, and work only waited for capacity.
    is_ordinary: bool
    gpu_hours: float
    wait_hours: float


def by_urgency(losses: Iterable[Loss]) -> list[Loss]:
    """Sorts faults before waits for capacity."""
    return sorted(losses, key=lambda loss: loss.is_ordinary)


class PeriodFigures(Struct, kw_only=True):
    """One week or month of the trend."""

    week: str | None
    month: str | None
    has_data: bool
    # Added up over clusters.
    watched_hours: float
    time_to_schedule: list[Waits]
    gpu_hours_waiting: Hours
    faults_by_class: list[Loss]
    fault_gpu_hours_by_owner: dict[str, float]
    # Of GPU pods.
    time_to_schedule_by_provider: list[Waits]
    fault_gpu_hours_by_provider: dict[str, float]

    def leading_waits(self) -> Waits | None:
        return self.waits_of("gpu") or self.waits_of("other")

    def waits_of(self, work: str) -> Waits | None:
        return next((waits for waits in self.time_to_schedule if waits.work == work), None)


class UnusablePool(Struct, kw_only=True):
    cluster: str
    node_pool: str | None
    gpu_model: str | None
    gpu_family: str | None
    gpu_hours: float
    broken_gpu_hours: float
    cost: float | None


class Unusable(Struct, kw_only=True):
    """GPUs that were installed and not allocatable. `cost` leaves out the unpriced hours."""

    installed_gpu_hours: float
    gpu_hours: float
    broken_gpu_hours: float
    cost: float | None
    currency: str
    unpriced_gpu_hours: float
    pools: list[UnusablePool]


class Attempts(Struct, kw_only=True):
    """Scale-ups that were triggered in the period. The success rate is of those with a known outcome."""

    cluster: str | None
    name: str | None
    attempts: int
    succeeded: int
    partial: int
    failed: int
    undecided: int
    success_rate: float | None
    median_seconds_to_usable: float | None
    longest_seconds_to_usable: float | None
    nodes_never_joined: int
    stockouts: int
    # Of the stockouts, those of groups that are known to be spot, or to use compact placement.
    spot_stockouts: int
    compact_placement_stockouts: int
    commonest_failure: str | None


class ScaleUps(Struct, kw_only=True):
    total: Attempts | None
    clusters: list[Attempts]
    worst_groups: list[Attempts]
    worst_zones: list[Attempts]
    worst_machine_types: list[Attempts]


class Incident(Struct, kw_only=True):
    """`summary`, `chain`, `checks` and `fix` are those of `example`, one subject that it hit."""

    incident_id: str
    cluster: str
    root_cause: str
    cause_detail: str | None
    owner: str
    subject: str | None
    started_at: datetime
    ended_at: datetime | None
    duration_seconds: float
    pods: int
    teams: list[str]
    gpu_hours: float
    gpu_hours_in_all: float
    # Incidents with the same cluster, cause and subject: before this one in the trend's periods, and after
    # it.
    times_before: int
    times_since: int
    # With the same cluster and cause and another subject, in the trend's periods.
    similar: int
    example: str | None
    confidence: str | None
    summary: str
    chain: list[Evidence]
    checks: list[str]
    fix: str


class Queue(Struct, kw_only=True):
    """Attempts at admission that were submitted in the period."""

    cluster: str
    queue: str
    attempts: int
    not_admitted: int
    median_seconds: float
    longest_seconds: float


class Gangs(Struct, kw_only=True):
    """Attempts of jobs with several pods, each measured to its last pod."""

    workload_kind: str | None
    attempts: int
    placed_whole: int
    evicted: int
    median_queue_seconds: float | None
    median_provisioning_seconds: float | None
    median_startup_seconds: float | None
    lower_bound: bool


class Interruptions(Struct, kw_only=True):
    interruption: str
    count: int
    jobs: int
    pods: int
    # Of drains, how many had each `drain_reason`.
    drain_reasons: dict[str, int]


class Unsized(Struct, kw_only=True):
    """Batch pods that request neither CPU nor memory."""

    cluster: str
    team: str | None
    pods: int
    jobs: int
    example: str | None


class Batch(Struct, kw_only=True):
    queues: list[Queue]
    gangs: list[Gangs]
    interruptions: list[Interruptions]
    without_requests: list[Unsized]


class Action(Struct, kw_only=True):
    """For one `Loss`. Clusters and teams are in the order of what they lost."""

    failure_class: str
    owner: str
    gpu_hours_by_owner: dict[str, float]
    is_ordinary: bool
    description: str
    action: str
    gpu_hours_saved: float
    wait_hours_saved: float
    # If the advice would be to get more machines: the waiting that idle GPUs could have covered, if over 5%.
    idle_gpu_hours: float
    clusters: list[str]
    teams: list[str]


class Decision(Struct, kw_only=True):
    title: str
    reason: str
    owner: str
    # The GPU-hours that the decision affects.
    gpu_hours: float
    cost: float | None


class Gap(Struct):
    started_at: datetime
    ended_at: datetime


class Coverage(Struct, kw_only=True):
    """The shares of the period so far in which each kind was watched. `gaps` are those of pods."""

    cluster: str
    provider: str
    pods: float
    nodes: float
    events: float
    gaps: list[Gap]
    # Empty unless some of the watching was of these namespaces alone.
    namespaces: list[str]
    from_files: bool


class Basis(Struct, kw_only=True):
    coverage: list[Coverage]
    unknown_share_of_fault_gpu_hours: float | None
    waits_held_up: int
    waits_with_unknown_cause: int
    excluded_pods: dict[str, int]
    weeks_with_data: list[str]
    # Records from this period that could not be used, and ranges of Kafka messages that were lost.
    rejected_records: int = 0


class Report(Struct, kw_only=True):
    period: Literal["week", "month"]
    # One of the two is null.
    week: str | None
    month: str | None
    time_zone: str
    started_at: datetime
    ended_at: datetime
    # Before `ended_at` while the period is not over by the store's clock.
    data_until: datetime
    cluster: str | None
    team: str | None
    simulated: bool
    has_data: bool
    summary: list[str]
    caveats: list[str]
    # Whether the period before was watched for about as long, so that totals can be compared.
    comparable: bool
    targets: list[Verdict]
    decisions: list[Decision]
    actions: list[Action]
    time_to_schedule: list[Waits]
    time_to_start: list[Starts]
    gpu_hours_waiting: Hours
    faults_by_class: list[Loss]
    fault_gpu_hours_by_owner: dict[str, float]
    # These two are null for a team, since nodes belong to none.
    gpu_hours_unusable: Unusable | None
    gpu_use: GpuUse | None
    gpu_demand: list[Demand]
    clouds: list[Offer]
    teams: list[Team]
    quotas: list[Quota]
    # Oldest first, and ending with this period.
    trend: list[PeriodFigures]
    scale_ups: ScaleUps
    incident_count: int
    incidents: list[Incident]
    batch: Batch
    basis: Basis
    definitions: dict[str, str]

    @property
    def label(self) -> str:
        return self.week or self.month or ""
