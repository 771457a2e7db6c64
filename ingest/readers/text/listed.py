"""The rows of a paste's `kubectl get` tables. They are held to the end, in case the full objects follow."""

from collections.abc import Iterator

from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.readers.text import pod_lists, table_objects
from whypending.ingest.readers.text.page import Page
from whypending.ingest.readers.text.subjects import Subject
from whypending.ingest.readers.text.tables import Cells, Table
from whypending.ingest.readers.times import parse_age
from whypending.model.records import NodeRecord, ObjectRecord, Record


class Listed:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        # The last row seen for each object. A pod's row is recognised by its shape, and needs no header.
        self._pods: dict[str | None, dict[str, str]] = {}
        self._others: dict[Subject, tuple[Table, str]] = {}

    def add_pod(self, line: str, namespace: str | None) -> bool:
        if pod := pod_lists.parse_pod_row(line, namespace):
            self._pods.setdefault(pod.namespace, {})[pod.name or ""] = line
        return pod is not None

    def has_pod(self, name: str | None) -> bool:
        return any(name in lines for lines in self._pods.values())

    def add(self, table: Table, line: str, namespace: str | None) -> None:
        if subject := table_objects.subject_in(table, line, namespace):
            self._others[subject] = table, line
        else:
            self._reading.skip("row of another table")

    def defer(self, page: Page) -> None:
        """Call it once the page's drafts are finished."""
        reading, shows_trouble = self._reading, page.shows_trouble
        if not self._pods and not self._others:
            return
        reading.structured = True
        cluster = reading.cluster()
        names = {name for lines in self._pods.values() for name in lines} | {it.name for it in self._others}
        told = page.finished.namespaces_of(names)
        reading.deferred.append(lambda now: self._records(told, shows_trouble, cluster, now))

    def _records(
        self,
        told: dict[tuple[str | None, str | None], str | None],
        shows_trouble: bool,
        cluster: str,
        now: Now,
    ) -> Iterator[Record]:
        reading = self._reading
        for namespace, lines in self._pods.items():
            for name, line in lines.items():
                # If the paste already shows a cause, skip pods that no event names: they would only add
                # vaguer findings.
                is_wanted = ("Pod", name) in told or not shows_trouble
                pod = pod_lists.parse_pod_row(line, namespace or told.get(("Pod", name)))
                if pod and is_wanted and not reading.presence.knows(cluster, "Pod", name):
                    pod.cluster = cluster
                    yield _added(pod, pod_lists.age_in(line), reading, now)
                else:
                    reading.skip("row of a pod list")
        for subject, (table, line) in self._others.items():
            subject = subject._replace(namespace=subject.namespace or told.get((subject.kind, subject.name)))
            record = table_objects.record_in(table, line, subject, cluster)
            if record and not reading.presence.knows(cluster, subject.kind or "", subject.name):
                yield _added(record, _age(record, table.cells(line)), reading, now)
            else:
                reading.skip("row of another table")


def _age(record: Object, cells: Cells) -> str:
    """The row's age, except for a job: its row lacks the time of admission, so its age would be taken for
    its wait."""
    is_job = isinstance(record, ObjectRecord) and (record.kind == "Job" or record.cluster_queue)
    return "" if is_job else cells.get("AGE", "")


def _added(record: Object, age: str, reading: Reading, now: Now) -> Object:
    # Skip a creation time that is based on the present, or importing the table twice would store two
    # different times.
    if (reading.tally.is_preview or not now.is_present) and (elapsed := parse_age(age)) is not None:
        record.created_at = now.at - elapsed
    if isinstance(record, NodeRecord) and record.ready is False:
        # The row does not say when the node went NotReady. Use now, so that an old node is not taken as never
        # Ready.
        record.ready_changed_at = now.at
    record.seen_at = now.at
    reading.presence.add_sighting(record)
    return record
