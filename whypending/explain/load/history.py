"""What happened to subjects, scale-ups and nodes. Each look-up is one query for all of them."""

from collections import defaultdict
from collections.abc import Collection
from typing import Generic, NamedTuple

from whypending.explain.load import rows
from whypending.explain.load.rows import KEYS, R, columns, rows_of
from whypending.model.providers import LIFECYCLE_TAINT
from whypending.sql.client import Reader

MAX_SCALE_UPS = 20
MAX_TRIES = 20
_BY_ID = ("scale_up_id", "scale_ups")


class LookUp(NamedTuple, Generic[R]):
    row: type[R]
    # `$1` is a list of keys.
    sql: str

    def __call__(self, reader: Reader, keys: Collection[str]) -> dict[str, list[R]]:
        """The rows for each key. A key with no rows has an empty list."""
        found: dict[str, list[R]] = defaultdict(list)
        for batch in rows.in_batches(keys):
            found |= rows.fetch(reader, self.row, self.sql, batch)
        return found


# The first two and the last six messages of each subject and role, ordered by when they were last seen.
# Signals repeat the events that they came from, and add the messages from objects' statuses.
sightings = LookUp(rows.Sighting, f"""
WITH told AS (
    SELECT subject, kind, name, reason, message, NULL AS role, NULL AS classes,
           first_seen AS "at", last_seen AS last_at, count
    FROM {rows_of("events")}
    UNION ALL
    SELECT subject, kind, name, reason, message, role, classes, "at", "at", NULL
    FROM {rows_of("signals")} JOIN main.clusters USING (cluster) WHERE NOT due OR "at" <= clock
), folded AS (
    SELECT subject AS key, max(last_at) AS last_at, min("at") AS "at", coalesce(min(message), '') AS message,
           coalesce(min(reason) FILTER (count IS NOT NULL AND reason <> ''), min(reason), '') AS reason,
           min(kind) AS kind, min(name) AS name, min(role) AS role, min(classes) AS classes,
           coalesce(sum(count), 1)::BIGINT AS count
    FROM told GROUP BY subject, coalesce(nullif(message, ''), reason)
)
SELECT * FROM folded
QUALIFY row_number() OVER (PARTITION BY key, role ORDER BY last_at DESC, message) <= 6
     OR row_number() OVER (PARTITION BY key, role ORDER BY "at", message) <= 2
""")  # fmt: skip

# The latest scale-ups that each subject waited for, and the one behind its cause, oldest first.
scale_ups = LookUp(rows.ScaleUp, f"""
WITH ties AS (
    SELECT subject, scale_up_id, bool_or(decides) AS decides FROM (
        SELECT subject, scale_up_id, false AS decides FROM {rows_of("scale_up_pods")}
        UNION ALL SELECT subject, scale_up_id, true FROM {rows_of("findings")} WHERE scale_up_id IS NOT NULL
    ) GROUP BY ALL
)
SELECT subject AS key, {columns(rows.ScaleUp, "s")}
FROM ties JOIN {rows_of("scale_ups", "SELECT scale_up_id FROM ties", *_BY_ID)} s USING (scale_up_id)
QUALIFY decides
     OR row_number() OVER (PARTITION BY subject ORDER BY triggered_at DESC, scale_up_id) <= {MAX_SCALE_UPS}
""")  # fmt: skip

# What autoscalers, NodeClaims and pools said about each scale-up.
scale_up_reports = LookUp(rows.Sighting, f"""
SELECT scale_up_id AS key, min(g."at") AS "at", coalesce(min(g.message), '') AS message,
       min(g.kind) AS kind, min(g.name) AS name, coalesce(min(g.reason), '') AS reason,
       min(g.role) AS role, min(g.classes) AS classes, max(g."at") AS last_at, 1 AS count
FROM {rows_of("scale_ups", KEYS, *_BY_ID)} s
JOIN work.signals g
  ON g.cluster = s.cluster AND coalesce(g.claim, g.node_group) = coalesce(s.claim, s.node_group)
WHERE g.kind <> 'Pod' AND g."at" BETWEEN s.first_report_at AND s.last_report_at
GROUP BY scale_up_id, coalesce(nullif(g.message, ''), g.reason)
QUALIFY row_number() OVER (PARTITION BY scale_up_id ORDER BY min(g."at"), min(g.message)) <= 5
""")  # fmt: skip

# What the cloud said of each scale-up, dated by when it was read.
statements = LookUp(rows.Sighting, f"""
SELECT scale_up_id AS key, g.until AS "at", g.message, g.kind, g.name, g.reason, g.role, g.classes,
       g.until AS last_at, 1 AS count
FROM (SELECT scale_up_id, unnest(statements) AS subject FROM {rows_of("scale_ups", KEYS, *_BY_ID)})
JOIN work.signals g USING (subject) WHERE g.role = 'cloud'
QUALIFY row_number() OVER (PARTITION BY scale_up_id, g.reason ORDER BY g.until, g.message, g.name) <= 6
""")  # fmt: skip

node_lives = LookUp(
    rows.NodeLife, f"SELECT subject AS key, {columns(rows.NodeLife, 'n')} FROM {rows_of('nodes')} n"
)

node_troubles = LookUp(rows.NodeTrouble, f"""
SELECT subject AS key, coalesce(epoch(max(coalesce(seen_at, ready_changed_at))), 0) AS latest,
       ready, ready_message, taints, ready_reason, unschedulable, max(conditions) AS conditions,
       min(coalesce(seen_at, ready_changed_at)) AS first_at
FROM {rows_of("node_facts")} WHERE NOT ready OR unschedulable OR regexp_matches(taints, '{LIFECYCLE_TAINT}')
GROUP BY ALL
""")  # fmt: skip

exits = LookUp(rows.Exit, f"""
SELECT subject AS key, {columns(rows.Exit, "p")} FROM {rows_of("pod_facts")} p WHERE exit_code IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY subject ORDER BY restarts DESC, exited_at DESC, container) = 1
""")  # fmt: skip

# A waiting reason and its message, unless it is one of the two that every pod passes through.
STALL = """CASE WHEN waiting_reason NOT IN ('ContainerCreating', 'PodInitializing')
    THEN concat_ws(': ', waiting_reason, nullif(waiting_message, '')) END"""
stalls = LookUp(rows.Stall, f"""
SELECT subject AS key, {STALL} AS words FROM {rows_of("pod_facts")} WHERE words IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY subject ORDER BY seen_at DESC NULLS LAST, words) = 1
""")  # fmt: skip

# By `cluster/namespace/workload`, its latest pods that failed.
tries = LookUp(rows.Try, f"""
WITH failed AS (
    SELECT subject, pod, concat_ws('/', cluster, namespace, workload) AS key FROM work.pod_lives
    WHERE phase = 'Failed' AND key IN {KEYS}
    QUALIFY row_number() OVER (PARTITION BY key ORDER BY ended_at DESC, subject) <= {MAX_TRIES}
)
SELECT key, exited_at, pod, node, exit_code, exit_message
FROM failed JOIN {rows_of("pod_facts", "SELECT subject FROM failed")} USING (subject) WHERE exit_code <> 0
QUALIFY row_number() OVER (PARTITION BY subject ORDER BY exited_at DESC, exit_message) = 1
""")  # fmt: skip

# By `subject/class`. Pass a list: DuckDB pushes a list below the view's grouping, but not a subquery.
incidents = LookUp(rows.Name, """
SELECT subject || '/' || failure_class AS key, incident_id AS name
FROM work.incident_members WHERE subject IN $1::VARCHAR[]
""")  # fmt: skip

# A job's pods are created only after it is admitted, so a pod takes its time in the queue from its job.
phases = LookUp(rows.Phase, f"""
WITH own AS (
    SELECT subject, phase, sum(work.seconds_between(started_at, coalesce(ended_at, clock))) AS seconds
    FROM {rows_of("wait_segments")} JOIN work.clusters USING (cluster) GROUP BY ALL
), queued AS (
    SELECT p.subject, 'queue' AS phase,
           arg_max(work.seconds_between(submitted_at, admitted_at), submitted_at) AS seconds
    FROM {rows_of("pod_waits")} p JOIN work.admissions a USING (cluster, gang)
    WHERE from_queue AND p.queue IS NOT NULL AND admitted_at <= created_at + INTERVAL 5 SECOND GROUP BY ALL
)
SELECT subject AS key, phase, max(seconds) AS seconds FROM (FROM own UNION ALL FROM queued) GROUP BY ALL
""")  # fmt: skip

# By cluster.
suspect_nodes = LookUp(rows.SuspectNode, f"""
SELECT cluster AS key, {columns(rows.SuspectNode, "n")} FROM suspect_nodes n WHERE cluster IN $1::VARCHAR[]
""")  # fmt: skip

# Schedulers and queues name a preemptor by its uid alone.
preemptors = LookUp(rows.Name, f"""
SELECT pod_uid AS key, concat('pod ', namespace || '/', pod, ' (priority ' || priority || ')') AS name
FROM work.pod_lives WHERE pod_uid IN {KEYS}
UNION
SELECT uid, concat(coalesce(owner_kind, kind), ' ', namespace || '/', coalesce(owner_name, name))
FROM work.object_states WHERE kind = 'Workload' AND uid IN {KEYS}
""")  # fmt: skip

# By `cluster/group`, the compact placement seen in any of the group's scale-ups, including later ones.
placements = LookUp(rows.Name, f"""
SELECT DISTINCT cluster || '/' || node_group AS key, placement AS name FROM work.scale_ups
WHERE key IN {KEYS} AND claim IS NULL AND placement IS NOT NULL
""")  # fmt: skip
