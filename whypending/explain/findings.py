"""The question and the answer. The field names of `Finding`, `Change` and `Evidence` are public JSON keys."""

from datetime import datetime, timedelta

import msgspec


class Query(msgspec.Struct, frozen=True):
    """Which findings are wanted. Every filter that is given must hold."""

    # `NAMESPACE/NAME` or `NAME`, of a pod, a workload or any other subject.
    target: str | None = None
    cluster: str | None = None
    node: str | None = None
    incident: str | None = None
    include_ended: bool = False
    namespace: str | None = None
    team: str | None = None
    pool: str | None = None
    # Problems that ended since then are wanted too. A length of time is counted back from the newest data.
    since: datetime | timedelta | None = None


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """A row of `changes`, or the same change to several nodes of a pool."""

    changed_at: datetime
    # Set if the change happened while nothing was watching: it was made between this time and `changed_at`.
    gap_started_at: datetime | None
    kind: str
    namespace: str | None
    names: list[str]
    field: str
    before: str | None
    after: str | None
    changed_by: str | None
    summary: str
    undone_at: datetime | None
    # The command that puts it back, if there is one and that is still to do.
    undo: str | None


class Evidence(msgspec.Struct, frozen=True, gc=False):
    """One link of the chain. It happened `count` times, first at `at` and last at `last_at`."""

    # Null for a line that has neither a time nor an age.
    at: datetime | None
    kind: str | None
    name: str | None
    reason: str
    message: str
    count: int = 1
    last_at: datetime | None = None


class Finding(msgspec.Struct, kw_only=True):
    """Why one subject is, or was, held up."""

    cluster: str | None
    provider: str | None
    kind: str | None
    namespace: str | None
    name: str | None
    state: str
    wait_seconds: float | None
    root_cause: str
    contributing: list[str]
    confidence: str
    owner: str
    summary: str
    evidence: list[Evidence]
    checks: list[str]
    # One line of prose. Any further lines are YAML, to be copied as they are.
    fix: str
    workload_kind: str | None = None
    workload: str | None = None
    # The pod's part in its workload, such as a Ray worker group.
    role: str | None = None
    node: str | None = None
    since: datetime | None = None
    ended_at: datetime | None = None
    incident_id: str | None = None
    # How far a watched cluster's clock is behind the present.
    data_age_seconds: float | None = None
    # What was not on record, and so narrows the answer.
    limits: list[str] = []
    # The name of the rule that decided. Null for what was concluded by release 1.0.0.
    rule: str | None = None
    team: str | None = None
    gpus: int | None = None
    # A finer cause within `root_cause`.
    cause_detail: str | None = None
    # `broken`, `waiting` if it ends when other work does, or `owner` if the workload has to change.
    urgency: str = "broken"
    # What was changed just before, on the same pool or workload. It is a suspicion, and not the cause.
    suspect_change: Change | None = None
    # Its node, if that is in `suspect_nodes`.
    suspect_node: str | None = None
    # The wait by phase, so far. Null for a phase that it has not been in.
    queue_seconds: float | None = None
    scheduling_seconds: float | None = None
    provisioning_seconds: float | None = None
    startup_seconds: float | None = None
