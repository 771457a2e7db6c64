"""A log may hold anything, so an import keeps only the lines that bear on a finding."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeGuard

from whypending.ingest.decoding.events import CONTAINER_LOG, LINE_KEY
from whypending.ingest.decoding.shapes import natural_key
from whypending.ingest.readers import Tally
from whypending.model.catalogue import Catalogue, catalogue_of
from whypending.model.records import EventRecord, PodRecord, Record
from whypending.model.settings import Settings

_TRACEBACK = "Traceback (most recent call last):"


class LogFilter:
    """Keeps the lines that have a class, and the last lines of a pod that failed for no known
    reason.
    """

    def __init__(self, tally: Tally, settings: Settings) -> None:
        self._tally = tally
        self._settings = settings
        # By cluster and key: pods with a failed container, and pods whose log says why.
        self._failed: set[tuple[str, str]] = set()
        self._explained: set[tuple[str, str]] = set()
        self._last_words: dict[tuple[str, str], EventRecord] = {}

    def filtered(self, chunks: Iterable[list[Record]]) -> Iterator[list[Record]]:
        for chunk in chunks:
            self._failed.update(filter(None, map(_failed_pod, chunk)))
            if lines := list(filter(_is_line, chunk)):
                yield [*self._recognised(lines), *(record for record in chunk if not _is_line(record))]
            else:
                yield chunk
        quoted = [line for pod, line in self._last_words.items() if pod not in self._explained]
        self._count_as_skipped(-len(quoted))
        if quoted:
            yield [_ending(line) for line in quoted]

    def _recognised(self, lines: list[EventRecord]) -> list[EventRecord]:
        from whypending.admin.labelling import is_routine

        kept, tails = [], []
        for line, classes in zip(lines, self._classes([(e.reason, e.message) for e in lines]), strict=True):
            is_log = line.reason == CONTAINER_LOG
            if classes or (not is_log and is_routine(line.reason, line.message)):
                kept.append(line)
            if classes and is_log and "\n" in line.message and not _is_traceback(line):
                tails.append((line, classes))
            if is_log and (pod := _pod_of(line)) in self._failed:
                self._last_words[pod] = line
                if classes:
                    self._explained.add(pod)
        self._trim(tails)
        self._count_as_skipped(len(lines) - len(kept))
        return kept

    def _trim(self, tails: list[tuple[EventRecord, list[str]]]) -> None:
        """Shortens each log tail to its recognised lines or line pairs, if that gives the same classes."""
        for width in (1, 2):
            runs = [_runs(tail.message.split("\n"), width) for tail, _ in tails]
            found = iter(self._classes([(CONTAINER_LOG, run) for own in runs for run in own]))
            shorter = [
                "\n".join(run for run, classes in zip(own, islice(found, len(own)), strict=True) if classes)
                for own in runs
            ]
            rest = []
            again = self._classes([(CONTAINER_LOG, message) for message in shorter])
            for (tail, classes), message, said in zip(tails, shorter, again, strict=True):
                if said == classes:
                    tail.message = message
                else:
                    rest.append((tail, classes))
            tails = rest

    def _classes(self, messages: Sequence[tuple[str, str]]) -> list[list[str]]:
        # Input without logs never pays for loading the classifier here.
        from whypending.admin.labelling import classes_of

        return classes_of(messages, self._catalogue) if messages else []

    @cached_property
    def _catalogue(self) -> Catalogue:
        return catalogue_of(self._settings)

    def _count_as_skipped(self, count: int) -> None:
        tally = self._tally
        for counts, kind, change in ((tally.read, "Event", -count), (tally.skipped, "line of a log", count)):
            counts[kind] += change
            if not counts[kind]:
                del counts[kind]


def _is_line(record: Record) -> TypeGuard[EventRecord]:
    return isinstance(record, EventRecord) and record.uid.startswith(LINE_KEY)


def _pod_of(event: EventRecord) -> tuple[str, str]:
    return event.cluster, event.object_uid or natural_key("Pod", event.namespace, event.name or "")


def _failed_pod(record: Record) -> tuple[str, str] | None:
    """The pod that this record shows to have failed, if it is known only by name.

    A log has no uid, so the store can join it only to such a pod.
    """
    pod = None
    if isinstance(record, PodRecord) and (record.exit_code or record.waiting_reason == "CrashLoopBackOff"):
        pod = record.cluster, record.uid
    elif isinstance(record, EventRecord) and record.message.startswith("Back-off restarting"):
        pod = _pod_of(record)
    return pod if pod and pod[1].startswith("~") else None


def _is_traceback(line: EventRecord) -> bool:
    """Whether the message is one Python traceback and nothing else, in which case it is kept whole."""
    lines = line.message.split("\n")
    return _TRACEBACK in lines[0] and all(frame[:1].isspace() for frame in lines[1:-1])


def _runs(lines: list[str], width: int) -> list[str]:
    return ["\n".join(lines[start : start + width]) for start in range(len(lines) - width + 1)]


def _ending(line: EventRecord) -> EventRecord:
    if not _is_traceback(line):
        line.message = line.message.rpartition("\n")[2]
    return line
