"""Gathers the node's faults for a pod's fault, or the pods' for a job's, and runs the revision rules."""

from collections.abc import Iterable
from datetime import datetime

import polars as pl

from whypending.analytics.cluster.fit import untolerated
from whypending.analytics.config import SKEW
from whypending.analytics.diagnose.evidence import Fault
from whypending.analytics.diagnose.revisions import PLUGIN_TROUBLES, RULES, Hit, PodFailure, SpotLife
from whypending.analytics.diagnose.rules import first_answer
from whypending.analytics.frames import as_of, rows_by
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE
from whypending.model.providers import DEVICE_PLUGIN_COMPANION, PLUGIN_OR_DRIVER

_FIELDS = "subject cluster anchor_at at revises failure_class message rule source inferred"


def of_pods(inputs: Inputs) -> pl.DataFrame:
    revisable = {name for entry in inputs.catalogue.classes.values() for name in entry.traits.explains}
    revisable |= set(PLUGIN_TROUBLES)
    faults = inputs.own_signals("fault")
    if faults.height:
        faults = faults.filter(pl.col("kind") == "Pod", pl.col("failure_class").is_in(revisable))
    if faults.is_empty():
        return EVIDENCE.empty()
    daemon = pl.when(pl.col("owner_kind") == "DaemonSet").then("owner_name").str
    provides_gpus = daemon.contains(PLUGIN_OR_DRIVER) & ~daemon.contains(DEVICE_PLUGIN_COMPANION)
    pods = inputs.troubled_pods.select("subject", "node", "tolerations", provides_gpus=provides_gpus)
    of_nodes = inputs.signals("fault").filter(pl.col("kind") == "Node")
    node_faults = rows_by(of_nodes, ["cluster", "name"], Fault)
    spot_lives = rows_by(inputs.nodes_of(inputs.troubled_pods).filter("spot"), ["cluster", "node"], SpotLife)
    hits = (
        faults.group_by("subject", "cluster", "at", "failure_class")
        .agg(is_by_taint=pl.col("reason").str.contains("TaintManager").any())
        .join(pods.drop_nulls("node"), on="subject")
    )
    found = []
    for row in _with_taints(inputs, hits).iter_rows(named=True):
        node = row["cluster"], row["node"]
        taints = [
            each for each in untolerated(row["taints"], row["tolerations"]) if each.effect == "NoExecute"
        ]
        around = (node_faults[node], spot_lives[node], row["provides_gpus"], taints)
        found.append((row["subject"], row["cluster"], Hit(row["at"], row["failure_class"], *around)))
    return _revised(inputs, found)


def _with_taints(inputs: Inputs, hits: pl.DataFrame) -> pl.DataFrame:
    """Add the node's taints as of just after an eviction, since the event may be dated before the taint
    was seen."""
    if not hits["is_by_taint"].any():
        return hits.with_columns(taints=pl.lit(None, pl.String))
    states = inputs["node_states"].select(
        "cluster", "node", "valid_from", taints=pl.concat_str("taints", "lifecycle_taints", separator=",")
    )
    later = hits.with_columns(after=pl.when("is_by_taint").then(pl.col("at") + SKEW))
    return as_of(later, states, by=["cluster", "node"], at="after", on="valid_from")


def deferring(inputs: Inputs) -> pl.DataFrame:
    """The faults of jobs whose real cause may be a fault of their pods."""
    defers = inputs.catalogue.where(lambda traits: traits.defers_to_pods)
    return inputs.own_signals("fault").filter(pl.col("kind") != "Pod", pl.col("failure_class").is_in(defers))


def of_jobs(inputs: Inputs, faults: pl.DataFrame, jobs: pl.DataFrame, of_pods: pl.DataFrame) -> pl.DataFrame:
    """`jobs` gives each subject's `gang`, and `of_pods` holds the failures of pods."""
    hits = faults.select("subject", "cluster", "at", "failure_class").unique()
    hits = hits.join(jobs.select("subject", "gang").drop_nulls(), on="subject")
    near = of_pods.join(hits, on=["cluster", "gang"], how="semi").unique(
        ["cluster", "gang", *PodFailure._fields]
    )
    failures = rows_by(near, ["cluster", "gang"], PodFailure)
    return _revised(
        inputs,
        (
            (subject, cluster, Hit(at, own, pod_failures=failures[cluster, gang]))
            for subject, cluster, at, own, gang in hits.iter_rows()
        ),
    )


def _revised(inputs: Inputs, hits: Iterable[tuple[str, str, Hit]]) -> pl.DataFrame:
    rows: list[tuple[str | datetime | bool | None, ...]] = []
    for subject, cluster, hit in hits:
        cause, rule = first_answer(RULES, hit, inputs.catalogue)
        if cause:
            found = (cause.failure_class, cause.message, rule, "revision", True)
            rows.append((subject, cluster, hit.at, hit.at, hit.failure_class, *found))
    return EVIDENCE.of_rows(rows, _FIELDS.split())
