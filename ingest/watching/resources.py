"""Which kinds a cluster serves, at which paths, and how to list them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec

from whypending.ingest.watching.connection import Connection, RefusedError
from whypending.model.errors import ClusterError
from whypending.model.kinds import KINDS, Kind
from whypending.model.records import Listing
from whypending.model.settings.watching import WatchSettings

Verb = Literal["list", "watch"]

# With neither of these there is nothing to explain.
ESSENTIAL = ("Pod", "Event")
# About 80 KB of JSON.
_UIDS_PER_LISTING = 2000


@dataclass(frozen=True)
class Resource:
    """One kind at one version, in one namespace or in all."""

    kind: Kind
    version: str = "v1"
    namespace: str | None = None

    @property
    def path(self) -> str:
        base = f"/apis/{self.kind.group}/{self.version}" if self.kind.group else f"/api/{self.version}"
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"{base}{scope}/{self.kind.plural}"

    @property
    def selector(self) -> dict[str, str | int]:
        return {"fieldSelector": f"metadata.name={self.kind.object_name}"} if self.kind.object_name else {}

    @property
    def covered_namespace(self) -> str | None:
        """The namespace that heartbeats claim to cover.

        The autoscaler's status ConfigMap is in one namespace, but describes the whole cluster.
        """
        return None if self.kind.object_name else self.namespace

    @property
    def has_listing(self) -> bool:
        """Whether to send the list of uids, from which deletions are inferred.

        A missing event has only expired, and the autoscaler's node groups have no uids.
        """
        return self.kind.name != "Event" and not self.kind.object_name

    def watch_query(self, version: str, seconds: int) -> dict[str, str | int]:
        return {
            **self.selector,
            "watch": 1,
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }

    def denial(self, verb: Verb) -> str:
        name = ".".join(filter(None, (self.kind.plural, self.kind.group)))
        return f"may not {verb} {name} {f'in {self.namespace}' if self.namespace else 'cluster-wide'}"


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    continue_: str | None = msgspec.field(default=None, name="continue")


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


class Identity(msgspec.Struct, rename="camel"):
    uid: str = ""
    resource_version: str = ""


class _Identified(msgspec.Struct):
    metadata: Identity = msgspec.field(default_factory=Identity)


class _Version(msgspec.Struct):
    version: str


class _Named(msgspec.Struct):
    name: str


class _Group(_Named):
    # In the server's order of preference.
    versions: list[_Version]


class _Groups(msgspec.Struct):
    groups: list[_Group] | None


class _Served(msgspec.Struct):
    resources: list[_Named] | None = None


def wanted_kinds(settings: WatchSettings) -> list[Kind]:
    return [kind for kind in KINDS if settings.services or not kind.opt_in]


def discover(connection: Connection, kinds: Sequence[Kind], settings: WatchSettings) -> list[Resource]:
    """Those of the kinds that the cluster serves, once for each namespace to be watched."""
    versions = {("", kind.plural): "v1" for kind in kinds if not kind.group}
    for group in connection.fetch("/apis", {}, _Groups).groups or ():
        for served in group.versions:
            if any(kind.group == group.name and (kind.group, kind.plural) not in versions for kind in kinds):
                for plural in _plurals(connection, f"/apis/{group.name}/{served.version}"):
                    versions.setdefault((group.name, plural), served.version)
    return [
        Resource(kind, versions[kind.group, kind.plural], namespace)
        for kind in kinds
        if (kind.group, kind.plural) in versions
        for namespace in _namespaces(kind, settings)
    ]


def _plurals(connection: Connection, path: str) -> list[str]:
    try:
        return [resource.name for resource in connection.fetch(path, {}, _Served).resources or ()]
    except RefusedError:
        # One broken API group must not hide the others.
        return []


def _namespaces(kind: Kind, settings: WatchSettings) -> Sequence[str | None]:
    if kind.object_name:
        return [settings.autoscaler_namespace]
    return list(dict.fromkeys(settings.namespaces)) if kind.namespaced and settings.namespaces else [None]


def read_cluster_uid(connection: Connection) -> str | None:
    """The uid of `kube-system`, if Namespaces may be listed."""
    found = _find_namespace(connection, "kube-system")
    return identify(found[0]).uid or None if found else None


def absent_namespaces(connection: Connection, settings: WatchSettings) -> str | None:
    """A message that names the configured namespaces which do not exist, if this user may check that."""
    absent = [name for name in settings.namespaces if _find_namespace(connection, name) == []]
    if not absent:
        return None
    return (
        f"{connection.cluster.name} has no namespace {', '.join(absent)}, so nothing is recorded there. "
        "Correct --namespace or watch.namespaces."
    )


def _find_namespace(connection: Connection, name: str) -> list[msgspec.Raw] | None:
    """The namespace as a list of one or none. `None` if Namespaces may not be listed."""
    try:
        page = connection.fetch("/api/v1/namespaces", {"fieldSelector": f"metadata.name={name}"}, Page)
    except RefusedError as error:
        if error.code in (403, 404):
            return None
        raise
    return page.items or []


def identify(raw: bytes | msgspec.Raw) -> Identity:
    try:
        return msgspec.json.decode(raw, type=_Identified).metadata
    except (ValueError, RecursionError):
        return Identity()


def list_pages(connection: Connection, resource: Resource, size: int) -> Iterator[Page]:
    """The pages of one consistent list. A short or empty page does not mean that the list has ended."""
    query = resource.selector | {"limit": size}
    while True:
        page = connection.fetch(resource.path, query, Page)
        yield page
        if not page.metadata.continue_:
            return
        query["continue"] = page.metadata.continue_


def newest_version(connection: Connection, resource: Resource) -> str:
    return next(list_pages(connection, resource, 1)).metadata.resource_version


def find_denial(connection: Connection, resource: Resource) -> str | None:
    """Tries `list` and `watch`, and says which is forbidden."""
    verb: Verb = "list"
    try:
        version = newest_version(connection, resource)
        verb = "watch"
        query = resource.watch_query(version, 1)
        for _ in connection.stream(resource.path, query, connection.cluster.timeout):
            break
    except RefusedError as error:
        if error.code != 403:
            raise
        return resource.denial(verb)
    return None


def nothing_readable(cluster: str, denials: Sequence[str]) -> ClusterError:
    return ClusterError(
        f"{cluster}: this user {' and '.join(denials[:4])}. "
        "Grant list and watch on pods and events, or name the permitted namespaces in watch.namespaces."
    )


def listings(cluster: str, resource: Resource, listed_at: datetime, uids: list[str]) -> Iterator[Listing]:
    """The uids in parts, whose ranges together cover every possible uid. An empty list gives one part."""
    uids = sorted(uids)
    for start in range(0, len(uids) or 1, _UIDS_PER_LISTING):
        end = start + _UIDS_PER_LISTING
        yield Listing(
            cluster=cluster,
            kind=resource.kind.name,
            namespace=resource.namespace,
            listed_at=listed_at,
            after=uids[start - 1] if start else None,
            through=uids[end - 1] if end < len(uids) else None,
            uids=",".join(uids[start:end]),
        )
