"""A post-mortem's figures. The field names of these structs are public JSON keys."""

from datetime import datetime

from msgspec import Struct

from whypending.explain import Finding


class Entry(Struct, kw_only=True):
    """Of the timeline."""

    at: datetime
    # Set for a gap, and for what happened at some time in one.
    until: datetime | None = None
    cluster: str
    # `change`, `gap`, or an incident that `began`, `ended` or just `happened`.
    sort: str
    text: str
    incident_id: str | None = None


class TeamCost(Struct):
    team: str | None
    pods: int
    gpu_hours_waiting: float


class Incident(Struct, kw_only=True):
    """A row of `incidents`, with how it ended."""

    incident_id: str
    cluster: str
    root_cause: str
    cause_detail: str | None
    owner: str | None
    subject: str | None
    started_at: datetime
    last_seen: datetime
    pods: int
    waits: int
    teams: int
    gpu_hours_waiting: float
    message: str | None
    # When the last of its failures ended. Null while one is open, or was last seen open.
    recovered_at: datetime | None
    # Of the pods that waited: those that got a node, and those that went without one.
    pods_placed: int
    pods_withdrawn: int
    # The finding of one subject that it hit. Only the costliest incidents have one.
    example: Finding | None = None


class Lesser(Struct):
    """Failures that made no incident."""

    cluster: str
    failure_class: str
    failures: int
    workloads: int
    first_seen: datetime


class PostMortem(Struct, kw_only=True):
    # Null for a stretch of time.
    incident_id: str | None
    cluster: str | None
    started_at: datetime
    ended_at: datetime
    time_zone: str
    simulated: bool
    # These count the whole of each incident, though it may reach beyond the stretch.
    pods: int
    gpu_hours_waiting: float
    teams: list[TeamCost]
    # Installed and not allocatable, within the stretch. Null for an incident of one workload or node.
    gpu_hours_unusable: float | None
    # The costliest first.
    incidents: list[Incident]
    lesser_failures: list[Lesser]
    timeline: list[Entry]
    caveats: list[str]
