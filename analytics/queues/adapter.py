"""The one form in which every queue and gang scheduler tells the engine how a job's admission went."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns

# A job that waits in its `queue` at a moment.
WAITING = Columns("cluster namespace queue labels", times="at", counts="row")
# What stands in its way then. The fields of `diagnose.admissions.Standing` say what these mean.
OBSTACLES = Columns("stopped inactive strict missing_priority_class", counts="row")
# For each sort of GPU node that its queue could give it, the labels of those nodes.
FLAVORS = Columns("node_labels", counts="row")


class Pauses(NamedTuple):
    """Over one version of a queue's object: that the job will not be tried again until someone acts."""

    # It was taken out of the queue, or its owner has no more use for it.
    is_deactivated: pl.Expr
    is_on_hold: pl.Expr
    # As far as the version says.
    since: pl.Expr
    message: pl.Expr


@dataclass(frozen=True, kw_only=True)
class Queue:
    # As `workload_waits.queued_by` spells it.
    name: str
    # The object that it keeps for each job. The job owns it.
    kind: str
    # Over one condition of that object, with its `type`, `status` and `why`: the step that it shows, as
    # `observe/admissions.py` lists them, or null. With no expression, a job is admitted as it is created.
    step: pl.Expr | None = None
    # Over one version of that object: what stands for its conditions, if not its own.
    conditions: pl.Expr | None = None
    pauses: Pauses | None = None
    # It places a job's pods together, and they may exist while the job waits.
    is_gang_scheduler: bool = False
    # The label or annotation by which a pod names that object.
    group_key: str | None = None
    # The scheduling gate with which it holds a pod, and those that it lifts at once.
    gate: str | None = None
    passing_gates: tuple[str, ...] = ()
    # The labels that name a pod's queue, best first.
    queue_labels: tuple[str, ...] = ()
    # Objects that belong to its own, and say why a job that has its quota is not admitted yet.
    check_kinds: tuple[str, ...] = ()
    # The evictions after which it holds a job back for a while.
    back_offs: tuple[str, ...] = ()
    # The reasons of events on the job that only repeat what its own object says.
    echoes: tuple[str, ...] = ()
    # Its queues and their like, and the `OBSTACLES` and `FLAVORS` that their states show for jobs `WAITING`.
    context_kinds: tuple[str, ...] = ()
    obstacles: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None
    flavors: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None
