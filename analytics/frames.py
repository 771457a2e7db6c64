"""Joins over time that every job needs."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

TIME = pl.Datetime("us", "UTC")
LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)
NEVER = datetime(9000, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)

# Tables by name. One that is missing has no rows.
Tables = dict[str, pl.DataFrame]


def or_never(column: str) -> pl.Expr:
    """An end that may be open, made comparable."""
    return pl.col(column).fill_null(NEVER)


def seconds_between(earlier: pl.Expr, later: pl.Expr) -> pl.Expr:
    return (later - earlier).dt.total_microseconds() / 1e6


def previous(column: str | pl.Expr, within: str | Sequence[str]) -> pl.Expr:
    """The row above's value, in a frame that is sorted by `within`. Far cheaper than a window."""
    return _neighbour(column, within, 1)


def following(column: str | pl.Expr, within: str | Sequence[str]) -> pl.Expr:
    """The row below's value, in a frame that is sorted by `within`."""
    return _neighbour(column, within, -1)


def starts(*columns: str) -> pl.Expr:
    """Whether a row differs from the one above in any of these columns."""
    first_row = pl.int_range(pl.len()) == 0
    return pl.any_horizontal(first_row, *(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns))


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
    joined = (
        left.lazy()
        .sort(at)
        .join_asof(
            right.lazy().drop_nulls(on).sort(on, *others),
            left_on=at,
            right_on=on,
            by=keys,
            strategy=strategy,
            tolerance=within,
            coalesce=False,
            check_sortedness=False,
        )
    )
    return joined.collect(engine="in-memory")


def between(
    left: pl.DataFrame, right: pl.DataFrame, *, by: Sequence[str], low: pl.Expr, high: pl.Expr, on: str
) -> pl.DataFrame:
    """Pair each left row with the right rows whose `on` is from `low` through `high`.

    The cost follows the pairs found, where a join and a filter would make every pair first.
    """
    ordered = right.drop_nulls([*by, on]).sort(*by, on).with_row_index("_row")
    marks = ordered.select(*by, "_row", _mark=on)
    bounded = left.with_columns(_low=low, _high=high)
    bounded = as_of(
        bounded, marks.rename({"_row": "_first"}), by=by, at="_low", on="_mark", strategy="forward"
    )
    bounded = as_of(bounded.drop("_mark"), marks.rename({"_row": "_last"}), by=by, at="_high", on="_mark")
    pairs = (
        bounded.filter(pl.col("_first") <= pl.col("_last"))
        .with_columns(_row=pl.int_ranges("_first", pl.col("_last") + 1, dtype=pl.UInt32))
        .explode("_row")
    )
    return pairs.drop("_low", "_high", "_first", "_last", "_mark", "_row").hstack(
        ordered.drop(*by, "_row")[pairs["_row"]]
    )


def stack(frames: Iterable[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    """The rows of all frames in one shape; a column that a frame lacks is null there."""
    shaped = [
        frame.select(
            (pl.col(name) if name in frame.schema else pl.lit(None)).cast(kind).alias(name)
            for name, kind in schema.items()
        )
        for frame in frames
        if frame.height
    ]
    return pl.concat(shaped, rechunk=True) if shaped else schema.to_frame()


def schema_of(
    text: str = "", times: str = "", flags: str = "", counts: str = "", numbers: str = ""
) -> pl.Schema:
    """A schema from space-separated column names."""
    groups = (
        (text, pl.String()),
        (times, TIME),
        (flags, pl.Boolean()),
        (counts, pl.Int64()),
        (numbers, pl.Float64()),
    )
    return pl.Schema({name: kind for names, kind in groups for name in names.split()})


def has_class(classes: str | pl.Expr, *wanted: str) -> pl.Expr:
    """Whether a comma-separated list of classes holds any of these."""
    packed = pl.col(classes) if isinstance(classes, str) else classes
    return packed.str.contains(f"(?:^|,)(?:{'|'.join(wanted)})(?:,|$)").fill_null(False)
