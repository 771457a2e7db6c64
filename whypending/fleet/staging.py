"""Writes what may have changed to local Parquet files, so that no transaction waits for the storage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

from whypending.fleet import internal, periods
from whypending.fleet.changes import Changes, Unpublished, day_of
from whypending.fleet.internal import INTERNAL
from whypending.fleet.periods import HOT, OPEN, REJECTED, SUMMARY, Piece
from whypending.fleet.relations import RELATIONS, Relation
from whypending.model.text import sql_literal
from whypending.sql.store.writing import Store

# By cluster, the periods that were read. None means all of them.
Scope = dict[str, set[str] | None]

_PLAN = pl.Schema({"cluster": pl.String(), "joined_before": pl.Date(), "wanted": pl.List(pl.String)})
# Small row groups keep memory low.
PARQUET = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384"
_ALWAYS = "TIMESTAMPTZ '-infinity'"


@dataclass
class Staged:
    """The rows of one table. A piece that is in scope and has no row here has none any more."""

    files: list[Path] = field(default_factory=list)
    scope: Scope = field(default_factory=dict)

    def covers(self, piece: Piece) -> bool:
        """A cluster that was not read is one that the store no longer has."""
        read = self.scope.get(piece.cluster) if piece.cluster else None
        return read is None or piece.period in read


def stage_shard(store: Store, folder: Path) -> dict[Relation, Staged]:
    """Stage the rows that belong to no cluster."""
    queries = {
        relation: _selected(relation, f"(SELECT *, DATE '2000-01-01' AS joined_before FROM {relation.name})")
        for relation in RELATIONS
        if not relation.is_by_cluster
    }
    own = [_as_json(table, rows, "NULL", f"'{SUMMARY}'") for table, rows in internal.OF_SUMMARY.items()]
    own.append(_as_json("work.rejected_records", "FROM work.rejected_records", "NULL", f"'{REJECTED}'"))
    queries[INTERNAL] = " UNION ALL ".join(own)
    return {relation: Staged([_write(store, rows, folder, relation)]) for relation, rows in queries.items()}


def stage_clusters(store: Store, folder: Path, changes: Changes, names: list[str]) -> dict[Relation, Staged]:
    """Call it in a transaction, so that each cluster is read as it was at one moment."""
    changes.look(store, pl.Series("cluster", names))
    clusters, staged = {name: changes[name] for name in names}, {}
    for relation in (INTERNAL, *(each for each in RELATIONS if each.is_by_cluster)):
        scope: Scope = {name: _periods(relation, own) for name, own in clusters.items()}
        plan = [
            (name, clusters[name].joined_before, None if wanted is None else list(wanted))
            for name, wanted in scope.items()
        ]
        with store.showing("incoming", pl.DataFrame(plan, _PLAN, orient="row")):
            if relation is INTERNAL:
                rows = " UNION ALL ".join(_internal_rows(store, scope))
                scope = {name: None if read is None else read | {HOT} for name, read in scope.items()}
            else:
                rows = _public_rows(relation, scope)
            staged[relation] = Staged([_write(store, rows, folder, relation)], scope)
    return staged


def _periods(relation: Relation, own: Unpublished) -> set[str] | None:
    if own.is_whole:
        return None
    if relation is INTERNAL:
        dated = periods.of_days(filter(None, own.days_of_history), own.joined_before)
        return dated | {OPEN} if None in own.days_of_history else dated
    if relation.reach == "all":
        return None if not relation.made_from or own.tables & set(relation.made_from) else set()
    days = own.days
    if days and relation.reach != "days":
        ends = [*days, *map(day_of, filter(None, [own.clock]))]
        if relation.reach == "jobs" and own.oldest_job:
            ends.append(max(day_of(own.oldest_job), periods.joined_before(None)))
        days = set(periods.days_between(min(ends), max(ends)))
    return periods.of_days(days, own.joined_before) | {OPEN}


def _public_rows(relation: Relation, scope: Scope) -> str:
    wanted = _united(scope)
    first_days = [periods.span(period)[0] for period in wanted or () if period != OPEN]
    since = _ALWAYS if wanted is None else periods.midnight(min(first_days, default=date.max))
    rows = (relation.query or f"FROM {relation.name}").format(since=since)
    return _selected(relation, _in_scope(rows, relation.time, scope))


def _selected(relation: Relation, rows: str) -> str:
    left_out = ", ".join(f'"{name}"' for name in ("joined_before", *relation.left_out))
    return f"SELECT * EXCLUDE ({left_out}), {periods.period_sql(relation.time)} AS period FROM {rows}"


def _internal_rows(store: Store, scope: Scope) -> Iterator[str]:
    def of_these(rows: str) -> str:
        return f"FROM ({rows}) SEMI JOIN incoming USING (cluster)"

    yield _as_json("work.clusters", of_these(internal.CLUSTERS_IN_SUMMARY), "NULL", f"'{SUMMARY}'")
    is_demo = store.run("FROM duckdb_tables() WHERE schema_name = 'work' AND table_name = 'demo'")
    for table, rows in (internal.OF_HOT_PIECE | ({"work.demo": "FROM work.demo"} if is_demo else {})).items():
        yield _as_json(table, of_these(rows), "cluster", f"'{HOT}'")
    for table, time in internal.TIMES.items() if _united(scope) != set() else ():
        # The row is packed first, so that the columns of the plan stay out of it.
        packed = f"SELECT cluster, {time} AS time, t AS packed FROM ({internal.rows_of('history', table)}) t"
        yield f"""
            SELECT cluster, {periods.period_sql("time")}, 'history.{table}', to_json(packed)::VARCHAR
            FROM {_in_scope(packed, "time", scope)}
        """


def _as_json(table: str, rows: str, cluster: str, period: str) -> str:
    return f"""
        SELECT {cluster}::VARCHAR AS cluster, {period} AS period, '{table}' AS table_name,
               to_json(t)::VARCHAR AS content
        FROM ({rows}) t
    """


def _in_scope(rows: str, time: str, scope: Scope) -> str:
    """With the column `joined_before` added. The first two tests only let DuckDB read less."""
    wanted = _united(scope)
    names = ", ".join(sql_literal(name) for name, read in scope.items() if read != set()) or "NULL"
    return f"""(
        SELECT * EXCLUDE (wanted) FROM (
            FROM ({rows}) WHERE cluster IN ({names}) AND {wanted is None or periods.within_sql(time, wanted)}
        ) JOIN incoming USING (cluster)
        WHERE wanted IS NULL OR list_contains(wanted, {periods.period_sql(time)})
    )"""


def _united(scope: Mapping[str, set[str] | None]) -> set[str] | None:
    return None if None in scope.values() else {period for each in scope.values() for period in each or ()}


def _write(store: Store, rows: str, folder: Path, relation: Relation) -> Path:
    folder.mkdir(exist_ok=True)
    file = folder / f"{relation.name}.parquet"
    store.run(f"COPY ({rows}) TO {sql_literal(file)} ({PARQUET})")
    return file
