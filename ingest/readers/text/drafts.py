"""Events read from text, which become records once it is known what their ages count back from."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

import msgspec

from whypending.ingest.decoding.events import CONTAINER_LOG, LINE_KEY, event_key
from whypending.ingest.decoding.shapes import natural_key
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.readers.spooling import Queue
from whypending.ingest.readers.text.subjects import Subject, is_namespaced, spell_kind
from whypending.ingest.readers.text.timing import Timeline
from whypending.ingest.redaction import redact, redact_message, redact_tail
from whypending.model.records import EventRecord, PodRecord, Record

# Identical lines count as separate events only while at most this many distinct lines are remembered.
_MOST_REMEMBERED = 100_000
# Marks a name that occurs in several namespaces. No real namespace can be called this.
_SEVERAL = "*"
_REISSUED = re.compile(r"Reissued from (\w+)/([\w.-]+): ")
_ASSIGNED = re.compile(r"Successfully assigned ([a-z0-9-]+)/([a-z0-9.-]+) to ")


class Draft(msgspec.Struct, array_like=True, gc=False):
    message: str
    reason: str = ""
    warning: bool = False
    component: str | None = None
    count: int = 1
    # As written: an age, a time, or a time of day.
    last: str = ""
    first: str = ""
    subject: Subject = msgspec.field(default_factory=Subject)
    # A bare line: nothing but its wording suggests that it comes from Kubernetes.
    is_loose: bool = False
    # It was not in a table or a field, so a person may have written it.
    may_be_prose: bool = False


def name_by_assignment(table: list[Draft], pod: PodRecord | None) -> None:
    """If a description's first lines are cut off, name the pod and its events from the "Successfully
    assigned" event."""
    names = {match.groups() for draft in table if (match := _ASSIGNED.match(draft.message))}
    table = [row for row in table if row.subject.kind in (None, "Pod")]
    if len(names) != 1 or any(row.subject.name for row in table):
        return
    subject = Subject("Pod", *names.pop())
    if pod:
        pod.namespace, pod.name = subject.namespace, subject.name
        pod.uid = natural_key("Pod", pod.namespace, pod.name or "")
    for draft in table:
        draft.subject = subject._replace(uid=pod.uid if pod else None)


class Drafts:
    """The finished drafts of one text.

    They are redacted, and then spooled to a temporary file if they are many.
    """

    def __init__(self, reading: Reading, is_kept: Callable[[Draft], bool]) -> None:
        """`is_kept` is asked only once the whole text has been read."""
        self._reading, self._is_kept = reading, is_kept
        self._queue: Queue[Draft] = Queue(reading.spool, Draft)
        self._timeline = Timeline(reading)
        # By kind and name, the namespace that the text gives an object somewhere.
        self._namespaces: dict[str, str | None] = {}

    def know(self, subject: Subject) -> None:
        key = f"{subject.kind}/{subject.name}"
        if self._namespaces.setdefault(key, subject.namespace) != subject.namespace:
            self._namespaces[key] = _SEVERAL

    def add(self, draft: Draft) -> None:
        if reissued := _REISSUED.match(draft.message):
            kind = spell_kind(reissued[1]) or reissued[1]
            draft.subject = Subject(kind, draft.subject.namespace, reissued[2])
            draft.message = draft.message[reissued.end() :]
        if assigned := _ASSIGNED.match(draft.message):
            self.know(Subject("Pod", *assigned.groups()))
        elif draft.component == "cluster-autoscaler" and draft.is_loose and draft.subject.namespace:
            self.know(draft.subject)
        if draft.reason == CONTAINER_LOG:
            draft.message = redact_tail(draft.message)
        else:
            draft.message = redact_message(" ".join(draft.message.split()))
        self._timeline.survey(draft.last)
        self._queue.extend([draft])

    def namespaces_of(self, names: set[str | None]) -> dict[tuple[str | None, str | None], str | None]:
        """By kind and name, the namespace of each object with one of these names that a draft is about."""
        subjects = (self._settled(draft.subject) for draft in self._queue if draft.subject.name in names)
        return {(subject.kind, subject.name): subject.namespace for subject in subjects}

    def defer(self) -> None:
        """Queues the records, for when `now` is known."""
        if not self._queue:
            return
        self._queue.flush()
        self._timeline.settle((draft.first, draft.last) for draft in self._queue)
        cluster = self._reading.cluster()
        self._reading.deferred.append(lambda now: self._records(cluster, now))

    def _settled(self, subject: Subject) -> Subject:
        if subject.kind == "Pod" and not subject.name and not subject.uid:
            return subject._replace(kind=None)
        if not is_namespaced(subject.kind):
            return subject._replace(namespace=None)
        if subject.name and not subject.namespace and not subject.uid:
            namespace = self._namespaces.get(f"{subject.kind}/{subject.name}")
            if namespace not in (None, _SEVERAL):
                return subject._replace(namespace=namespace)
        return subject

    def _records(self, cluster: str, now: Now) -> Iterator[Record]:
        repeats: Counter[str] = Counter()
        for draft, (first_seen, last_seen) in zip(self._queue, self._timeline.moments(now.at), strict=True):
            if not self._is_kept(draft):
                self._reading.skip("line of a log")
                continue
            kind, namespace, name = (part and redact(part) for part in self._settled(draft.subject)[:3])
            # Leave a time that is based on the present out of the uid, or each run would make the same line a
            # new event.
            anchor = None if now.is_present else first_seen
            parts = (kind, namespace, name, draft.reason, draft.message, anchor)
            is_line = draft.is_loose or draft.reason == CONTAINER_LOG
            key = event_key(*parts, prefix=LINE_KEY) if is_line else event_key(*parts)
            if len(repeats) > _MOST_REMEMBERED:
                repeats.clear()
            repeats[key] += 1
            yield EventRecord(
                cluster=cluster,
                uid=key if repeats[key] == 1 else f"{key}.{repeats[key]}",
                kind=kind,
                namespace=namespace,
                name=name,
                object_uid=draft.subject.uid,
                warning=draft.warning,
                reason=redact_message(draft.reason),
                message=draft.message,
                component=draft.component and redact_message(draft.component),
                first_seen=first_seen,
                last_seen=last_seen,
                count=max(draft.count, 1),
            )
        self._namespaces.clear()
