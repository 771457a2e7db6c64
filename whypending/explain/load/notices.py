"""Warnings about stale or missing data, so that an empty answer is not mistaken for a healthy cluster."""

from whypending.explain import wording
from whypending.explain.findings import Query
from whypending.explain.load import selecting
from whypending.model.settings import Settings
from whypending.sql.client import Reader, freshness

_LAST_SEEN_WAITING = """
    SELECT count(*), max(last_seen_at) FROM work.unseen u JOIN work.findings f USING (subject, cluster)
    WHERE missing_at IS NULL AND f.ended_at >= last_seen_at AND list_contains($1::VARCHAR[], cluster)
      AND ($2::VARCHAR IS NULL OR f.namespace = $2::VARCHAR)
"""


def of_staleness(reader: Reader, query: Query, settings: Settings) -> list[str]:
    """A warning for each reason to distrust the data of the clusters that the query covers."""
    ages = [age for age in freshness.of_clusters(reader, settings) if query.cluster in (None, age.cluster)]
    # A retired cluster's data is expected to be old, so warn about it only if the query covers no other
    # cluster.
    ages = [age for age in ages if not age.is_retired] or ages
    found = []
    if old := [age for age in ages if age.is_old]:
        dates = wording.listed((f"{wording.moment(age.as_of)} in {age.cluster}" for age in old), 4)
        found.append(f"The data is old: it ends at {dates}. What has happened since is not known.")
    found += [
        f"The clock of {age.cluster} is in the future, at {wording.moment(age.as_of)}, so its waits are "
        "wrong. `whypending rebuild` mends it."
        for age in ages
        if age.is_in_the_future
    ]
    return [*found, *of_lost_sight(reader, query, [age.cluster for age in ages])]


def of_lost_sight(reader: Reader, query: Query, clusters: list[str]) -> list[str]:
    [(count, last_seen)] = reader.query(_LAST_SEEN_WAITING, [clusters, selecting.target_of(query)[0]]).rows
    shards = [] if query.cluster else freshness.of_shards(reader)
    if not count:
        return shards
    return [
        *shards,
        f"Nothing has looked since {wording.moment(last_seen)} at some pods or jobs ({count:,}) "
        "that had a problem then, and may have it still. `explain --all` shows what is known.",
    ]
