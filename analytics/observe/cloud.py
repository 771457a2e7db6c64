"""Turns the clouds' errors and boot logs into signals. They only explain scale-ups, and are never faults."""

import polars as pl

from whypending.analytics.classify import classify
from whypending.analytics.schemas import SIGNALS
from whypending.model.catalogue import Catalogue
from whypending.model.records import CLOUD_ERROR

_UNUSED = ("classes", "tolerations", "claim", "again_at", "nodes_total", "size_from", "size_to")


def signals(versions: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """One signal for each statement. `at` is the time of the launch, and `until` is when we first read it."""
    first = versions.filter("is_first").with_columns(pl.col("reason", "message").fill_null(""))
    return SIGNALS.pick(
        classify(first, catalogue),
        **dict.fromkeys(_UNUSED, pl.lit(None)),
        **dict.fromkeys(("standing", "due", "inferred", "vague"), pl.lit(False)),
        role=pl.lit("cloud"),
        at="first_seen",
        until="last_seen",
        # A boot log can contain any text, so it gets no class here. Only cause details are matched in it,
        # later.
        failure_class=pl.when(pl.col("reason") == CLOUD_ERROR).then("lead"),
    )
