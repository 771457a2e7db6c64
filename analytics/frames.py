"""Polars helpers that the stages share, mostly joins on time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, TypeVar

import polars as pl

from whypending.analytics.columns import TICK as TICK
from whypending.analytics.columns import TIME as TIME
from whypending.analytics.config import LATE_JOIN, NEVER, AnalysisConfig
from whypending.model.times import FIRST_YEAR, LAST_YEAR

PLAUSIBLE_MICROS = range(
    *(int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for year in (FIRST_YEAR, LAST_YEAR + 1))
)
# Polars runs a query to make a literal from a zoned datetime, so this one is made only once.
FOREVER = pl.lit(NEVER)

# Tables by name. One that is missing has no rows.
Tables = dict[str, pl.DataFrame]
Row = TypeVar("Row", bound=NamedTuple)


def run(query: pl.LazyFrame) -> pl.DataFrame:
    """Collect with the in-memory engine.

    The streaming engine does not keep row order through an as-of join.
    """
    return query.collect(engine="in-memory")


def is_plausible(time: pl.Expr) -> pl.Expr:
    return time.to_physical().is_between(PLAUSIBLE_MICROS.start, PLAUSIBLE_MICROS.stop, closed="left")


def if_plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(is_plausible(time)).then(time)


def or_never(column: str) -> pl.Expr:
    """The column with null, meaning "has not ended", replaced by a far-future time, so that it can be
    compared."""
    return pl.col(column).fill_null(FOREVER)


def by_cluster(moments: Mapping[str, datetime]) -> pl.Expr:
    """Look up each row's cluster in `moments`. Null if it is absent."""
    if not moments:
        return pl.repeat(None, pl.len(), dtype=TIME)
    return pl.col("cluster").replace_strict(dict(moments), default=None, return_dtype=TIME)


def previous(column: str | pl.Expr, within: str | Sequence[str]) -> pl.Expr:
    """The previous row's value within a group, in a frame sorted by `within`.

    Far cheaper than `shift().over()`.
    """
    return _neighbour(column, within, 1)


def following(column: str | pl.Expr, within: str | Sequence[str]) -> pl.Expr:
    """The next row's value within a group, in a frame sorted by `within`."""
    return _neighbour(column, within, -1)


def starts(*columns: str) -> pl.Expr:
    """Whether a row differs from the one above in any of these columns."""
    first_row = pl.int_range(pl.len()) == 0
    return pl.any_horizontal(first_row, *(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns))


def after_a_gap(since: str, until: pl.Expr, within: Sequence[str]) -> pl.Expr:
    """Whether a period starts after all earlier ones have ended, in a frame sorted by `within` and
    `since`."""
    return (pl.col(since) > previous(until.cum_max().over(within), within)).fill_null(True)


def _neighbour(column: str | pl.Expr, within: str | Sequence[str], step: int) -> pl.Expr:
    keys = [within] if isinstance(within, str) else within
    same = pl.all_horizontal(pl.col(key).eq_missing(pl.col(key).shift(step)) for key in keys)
    return pl.when(same).then((pl.col(column) if isinstance(column, str) else column).shift(step))


def as_of(
    left: pl.DataFrame,
    right: pl.DataFrame,
    *,
    by: str | Sequence[str],
    at: str,
    on: str,
    strategy: Literal["backward", "forward"] = "backward",
    within: timedelta | None = None,
) -> pl.DataFrame:
    """Give each left row the last right row whose `on` is not after its `at` (forward: the first not before).

    Right rows that tie are told apart by their other columns, so input order never matters.
    """
    keys = [by] if isinstance(by, str) else list(by)
    others = [name for name, kind in right.schema.items() if name not in (*keys, on) and not kind.is_nested()]
    ordered = right.lazy().drop_nulls(on).sort(on, *others)
    return run(_join_as_of(left.lazy(), ordered, keys, at, on, strategy, within))


def _join_as_of(
    left: pl.LazyFrame,
    ordered: pl.LazyFrame,
    by: Sequence[str],
    at: str,
    on: str,
    strategy: Literal["backward", "forward"],
    within: timedelta | None = None,
) -> pl.LazyFrame:
    return left.sort(at).join_asof(
        ordered,
        left_on=at,
        right_on=on,
        by=by,
        strategy=strategy,
        tolerance=within,
        coalesce=False,
        check_sortedness=False,
    )


def between(
    left: pl.DataFrame, right: pl.DataFrame, *, by: Sequence[str], low: pl.Expr, high: pl.Expr, on: str
) -> pl.DataFrame:
    """Pair each left row with the right rows whose `on` is from `low` through `high`.

    The cost is proportional to the pairs found. A join followed by a filter would build every pair first.
    """
    ordered = run(right.lazy().drop_nulls([*by, on]).sort(*by, on).with_row_index("_row"))
    marks = ordered.lazy().select(*by, "_row", _mark=on).sort("_mark", "_row")
    bounded = left.lazy().with_columns(_low=low, _high=high)
    bounded = _join_as_of(bounded, marks.rename({"_row": "_first"}), by, "_low", "_mark", "forward")
    bounded = _join_as_of(
        bounded.drop("_mark"), marks.rename({"_row": "_last"}), by, "_high", "_mark", "backward"
    )
    pairs = run(
        bounded.filter(pl.col("_first") <= pl.col("_last"))
        .with_columns(_row=pl.int_ranges("_first", pl.col("_last") + 1, dtype=pl.UInt32))
        .drop("_low", "_high", "_first", "_last", "_mark")
        .explode("_row")
    )
    return pairs.hstack(ordered.drop(*by, "_row")[pairs.drop_in_place("_row")])


def with_answers(
    rows: pl.DataFrame, question: Sequence[str], answer: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Add the columns that `answer` computes.

    It gets the distinct rows of `question`, and returns a row for each.
    """
    distinct = rows.select(question).unique()
    answered = distinct.hstack(answer(distinct))
    return rows.join(answered, on=question, how="left", nulls_equal=True, maintain_order="left")


def differing(old: pl.DataFrame, new: pl.DataFrame, key: str) -> pl.Series:
    """The values of `key` whose rows are not the same in both frames."""
    if old.is_empty() or new.is_empty():
        return pl.concat([old[key], new[key]]).unique()
    sides = [rows.select(key, row=rows.hash_rows(), side=side) for rows, side in ((old, -1), (new, 1))]
    return pl.concat(sides).group_by(key, "row").sum().filter(pl.col("side") != 0)[key].unique()


def about(subjects: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of these subjects."""
    return rows.filter(rows["subject"].is_in(subjects.implode())) if rows.height else rows


def without(subjects: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(~rows["subject"].is_in(subjects.implode())) if rows.height else rows


def rows_by(frame: pl.DataFrame, key: str | Sequence[str], row: type[Row]) -> defaultdict[Any, list[Row]]:
    """The rows as named tuples, grouped by `key` and sorted, so that input order does not matter."""
    found: defaultdict[Any, list[Row]] = defaultdict(list)
    if frame.height:
        frame = frame.sort(row._fields)
        keys = frame[key] if isinstance(key, str) else frame.select(key).iter_rows()
        for name, values in zip(keys, frame.select(row._fields).iter_rows(), strict=True):
            found[name].append(row._make(values))
    return found


def patience(config: AnalysisConfig, step: Literal["join", "ready", "gpu"]) -> pl.Expr:
    """How long this step may take in each row's cluster."""
    usual = getattr(config.patience(None), step)
    own = {name: getattr(config.patience(name), step) for name in config.settings.clusters}
    if set(own.values()) <= {usual}:
        return pl.lit(usual)
    return pl.col("cluster").replace_strict(own, default=usual, return_dtype=pl.Duration("us"))


def horizon(config: AnalysisConfig) -> pl.Expr:
    """The last moment at which a node or a report can still belong to a scale-up."""
    return pl.col("triggered_at") + patience(config, "join") + LATE_JOIN


def has_class(classes: str | pl.Expr, *wanted: str) -> pl.Expr:
    """Whether a comma-separated list of classes holds any of these."""
    packed = pl.col(classes) if isinstance(classes, str) else classes
    return packed.str.contains(f"(?:^|,)(?:{'|'.join(wanted)})(?:,|$)").fill_null(False)
