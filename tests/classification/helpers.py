import polars as pl

from whypending.analytics.classify import classify
from whypending.model.catalogue import load_catalogue


def classify_all(pairs, catalogue=None):
    """The answer for each (reason, message), by that pair."""
    frame = pl.DataFrame(list(pairs), schema={"reason": pl.String, "message": pl.String}, orient="row")
    rows = classify(frame, catalogue or load_catalogue()).iter_rows(named=True)
    return {(row["reason"], row["message"]): row for row in rows}


def classify_one(reason, message, catalogue=None):
    return classify_all([(reason, message)], catalogue)[reason, message]
