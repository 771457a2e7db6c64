"""Each node's life, and the stretches for which it could or could not take pods."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import GPUS_WITHDRAWN, AnalysisConfig
from whypending.analytics.frames import FOREVER, following, or_never, patience, previous, starts
from whypending.analytics.observe import spans
from whypending.analytics.observe.sightings import RECOVERIES, SIGHTINGS
from whypending.analytics.providers import describe_nodes, is_lifecycle_taint, label
from whypending.analytics.schemas import NODE_STATES, NODES
from whypending.model.providers import ACCELERATOR_TAINT, COREWEAVE_CORDON_REASON, SLURM_LOCK

_INITIALISING = r"uninitialized|unregistered|(startup|ignore)-taint|agent-not-ready|istio\.io/not-ready"
_STATE = [
    "health",
    "labels",
    "taints",
    "cpu",
    "memory",
    "gpus",
    "resources",
    "lifecycle_taints",
    "cordon_reason",
    "lost_gpus",
]
_STUCK = {"never_ready": "node_never_ready", "no_gpus": "gpu_device_plugin_missing"}
# A node reports Ready or NotReady soon after it registers. If it turns NotReady later, it must have been
# Ready.
_FIRST_REPORT = timedelta(minutes=2)
# Controllers give a new node its pool's taints within this.
_SETTLING = timedelta(minutes=1)


def lives_and_states(versions: pl.DataFrame, config: AnalysisConfig) -> tuple[pl.DataFrame, pl.DataFrame]:
    versions = _with_milestones(versions, config)
    lives = describe_nodes(
        versions.with_columns(pl.col("gpu_capacity").max().over("life")).filter("is_last"),
        config.settings.analysis.node_group_label,
    )
    states = _states(
        versions.join(lives.select("life", "expects_gpus"), on="life", maintain_order="left"), config
    )
    outcomes = states.group_by("life").agg(
        usable_at=pl.col("valid_from").filter(pl.col("health").is_in(["ok", "locked"])).min(),
        stuck_at=pl.col("valid_from").filter(pl.col("health").is_in(list(_STUCK))).min(),
        stuck_class=pl.col("health").filter(pl.col("health").is_in(list(_STUCK))).first().replace(_STUCK),
    )
    lives = NODES.pick(
        lives.join(outcomes, on="life", how="left"),
        **dict.fromkeys(("end_reason", "drain_reason"), pl.lit(None, pl.String)),
        node_image=pl.coalesce("image_release", "node_image"),
        node="name",
        node_uid="uid",
        removed_at="gone_at",
        group_keys=pl.col("group_keys").list.join(","),
        gpus=pl.when("expects_gpus").then("gpus_installed").otherwise("gpu_capacity"),
    )
    return lives, NODE_STATES.pick(states, added_taints=_added_taints())


def _added_taints() -> pl.Expr:
    """The taints added after a node had settled.

    A GPU taint is left out: it may come late, with the driver.
    """
    since = pl.col("valid_from")
    usable_at = since.filter(pl.col("health") == "ok").min().over("life")
    settled = pl.when(since <= usable_at + _SETTLING).then("taints").forward_fill().over("life")
    added = pl.col("taints").str.split(",").list.set_difference(settled.str.split(","))
    kept = added.list.filter((pl.element() != "") & ~pl.element().str.contains(ACCELERATOR_TAINT))
    return kept.list.sort().list.join(",").fill_null("")


def _with_milestones(versions: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    registered = pl.coalesce("created_at", "known_at").min().over("life")
    flipped = pl.col("ready") != previous("ready", "life")
    versions = versions.with_columns(
        registered_at=registered,
        valid_from=pl.when("is_first")
        .then(registered)
        .when(flipped)
        .then(pl.coalesce("ready_changed_at", "known_at"))
        .otherwise("known_at")
        .cum_max()
        .over("life"),
    )
    changed = pl.coalesce("ready_changed_at", "valid_from")
    late = changed - pl.col("registered_at")
    was_lost = pl.col("is_first") & ~pl.col("ready") & (late > _FIRST_REPORT)
    # The Ready condition changed long after registration, so the node flapped and its first Ready time is
    # unknown.
    flapped = pl.col("is_first") & pl.col("ready") & (late > patience(config, "ready") * 4)
    ready_at = pl.when(pl.col("ready") & ~flapped).then(pl.max_horizontal(changed, "registered_at"))
    assumed = pl.when(was_lost | flapped | pl.col("ready").is_null()).then("registered_at").min().over("life")
    versions = versions.with_columns(ready_at=ready_at.min().over("life"), assumed_ready_at=assumed)
    advertises = pl.col("gpus") + pl.col("gpu_slices") > 0
    return versions.with_columns(
        ready_from=pl.coalesce("assumed_ready_at", "ready_at"),
        ready_at=pl.when(pl.col("assumed_ready_at").is_null()).then("ready_at"),
        advertised_at=pl.when(advertises).then("valid_from").min().over("life"),
    ).with_columns(
        gpus_ready_at=pl.when(pl.col("advertised_at").is_not_null() & pl.col("ready_at").is_not_null()).then(
            pl.max_horizontal("advertised_at", "ready_at")
        )
    )


def _states(versions: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    """Split node versions at their deadlines, and give each period a `health`."""
    taint = pl.element()
    blocking = pl.col("taints").fill_null("").str.split(",").list.filter(taint.str.contains(":No"))
    passing = is_lifecycle_taint(taint.str.extract(r"^([^=:]*)"))
    versions = versions.with_columns(
        valid_to=pl.coalesce(following("valid_from", "life"), "gone_at"),
        ready_due=pl.col("registered_at") + patience(config, "ready"),
        gpus_due=pl.col("ready_from") + patience(config, "gpu"),
        cordon_reason=pl.when("unschedulable").then(label(pl.col("annotations"), COREWEAVE_CORDON_REASON)),
        lost_gpus=pl.when(pl.col("gpus") > 0)
        .then(pl.col("gpu_capacity") - pl.col("gpus"))
        .clip(0)
        .fill_null(0),
        lifecycle_taints=blocking.list.filter(passing).list.join(","),
        taints=blocking.list.filter(~passing).list.join(","),
    )
    cuts = pl.concat_list(
        "valid_from", "ready_from", "ready_due", "gpus_due", pl.when("is_first").then("ready_changed_at")
    )
    at = pl.col("at")
    pieces = (
        versions.with_columns(at=cuts.list.unique())
        .explode("at")
        .filter(at >= pl.col("valid_from"), at < or_never("valid_to"))
        .sort("life", "at")
    )
    # If the first version is NotReady, assume that the node was not NotReady before that condition's own
    # time.
    reported = pl.col("ready").fill_null(True) | (
        pl.col("is_first") & (at < pl.col("ready_changed_at")).fill_null(False)
    )
    lifecycle = pl.col("lifecycle_taints")
    coming_up = (at < pl.col("ready_from").fill_null(FOREVER)) | lifecycle.str.contains(_INITIALISING)
    only_locked = lifecycle.str.starts_with(SLURM_LOCK) & ~lifecycle.str.contains(",")
    only_not_ready = lifecycle.str.contains(r"^node\.kubernetes\.io/not-ready[^,]*$")
    no_gpus = pl.col("expects_gpus") & (pl.col("gpus") + pl.col("gpu_slices") == 0)
    health = (
        pl.when(coming_up)
        .then(pl.when(at < pl.col("ready_due")).then(pl.lit("starting")).otherwise(pl.lit("never_ready")))
        .when(reported & only_not_ready & (at < pl.col("ready_due")))
        .then(pl.lit("starting"))
        .when(reported & only_locked & ~pl.col("unschedulable"))
        .then(pl.lit("locked"))
        .when(~reported | pl.col("unschedulable") | (lifecycle != ""))
        .then(pl.lit("unavailable"))
        .when(no_gpus & (at < pl.col("gpus_due")) & (at < or_never("advertised_at")))
        .then(pl.lit("starting"))
        .when(no_gpus)
        .then(pl.lit("no_gpus"))
        .otherwise(pl.lit("ok"))
    )
    return (
        pieces.with_columns(health=health)
        .filter(starts("life", *_STATE))
        .select(
            "subject",
            "cluster",
            "life",
            *_STATE,
            node="name",
            node_uid="uid",
            valid_from="at",
            valid_to=pl.coalesce(following("at", "life"), "gone_at"),
        )
    )


def sightings(versions: pl.DataFrame, states: pl.DataFrame) -> list[pl.DataFrame]:
    """Sightings from a node's conditions and taints, and from deadlines that it will miss unless it
    changes."""
    been_ready = pl.col("ready").cum_max().over("life") | (
        pl.col("ready_changed_at") > pl.col("created_at") + _FIRST_REPORT
    )
    rows = versions.with_row_index("version").with_columns(lost=~pl.col("ready") & been_ready)
    node = pl.lit("Node")
    lost = spans.STATEMENTS.select(
        rows.filter("lost"),
        *spans.OF_A_VERSION,
        kind=node,
        topic=pl.lit("Ready"),
        reason="Ready=False/" + pl.col("ready_reason").fill_null(""),
        message="ready_message",
        since="ready_changed_at",
    )
    tainted = spans.STATEMENTS.select(
        rows.filter(pl.col("taints") != "")
        .select(*spans.OF_A_VERSION, topic=pl.col("taints").str.extract_all(r"[^,=:]+=").list.unique())
        .explode("topic"),
        *(*spans.OF_A_VERSION, "topic"),
        kind=node,
        reason="Taint/" + pl.col("topic").str.strip_suffix("="),
        message=pl.lit(""),
    )
    held = spans.runs(spans.STATEMENTS.stack([lost, tainted, spans.conditions(versions, node)]))

    stuck = (
        states.filter(starts("subject", "node_uid", "health"))
        .with_columns(until=following("valid_from", ["subject", "node_uid"]))
        .filter(pl.col("health").is_in(list(_STUCK)))
        .join(
            states.group_by("subject", "node_uid").agg(gone_at=pl.col("valid_to").last()),
            on=["subject", "node_uid"],
        )
    )
    overdue = SIGHTINGS.select(
        stuck,
        "subject",
        "cluster",
        kind=node,
        name="node",
        uid="node_uid",
        at="valid_from",
        until=pl.coalesce("until", "gone_at"),
        standing=pl.lit(True),
        due=pl.lit(True),
        reason=pl.lit("DeadlinePassed"),
        failure_class=pl.col("health").replace(_STUCK),
        message=pl.when(pl.col("health") == "no_gpus")
        .then(pl.lit("The node is Ready and advertises no GPUs"))
        .otherwise(pl.lit("The node registered and did not become ready for pods")),
    )
    return [spans.sightings(held), overdue, _lost_gpus(states)]


def _lost_gpus(states: pl.DataFrame) -> pl.DataFrame:
    """Sightings of GPUs that the device plugin has withdrawn as unhealthy.

    The only sign is a lower allocatable count.
    """
    if not states["lost_gpus"].sum():
        return SIGHTINGS.empty()
    gpus, lost = pl.col("gpus"), pl.col("lost_gpus")
    return SIGHTINGS.select(
        states.filter(lost > 0),
        *("subject", "cluster"),
        kind=pl.lit("Node"),
        name="node",
        uid="node_uid",
        at="valid_from",
        until="valid_to",
        standing=pl.lit(True),
        due=pl.lit(True),
        reason=pl.lit(GPUS_WITHDRAWN),
        failure_class=pl.lit("gpu_hardware_fault"),
        message=pl.format("Only {} of {} GPUs are allocatable", gpus, gpus + lost),
    )


def recoveries(versions: pl.DataFrame) -> pl.DataFrame:
    ready = RECOVERIES.pick(versions.filter("ready"), at="ready_changed_at", ends=pl.lit("all"))
    return pl.concat([ready, RECOVERIES.pick(versions.filter("is_last"), at="gone_at", ends=pl.lit("life"))])
