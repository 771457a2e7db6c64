"""Which failure classes a message shows, and which of them leads."""

import polars as pl

from whypending.analytics.classify import reading
from whypending.analytics.classify.patterns import RANKING, CompiledPatterns, compile_patterns
from whypending.model.catalogue import Catalogue, signals
from whypending.model.catalogue.entries import Stage, Strength

__all__ = ["classify"]

_KEY = ["reason", "message"]
_ROUTINE_REASONS = pl.Series(sorted(signals.ROUTINE_REASONS)).implode()
_WORTH_READING = ~pl.col("reason").is_in(_ROUTINE_REASONS)
# Classify in chunks: a scheduler message expands to a row per reason and candidate pattern, 40 times its
# size.
_BYTES_AT_ONCE = 4 << 20
_HEALTHY = {
    "classes": pl.lit([], pl.List(pl.String)),
    "lead": pl.lit(None, pl.String),
    "voice": pl.lit(None, pl.String),
    "nodes_total": pl.lit(None, pl.Int64),
    "vague": pl.lit(False),
}


def classify(messages: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """Return the same rows in the same order, with what their `reason` and `message` show.

    `classes` holds every class, the leading one first, and is empty for a healthy message. `lead` is the root
    cause judging by this message alone. It is null for a cluster-autoscaler refusal that tested no node group
    against the pod. `voice` is `scheduler` or `refusal` if a scheduler or an autoscaler is saying why a pod
    is not placed. `vague` marks a symptom that another message about the same pod should explain.
    """
    compiled = compile_patterns(catalogue)
    keys = messages.select(pl.col(_KEY).cast(pl.String).fill_null(""))
    distinct = keys.filter(pl.any_horizontal(_WORTH_READING, *(test for _, test in compiled.user))).unique()
    if distinct.is_empty():
        return messages.with_columns(**_HEALTHY)
    part = pl.col("message").str.len_bytes().cast(pl.Int64).cum_sum() // _BYTES_AT_ONCE
    parts = distinct.with_columns(part=part).partition_by("part", include_key=False)
    found = pl.concat(_classified(each, compiled) for each in parts)
    answers = keys.join(found, on=_KEY, how="left", maintain_order="left")
    return messages.with_columns(
        answers.select(pl.col(name).fill_null(value) for name, value in _HEALTHY.items())
    )


def _classified(distinct: pl.DataFrame, compiled: CompiledPatterns) -> pl.DataFrame:
    read = distinct.with_row_index("id").with_columns(text=reading.TEXT)
    read = read.with_columns(
        routine=~_WORTH_READING | reading.IS_ROUTINE, speaker=reading.SPEAKER, nodes_total=reading.NODES_TOTAL
    )
    hits = _built_in_hits(read, compiled)
    if compiled.user:
        hits = pl.concat([hits, _user_hits(read, compiled)])
    return _answers(read, hits)


def _built_in_hits(read: pl.DataFrame, compiled: CompiledPatterns) -> pl.DataFrame:
    """One row for each pattern that matches an item of a message."""
    item, keyword = pl.col("item"), pl.col("keyword")
    items = (
        read.filter(~pl.col("routine")).select("id", "reason", "speaker", item=reading.ITEMS).explode("item")
    )
    candidates = (
        items.with_columns(
            index=pl.int_range(pl.len()),
            nodes=reading.ITEM_NODES,
            keyword=item.str.extract_many(compiled.keywords, overlapping=True).list.unique(),
        )
        .explode("keyword")
        .join(compiled.table, on="keyword")
        .filter(
            pl.col("speaker").is_not_null() | ~pl.col("verdict_only"),
            (pl.col("reason") != signals.LOG_REASON) | pl.col("loggable"),
            ~pl.col("reason_only") | pl.col("reason").str.to_lowercase().str.contains(keyword, literal=True),
        )
        # Keep the rows of one pattern together, so that Polars compiles its regex once.
        .sort("position")
    )
    return (
        candidates.filter(item.str.contains(pl.col("regex")).fill_null(True))
        .filter(~item.str.contains(pl.col("unless")).fill_null(False))
        .select("id", "index", *RANKING, "nodes")
    )


def _user_hits(read: pl.DataFrame, compiled: CompiledPatterns) -> pl.DataFrame:
    """The first of the user's patterns that matches each message."""
    first = pl.coalesce(pl.when(test).then(pl.lit(class_id)) for class_id, test in compiled.user)
    return read.select(
        "id",
        index=-1 - pl.col("id").cast(pl.Int64),
        failure_class=first,
        strength=pl.lit(Strength.USER.value, pl.Int8),
        stage=pl.lit(max(Stage).value + 1, pl.Int8),
        vague=False,
        position=pl.lit(0, pl.Int32),
        nodes=pl.lit(0, pl.Int64),
    ).drop_nulls("failure_class")


def _answers(read: pl.DataFrame, hits: pl.DataFrame) -> pl.DataFrame:
    strength, found = pl.col("strength"), pl.col("classes")
    # If the scheduler gives a reason that we do not recognise, those nodes passed the taint and label
    # filters. The reasons given for the other nodes are then probably not the cause, so mark them vague.
    unknown_filter = ((strength == Strength.UNEXPLAINED.value) & pl.col("vague")).any().over("id")
    counted = (
        hits.filter(strength == strength.max().over("index"))
        .with_columns(vague=pl.col("vague") | (unknown_filter & (pl.col("stage") <= Stage.UNAVAILABLE.value)))
        # A fallback pattern counts only if no stronger pattern matches anywhere in the message.
        .filter(strength >= strength.max().over("id").clip(upper_bound=Strength.GENERIC.value))
    )
    ranked = (
        counted.sort("stage", "nodes", "vague", "position", descending=[True, True, True, False])
        .group_by("id")
        .agg(
            pl.col("stage", "vague", "strength").first(),
            lead=pl.col("failure_class").first(),
            classes=pl.col("failure_class"),
        )
    )
    speaker = pl.col("speaker")
    untested = speaker.eq_missing("cluster-autoscaler") & (pl.col("stage") == Stage.UNTESTED.value)
    # A user's pattern replaces the built-in classes, except in a verdict, which lists several true reasons.
    overruled = speaker.is_null() & (strength == Strength.USER.value)
    return read.join(ranked, on="id", how="left").select(
        *_KEY,
        "nodes_total",
        "vague",
        classes=pl.when(overruled).then(found.list.head(1)).otherwise(found.list.unique(maintain_order=True)),
        lead=pl.when(~untested).then("lead"),
        voice=pl.when(~pl.col("routine")).then(
            speaker.replace({"cluster-autoscaler": "refusal", "karpenter": "refusal"})
        ),
    )
