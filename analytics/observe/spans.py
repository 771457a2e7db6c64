"""Turns an object's versions into the stretches for which each of its states held."""

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.facts import parse_time
from whypending.analytics.frames import if_plausible, previous, starts
from whypending.analytics.observe.sightings import SIGHTINGS

# What one `version` of an object says on one `topic`. `type`, `status` and `why` are a condition's type,
# status and reason.
STATEMENTS = Columns(
    "subject cluster kind namespace name uid topic reason message tolerations? usual_class? "
    "type? status? why?",
    times="known_at next_at since? seen_at?",
    counts="life version",
)
RUNS = Columns(times="at until", extends=STATEMENTS)
OF_A_VERSION = ("subject", "cluster", "namespace", "name", "uid", "life", "version", "known_at", "next_at")


def conditions(versions: pl.DataFrame, kind: pl.Expr) -> pl.DataFrame:
    """Each condition of each version, with its reason spelled as the patterns expect."""
    part = pl.col("conditions").str.splitn("\t", 5).struct
    rows = (
        versions.with_row_index("version")
        .select(*OF_A_VERSION, "conditions", kind=kind)
        .filter(pl.col("conditions") != "")
        .with_columns(pl.col("conditions").str.split("\n"))
        .explode("conditions")
        .with_columns(type=part[0], status=part[1], why=part[2], since=part[3], message=part[4])
    )
    return STATEMENTS.select(
        rows,
        *(*OF_A_VERSION, "kind", "type", "status", "why", "message"),
        since=if_plausible(parse_time(pl.col("since"))),
        reason=pl.format("{}={}/{}", "type", "status", "why"),
        topic=pl.when(pl.col("type") == "AdmissionCheck").then("why").otherwise("type"),
    )


def runs(statements: pl.DataFrame) -> pl.DataFrame:
    """Merge consecutive versions that say the same on one topic.

    A condition keeps its lastTransitionTime when only its text changes, so new text is dated by when we saw
    it.
    """
    if statements.is_empty():
        return RUNS.empty()
    same_topic = ["life", "topic"]
    continues = previous("version", same_topic) == pl.col("version") - 1
    marked = statements.sort("life", "topic", "version").with_columns(
        opens=starts("life", "topic", "reason", "message", "since") | ~continues.fill_null(False),
        at=pl.when(pl.col("since").ne_missing(previous("since", same_topic)))
        .then("since")
        .fill_null(pl.col("known_at")),
    )
    until = pl.lit(marked["next_at"].filter(marked["opens"].shift(-1, fill_value=True)))
    return RUNS.pick(marked.filter("opens"), until=pl.when(until < pl.col("at")).then("at").otherwise(until))


def sightings(runs: pl.DataFrame) -> pl.DataFrame:
    kept = ("subject", "cluster", "kind", "namespace", "name", "uid", "reason", "message", "at", "until")
    return SIGHTINGS.select(runs, *kept, standing=pl.lit(True))
