"""The current state as typed rows, by cluster. In the statements, `$1` is a list of clusters."""

from datetime import datetime

from whypending.analytics.cluster.fit import Shape
from whypending.explain.load.rows import Row, Tenant, columns


class Resident(Tenant, frozen=True):
    """A workload's pods on one node that have the same requests.

    `resources` is for one pod, and the other amounts are totals.
    """

    pods: int
    resources: str | None
    gpu_resource: str | None
    tolerations: str | None
    priority: int
    is_daemon: bool
    # The pod has preempted others on this node, and is not bound to it yet.
    is_nominated: bool


class Pending(Row, frozen=True):
    """The pods of one workload that have the same requests and are waiting for a node."""

    namespace: str | None
    workload: str | None
    queue: str | None
    selector: str | None
    affinity: str | None
    tolerations: str | None
    gpus: int
    gpu_resource: str | None
    priority: int
    pods: int
    since: datetime

    @property
    def shape(self) -> Shape:
        return Shape(self.selector, self.affinity, self.tolerations, self.gpus, self.gpu_resource)


class Sample(Row, frozen=True):
    """A summary of recorded pods, from which to infer the cluster's schedulers, priority classes and
    admission plugins."""

    scheduler: str | None
    priority_class: str | None
    priority: int | None
    was_bound: bool
    # One of them asks for an accelerator, and lacks the toleration that an API server may add for it.
    lacks_toleration: bool
    is_clouds_agent: bool


class Labelled(Row, frozen=True):
    node: str
    namespace: str | None
    workload: str | None
    labels: str | None
    topology_rules: str | None


class Object(Row, frozen=True):
    """The latest version of an object that exists."""

    kind: str
    namespace: str | None
    name: str | None
    created_at: datetime | None
    labels: str | None
    conditions: str | None
    owner_name: str | None
    suspended: bool | None
    pods: int | None
    gpus: int | None
    priority: int | None
    queue: str | None
    cluster_queue: str | None
    selector: str | None
    taints: str | None
    tolerations: str | None
    requirements: str | None
    phase: str | None
    storage_class: str | None
    details: str | None
    limits: str | None
    borrowing_limits: str | None
    usage: str | None
    capacity: str | None
    cohort: str | None
    queueing_strategy: str | None
    stop_policy: str | None


class FailedScaleUp(Row, frozen=True):
    pool: str
    failure_class: str
    failures: int
    last_at: datetime
    # No later scale-up of the pool has succeeded.
    is_latest: bool


class OpenFault(Row, frozen=True):
    """An open finding about a volume claim, a pool or the autoscaler."""

    cause: str
    # The volume claim's name, or else the pool, node group or cluster that has the fault.
    subject: str | None
    namespace: str | None
    node_pool: str | None
    since: datetime | None


class AutoscalerState(Row, frozen=True):
    is_at_work: bool


_LIVING = """
    FROM hot.pod_waits w JOIN hot.pod_lives l USING (subject, cluster)
    WHERE cluster IN $1::VARCHAR[] AND has_record AND l.ended_at IS NULL
"""
_NAMES = "cluster AS key, w.namespace, coalesce(w.workload, w.pod) AS workload"
STATEMENTS: dict[type[Row], str] = {
    Resident: f"""
        SELECT {_NAMES}, coalesce(l.node, nominated_node) AS node, l.node IS NULL AS is_nominated, resources,
               w.gpu_resource, tolerations, host_ports, coalesce(l.priority, 0) AS priority,
               coalesce(owner_kind IN ('DaemonSet', 'Node'), false) AS is_daemon, count(*) AS pods,
               coalesce(sum(w.gpus), 0)::BIGINT AS gpus, coalesce(sum(l.cpu), 0) AS cpu,
               coalesce(sum(l.memory), 0) AS memory
        {_LIVING} AND coalesce(l.node, nominated_node) IS NOT NULL AND ($2::VARCHAR = '' OR w.gpus > 0)
        GROUP BY ALL""",
    Pending: f"""
        SELECT {_NAMES}, queue, selector, affinity, tolerations, coalesce(w.gpus, 0) AS gpus, w.gpu_resource,
               coalesce(l.priority, 0) AS priority, count(*) AS pods, min(w.queued_at) AS since
        {_LIVING} AND outcome = 'pending' AND w.queued_at IS NOT NULL AND excluded_reason IS NULL
        GROUP BY ALL""",
    Sample: """
        SELECT cluster AS key, scheduler, priority_class, priority,
               bool_or(scheduled_at IS NOT NULL) AS was_bound,
               coalesce(bool_or(gpus > 0 AND NOT regexp_matches(
                   replace(tolerations, gpu_resource, ''), '(^|,):(NoSchedule)?(,|$)')),
                   false) AS lacks_toleration,
               coalesce(bool_or(namespace = 'kube-system'
                   AND workload IN ('konnectivity-agent', 'gke-metrics-agent', 'aws-node')),
                   false) AS is_clouds_agent
        FROM hot.pod_lives WHERE cluster IN $1::VARCHAR[] AND has_record GROUP BY ALL""",
    Labelled: f"""
        SELECT {_NAMES}, l.node, labels, topology_rules
        {_LIVING} AND l.node IS NOT NULL AND w.namespace = $2::VARCHAR""",
    Object: f"""
        SELECT cluster AS key, {columns(Object, "f")} FROM hot.object_facts f
        SEMI JOIN (FROM hot.object_states WHERE valid_to IS NULL AND kind = $2::VARCHAR) USING (subject, uid)
        WHERE cluster IN $1::VARCHAR[] AND kind = $2::VARCHAR
        QUALIFY row_number() OVER (
            PARTITION BY subject
            ORDER BY created_at DESC, try_cast(resource_version AS BIGINT) DESC, seen_at DESC, limits,
            usage) = 1""",
    FailedScaleUp: """
        SELECT cluster AS key, coalesce(node_pool, regexp_replace(node_group, '^https?://.*/', '')) AS pool,
               arg_max(failure_class, triggered_at) FILTER (outcome = 'failed') AS failure_class,
               count(*) FILTER (outcome = 'failed') AS failures,
               max(coalesce(ended_at, triggered_at)) FILTER (outcome = 'failed') AS last_at,
               arg_max(outcome, triggered_at) = 'failed' AS is_latest
        FROM hot.scale_ups WHERE cluster IN $1::VARCHAR[] AND outcome IN ('failed', 'succeeded')
        GROUP BY ALL HAVING failures > 0 AND pool IS NOT NULL""",
    OpenFault: """
        SELECT cluster AS key, root_cause AS cause, node_pool, min(since) AS since,
               if(kind = 'PersistentVolumeClaim', name, cause_subject) AS subject,
               if(kind = 'PersistentVolumeClaim', namespace, NULL) AS namespace
        FROM hot.findings f JOIN work.failure_classes ON failure_class = root_cause
        WHERE cluster IN $1::VARCHAR[] AND ended_at IS NULL AND is_fault AND owner <> 'none'
          AND (kind = 'PersistentVolumeClaim' OR (category IN ('autoscaling', 'node') AND owner <> 'workload'
               AND node IS NULL))
        GROUP BY cluster, root_cause, node_pool, 5, 6""",
    # The autoscaler counts as stopped only if its status was still being watched when it became overdue.
    AutoscalerState: """
        SELECT cluster AS key, state = 'running' AND NOT coalesce(overdue_at < (
                   SELECT max(ended_at) FROM work.coverage c
                   WHERE c.cluster = s.cluster AND kind = 'AutoscalerStatus'), false) AS is_at_work
        FROM hot.autoscaler_states s WHERE cluster IN $1::VARCHAR[]
        QUALIFY row_number() OVER (PARTITION BY cluster ORDER BY valid_from DESC, heard_until DESC) = 1""",
}
