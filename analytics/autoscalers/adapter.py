"""The interface that each autoscaler's adapter implements, and the frames that it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.inputs import Inputs

# One request for nodes: an increase of a node group or, if `claim` is set, one NodeClaim.
REQUESTS = Columns(
    # `node` and `provider_id` identify the machine that a claim got. `missing_class` is the reason for
    # missing machines at the deadline, if the pool's status shows one.
    "cluster node_group claim? node? provider_id? node_pool? zone? instance_type? "
    "stalled_class? missing_class?",
    # When, according to the autoscaler, the request was given up, succeeded, or had a node miss a deadline.
    times="triggered_at withdrawn_at? succeeded_at? stalled_at?",
    # `announced` is false if no event announced the request and we inferred it from a later report.
    # `tracks_machine`: the claim is on record, so it would name its machine if it had one. `is_queued`: it
    # waits in the cloud's queue. `has_fallback`: it allows another capacity type. `is_booting`: its machines
    # are still booting at the deadline, so the deadline is extended.
    flags="announced tracks_machine? spot? is_queued? has_fallback? is_booting?",
    counts="requested_nodes",
)
# A failure shown in a pool object's own status, from `since` to `until`.
POOL_FAILURES = Columns(
    "cluster node_pool node_group instance_type failure_class message", times="since until"
)
# The fields of a scale-up that an adapter can extract from one signal.
SIGNAL_FIELDS = Columns("node_group? claim?", counts="size_from? size_to?")
# A period in which the autoscaler adds no node to any pool. `due` marks a predicted one, which begins at
# `since` unless a newer status arrives first.
OUTAGES = Columns("cluster message doubts?", times="since until", flags="due?")
# The capacity of each machine of a pool, which counts against the pool's limits.
POOL_USAGE = Columns("cluster pool capacity", times="since until")


class Refused(NamedTuple):
    """The details of an autoscaler's refusal message, beyond its failure classes."""

    # How many node groups the message counts: in all, in backoff, at their maximum, and too small for the
    # pod.
    groups: int = 0
    in_backoff: int = 0
    at_maximum: int = 0
    too_small: int = 0
    # The message names a cluster-wide limit, without saying which groups that limit stopped.
    has_cluster_limit: bool = False
    # The pools that the message names as at their limits, and as having no machine that is large enough.
    limited_pools: frozenset[str] = frozenset()
    small_pools: frozenset[str] = frozenset()


class DeclaredPools(NamedTuple):
    kind: str
    # The label that holds the pool's name on its nodes.
    label: str
    # Expressions over one version of the pool object: its state (see `POOL_TEMPLATES`) and the reason for it.
    state: pl.Expr
    message: pl.Expr


@dataclass(frozen=True, kw_only=True)
class Autoscaler:
    # The value stored in `scale_ups.autoscaler`.
    name: str

    # `role`, `fields` and `parts` are expressions over a signal's `kind`, `name`, `uid`, `reason` and
    # `message`. `role` is the signal's role (see `observe/signals.py`) if it announces new nodes, and else
    # null.
    role: pl.Expr
    # How to extract any of `SIGNAL_FIELDS`.
    fields: Mapping[str, pl.Expr]
    # Splits a message that names several groups into one piece per group. `fields` reads a piece as `part`.
    parts: pl.Expr | None = None

    # The Kubernetes kinds that belong to this autoscaler, such as NodeClaim.
    kinds: tuple[str, ...] = ()
    pools: DeclaredPools | None = None
    # A failure reported on an object of these kinds is a fault of that object, and fails no scale-up.
    faulty_kinds: tuple[str, ...] = ()

    # Given its objects, a filter for the scale-up signals that are its own. Earlier adapters pick first.
    owns: Callable[[pl.DataFrame], pl.Expr]
    # Builds its `REQUESTS` from those signals and its objects.
    requests: Callable[[Inputs, pl.DataFrame, pl.DataFrame], pl.DataFrame]
    # Builds its `POOL_FAILURES` from all failure signals and its objects.
    pool_failures: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] = field(
        default=lambda failures, objects: POOL_FAILURES.empty()
    )

    # Parses a refusal message. Returns None for another autoscaler's message.
    read_refusal: Callable[[str], Refused | None] = field(default=lambda message: None)
    outages: Callable[[Inputs], pl.DataFrame] = field(default=lambda inputs: OUTAGES.empty())
    pool_usage: Callable[[Inputs], pl.DataFrame] = field(default=lambda inputs: POOL_USAGE.empty())
    # The provider boots the machines, so the provider owns the problem when one never becomes a Ready node.
    is_managed: bool = False
    # The autoscaler adds no node for a pod whose priority is below this.
    lowest_priority: int | None = None
    # How soon it normally emits an event for a pending pod. Set only if it publishes no status, in which case
    # a missing event is the only sign that it is down.
    answers_within: timedelta | None = None


def pool_of_claim(claim: pl.Expr) -> pl.Expr:
    return claim.str.replace(r"-[a-z0-9]{5}$", "")


def target() -> pl.Expr:
    """The key that matches a signal to its request: the NodeClaim's name, or else the node group."""
    return pl.coalesce("claim", "node_group")
