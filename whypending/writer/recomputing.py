"""The second half of a batch: load the surroundings of what changed, and replace the conclusions."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.correlating import Conclusions, correlate
from whypending.analytics.correlating.capacity import INTERVAL
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.frames import LONG_AGO, NEVER, Tables, schema_of
from whypending.sql.store.writing import Store
from whypending.writer import crowds, isolation, rejections, replacing
from whypending.writer.clusters import Cluster, Clusters, earliest
from whypending.writer.observation import SUBJECTS, Touched
from whypending.writer.tables import BY_SUBJECT

# How many subjects one slice of history holds. Memory follows this, not the size of the store.
SLICE = 50_000
# A deadline that waits for a watch that has died is not dragged along for ever.
_LONGEST_LAG = timedelta(minutes=2)

_LOADED_BY_SUBJECT = (
    "pod_lives",
    "signals",
    "nodes",
    "node_states",
    "object_states",
    "admissions",
    "claims",
    "pod_waits",
)


class Window(NamedTuple):
    """Conclusions from `since` up to `until` are drawn anew, looking back to `context_from`."""

    cluster: str
    clock: datetime | None
    changed_at: datetime
    since: datetime
    until: datetime
    context_from: datetime
    reach: timedelta


_WINDOWS = pl.Schema(
    {**schema_of("cluster", "clock changed_at since until context_from"), "reach": pl.Duration("us")}
)

# Pods that nothing held up depend on nothing later than themselves, so they need no margin.
# They are loaded as context only where they may have replaced an abandoned pod.
_SCOPE = """
    CREATE OR REPLACE TEMP TABLE scene AS
    WITH near AS (
        SELECT s.*, coalesce(active_until, 'infinity') AS active, changed_at, since, until, context_from
        FROM {schema}.subjects s JOIN bounds USING (cluster)
        WHERE coalesce(gone_at, 'infinity') >= context_from AND first_at < context_until
    ), families AS (
        SELECT cluster, namespace, workload FROM {schema}.pod_lives JOIN bounds USING (cluster)
        WHERE bound_by IS NULL AND ended_at BETWEEN context_from AND context_until
    ), relatives AS (
        SELECT subject FROM {schema}.pod_lives JOIN bounds USING (cluster)
        SEMI JOIN families USING (cluster, namespace, workload)
        WHERE first_at BETWEEN context_from AND context_until
    )
    SELECT subject, cluster, kind, active_until, troubled,
           first_at < until AND active >= CASE WHEN troubled THEN since ELSE changed_at END AS in_scope
    FROM near
    WHERE in_scope OR kind <> 'Pod' OR (troubled AND active >= context_from) OR subject IN (FROM relatives)
"""
_ADD_TOUCHED = """
    UPDATE scene SET in_scope = true WHERE NOT in_scope AND subject IN (SELECT subject FROM touched);
    INSERT INTO scene SELECT subject, cluster, kind, active_until, troubled, true
    FROM hot.subjects SEMI JOIN touched USING (subject) ANTI JOIN scene USING (subject)
"""
# A verdict or deadline is judged at the next moment at which someone looked, however far off that is.
_BOUNDS = """
    CREATE OR REPLACE TEMP TABLE bounds AS
    SELECT w.*, coalesce(
        (SELECT min(greatest(c.started_at, w.until + w.reach)) + INTERVAL 1 MINUTE FROM work.coverage c
         WHERE c.cluster = w.cluster AND c.kind = 'Node' AND c.watched AND c.ended_at >= w.until + w.reach),
        w.until + w.reach) AS context_until
    FROM incoming w
"""


def follow_changes(store: Store, clusters: Clusters, config: AnalysisConfig, touched: Touched) -> None:
    """Bring the hot tables up to date. What reaches back into history is left for `recompute_slice`."""
    with_subjects = set(touched.subjects["cluster"].unique())
    windows = []
    for cluster in clusters:
        due = cluster.passed_deadline()
        changed_at = earliest(touched.changes.get(cluster.cluster), due)
        if changed_at is None and cluster.cluster not in with_subjects:
            continue
        changed_at = earliest(changed_at, cluster.clock) or NEVER
        reach = config.lookback(cluster.cluster)
        if cluster.settled_before and changed_at < (floor := cluster.settled_before + 2 * reach):
            cluster.stale_from = earliest(cluster.stale_from, changed_at)
            changed_at = floor
        windows.append(_window(cluster, reach, changed_at, NEVER))
    if windows:
        store.keep("touched", touched.subjects)
        _redraw(store, clusters, config, windows, "hot")


def recompute_slice(store: Store, clusters: Clusters, config: AnalysisConfig) -> bool:
    """Draw the oldest stale conclusions anew. Returns whether there were any."""
    stale = {cluster.cluster: cluster.stale_from for cluster in clusters if cluster.stale_from}
    if not stale:
        return False
    with store.showing(
        "incoming", pl.DataFrame(list(stale.items()), schema=schema_of("cluster", "stale_from"), orient="row")
    ):
        found = store.run(
            "SELECT active_until FROM work.subjects JOIN incoming USING (cluster) "
            "WHERE active_until >= stale_from ORDER BY active_until LIMIT 1 OFFSET $1",
            [SLICE],
        )
    windows = []
    for name, stale_from in stale.items():
        cluster, reach, stale_from = clusters[name], config.lookback(name), max(stale_from, LONG_AGO)
        if cluster.horizon:
            stale_from = max(stale_from, cluster.horizon + 2 * reach)
        until = max(found[0][0], stale_from + reach) if found else NEVER
        if found and stale_from > found[0][0] + 2 * reach and not cluster.horizon:
            continue
        # The last slice runs to the present, and finds the deadlines that are still ahead.
        until = NEVER if cluster.clock and until + reach >= cluster.clock else _on_the_grid(until)
        windows.append(_window(cluster, reach, earliest(stale_from, cluster.clock) or stale_from, until))
        cluster.stale_from = None if until == NEVER else until
    store.keep("touched", SUBJECTS.to_frame())
    _redraw(store, clusters, config, windows, "work")
    return True


def _on_the_grid(moment: datetime) -> datetime:
    return moment if moment == NEVER else moment + (NEVER - moment) % INTERVAL


def _window(cluster: Cluster, reach: timedelta, changed_at: datetime, until: datetime) -> Window:
    return Window(
        cluster.cluster, cluster.clock, changed_at, changed_at - reach, until, changed_at - 2 * reach, reach
    )


def _redraw(
    store: Store, clusters: Clusters, config: AnalysisConfig, windows: Sequence[Window], schema: str
) -> None:
    frame = pl.DataFrame(windows, schema=_WINDOWS, orient="row")
    with store.showing("incoming", frame):
        store.run(_BOUNDS)
    store.run(_SCOPE.format(schema=schema))
    store.run(_ADD_TOUCHED)
    schemas = ["hot"] if schema == "hot" else ["hot", "history"]
    deadlines: dict[str, datetime] = {}
    for is_first in crowds.parts(store, schema):
        conclusions, culprits = _correlated(frame, _surroundings(store, schema), config)
        (replacing.replace_all if is_first else replacing.replace_of_pods)(store, conclusions.tables, schemas)
        for _, subjects, error in culprits:
            _set_aside(store, clusters, subjects, error)
        for name, at in conclusions.deadlines.iter_rows():
            deadlines[name] = min(at, deadlines.get(name, at))
        del conclusions  # Or two parts would be in memory at once.

    for window in windows:
        if window.until == NEVER:
            due_at = deadlines.get(window.cluster)
            lagging = due_at and window.clock and max(due_at, window.clock - _LONGEST_LAG)
            clusters[window.cluster].due_at = lagging or due_at


def _surroundings(store: Store, schema: str) -> Tables:
    tables = store.select_each(_LOADED_BY_SUBJECT, "scene", schema)
    tables["subjects"] = store.frame("FROM scene")
    tables["coverage"] = store.frame(
        "FROM work.coverage SEMI JOIN bounds USING (cluster) WHERE kind IN ('Pod', 'Node')"
    )
    tables["scale_ups"] = store.frame(f"""
        SELECT u.* FROM {schema}.scale_ups u JOIN bounds USING (cluster)
        WHERE triggered_at BETWEEN context_from AND context_until
    """)
    tables["gpu_pods"] = store.frame(f"""
        SELECT subject, cluster, node, gpus, gpu_resource, queued_at, bound_by, ended_at,
               selector, affinity, tolerations
        FROM {schema}.pod_lives JOIN bounds USING (cluster)
        WHERE gpus > 0 AND coalesce(ended_at, 'infinity') >= context_from AND first_at < context_until
    """)
    return tables


def _correlated(
    windows: pl.DataFrame, tables: Tables, config: AnalysisConfig
) -> tuple[Conclusions, list[isolation.Culprits]]:
    def correlate_only(some: Tables) -> Conclusions:
        return correlate(Scene(windows, _narrowed(tables, some["subjects"]), config))

    return isolation.without_culprits({"subjects": tables["subjects"]}, correlate_only)


def _narrowed(tables: Tables, subjects: pl.DataFrame) -> Tables:
    """The surroundings without the rows of the scene's other subjects."""
    if subjects.height < tables["subjects"].height:
        others = tables["subjects"].join(subjects, on="subject", how="anti")
        tables = {
            name: rows.join(others, on="subject", how="anti") if "subject" in rows.columns else rows
            for name, rows in tables.items()
        }
    return tables | {"gpu_pods": tables["gpu_pods"].drop("subject")}


def _set_aside(store: Store, clusters: Clusters, subjects: pl.DataFrame, error: BaseException) -> None:
    """Correlation sees no single record, so all the facts of a subject on which it fails are set aside."""
    store.keep("culprits", subjects)
    for table, facts in store.select_each(FACT_TABLES, "culprits", "work").items():
        if facts.height:
            rejections.set_aside(store, clusters, table, facts, error)
    for schema in ("hot", "history"):
        store.delete(BY_SUBJECT, "culprits", schema)


def postpone(clusters: Clusters, touched: Touched) -> None:
    active = dict(touched.subjects.group_by("cluster").agg(pl.col("active_at").min()).iter_rows())
    for cluster in clusters:
        name = cluster.cluster
        cluster.stale_from = earliest(
            cluster.stale_from, touched.changes.get(name), active.get(name), cluster.passed_deadline()
        )
