"""Walks a paste from top to bottom, and gives each stretch to the parser that knows it."""

import re
from collections.abc import Iterator

from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.readers import limits
from whypending.ingest.readers.jsons import START_MISSING
from whypending.ingest.readers.presence import kind_of
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.text import (
    blocks,
    embedded,
    logs,
    messages,
    notices,
    prose,
    rows,
    sections,
    tables,
    wrapping,
)
from whypending.ingest.readers.text.cleaning import FENCE
from whypending.ingest.readers.text.cloud import is_unclaimed
from whypending.ingest.readers.text.continuing import OpenMessage, starts_anew
from whypending.ingest.readers.text.described import read_description, says_something, status_messages
from whypending.ingest.readers.text.described_custom import unfinished_condition
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.event_tables import EventTable
from whypending.ingest.readers.text.listed import Listed
from whypending.ingest.readers.text.page import Page
from whypending.ingest.readers.text.partial import ready_message
from whypending.ingest.readers.text.splitting import clean_lines
from whypending.ingest.readers.text.subjects import Command, Subject, parse_command
from whypending.ingest.readers.times import TIME
from whypending.model.kinds import AUTOSCALER_CONFIG_MAP
from whypending.model.records import PodRecord, Record, Rejected

_RULE = re.compile(r"[\s:=+|_*\u2012-\u2015\u2500-\u257f-]*$")
_EVENTS_HEADING = re.compile(r"\s*+Events:\s*+(<none>\s*)?$")
# Part of an object on one line, which may hold anything that the allow-list drops.
_BROKEN_JSON = re.compile(r'"(?:metadata|spec|containers|env|value|args|command|apiVersion)\\?": ?\S')
_READING_VERBS = ("get", "describe", "events", "logs")
_MOST_UNFINISHED = 20_000


def read_paste(content: bytes, reading: Reading, *, accept_bare: bool) -> Iterator[list[Record]]:
    """The records that do not depend on `now`.

    Events are deferred. Without `accept_bare`, bare lines are skipped.
    """
    too_long: list[int] = []
    page = Page(wrapping.unwrap(clean_lines(content, too_long.append), starts_anew), reading, accept_bare)
    _Paste(page).read()
    page.records.extend(reading.reject(f"line {number}", limits.LINE_TOO_LONG) for number in too_long)
    return page.records.blocks()


def _ends_description(line: str) -> bool:
    if line == FENCE or blocks.starts_status(line) or parse_command(line) or blocks.LOG_START.match(line):
        return True
    header = rows.parse_header(line)
    if tables.is_header(line):
        return True
    return bool(rows.parse_row(line) or (header and "message" in header and "LastTransitionTime" not in line))


class _Paste:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._lines = page.lines
        self._reading = page.reading
        # The first two objects described, which is enough to tell one from several.
        self._described: list[Subject] = []
        self._command = Command("", Subject())
        self._events = EventTable(page, Subject())
        self._listed = Listed(page.reading)
        self._table: tables.Table | None = None
        self._open: OpenMessage | None = None

    def read(self) -> None:
        index = 0
        while index < len(self._lines):
            if self._is_time_to_finish(index):
                self._events.finish()
                self._page.finish_drafts()
            index = self._step(index)
        self._events.finish()
        self._page.finish_drafts()
        self._page.cloud.read(has_placed_pod=self._page.has_placed_pod)
        self._listed.defer(self._page)
        self._page.finished.defer()

    def _is_time_to_finish(self, index: int) -> bool:
        """Whether to spool the drafts now, to bound memory.

        Never in the middle of a message or of a short table.
        """
        if len(self._page.drafts) < _MOST_UNFINISHED or 0 < len(self._events.rows) < _MOST_UNFINISHED // 2:
            return False
        line, header = self._lines[index], self._events.header
        return not self._open or bool(rows.parse_row(line, header)) or not self._open.may_go_on_in(line)

    def _step(self, index: int) -> int:
        line, message = self._lines[index], self._open
        self._open = None
        if not line.strip() or line == FENCE or sections.is_elision(line):
            self._open = message if message and message.is_unfinished() and not line.strip() else None
            self._table = self._table if sections.is_elision(line) else None
            self._page.cloud.add("")
        elif self._table_line(line) or self._command_line(line):
            pass
        elif message and message.take(line):
            self._open = message
            self._offer_to_cloud([line], [message.draft])
        elif (end := self._block_for_either(index)) > index:
            return end
        else:
            self._loose_line(line, index)
        return index + 1

    def _block_for_either(self, start: int) -> int:
        """Read a block.

        If it gives no object, offer its lines as a damaged cloud reply or part of a boot log.
        """
        page = self._page
        objects, drafts, waiting = page.objects, len(page.drafts), self._reading.waiting()
        end = self._block(start)
        if end > start and (objects, waiting) == (page.objects, self._reading.waiting()):
            self._offer_to_cloud(self._lines[start:end], page.drafts[drafts:])
        return end

    def _offer_to_cloud(self, lines: list[str], drafts: list[Draft]) -> None:
        if self._page.accept_bare and self._command.verb != "logs" and all(map(is_unclaimed, drafts)):
            for line in lines:
                self._page.cloud.add(line)

    def _block(self, start: int) -> int:
        page = self._page
        if (end := embedded.read_status(page, start)) > start:
            self._events.subject = Subject("ConfigMap", self._events.subject.namespace, AUTOSCALER_CONFIG_MAP)
            return end
        entry, end = logs.unwrapped(self._lines, start)
        if end > start + 1:
            self._loose_line(entry, start)
            return end
        if (end := embedded.read_dumped_log(page, start)) > start:
            return end
        for read in (embedded.read_json, embedded.read_yaml):
            end, excerpts = read(page, start, self._command)
            for record in excerpts:
                self._add_object(
                    Subject(kind_of(record), record.namespace, record.name, record.uid), [record]
                )
            if end > start:
                return end
        end = self._traceback(start)
        return end if end > start else self._description(start)

    def _begin_events(self, subject: Subject) -> None:
        self._events.finish()
        self._events = EventTable(self._page, subject)

    def _command_line(self, line: str) -> bool:
        if command := parse_command(line):
            self._begin_events(command.subject if command.verb in ("describe", "events") else Subject())
            self._command, self._table = command, None
        return command is not None

    def _table_line(self, line: str) -> bool:
        if line.lstrip().startswith(("{", '"')) and '":' in line:
            return False
        namespace = self._command.subject.namespace
        row = rows.parse_row(line, self._events.header)
        if row and (row.last or row.component or not prose.is_prose(line)):
            self._events.add(row, namespace)
            self._open, self._table = OpenMessage(row, line, is_row=True), None
        elif header := rows.parse_header(line):
            self._events.header = header
        elif heading := _EVENTS_HEADING.match(line):
            self._reading.structured |= bool(heading[1])
            if self._events.rows:
                self._begin_events(Subject())
        elif notices.is_empty_answer(line):
            self._reading.structured = True
        elif tables.is_header(line):
            self._table = tables.Table(line)
            self._reading.structured |= self._table.is_kubectls()
        elif self._listed.add_pod(line, namespace):
            pass
        elif self._table and self._table.has_row(line):
            self._reading.structured = True
            self._listed.add(self._table, line, namespace)
        else:
            return bool(_RULE.match(line)) and line.strip() != "---"
        return True

    def _loose_line(self, line: str, index: int) -> None:
        # The output of a kubectl read command counts as recognised input, even if it shows no failure.
        self._reading.structured |= self._command.verb in _READING_VERBS and not prose.is_prose(line)
        if _BROKEN_JSON.search(line) and not messages.is_log_entry(line):
            self._page.add([self._reading.reject(f"line {index + 1}", START_MISSING)])
            return
        is_message = self._page.accept_bare and not sections.is_within_container(self._lines, index)
        draft = messages.parse_message(line) if is_message else None
        if is_message:
            self._offer_to_cloud([line], [draft] if draft else [])
        if draft is None:
            self._reading.skip("line of text")
            return
        self._page.drafts.append(draft)
        if draft.subject.name and draft.reason and not draft.is_loose:
            self._reading.structured = True
        elif owner := self._log_owner(draft):
            draft.reason, draft.warning, draft.subject = CONTAINER_LOG, False, owner
        elif draft.may_be_prose or draft.reason:
            self._open = OpenMessage(draft, line, is_row=False)

    def _log_owner(self, draft: Draft) -> Subject | None:
        """The pod whose log this is, if the command says that it is one."""
        command, is_refusal = self._command, draft.message.startswith("Error from server")
        if command.verb != "logs" or is_refusal or command.is_for_a_controller:
            return None
        return command.subject if command.subject.kind == "Pod" and command.subject.name else draft.subject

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
        verb, asked = self._command.verb, self._command.subject
        has_head = sections.starts_description(self._lines, start)
        may_be_fragment = self._page.accept_bare and verb != "logs"
        if not has_head and not (may_be_fragment and sections.starts_fragment(self._lines[start])):
            return start
        end = sections.description_end(self._lines, start, _ends_description)
        description = sections.Description(self._lines[start:end])
        asked = asked if verb == "describe" else Subject()
        subject, records = read_description(description, asked, self._reading.cluster())
        # A lone `Name:` block, such as `Name: Ann` above `Status: away`, need not be from kubectl.
        self._reading.structured |= has_head and bool(subject.kind or subject.namespace)
        if not has_head and not any(map(says_something, records)):
            subject, records = asked if asked.name or not self._described else Subject(), []
        elif self._says_less_than_its_row(records):
            records = []
        if records:
            self._add_described(description, subject, records, start)
            for draft in status_messages(unfinished_condition(description.printed)):
                draft.subject, draft.is_loose = subject, False
                self._page.drafts.append(draft)
            return end
        if has_head:
            self._begin_events(subject)
        told = status_messages(self._lines[start:end]) if subject.kind not in ("ConfigMap", "Secret") else []
        for draft in told:
            draft.subject, draft.is_loose = self._events.subject, draft.is_loose and not has_head
        self._page.drafts += told
        if has_head or not told:
            self._reading.skip(subject.kind if has_head and subject.kind else "part of a description")
        return end

    def _says_less_than_its_row(self, records: list[Record]) -> bool:
        """Whether this is a pod's description, cut off before its status, that would hide the pod's row in
        a table."""
        pod = next(iter(records), None)
        if not isinstance(pod, PodRecord) or pod.phase or says_something(pod):
            return False
        return self._listed.has_pod(pod.name)

    def _add_object(self, subject: Subject, records: list[Record]) -> None:
        """Add an object as the subject of the events below it.

        A pod with no name is held until those events name it.
        """
        self._begin_events(subject)
        if isinstance(records[0], PodRecord) and records[0].name is None:
            self._events.nameless, records = records[0], records[1:]
        self._page.add_printed(records)
        self._page.drafts += filter(None, (ready_message(record, subject) for record in records))
        self._page.finished.know(subject)
        self._described = [*self._described[:1], subject]
        self._reading.structured = True

    def _add_described(
        self, description: sections.Description, subject: Subject, records: list[Record], start: int
    ) -> None:
        reading, record = self._reading, records[0]
        if isinstance(record, Rejected):
            record.source, record.position = reading.source, f"line {start + 1}"
            reading.saw_gap(reading.cluster(), subject.kind or "")
        self._add_object(subject, records)
        # Nodes that were described by name are not a complete list of nodes, however many there are.
        is_asked_for = self._command.verb == "describe" and self._command.subject.name
        if subject.kind and subject.name and not is_asked_for:
            reading.saw_lone(reading.cluster(), subject.kind)
        self._events.began = description.time("Start Time" if subject.kind == "Pod" else "CreationTimestamp")
        heard = [description.fields("Lease").get("RenewTime", ""), *description.lines("Conditions")]
        reading.clock.note(sections.moment(at[0]) for line in heard if (at := re.search(TIME, line[:200])))
