"""Counts the nodes and pools at the time of each scheduler verdict, and runs the verdict rules."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache

import polars as pl

from whypending.analytics.cluster.census import QUESTIONS, count_nodes
from whypending.analytics.cluster.counts import NodeCounts
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.diagnose.verdicts import Reading, Verdict, read
from whypending.analytics.frames import about, following, or_never, patience, with_answers
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE
from whypending.model.providers import ACCELERATOR_TAINT, LIFECYCLE_TAINT, RESERVED_TAINT

# Check the nodes this much later: creation times are rounded to seconds, and pods and nodes are separate
# watches.
_SLACK = timedelta(seconds=1)
_READINGS = Columns("failure_class node_pool doubts named_owner rule", flags="confirmed")


def evidence(inputs: Inputs, subjects: pl.Series, timeline: Timeline) -> list[pl.DataFrame]:
    """The subjects' verdicts in the window.

    One that found a starting node is checked again at that node's deadlines.
    """
    if (said := about(subjects, inputs.signals("verdict"))).is_empty():
        return []
    pods = inputs.troubled_pods.filter("has_record", pl.col("owner_kind").ne_missing("DaemonSet")).select(
        "subject",
        "selector",
        "affinity",
        "gpus",
        "gpu_resource",
        "cpu",
        "resources",
        "memory",
        "waited_until",
        latest="tolerations",
    )
    checkable = inputs.catalogue.where(lambda traits: traits.is_checkable)
    tolerations = pl.coalesce("tolerations", "latest")
    # We can tell whether the cordoned nodes are the control plane's without knowing the pod's tolerations.
    is_about_cordons = (pl.col("failure_class") == "node_unavailable") & pl.col("waited_until").is_not_null()
    can_be_checked = tolerations.is_not_null() | is_about_cordons
    said = (
        said.sort("subject", "at", "standing", "message")
        .with_columns(anchor_at="at", next_at=following("at", "subject"), due=False)
        .filter(inputs.in_window("at"))
        .join(pods, on="subject", how="left")
        .with_columns(
            pl.col("gpus").fill_null(0),
            said="failure_class",
            tolerations=tolerations,
            checked_at=pl.when(pl.col("failure_class").is_in(checkable) & can_be_checked).then("at"),
        )
        .drop("failure_class")
    )
    if said["checked_at"].null_count() < said.height:
        # A file shows the nodes as of when it was taken, so check a pod's last verdict at that time. Use the
        # time of the Nodes if there is none for Pods: a paste may describe every node and list no pods.
        said = inputs.with_next_look(said, "Node", "at").rename({"looked_at": "nodes_looked_at"})
        said = inputs.with_next_look(said, "Pod", "at")
        said = said.with_columns(looked_at=pl.coalesce("looked_at", "nodes_looked_at"))
        still_stands = pl.col("next_at").is_null() & (pl.col("looked_at") < pl.col("waited_until"))
        moment = pl.when(still_stands).then("looked_at").otherwise("at") + _SLACK
        said = said.with_columns(checked_at=pl.when(pl.col("checked_at").is_not_null()).then(moment))
    first = _read(inputs, said, timeline)
    second = _read(inputs, _rechecks(inputs, first), timeline)
    return [_as_evidence(first), _as_evidence(second)]


def _rechecks(inputs: Inputs, first: pl.DataFrame) -> pl.DataFrame:
    """Check a verdict again at each deadline of a starting node.

    The scheduler emits nothing when one is missed.
    """
    if first.is_empty():
        return first
    hopeful = first.filter("confirmed", pl.col("failure_class") == "waiting_for_node").drop(_READINGS.names)
    if hopeful.is_empty():
        return hopeful
    ready, gpu = patience(inputs.config, "ready"), patience(inputs.config, "gpu")
    later = (hopeful.with_columns(at=pl.col("checked_at") + wait) for wait in (gpu, ready, ready + gpu))
    return (
        pl.concat(later)
        .filter(pl.col("at") < pl.min_horizontal(or_never("next_at"), "waited_until"))
        .with_columns(checked_at="at", due=True)
    )


def _read(inputs: Inputs, said: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    if said.is_empty():
        return said
    checked, counts = said.filter(pl.col("checked_at").is_not_null()), [NodeCounts()]
    said = said.filter(pl.col("checked_at").is_null()).with_columns(nodes=pl.lit(0, pl.Int64))
    if checked.height:
        answers, counts = count_nodes(QUESTIONS.pick(checked, moment="checked_at"), timeline)
        said = pl.concat([said, checked.with_columns(nodes=answers)])

    verdicts = said.select(
        *(
            "said",
            "classes",
            pl.col("nodes_total").fill_null(0),
            "gpus",
            "cpu",
            "memory",
            "resources",
            "nodes",
        ),
        **_of_the_message(),
        wants_gpus=pl.col("gpu_resource").is_not_null(),
        tolerates_nothing=pl.col("tolerations").str.contains(r"^(node\.kubernetes\.io/[^,]*,?)*$"),
        tolerations_are_known=pl.col("tolerations").is_not_null(),
        affinity_is_known=pl.col("affinity").is_not_null(),
    ).select(Verdict._fields)
    found = with_answers(verdicts, Verdict._fields, lambda distinct: _readings(inputs, distinct, counts))
    return said.drop("nodes").hstack(found.select(_READINGS.names))


@cache
def _of_the_message() -> dict[str, pl.Expr]:
    items = pl.col("message").str.split("preemption:").list.first()

    def counted(pattern: str) -> pl.Expr:
        return items.str.extract(rf"(\d+) {pattern}").cast(pl.Int64, strict=False).fill_null(0)

    short_of_gpus = counted(r"Insufficient \S+(?:gpu|tpu|neuron|gaudi)")
    memory, cpu = counted("Insufficient memory"), counted(r"Insufficient cpu\b")
    commonest = (
        pl.when(memory >= cpu).then(pl.lit("insufficient_memory")).otherwise(pl.lit("insufficient_cpu"))
    )
    taints = items.str.replace_all(rf"taint \{{ ?(?:{RESERVED_TAINT}|{LIFECYCLE_TAINT}) ?[:}}=]", "")
    return {
        "said_unselected": counted(r"node\(s\) didn't match (?:Pod's )?node"),
        "said_short": short_of_gpus,
        "commoner_shortage": pl.when(short_of_gpus.is_between(1, pl.max_horizontal(memory, cpu) - 1)).then(
            commonest
        ),
        "has_open_taint": taints.str.contains("had (?:untolerated )?taint"),
        "may_have_gpu_taint": taints.str.contains(
            rf"taint\(s\)|taints that|taint \{{[^}}]*{ACCELERATOR_TAINT}"
        ),
    }


def _readings(inputs: Inputs, verdicts: pl.DataFrame, counts: Sequence[NodeCounts]) -> pl.DataFrame:
    rows = []
    for said, classes, *fields, nodes in verdicts.iter_rows():
        verdict = Verdict._make((said, tuple(classes.split(",")), *fields, counts[nodes]))
        reading, rule = read(verdict, inputs.catalogue)
        rows.append((*reading, rule))
    return _READINGS.of_rows(rows, (*Reading._fields, "rule"))


def _as_evidence(rows: pl.DataFrame) -> pl.DataFrame:
    is_revised = pl.col("failure_class").ne_missing(pl.col("said")) | pl.col("doubts").is_not_null()
    return EVIDENCE.select(
        rows,
        *("subject", "cluster", "anchor_at", "at", "checked_at", "due", "classes", "nodes_total", "message"),
        *_READINGS.names,
        source=pl.lit("verdict"),
        inferred=is_revised | (pl.col("inferred") & ~pl.col("confirmed")),
    )
