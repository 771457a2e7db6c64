"""The first half of a batch: store new facts, and read again the subjects that they touch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import polars as pl

from whypending.analytics import facts as fact_frames
from whypending.analytics.config import AnalysisConfig
from whypending.analytics.correlating import CONCLUSION_TABLES
from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.frames import Tables, by_cluster, schema_of, stack
from whypending.analytics.observe import OBSERVATION_TABLES, observe
from whypending.analytics.observe.changes import COMPARED_TABLES, earliest_changes
from whypending.sql.store.writing import Store
from whypending.writer import isolation, rejections, unseen
from whypending.writer.clusters import Clusters

SUBJECTS = schema_of("subject cluster")
_READ = schema_of("subject cluster", "active_at")
# A pool or a queue gathers facts for as long as it lives.
_LONG_FACTS = 100
# How many facts a sweep reads at a time. Each condition of a node or an object becomes a row.
READ_AT_ONCE = 200_000
_WEIGHTS = {"node_facts": 8, "object_facts": 8}


@dataclass
class Touched:
    """The subjects that were read again, and by cluster the earliest moment that changed."""

    subjects: pl.DataFrame = field(default_factory=_READ.to_frame)
    changes: dict[str, datetime] = field(default_factory=dict)

    def note(self, changes: dict[str, datetime]) -> None:
        for cluster, at in changes.items():
            self.changes[cluster] = min(at, self.changes.get(cluster, at))


def take_in(
    store: Store,
    clusters: Clusters,
    config: AnalysisConfig,
    arrived: Tables,
    revisited: pl.DataFrame,
    settled_before: Mapping[str, datetime] | None = None,
) -> Touched:
    """Store new facts. Subjects that may have more facts in history are queued for the sweep.

    A bulk load gives `settled_before`. New subjects that went before it are written straight to history.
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
    store.keep("touched", named)
    postponed = named.clear() if settled_before is None else _postpone(store)
    stored = store.select_each(FACT_TABLES, "touched")
    facts = {table: fact_frames.merge(frame, arrived.get(table)) for table, frame in stored.items()}
    fresh = {table: frame.filter("is_new") for table, frame in facts.items() if frame.height}

    changed = _subjects_of([revisited, *fresh.values()])
    if settled_before is None:
        queued = _doubtful(store, clusters, changed, facts)
        ready = _readable(changed, queued, facts)
    else:
        queued = _about(pl.concat([postponed, _long_lived(stored)]), changed)
        ready = changed.join(queued, on="subject", how="anti")
    store.append("work.queued_subjects", queued)
    if ready.height < named.height:
        store.keep("touched", ready)
        facts = {table: _about(ready, frame) for table, frame in facts.items()}
    observed = _observe(facts, unseen.find(store, clusters, facts), config) if ready.height else {}
    touched = _make_way(store, clusters, ready, observed, are_known=any(map(len, stored.values())))
    settled = None
    if settled_before and observed:
        gone = observed["subjects"].filter(pl.col("gone_at") < by_cluster(settled_before))
        settled = gone.join(_subjects_of(stored.values()), on="subject", how="anti")
        for name in settled["cluster"].unique():
            clusters[name].settled_before = settled_before[name]
    store.add_rows(fresh | observed, settled)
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
        store.keep("touched", part)
        stored = store.select_each(FACT_TABLES, "touched")
        facts = {table: fact_frames.merge(frame, None) for table, frame in stored.items()}
        job = partial(_observe, vanished=unseen.find(store, clusters, facts), config=config)
        observed, culprits = isolation.without_culprits(facts, job)
        for table, rows, error in culprits:
            rejections.set_aside(store, clusters, table, rows.select(stored[table].columns), error)
            facts[table] = facts[table].join(rows, on=rows.columns, how="anti", nulls_equal=True)
            # A subject with no fact left is never correlated again, so its conclusions would stay.
            store.keep("culprits", rows.select("subject"))
            store.delete(CONCLUSION_TABLES, "culprits")
        touched = _make_way(store, clusters, part, observed, are_known=True)
        # Live batches do not read history, so they store a duplicate of a fact there. It is dropped here.
        fewer = {table: frame for table, frame in facts.items() if frame.height < stored[table].height}
        store.delete(fewer, "touched")
        store.add_rows(fewer | observed)
        whole.subjects.extend(touched.subjects)
        whole.note(touched.changes)
    return whole


def _subjects_of(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return stack(frames, SUBJECTS).unique("subject")


def _about(subjects: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(rows["subject"].is_in(subjects["subject"].implode()))


def _observe(facts: Tables, vanished: pl.DataFrame, config: AnalysisConfig) -> Tables:
    return observe({table: frame.drop("is_new") for table, frame in facts.items()}, vanished, config)


def _make_way(
    store: Store, clusters: Clusters, subjects: pl.DataFrame, after: Tables, *, are_known: bool
) -> Touched:
    """Take the subjects' observations out of the store, and say how those in `after` differ."""
    if subjects.is_empty():
        return Touched()
    before: Tables = {}
    if are_known:
        held = store.holding(OBSERVATION_TABLES, "touched")
        before = {table: store.select(table, "touched") for table in COMPARED_TABLES if table in held}
        store.delete(held, "touched")
    if "nodes" in after:
        clusters.detect_providers(after["nodes"])
    read = subjects.join(
        after["subjects"].select("subject", active_at=pl.coalesce("active_until", "first_at")),
        on="subject",
        how="left",
    )
    return Touched(read, dict(earliest_changes(before, after).iter_rows()))


def _postpone(store: Store) -> pl.DataFrame:
    """Take out of `touched` the subjects that a sweep has to read anyway, and return them."""
    postponed = store.frame("""
        FROM touched WHERE subject IN (
            SELECT subject FROM history.subjects UNION ALL SELECT subject FROM work.queued_subjects)
    """)
    with store.showing("incoming", postponed):
        store.delete(["touched"], "incoming", "temp")
    return postponed


def _long_lived(stored: Tables) -> pl.DataFrame:
    """A bulk load would read these again in every batch."""
    lengths = stack(stored.values(), SUBJECTS).group_by(SUBJECTS.names()).len()
    return lengths.filter(pl.col("len") > _LONG_FACTS).drop("len")


def _doubtful(store: Store, clusters: Clusters, subjects: pl.DataFrame, facts: Tables) -> pl.DataFrame:
    """The subjects that history may know. A live batch cannot afford to look."""
    if not any(cluster.settled_before for cluster in clusters):
        return subjects.clear()
    settled_before = clusters.of_each_row("settled_before")
    young = facts["pod_facts"].filter(
        pl.col("created_at") >= settled_before, ~pl.col("uid").str.starts_with("~")
    )
    doubtful = subjects.filter(settled_before.is_not_null()).join(young, on="subject", how="anti")
    if doubtful.is_empty():
        return doubtful
    hot = store.frame("SELECT subject FROM hot.subjects SEMI JOIN touched USING (subject)")
    return doubtful.join(hot, on="subject", how="anti")


def _readable(subjects: pl.DataFrame, doubtful: pl.DataFrame, facts: Tables) -> pl.DataFrame:
    """A doubtful pod waits for the sweep, or it would be counted twice until then.

    Anything else is read at once and again afterwards: a name that history knows nearly always
    means a new object.
    """
    if doubtful.is_empty():
        return subjects
    others = [facts[table] for table in ("node_facts", "object_facts", "group_facts")]
    others.append(facts["event_facts"].filter(~fact_frames.about_a_pod()))
    waiting = doubtful.join(_subjects_of(others), on="subject", how="anti")
    return subjects.join(waiting, on="subject", how="anti")


def _in_front_of_horizon(store: Store, clusters: Clusters, table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """Records for frozen history are only counted, unless their object is still on record."""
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
