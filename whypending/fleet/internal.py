"""The tables beneath the public relations, as a shard publishes them for `merge`.

They travel in one Delta table, each row as JSON beside its table's name. So one commit changes them all,
and a fleet's store never sees a part of a publication.
"""

from whypending.fleet.relations import Relation

INTERNAL = Relation("internal")

# The tables that have a twin in history, with the time that gives a row there its period.
TIMES = {
    **dict.fromkeys(("subjects", "pod_lives"), "first_at"),
    **dict.fromkeys(("node_states", "object_states", "pool_templates", "autoscaler_states"), "valid_from"),
    "signals": '"at"',
    "nodes": "registered_at",
    "admissions": "submitted_at",
    "events": "last_seen",
    "group_states": "observed_at",
    "edits": "changed_at",
    "unseen": "last_seen_at",
    "pod_waits": "created_at",
    "wait_segments": "started_at",
    "failures": "first_seen",
    "findings": "since",
    "scale_ups": "triggered_at",
    "scale_up_pods": "NULL::TIMESTAMPTZ",
    "gpu_capacity": "sampled_at",
}

# Facts are not published. These are the fields of recent ones from which `status`, `check` and `explain`
# tell the present state of a pod, a node, a node group or a queue.
_PRESENT_STATE = {
    "hot.pod_facts": """
        SELECT subject, cluster, seen_at, ready, ready_changed_at, node, container, restarts, exit_code,
               exit_message, exited_at
        FROM hot.pod_facts QUALIFY exit_code IS NOT NULL OR row_number() OVER (
            PARTITION BY subject
            ORDER BY ready_changed_at DESC NULLS LAST, seen_at DESC NULLS LAST, ready DESC
        ) = 1""",
    "hot.node_facts": """
        SELECT subject, cluster, uid, name, created_at, seen_at, ready, ready_reason, ready_message,
               ready_changed_at, unschedulable, taints, conditions
        FROM hot.node_facts""",
    "hot.group_facts": """
        SELECT cluster, name, observed_at, scale_up_status, long_unregistered FROM hot.group_facts
        QUALIFY observed_at = max(observed_at) OVER (PARTITION BY cluster, name)""",
    "hot.object_facts": """
        SELECT subject, cluster, uid, resource_version, seen_at, kind, namespace, name, created_at, labels,
               conditions, owner_name, suspended, pods, gpus, priority, queue, cluster_queue, selector,
               taints, tolerations, requirements, phase, storage_class, details, limits, borrowing_limits,
               usage, capacity, cohort, queueing_strategy, stop_policy
        FROM hot.object_facts SEMI JOIN (FROM hot.object_states WHERE valid_to IS NULL) USING (subject, uid)
        QUALIFY rank() OVER (
            PARTITION BY subject
            ORDER BY created_at DESC, try_cast(resource_version AS BIGINT) DESC, seen_at DESC
        ) = 1""",
}


def rows_of(schema: str, table: str) -> str:
    """The query for a table's rows. Columns about bursts are left out, since the merge computes them."""
    own = " EXCLUDE (burst_started_at, burst_incident_id)" if table == "failures" else ""
    return f"SELECT *{own} FROM {schema}.{table}"


# The rows of a cluster's piece `hot` and of a shard's `summary`, by the table that they belong in.
OF_HOT_PIECE = {
    **{f"hot.{table}": rows_of("hot", table) for table in TIMES},
    **_PRESENT_STATE,
    "work.coverage": "FROM work.coverage",
    "work.clusters": "SELECT * REPLACE (true AS lacks_facts) FROM work.clusters",
}
CLUSTERS_IN_SUMMARY = "SELECT cluster, clock FROM work.clusters"
OF_SUMMARY = {
    "work.format": "SELECT version FROM work.format",
    "work.settings": "FROM work.settings",
    "work.failure_classes": "FROM work.failure_classes",
}
