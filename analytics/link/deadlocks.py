"""Finds deadlocked gangs: jobs that need all their pods, and each hold some of the GPUs that the others
need."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta

import polars as pl

from whypending.analytics.cluster.fit import NodeSet, Shape, union
from whypending.analytics.cluster.timeline import Replay, Timeline
from whypending.analytics.facts import POD_GROUP, subject_of
from whypending.analytics.frames import TICK, between, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE

# A plain Job is not among these: its pods mostly finish by themselves.
_GANG_KINDS = ["JobSet", "MPIJob", "PyTorchJob", "TFJob", "JAXJob", "PaddleJob", "XGBoostJob"]
# A scheduler needs a moment to place all of a job's pods. Checks within this time are treated as one.
_SETTLING = timedelta(seconds=30)
_GANG = pl.coalesce(
    pl.when(pl.col("workload_kind").is_in(_GANG_KINDS)).then(
        pl.format("{} {}/{}", "workload_kind", "namespace", "workload")
    ),
    pl.format(f"{POD_GROUP} {{}}/{{}}", "namespace", "pod_group"),
)
_DOUBT = "This takes each of these jobs to need all its pods before any can finish."
_LOOK = ["cluster", "moment"]


def evidence(inputs: Inputs, verdicts: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    members = inputs.troubled_pods.filter(pl.col("gpus") > 0).select("subject", *Shape._fields, gang=_GANG)
    lacks_room = inputs.catalogue.where(lambda traits: traits.lacks_room)
    said = verdicts.filter(pl.col("failure_class").is_in(lacks_room)).join(
        members.drop_nulls("gang"), on="subject"
    )
    if said.is_empty():
        return EVIDENCE.empty()
    said = inputs.with_next_look(said, "Pod", "at").with_columns(
        checked_at=pl.coalesce("checked_at", "looked_at", "at")
    )
    said = said.with_columns(moment=pl.col("checked_at").dt.truncate(_SETTLING))
    pods = inputs["gpu_pods"].with_columns(gang=_GANG, group=subject_of(POD_GROUP, "pod_group"))
    stuck = _half_placed(inputs, pods.drop_nulls("gang"), said.select(_LOOK).unique())
    said = said.join(stuck.filter(pl.len().over(_LOOK) > 1), on=[*_LOOK, "gang"], how="semi")
    if said.is_empty():
        return EVIDENCE.empty()
    looks = said.select(_LOOK).unique()
    # `holder` is null for pods outside the stuck gangs. Those will finish and free their GPUs.
    holders = _holding(pods, looks).join(stuck.with_columns(holder="gang"), on=[*_LOOK, "gang"], how="left")
    held = {
        (cluster, at): rows
        for (cluster, at), rows in holders.select(*_LOOK, "holder", "node").group_by(_LOOK)
    }
    asked = said.select(*_LOOK, "gang", *Shape._fields).unique().sort("moment")
    replays, messages = timeline.at(asked), []
    for (cluster, at), rows in asked.group_by(_LOOK, maintain_order=True):
        if replay := replays.get(cluster):
            replay.advance(at)
        nodes = _nodes_of_holders(replay, held[cluster, at]) if replay else {}
        found = [
            replay and _deadlock(replay, nodes, gang, Shape(*shape))
            for _, _, gang, *shape in rows.iter_rows()
        ]
        messages.append(rows.with_columns(deadlock=pl.Series(found, dtype=pl.String)))
    return EVIDENCE.select(
        said.join(pl.concat(messages).drop_nulls("deadlock"), on=asked.columns, nulls_equal=True),
        *("subject", "cluster", "anchor_at", "at", "checked_at", "due"),
        source=pl.lit("deadlock"),
        failure_class=pl.lit("gang_incomplete"),
        message="deadlock",
        inferred=pl.lit(True),
        doubts=pl.lit(_DOUBT),
    )


def _holding(pods: pl.DataFrame, looks: pl.DataFrame) -> pl.DataFrame:
    bound = pods.drop_nulls(["node", "bound_by"])
    return between(
        bound, looks, by=["cluster"], low=pl.col("bound_by"), high=or_never("ended_at") - TICK, on="moment"
    )


def _half_placed(inputs: Inputs, pods: pl.DataFrame, looks: pl.DataFrame) -> pl.DataFrame:
    """The gangs that, at each moment in `looks`, hold GPUs and also have pending pods."""
    last = pl.coalesce("bound_by", or_never("ended_at")) - TICK
    waiting = between(
        pods.drop_nulls("queued_at"),
        looks,
        by=["cluster"],
        low=pl.col("queued_at") + _SETTLING,
        high=last,
        on="moment",
    )
    key = [*_LOOK, "gang"]
    placed = (
        _holding(pods, looks).join(waiting, on=key, how="semi").group_by(key).agg(pl.len(), pl.min("group"))
    )
    # A PodGroup that has its minimum number of pods can run, even if more are pending.
    minimums = inputs.of("admissions", placed["group"]).group_by(group="subject").agg(pl.min("pods"))
    runs = (pl.col("len") >= pl.col("pods")).fill_null(False)
    return placed.join(minimums, on="group", how="left").filter(~runs).select(key)


def _nodes_of_holders(replay: Replay, holders: pl.DataFrame) -> dict[str | None, NodeSet]:
    names = defaultdict(set)
    for holder, node in holders.select("holder", "node").iter_rows():
        names[holder].add(node)
    return {holder: replay.index.with_names(own) for holder, own in names.items()}


def _deadlock(replay: Replay, held: Mapping[str | None, NodeSet], gang: str, shape: Shape) -> str | None:
    """The deadlock message, if stuck gangs (the pod's own and another) are the only GPU users on its
    usable nodes."""
    usable = replay.index.suiting(shape) & union(replay.by_free.values())
    holders = {holder for holder, nodes in held.items() if nodes & usable}
    others = sorted(filter(None, holders - {gang}))
    if None in holders or gang not in holders or not others:
        return None
    shown = ", ".join(others[:3]) + " and others" * (len(others) > 3)
    return f"{gang} and {shown} each hold part of the GPUs that they need, and wait for the rest"
