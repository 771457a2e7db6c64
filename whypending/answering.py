"""Questions to a store, some files or a live cluster. `api`, the command line and `mcp` all ask here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from whypending import explain
from whypending.explain import Finding, Query, assurance, undated
from whypending.explain.advice.checks import Access
from whypending.explain.load import notices
from whypending.model.catalogue import catalogue_of
from whypending.model.errors import InputError
from whypending.model.records import Record
from whypending.model.settings import Settings
from whypending.sql.client import Reader, names, reader_on

if TYPE_CHECKING:
    from whypending.check import Forecast
    from whypending.check.manifests import Manifest
    from whypending.ingest.readers import Tally
    from whypending.present.clusters import Fleet
    from whypending.status import Status


class Answer(NamedTuple):
    findings: list[Finding]
    # Set if no finding is open: how far that all-clear can be trusted.
    assurance: assurance.Assurance | None
    # Doubts about how fresh the data is.
    notices: Sequence[str] = ()

    @property
    def doubts(self) -> list[str]:
        """Reasons why the findings may be incomplete."""
        if self.assurance is None or self.assurance.is_clear:
            return list(self.notices)
        return [*self.notices, self.assurance.text]


@dataclass(frozen=True)
class Source:
    """A store, files or a live cluster, loaded and ready for questions."""

    reader: Reader
    settings: Settings
    access: Mapping[str, Access] = field(default_factory=dict)
    is_a_store: bool = False
    # Set for files.
    tally: "Tally | None" = None
    # A name that was made up for files that name no cluster.
    unnamed_cluster: str | None = None

    def explain(self, query: Query) -> Answer:
        reader, tally = self.reader, self.tally
        query = structs.replace(query, include_ended=True) if tally else query
        catalogue, unnamed = catalogue_of(self.settings), self.unnamed_cluster
        findings = explain.explain(reader, catalogue, query, unnamed_cluster=unnamed, access=self.access)
        if not findings and (as_pool := self._require_names(query)):
            return self.explain(as_pool)
        if tally and tally.is_undated and tally.now:
            findings = [undated.without_time(each, tally.now) for each in findings]
        is_settled = query.incident or any(finding.state == "open" for finding in findings)
        return Answer(
            findings,
            None if is_settled else assurance.assess(reader, query, self.access),
            notices.of_staleness(reader, query, self.settings) if self.is_a_store else (),
        )

    def status(self, query: Query) -> "Status":
        from whypending.status import status

        fleet, catalogue = self._fleet(query.cluster), catalogue_of(self.settings)
        found = status(fleet, catalogue, query, self.access, self.unnamed_cluster)
        has_work = any(each.work for each in (*found.broken, *found.waiting, *found.owners))
        if not (found.workloads or has_work) and (as_pool := self._require_names(query)):
            return self.status(as_pool)
        return found

    def check(self, manifest: "Manifest", cluster: str | None) -> "list[Forecast]":
        from whypending.check import check

        return check(self._fleet(cluster), catalogue_of(self.settings), manifest, self.unnamed_cluster)

    def _fleet(self, cluster: str | None) -> "Fleet":
        from whypending.present.clusters import Fleet

        fleet = Fleet(self.reader, self.settings, cluster, is_a_store=self.is_a_store)
        if not fleet.clusters:
            names.require_on_record(self.reader, None, cluster=cluster, node=None)
            raise InputError("No cluster is on record yet. Record one with `run`, or `import` its files.")
        return fleet

    def _require_names(self, query: Query) -> Query | None:
        """Raises for a name that is not on record.

        If the target is a node pool's name, returns the query for that pool.
        """
        try:
            names.require_on_record(self.reader, query.target, cluster=query.cluster, node=query.node)
        except InputError:
            if query.pool or not (query.target and names.is_a_pool(self.reader, query.target, query.cluster)):
                raise
            return structs.replace(query, target=None, pool=query.target)
        names.require_team(self.reader, query.team, query.cluster)
        names.require_pool(self.reader, query.pool, query.cluster)
        return None


@contextmanager
def of_store(settings: Settings) -> Iterator[Source]:
    """The store as a source. Settings that the user did not give are taken from what the store remembers."""
    from whypending.sql.client.local import FileReader
    from whypending.writer import remembering

    with remembering.same_format_reader(settings.db, settings.endpoint, settings.sql.password) as opened:
        reader = opened.for_own_statements() if isinstance(opened, FileReader) else opened
        settings = remembering.recall(reader, settings)
        contexts = {name: name for name in settings.watch.contexts}
        contexts |= {name: table.context for name, table in settings.clusters.items() if table.context}
        yield Source(reader, settings, {name: Access(it) for name, it in contexts.items()}, is_a_store=True)


def of_files(
    paths: Sequence[str],
    query: Query | None,
    settings: Settings,
    *,
    cluster: str | None,
    provider: str | None,
    now: datetime | None,
) -> AbstractContextManager[Source]:
    from whypending.ingest.readers import Tally, read_inputs

    tally = Tally()
    catalogue = catalogue_of(settings)
    chunks = read_inputs(paths, cluster=cluster, provider=provider, now=now, tally=tally, catalogue=catalogue)
    return of_input(chunks, tally, query, settings, is_named=bool(cluster))


@contextmanager
def of_input(
    chunks: Iterable[list[Record]],
    tally: "Tally",
    query: Query | None,
    settings: Settings,
    *,
    is_named: bool = False,
) -> Iterator[Source]:
    """Files or a snapshot as a source.

    `query` says which findings will be explained, so that too many are refused early. Pass `None` if none
    will.
    """
    from whypending.admin.previewing import previewed
    from whypending.ingest.readers import UNNAMED_CLUSTER

    namespace, is_about_one = (
        query.namespace if query else None,
        not query or bool(query.target or query.node),
    )
    with previewed(iter(chunks), tally, settings, namespace=namespace, is_about_one=is_about_one) as store:
        unnamed = None if is_named else UNNAMED_CLUSTER
        yield Source(reader_on(store), settings, tally=tally, unnamed_cluster=unnamed)


@contextmanager
def of_cluster(settings: Settings) -> Iterator[Source]:
    from whypending.admin.previewing import analyze_for_findings
    from whypending.ingest.watching import snapshot_cluster
    from whypending.ingest.watching.targets import find_targets

    records, kubeconfig = snapshot_cluster(settings), settings.watch.kubeconfig
    access = {
        it.name: Access(it.context, kubeconfig, is_proven=True) for it in reversed(find_targets(settings))
    }
    with closing(analyze_for_findings(records, settings)) as store:
        yield Source(reader_on(store), settings, access)
