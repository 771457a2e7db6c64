"""Walks a paste from top to bottom, and gives each stretch to the parser that knows it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.readers import limits
from whypending.ingest.readers.jsons import START_MISSING
from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.text import blocks, drafts, embedded, messages, rows, sections, wrapping
from whypending.ingest.readers.text.cleaning import FENCE
from whypending.ingest.readers.text.continuing import OpenMessage, starts_anew
from whypending.ingest.readers.text.described import read_description, status_messages
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.pod_lists import parse_pod_row
from whypending.ingest.readers.text.splitting import clean_lines
from whypending.ingest.readers.text.subjects import Command, Subject, parse_command
from whypending.ingest.readers.times import TIME, parse_age
from whypending.model.kinds import AUTOSCALER_CONFIG_MAP
from whypending.model.records import PodRecord, Record, Rejected

_RULE = re.compile(r"[\s:=+|_*\u2012-\u2015\u2500-\u257f-]*$")
_EVENTS_HEADING = re.compile(r"\s*+Events:\s*+(<none>\s*)?$")
_OTHER_HEADER = re.compile(r"\s*+(?:NAMESPACE ++)?NAME(?: ++[A-Z(][A-Z()%/-]*+)++\s*$")
_NOTHING_FOUND = re.compile(r"\s*+(?:No resources found|No events found|No events\.)")
# Part of an object on one line, which may hold anything that the allow-list drops.
_BROKEN_JSON = re.compile(r'"(?:metadata|spec|containers|env|value|args|command|apiVersion)\\?": ?\S')
# Their logs are about other pods.
_CONTROLLERS = re.compile(r"autoscaler|scheduler|karpenter|kueue|controller")
_AFTER_START = ("Scheduled", "RegisteredNode")
_MOST_UNFINISHED = 20_000


def read_paste(content: bytes, reading: Reading, *, accept_bare: bool) -> Iterator[list[Record]]:
    """The records that need no clock; events are deferred. Without `accept_bare`, loose lines are skipped."""
    too_long: list[int] = []
    page = embedded.Page(
        wrapping.unwrap(clean_lines(content, too_long.append), starts_anew), reading, accept_bare
    )
    _Paste(page).read()
    page.records.extend(reading.reject(f"line {number}", limits.LINE_TOO_LONG) for number in too_long)
    return page.records.blocks()


def _ends_description(line: str) -> bool:
    if line == FENCE or blocks.starts_status(line) or parse_command(line) or blocks.LOG_START.match(line):
        return True
    header = rows.parse_header(line)
    return bool(rows.parse_row(line) or (header and "message" in header and "LastTransitionTime" not in line))


class _Paste:
    def __init__(self, page: embedded.Page) -> None:
        self._page = page
        self._lines = page.lines
        self._reading = page.reading
        # The first two, which is enough to tell one from several.
        self._described: list[Subject] = []
        # By namespace and name, each pod's last row.
        self._listed_pods: defaultdict[str | None, dict[str | None, str]] = defaultdict(dict)
        self._command = Command("", Subject())
        self._in_other_table = False
        self._open: OpenMessage | None = None
        self._begin_table()

    def _begin_table(self) -> None:
        # Whose events follow, when it began to exist, and its record if that still lacks a name.
        self._subject = Subject()
        self._began: datetime | None = None
        self._nameless: PodRecord | None = None
        self._header: list[str] | None = None
        self._table: list[Draft] = []

    def read(self) -> None:
        index = 0
        while index < len(self._lines):
            if self._is_time_to_finish(index):
                self._finish_rows()
                self._page.finish_drafts()
            index = self._step(index)
        self._end_table()
        self._page.finish_drafts()
        self._add_listed_pods()
        self._page.finished.defer()

    def _is_time_to_finish(self, index: int) -> bool:
        """Drafts leave memory in runs, which end before a new message and outside any short table."""
        if len(self._page.drafts) < _MOST_UNFINISHED or 0 < len(self._table) < _MOST_UNFINISHED // 2:
            return False
        line = self._lines[index]
        return not self._open or bool(rows.parse_row(line, self._header)) or not self._open.may_go_on_in(line)

    def _step(self, index: int) -> int:
        line, message = self._lines[index], self._open
        self._open = None
        if not line.strip() or line == FENCE or sections.is_elision(line):
            self._open = message if message and message.is_unfinished() and not line.strip() else None
            self._in_other_table = False
        elif self._table_line(line) or self._command_line(line):
            pass
        elif message and message.take(line):
            self._open = message
        elif (end := self._block(index)) > index:
            return end
        else:
            self._loose_line(line, index + 1)
        return index + 1

    def _block(self, start: int) -> int:
        if (end := embedded.read_status(self._page, start)) > start:
            self._subject = Subject("ConfigMap", self._subject.namespace, AUTOSCALER_CONFIG_MAP)
            return end
        for read in (embedded.read_dumped_log, embedded.read_json, embedded.read_yaml):
            if (end := read(self._page, start)) > start:
                return end
        end = self._traceback(start)
        return end if end > start else self._description(start)

    def _command_line(self, line: str) -> bool:
        if command := parse_command(line):
            self._end_table()
            self._command, self._in_other_table = command, False
            self._subject = command.subject if command.verb in ("describe", "events") else Subject()
        return command is not None

    def _table_line(self, line: str) -> bool:
        if line.lstrip().startswith(("{", '"')) and '":' in line:
            return False
        if row := rows.parse_row(line, self._header):
            self._add_row(row, line)
        elif header := rows.parse_header(line):
            self._header = header
        elif heading := _EVENTS_HEADING.match(line):
            self._reading.structured |= bool(heading[1])
            if self._table:
                self._end_table()
        elif _NOTHING_FOUND.match(line):
            self._reading.structured = True
        elif pod := parse_pod_row(line, self._command.subject.namespace):
            self._listed_pods[pod.namespace][pod.name] = line
        elif _OTHER_HEADER.match(line):
            self._in_other_table = True
        else:
            return bool(_RULE.match(line)) and line.strip() != "---"
        return True

    def _add_row(self, row: Draft, line: str) -> None:
        self._reading.structured = True
        # A program's own `WARNING PaymentDeclined ...` has the shape of a row.
        row.is_loose = not (self._header or row.subject.name or row.component)
        if row.subject.kind or row.subject.name:
            namespace = row.subject.namespace or self._command.subject.namespace
            row.subject = row.subject._replace(namespace=namespace)
            self._reading.saw_stream(self._reading.cluster(), "Event")
        else:
            row.subject = self._subject._replace(namespace=self._subject.namespace or row.subject.namespace)
        self._table.append(row)
        self._page.drafts.append(row)
        self._open, self._in_other_table = OpenMessage(row, line, is_row=True), False

    def _end_table(self) -> None:
        self._finish_rows()
        self._begin_table()

    def _finish_rows(self) -> None:
        for row in self._table:
            rows.finish_row(row)
        drafts.name_by_assignment(self._table, self._nameless)
        if self._nameless:
            self._add_printed([self._nameless])
        if self._began:
            # These events came after the start, so their ages say how late it is at least.
            later = [row for row in self._table if row.reason in _AFTER_START or row.component == "kubelet"]
            ages = [parse_age(row.first or row.last) for row in later if ":" not in row.first + row.last]
            self._reading.clock.note([self._began + max(filter(None, ages), default=timedelta())])
        self._table, self._nameless = [], None

    def _add_printed(self, records: list[Record]) -> None:
        self._page.records.extend(records)
        for record in records:
            if isinstance(record, Object):
                self._reading.presence.add(record)

    def _loose_line(self, line: str, number: int) -> None:
        if _BROKEN_JSON.search(line):
            self._page.records.extend([self._reading.reject(f"line {number}", START_MISSING)])
            return
        if self._in_other_table and "  " in line.strip():
            self._reading.skip("row of another table")
            return
        is_message = self._page.accept_bare and not sections.is_within_container(self._lines, number - 1)
        draft = messages.parse_message(line) if is_message else None
        if draft is None:
            self._reading.skip("line of text")
            return
        self._page.drafts.append(draft)
        if draft.subject.name and draft.reason:
            self._reading.structured = True
        elif owner := self._log_owner(draft):
            draft.reason, draft.warning, draft.subject = CONTAINER_LOG, False, owner
        else:
            self._open = OpenMessage(draft, line, is_row=False)

    def _log_owner(self, draft: Draft) -> Subject | None:
        """The pod whose log this is, if the command says that it is one."""
        verb, subject = self._command
        is_refusal = draft.message.startswith("Error from server")
        if verb != "logs" or is_refusal or _CONTROLLERS.search(subject.name or ""):
            return None
        return subject if subject.kind == "Pod" and subject.name else draft.subject

    def _traceback(self, start: int) -> int:
        end = blocks.traceback_end(self._lines, start) if self._page.accept_bare else start
        if end > start:
            lines = [blocks.log_text(line).rstrip() for line in self._lines[start:end] if line.strip()]
            draft = Draft("\n".join(lines), CONTAINER_LOG, last=messages.strip_stamp(self._lines[end - 1])[0])
            is_about_one_pod = len(self._described) == 1 and self._described[0].kind == "Pod"
            draft.subject = self._log_owner(draft) or (self._described[0] if is_about_one_pod else Subject())
            self._page.drafts.append(draft)
        return end

    def _description(self, start: int) -> int:
        verb, asked = self._command
        has_head = sections.starts_description(self._lines, start)
        may_be_fragment = self._page.accept_bare and verb != "logs"
        if not has_head and not (may_be_fragment and sections.starts_fragment(self._lines[start])):
            return start
        end = sections.description_end(self._lines, start, _ends_description)
        description = sections.Description(self._lines[start:end])
        asked = asked if verb == "describe" else Subject()
        subject, records = read_description(description, asked, self._reading.cluster())
        if not has_head and not any(map(_says_something, records)):
            subject, records = asked if asked.name or not self._described else Subject(), []
        if has_head or records:
            self._end_table()
            self._subject = subject
        if records:
            self._add_described(description, records, start)
            return end
        told = status_messages(self._lines[start:end]) if subject.kind not in ("ConfigMap", "Secret") else []
        for draft in told:
            draft.subject, draft.is_loose = self._subject, draft.is_loose and not has_head
        self._page.drafts += told
        if has_head or not told:
            self._reading.skip(subject.kind if has_head and subject.kind else "part of a description")
        return end

    def _add_described(self, description: sections.Description, records: list[Record], start: int) -> None:
        reading, subject, record = self._reading, self._subject, records[0]
        if isinstance(record, Rejected):
            record.source, record.position = reading.source, f"line {start + 1}"
            reading.saw_gap(reading.cluster(), subject.kind or "")
        elif isinstance(record, PodRecord) and record.name is None:
            self._nameless = record
        self._add_printed([each for each in records if each is not self._nameless])
        self._page.finished.know(subject)
        self._described = [*self._described[:1], subject]
        reading.structured = True
        # Nodes that were asked for by name are no list of nodes, however many.
        if subject.kind and not (self._command.verb == "describe" and self._command.subject.name):
            reading.saw_lone(reading.cluster(), subject.kind)
        self._began = description.time("Start Time" if subject.kind == "Pod" else "CreationTimestamp")
        heard = [description.fields("Lease").get("RenewTime", ""), *description.lines("Conditions")]
        reading.clock.note(sections.moment(at[0]) for line in heard if (at := re.search(TIME, line[:200])))

    def _add_listed_pods(self) -> None:
        """A list of pods is used only when nothing else in the paste says more."""
        if self._page.records or self._page.has_events:
            self._reading.skip("row of a pod list", sum(map(len, self._listed_pods.values())))
            return
        for namespace, lines in self._listed_pods.items():
            for pod in filter(None, (parse_pod_row(line, namespace) for line in lines.values())):
                pod.cluster = self._reading.cluster()
                self._add_printed([pod])
                self._reading.structured = True


def _says_something(record: Record) -> bool:
    """Whether the record of a description without a head adds anything to its events."""
    if not isinstance(record, PodRecord):
        return True
    is_waiting = record.scheduled is False and (record.selector is not None or record.tolerations is not None)
    return bool(is_waiting or record.waiting_reason or record.exit_reason or record.reason or record.gates)
