"""What one pass of correlation has to go on, and the shape of the claims that it makes."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import Tables, as_of, or_never, schema_of, stack

# link       verdict, refusal, attempt (a scale-up that the subject waits on) or fault (a revised one)
# matched    our own matching of the pod against every node bears the class out
# settled    the scale-up has failed for this subject; `until` is when one that succeeded stops explaining it
CLAIMS = schema_of(
    "subject cluster link failure_class classes scale_up_id node_group node_pool message",
    times="anchor_at at until",
    flags="inferred matched settled",
    counts="nodes_total",
)


@dataclass
class Scene:
    """The observations around a stretch of time in some clusters, and what was concluded before.

    `windows` has a row for each cluster: its `clock`, when its observations changed (`changed_at`),
    and the stretch from `since` up to `until` of which conclusions are drawn anew. `tables` holds
    observations and earlier conclusions, and `subjects.in_scope` marks whose rows are replaced.
    """

    windows: pl.DataFrame
    tables: Tables
    config: AnalysisConfig
    _deadlines: list[pl.DataFrame] = field(default_factory=list)

    def __getitem__(self, table: str) -> pl.DataFrame:
        return self.tables[table]

    def signals(self, *roles: str) -> pl.DataFrame:
        return (
            self._by_role[roles[0]] if len(roles) == 1 else pl.concat(self._by_role[role] for role in roles)
        )

    def of_cluster(self, column: str) -> pl.Expr:
        """A column of `windows`, for each row's cluster."""
        return self._by_cluster[column]

    def redrawn(self, moment: str | pl.Expr) -> pl.Expr:
        """Whether this pass answers for what depends on the surroundings at this moment."""
        at = pl.col(moment) if isinstance(moment, str) else moment
        return at.is_between(self.of_cluster("since"), self.of_cluster("until"), closed="left")

    def has_passed(self, rows: pl.DataFrame, deadline: pl.Expr, clock: str = "clock") -> pl.Expr:
        """Whether the cluster's clock has reached a deadline. Those still ahead in `rows` are noted."""
        passed = (deadline <= self.of_cluster(clock)).fill_null(False)
        if rows.height:
            self._deadlines.append(rows.select("cluster", due_at=pl.when(~passed).then(deadline)))
        return passed

    def next_deadlines(self) -> pl.DataFrame:
        return stack(self._deadlines, schema_of("cluster", "due_at")).group_by("cluster").min().drop_nulls()

    def first_seen(self, rows: pl.DataFrame, kind: str, at: str) -> pl.DataFrame:
        """Add `seen_at`: the first moment, from `at` on, at which someone was looking at this kind."""
        stretches = (
            self["coverage"].filter(pl.col("kind") == kind).sort("cluster", "ended_at", descending=True)
        )
        ends = stretches.select(
            "cluster", _to="ended_at", _from=pl.col("started_at").cum_min().over("cluster")
        )
        found = as_of(rows, ends, by="cluster", at=at, on="_to", strategy="forward")
        seen_at = pl.when(pl.col("_to").is_not_null()).then(pl.max_horizontal(at, "_from"))
        return found.with_columns(seen_at=seen_at).drop("_from", "_to")

    @cached_property
    def _by_role(self) -> dict[str, pl.DataFrame]:
        signals = self["signals"]
        parts = signals.partition_by("role", as_dict=True)
        return defaultdict(signals.clear, {str(role): rows for (role,), rows in parts.items()})

    @cached_property
    def _by_cluster(self) -> dict[str, pl.Expr]:
        kind = pl.col("kind")
        looked = (
            self["coverage"]
            .group_by("cluster")
            .agg(
                nodes_clock=pl.col("ended_at").filter(kind == "Node").max(),
                watched_since=pl.col("started_at").filter(kind == "Pod", pl.col("watched")).min(),
            )
        )
        # A deadline on a node's own record passes with the news of nodes, where there is any.
        windows = self.windows.join(looked, on="cluster", how="left").with_columns(
            nodes_clock=pl.coalesce("nodes_clock", "clock")
        )
        return {
            values.name: pl.col("cluster").replace_strict(
                windows["cluster"], values, default=None, return_dtype=values.dtype
            )
            for values in windows.get_columns()
        }

    @cached_property
    def troubled_pods(self) -> pl.DataFrame:
        """Pods that something held up, with `waited_until`: the end of the wait, or the far future."""
        troubled = self["subjects"].filter("troubled")
        return (
            self["pod_lives"]
            .join(troubled, on="subject", how="semi")
            .with_columns(waited_until=pl.coalesce("bound_by", or_never("ended_at")))
        )
