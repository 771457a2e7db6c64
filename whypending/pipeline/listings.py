"""Watchers never invent deletions. What a completed list lacks had ended by then."""

import polars as pl

from whypending.analytics.facts import last_sightings
from whypending.analytics.frames import Tables, schema_of
from whypending.sql.store import Store

_MISSING = schema_of("cluster uid", "missing_at")


def _lacks(row: str) -> str:
    """SQL: the part `l` of a list would name this object if it had existed, and does not."""
    return f"""
        l.cluster = {row}.cluster AND l.kind = {row}.kind
        AND (l.namespace IS NULL OR l.namespace = {row}.namespace)
        AND {row}.uid > coalesce(l.after, '') AND (l.through IS NULL OR {row}.uid <= l.through)
    """


def add(store: Store, listings: pl.DataFrame) -> pl.DataFrame:
    """Keep lists. Returns the subjects whose end they may reveal, or move earlier."""
    with store.showing("incoming", listings.unique()):
        store.run("""
            CREATE OR REPLACE TEMP TABLE new_listings AS FROM incoming a
            WHERE NOT EXISTS (
                FROM work.listings c WHERE (c.cluster, c.kind, c.namespace, c.listed_at, c.after)
                IS NOT DISTINCT FROM (a.cluster, a.kind, a.namespace, a.listed_at, a.after))
        """)
    store.run("INSERT INTO work.listings BY NAME SELECT * EXCLUDE uids FROM new_listings")
    store.run("""
        CREATE OR REPLACE TEMP TABLE newly_listed AS
        SELECT cluster, listed_at, unnest(string_split(uids, ',')) AS uid FROM new_listings WHERE uids <> '';
        INSERT INTO work.listed FROM newly_listed
    """)
    return store.frame(f"""
        WITH objects AS (
            SELECT subject, cluster, 'Pod' AS kind, namespace, pod_uid AS uid, first_at, ended_at AS gone_at
            FROM work.pod_lives WHERE has_record
            UNION ALL
            SELECT subject, cluster, 'Node', NULL, node_uid, registered_at, removed_at FROM work.nodes
            UNION ALL
            SELECT subject, cluster, kind, namespace, uid, valid_from, valid_to FROM work.object_states
        )
        SELECT DISTINCT subject, o.cluster FROM objects o JOIN new_listings l
          ON {_lacks("o")} AND o.first_at < l.listed_at AND (o.gone_at IS NULL OR o.gone_at > l.listed_at)
        WHERE (o.gone_at IS NULL OR o.gone_at > (SELECT min(listed_at) FROM new_listings))
          AND NOT EXISTS (
              FROM newly_listed n WHERE n.uid = o.uid AND n.listed_at = l.listed_at AND n.cluster = o.cluster)
    """)


def missing(store: Store, facts: Tables) -> pl.DataFrame:
    """For each object that was not seen to go, the first later list that lacks it."""
    [(newest,)] = store.run("SELECT max(listed_at) FROM work.listings")
    if newest is None:
        return _MISSING.to_frame()
    tables = [name for name in ("pod_facts", "node_facts", "object_facts") if facts[name].height]
    sightings = [last_sightings(name, facts[name]).filter(pl.col("known_at") < newest) for name in tables]
    if not any(frame.height for frame in sightings):
        return _MISSING.to_frame()
    store.keep("sighted", pl.concat(sightings))
    return store.frame(f"""
        WITH candidates AS MATERIALIZED (
            SELECT s.cluster, s.uid, l.listed_at FROM sighted s JOIN work.listings l
              ON {_lacks("s")} AND l.listed_at > s.known_at
        )
        SELECT cluster, uid, min(listed_at) AS missing_at FROM candidates
        ANTI JOIN (FROM work.listed SEMI JOIN candidates USING (cluster, uid, listed_at))
            USING (cluster, uid, listed_at)
        GROUP BY ALL
    """)
