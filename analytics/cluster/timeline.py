"""The nodes and pools of some clusters over time, with their free GPUs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property

import polars as pl

from whypending.analytics.cluster.counts import NodeState
from whypending.analytics.cluster.fit import NodeIndex, NodeSet
from whypending.analytics.cluster.pools import Pools
from whypending.analytics.cluster.templates import Template
from whypending.analytics.columns import Columns
from whypending.analytics.frames import as_of, following, or_never, starts
from whypending.analytics.inputs import Inputs

# A node's state, with what is known of the machine. `state` numbers the rows.
STATES = Columns(
    "cluster node labels taints resources health node_pool gpu_model instance_type added_taints "
    "cordon_reason",
    times="valid_from valid_to",
    flags="expects_gpus spot",
    counts="state gpus size lost_gpus memory",
    numbers="cpu",
)
# A period within one node state in which the number of GPUs in use does not change.
STAYS = Columns("cluster", times="at until", counts="state used free")


class Timeline:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    @cached_property
    def states(self) -> pl.DataFrame:
        """Sorted by pool, so that the lowest-numbered node of a `NodeSet` belongs to the first pool by
        name."""
        nodes = self._inputs["nodes"].select(
            "cluster",
            "node_uid",
            "node_pool",
            "gpu_model",
            "instance_type",
            "expects_gpus",
            "spot",
            installed="gpus",
        )
        states = self._inputs["node_states"].join(nodes, on=["cluster", "node_uid"])
        return STATES.pick(
            states.sort("cluster", "node_pool", "gpu_model"),
            state=pl.int_range(pl.len()),
            size=pl.max_horizontal("installed", "gpus"),
        )

    @cached_property
    def stays(self) -> pl.DataFrame:
        if self.states.is_empty():
            return STAYS.empty()
        node = ["cluster", "node"]
        holders = self._inputs["gpu_pods"].filter(
            pl.col("node").is_not_null(), pl.col("bound_by") < or_never("ended_at")
        )
        steps = pl.concat(
            [
                holders.select(*node, at="bound_by", change="gpus"),
                holders.select(*node, at="ended_at", change=-pl.col("gpus")),
                self.states.select(*node, at="valid_from", change=pl.lit(0, pl.Int64)),
            ]
        )
        usage = (
            steps.drop_nulls("at")
            .group_by(*node, "at")
            .sum()
            .sort(*node, "at")
            .with_columns(used=pl.col("change").cum_sum().over(node))
        )
        spans = self.states.select(*node, "valid_from", "valid_to", "state", "gpus")
        stays = (
            as_of(usage, spans, by=node, at="at", on="valid_from")
            .filter(pl.col("state").is_not_null(), pl.col("at") < or_never("valid_to"))
            .sort("state", "at")
            .filter(starts("state", "used"))
        )
        return STAYS.pick(
            stays,
            until=pl.coalesce(following("at", "state"), "valid_to"),
            free=(pl.col("gpus") - pl.col("used")).clip(lower_bound=0).fill_null(0),
        )

    def pools(self, cluster: str) -> Pools:
        return self._pools.get(cluster) or Pools([])

    def at(self, moments: pl.DataFrame) -> dict[str, "Replay"]:
        """A replay for each cluster that has nodes at any of these rows of `cluster` and `moment`."""
        moments = moments.select("cluster", "moment").unique()
        steps = pl.concat(
            [
                self.stays.select("cluster", "state", "at", "free", by=1),
                self.stays.select("cluster", "state", at="until", free="free", by=-1),
            ]
        )
        # Sum the changes between two moments in Polars, so that those which cancel out never reach Python.
        changes = (
            as_of(steps.drop_nulls("at"), moments, by="cluster", at="at", on="moment", strategy="forward")
            .drop_nulls("moment")
            .group_by("cluster", "moment", "state", "free")
            .agg(pl.col("by").sum())
            .filter(pl.col("by") != 0)
            .sort("moment")
            .with_columns(place=pl.col("state").rank("dense").over("cluster") - 1)
        )
        nodes, toggles = defaultdict(list), defaultdict(list)
        seen = self.states.filter(pl.col("state").is_in(changes["state"].implode()))
        for cluster, *fields in seen.select("cluster", *NodeState._fields).iter_rows():
            nodes[cluster].append(NodeState(*fields))
        for row in changes.select("cluster", "moment", "place", "free").iter_rows():
            toggles[row[0]].append(row[1:])
        return {cluster: Replay(NodeIndex(nodes[cluster]), toggles[cluster]) for cluster in nodes}

    @cached_property
    def _pools(self) -> dict[str, Pools]:
        by_cluster = defaultdict(list)
        ordered = self._inputs["pool_templates"].sort("valid_from", "valid_to", "subject", nulls_last=True)
        for cluster, *fields in ordered.select("cluster", *Template._fields).iter_rows():
            by_cluster[cluster].append(Template(*fields))
        return {cluster: Pools(templates) for cluster, templates in by_cluster.items()}


class Replay:
    """One cluster's nodes, stepped forward through time."""

    def __init__(self, index: NodeIndex[NodeState], toggles: Sequence[tuple[datetime, int, int]]) -> None:
        self.index = index
        # For each number of free GPUs, the nodes that have that many free at the current moment.
        self.by_free: defaultdict[int, NodeSet] = defaultdict(int)
        self._toggles: Iterator[tuple[datetime, int, int]] = iter(toggles)
        self._next = next(self._toggles, None)

    def advance(self, moment: datetime) -> bool:
        """Returns whether anything changed."""
        has_changed = False
        while self._next and self._next[0] <= moment:
            _, place, free = self._next
            self.by_free[free] ^= 1 << place
            self._next, has_changed = next(self._toggles, None), True
        return has_changed
