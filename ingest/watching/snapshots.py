"""Everything that a cluster holds now, read once."""

import dataclasses
import logging
from contextlib import suppress

from whypending.ingest import listings
from whypending.ingest.decoding import decode_object
from whypending.ingest.watching import resources
from whypending.ingest.watching.connection import Cluster, Connection, RefusedError
from whypending.ingest.watching.naming import find_clusters
from whypending.ingest.watching.resources import Resource
from whypending.ingest.watching.tails import Crash, find_crash, read_tail
from whypending.model.errors import ClusterError
from whypending.model.kinds import KINDS
from whypending.model.records import Heartbeat, PodRecord, Record, Rejected
from whypending.model.settings import Settings
from whypending.model.settings.watching import WatchSettings

log = logging.getLogger(__name__)

_MAX_TAILS = 50
_LIST_TRIES = 3


def snapshot_cluster(settings: Settings) -> list[Record]:
    """The cluster's objects as records, then a zero-length heartbeat for each kind that could be listed.

    Of several clusters, one that cannot be read is logged and left out.
    """
    records: list[Record] = []
    errors = []
    clusters = find_clusters(settings)
    for cluster in clusters:
        try:
            with Connection(cluster) as connection:
                records += _Snapshot(connection, settings.watch).take()
        except ClusterError as error:
            errors.append(error)
    if len(errors) == len(clusters):
        raise errors[0]
    for failure in errors:
        log.warning("%s", failure)
    return records


class _Snapshot:
    def __init__(self, connection: Connection, settings: WatchSettings) -> None:
        self._connection = connection
        self._cluster: Cluster = connection.cluster
        self._settings = settings
        self._records: list[Record] = []
        self._crashes: list[Crash] = []
        self._listed: list[Resource] = []
        self._incomplete: set[Resource] = set()
        self._denials: list[str] = []

    def take(self) -> list[Record]:
        served = resources.discover(self._connection, KINDS, self._settings)
        uid = resources.read_cluster_uid(self._connection)
        # List Nodes last, closest to the heartbeats' time, because a missing node is the most important
        # evidence.
        for resource in sorted(served, key=lambda resource: resource.kind.name == "Node"):
            if not self._try(resource) and resource.kind.namespaced and resource.namespace is None:
                self._try(dataclasses.replace(resource, namespace=self._cluster.target.namespace))
        if not any(resource.kind.name in resources.ESSENTIAL for resource in self._listed):
            raise resources.nothing_readable(self._cluster.name, self._denials)
        now = self._cluster.clock.now()
        for crash in sorted(self._crashes, key=lambda crash: crash.exited_at)[-_MAX_TAILS:]:
            with suppress(ClusterError):
                self._records += read_tail(self._connection, crash, None)
        self._records += [
            Heartbeat(
                cluster=self._cluster.name,
                # If an object could not be decoded, the heartbeat sets the clock but claims no coverage.
                kind=None if resource in self._incomplete else resource.kind.name,
                started_at=now,
                ended_at=now,
                watched=False,
                namespace=resource.covered_namespace,
                provider=self._cluster.target.provider,
                cluster_uid=uid,
            )
            for resource in self._listed
        ]
        return self._records

    def _try(self, resource: Resource, tries: int = _LIST_TRIES) -> bool:
        try:
            self._list(resource)
        except RefusedError as error:
            essential = resource.kind.name in resources.ESSENTIAL
            if error.expired and tries > 1:
                return self._try(resource, tries - 1)
            if error.code == 403 and essential:
                self._denials.append(resource.denial("list"))
            elif essential:
                raise
            elif error.code not in (403, 404):
                log.warning("Leaving out %s. %s", resource.kind.plural, error)
            return False
        return True

    def _list(self, resource: Resource) -> None:
        records: list[Record] = []
        crashes, asked_at = [], self._cluster.clock.now()
        for page in resources.list_pages(self._connection, resource, self._settings.page_size):
            for raw in page.items or ():
                for record in decode_object(raw, resource.kind.name, self._cluster.name):
                    records.append(record)
                    if isinstance(record, Rejected):
                        self._incomplete.add(resource)
                    elif self._settings.log_tails and (crash := find_crash(record, raw)):
                        crashes.append(crash)
        if resource.kind.name == "Pod" and resource not in self._incomplete:
            # A pod's events outlive it, so only the list of uids shows that it has been deleted.
            uids = sorted(record.uid for record in records if isinstance(record, PodRecord))
            records += listings.whole_list(self._cluster.name, "Pod", resource.namespace, asked_at, uids)
        self._records += records
        self._crashes += crashes
        self._listed.append(resource)
