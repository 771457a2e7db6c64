"""Turns an object's versions into the stretches for which each of its states held."""

import polars as pl

from whypending.analytics.facts import parse_time
from whypending.analytics.frames import if_plausible, previous, starts

_CARRIED = ["subject", "cluster", "namespace", "name", "uid", "life", "known_at", "next_at", "version"]


def numbered(versions: pl.DataFrame, *extra: str) -> pl.DataFrame:
    return versions.with_row_index("version").select(*_CARRIED, *extra)


def unpack_conditions(versions: pl.DataFrame, *extra: str) -> pl.DataFrame:
    """One row for each condition of each version, with its reason spelled as the rules expect."""
    part = pl.col("conditions").str.splitn("\t", 5).struct
    return (
        numbered(versions, "conditions", *extra)
        .filter(pl.col("conditions") != "")
        .with_columns(pl.col("conditions").str.split("\n"))
        .explode("conditions")
        .with_columns(type=part[0], status=part[1], why=part[2], message=part[4])
        .with_columns(since=if_plausible(parse_time(part[3])))
        .with_columns(
            reason=pl.format("{}={}/{}", "type", "status", "why"),
            topic=pl.when(pl.col("type") == "AdmissionCheck").then("why").otherwise("type"),
        )
    )


def runs(states: pl.DataFrame) -> pl.DataFrame:
    """Fold consecutive versions that say the same on one `topic` into a standing sighting.

    A condition keeps its `since` when only its words change, so new words date from their sighting.
    """
    same_topic = ["life", "topic"]
    continues = previous("version", same_topic) == pl.col("version") - 1
    marked = states.sort("life", "topic", "version").with_columns(
        opens=starts("life", "topic", "reason", "message", "since") | ~continues.fill_null(False),
        at=pl.when(pl.col("since").ne_missing(previous("since", same_topic)))
        .then("since")
        .fill_null(pl.col("known_at")),
    )
    closes = pl.col("opens").shift(-1, fill_value=True)
    return (
        marked.filter("opens")
        .with_columns(until=marked.filter(closes)["next_at"], standing=pl.lit(True))
        .with_columns(until=pl.when(pl.col("until") < pl.col("at")).then("at").otherwise("until"))
    )
