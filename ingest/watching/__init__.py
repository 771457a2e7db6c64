"""Live clusters into records, by read-only requests."""

from whypending.ingest.watching.checking import ClusterCheck, KindCheck, check_cluster
from whypending.ingest.watching.snapshots import snapshot_cluster
from whypending.ingest.watching.stats import KindStats, WatchStats
from whypending.ingest.watching.supervising import watch_clusters

__all__ = [
    "ClusterCheck",
    "KindCheck",
    "KindStats",
    "WatchStats",
    "check_cluster",
    "snapshot_cluster",
    "watch_clusters",
]
