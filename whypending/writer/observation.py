"""The first half of a batch: store new facts, and read again the subjects that they touch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import polars as pl

from whypending.analytics import facts as fact_frames
from whypending.analytics.columns import Columns
from whypending.analytics.config import AnalysisConfig
from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.frames import Tables, about, by_cluster, without
from whypending.analytics.inputs import SCOPE
from whypending.analytics.observe import changes, observe
from whypending.analytics.observe.changes import COMPARED_TABLES, Change
from whypending.analytics.schemas import CONCLUSIONS, OBSERVATIONS, SUBJECT
from whypending.sql.store.writing import Store
from whypending.writer import isolation, rejections, unseen
from whypending.writer.clusters import Clusters
from whypending.writer.tables import KEPT_LATEST

TOUCHED = Columns(times="active_at", extends=SCOPE)
# A pool or a queue gathers facts for as long as it lives.
_LONG_FACTS = 100
# How many facts a sweep reads at a time. Each condition of a node or an object becomes a row.
READ_AT_ONCE = 200_000
_WEIGHTS = {"node_facts": 8, "object_facts": 8}


@dataclass
class Touched:
    """The subjects that were read again, and what changed in each cluster."""

    subjects: pl.DataFrame = field(default_factory=TOUCHED.empty)
    changes: dict[str, Change] = field(default_factory=dict)
    # The lives of the pods, if the store has seen none of the subjects before. Then nothing is looked up.
    new_pods: pl.DataFrame | None = None

    def note(self, more: Mapping[str, Change]) -> None:
        for cluster, change in more.items():
            self.changes[cluster] = change | self.changes.get(cluster)


def take_in(
    store: Store,
    clusters: Clusters,
    config: AnalysisConfig,
    arrived: Tables,
    revisited: pl.DataFrame,
    archived_before: Mapping[str, datetime] | None = None,
) -> Touched:
    """Store new facts. Subjects that may have more facts in history are queued for the sweep.

    A bulk load gives `archived_before`. New subjects that went before it are written straight to history.
    """
    arrived = {
        table: _in_front_of_horizon(store, clusters, table, fact_frames.with_subject(table, frame))
        for table, frame in arrived.items()
        if frame.height
    }
    named = _subjects_of([revisited, *arrived.values()])
    if named.is_empty():
        return Touched()
    clusters.add(named["cluster"].unique())
    postponed = SUBJECT.empty()["subject"] if archived_before is None else _postponed(store, named["subject"])
    stored = store.select_each(FACT_TABLES, without(postponed, named)["subject"])
    facts = {table: fact_frames.merge(frame, arrived.get(table)) for table, frame in stored.items()}
    fresh = {table: frame.filter("is_new") for table, frame in facts.items() if frame.height}

    changed = _subjects_of([revisited, *fresh.values()])
    if archived_before is None:
        queued = _doubtful(store, clusters, changed, facts)
        ready = _readable(changed, queued, facts)
    else:
        queued = about(pl.concat([postponed, _long_lived(stored)["subject"]]), changed)
        ready = changed.join(queued, on="subject", how="anti")
    store.append("work.queued_subjects", queued)
    if ready.height < named.height:
        facts = {table: about(ready["subject"], frame) for table, frame in facts.items()}
    observed = _observe(facts, unseen.find(store, clusters, facts), config) if ready.height else {}
    touched = _make_way(store, clusters, ready, observed, are_known=any(map(len, stored.values())))
    archived = None
    if archived_before and observed:
        gone = observed["subjects"].filter(pl.col("gone_at") < by_cluster(archived_before))
        archived = gone.join(_subjects_of(stored.values()), on="subject", how="anti")
        for name in archived["cluster"].unique():
            clusters[name].archived_before = archived_before[name]
    _write(store, _as_stored(fresh, stored), observed, archived)
    return touched


def read_again(store: Store, clusters: Clusters, config: AnalysisConfig, subjects: pl.DataFrame) -> Touched:
    """Read subjects all of whose facts are in the hot tables, as many at a time as memory holds."""
    store.keep("touched", subjects)
    weights = " UNION ALL ".join(
        f"SELECT subject, {_WEIGHTS.get(table, 1)} AS weight FROM hot.{table}" for table in FACT_TABLES
    )
    parts = store.frame(f"""
        SELECT subject, cluster, (sum(sum(weight)) OVER (ORDER BY subject))::BIGINT // {READ_AT_ONCE} AS part
        FROM touched JOIN ({weights}) USING (subject) GROUP BY subject, cluster
    """)
    whole = Touched()
    for part in parts.partition_by("part", include_key=False):
        stored = store.select_each(FACT_TABLES, part["subject"])
        facts = {table: fact_frames.merge(frame, None) for table, frame in stored.items()}
        job = partial(_observe, vanished=unseen.find(store, clusters, facts), config=config)
        observed, culprits = isolation.without_culprits(facts, job)
        for table, rows, error in culprits:
            rejections.set_aside(store, clusters, table, rows.select(stored[table].columns), error)
            facts[table] = facts[table].join(rows, on=rows.columns, how="anti", nulls_equal=True)
            # A subject with no fact left is never correlated again, so its conclusions would stay.
            store.delete(CONCLUSIONS, rows["subject"])
        touched = _make_way(store, clusters, part, observed, are_known=True)
        # Live batches do not read history, so they store a duplicate of a fact there. It is dropped here.
        fewer = {table: frame for table, frame in facts.items() if frame.height < stored[table].height}
        store.delete(fewer, part["subject"])
        _write(store, _as_stored(fewer, stored), observed)
        whole.subjects = pl.concat([whole.subjects, touched.subjects])
        whole.note(touched.changes)
    return whole


def _as_stored(facts: Tables, stored: Tables) -> Tables:
    return {table: rows.drop(set(rows.columns) - set(stored[table].columns)) for table, rows in facts.items()}


def _write(store: Store, facts: Tables, observed: Tables, archived: pl.DataFrame | None = None) -> None:
    checked = {table: OBSERVATIONS[table].check(rows) for table, rows in observed.items() if rows.height}
    # These are archived only once a later row has taken their place.
    for table in KEPT_LATEST:
        store.append(f"hot.{table}", checked.pop(table, pl.DataFrame()))
    store.add_rows(facts | checked, archived)


def _subjects_of(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return _each_fact(frames).unique("subject")


def _each_fact(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return SUBJECT.stack(SUBJECT.pick(rows) for rows in frames if rows.height)


def _observe(facts: Tables, vanished: pl.DataFrame, config: AnalysisConfig) -> Tables:
    unmarked = {table: frame.drop("is_new") if frame.height else frame for table, frame in facts.items()}
    return observe(unmarked, vanished, config)


def _make_way(
    store: Store, clusters: Clusters, subjects: pl.DataFrame, after: Tables, *, are_known: bool
) -> Touched:
    """Take the subjects' observations out of the store, and say how those in `after` differ."""
    if subjects.is_empty():
        return Touched()
    before: Tables = {}
    if are_known:
        held = store.holding(OBSERVATIONS, subjects["subject"])
        before = {
            table: store.select(table, subjects["subject"]) for table in COMPARED_TABLES if table in held
        }
        store.delete(held, subjects["subject"])
    if "nodes" in after:
        clusters.detect_providers(after["nodes"])
    read = TOUCHED.pick(
        after["subjects"], forced=pl.lit(True), active_at=pl.coalesce("active_until", "first_at")
    )
    return Touched(read, changes.find(before, after), new_pods=None if are_known else after["pod_lives"])


def _postponed(store: Store, subjects: pl.Series) -> pl.Series:
    """The subjects that are in history or already queued, which a later sweep has to read anyway."""
    known = "SELECT subject FROM history.subjects UNION ALL SELECT subject FROM work.queued_subjects"
    return store.frame(f"SELECT DISTINCT subject FROM ({known}) WHERE subject IN $keys", subjects)["subject"]


def _long_lived(stored: Tables) -> pl.DataFrame:
    """Subjects with many facts. A bulk load queues them, or it would read them again in every batch."""
    lengths = _each_fact(stored.values()).group_by(SUBJECT.names).len()
    return lengths.filter(pl.col("len") > _LONG_FACTS).drop("len")


def _doubtful(store: Store, clusters: Clusters, subjects: pl.DataFrame, facts: Tables) -> pl.DataFrame:
    """The subjects that may have facts in history. A live batch has no time to look there."""
    if not any(cluster.archived_before for cluster in clusters):
        return subjects.clear()
    archived_before = clusters.of_each_row("archived_before")
    is_young = (pl.col("created_at") >= archived_before) & ~pl.col("uid").str.starts_with("~")
    young = facts["pod_facts"]["subject", "cluster", "uid", "created_at"].filter(is_young)
    doubtful = without(young["subject"], subjects).filter(archived_before.is_not_null())
    if doubtful.is_empty():
        return doubtful
    hot = store.frame("SELECT subject FROM hot.subjects WHERE subject IN $keys", doubtful["subject"])
    return doubtful.join(hot, on="subject", how="anti")


def _readable(subjects: pl.DataFrame, doubtful: pl.DataFrame, facts: Tables) -> pl.DataFrame:
    """The subjects to read in this batch.

    A pod that may be in history waits for the sweep, or it would be counted twice until then. Other kinds
    are read at once, and again by the sweep: they go by name, and an old name is nearly always a new object.
    """
    if doubtful.is_empty():
        return subjects
    others = [facts[table] for table in ("node_facts", "object_facts", "group_facts")]
    others.append(facts["event_facts"].filter(~fact_frames.about_a_pod()))
    waiting = doubtful.join(_subjects_of(others), on="subject", how="anti")
    return subjects.join(waiting, on="subject", how="anti")


def _in_front_of_horizon(store: Store, clusters: Clusters, table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """Drops and counts the facts that are older than retention keeps, unless their object is still stored."""
    if not any(cluster.horizon for cluster in clusters):
        return facts
    behind = (fact_frames.known_time(table) < clusters.of_each_row("horizon")).fill_null(False)
    old = facts.filter(behind)
    if old.is_empty():
        return facts
    with store.showing("incoming", old.select("subject", "uid")):
        retained = store.frame(
            f"SELECT DISTINCT subject, uid FROM work.{table} SEMI JOIN incoming USING (subject, uid)"
        )
    for name, count in (
        old.join(retained, on=["subject", "uid"], how="anti").group_by("cluster").len().iter_rows()
    ):
        clusters.count_frozen(name, count)
    return pl.concat([facts.filter(~behind), old.join(retained, on=["subject", "uid"], how="semi")])
