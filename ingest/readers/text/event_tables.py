"""One table of events, and the object above it that its rows are about."""

from datetime import datetime, timedelta

from whypending.ingest.readers.text import drafts, rows
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.page import Page
from whypending.ingest.readers.text.speakers import kind_spoken_of
from whypending.ingest.readers.text.subjects import Subject
from whypending.ingest.readers.times import parse_age
from whypending.model.records import PodRecord

_AFTER_START = ("Scheduled", "RegisteredNode")


class EventTable:
    def __init__(self, page: Page, subject: Subject) -> None:
        self._page = page
        # The object that the events are about, when it started, and its record if it is a pod with no name.
        self.subject = subject
        self.began: datetime | None = None
        self.nameless: PodRecord | None = None
        self.header: list[str] | None = None
        self.rows: list[Draft] = []

    def add(self, row: Draft, namespace: str | None) -> None:
        """Add a row. `namespace` is the one in the kubectl command above the table."""
        reading = self._page.reading
        reading.structured = True
        # A program's own `WARNING PaymentDeclined ...` has the shape of a row.
        row.is_loose = not (self.header or row.subject.name or row.component)
        if row.subject.kind or row.subject.name:
            row.subject = row.subject._replace(namespace=row.subject.namespace or namespace)
            reading.saw_stream(reading.cluster(), "Event")
        else:
            about = self._about(row)
            row.subject = about._replace(namespace=about.namespace or row.subject.namespace)
        self.rows.append(row)
        self._page.drafts.append(row)

    def _about(self, row: Draft) -> Subject:
        """The row's subject.

        People paste one object's events below part of another, so trust the one above only if named.
        """
        kind, above = kind_spoken_of(row), self.subject
        if kind in (None, above.kind) or (above.name and (above.kind, kind) != ("Node", "Pod")):
            return above
        return Subject(kind, above.namespace)

    def finish(self) -> None:
        """Completes the rows so far. More may follow."""
        for row in self.rows:
            rows.finish_row(row)
        drafts.name_by_assignment(self.rows, self.nameless)
        if self.nameless:
            self._page.add_printed([self.nameless])
        if self.began:
            # These events came after the object started, so its start plus their age is a lower bound on the
            # present.
            later = [row for row in self.rows if row.reason in _AFTER_START or row.component == "kubelet"]
            ages = [parse_age(row.first or row.last) for row in later if ":" not in row.first + row.last]
            self._page.reading.clock.note([self.began + max(filter(None, ages), default=timedelta())])
        self.rows, self.nameless = [], None
