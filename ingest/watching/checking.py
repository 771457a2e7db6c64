"""What a watcher with these settings would and would not see."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from whypending.ingest.watching import resources
from whypending.ingest.watching.connection import Cluster, Connection, RefusedError
from whypending.ingest.watching.naming import find_clusters
from whypending.model.errors import WhypendingError
from whypending.model.settings import Settings
from whypending.model.settings.watching import WatchSettings


@dataclass(frozen=True)
class KindCheck:
    """`missing` means that the cluster does not serve the kind, which is no fault."""

    kind: str
    state: Literal["ok", "missing", "forbidden", "failing"]
    namespace: str | None = None
    version: str | None = None
    # With its remedy.
    problem: str | None = None


@dataclass
class ClusterCheck:
    """`problem` says why the cluster cannot be watched at all, with the remedy."""

    cluster: str
    context: str | None
    problem: str | None = None
    cluster_uid: str | None = None
    # Which of the namespaces in the settings it does not have.
    typo: str | None = None
    # The API server's clock less this machine's, to within a second.
    clock_skew_seconds: float | None = None
    kinds: list[KindCheck] = field(default_factory=list)


def check_cluster(settings: Settings) -> list[ClusterCheck]:
    """Tries to list and watch each kind in each cluster. Raises only if the settings are wrong."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda cluster: _check(cluster, settings.watch), find_clusters(settings)))


def _check(cluster: Cluster, settings: WatchSettings) -> ClusterCheck:
    check = ClusterCheck(cluster.name, cluster.target.context)
    kinds = resources.wanted_kinds(settings)
    try:
        with Connection(cluster) as connection:
            served = resources.discover(connection, kinds, settings)
            check.cluster_uid = resources.read_cluster_uid(connection)
            check.typo = resources.absent_namespaces(connection, settings)
            for kind in kinds:
                found = [_check_kind(connection, resource) for resource in served if resource.kind == kind]
                check.kinds += found or [KindCheck(kind.name, "missing")]
        check.clock_skew_seconds = (cluster.clock.now() - datetime.now(UTC)).total_seconds()
    except WhypendingError as error:
        check.problem = str(error)
        return check
    essentials = [kind for kind in check.kinds if kind.kind in resources.ESSENTIAL]
    if all(kind.state != "ok" for kind in essentials):
        check.problem = f"{cluster.name}: neither Pods nor Events can be watched. {essentials[-1].problem}"
    return check


def _check_kind(connection: Connection, resource: resources.Resource) -> KindCheck:
    kind, where = resource.kind.name, (resource.namespace, resource.version)
    try:
        denial = resources.find_denial(connection, resource)
    except RefusedError as error:
        return KindCheck(kind, "failing", *where, str(error))
    if denial:
        narrower = "" if resource.namespace or not resource.kind.namespaced else ", or pass --namespace"
        remedy = f"Grant it list and watch there{narrower}."
        return KindCheck(kind, "forbidden", *where, f"This user {denial}. {remedy}")
    return KindCheck(kind, "ok", *where)
