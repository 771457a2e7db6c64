"""SQL for charts over time. Buckets are counted back from the end of the range, so the newest is whole."""

from whypending.dashboards.building.fragments import CLUSTERS, END, SEGMENTS, START

OTHERS = "all others"


def bucket(column: str) -> str:
    return bucket_of(f"epoch_ms({column})")


def bucket_of(milliseconds: str) -> str:
    return f"({END} - (({END} - {milliseconds} - 1) // $__interval_ms + 1) * $__interval_ms)"


BUCKETS = f"(SELECT unnest(range({bucket_of(START)}, {END}, $__interval_ms)) AS bucket)"


def pieces(condition: str) -> str:
    """Wait segments split at bucket boundaries, so that each bucket gets the waiting that happened in it."""
    return f"""(
        SELECT * REPLACE ((least(high, bucket + $__interval_ms) - greatest(low, bucket)) / 3.6e6 AS hours)
        FROM (SELECT *, unnest(range({bucket_of("low")}, high, $__interval_ms)) AS bucket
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
            SELECT bucket, CASE WHEN metric IN (FROM largest) THEN metric ELSE '{OTHERS}' END AS metric,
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
    """Series from rows of `bucket, metric, value`. A bucket with none is a null, so no line crosses it.

    A point stands at the end of its bucket, so that the line reaches the present.
    """
    return _with(points=points) + (
        "SELECT to_timestamp((bucket + $__interval_ms) / 1000) AS time, metric, value::DOUBLE AS value\n"
        f"FROM {BUCKETS} CROSS JOIN (SELECT DISTINCT metric FROM points)\n"
        "LEFT JOIN points USING (bucket, metric)\n"
        "ORDER BY 1, 2"
    )


def _with(**parts: str) -> str:
    return "WITH " + ", ".join(f"{name} AS (\n{sql}\n)" for name, sql in parts.items()) + "\n"
