"""The contents of a store, in a form that can be compared."""

from collections import Counter

PUBLIC = (
    "pod_waits",
    "time_to_schedule",
    "wait_segments",
    "workload_waits",
    "scale_ups",
    "scale_up_pods",
    "nodes",
    "gpu_capacity",
    "failures",
    "incidents",
    "findings",
    "events",
    "autoscaler_status",
    "coverage",
)


def rows(analyzer, sql, *parameters):
    return analyzer.connection.execute(sql, parameters).fetchall()


def contents(analyzer, tables=PUBLIC):
    def comparable(value):
        return (
            round(value, 4)
            if isinstance(value, float)
            else tuple(value)
            if isinstance(value, list)
            else value
        )

    return {
        table: Counter(tuple(map(comparable, row)) for row in rows(analyzer, f"FROM {table}"))
        for table in tables
    }


def differences(got, wanted):
    """A few of the rows that only one side has, by table."""
    return {
        table: {
            "extra": sorted(got[table] - wanted[table], key=str)[:2],
            "missing": sorted(wanted[table] - got[table], key=str)[:2],
        }
        for table in wanted
        if got[table] != wanted[table]
    }
