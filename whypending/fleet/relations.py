"""The public relations that a shard publishes, and how much of each it computes to find what changed."""

from typing import Literal, NamedTuple


class Relation(NamedTuple):
    name: str
    # The column that gives a row its period. Rows that change with the clock must have none, or a recent one.
    time: str = "NULL::TIMESTAMPTZ"
    # What is computed after a change:
    # - `all`, if a row may depend on rows of any age;
    # - `days`, if `time` is one of the times of the stored row that it is made from;
    # - `since`, the days from the first that changed, if it adds up stretches of time;
    # - `jobs`, the same from the oldest job that is still going.
    reach: Literal["all", "days", "since", "jobs"] = "all"
    # Gives the rows in place of the view. Those before `{since}` may be missing or wrong.
    query: str | None = None
    # With `all`, for a relation that does not depend on the clock: it is skipped unless one of these changed.
    made_from: tuple[str, ...] = ()
    # Columns of the query that are not published.
    left_out: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ("shard", "cluster", "period")

    @property
    def is_by_cluster(self) -> bool:
        return "cluster" in self.partitions


# The views `provider_time_to_schedule_by_*` are left out: one shard cannot rank the whole fleet's waits.
# Unless its reach is `all`, the tables beneath a relation must be among `changes.BENEATH_DAYS`.
RELATIONS = (
    *map(Relation, ("clusters", "freshness", "coverage")),
    Relation("unknown_messages", made_from=("signals",)),
    *map(Relation, ("open_incidents", "suspect_nodes", "nodes_out_of_service")),
    Relation("pod_waits", "ended_at", "days"),
    Relation("time_to_schedule", "ended_at", "days"),
    Relation("wait_segments", "ended_at", "days"),
    Relation("findings", "ended_at", "days"),
    Relation("failures", "ended_at", "days"),
    Relation("events", "last_seen", "days"),
    Relation("gpu_holds", "ended_at", "days"),
    Relation("gpu_capacity", "sampled_at", "days"),
    Relation("gpu_capacity_by_hour", "hour", "days"),
    Relation("batch_pods_without_requests", "created_at", "days"),
    Relation("gpu_hours_by_hour", "hour", "since", "FROM work.gpu_hours_since({since})"),
    Relation("gpu_hours_held_by_day", "day", "since", "FROM work.gpu_hours_held_since({since})"),
    Relation(
        "gpu_demand",
        "sampled_at",
        "since",
        "FROM work.demand_between({since}, TIMESTAMPTZ 'infinity')",
        # A shard does not know what stood idle in the others.
        left_out=("idle_elsewhere", "idle_cluster"),
    ),
    Relation("workload_waits", "submitted_at", "jobs", "FROM workload_waits WHERE submitted_at >= {since}"),
    Relation("time_to_start", "submitted_at", "jobs", "FROM time_to_start_since({since})"),
    Relation("incidents", "ended_at"),
    Relation("nodes", "removed_at", made_from=("nodes", "scale_ups")),
    Relation("node_pools", "valid_to", made_from=("nodes", "pool_templates")),
    Relation("node_requests", "requested_at", made_from=("scale_ups",)),
    Relation("scale_ups", "triggered_at", made_from=("scale_ups", "failures")),
    Relation("scale_up_nodes", "triggered_at", made_from=("scale_ups", "nodes")),
    Relation(
        "scale_up_pods",
        "triggered_at",
        made_from=("scale_ups", "scale_up_pods"),
        query="""
            FROM scale_up_pods LEFT JOIN (
                SELECT cluster, scale_up_id, min(triggered_at) AS triggered_at
                FROM work.scale_ups GROUP BY ALL
            ) USING (cluster, scale_up_id)""",
        left_out=("triggered_at",),
    ),
    Relation("autoscaler_status", "observed_at", made_from=("group_states",)),
    Relation("changes", "changed_at"),
    Relation("batch_interruptions", "interrupted_at", made_from=("failures", "nodes")),
    Relation("gpu_quota_by_day", "day"),
    Relation("failures_by_day", "day"),
    Relation("failures_by_week", "week"),
    Relation("time_to_schedule_by_day", "day"),
    Relation("time_to_schedule_by_week", "week"),
    # An unreadable record may name no cluster, or one that does not exist.
    Relation("rejected_records", "rejected_at", partitions=("shard", "period")),
    # Every shard has the same rows, so there is one copy.
    Relation("failure_classes", partitions=()),
    Relation("targets", partitions=()),
)
