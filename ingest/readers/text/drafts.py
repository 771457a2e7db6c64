"""Events read from text, which become records once it is known what their ages count back from."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from whypending.ingest.decoding.events import CONTAINER_LOG, event_key
from whypending.ingest.decoding.shapes import natural_key
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.readers.text.subjects import Subject, is_namespaced, spell_kind
from whypending.ingest.readers.times import AmbiguousDateError, date_order, parse_age, parse_time
from whypending.ingest.redaction import redact, redact_message, redact_tail
from whypending.model.records import EventRecord, PodRecord, Record

When = datetime | timedelta | None

_MICROSECOND = timedelta(microseconds=1)
_HALF_DAY = timedelta(hours=12)
_CLOCK = re.compile(r"(?<![\d:+-])\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AaPp][Mm])?")
_PLAIN_HOUR = re.compile(r"(?:.* )?(\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)?")
_REISSUED = re.compile(r"Reissued from (\w+)/([\w.-]+): ")
_ASSIGNED = re.compile(r"Successfully assigned ([a-z0-9-]+)/([a-z0-9.-]+) to ")


@dataclass(slots=True)
class Draft:
    message: str
    reason: str = ""
    warning: bool = False
    component: str | None = None
    count: int = 1
    # As written: an age, a time, or a time of day.
    last: str = ""
    first: str = ""
    subject: Subject = field(default_factory=Subject)


def name_by_assignment(table: list[Draft], pod: PodRecord | None) -> None:
    """Names a pod whose description has lost its head, and its events, if the scheduler's line does."""
    names = {match.groups() for draft in table if (match := _ASSIGNED.match(draft.message))}
    if len(names) != 1 or any(row.subject.name or row.subject.kind not in (None, "Pod") for row in table):
        return
    subject = Subject("Pod", *names.pop())
    if pod:
        pod.namespace, pod.name = subject.namespace, subject.name
        pod.uid = natural_key("Pod", pod.namespace, pod.name or "")
    for draft in table:
        draft.subject = subject._replace(uid=pod.uid if pod else None)


def defer(drafts: list[Draft], reading: Reading, known: list[Subject]) -> None:
    """Queues the records of one text. `known` are the objects that it describes."""
    if not drafts:
        return
    _settle_subjects(drafts, known)
    times = _times(drafts, reading)
    reading.clock.note(last for _, last in times if isinstance(last, datetime))
    cluster = reading.cluster()
    reading.deferred.append(lambda now: _records(drafts, times, cluster, now))


def _settle_subjects(drafts: list[Draft], known: list[Subject]) -> None:
    for draft in drafts:
        if reissued := _REISSUED.match(draft.message):
            draft.subject = Subject(
                spell_kind(reissued[1]) or reissued[1], draft.subject.namespace, reissued[2]
            )
            draft.message = draft.message[reissued.end() :]
    assigned = [
        Subject("Pod", *match.groups()) for each in drafts if (match := _ASSIGNED.match(each.message))
    ]
    namespaces: dict[tuple[str | None, str | None], set[str | None]] = {}
    for subject in known + assigned:
        namespaces.setdefault((subject.kind, subject.name), set()).add(subject.namespace)
    for draft in drafts:
        subject = draft.subject
        candidates = namespaces.get((subject.kind, subject.name), ())
        if subject.kind == "Pod" and not subject.name and not subject.uid:
            draft.subject = subject._replace(kind=None)
        elif not is_namespaced(subject.kind):
            draft.subject = subject._replace(namespace=None)
        elif subject.name and not subject.namespace and not subject.uid and len(candidates) == 1:
            draft.subject = subject._replace(namespace=next(iter(candidates)))


def _times(drafts: list[Draft], reading: Reading) -> list[tuple[When, datetime | timedelta]]:
    """Each draft's first and last sighting. One that has no time takes its neighbour's."""
    texts = [draft.last for draft in drafts]
    day_first = next((order for order in map(date_order, texts) if order is not None), None)
    lasts = [_when(text, day_first, reading) for text in texts]
    _roll_forward(texts, lasts, reading)
    _ages_from_clocks(texts, lasts)
    firsts = [_when(draft.first, day_first, reading) for draft in drafts]
    starts = (last if first is None else first for first, last in zip(firsts, lasts, strict=True))
    previous = next((start for start in starts if start is not None), timedelta())
    filled = [previous := previous if last is None else last for last in lasts]
    # Lines of one time or age keep the text's order by microseconds. No age may become negative.
    left, passed = Counter(filled), Counter[datetime | timedelta]()
    times: list[tuple[When, datetime | timedelta]] = []
    for first, last in zip(firsts, filled, strict=True):
        left[last] -= 1
        nudge = (passed[last] if isinstance(last, datetime) else left[last]) * _MICROSECOND
        passed[last] += 1
        times.append((None if first is None else first + nudge, last + nudge))
    return times


def _when(text: str, day_first: bool | None, reading: Reading) -> When:
    if ":" not in text:
        # kubectl prints this for a time that is ahead of the reader's clock.
        return timedelta() if text == "<invalid>" else parse_age(text) if text else None
    try:
        return parse_time(text, day_first)
    except AmbiguousDateError as error:
        reading.warn(f"{error}, so it was not used. Write it as year-month-day to place those lines in time.")
        return None


def _roll_forward(texts: list[str], times: list[When], reading: Reading) -> None:
    """12:44 and then 01:16 on one day is a 12-hour clock that lost its PM."""
    hours = [match and int(match[1]) for match in map(_PLAIN_HOUR.fullmatch, texts)]
    if any(hour is not None and not 1 <= hour <= 12 for hour in hours):
        return
    previous = None
    for index, at in enumerate(times):
        if hours[index] and isinstance(at, datetime):
            # A short step back is a list that runs from newest to oldest.
            if previous and at.date() == previous.date() and _HALF_DAY / 2 < previous - at <= _HALF_DAY:
                at = times[index] = at + _HALF_DAY
                reading.warn("its times run backwards without AM or PM; the later lines were read as PM.")
            previous = at


def _ages_from_clocks(texts: list[str], times: list[When]) -> None:
    """Times of day with no usable date still say how far apart their lines are."""
    offsets: dict[int, datetime] = {}
    previous = None
    for index, text in enumerate(texts):
        clock = _CLOCK.search(text) if times[index] is None and not text.startswith("0001-") else None
        if at := clock and parse_time(f"2000-01-01 {clock[0]}"):
            if previous:
                at = previous + (at - previous + _HALF_DAY / 2) % _HALF_DAY - _HALF_DAY / 2
            previous = offsets[index] = at
    newest = max(offsets.values(), default=None)
    for index, at in offsets.items():
        times[index] = newest - at if newest else None


def _records(
    drafts: list[Draft], times: list[tuple[When, datetime | timedelta]], cluster: str, now: Now
) -> list[Record]:
    records: list[Record] = []
    repeats: Counter[str] = Counter()
    for draft, (first, last) in zip(drafts, times, strict=True):
        last_seen = _moment(last, now)
        first_seen = last_seen if first is None else min(_moment(first, now), last_seen)
        kind, namespace, name = (part and redact(part) for part in draft.subject[:3])
        message = " ".join(draft.message.split()) if draft.reason != CONTAINER_LOG else draft.message
        message = redact_tail(message) if draft.reason == CONTAINER_LOG else redact_message(message)
        # The present differs from run to run, and must not make the same line a new event.
        anchor = None if now.is_present else first_seen
        key = event_key(kind, namespace, name, draft.reason, message, anchor)
        repeats[key] += 1
        records.append(
            EventRecord(
                cluster=cluster,
                uid=key if repeats[key] == 1 else f"{key}.{repeats[key]}",
                kind=kind,
                namespace=namespace,
                name=name,
                object_uid=draft.subject.uid,
                warning=draft.warning,
                reason=redact_message(draft.reason),
                message=message,
                component=draft.component and redact_message(draft.component),
                first_seen=first_seen,
                last_seen=last_seen,
                count=max(draft.count, 1),
            )
        )
    return records


def _moment(when: datetime | timedelta, now: Now) -> datetime:
    return when if isinstance(when, datetime) else now.at - when
