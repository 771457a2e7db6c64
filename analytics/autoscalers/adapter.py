"""The one form in which every autoscaler tells the engine what it asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.inputs import Inputs

# One request for nodes: an increase of a group, or with `claim` a request for one named machine.
REQUESTS = Columns(
    # `node` and `provider_id` are the machine that a claim got. It `tracks_machine` if it would name one.
    "cluster node_group claim? node? provider_id? node_pool? zone? instance_type? stalled_class?",
    # By the autoscaler's own account: it was given up, it succeeded, or its node missed a deadline.
    times="triggered_at withdrawn_at? succeeded_at? stalled_at?",
    # If it is not `announced`, only a later report implies it.
    flags="announced tracks_machine? spot?",
    counts="requested_nodes",
)
# A failure that a pool's own state reports for as long as it lasts.
POOL_FAILURES = Columns(
    "cluster node_pool node_group instance_type failure_class message", times="since until"
)
# What a signal can say of a scale-up.
SIGNAL_FIELDS = Columns("node_group? claim?", counts="size_from? size_to?")


@dataclass(frozen=True, kw_only=True)
class Autoscaler:
    # As `scale_ups.autoscaler` spells it.
    name: str

    # Expressions over one signal's `kind`, `name`, `uid`, `reason` and `message`.
    # The role of one that announces nodes, as `observe/signals.py` lists them, and else null.
    role: pl.Expr
    # Any of `SIGNAL_FIELDS`.
    fields: Mapping[str, pl.Expr]
    # If a message can name several groups, the part for each. `fields` then reads that as `part`.
    parts: pl.Expr | None = None

    # The kinds of object that it keeps, and the one of them that declares a pool.
    kinds: tuple[str, ...] = ()
    pool_kind: str | None = None
    # The label that holds the pool's name on its nodes.
    pool_label: str | None = None
    # The kinds whose failures are the pool's own faults, and end no scale-up.
    faulty_kinds: tuple[str, ...] = ()

    # Which of the signals about scale-ups are its own, given its objects. The first adapter to ask wins.
    owns: Callable[[pl.DataFrame], pl.Expr]
    # Its `REQUESTS`, given those signals and its objects.
    requests: Callable[[Inputs, pl.DataFrame, pl.DataFrame], pl.DataFrame]
    # Its `POOL_FAILURES`, given every signal of a failure and its objects.
    pool_failures: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] = field(
        default=lambda failures, objects: POOL_FAILURES.empty()
    )


def target() -> pl.Expr:
    """What a request and the signals about it have in common: the claim, or else the group."""
    return pl.coalesce("claim", "node_group")
