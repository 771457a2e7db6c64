"""Rejects records whose times would move a cluster's clock wrongly, or that have no time at all."""

from datetime import datetime

import polars as pl

from whypending.analytics.config import NEVER
from whypending.analytics.facts import FACT_TABLES, lacks_a_time
from whypending.analytics.frames import is_plausible
from whypending.model.times import latest_believable
from whypending.writer import rejections
from whypending.writer.batches import Batch

IN_THE_FUTURE = "its time is in the future; check the clocks of the cluster and of this machine"
_NO_TIME = "it has no time that can be true"

# The columns that say when a watcher saw something. These move the cluster's clock.
_LOOKED_AT = {
    **{table: ["seen_at"] for table in FACT_TABLES},
    "listings": ["listed_at"],
    "heartbeats": ["started_at", "ended_at"],
}


def screened(batch: Batch, *, allows_future: bool) -> Batch:
    """The batch with such records moved among its rejections."""
    rejected = [batch.frames["rejected"]]
    limit = NEVER if allows_future else latest_believable()

    def screen(name: str, rows: pl.DataFrame) -> pl.DataFrame:
        if name == "rejected":
            return rows
        errors = rows.select(_error(name, limit)).to_series()
        for error in errors.drop_nulls().unique():
            rejected.append(rejections.of_rows(name, rows.filter(errors == error), error))
        return rows.filter(errors.is_null()) if errors.null_count() < rows.height else rows

    frames = batch.changed(screen).frames
    return Batch(frames | {"rejected": pl.concat(rejected, how="diagonal")})


def _error(name: str, limit: datetime) -> pl.Expr:
    times = [pl.col(column) for column in _LOOKED_AT[name]]
    if name in FACT_TABLES:
        timeless = lacks_a_time(name)
    else:
        timeless = ~pl.all_horizontal(map(is_plausible, times)) | (times[0] > times[-1])
    in_future = times[-1].to_physical() > int(limit.timestamp() * 1e6)
    return pl.when(in_future).then(pl.lit(IN_THE_FUTURE)).when(timeless).then(pl.lit(_NO_TIME))
