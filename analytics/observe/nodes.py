"""Each node's life, and the stretches for which it could or could not take pods."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import FOREVER, TICK, following, or_never, previous, starts
from whypending.analytics.observe import spans
from whypending.analytics.providers import describe_nodes, is_lifecycle_taint

_INITIALISING = r"uninitialized|unregistered|(startup|ignore)-taint|agent-not-ready|istio\.io/not-ready"
_STATE = ["health", "labels", "taints", "cpu", "memory", "gpus", "resources"]
_STUCK = {"never_ready": "node_never_ready", "no_gpus": "gpu_device_plugin_missing"}
# A node is Ready or not within moments of registering; a later change means that it had been Ready.
_FIRST_REPORT = timedelta(minutes=2)
_SHUTDOWN = timedelta(minutes=30)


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
        usable_at=pl.col("valid_from").filter(pl.col("health") == "ok").min(),
        stuck_at=pl.col("valid_from").filter(pl.col("health").is_in(list(_STUCK))).min(),
        stuck_class=pl.col("health").filter(pl.col("health").is_in(list(_STUCK))).first().replace(_STUCK),
    )
    lives = lives.join(outcomes, on="life", how="left").select(
        "subject",
        "cluster",
        "provider",
        "provider_id",
        "node_pool",
        "zone",
        "instance_type",
        "gpu_model",
        "spot",
        "placement",
        "kubelet_version",
        "driver_version",
        "expects_gpus",
        "registered_at",
        "ready_at",
        "gpus_ready_at",
        "usable_at",
        "stuck_at",
        "stuck_class",
        node_image=pl.coalesce("image_release", "node_image"),
        node="name",
        node_uid="uid",
        removed_at="gone_at",
        group_keys=pl.col("group_keys").list.join(","),
        gpus=pl.when("expects_gpus").then("gpus_installed").otherwise("gpu_capacity"),
    )
    return lives, states.drop("life")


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
    changed, late = pl.col("ready_changed_at"), pl.col("ready_changed_at") - pl.col("registered_at")
    was_lost = pl.col("is_first") & ~pl.col("ready") & (late > _FIRST_REPORT)
    # First seen long after it last turned Ready: when it first did is not on record.
    flapped = pl.col("is_first") & pl.col("ready") & (late > config.deadline("ready") * 4)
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
    """Cut versions where a deadline passes, and say of each stretch whether pods could use the node."""
    taint = pl.element()
    blocking = pl.col("taints").fill_null("").str.split(",").list.filter(taint.str.contains(":No"))
    passing = is_lifecycle_taint(taint.str.extract(r"^([^=:]*)"))
    versions = versions.with_columns(
        valid_to=pl.coalesce(following("valid_from", "life"), "gone_at"),
        ready_due=pl.col("registered_at") + config.deadline("ready"),
        gpus_due=pl.col("ready_from") + config.deadline("gpu"),
        lifecycle=blocking.list.filter(passing).list.join(","),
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
    # Before its own Ready time, a first version says only that the node was on its way.
    reported = pl.col("ready").fill_null(True) | (
        pl.col("is_first") & (at < pl.col("ready_changed_at")).fill_null(False)
    )
    coming_up = (at < pl.col("ready_from").fill_null(FOREVER)) | pl.col("lifecycle").str.contains(
        _INITIALISING
    )
    only_not_ready = pl.col("lifecycle").str.contains(r"^node\.kubernetes\.io/not-ready[^,]*$")
    no_gpus = pl.col("expects_gpus") & (pl.col("gpus") + pl.col("gpu_slices") == 0)
    health = (
        pl.when(coming_up)
        .then(pl.when(at < pl.col("ready_due")).then(pl.lit("starting")).otherwise(pl.lit("never_ready")))
        .when(reported & only_not_ready & (at < pl.col("ready_due")))
        .then(pl.lit("starting"))
        .when(~reported | pl.col("unschedulable") | (pl.col("lifecycle") != ""))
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
    """Conditions and taints, and the deadlines that a node misses unless a later version says otherwise."""
    been_ready = pl.col("ready").cum_max().over("life") | (
        pl.col("ready_changed_at") > pl.col("created_at") + _FIRST_REPORT
    )
    rows = spans.numbered(
        versions.with_columns(lost=~pl.col("ready") & been_ready),
        "lost",
        "taints",
        "ready_reason",
        "ready_message",
        "ready_changed_at",
    )
    lost = rows.filter("lost").with_columns(
        topic=pl.lit("Ready"),
        reason="Ready=False/" + pl.col("ready_reason").fill_null(""),
        message="ready_message",
        since="ready_changed_at",
    )
    tainted = (
        rows.filter(pl.col("taints") != "")
        .with_columns(topic=pl.col("taints").str.extract_all(r"[^,=:]+=").list.unique())
        .explode("topic")
        .with_columns(reason="Taint/" + pl.col("topic").str.strip_suffix("="), message=pl.lit(""))
    )
    held = spans.runs(pl.concat([lost, tainted, spans.unpack_conditions(versions)], how="diagonal"))

    stuck = (
        states.filter(starts("subject", "node_uid", "health"))
        .with_columns(until=following("valid_from", ["subject", "node_uid"]))
        .filter(pl.col("health").is_in(list(_STUCK)))
        .join(
            states.group_by("subject", "node_uid").agg(gone_at=pl.col("valid_to").last()),
            on=["subject", "node_uid"],
        )
    )
    overdue = stuck.select(
        "subject",
        "cluster",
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
    return [frame.with_columns(kind=pl.lit("Node")) for frame in (held, overdue)]


def recoveries(versions: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        [
            versions.filter("ready").select("subject", at="ready_changed_at", ends=pl.lit("all")),
            versions.filter("is_last").select("subject", at="gone_at", ends=pl.lit("life")),
        ]
    ).drop_nulls("at")


def explain_ends(lives: pl.DataFrame, signals: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Say why each node went, and let that explain its going NotReady on the way out."""
    cause = pl.col("failure_class")
    endings = ["spot_preemption", "gpu_hardware_fault", "node_drained", "node_shutdown", "node_lost"]
    own = (
        signals.with_row_index()
        .filter(pl.col("kind") == "Node", cause.is_in(endings))
        .join(
            lives.select("subject", "node_uid", "spot", "registered_at", "ready_at", "removed_at"),
            on="subject",
        )
        .filter(pl.col("at").is_between("registered_at", or_never("removed_at") + timedelta(minutes=1)))
    )
    went_with_it = or_never("removed_at") <= pl.col("at") + _SHUTDOWN
    life = ["subject", "node_uid"]
    announced = pl.when(cause.is_in(["spot_preemption", "node_drained"])).then("at").max().over(life)
    reclaimed = pl.col("spot") & ((cause == "node_shutdown") | ((cause == "node_lost") & went_with_it))
    own = own.with_columns(
        expected=(
            cause.is_in(["node_lost", "node_shutdown"])
            & ((pl.col("at") - announced).abs() <= _SHUTDOWN).fill_null(False)
        )
        | ((cause == "node_lost") & (pl.col("at") < pl.col("ready_at")).fill_null(False))
    ).with_columns(
        revised=pl.when(~pl.col("expected")).then(
            pl.when(reclaimed).then(pl.lit("spot_preemption")).otherwise(cause)
        )
    )

    rank = pl.col("revised").replace_strict({name: n for n, name in enumerate(endings)}, default=None)
    last_straw = pl.max_horizontal("at", "until") + _SHUTDOWN + TICK > pl.col("removed_at")
    reasons = (
        own.filter(last_straw)
        .group_by(life)
        .agg(end_reason=pl.col("revised").sort_by(rank, nulls_last=True).first())
    )
    never_usable = pl.when(pl.col("usable_at").is_null()).then("stuck_class")
    lives = lives.join(reasons, on=life, how="left").with_columns(
        end_reason=pl.when(pl.col("removed_at").is_not_null()).then(
            pl.coalesce(never_usable, "end_reason", pl.lit("unknown"))
        )
    )

    revisions = (
        own.filter(pl.col("revised").ne_missing(cause))
        .group_by("index")
        .agg(pl.col("revised").min(), changed=pl.lit(True))
    )
    signals = (
        signals.with_row_index()
        .join(revisions, on="index", how="left")
        .filter(pl.col("changed").is_null() | pl.col("revised").is_not_null())
        .with_columns(
            failure_class=pl.coalesce("revised", cause), inferred=pl.coalesce("changed", "inferred")
        )
        .select(signals.columns)
    )
    return lives, signals
