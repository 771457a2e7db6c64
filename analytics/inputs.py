"""The input tables of one recompute. Each is loaded when a stage first asks for it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import polars as pl

from whypending.analytics import claims, schemas
from whypending.analytics.clock import Clock
from whypending.analytics.columns import Columns
from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import about, as_of, or_never


class Window(NamedTuple):
    """The time range of one cluster to recompute, from `since` up to but not including `until`."""

    cluster: str
    since: datetime
    until: datetime
    clock: datetime | None
    nodes_seen_until: datetime | None
    pods_watched_since: datetime | None
    # Something changed that many subjects depend on, such as a node or a pool, so scale-ups are recomputed.
    is_shared: bool
    # Diagnose every subject again even if its evidence is unchanged, as when the rules may have changed.
    is_forced: bool
    # GPU samples are taken again from here on, if it is set.
    samples_from: datetime | None


WINDOWS = Columns(
    "cluster",
    times="since until clock nodes_seen_until pods_watched_since samples_from",
    flags="is_shared is_forced",
)

# The subjects to link again. Those that are `forced` are diagnosed even if their links are unchanged.
SCOPE = Columns("kind", times="active_until", flags="troubled forced", extends=schemas.SUBJECT)

TABLES = {
    "scope": SCOPE,
    # The pods that may replace one in scope, or be replaced by it.
    "relatives": Columns("subject"),
    # The next tables are loaded by time: the rows in or near the windows. `signals` has those of the subjects
    # in scope, and any others that concern scale-ups, nodes or admission checks.
    "signals": schemas.SIGNALS,
    "scaling_pods": schemas.POD_LIVES,
    "first_verdicts": Columns("subject", times="refused_at"),
    "evidence": schemas.EVIDENCE,
    "coverage": Columns("cluster kind", times="started_at ended_at"),
    "nodes": schemas.NODES,
    "node_states": schemas.NODE_STATES,
    "pool_templates": schemas.POOL_TEMPLATES,
    "autoscaler_states": schemas.AUTOSCALER_STATES,
    "gpu_pods": Columns(
        "node gpu_resource selector affinity tolerations namespace workload_kind workload pod_group "
        "resource_claims claim_templates owner_kind owner_name",
        times="first_at queued_at bound_by ended_at",
        counts="gpus",
        extends=schemas.SUBJECT,
    ),
    # The objects that the adapters of autoscalers and queues read.
    "adapter_objects": schemas.OBJECT_STATES,
    "queue_objects": schemas.OBJECT_STATES,
    "scale_ups": schemas.SCALE_UPS,
    "scale_up_pods": schemas.SCALE_UP_PODS,
    "pod_failures": schemas.FAILURES,
    # The next tables are loaded by subject with `Inputs.of`, over all time. `admissions` for a job also
    # includes those of its queue's object, such as its Workload.
    "pod_lives": schemas.POD_LIVES,
    "pod_descriptions": schemas.POD_DESCRIPTIONS,
    "node_lives": schemas.NODES,
    "node_places": Columns(
        "node node_uid node_pool zone instance_type gpu_model",
        times="registered_at",
        flags="spot",
        extends=schemas.SUBJECT,
    ),
    "object_states": schemas.OBJECT_STATES,
    "deployments": Columns("subject uid", times="valid_from"),
    "faults": schemas.SIGNALS,
    "verdicts": schemas.SIGNALS,
    "admissions": schemas.ADMISSIONS,
    "nodes_of_unseen_slices": Columns("subject"),
    "first_members": Columns("subject", times="first_at"),
    # The pods of a Job that have ended.
    "tries": Columns("job phase", times="first_at ended_at"),
    "earlier_evidence": schemas.EVIDENCE,
    # These are looked up by uid, except `namespaces`, which is looked up by name.
    "admissions_of_pods": schemas.ADMISSIONS,
    "first_states": schemas.OBJECT_STATES,
    "namespaces": Columns("cluster name labels", times="valid_from"),
}

Load = Callable[[str, pl.Series | None], pl.DataFrame]


class Inputs:
    def __init__(self, windows: Sequence[Window], config: AnalysisConfig, load: Load) -> None:
        self.windows, self.config, self.catalogue = windows, config, config.catalogue
        self.clocks = {each.cluster: Clock(each.clock, each.nodes_seen_until) for each in windows}
        self._load = load
        self._loaded: dict[str, pl.DataFrame] = {}

    def __getitem__(self, table: str) -> pl.DataFrame:
        if table not in self._loaded:
            self._loaded[table] = self._checked(table, None)
        return self._loaded[table]

    def of(self, table: str, keys: pl.Series) -> pl.DataFrame:
        return self._checked(table, keys.drop_nulls().unique())

    def _checked(self, table: str, keys: pl.Series | None) -> pl.DataFrame:
        return claims.completed(table, TABLES[table].check(self._load(table, keys)), self.of)

    def nodes_of(self, pods: pl.DataFrame, table: str = "node_lives") -> pl.DataFrame:
        """Every node that ever had the name of one of these pods' nodes. A name can be reused."""
        return self.of(table, pods["cluster"] + "/Node//" + pods["node"])

    def signals(self, *roles: str) -> pl.DataFrame:
        """The signals with these roles, for every loaded subject, in scope or not."""
        parts = [self._by_role[role] for role in roles if role in self._by_role]
        return pl.concat(parts) if parts else schemas.SIGNALS.empty()

    def own_signals(self, role: str) -> pl.DataFrame:
        """The signals with this role that belong to subjects in scope and fall inside the window."""
        signals = self.signals(role)
        if signals.is_empty():
            return signals
        return signals.filter(
            self.in_window("at"), pl.col("subject").is_in(self["scope"]["subject"].implode())
        )

    def of_cluster(self, field: str) -> pl.Expr:
        """A field of the `Window` of each row's cluster."""
        values = self._window_frame[field]
        if len(values) == 1:
            return pl.lit(values).first()
        names = self._window_frame["cluster"]
        return pl.col("cluster").replace_strict(names, values, default=None, return_dtype=values.dtype)

    def in_window(self, column: str) -> pl.Expr:
        """Whether this time is inside the window being recomputed."""
        return pl.col(column).is_between(self.of_cluster("since"), self.of_cluster("until"), closed="left")

    def with_next_look(self, rows: pl.DataFrame, kind: str, at: str) -> pl.DataFrame:
        """Add `looked_at`: the first time, at or after `at`, at which a watcher or a file covered this
        kind."""
        stretches = (
            self["coverage"].filter(pl.col("kind") == kind).sort("cluster", "ended_at", descending=True)
        )
        ends = stretches.select(
            "cluster", _to="ended_at", _from=pl.col("started_at").cum_min().over("cluster")
        )
        found = as_of(rows, ends, by="cluster", at=at, on="_to", strategy="forward")
        looked_at = pl.when(pl.col("_to").is_not_null()).then(pl.max_horizontal(at, "_from"))
        return found.with_columns(looked_at=looked_at).drop("_from", "_to")

    @cached_property
    def pods(self) -> pl.DataFrame:
        """The pods in scope, and the pods that may replace them or be replaced by them."""
        scope = self["scope"]
        in_scope = scope["subject"].filter(scope["kind"] == "Pod")
        return self.of(
            "pod_lives", pl.concat([in_scope, self["relatives"]["subject"]]) if len(in_scope) else in_scope
        )

    @cached_property
    def pod_descriptions(self) -> pl.DataFrame:
        """The stored descriptions of `pods`, from the last recompute."""
        return self.of("pod_descriptions", self.pods["subject"])

    @cached_property
    def troubled_pods(self) -> pl.DataFrame:
        """The pods in scope that something held up, with `waited_until`."""
        return with_end_of_wait(about(self["scope"].filter("troubled")["subject"], self.pods))

    @cached_property
    def _by_role(self) -> dict[str, pl.DataFrame]:
        parts = self["signals"].partition_by("role", as_dict=True)
        return {str(role): rows for (role,), rows in parts.items()}

    @cached_property
    def _window_frame(self) -> pl.DataFrame:
        return WINDOWS.of_rows(self.windows, Window._fields)


def with_end_of_wait(pods: pl.DataFrame) -> pl.DataFrame:
    return pods.with_columns(waited_until=pl.coalesce("bound_by", or_never("ended_at")))
