"""What a watcher with these settings would and would not see."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from whypending.ingest.decoding import decode_object
from whypending.ingest.watching import resources
from whypending.ingest.watching.connection import Cluster, Connection, RefusedError
from whypending.ingest.watching.naming import find_clusters
from whypending.ingest.watching.targets import cloud_access
from whypending.model.errors import WhypendingError
from whypending.model.records import NodeRecord
from whypending.model.settings import Settings

_SOME_NODES = 20


@dataclass(frozen=True)
class KindCheck:
    """`missing` means that the cluster does not serve the kind, which is no fault."""

    kind: str
    state: Literal["ok", "missing", "forbidden", "failing"]
    namespace: str | None = None
    version: str | None = None
    # What is wrong, and how to fix it.
    problem: str | None = None


@dataclass
class ClusterCheck:
    """`problem` says why the cluster cannot be watched at all, with the remedy."""

    cluster: str
    context: str | None
    problem: str | None = None
    cluster_uid: str | None = None
    # A message that names the configured namespaces which do not exist in this cluster.
    typo: str | None = None
    # The API server's clock less this machine's, to within a second.
    clock_skew_seconds: float | None = None
    kinds: list[KindCheck] = field(default_factory=list)
    # From a few Nodes, if cloud access is on. They show which project, region or account to ask.
    provider_ids: list[str] = field(default_factory=list)


def check_cluster(settings: Settings) -> list[ClusterCheck]:
    """Tries to list and watch each kind in each cluster. Raises only if the settings are wrong."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda cluster: _check(cluster, settings), find_clusters(settings)))


def _check(cluster: Cluster, settings: Settings) -> ClusterCheck:
    check = ClusterCheck(cluster.name, cluster.target.context)
    kinds = resources.wanted_kinds(settings.watch)
    try:
        with Connection(cluster) as connection:
            served = resources.discover(connection, kinds, settings.watch)
            check.cluster_uid = resources.read_cluster_uid(connection)
            check.typo = resources.absent_namespaces(connection, settings.watch)
            for kind in kinds:
                found = [_check_kind(connection, resource) for resource in served if resource.kind == kind]
                check.kinds += found or [KindCheck(kind.name, "missing")]
            if cloud_access(settings, cluster.name):
                check.provider_ids = _some_provider_ids(connection, served)
        check.clock_skew_seconds = (cluster.clock.now() - datetime.now(UTC)).total_seconds()
    except WhypendingError as error:
        check.problem = str(error)
        return check
    essentials = [kind for kind in check.kinds if kind.kind in resources.ESSENTIAL]
    if all(kind.state != "ok" for kind in essentials):
        check.problem = f"{cluster.name}: neither Pods nor Events can be watched. {essentials[-1].problem}"
    return check


def _some_provider_ids(connection: Connection, served: list[resources.Resource]) -> list[str]:
    for resource in served:
        if resource.kind.name == "Node":
            with suppress(RefusedError):
                page = next(resources.list_pages(connection, resource, _SOME_NODES))
                nodes = (decode_object(raw, "Node", "", None, False)[0] for raw in page.items or ())
                return [
                    node.provider_id for node in nodes if isinstance(node, NodeRecord) and node.provider_id
                ]
    return []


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
