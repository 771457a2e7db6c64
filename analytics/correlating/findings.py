"""From segments and episodes to failures, and to one root cause for each subject."""

import polars as pl

from whypending.analytics.correlating.faults import LAST_RESORTS, NEARBY, is_routine
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import FOREVER, or_never, schema_of, seconds_between, stack

# Whom a row is about. `first_at` and `attempt` tell apart the waits of jobs that share a name.
WHO = schema_of(
    "subject cluster kind namespace name uid node team workload_kind workload workload_uid gang queue "
    "wait_id image gpu_resource gpu_model pod_pool cluster_queue excluded_reason outcome",
    times="created_at placed_at",
    flags="has_record chained",
    counts="gpus",
)
_PROBLEMS = schema_of(
    "subject failure_class message scale_up_id node_group node_pool preempted_by",
    times="first_seen last_seen ended_at waiting_since",
    flags="inferred waited silent",
    counts="rank",
    numbers="wait_seconds",
)
_REFUSED_CREATION = ["namespace_quota_exceeded", "admission_denied", "webhook_unavailable"]


def problems(segments: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
    """Each cause of a wait and each episode of a fault, with the waiting that it cost."""
    cost = (
        segments.filter(pl.col("failure_class").is_not_null())
        .with_columns(seconds=seconds_between(pl.col("started_at"), pl.col("ended_at")))
        .sort("subject", "started_at", or_never("ended_at"), maintain_order=True)
        .with_row_index("rank")
    )
    costs = {
        "wait_seconds": pl.col("seconds").sum(),
        "waiting_since": pl.col("started_at").filter(pl.col("ended_at").is_null()).first(),
    }
    is_startup = pl.col("phase") == "startup"
    waits = (
        cost.filter(~is_startup)
        .group_by("subject", "failure_class", "node_group")
        .agg(
            pl.col("message", "scale_up_id", "node_pool", "inferred", "silent", "rank").last(),
            first_seen=pl.col("started_at").first(),
            last_seen=pl.coalesce("ended_at", "started_at").last(),
            ended_at=pl.col("ended_at").last(),
            waited=pl.lit(True),
            **costs,
        )
    )
    if episodes.is_empty():
        return stack([waits], _PROBLEMS)
    start_ups = cost.filter(is_startup).group_by("subject", "failure_class").agg(**costs)
    is_first = pl.col("first_seen") == pl.col("first_seen").min().over("subject", "failure_class")
    faults = episodes.join(start_ups, on=["subject", "failure_class"], how="left").with_columns(
        wait_seconds=pl.when(is_first).then("wait_seconds").fill_null(0),
        waiting_since=pl.when(is_first).then("waiting_since"),
        waited=pl.lit(False),
    )
    return stack([waits, faults], _PROBLEMS)


def cause_subject(scene: Scene) -> pl.Expr:
    """What the pods of one incident have in common."""
    cause, config = pl.col("failure_class"), scene.config
    pool = pl.coalesce("node_pool", "pod_pool")
    workload = pl.concat_str(
        "namespace",
        pl.coalesce("workload_kind", "kind"),
        pl.coalesce("workload", "name"),
        separator="/",
        ignore_nulls=True,
    )
    shared = (
        pl.when(
            cause.is_in(["node_never_ready", "gpu_device_plugin_missing", "spot_preemption", "node_drained"])
        )
        .then(pl.coalesce(pool, "node_group", "node"))
        .when(cause.is_in([*config.classes_in("autoscaling"), "node_never_joined"]))
        .then(pl.coalesce("node_group", pool, "gpu_model"))
        .when(
            cause.is_in(
                [*config.classes_in("node"), "node_shutdown", "node_pressure_eviction", "sandbox_failed"]
            )
        )
        .then("node")
        .when(cause.is_in(["insufficient_gpu", "gpu_fragmented"]))
        .then(pl.coalesce("gpu_model", "gpu_resource"))
        .when(cause.is_in([*config.classes_in("capacity"), "webhook_unavailable"]))
        .then("cluster")
        .when(cause == "image_pull_failed")
        .then("image")
        .when(cause == "namespace_quota_exceeded")
        .then("namespace")
        .when(cause == "queue_quota_wait")
        .then(pl.coalesce("cluster_queue", "queue"))
    )
    return pl.coalesce(shared, workload)


def failures(scene: Scene, problems: pl.DataFrame) -> pl.DataFrame:
    """The problems that are failures in their own right. `problems` has the columns of `WHO`."""
    last_resort = pl.col("failure_class").is_in(LAST_RESORTS) & ~pl.col("waited")
    passed = (_holds_up_a_start(scene) & pl.col("ended_at").is_not_null()) | _overcome()
    has_better = (
        (~pl.col("failure_class").is_in(LAST_RESORTS) & ~pl.col("waited") & ~passed).any().over("subject")
    )
    return problems.filter(
        pl.col("failure_class") != "waiting_for_node", ~(last_resort & has_better), ~is_routine(), ~_no_wait()
    )


def _no_wait() -> pl.Expr:
    """A refusal that was overtaken within the second, or a wait of which nothing at all is on record."""
    is_over = pl.col("waited") & pl.col("ended_at").is_not_null()
    unexplained = pl.col("silent").fill_null(False) & (pl.col("failure_class") == "unknown")
    return is_over & (((pl.col("wait_seconds") == 0) & pl.col("has_record")) | unexplained).fill_null(False)


def wait_causes(problems: pl.DataFrame) -> pl.DataFrame:
    """While a wait lasts, what blocks it now. Once it has ended, what cost the most time."""
    # A pod known from events alone that falls silent was last blocked by its last cause.
    fell_silent = ~pl.col("has_record") & (pl.col("outcome") == "abandoned")
    cost = pl.when(~fell_silent.fill_null(False)).then(
        pl.col("wait_seconds").sum().over("subject", "failure_class")
    )
    waits = problems.filter(
        pl.col("waited"), (pl.col("wait_seconds") > 0) | pl.col("ended_at").is_null() | ~pl.col("has_record")
    )
    return waits.sort(pl.col("ended_at").is_null(), cost, "rank").unique("subject", keep="last")


def _holds_up_a_start(scene: Scene) -> pl.Expr:
    """Once such a fault has ended, the pod got past it, and it explains nothing that follows."""
    return pl.col("failure_class").is_in(scene.config.classes_in("storage", "startup"))


def _overcome() -> pl.Expr:
    """Pods were refused and then created, before something else went wrong."""
    next_trouble = pl.col("first_seen").max().over("subject")
    was_lifted = pl.col("ended_at").is_between("last_seen", next_trouble, closed="none").fill_null(False)
    return pl.col("failure_class").is_in(_REFUSED_CREATION) & was_lifted


def _gravest_faults(scene: Scene, faults: pl.DataFrame) -> pl.DataFrame:
    """For each subject, the fault that explains the others."""
    is_open = pl.col("ended_at").is_null()
    recent = or_never("ended_at") + NEARBY >= pl.col("last_seen").max().over("subject")
    # A disruption is over at once, and a crashing container is ready between its crashes.
    explained = (is_open & ~pl.col("failure_class").is_in(LAST_RESORTS)).any().over("subject")
    lingers = ~explained | pl.col("failure_class").is_in(scene.config.classes_in("disruption"))
    current = is_open | (recent & lingers & ~_holds_up_a_start(scene) & ~_overcome())
    return faults.sort(~current, "rank", "failure_class", -pl.col("last_seen").dt.epoch()).unique(
        "subject", keep="first"
    )


def root_causes(scene: Scene, problems: pl.DataFrame, mentioned: pl.DataFrame) -> pl.DataFrame:
    """One finding for each subject. `mentioned` lists every class with evidence, by subject."""
    is_open, blip = pl.col("ended_at").is_null(), _holds_up_a_start(scene)
    gravest = _gravest_faults(scene, problems.filter(~pl.col("waited")))
    weight = (
        pl.when(is_open)
        .then(pl.when("waited").then(3).otherwise(2))
        .when(~pl.col("waited") & ~blip)
        .then(1)
        .otherwise(0)
    )
    cost = (
        pl.when("waited")
        .then("wait_seconds")
        .otherwise(seconds_between(pl.col("first_seen"), pl.col("ended_at")))
    )
    roots = (
        pl.concat([wait_causes(problems).filter(~_no_wait()), gravest])
        .sort(weight, cost, "waited")
        .unique("subject", keep="last")
    )

    whole = problems.group_by("subject").agg(over_at=or_never("ended_at").max())
    others = (
        pl.concat([mentioned, problems.select("subject", classes="failure_class")])
        .with_columns(pl.col("classes").str.split(","))
        .explode("classes")
        .filter(~pl.col("classes").is_in(["", "unknown", "waiting_for_node"]))
        .group_by("subject")
        .agg(pl.col("classes").unique().sort())
    )
    return (
        roots.join(whole, on="subject")
        .join(others, on="subject", how="left")
        .with_columns(
            root_cause="failure_class",
            since="first_seen",
            ended_at=pl.when(pl.col("over_at") < FOREVER).then("over_at"),
            contributing=pl.col("classes")
            .list.set_difference(pl.concat_list("failure_class"))
            .list.sort()
            .list.join(",")
            .fill_null(""),
        )
    )
