"""Joins over time that every job needs."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

from whypending.model.times import FIRST_YEAR, LAST_YEAR

TIME = pl.Datetime("us", "UTC")
LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)
NEVER = datetime(9000, 1, 1, tzinfo=UTC)
PLAUSIBLE_MICROS = range(
    *(int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for year in (FIRST_YEAR, LAST_YEAR + 1))
)
# Making a literal of a time with a zone runs a query of its own, so this one is made once.
FOREVER = pl.lit(NEVER)
TICK = timedelta(microseconds=1)

# Tables by name. One that is missing has no rows.
Tables = dict[str, pl.DataFrame]


def run(query: pl.LazyFrame) -> pl.DataFrame:
    """Unlike the streaming engine, this one keeps row order through a join on time."""
    return query.collect(engine="in-memory")


def is_plausible(time: pl.Expr) -> pl.Expr:
    return time.to_physical().is_between(PLAUSIBLE_MICROS.start, PLAUSIBLE_MICROS.stop, closed="left")


def if_plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(is_plausible(time)).then(time)


def or_never(column: str) -> pl.Expr:
    """An end that may be open, made comparable."""
    return pl.col(column).fill_null(FOREVER)


def by_cluster(moments: Mapping[str, datetime]) -> pl.Expr:
    """The moment of each row's cluster, or null."""
    if not moments:
        return pl.repeat(None, pl.len(), dtype=TIME)
    return pl.col("cluster").replace_strict(dict(moments), default=None, return_dtype=TIME)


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

    The cost follows the pairs found, where a join and a filter would make every pair first.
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


def stack(frames: Iterable[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    """The rows of all frames in one shape; a column that a frame lacks is null there."""
    shaped = [_in_shape(frame, schema) for frame in frames if frame.height]
    if len(shaped) == 1:
        return shaped[0]
    return pl.concat(shaped, rechunk=True) if shaped else schema.to_frame()


def _in_shape(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    # Series need no query, which on a live batch's few rows costs more than the work.
    columns = {column.name: column for column in frame.get_columns()}
    return pl.DataFrame(
        [
            columns[name].cast(kind) if name in columns else pl.Series(name, dtype=kind).clear(frame.height)
            for name, kind in schema.items()
        ]
    )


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
