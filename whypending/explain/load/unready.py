"""What deserves a word where there is no finding, so that silence is not taken for health."""

import logging

from whypending.explain import wording
from whypending.explain.findings import Query
from whypending.explain.load import selecting
from whypending.sql.client import Reader

log = logging.getLogger(__name__)

_SHOWN = 5
# A pod may fail its readiness probe for as long as a model loads, so the engine calls that no failure.
_UNREADY = """
WITH pods AS (
    SELECT subject, cluster, namespace, pod AS name, workload, workload_kind, owner_name, owner_kind, node
    FROM work.pod_lives WHERE ended_at IS NULL
), wanted AS (
    FROM pods WHERE cluster = coalesce($1::VARCHAR, cluster)
      AND ($2::VARCHAR IS NULL OR coalesce(namespace, $2::VARCHAR) = $2::VARCHAR)
      AND ($3::VARCHAR IS NULL OR $3::VARCHAR IN (name, workload, owner_name))
      AND ($4::VARCHAR IS NULL OR node = $4::VARCHAR)
), states AS (
    SELECT subject, phase, ready FROM work.pod_facts SEMI JOIN wanted USING (subject)
    QUALIFY row_number() OVER (
        PARTITION BY subject ORDER BY ready_changed_at DESC NULLS LAST, seen_at DESC NULLS LAST, ready DESC
    ) = 1
), probes AS (
    SELECT subject, max_by(message, (last_seen, message)) AS probe
    FROM work.events SEMI JOIN wanted USING (subject)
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


def warn_of_doubts(reader: Reader, query: Query) -> None:
    """Logs the pods that run and are not ready, or that there are no pods to judge."""
    if reader.query(_LACKS_PODS, [query.cluster]).rows[0][0]:
        log.warning("No pod is on record, so whether any waits is not known.")
        return
    wanted = selecting.target_of(query)
    rows = reader.query(_UNREADY, [query.cluster, wanted.namespace, wanted.name, query.node]).rows
    for name, ready, probe in rows[:_SHOWN]:
        state = "is running and not ready" if ready is False else "has failed its readiness probe"
        said = wording.says("The kubelet says", probe) or "Its events may say why."
        log.warning(
            "%s %s, which keeps it out of Services. %s", f"Pod {name}" if name else "The pod", state, said
        )
    if rows[_SHOWN:]:
        log.warning("Not ready either: %s.", wording.count(len(rows) - _SHOWN, "more pod"))
