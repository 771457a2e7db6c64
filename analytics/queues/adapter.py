"""The interface that each queue's or gang scheduler's adapter implements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns

# A job that waits in its `queue` at a moment.
WAITING = Columns("cluster namespace queue labels", times="at", counts="row")
# What blocks a `WAITING` job at that moment. `diagnose.admissions.Standing` describes the fields.
OBSTACLES = Columns("stopped inactive strict missing_priority_class", counts="row")
# For each sort of GPU node that its queue could give it, the labels of those nodes.
FLAVORS = Columns("node_labels", counts="row")


class Pauses(NamedTuple):
    """Expressions over one version of a queue's object, which show that the job is paused until someone
    acts."""

    # The job was deactivated, or its owner put it on hold.
    is_deactivated: pl.Expr
    is_on_hold: pl.Expr
    # When the pause began and why, if this version says so.
    since: pl.Expr
    message: pl.Expr


@dataclass(frozen=True, kw_only=True)
class Queue:
    # The value stored in `workload_waits.queued_by`.
    name: str
    # The kind of object that the queue keeps for each job, such as Workload. The job is its owner.
    kind: str
    # Maps one condition of that object (`type`, `status`, `why`) to a step listed in `observe/admissions.py`,
    # or to null. Without this expression, a job counts as admitted when it is created.
    step: pl.Expr | None = None
    # Builds the conditions from one version of that object, if it keeps its state in other fields.
    conditions: pl.Expr | None = None
    pauses: Pauses | None = None
    # It places a job's pods together, and they may exist while the job waits.
    is_gang_scheduler: bool = False
    # The label or annotation by which a pod names that object.
    group_key: str | None = None
    # The scheduling gate with which the queue holds a pod, and other gates of its own that it lifts at once.
    gate: str | None = None
    passing_gates: tuple[str, ...] = ()
    # The labels that name a pod's queue, best first.
    queue_labels: tuple[str, ...] = ()
    # Kinds owned by that object that say why a job with quota is not admitted yet, such as
    # ProvisioningRequest.
    check_kinds: tuple[str, ...] = ()
    # The eviction reasons after which the queue delays a job before it requeues it.
    back_offs: tuple[str, ...] = ()
    # The reasons of events on the job that only repeat what the queue's object says.
    echoes: tuple[str, ...] = ()
    # The kinds that configure the queue, such as ClusterQueue, and functions that compute `OBSTACLES` and
    # `FLAVORS` from `WAITING` jobs and objects of those kinds.
    context_kinds: tuple[str, ...] = ()
    obstacles: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None
    flavors: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None
