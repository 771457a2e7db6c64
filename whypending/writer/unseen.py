"""Objects that dropped out of sight. Watchers never invent deletions, so these have no record of their end.

An object is unseen once a completed list lacks it. A pod, job or other kind that can wait is also unseen
once its cluster's clock has advanced an hour without it being watched. Seeing it again undoes either.
"""

from datetime import UTC, datetime, timedelta

import polars as pl

from whypending.analytics.columns import TIME, Columns
from whypending.analytics.config import SILENCE
from whypending.analytics.facts import WAITING_KINDS, last_sightings, own_time
from whypending.analytics.frames import Tables, by_cluster, without
from whypending.analytics.schemas import SUBJECT, UNSEEN
from whypending.sql.store.writing import Store
from whypending.writer.clusters import Clusters
from whypending.writer.listings import lacks

_LAPSES = Columns("cluster", times="lapse_before")
_OBJECT_TABLES = ("pod_facts", "node_facts", "object_facts")
_BETWEEN_LISTS = timedelta(minutes=1)
_CAN_WAIT = f"kind IN {tuple(WAITING_KINDS)}"
# The stretch `c` of coverage is of the kind and the namespace of the object `s`.
_COVERS = "c.cluster = s.cluster AND c.kind = s.kind AND (c.namespace IS NULL OR c.namespace = s.namespace)"
_IS_WATCHED = f"EXISTS (FROM work.coverage c WHERE {_COVERS} AND c.watched AND c.ended_at >= s.lapse_before)"

# An object is in sight from a sighting to the end of that stretch of watching. A file's object that no
# list names is `undated`: it was seen at one of the moments at which files were taken.
_FIND = f"""
    WITH candidates AS MATERIALIZED (
        SELECT s.cluster, s.uid, l.listed_at FROM sighted s JOIN work.listings l
          ON {lacks("s")} AND l.listed_at > s.known_at
    ), lacking AS MATERIALIZED (
        FROM candidates ANTI JOIN (FROM work.listed SEMI JOIN candidates USING (cluster, uid, listed_at))
        USING (cluster, uid, listed_at)
    ), doubted AS MATERIALIZED (
        FROM sighted SEMI JOIN lacking USING (cluster, uid)
        UNION FROM sighted s WHERE {_CAN_WAIT} AND known_at < lapse_before AND NOT {_IS_WATCHED}
    ), named AS (
        SELECT cluster, uid, max(listed_at) AS named_at
        FROM work.listed SEMI JOIN doubted USING (cluster, uid) GROUP BY ALL
    ), sightings AS (
        SELECT d.*, named_at, greatest(known_at, named_at) AS sighted_at,
               NOT dated AND named_at IS NULL AS undated,
               min(listed_at) FILTER (listed_at > greatest(known_at, named_at)) AS missing_at
        FROM doubted d LEFT JOIN named USING (cluster, uid) LEFT JOIN lacking USING (cluster, uid)
        GROUP BY ALL
    ), looks AS (
        SELECT s.*,
               max(c.ended_at) FILTER (c.watched AND c.started_at <= sighted_at) AS stretch_ended_at,
               min(c.ended_at) FILTER (undated AND NOT c.watched AND c.ended_at >= sighted_at
                                       AND c.ended_at < missing_at) AS first_file_at,
               max(c.ended_at) FILTER (c.watched OR undated) AS last_look_at
        FROM sightings s LEFT JOIN work.coverage c ON {_COVERS} AND c.ended_at >= sighted_at - INTERVAL 1 HOUR
        GROUP BY ALL
    )
    SELECT subject, cluster, kind, namespace, uid,
           CASE WHEN missing_at IS NULL THEN greatest(sighted_at, heard_at, last_look_at)
                ELSE least(missing_at, greatest(sighted_at, heard_at, stretch_ended_at, first_file_at))
           END AS last_seen_at,
           missing_at
    FROM looks
    WHERE missing_at IS NOT NULL
       OR ({_CAN_WAIT} AND last_seen_at < lapse_before AND coalesce(named_at, last_look_at) IS NOT NULL)
"""
_QUEUE_LAPSED = f"""
    INSERT INTO work.queued_subjects
    WITH existing AS (
        SELECT subject, cluster, 'Pod' AS kind, namespace, pod_uid AS uid, first_at
        FROM hot.pod_lives WHERE has_record AND ended_at IS NULL
        UNION ALL
        SELECT subject, cluster, kind, namespace, uid, valid_from
        FROM hot.object_states WHERE {_CAN_WAIT} AND valid_to IS NULL
    ), unwatched AS MATERIALIZED (
        FROM (FROM existing JOIN lapses USING (cluster)) s WHERE first_at < lapse_before AND NOT {_IS_WATCHED}
    ), named AS (
        SELECT cluster, uid FROM work.listed JOIN unwatched USING (cluster, uid)
        WHERE listed_at >= lapse_before
    )
    SELECT DISTINCT subject, cluster FROM unwatched ANTI JOIN named USING (cluster, uid)
"""
_ANY_STILL_UNSEEN = "SELECT 1 FROM work.unseen WHERE coalesce(epoch_us(missing_at) > $1, true) LIMIT 1"
_BACK_IN_SIGHT = f"""
    SELECT DISTINCT subject, s.cluster FROM work.unseen s JOIN incoming c ON {_COVERS}
    JOIN work.clusters k ON k.cluster = s.cluster
    WHERE c.ended_at > last_seen_at AND c.started_at < coalesce(missing_at, 'infinity')
      AND last_seen_at >= coalesce(horizon, '-infinity')
"""


def find(store: Store, clusters: Clusters, facts: Tables) -> pl.DataFrame:
    """Which of the objects that these facts are about have dropped out of sight."""
    [(newest_list,)] = store.run("SELECT max(listed_at) FROM work.listings")
    limits = _lapse_limits(clusters)
    latest = max(filter(None, (newest_list, *limits.values())), default=None)
    # A watcher's fresh news of an object shows that it is in sight, and most batches bring nothing else.
    doubted = [
        table
        for table in _OBJECT_TABLES
        if latest and facts[table].height and not (facts[table]["seen_at"] >= latest).fill_null(False).all()
    ]
    sightings = [last_sightings(table, facts[table]) for table in doubted]
    unrecorded = []
    if newest_list and (told := _pods_of_events(facts)).height:
        sightings.append(told)
        unrecorded = told["subject"].to_list()
    if not sightings:
        return UNSEEN.empty()
    sighted = (
        pl.concat(sightings, how="diagonal")
        # A pod that is known only from its events ends when they stop, which is decided elsewhere.
        .with_columns(lapse_before=pl.when(~pl.col("subject").is_in(unrecorded)).then(by_cluster(limits)))
        .filter(pl.col("known_at") < pl.max_horizontal("lapse_before", pl.lit(newest_list, TIME)))
    )
    if sighted.is_empty():
        return UNSEEN.empty()
    # A pod's events show that it existed, even while pods are not watched.
    heard = (
        facts["event_facts"]
        .group_by("subject", uid="object_uid")
        .agg(heard_at=pl.min_horizontal(own_time("event_facts"), "seen_at").max())
    )
    store.keep("sighted", sighted.join(heard, on=["subject", "uid"], how="left"))
    return store.frame(_FIND)


def _pods_of_events(facts: Tables) -> pl.DataFrame:
    """As `last_sightings`, for the pods that have no record."""
    events = without(facts["pod_facts"]["subject"], facts["event_facts"])
    if events.is_empty():
        return events
    # A watcher's lists have exact times. In a file, the list of pods may be older than the list of events.
    in_a_file = pl.max_horizontal(pl.max("last_seen"), pl.min("first_seen") + _BETWEEN_LISTS)
    known_at = pl.when(pl.col("seen_at").is_not_null().any()).then(pl.min("first_seen")).otherwise(in_a_file)
    return (
        events.filter(pl.col("kind") == "Pod", pl.col("object_uid").is_not_null())
        .group_by("subject", "cluster", "kind", "namespace", uid="object_uid")
        .agg(known_at=known_at, dated=True)
    )


def queue_lapsed(store: Store, clusters: Clusters) -> bool:
    """Queue the objects at which nothing has looked for an hour. Returns whether there were any."""
    store.keep("lapses", _LAPSES.of_rows(_lapse_limits(clusters).items(), _LAPSES.names))
    return store.run(_QUEUE_LAPSED) != [(0,)]


def back_in_sight(store: Store, stretches: pl.DataFrame) -> pl.DataFrame:
    """The subjects that these new stretches of coverage may show for longer."""
    first = stretches["started_at"].to_physical().min()
    if store.is_new or not store.run(_ANY_STILL_UNSEEN, [first]):
        return SUBJECT.empty()
    with store.showing("incoming", stretches):
        return store.frame(_BACK_IN_SIGHT)


def _lapse_limits(clusters: Clusters) -> dict[str, datetime]:
    now = datetime.now(UTC)
    return {name: min(clock, now) - SILENCE for name, clock in clusters.clocks().items()}
