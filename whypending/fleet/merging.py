"""Brings a fleet's store up to date with its shards, by the pieces that differ and in one transaction."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec
import polars as pl

from whypending.analytics.columns import Columns
from whypending.fleet import exports, internal, periods, planning, shards
from whypending.fleet.periods import HOT, REJECTED, SUMMARY, Piece
from whypending.fleet.planning import Plan
from whypending.fleet.shards import Shard
from whypending.model.errors import InputError
from whypending.model.settings import remembered
from whypending.model.text import printable
from whypending.sql.client.freshness import MISSING_SHARDS
from whypending.sql.store import bursts, identity
from whypending.sql.store.writing import Store
from whypending.writer import adopting, positions, rejections

# `work.merged` marks a store as merged. Release 1 made that table alone.
_OWN_TABLES = """
    CREATE TABLE IF NOT EXISTS work.merged (folder VARCHAR, exported_at TIMESTAMPTZ, clusters VARCHAR[]);
    CREATE TABLE IF NOT EXISTS work.merged_pieces (
        shard VARCHAR, cluster VARCHAR, period VARCHAR, digest BIGINT);
    CREATE TABLE IF NOT EXISTS work.demo (cluster VARCHAR, clock TIMESTAMPTZ)
"""
_PIECES = Columns("shard cluster period", counts="digest")
_MERGED = Columns("folder", times="exported_at", lists="clusters")
_FORGET_PIECES = """
    DELETE FROM work.merged_pieces p USING incoming i
    WHERE p.shard = i.shard AND p.period = i.period AND p.cluster IS NOT DISTINCT FROM i.cluster
"""
_ONE_CLUSTER_IN_TWO_SHARDS = """
    SELECT string_agg(cluster, ' and ' ORDER BY cluster)
    FROM work.clusters JOIN (SELECT DISTINCT shard, cluster FROM work.merged_pieces) USING (cluster)
    WHERE cluster_uid IS NOT NULL GROUP BY cluster_uid HAVING count(DISTINCT shard) > 1
"""
_CLASSES = "SELECT sum(hash(k)) FROM work.failure_classes k"


class Orders(msgspec.Struct, frozen=True):
    """What a merge is told, in a form that can be sent to the process that serves the store."""

    # Folders of exports, and folders or URLs of Delta tables. Each is given as typed and as an absolute path.
    places: list[tuple[str, str]]
    storage_options: dict[str, str]
    # These outrank the shards' own.
    settings: remembered.Values
    force: bool = False
    # Clusters from other places stay.
    keeps_others: bool = False


def prepare(store: Store) -> None:
    store.run(_OWN_TABLES)


def held_by(store: Store) -> tuple[list[str], planning.Digests]:
    """The store's clusters and pieces."""
    clusters = [name for (name,) in store.run("SELECT cluster FROM work.clusters ORDER BY cluster")]
    has_pieces = store.run("FROM duckdb_tables() WHERE table_name = 'merged_pieces'")
    pieces = store.run("FROM work.merged_pieces") if has_pieces else []
    return clusters, {Piece(*key): digest for *key, digest in pieces}


def merge(store: Store, sources: Sequence[Shard], orders: Orders) -> list[str]:
    """The sources must have the store's format. Returns the store's clusters."""
    with store.transaction():
        plan = planning.plan(*held_by(store), sources, keeps_others=orders.keeps_others, force=orders.force)
        classes, changed = store.run(_CLASSES), {*plan.stale, *plan.fresh}
        _remove(store, plan)
        # Settings, classes and rejected records do not name their shard, so they are all replaced together.
        shared = {SUMMARY} | ({piece.period for piece in changed} & {REJECTED})
        if REJECTED in shared:
            rejections.keep_only(store, plan.kept)
        for table in shards.KEYS:
            store.run(f"CREATE OR REPLACE TEMP TABLE {_earlier(table)} AS FROM {table}; DELETE FROM {table}")
        for shard in sources:
            shard.load(store, [it for it in shard.pieces if it in plan.fresh or it.period in shared])
        for table in shards.KEYS if plan.kept else ():
            shards.insert(store, table, f"FROM {_earlier(table)}")
        _remember(store, plan, sources, orders)
        if twins := store.run(_ONE_CLUSTER_IN_TWO_SHARDS):
            raise InputError(
                f"{printable(twins[0][0])} are one cluster under two names, and would count twice.\n"
                "Stop one watcher, and run `whypending clusters remove NAME` on its shard."
            )
        if store.run(_CLASSES) != classes or any(it.cluster and it.period != HOT for it in changed):
            # Failures are grouped into incidents here, since shards' rules may differ and no writer follows.
            bursts.forget_changed(store.connection)
            while bursts.store_some(store.connection):
                pass
        return held_by(store)[0]


def _remove(store: Store, plan: Plan) -> None:
    by_period = defaultdict(set)
    for _, cluster, period in plan.stale:
        if cluster and period and cluster not in plan.emptied:
            by_period[period].add(cluster)
    if plan.emptied:
        for table in set(exports.shared_tables(store.connection)) - {*shards.KEYS, "work.rejected_records"}:
            _delete(store, table, plan.emptied)
    for period, clusters in by_period.items():
        if period == HOT:
            for table in (*internal.OF_HOT_PIECE, "work.demo"):
                _delete(store, table, clusters)
        else:
            for table, time in internal.TIMES.items():
                _delete(store, f"history.{table}", clusters, periods.within_sql(time, [period]))


def _delete(store: Store, table: str, clusters: Collection[str], condition: str = "true") -> None:
    store.run(f"DELETE FROM {table} WHERE cluster IN $keys AND {condition}", keys=pl.Series(list(clusters)))


def _earlier(table: str) -> str:
    return f"earlier_{table.partition('.')[2]}"


def _remember(store: Store, plan: Plan, sources: Sequence[Shard], orders: Orders) -> None:
    with store.showing("incoming", _PIECES.of_rows([(*piece, None) for piece in plan.stale], _PIECES.names)):
        store.run(_FORGET_PIECES)
    fresh = [(*piece, digest) for piece, digest in plan.fresh.items()]
    store.append("work.merged_pieces", _PIECES.of_rows(fresh, _PIECES.names))
    store.run("DELETE FROM work.merged WHERE NOT list_has_any(clusters, $1::VARCHAR[])", [sorted(plan.kept)])
    merged = [(shard.origin, shard.exported_at, sorted(shard.clusters)) for shard in sources]
    store.append("work.merged", _MERGED.of_rows(merged, _MERGED.names))
    store.run("DELETE FROM work.settings WHERE key IN ($1, $2)", [identity.KEY, positions.SHARD])
    adopting.keep(store, orders.settings | {MISSING_SHARDS: planning.missing_shards(sources)})
