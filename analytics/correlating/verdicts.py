"""Checks the scheduler's verdicts against the nodes, to tell the cause from the bystanders."""

from datetime import timedelta

import polars as pl

from whypending.analytics.correlating.census import SHAPE, count_nodes
from whypending.analytics.correlating.scene import CLAIMS, Scene
from whypending.analytics.frames import following, has_class, or_never, stack

RESOURCES = ["insufficient_gpu", "insufficient_cpu", "insufficient_memory", "insufficient_other"]
# A later filter than these means that some node had everything that we can check.
_CHECKABLE = [*RESOURCES, "untolerated_taint", "node_affinity_mismatch", "node_unavailable"]
# Creation times are whole seconds, and the watches of pods and nodes run side by side.
_SLACK = timedelta(seconds=1)


def claims(scene: Scene, timeline: pl.DataFrame) -> pl.DataFrame:
    """Each verdict of the window, revised where the nodes show better."""
    # A node with no GPUs at all is short of them too, so the tainted nodes may be the ones that matter.
    ambiguous = (pl.col("failure_class") == "insufficient_gpu") & has_class("classes", "untolerated_taint")
    unchecked = ~pl.col("matched").fill_null(False)
    return _checked(scene, timeline).with_columns(inferred=pl.col("inferred") | (ambiguous & unchecked))


def _checked(scene: Scene, timeline: pl.DataFrame) -> pl.DataFrame:
    said = (
        scene.signals("verdict")
        .sort("subject", "at", "standing", "message")
        .with_columns(anchor_at="at", link=pl.lit("verdict"), next_at=following("at", "subject"))
        .filter(scene.redrawn("at"))
    )
    pods = scene.troubled_pods.filter("has_record", pl.col("owner_kind").ne_missing("DaemonSet")).select(
        "subject",
        "selector",
        "affinity",
        "gpus",
        "gpu_resource",
        "waited_until",
        usual_tolerations="tolerations",
    )
    said = said.join(pods, on="subject", how="left").with_columns(
        tolerations=pl.coalesce("tolerations", "usual_tolerations")
    )
    checkable = (pl.col("failure_class").is_in(_CHECKABLE) & pl.col("tolerations").is_not_null()).fill_null(
        False
    )
    points = said.filter(checkable)
    if points.is_empty() or timeline.is_empty():
        return stack([said.drop("until")], CLAIMS)

    # A file's nodes are those of the moment when it was taken, and so is its last verdict.
    points = scene.first_seen(points, "Pod", "at")
    still_stands = pl.col("next_at").is_null() & (pl.col("seen_at") < pl.col("waited_until"))
    points = points.with_columns(checked_at=pl.when(still_stands).then("seen_at").otherwise("at") + _SLACK)
    checked = _check(points, timeline)
    parts = [
        said.filter(~checkable),
        checked,
        _recheck(scene, checked.filter(pl.col("failure_class") == "waiting_for_node"), points, timeline),
    ]
    return stack((part.drop("until") for part in parts), CLAIMS)


def _recheck(
    scene: Scene, hopeful: pl.DataFrame, points: pl.DataFrame, timeline: pl.DataFrame
) -> pl.DataFrame:
    """The scheduler says nothing when a starting node misses its deadline, so look again then."""
    if hopeful.is_empty():
        return hopeful
    ready, gpu = scene.config.deadline("ready"), scene.config.deadline("gpu")
    again = points.join(hopeful, on=["subject", "at"], how="semi")
    again = pl.concat(
        [again.with_columns(at=pl.col("checked_at") + wait) for wait in (gpu, ready, ready + gpu)]
    ).filter(pl.col("at") < pl.min_horizontal(or_never("next_at"), "waited_until"))
    again = again.filter(scene.has_passed(again, pl.col("at"), "nodes_clock")).with_columns(checked_at="at")
    return _check(again, timeline) if again.height else again


def _check(points: pl.DataFrame, timeline: pl.DataFrame) -> pl.DataFrame:
    said, classes = pl.col("failure_class"), pl.col("classes")

    def counted(pattern: str) -> pl.Expr:
        items = pl.col("message").str.split("preemption:").list.first()
        return items.str.extract(rf"(\d+) {pattern}").cast(pl.Int64, strict=False).fill_null(0)

    def some(sort: str) -> pl.Expr:
        return pl.col(sort) > 0

    wants_gpus = pl.col("gpu_resource").is_not_null()
    # With nodes missing, or an affinity that `describe` does not print, the scheduler knows better.
    every_node = some("on_record") & (pl.col("on_record") * 10 >= pl.col("nodes_total").fill_null(0) * 9)
    hidden_affinity = pl.col("affinity").is_null() & (
        counted(r"node\(s\) didn't match (?:Pod's )?node") > pl.col("unselected")
    )
    # Pods that are not on record may hold GPUs too. Then we count fewer full nodes than the scheduler does.
    every_holder = (pl.col("gpus") > 0) & (
        pl.col("short") >= counted(r"Insufficient \S+(?:gpu|tpu|neuron|gaudi)")
    )
    short_of_gpus = some("ok") & has_class(classes, "insufficient_gpu") & every_holder
    other_shortage = pl.coalesce(
        pl.when(has_class(classes, name)).then(pl.lit(name)) for name in RESOURCES[1:]
    )
    cases: list[tuple[pl.Expr, str | pl.Expr]] = [
        (some("starting"), "waiting_for_node"),
        (some("no_gpus") & wants_gpus, "gpu_device_plugin_missing"),
        (some("never_ready"), "node_never_ready"),
        (short_of_gpus & some("roomy"), other_shortage),
        (short_of_gpus & ~some("roomy") & (pl.col("free_gpus") >= pl.col("gpus")), "gpu_fragmented"),
        (some("ok") | some("no_gpus"), pl.when(said.is_in(RESOURCES)).then(said)),
        (some("eligible"), "node_unavailable"),
        (some("tainted"), "untolerated_taint"),
        (some("selected") & wants_gpus, "insufficient_gpu"),
        (~some("selected"), "node_affinity_mismatch"),
    ]
    found = pl.lit(None, pl.String)
    for test, cause in reversed(cases):
        found = pl.when(test).then(pl.lit(cause) if isinstance(cause, str) else cause).otherwise(found)
    counts = count_nodes(points.with_columns(pl.col("gpus").fill_null(0)), timeline)
    return (
        counts.with_columns(found=pl.when(every_node & ~hidden_affinity).then(found))
        .with_columns(
            failure_class=pl.coalesce("found", said),
            matched=pl.col("found").is_not_null(),
            inferred=(pl.col("found") != said).fill_null(False),
            node_pool=pl.when(pl.col("found").is_in(["gpu_device_plugin_missing", "node_never_ready"])).then(
                "broken_pool"
            ),
        )
        .drop(name for name in SHAPE if name != "cluster")
    )
