"""Pieces of SQL that panels share. The SQL is DuckDB's, with Grafana's macros and variables.

Columns such as `incident_id` need an expensive join. DuckDB skips that join when the column is unused, but
only if the view feeds an aggregate. That is why some queries have a GROUP BY although their rows are already
distinct.
"""

from whypending.dashboards.documents import ALL
from whypending.model.targets import WANTS_A_GPU


def chosen(*variables: str) -> str:
    """SQL that applies these dashboard variables as filters.

    "All" is sent as a marker and not as the list of options, so it also matches nulls and new values.
    """
    return " AND ".join(f"({ALL} IN (${name}) OR {name} IN (${name}))" for name in variables)


CLUSTERS = chosen("provider", "cluster")
TENANTS = f"{CLUSTERS}\nAND {chosen('team', 'namespace')}"
PODS = f"{TENANTS}\nAND ('$gpu_only' = 'no' OR gpus > 0)"
_WAITING_PODS = f"{TENANTS}\nAND ('$gpu_only' = 'no' OR {WANTS_A_GPU})"

# The time range in milliseconds, which are cheap to put in buckets.
START, END = "epoch_ms($__timeFrom()::TIMESTAMPTZ)", "epoch_ms($__timeTo()::TIMESTAMPTZ)"

_FAULTS = "SELECT failure_class FROM failure_classes WHERE is_fault"
# Most segments have no class. The null test discards those during the scan, before the slower lookup.
IS_FAULT = f"failure_class IS NOT NULL AND failure_class IN ({_FAULTS})"
CAUSE = "coalesce(failure_class, CASE phase WHEN 'startup' THEN 'starting' ELSE 'no cause on record' END)"
# Identifies who is waiting. A queued job has no pods yet, and so no `wait_id`.
WAITER = "(cluster, coalesce(wait_id, workload_uid))"
# GKE names a node group by a URL.
NODE_GROUP = "regexp_extract(node_group, '[^/]*$')"

WAITS = f"(FROM time_to_schedule WHERE $__timeFilter(started_at)\nAND {_WAITING_PODS})"
SCALE_UPS = f"(FROM scale_ups WHERE $__timeFilter(triggered_at) AND {CLUSTERS})"
OPEN_SEGMENTS = f"(FROM wait_segments WHERE ended_at IS NULL AND {PODS})"

# Segments cut to the time range.
SEGMENTS = f"""(
    SELECT *, greatest(epoch_ms(started_at), {START}) AS low,
           least(coalesce(epoch_ms(ended_at), epoch_ms(started_at) + (seconds * 1000)::BIGINT),
                 {END}) AS high,
           (high - low) / 3.6e6 AS hours
    FROM wait_segments
    WHERE started_at < $__timeTo() AND (ended_at IS NULL OR ended_at > $__timeFrom()) AND low < high
      AND {PODS}
)"""


def percentile(fraction: float | str) -> str:
    return f"quantile_disc(wait_seconds, {fraction})"


def first_and_more(first: str, count: str) -> str:
    """Names one of several things, and counts the rest."""
    return f"({first} || CASE WHEN {count} > 1 THEN concat(' and ', {count} - 1, ' more') ELSE '' END)"


def if_seen(value: str, kind: str = "Pod") -> str:
    """SQL for a total over the time range.

    An empty total is shown as zero only if `kind` was being watched. Otherwise it is null, for no data.
    """
    return f"""coalesce(nullif({value}, 0), (
        SELECT min(0) FROM coverage WHERE watched AND kind = '{kind}'
          AND started_at < $__timeTo() AND ended_at > $__timeFrom() AND {CLUSTERS}))"""


def tidy(sql: str) -> str:
    """Indents by depth of parentheses, since fragments bring the indentation of their own source."""
    lines, depth = [], 0
    for line in filter(None, map(str.strip, sql.splitlines())):
        is_clause = line.startswith(("WITH", "SELECT", "FROM", "WHERE", "GROUP", "ORDER", "UNION", ")"))
        lines.append("    " * (depth - line.startswith(")")) + ("" if is_clause else "  ") + line)
        depth += line.count("(") - line.count(")")
    return "\n".join(lines)
