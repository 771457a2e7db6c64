"""Which days of which clusters may differ from what a running writer last published.

History is too large to compare, so triggers note the days of the rows that enter or leave it. The hot tables
are small, and are compared with what they were.
"""

import random
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

import polars as pl

from whypending.fleet import internal, periods
from whypending.sql.store.schema import CHANGED_DAYS
from whypending.sql.store.writing import Store

# The tables behind the relations that are published a day at a time.
BENEATH_DAYS = ("pod_waits", "wait_segments", "failures", "findings", "events", "gpu_capacity", "admissions")
# A record can alter a row of another age in rare ways that are not followed here, so each cluster is
# compared whole about this often.
_COMPARE_ALL_SECONDS = 86_400
# Rows this near the clock may change as it moves.
_RECENT = timedelta(hours=1)

# If this hash changes, rows of any age may have changed, so the whole cluster is compared.
_CLUSTERS = """
    SELECT cluster, clock,
           hash(provider, watched_since, cluster_region, (SELECT sum(hash(k)) FROM work.failure_classes k)),
           (SELECT min(submitted_at) FROM hot.admissions a WHERE a.cluster = c.cluster) AS oldest_job
    FROM work.watched_clusters c
    JOIN (SELECT cluster, cluster_region FROM work.clusters_with_region) USING (cluster)
    WHERE cluster IN $keys
"""
# When failures become an incident, its id appears in their earlier rows too, so all its days may change.
_INCIDENT_MARKS = f"""
    SELECT cluster, 'failures',
           generate_series({periods.day_sql("started_at")}, {periods.day_sql("clock")}, to_days(1))::DATE[],
           hash(incident_id)
    FROM incidents JOIN clusters USING (cluster) WHERE last_seen >= work.day_of(clock) - INTERVAL 24 HOUR
"""
_TIME_COLUMNS = """
    SELECT table_name, list('"' || column_name || '"') FROM duckdb_columns()
    WHERE database_name = current_database() AND schema_name = 'hot'
      AND data_type = 'TIMESTAMP WITH TIME ZONE' GROUP BY ALL
"""

# A hot table, the days that some of its rows mention, and a digest of those rows.
Mark = tuple[str, tuple[date | None, ...], int]


@dataclass
class Unpublished:
    """One cluster's changes since the last publication that succeeded."""

    is_whole: bool = True
    tables: set[str] = field(default_factory=set)
    days: set[date] = field(default_factory=set)
    # None stands for rows of history that have no date.
    days_of_history: set[date | None] = field(default_factory=set)
    # As the cluster was when it was last looked at.
    clock: datetime | None = None
    oldest_job: datetime | None = None
    basis: tuple[int, date] | None = None
    marks: set[Mark] = field(default_factory=set)
    whole_again_at: float = 0

    @property
    def joined_before(self) -> date:
        return periods.joined_before(self.clock)


class Changes:
    """A cluster that has not been published yet is to be compared whole."""

    def __init__(self, *, has_triggers: bool) -> None:
        self._has_triggers = has_triggers
        self._clusters: dict[str, Unpublished] = defaultdict(Unpublished)

    def __getitem__(self, cluster: str) -> Unpublished:
        return self._clusters[cluster]

    def is_due_whole(self, cluster: str) -> bool:
        return self[cluster].is_whole or time.monotonic() > self[cluster].whole_again_at

    def look(self, store: Store, names: pl.Series) -> None:
        """Add what has changed in these clusters. Call it in the transaction that reads them."""
        marks = self._marks(store, names) if self._has_triggers else {}
        for name, clock, basis, oldest_job in store.run(_CLUSTERS, keys=names):
            own, seen = self[name], marks.get(name, set())
            for table, days, _ in seen ^ own.marks:
                own.tables.add(table)
                own.days.update(filter(None, days))
            before, own.clock, own.oldest_job, own.marks = own.clock, clock, oldest_job, seen
            own.is_whole = self.is_due_whole(name) or own.basis != (basis, own.joined_before)
            own.basis = (basis, own.joined_before)
            if before and clock and clock != before:
                own.days.update(periods.days_between(day_of(before - _RECENT), day_of(clock)))
                own.is_whole |= clock < before
        if self._has_triggers:
            taken = f"DELETE FROM {CHANGED_DAYS} WHERE cluster IN $keys RETURNING *"
            for name, table, day in store.run(taken, keys=names):
                self[name].tables.add(table)
                self[name].days_of_history.add(day)
                self[name].days.update([day] if day else [])

    def published(self, names: Collection[str]) -> None:
        """Call this after a publication has succeeded, with the names of all the store's clusters."""
        for name in self._clusters.keys() - set(names):
            del self._clusters[name]
        for own in self._clusters.values():
            if own.is_whole:
                # At different times, so that no one publication compares them all.
                own.whole_again_at = time.monotonic() + _COMPARE_ALL_SECONDS * random.uniform(0.5, 1)
            own.is_whole = not self._has_triggers
            own.tables, own.days, own.days_of_history = set(), set(), set()

    def _marks(self, store: Store, names: pl.Series) -> dict[str, set[Mark]]:
        days = _days_by_table(store)
        digests = [
            f"SELECT cluster, '{table}', {days[table]}, sum(hash(t)) FROM hot.{table} t GROUP BY ALL"
            for table in internal.TIMES
        ]
        marks = defaultdict(set)
        every = f"FROM ({' UNION ALL '.join([*digests, _INCIDENT_MARKS])}) WHERE cluster IN $keys"
        for name, table, mentioned, digest in store.run(every, keys=names):
            marks[name].add((table, tuple(mentioned or ()), digest))
        return marks


def add_triggers(store: Store) -> None:
    """For a writer that publishes. They last until a writer next opens the store."""
    days = _days_by_table(store)
    with store.transaction():
        store.run(f"CREATE TABLE {CHANGED_DAYS} (cluster VARCHAR, table_name VARCHAR, day DATE)")
        for table, dated_by in internal.TIMES.items():
            mentioned = f"unnest(list_concat([{periods.day_sql(dated_by)}], {days[table]}))"
            for event, rows in (("INSERT", "NEW"), ("UPDATE", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD")):
                store.run(f"""
                    CREATE TRIGGER note_{event.lower()}_{rows.lower()} AFTER {event} ON history.{table}
                    REFERENCING {rows} TABLE AS changed FOR EACH STATEMENT
                    INSERT INTO {CHANGED_DAYS} SELECT DISTINCT cluster, '{table}', {mentioned} FROM changed
                """)


def day_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def _days_by_table(store: Store) -> dict[str, str]:
    """SQL for the list of days that a row's times mention, where those matter."""
    times = dict(store.run(_TIME_COLUMNS))
    return dict.fromkeys(internal.TIMES, "[]::DATE[]") | {
        table: f"list_sort(list_distinct([{', '.join(map(periods.day_sql, times[table]))}]))"
        for table in BENEATH_DAYS
    }
