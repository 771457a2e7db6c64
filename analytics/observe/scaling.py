"""Reads node groups, sizes and claims out of the autoscalers' messages, as their adapters say."""

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import SIGNAL_FIELDS
from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import as_of, patience
from whypending.analytics.schemas import SIGNALS

ROLES = ["trigger", "request", "hint", "success", "failure"]


def announcement() -> pl.Expr:
    """The role of a sighting that announces new nodes, or null for any other."""
    return pl.coalesce(adapter.role for adapter in autoscalers.AUTOSCALERS)


def with_groups(signals: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    """Fill in `node_group`, `claim`, the sizes and `again_at`. Each group of a trigger gets a row."""
    is_about_scaling, adapters = signals["role"].is_in(ROLES), autoscalers.AUTOSCALERS
    if not is_about_scaling.any():
        return signals
    parts = pl.coalesce(adapter.parts for adapter in adapters if adapter.parts is not None)
    fields = {
        name: pl.coalesce(name, *(adapter.fields[name] for adapter in adapters if name in adapter.fields))
        for name in SIGNAL_FIELDS.names
    }
    rows = signals.filter(is_about_scaling).with_columns(part=parts).explode("part", empty_as_null=True)
    rows = SIGNALS.pick(rows, **fields)
    is_trigger = rows["role"] == "trigger"
    triggers = _with_repeats(rows.filter(is_trigger), config)
    return pl.concat([signals.filter(~is_about_scaling), rows.filter(~is_trigger), triggers])


def _with_repeats(triggers: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    """Add `again_at`: when the pod triggered the same scale-up again after the deadline, so its node never
    came."""
    wanted = pl.coalesce(pl.format("{} {}", "node_group", "size_from"), pl.lit("a claim"))
    triggers = triggers.with_columns(wanted=wanted, deadline=pl.col("at") + patience(config, "join"))
    later = triggers.select("subject", "wanted", next_at="at", next_claim="claim")
    found = as_of(triggers, later, by=["subject", "wanted"], at="deadline", on="next_at", strategy="forward")
    same_claim = (pl.col("claim") == pl.col("next_claim")).fill_null(False)
    return SIGNALS.pick(found, again_at=pl.when(~same_claim).then("next_at"))
