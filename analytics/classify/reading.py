"""Prepares messages for matching: normalises the text, finds who wrote it, and splits a verdict into
reasons."""

import polars as pl

from whypending.model.catalogue import signals

_ITEM_BREAK = "\n"
_text = pl.col("text")

TEXT = pl.concat_str(
    pl.col("reason").str.strip_chars(),
    pl.col("message")
    .str.replace_many(['\\"', "\\n", "\u2019", "\u201c", "\u201d", "''t"], ['"', " ", "'", '"', '"', "'t"])
    .str.replace_all(r"\s{2,}|[^\S ]", " ")
    .str.strip_chars(),
    separator="\t",
).str.to_lowercase()

_healthy_condition = (
    _text.str.contains(signals.CONDITION)
    & ~_text.str.contains(signals.STATUS_SAYS_NOTHING)
    & (_text.str.contains("^[^=]*=true/") == _text.str.contains(signals.TRUE_IS_HEALTHY))
)
IS_ROUTINE = _healthy_condition | _text.str.contains(f"{signals.ROUTINE_TEXT}|{signals.HEALTHY_POOL}")

SPEAKER = (
    pl.when(pl.col("reason") == signals.LOG_REASON)
    .then(pl.lit(None, pl.String))
    .when(_text.str.contains(signals.CLUSTER_AUTOSCALER))
    .then(pl.lit("cluster-autoscaler"))
    .when(_text.str.contains(signals.KARPENTER))
    .then(pl.lit("karpenter"))
    .when(_text.str.contains(signals.SCHEDULER))
    .then(pl.lit("scheduler"))
)

NODES_TOTAL = _text.str.extract("[0-9] ?/ ?([0-9]{1,9}) nodes are").cast(pl.Int64)

# Split a verdict into items, one per reason. Reasons contain commas and dots themselves, so split only at a
# node count, at a gang scheduler's own sentence, or at the semicolon between two node pools.
ITEMS = (
    pl.when(pl.col("speaker").is_null())
    .then(_text)
    .otherwise(
        _text.str.replace_all(signals.PREEMPTION_SUFFIX, "")
        .str.replace_all(r", ?([0-9]+ )|\. ([0-9]+ node|gang |podgroup )", f"{_ITEM_BREAK}$1$2")
        .str.replace_all(r"(\([0-9]+\),|available: |were found: )|; |fit failure on node", f"$1{_ITEM_BREAK}")
    )
    .str.split(_ITEM_BREAK)
)

# How many nodes an item counts: `3 Insufficient cpu`, or in old schedulers `Insufficient cpu (3)`.
ITEM_NODES = (
    pl.col("item")
    .str.extract(r"([0-9]{1,9} insufficient|\([0-9]{1,9}\))")
    .str.extract("([0-9]+)")
    .cast(pl.Int64)
    .fill_null(0)
)
