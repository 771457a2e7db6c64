"""How old each cluster's data is, so that stale data is never presented as current."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from whypending.model.settings import Settings
from whypending.model.times import latest_believable
from whypending.sql.client import Reader

# The key in `work.settings` under which `merge` lists them.
MISSING_SHARDS = "fleet.missing_shards"

_OLD = timedelta(minutes=10)
# The cluster's clock advances while any kind is watched, but freshness depends on when pods last were.
_AGES = """
    SELECT cluster, coalesce(bool_or(watched), false) AS is_watched,
           CASE WHEN is_watched AND min(clock) <= $1::TIMESTAMPTZ
                THEN coalesce(max(ended_at) FILTER (kind = 'Pod'), min(clock)) ELSE min(clock) END AS as_of
    FROM work.clusters LEFT JOIN work.coverage USING (cluster)
    WHERE clock IS NOT NULL GROUP BY cluster ORDER BY as_of, cluster
"""


@dataclass(frozen=True)
class Age:
    cluster: str
    # When its pods were last looked at.
    as_of: datetime
    is_watched: bool
    is_retired: bool

    @property
    def is_old(self) -> bool:
        return self.as_of < datetime.now(UTC) - _OLD

    @property
    def is_in_the_future(self) -> bool:
        return self.as_of > latest_believable()


def of_clusters(reader: Reader, settings: Settings) -> list[Age]:
    """The oldest first."""
    retired = {name for name, own in settings.clusters.items() if own.retired}
    rows = reader.query(_AGES, [latest_believable().isoformat()]).rows
    return [Age(name, as_of, is_watched, name in retired) for name, is_watched, as_of in rows]


def of_shards(reader: Reader) -> list[str]:
    """For a fleet's store that lacks some shards, a sentence that says so."""
    missing = "SELECT unnest(value::JSON::VARCHAR[]) FROM work.settings WHERE key = $1"
    numbers = [number for (number,) in reader.query(missing, [MISSING_SHARDS]).rows]
    which = f"shard{'s' * (len(numbers) > 1)} {', '.join(numbers[:8])}"
    return [f"Nothing has been published by {which}, so clusters may be missing."] if numbers else []
