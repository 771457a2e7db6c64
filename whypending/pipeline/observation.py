"""The first half of a batch: store new facts, and read again the subjects that they touch."""

from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from whypending.analytics import facts as fact_frames
from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.frames import Tables, schema_of
from whypending.analytics.observing import OBSERVATION_TABLES, observe
from whypending.analytics.observing.changes import COMPARED_TABLES, earliest_changes
from whypending.analytics.rules import Rules
from whypending.pipeline import listings
from whypending.pipeline.clusters import Clusters
from whypending.sql.store import Store

SUBJECTS = schema_of("subject cluster")


@dataclass
class Touched:
    """The subjects that were read again, and by cluster the earliest moment that changed."""

    subjects: pl.DataFrame = field(default_factory=SUBJECTS.to_frame)
    changes: dict[str, datetime] = field(default_factory=dict)

    def note(self, changes: dict[str, datetime]) -> None:
        for cluster, at in changes.items():
            self.changes[cluster] = min(at, self.changes.get(cluster, at))


def take_in(
    store: Store, clusters: Clusters, rules: Rules, arrived: Tables, revisited: pl.DataFrame
) -> Touched:
    """Add facts to the hot tables. Subjects that may have more facts in history are queued for the sweep."""
    arrived = {
        table: _in_front_of_horizon(store, clusters, table, fact_frames.with_subject(table, frame))
        for table, frame in arrived.items()
    }
    named = pl.concat([revisited, *(frame.select(SUBJECTS.names()) for frame in arrived.values())]).unique(
        "subject"
    )
    if named.is_empty():
        return Touched()
    clusters.add(named["cluster"].unique())
    store.keep("touched", named)
    facts = {
        table: fact_frames.merge(store.select(table, "touched"), arrived[table]) for table in FACT_TABLES
    }
    fresh = {table: frame.filter("is_new") for table, frame in facts.items()}
    for table, frame in fresh.items():
        store.append(f"hot.{table}", frame)

    changed = pl.concat([revisited, *(frame.select(SUBJECTS.names()) for frame in fresh.values())]).unique(
        "subject"
    )
    ready = _queue_doubtful(store, clusters, changed, facts)
    if ready.height < named.height:
        store.keep("touched", ready)
        facts = {table: frame.join(ready, on="subject", how="semi") for table, frame in facts.items()}
    return _read(store, clusters, rules, ready, facts)


def read_again(store: Store, clusters: Clusters, rules: Rules, subjects: pl.DataFrame) -> Touched:
    """Read subjects all of whose facts are in the hot tables."""
    store.keep("touched", subjects)
    stored = {table: store.select(table, "touched") for table in FACT_TABLES}
    facts = {table: fact_frames.merge(frame, frame.clear()) for table, frame in stored.items()}
    return _read(store, clusters, rules, subjects, facts)


def _read(store: Store, clusters: Clusters, rules: Rules, subjects: pl.DataFrame, facts: Tables) -> Touched:
    if subjects.is_empty():
        return Touched()
    facts = {table: frame.drop("is_new") for table, frame in facts.items()}
    after = observe(facts, listings.missing(store, facts), rules)
    known = bool(store.run("SELECT 1 FROM hot.subjects SEMI JOIN touched USING (subject) LIMIT 1"))
    before = {
        table: store.select(table, "touched") if known else store.empty(table) for table in COMPARED_TABLES
    }
    if known:
        store.delete(
            (table for table in OBSERVATION_TABLES if table not in before or before[table].height), "touched"
        )
    for table, frame in after.items():
        store.append(f"hot.{table}", frame)
    if "nodes" in after:
        clusters.detect_providers(after["nodes"])
    return Touched(subjects, dict(earliest_changes(before, after).iter_rows()))


def _queue_doubtful(store: Store, clusters: Clusters, subjects: pl.DataFrame, facts: Tables) -> pl.DataFrame:
    """Queue subjects that history may know, and return those that can be read now.

    A pod waits for the sweep, or it would be counted twice until then. Anything else is read at
    once and again afterwards: a name that history knows nearly always means a new object.
    """
    settled_before = clusters.of_each_row("settled_before")
    doubtful = subjects.filter(settled_before.is_not_null())
    if doubtful.is_empty():
        return subjects
    young = facts["pod_facts"].filter(
        pl.col("created_at") >= settled_before, ~pl.col("uid").str.starts_with("~")
    )
    hot = store.frame("SELECT subject FROM hot.subjects SEMI JOIN touched USING (subject)")
    doubtful = doubtful.join(pl.concat([hot, young.select("subject")]), on="subject", how="anti")
    store.append("work.queued_subjects", doubtful)
    others = [facts[table] for table in ("node_facts", "object_facts", "group_facts")]
    others.append(facts["event_facts"].filter(~fact_frames.about_a_pod()))
    waiting = doubtful.join(pl.concat(frame.select("subject") for frame in others), on="subject", how="anti")
    return subjects.join(waiting, on="subject", how="anti")


def _in_front_of_horizon(store: Store, clusters: Clusters, table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """Records for frozen history are only counted, unless their object is still on record."""
    if facts.is_empty() or not any(cluster.horizon for cluster in clusters):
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
        clusters[name].frozen_records += count
    return pl.concat([facts.filter(~behind), old.join(retained, on=["subject", "uid"], how="semi")])
