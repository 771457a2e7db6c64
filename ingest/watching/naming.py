"""Checks that no two different clusters are watched under the same name."""

from whypending.ingest.watching.connection import Cluster, Connection
from whypending.ingest.watching.resources import read_cluster_uid
from whypending.ingest.watching.targets import find_targets
from whypending.model.errors import ConfigError
from whypending.model.settings import Settings


def find_clusters(settings: Settings) -> list[Cluster]:
    """The clusters to read. Contexts may share a name only if they are shown to be one cluster."""
    clusters: dict[str, Cluster] = {}
    for target in find_targets(settings):
        cluster = Cluster(target, settings.watch.timeout_seconds)
        first = clusters.setdefault(target.name, cluster)
        if first is not cluster and not _are_one(first, cluster):
            raise ConfigError(
                f"The contexts {first.target.context!r} and {target.context!r} would both be named "
                f"{target.name!r}, but are not the same cluster. Name each in a [clusters.NAME] table."
            )
    return list(clusters.values())


def _are_one(first: Cluster, second: Cluster) -> bool:
    with Connection(first) as one, Connection(second) as other:
        uid = read_cluster_uid(one)
        return uid is not None and uid == read_cluster_uid(other)
