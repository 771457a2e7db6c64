"""Decides, at each moment of a pod's wait, which link of the chain is holding it."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import BACKOFF, PLACEMENT
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.correlating.verdicts import RESOURCES
from whypending.analytics.frames import as_of, has_class

# An autoscaler answers within this, so the verdicts just before a trigger are part of its scale-up.
_REACTION = timedelta(minutes=3)
_GANG_ECHO = timedelta(minutes=5)

_SHORTAGES = [*RESOURCES, "gpu_fragmented", "node_unavailable"]
_EARLY_FILTERS = ["untolerated_taint", "node_affinity_mismatch"]
_NODE_FAULTS = ["node_never_joined", "node_never_ready", "gpu_device_plugin_missing"]
# Whatever an autoscaler says beside these, more nodes are not what is missing.
_BEYOND_SCALING = [
    "gpu_device_plugin_missing",
    "node_never_ready",
    "waiting_for_node",
    "pvc_unbound",
    "queue_quota_wait",
]
_DETAILS = ["message", "scale_up_id", "node_group", "node_pool"]


def of_pods(scene: Scene, claims: pl.DataFrame) -> pl.DataFrame:
    """One row for each moment at which the cause may change, with that cause and what it rests on."""
    rows = _with_releases(scene, claims.filter(pl.col("link").is_in(["verdict", "refusal", "attempt"])))
    order = pl.col("link").replace_strict(
        {"verdict": 0, "refusal": 1, "release": 2, "attempt": 3}, default=None
    )
    # Of attempts made at once, one that is still going outranks one that failed.
    rows = rows.sort(
        "subject", "at", order, ~pl.col("settled").fill_null(False), "failure_class", "scale_up_id", "message"
    ).with_row_index("row")
    rows = _absorb_reaction(_choose(_with_latest(rows)))
    winner = pl.col("winner")
    return rows.select(
        "subject",
        "at",
        pl.col(_DETAILS).gather(winner),
        failure_class="cause",
        inferred=pl.col("inferred").gather(winner).fill_null(False) | pl.col("guessed"),
    ).drop_nulls("failure_class")


def _with_releases(scene: Scene, claims: pl.DataFrame) -> pl.DataFrame:
    delivered = claims.filter(pl.col("until").is_not_null()).with_columns(
        at=pl.max_horizontal("at", pl.col("until") + PLACEMENT), link=pl.lit("release")
    )
    if delivered.is_empty():
        return claims
    waiting = delivered.join(scene.troubled_pods.select("subject", "waited_until"), on="subject").filter(
        pl.col("at") < pl.col("waited_until")
    )
    return pl.concat([claims, waiting.filter(scene.has_passed(waiting, pl.col("at"))).drop("waited_until")])


def _with_latest(rows: pl.DataFrame) -> pl.DataFrame:
    """Point each row at the latest verdict, refusal, attempt and failed attempt of its pod."""
    link, row = pl.col("link"), pl.col("row")
    is_verdict, is_gang = link == "verdict", pl.col("failure_class") == "gang_incomplete"

    def latest(test: pl.Expr) -> pl.Expr:
        return pl.when(test).then(row).forward_fill().over("subject")

    # A gang scheduler says "gang unschedulable" beside whatever the real reason is.
    echo = is_gang & (pl.col("at") - _of("specific", "at") <= _GANG_ECHO).fill_null(False)
    return (
        rows.with_columns(specific=latest(is_verdict & ~is_gang))
        .with_columns(echo=echo)
        .with_columns(
            verdict=latest(is_verdict & ~pl.col("echo")),
            refusal=latest(link == "refusal"),
            attempt=latest(link == "attempt"),
            failed=latest((link == "attempt") & pl.col("settled") & (pl.col("failure_class") != "unknown")),
        )
    )


def _of(pointer: str, column: str) -> pl.Expr:
    return pl.col(column).gather(pl.col(pointer))


def _choose(rows: pl.DataFrame) -> pl.DataFrame:
    verdict, refusal, attempt = (
        _of("verdict", "failure_class"),
        _of("refusal", "failure_class"),
        _of("attempt", "failure_class"),
    )
    backoff = has_class(_of("refusal", "classes"), "scale_up_backoff")
    at_maximum = has_class(_of("refusal", "classes"), "autoscaler_max_size")
    refused_since = (pl.col("refusal") > pl.col("attempt").fill_null(0)) | (
        pl.col("refusal").is_not_null() & pl.col("attempt").is_null()
    )
    refused_since = refused_since.fill_null(False)

    # A failure stands until the autoscaler gives a reason that is no mere consequence of it.
    consequence = (
        backoff
        | (refusal == "no_matching_node_group").fill_null(False)
        | (
            at_maximum
            & (attempt.is_in(_NODE_FAULTS) | (_of("refusal", "at") - _of("attempt", "at") <= BACKOFF))
        )
    )
    delivered_at = _of("attempt", "until")
    delivered = (_of("verdict", "at") > delivered_at) | (pl.col("at") >= delivered_at + PLACEMENT)
    # With no nodes on record, a verdict that counts more of them and gives a new reason is about the new one.
    blips = [
        *_SHORTAGES,
        "untolerated_taint",
        "node_affinity_mismatch",
        "waiting_for_node",
        "gang_incomplete",
    ]
    # An attempt has a second row at its deadline.
    at_trigger = pl.col("verdict").first().over("subject", "link", "scale_up_id").gather(pl.col("attempt"))
    refuses_new_node = (
        (_of("verdict", "nodes_total") > pl.col("nodes_total").gather(at_trigger))
        & (verdict != pl.col("failure_class").gather(at_trigger))
        & ~verdict.is_in([*blips, *_NODE_FAULTS])
    )
    settled = _of("attempt", "settled").fill_null(False)
    attempt_holds = (
        pl.when(settled & (attempt != "unknown"))
        .then(~refused_since | consequence.fill_null(False))
        .otherwise(
            pl.col("attempt").is_not_null()
            & ~refused_since
            & ~(delivered | refuses_new_node).fill_null(False)
        )
    )

    # Groups in backoff or at their maximum were never tested. They take the blame only if every
    # tested group is a bystander, and nodes that the pod could use show that it has a group of its own.
    untested = (
        pl.when(backoff).then(pl.lit("scale_up_backoff")).when(at_maximum).then(pl.lit("autoscaler_max_size"))
    )
    had_a_home = (verdict.is_in(_SHORTAGES)).fill_null(False)
    early = refusal.is_in(_EARLY_FILTERS).fill_null(False)
    too_small = refusal.is_in(RESOURCES).fill_null(False)
    matched_taint = (verdict == "untolerated_taint") & _of("verdict", "matched")
    later_filter = ~verdict.is_in([*_EARLY_FILTERS, "no_nodes", "unknown"])
    from_refusal = (
        pl.when(verdict.is_in(_BEYOND_SCALING) | matched_taint)
        .then(None)
        .when(untested.is_not_null() & (refusal.is_null() | ((early | too_small) & had_a_home)))
        .then(untested)
        .when(too_small)
        .then(pl.coalesce(untested, pl.lit("no_matching_node_group")))
        .when(early & later_filter)
        .then(None)
        .otherwise(refusal)
    )
    rows = rows.with_columns(
        holds=attempt_holds.fill_null(False), refused_for=pl.when(refused_since).then(from_refusal)
    )

    # Trying again what has already failed is no new cause, until it works.
    in_progress = ~settled | (attempt == "unknown")
    is_retry = in_progress & pl.col("failed").is_not_null() & _of("attempt", "classes").is_not_null()
    winner = (
        pl.when(pl.col("holds") & is_retry)
        .then("failed")
        .when("holds")
        .then("attempt")
        .when(pl.col("refused_for").is_not_null())
        .then("refusal")
        .otherwise("verdict")
    )
    by_refusal = ~pl.col("holds") & pl.col("refused_for").is_not_null()
    return rows.with_columns(winner=winner).with_columns(
        cause=pl.when(by_refusal).then("refused_for").otherwise(_of("winner", "failure_class")),
        # The pod may be meant for a group that was never tested.
        guessed=by_refusal & (pl.col("refused_for").ne_missing(refusal) | (early & untested.is_not_null())),
    )


def _absorb_reaction(rows: pl.DataFrame) -> pl.DataFrame:
    """Give the moments between a first verdict and its trigger to the scale-up."""
    triggers = rows.filter(pl.col("link") == "attempt").unique(["subject", "at"], keep="last")
    if triggers.is_empty():
        return rows
    marks = triggers.select("subject", triggered_at="at", its_winner="winner", its_cause="cause")
    found = as_of(
        rows, marks, by="subject", at="at", on="triggered_at", strategy="forward", within=_REACTION
    ).sort("row")
    absorbed = (
        pl.col("triggered_at").is_not_null() & pl.col("attempt").is_null() & pl.col("refusal").is_null()
    )
    return found.with_columns(
        winner=pl.when(absorbed).then("its_winner").otherwise("winner"),
        cause=pl.when(absorbed).then("its_cause").otherwise("cause"),
    )
