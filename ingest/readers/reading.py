"""The state that all readers share while one set of inputs is read."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from whypending.ingest.cloud.statements import Statement
from whypending.ingest.readers.clock import Clock
from whypending.ingest.readers.presence import Presence
from whypending.ingest.readers.spooling import Spool
from whypending.ingest.readers.tally import Tally
from whypending.ingest.redaction import redact, redact_records
from whypending.model.catalogue import Catalogue, load_catalogue
from whypending.model.kinds import KINDS
from whypending.model.records import ANY_KIND, UNKNOWN_CLUSTER, Record, Rejected

UNNAMED_CLUSTER = "default"

_MOST_SKIPPED_KINDS = 200


class Now(NamedTuple):
    """What ages count back from."""

    at: datetime
    # Neither the caller nor the input gave a time, so `at` differs from run to run.
    is_present: bool


class Reading:
    def __init__(self, cluster: str | None, tally: Tally, catalogue: Catalogue | None = None) -> None:
        self.tally = tally
        # The catalogue decides which lines of a boot log to keep.
        self.catalogue = catalogue or load_catalogue()
        self.clock = Clock(allows_future=tally.is_preview)
        self.presence = Presence()
        self.spool = Spool()
        self.source = ""
        # After decompression.
        self.bytes_parsed = 0
        # The time of capture that a bundle states.
        self.stated_now: datetime | None = None
        # Records that can only be built once `now` is known.
        self.deferred: list[Callable[[Now], Iterable[Record]]] = []
        # The clouds' statements, without duplicates, in the order in which they were read.
        self.statements: dict[Statement, None] = {}
        # What a reader keeps from one file to the next, under its own class.
        self.shared: dict[type, object] = {}
        # Whether any input had a recognised structure, even if it was only an empty list.
        self.structured = False
        self._cluster = cluster
        self._listed: dict[str, set[str]] = {}
        self._incomplete: set[tuple[str, str]] = set()
        # For the file being read: the objects outside any list, the kinds that came as a stream, the clusters
        # that it names, and whether it has lost something of unknown kind.
        self._lone: Counter[tuple[str, str]] = Counter()
        self._streamed: set[tuple[str, str]] = set()
        self._named: set[str] = set()
        self._is_damaged = False
        self._last_own_cluster: str | None = None
        self._previous_named: set[str] = set()
        self._previous_streamed: set[tuple[str, str]] = set()

    def begin(self, source: str) -> None:
        self.source = redact(source.encode(errors="replace").decode())

    def end(self) -> None:
        """Finish a file. If it was damaged, every kind that it streamed may have lost objects."""
        if self._is_damaged:
            self._incomplete |= self._streamed
        self._lone.clear()
        self._last_own_cluster = None
        if self._named:
            self._previous_named, self._previous_streamed = self._named, self._streamed
        self._streamed, self._named, self._is_damaged = set(), set(), False

    def cluster(self, named: object = None) -> str:
        """The cluster for a fact: the caller's, else the one that its archive names."""
        name = self._cluster or (named if named and isinstance(named, str) else UNNAMED_CLUSTER)
        if name not in self._listed:
            self._listed[name] = set()
        self._named.add(name)
        return name

    def add_statements(self, statements: Iterable[Statement]) -> None:
        self.statements |= dict.fromkeys(statements)
        self.structured = True

    def waiting(self) -> int:
        """How many items are held until the input ends.

        Callers compare it to see whether a block added any.
        """
        return len(self.deferred) + len(self.statements)

    def own_records(self, records: list[Record]) -> list[Record]:
        """Records in our own format, redacted. They name their clusters, and carry their own heartbeats."""
        self.structured = True
        if named := [record.cluster for record in records if record.cluster != UNKNOWN_CLUSTER]:
            self._named.update(named)
            self._last_own_cluster = named[-1]
        if self._cluster and set(named) - {self._cluster}:
            self.warn("whypending's own records keep their cluster's name, so --cluster does not apply.")
        return [
            self._as_own_loss(each) if type(each) is Rejected else each for each in redact_records(records)
        ]

    @property
    def has_own_records(self) -> bool:
        """Whether the current file has had any records in our own format so far."""
        return self._last_own_cluster is not None

    def _as_own_loss(self, rejected: Rejected) -> Rejected:
        """Mark a damaged line among our own records as lost data, so that a later heartbeat cannot claim
        full coverage."""
        if self._last_own_cluster and rejected.cluster == UNKNOWN_CLUSTER:
            rejected.cluster, rejected.lost_kind = self._last_own_cluster, ANY_KIND
        return rejected

    def cluster_of_file(self) -> str:
        """The cluster for damage that names none: the file's, if the file has only one."""
        return next(iter(self._named)) if len(self._named) == 1 else self._cluster or UNNAMED_CLUSTER

    def saw_list(self, cluster: str, kind: str) -> None:
        self._listed[cluster].add(kind)

    def saw_stream(self, cluster: str, kind: str) -> None:
        """Note a stream of objects.

        It has no end marker, so any damage in the file may have lost some of them.
        """
        self.saw_list(cluster, kind)
        self._streamed.add((cluster, kind))

    def saw_lone(self, cluster: str, kind: str) -> None:
        """One object outside any list. A second in the same file makes a stream."""
        self._lone[cluster, kind] += 1
        if self._lone[cluster, kind] > 1:
            self.saw_stream(cluster, kind)

    def saw_gap(self, cluster: str, kind: str) -> None:
        """Some objects of the kind are missing, so the others cannot show that one does not exist."""
        self._incomplete.add((cluster, kind))

    def coverage(self) -> list[tuple[str, str | None]]:
        """The `(cluster, kind)` pairs that were listed completely, plus `(cluster, None)` for each
        cluster."""
        return [
            (cluster, kind)
            for cluster, kinds in sorted(self._listed.items())
            for kind in [None, *sorted(kinds)]
            if (cluster, kind) not in self._incomplete
        ]

    def skip(self, kind: str, count: int = 1) -> None:
        skipped = self.tally.skipped
        kind = redact(kind)[:80]
        if count:
            skipped[kind if kind in skipped or len(skipped) < _MOST_SKIPPED_KINDS else "other"] += count

    def reject(self, position: str, error: str, named: object = None, kind: str | None = None) -> Rejected:
        """A `Rejected` for damaged input. `named` is its cluster and `kind` is what was lost, if those are
        known.

        Without a cluster it gets `UNKNOWN_CLUSTER`, which is corrected once the rest of the file has been
        read.
        """
        cluster = self.cluster(named) if named else UNKNOWN_CLUSTER
        if kind and named:
            self.saw_gap(cluster, kind)
        else:
            self.saw_damage()
        return self._as_own_loss(
            Rejected(cluster=cluster, source=self.source, position=position, error=error)
        )

    def saw_damage(self) -> None:
        self._is_damaged = True
        self.presence.saw_damage()

    def saw_broken_archive(self) -> None:
        """Note a truncated archive.

        The rest of its last file is lost, and perhaps the files of other namespaces.
        """
        self._named, self._streamed = set(self._previous_named), set(self._previous_streamed)
        self._streamed.update((name, kind.name) for name in self._named for kind in KINDS if kind.namespaced)

    def warn(self, warning: str) -> None:
        self.tally.warn(f"{self.source}: {warning}")
