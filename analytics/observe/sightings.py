"""The frames that the other modules here pass to `signals.py`."""

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.schemas import SIGNALS

# One message or state of a subject, before classification. `failure_class` is set if it is already known, and
# `usual_class` applies if no pattern matches. `undated` means that it came from a file, not a watcher.
SIGHTINGS = Columns(
    "subject cluster kind namespace? name uid reason message tolerations? node_group? failure_class? "
    "usual_class?",
    times="at until?",
    flags="standing? due? undated?",
    counts="size_from? size_to?",
)
# A sign that trouble is over. `ends` says which faults it ends: `sandbox` (sandbox and volume faults),
# `start` (those that block a start), `all`, or `life` (all, because the subject itself has ended).
RECOVERIES = Columns("subject ends", times="at")


def deadline_faults(rows: pl.DataFrame, **made: pl.Expr | str) -> pl.DataFrame:
    """`SIGNALS` for faults that no message reports, and that need no classifying."""
    of_scaling = ("nodes_total", "size_from", "size_to", "again_at", "tolerations", "node_group", "claim")
    return SIGNALS.pick(
        rows.with_columns(**made),
        **dict.fromkeys(of_scaling, pl.lit(None)),
        role=pl.lit("fault"),
        classes="failure_class",
        due=pl.lit(True),
        inferred=pl.lit(True),
        vague=pl.lit(False),
    )
