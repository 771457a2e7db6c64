"""The second half of a batch: decide which stretch of time to recompute, and replace its conclusions."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.conclude import conclude
from whypending.analytics.conclude.results import Results
from whypending.analytics.config import LONG_AGO, NEVER, SAMPLE_INTERVAL, AnalysisConfig
from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.frames import TICK, Tables, without
from whypending.analytics.inputs import Inputs, Window
from whypending.analytics.observe.changes import Change
from whypending.sql.store.writing import Store
from whypending.writer import isolation, rejections, replacing, waking
from whypending.writer.clusters import Clusters, earliest
from whypending.writer.loading import Loader
from whypending.writer.observation import Touched
from whypending.writer.scope import Bounds, Scope
from whypending.writer.tables import BY_SUBJECT

# History is recomputed in slices of this many subjects, so memory does not grow with the store.
SLICE = 50_000

_STALE = Columns("cluster", times="stale_from")
_END_OF_A_SLICE = """
    SELECT active_until FROM work.subjects JOIN incoming USING (cluster)
    WHERE active_until >= stale_from ORDER BY active_until LIMIT 1 OFFSET $1
"""


def follow_changes(store: Store, clusters: Clusters, config: AnalysisConfig, touched: Touched) -> None:
    """Bring the hot tables up to date. What reaches back into history is left for `recompute_slice`."""
    sights = waking.Sights(store)
    waking.wake(store, clusters, sights, touched)
    with_subjects, bounds = set(touched.subjects["cluster"].unique()), []
    for cluster in clusters:
        name, due_sample = cluster.cluster, sights.due_sample(cluster)
        if name not in touched.changes and name not in with_subjects and not due_sample:
            continue
        change = Change(cluster.clock or NEVER) | touched.changes.get(name)
        samples_from = earliest(change.at if change.is_shared else change.gpus_at, due_sample)
        floor = cluster.archived_before and cluster.archived_before + 2 * config.lookback(name)
        if floor and (first := min(change.at, samples_from or NEVER)) < floor:
            cluster.stale_from = earliest(cluster.stale_from, first)
            change, samples_from = (
                change._replace(at=max(change.at, floor)),
                samples_from and max(samples_from, floor),
            )
        bounds.append(_bounds(name, config, change, NEVER, samples_from))
    if bounds:
        _recompute(store, clusters, config, bounds, touched, sights, "hot")


def postpone(clusters: Clusters, touched: Touched) -> None:
    """Mark what `follow_changes` would do as due, for `recompute_slice` to do for many batches at once."""
    sights = waking.Sights(clusters.store)
    waking.wake(clusters.store, clusters, sights, touched)
    active = dict(touched.subjects.group_by("cluster").agg(pl.min("active_at")).iter_rows())
    for cluster in clusters:
        change = touched.changes.get(cluster.cluster)
        moments = (change and change.at, active.get(cluster.cluster), sights.due_sample(cluster))
        cluster.stale_from = earliest(cluster.stale_from, *moments)


def recompute_slice(store: Store, clusters: Clusters, config: AnalysisConfig) -> bool:
    """Recompute the oldest stale conclusions. Returns whether there were any."""
    stale = {cluster.cluster: cluster.stale_from for cluster in clusters if cluster.stale_from}
    if not stale:
        return False
    with store.showing("incoming", _STALE.of_rows(stale.items(), _STALE.names)):
        found = store.run(_END_OF_A_SLICE, [SLICE])
    bounds = []
    for name, stale_from in stale.items():
        cluster, lookback, stale_from = clusters[name], config.lookback(name), max(stale_from, LONG_AGO)
        if cluster.horizon:
            stale_from = max(stale_from, cluster.horizon + 2 * lookback)
        until = max(found[0][0], stale_from + lookback) if found else NEVER
        if found and stale_from > found[0][0] + 2 * lookback and not cluster.horizon:
            continue
        # The last slice runs to the present.
        until = NEVER if cluster.clock and until + lookback >= cluster.clock else _on_the_grid(until)
        change = Change(min(stale_from, cluster.clock or NEVER), is_shared=True, is_forced=True)
        bounds.append(_bounds(name, config, change, until, change.at))
        cluster.stale_from = None if until == NEVER else until
    _recompute(store, clusters, config, bounds, Touched(), waking.Sights(store), "work")
    return True


def _on_the_grid(moment: datetime) -> datetime:
    """The first start of a sampling interval from this moment on."""
    return moment + (NEVER - moment) % SAMPLE_INTERVAL


def _bounds(
    cluster: str, config: AnalysisConfig, change: Change, until: datetime, samples_from: datetime | None
) -> Bounds:
    lookback = config.lookback(cluster)
    since = change.at - lookback
    context_from = min(since - lookback, samples_from or NEVER)
    return Bounds(cluster, change.at, since, until, context_from, until + lookback, *change[1:], samples_from)


def _recompute(
    store: Store,
    clusters: Clusters,
    config: AnalysisConfig,
    bounds: Sequence[Bounds],
    touched: Touched,
    sights: waking.Sights,
    schema: str,
) -> None:
    windows = []
    for each in bounds:
        cluster, flags = clusters[each.cluster], (each.is_shared, each.is_forced)
        sight = sights.of(cluster)
        windows.append(
            Window(each.cluster, each.since, each.until, cluster.clock, *sight, *flags, each.samples_from)
        )
        if sight.nodes_seen_until and (each.samples_from or not cluster.next_sample_at):
            cluster.next_sample_at = _on_the_grid(sight.nodes_seen_until + TICK)
    scope = Scope(store, schema, bounds)
    for part in scope.parts(touched, config.catalogue):
        results, culprits = _concluded(windows, config, Loader(scope, part))
        replacing.write(scope, results)
        waking.note(clusters, results.rows("wake_ups"))
        for _, subjects, error in culprits:
            _set_aside(store, clusters, subjects, error)
        # The first part has computed the scale-ups and the GPU samples for all parts.
        windows = [window._replace(is_shared=False, samples_from=None) for window in windows]
        del results  # Or two parts would be in memory at once.


def _concluded(
    windows: Sequence[Window], config: AnalysisConfig, load: Loader
) -> tuple[Results, list[isolation.Culprits]]:
    """If the stages fail, they are tried on ever fewer subjects, until the rest can be concluded."""
    try:
        return conclude(Inputs(windows, config, load)), []
    except isolation.DATA_ERRORS:
        everyone = load.every_subject()

    def conclude_only(some: Tables) -> Results:
        others = without(some["subjects"]["subject"], everyone)["subject"]

        def load_some(name: str, keys: pl.Series | None) -> pl.DataFrame:
            rows = load(name, keys)
            return without(others, rows) if "subject" in rows.columns else rows

        return conclude(Inputs(windows, config, load_some))

    return isolation.without_culprits({"subjects": everyone}, conclude_only)


def _set_aside(store: Store, clusters: Clusters, subjects: pl.DataFrame, error: BaseException) -> None:
    """These stages see no single record, so all the facts of a subject on which they fail are set aside."""
    for table, facts in store.select_each(FACT_TABLES, subjects["subject"], "work").items():
        if facts.height:
            rejections.set_aside(store, clusters, table, facts, error)
    for schema in ("hot", "history"):
        store.delete(BY_SUBJECT, subjects["subject"], schema)
