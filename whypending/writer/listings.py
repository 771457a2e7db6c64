"""Keeps completed lists, which say what existed at a moment and what did not."""

import polars as pl

from whypending.sql.store.writing import Store


def lacks(row: str) -> str:
    """SQL: the part `l` of a list would name this object if it had existed. A made-up uid is in no list."""
    return f"""
        l.cluster = {row}.cluster AND l.kind = {row}.kind AND NOT starts_with({row}.uid, '~')
        AND (l.namespace IS NULL OR l.namespace = {row}.namespace)
        AND {row}.uid > coalesce(l.after, '') AND (l.through IS NULL OR {row}.uid <= l.through)
    """


# Two files can be taken at one moment, so a uid can be new in a part that is not.
_ADD = """
    CREATE OR REPLACE TEMP TABLE new_listings AS SELECT DISTINCT * EXCLUDE uids FROM arrived_listings a
    WHERE through IS DISTINCT FROM '' AND NOT EXISTS (
        FROM work.listings c WHERE (c.cluster, c.kind, c.namespace, c.listed_at, c.after, c.through)
        IS NOT DISTINCT FROM (a.cluster, a.kind, a.namespace, a.listed_at, a.after, a.through));
    INSERT INTO work.listings BY NAME FROM new_listings;
    CREATE OR REPLACE TEMP TABLE newly_listed AS
    SELECT cluster, listed_at, unnest(string_split(uids, ',')) AS uid FROM arrived_listings WHERE uids <> ''
    EXCEPT FROM work.listed SEMI JOIN arrived_listings USING (cluster, listed_at);
    INSERT INTO work.listed FROM newly_listed;
    DROP TABLE arrived_listings
"""
_AFFECTED = f"""
    WITH objects AS (
        SELECT subject, cluster, 'Pod' AS kind, namespace, pod_uid AS uid, first_at, ended_at AS gone_at
        FROM work.pod_lives
        WHERE has_record OR NOT starts_with(pod_uid, '~')
        UNION ALL
        SELECT subject, cluster, 'Node', NULL, node_uid, registered_at, removed_at FROM work.nodes
        UNION ALL
        SELECT subject, cluster, kind, namespace, uid, valid_from, valid_to FROM work.object_states
        UNION ALL
        SELECT subject, cluster, kind, namespace, uid, last_seen_at, missing_at FROM work.unseen
    )
    SELECT subject, o.cluster FROM objects o JOIN new_listings l
      ON {lacks("o")} AND o.first_at < l.listed_at AND (o.gone_at IS NULL OR o.gone_at > l.listed_at)
    WHERE (o.gone_at IS NULL OR o.gone_at > (SELECT min(listed_at) FROM new_listings))
      AND NOT EXISTS (
          FROM newly_listed n WHERE n.uid = o.uid AND n.listed_at = l.listed_at AND n.cluster = o.cluster)
    UNION
    SELECT subject, cluster FROM work.unseen JOIN newly_listed USING (cluster, uid)
    WHERE listed_at >= last_seen_at
"""


def add(store: Store, listings: pl.DataFrame) -> pl.DataFrame:
    """Store the lists. Returns the subjects that they may show to be gone, or to exist after all."""
    store.keep("arrived_listings", listings.drop("cluster_uid"))
    store.run(_ADD)
    return store.frame(_AFFECTED)
