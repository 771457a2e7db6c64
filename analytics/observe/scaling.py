"""Reads node groups, sizes and claims out of the autoscalers' messages."""

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import as_of
from whypending.model.records import COREWEAVE_POOL

_TRIGGER = r"(?i)triggered scale-up: \["
_NOMINATION = r"should schedule on:? .*(?:nodeclaim|machine)/([^\s,]+)"
_TRIGGERED_GROUP = r"\{(\S+) (\d+)->(\d+)"
_REQUEST = r"Scale-up: (?:setting )?group (\S+) size (?:set )?to (\d+)(?: instead of (\d+))?"
# GKE's visibility log, as its reader retells it. Upstream's autoscaler reports neither.
SUCCESS = r"^Scale-up of group (\S+), decided at (\S+), succeeded"
REQUESTED_POOL = r"^Scale-up: .* in node pool (\S+)"
_FAILED_GROUP = (
    r"(?i)(?:nodes? (?:added )?to|failed for|timed out for(?: node)?) group \"?([^\s\"]+?)\"?:?(?:\s|$)"
)


def announces_nodes() -> pl.Expr:
    message, reason = pl.col("message"), pl.col("reason")
    return (
        message.str.contains(f"{_TRIGGER}|{_NOMINATION}|{_REQUEST}|{SUCCESS}")
        | (reason == "ScaleUpInProgress")
        | ((pl.col("kind") == COREWEAVE_POOL) & reason.str.ends_with("/UnderTarget"))
    )


def announcement_role() -> pl.Expr:
    message = pl.col("message")
    return (
        pl.when((pl.col("kind") == "Pod") & message.str.contains(f"{_TRIGGER}|{_NOMINATION}"))
        .then(pl.lit("trigger"))
        .when(message.str.contains(f"{_TRIGGER}|{_REQUEST}"))
        .then(pl.lit("request"))
        .when(message.str.contains(SUCCESS))
        .then(pl.lit("success"))
        .otherwise(pl.lit("hint"))
    )


def with_groups(signals: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    """Add `node_group`, `claim`, the sizes and `again_at`. Each group of a trigger gets a row."""
    about_scaling = (
        pl.col("role").is_in(["trigger", "request", "hint", "success", "failure"]).fill_null(False)
    )
    rows = signals.filter(about_scaling)
    if rows.is_empty():
        return signals
    message, kind = pl.col("message"), pl.col("kind")
    triggered = pl.col("triggered").str.extract_groups(_TRIGGERED_GROUP).struct
    requested = message.str.extract_groups(_REQUEST).struct
    rows = (
        rows.with_columns(
            triggered=pl.when(message.str.contains(_TRIGGER)).then(message).str.extract_all(_TRIGGERED_GROUP)
        )
        .explode("triggered", empty_as_null=True)
        .with_columns(
            node_group=pl.coalesce(
                "node_group",
                triggered[0],
                requested[0],
                message.str.extract(SUCCESS),
                # cluster-autoscaler knows a CoreWeave pool by its uid.
                pl.when(kind == COREWEAVE_POOL).then(pl.coalesce("uid", "name")),
                pl.when(kind != "NodeClaim").then(message.str.extract(_FAILED_GROUP)),
            ),
            claim=pl.coalesce(
                pl.when(kind == "NodeClaim").then("name"),
                message.str.extract(_NOMINATION),
                message.str.extract(r"^(?:NodeClaim|Machine) (\S+) event:"),
            ),
            size_from=pl.coalesce(
                "size_from", pl.coalesce(triggered[1], requested[2]).cast(pl.Int64, strict=False)
            ),
            size_to=pl.coalesce(
                "size_to", pl.coalesce(triggered[2], requested[1]).cast(pl.Int64, strict=False)
            ),
        )
    )
    is_trigger = pl.col("role") == "trigger"
    repeats = _with_repeats(rows.filter(is_trigger), config)
    return pl.concat([signals.filter(~about_scaling), rows.filter(~is_trigger), repeats], how="diagonal")


def _with_repeats(triggers: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    """`again_at`: when the pod, past the deadline, still needed the very node that it was promised."""
    wanted = pl.coalesce(pl.format("{} {}", "node_group", "size_from"), pl.lit("a claim"))
    triggers = triggers.with_columns(wanted=wanted, deadline=pl.col("at") + config.deadline("join"))
    later = triggers.select("subject", "wanted", again_at="at", next_claim="claim")
    found = as_of(triggers, later, by=["subject", "wanted"], at="deadline", on="again_at", strategy="forward")
    same_claim = (pl.col("claim") == pl.col("next_claim")).fill_null(False)
    return found.with_columns(again_at=pl.when(~same_claim).then("again_at"))
