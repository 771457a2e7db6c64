"""What is said beside the findings or in their place, so that silence is not taken for health."""

import logging

from whypending.explain import wording
from whypending.explain.findings import Query
from whypending.explain.load import selecting
from whypending.model.settings import Settings
from whypending.sql.client import Reader, freshness

log = logging.getLogger(__name__)

_SHOWN = 5
# A pod may fail its readiness probe for as long as a model loads, so the engine calls that no failure.
_UNREADY = """
WITH wanted AS (
    SELECT subject, cluster, namespace, pod AS name FROM hot.pod_lives
    WHERE ended_at IS NULL AND cluster = coalesce($1::VARCHAR, cluster)
      AND ($2::VARCHAR IS NULL OR coalesce(namespace, $2::VARCHAR) = $2::VARCHAR)
      AND ($3::VARCHAR IS NULL OR $3::VARCHAR IN (pod, workload, owner_name))
      AND ($4::VARCHAR IS NULL OR node = $4::VARCHAR)
), states AS (
    SELECT subject, phase, ready FROM hot.pod_facts SEMI JOIN wanted USING (subject)
    QUALIFY row_number() OVER (
        PARTITION BY subject ORDER BY ready_changed_at DESC NULLS LAST, seen_at DESC NULLS LAST, ready DESC
    ) = 1
), probes AS (
    SELECT subject, max_by(message, (last_seen, message)) AS probe
    FROM hot.events SEMI JOIN wanted USING (subject)
    WHERE message ILIKE 'readiness probe%' GROUP BY ALL
)
SELECT nullif(concat_ws('/', namespace, name), ''), ready, probe
FROM wanted LEFT JOIN states USING (subject) LEFT JOIN probes USING (subject)
WHERE (phase = 'Running' AND NOT ready) OR (ready IS NULL AND probe IS NOT NULL)
ORDER BY probe IS NULL, cluster, namespace, name
"""
_LACKS_PODS = """
SELECT bool_and(cluster NOT IN (SELECT cluster FROM work.pod_lives))
FROM main.clusters WHERE cluster = coalesce($1::VARCHAR, cluster)
"""
_LAST_SEEN_WAITING = """
    SELECT count(*), max(last_seen_at) FROM work.unseen u JOIN work.findings f USING (subject, cluster)
    WHERE missing_at IS NULL AND f.ended_at >= last_seen_at AND list_contains($1::VARCHAR[], cluster)
      AND ($2::VARCHAR IS NULL OR f.namespace = $2::VARCHAR)
"""


def of_staleness(reader: Reader, query: Query, settings: Settings) -> list[str]:
    """A sentence for each doubt about the clusters that the query covers."""
    ages = [age for age in freshness.of_clusters(reader, settings) if query.cluster in (None, age.cluster)]
    # A retired cluster is old by design, which is worth saying only if there is no other.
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
    scope = [[age.cluster for age in ages], selecting.target_of(query)[0]]
    [(count, last_seen)] = reader.query(_LAST_SEEN_WAITING, scope).rows
    if count:
        found.append(
            f"Nothing has looked since {wording.moment(last_seen)} at some pods or jobs ({count:,}) "
            "that had a problem then, and may have it still. --all shows what is known."
        )
    return found


def warn_of_doubts(reader: Reader, query: Query) -> None:
    """Logs the pods that run and are not ready, or that there are no pods to judge."""
    if reader.query(_LACKS_PODS, [query.cluster]).rows[0][0]:
        log.warning("No pod is on record, so whether any waits is not known.")
        return
    rows = reader.query(_UNREADY, [query.cluster, *selecting.target_of(query), query.node]).rows
    for name, ready, probe in rows[:_SHOWN]:
        state = "is running and not ready" if ready is False else "has failed its readiness probe"
        said = wording.says("The kubelet says", probe) or "Its events may say why."
        log.warning(
            "%s %s, which keeps it out of Services. %s", f"Pod {name}" if name else "The pod", state, said
        )
    if rows[_SHOWN:]:
        log.warning("Not ready either: %s.", wording.count(len(rows) - _SHOWN, "more pod"))
