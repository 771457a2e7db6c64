"""Gives a cluster another name in every table, or takes it out of them."""

from whypending.analytics.facts import FACT_TABLES
from whypending.model.errors import InputError
from whypending.sql.client.names import no_such_cluster
from whypending.sql.store import bursts
from whypending.sql.store.writing import Store
from whypending.writer import coverage, history
from whypending.writer.clusters import Cluster, Clusters
from whypending.writer.tables import BY_SUBJECT, BY_TIME

_TABLES = """
    SELECT t.schema_name || '.' || t.table_name, list(column_name)
    FROM duckdb_tables() t JOIN duckdb_columns() USING (table_oid)
    WHERE t.database_name = current_database() AND t.table_name <> 'clusters'
    GROUP BY ALL HAVING bool_or(column_name = 'cluster') ORDER BY 1
"""
# With `$1` for the old name and `$2` for the new.
_RENAMED = {
    "cluster": "$2",
    "subject": "CASE WHEN starts_with(subject, $1 || '/') THEN $2 || subject[len($1) + 1:] ELSE subject END",
    "cause_subject": "CASE WHEN cause_subject = $1 THEN $2 ELSE cause_subject END",
}


def rename(store: Store, clusters: Clusters, old: str, new: str) -> Cluster:
    """If both names are one cluster's, their records are joined. The ids that hold the name are made anew."""
    source, target = _require(clusters, old), clusters.get(new)
    bursts.forget_cluster(store.connection, old)
    if target:
        _require_joinable(source, target)
        bursts.forget_cluster(store.connection, new)
        _drop_derived(store, new)
    for table, columns in store.run(_TABLES):
        changes = ", ".join(f"{column} = {value}" for column, value in _RENAMED.items() if column in columns)
        store.run(f"UPDATE {table} SET {changes} WHERE cluster = $1", [old, new])
    cluster = clusters.rename(old, new)
    if target:
        cluster.clock = max(filter(None, (source.clock, target.clock)), default=None)
        coverage.unite(store)
    history.start_rebuild(store, [cluster])
    return cluster


def remove(store: Store, clusters: Clusters, name: str) -> int:
    """Returns how many pods went with the cluster."""
    _require(clusters, name)
    [(pods,)] = store.run("SELECT count(*) FROM work.pod_waits WHERE cluster = $1", [name])
    for table, _ in store.run(_TABLES):
        store.run(f"DELETE FROM {table} WHERE cluster = $1", [name])
    clusters.forget(name)
    return int(pods)


def _require(clusters: Clusters, name: str) -> Cluster:
    if (cluster := clusters.get(name)) is None:
        raise no_such_cluster(name, sorted(each.cluster for each in clusters))
    return cluster


def _require_joinable(source: Cluster, target: Cluster) -> None:
    if source is target:
        raise InputError(f"The cluster is already called {target.cluster}. Give it another name.")
    if source.cluster_uid is None or source.cluster_uid != target.cluster_uid:
        raise InputError(
            f"There is already a cluster {target.cluster}, and nothing shows that it is the same one. "
            "Rename or remove it first."
        )
    if target.horizon:
        raise InputError(
            f"{target.cluster} has been pruned, so its history cannot be joined to another. "
            "Rename the two the other way round first, or remove one."
        )


def _drop_derived(store: Store, name: str) -> None:
    """Leave only the cluster's facts, queued to be read together with those that are about to join them."""
    store.run(
        "CREATE OR REPLACE TEMP TABLE joining AS "
        "SELECT subject, cluster FROM work.subjects WHERE cluster = $1",
        [name],
    )
    store.run("INSERT INTO work.queued_subjects FROM joining")
    store.move(FACT_TABLES, "joining", source="history", target="hot")
    for table in {*BY_SUBJECT, *BY_TIME} - set(FACT_TABLES):
        for schema in ("hot", "history"):
            store.run(f"DELETE FROM {schema}.{table} WHERE cluster = $1", [name])
