"""Pieces of SQL that panels share. The SQL is DuckDB's, with Grafana's macros and variables.

Columns such as `incident_id` take a costly join to work out. DuckDB leaves out that work where they are
not used, but only in a view that feeds an aggregate. That is why some rows are grouped although they differ.
"""

from whypending.dashboards.documents import ALL
from whypending.model.targets import WANTS_A_GPU


def chosen(*variables: str) -> str:
    """All is a marker and not the list of options, so it also keeps nulls and values that are new."""
    return " AND ".join(f"({ALL} IN (${name}) OR {name} IN (${name}))" for name in variables)


CLUSTERS = chosen("provider", "cluster")
_TENANTS = f"{CLUSTERS}\nAND {chosen('team', 'namespace')}"
PODS = f"{_TENANTS}\nAND ('$gpu_only' = 'no' OR gpus > 0)"
_WAITING_PODS = f"{_TENANTS}\nAND ('$gpu_only' = 'no' OR {WANTS_A_GPU})"

_FAULTS = "SELECT failure_class FROM failure_classes WHERE is_fault"
# Most segments have no class, and the first test drops them as they are read.
IS_FAULT = f"failure_class IS NOT NULL AND failure_class IN ({_FAULTS})"
CAUSE = "coalesce(failure_class, CASE phase WHEN 'startup' THEN 'starting' ELSE 'no cause on record' END)"
# A queued job has no pods yet, and so no wait of a pod's.
WAITER = "(cluster, coalesce(wait_id, workload_uid))"
# GKE names a node group by a URL.
NODE_GROUP = "regexp_extract(node_group, '[^/]*$')"

WAITS = f"(FROM time_to_schedule WHERE $__timeFilter(started_at)\nAND {_WAITING_PODS})"
PENDING = f"(FROM time_to_schedule WHERE outcome = 'pending'\nAND {_WAITING_PODS})"
OPEN_SEGMENTS = f"(FROM wait_segments WHERE ended_at IS NULL AND {PODS})"

# Segments cut to the time range. Times are in milliseconds, which are cheap to put in buckets.
SEGMENTS = f"""(
    SELECT *, greatest(epoch_ms(started_at), epoch_ms($__timeFrom()::TIMESTAMPTZ)) AS low,
           least(coalesce(epoch_ms(ended_at), epoch_ms(started_at) + (seconds * 1000)::BIGINT),
                 epoch_ms($__timeTo()::TIMESTAMPTZ)) AS high,
           (high - low) / 3.6e6 AS hours
    FROM wait_segments
    WHERE started_at < $__timeTo() AND (ended_at IS NULL OR ended_at > $__timeFrom()) AND low < high
      AND {PODS}
)"""

BUCKETS = """(
    SELECT unnest(range(epoch_ms($__timeFrom()::TIMESTAMPTZ) // $__interval_ms * $__interval_ms,
                        epoch_ms($__timeTo()::TIMESTAMPTZ), $__interval_ms)) AS bucket
)"""


def bucket(column: str) -> str:
    return f"epoch_ms({column}) // $__interval_ms * $__interval_ms"


def percentile(fraction: float | str) -> str:
    return f"quantile_disc(wait_seconds, {fraction})"


def pieces(condition: str) -> str:
    """Segments cut again wherever a bucket ends, since waiting belongs to the time in which it passed."""
    return f"""(
        SELECT * REPLACE ((least(high, bucket + $__interval_ms) - greatest(low, bucket)) / 3.6e6 AS hours)
        FROM (SELECT *, unnest(range(low // $__interval_ms * $__interval_ms, high, $__interval_ms)) AS bucket
              FROM {SEGMENTS} WHERE {condition})
    )"""


def totals(points: str, *, kind: str = "Pod", per_provider: bool = False, top: int | None = None) -> str:
    """Series from rows of `bucket, metric, value`: zero where `kind` was watched, and a gap where it was not.

    Beyond the `top` largest, series are added up as one.
    """
    named = "FROM found"
    if top:
        named = f"""
            WITH largest AS (SELECT metric FROM found GROUP BY 1 ORDER BY sum(value) DESC, 1 LIMIT {top})
            SELECT bucket, CASE WHEN metric IN (FROM largest) THEN metric ELSE 'all others' END AS metric,
                   sum(value) AS value
            FROM found GROUP BY ALL"""
    series = "SELECT DISTINCT metric FROM points"
    if per_provider:
        series = f"SELECT DISTINCT provider AS metric FROM clusters WHERE {CLUSTERS}"
    return _with(
        found=points,
        points=named,
        watched=f"""
            SELECT DISTINCT bucket{", provider AS metric" if per_provider else ""}
            FROM coverage JOIN {BUCKETS}
              ON epoch_ms(started_at) < bucket + $__interval_ms AND epoch_ms(ended_at) > bucket
            WHERE watched AND kind = '{kind}' AND {CLUSTERS}""",
    ) + (
        "SELECT to_timestamp(bucket / 1000) AS time, metric,\n"
        "       coalesce(value, CASE WHEN watched.bucket IS NOT NULL THEN 0 END)::DOUBLE AS value\n"
        f"FROM {BUCKETS} CROSS JOIN ({series})\n"
        "LEFT JOIN points USING (bucket, metric)\n"
        f"LEFT JOIN watched USING (bucket{', metric' if per_provider else ''})\n"
        "ORDER BY 1, 2"
    )


def levels(points: str) -> str:
    """Series from rows of `bucket, metric, value`. A bucket with none is a null, so no line crosses it."""
    return _with(points=points) + (
        "SELECT to_timestamp(bucket / 1000) AS time, metric, value::DOUBLE AS value\n"
        f"FROM {BUCKETS} CROSS JOIN (SELECT DISTINCT metric FROM points)\n"
        "LEFT JOIN points USING (bucket, metric)\n"
        "ORDER BY 1, 2"
    )


def if_seen(value: str, kind: str = "Pod") -> str:
    """A total for the time range, which is zero only if somebody was watching."""
    return f"""coalesce(nullif({value}, 0), (
        SELECT min(0) FROM coverage WHERE watched AND kind = '{kind}'
          AND started_at < $__timeTo() AND ended_at > $__timeFrom() AND {CLUSTERS}))"""


def if_any_cluster(value: str) -> str:
    """A count of the present, which is zero only if there is a cluster to count in."""
    return f"CASE WHEN EXISTS (FROM clusters WHERE {CLUSTERS}) THEN coalesce({value}, 0) END"


def tidy(sql: str) -> str:
    """Indents by depth of parentheses, since fragments bring the indentation of their own source."""
    lines, depth = [], 0
    for line in filter(None, map(str.strip, sql.splitlines())):
        is_clause = line.startswith(("WITH", "SELECT", "FROM", "WHERE", "GROUP", "ORDER", "UNION", ")"))
        lines.append("    " * (depth - line.startswith(")")) + ("" if is_clause else "  ") + line)
        depth += line.count("(") - line.count(")")
    return "\n".join(lines)


def _with(**parts: str) -> str:
    return "WITH " + ", ".join(f"{name} AS (\n{sql}\n)" for name, sql in parts.items()) + "\n"
