"""Refuses files with no cluster name if they are clearly from another cluster than `default` holds.

All such files are stored as `default`. If two clusters were mixed, each one's lists would mark the other's
pods and nodes as deleted.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from whypending.ingest.readers import UNNAMED_CLUSTER
from whypending.model.errors import InputError
from whypending.model.records import Listing, NodeRecord, Record
from whypending.sql.client import Reader

_CLOUDS = {"gce", "azure", "aws"}
_STORED = """
    SELECT node, provider_id, registered_at, coalesce(removed_at, clock)
    FROM work.nodes JOIN work.clusters USING (cluster) WHERE cluster = $1
"""


@dataclass
class Nodes:
    """What a store, or an input, shows of the nodes of `default`."""

    names: set[str] = field(default_factory=set)
    clouds: set[str] = field(default_factory=set)
    first_created: datetime | None = None
    last_seen: datetime | None = None

    def add(self, name: str, provider_id: str | None, created_at: datetime | None) -> None:
        self.names.add(name)
        self.clouds |= {(provider_id or "").partition("://")[0]} & _CLOUDS
        self.first_created = min(filter(None, (created_at, self.first_created)), default=None)

    def were_seen(self, at: datetime | None) -> None:
        self.last_seen = max(filter(None, (at, self.last_seen)), default=None)


def stored_nodes(reader: Reader) -> Nodes:
    nodes = Nodes()
    for name, provider_id, created_at, seen_at in reader.query(_STORED, [UNNAMED_CLUSTER]).rows:
        nodes.add(name, provider_id, created_at)
        nodes.were_seen(seen_at)
    return nodes


def of_one_cluster(chunks: Iterable[list[Record]], stored: Nodes) -> Iterator[list[Record]]:
    """Passes the chunks through.

    If they are from another cluster, raises `InputError` before their list of nodes.
    """
    read = Nodes()
    for chunk in chunks:
        for record in (each for each in chunk if each.cluster == UNNAMED_CLUSTER):
            if isinstance(record, NodeRecord) and record.name:
                read.add(record.name, record.provider_id, record.created_at)
            elif isinstance(record, Listing) and record.kind == "Node":
                read.were_seen(record.listed_at)
        if evidence := _evidence_of_two(stored, read):
            raise InputError(
                f"This would put two clusters under the name {UNNAMED_CLUSTER}: {evidence}.\n"
                f"Import each with its own --cluster, or with --cluster {UNNAMED_CLUSTER} if they are one."
            )
        yield chunk


def _evidence_of_two(stored: Nodes, read: Nodes) -> str | None:
    if len(clouds := stored.clouds | read.clouds) > max(len(stored.clouds), 1):
        return f"the nodes are from {' and '.join(sorted(clouds))}"
    if not (stored.first_created and stored.last_seen and read.first_created and read.last_seen):
        return None
    ran_together = max(stored.first_created, read.first_created) < min(stored.last_seen, read.last_seen)
    if ran_together and stored.names.isdisjoint(read.names):
        return "the store has other nodes for the same time, and none of these"
    return None
