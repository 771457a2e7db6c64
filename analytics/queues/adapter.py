"""The one form in which every queue tells the engine how a job's admission went."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, kw_only=True)
class Queue:
    # The object that it keeps for each job. The job owns it.
    kind: str
    # Over one condition of that object, with its `type`, `status` and `why`: the step that it shows, as
    # `observe/admissions.py` lists them, or null.
    step: pl.Expr
    # The scheduling gate with which it holds a pod.
    gate: str | None = None
    # The labels that name a pod's queue, best first.
    queue_labels: tuple[str, ...] = ()
    # Objects that belong to its own, and say why a job that has its quota is not admitted yet.
    check_kinds: tuple[str, ...] = ()
