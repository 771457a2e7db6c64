"""Walks a paste from top to bottom, and gives each stretch to the parser that knows it."""

import io
import re
import textwrap
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from whypending.ingest.decoding.autoscaler import decode_status
from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.kinds import AUTOSCALER_CONFIG_MAP
from whypending.ingest.readers import limits
from whypending.ingest.readers.jsons import JsonReader
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.readers.sources import Stream
from whypending.ingest.readers.text import blocks, drafts, messages, rows, sections, wrapping
from whypending.ingest.readers.text.cleaning import FENCE, clean, straighten
from whypending.ingest.readers.text.described import read_description
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.fragments import salvage
from whypending.ingest.readers.text.pod_lists import parse_pod_row
from whypending.ingest.readers.text.subjects import Command, Subject, parse_command
from whypending.ingest.readers.times import TIME, parse_age
from whypending.ingest.readers.yamls import YamlReader
from whypending.model.records import PodRecord, Record, Rejected

_RULE = re.compile(r"[\s:=+|_*\u2012-\u2015\u2500-\u257f-]*$")
_OTHER_HEADER = re.compile(r"\s*+(?:NAMESPACE ++)?NAME(?: ++[A-Z(][A-Z()%/-]*+)++\s*$")
_NO_EVENTS = re.compile(r"\s*+(?:No resources found|No events found|No events\.)")
_HAS_METADATA = re.compile(r"\s*+(?:- )?(?:metadata|involvedObject|regarding|items):")
# Their logs are about other pods.
_CONTROLLERS = re.compile(r"autoscaler|scheduler|karpenter|kueue|controller")
_NO_COMMAND = Command("", Subject())
_LONGEST_JOINED = 8192


def read_paste(text: str, reading: Reading, *, accept_bare: bool) -> list[Record]:
    """The records that need no clock; events are deferred. Without `accept_bare`, loose lines are skipped."""
    return _Paste(wrapping.unwrap(clean(text), _starts_anew), reading, accept_bare).read()


def _starts_anew(line: str) -> bool:
    if line.startswith(("  ", "- ", FENCE, '{"')) and line.lstrip()[:1] not in ("", *"0123456789"):
        return not line.startswith("  ") or bool(rows.parse_row(line) or re.match(r'\s++(?:["{}\]-]|\S++\s*$|[\w ./-]++:)', line))
    has_key = sections.starts_fragment(line) or line.startswith("Events:") or blocks.YAML_START.match(line)
    return bool(has_key or rows.parse_row(line) or parse_command(line) or messages.strip_stamp(line)[0])


def _ends_description(line: str) -> bool:
    if line == FENCE or blocks.starts_status(line) or parse_command(line) or blocks.LOG_START.match(line):
        return True
    header = rows.parse_header(line)
    return bool(rows.parse_row(line) or (header and "message" in header and "LastTransitionTime" not in line))


class _Paste:
    def __init__(self, lines: list[str], reading: Reading, accept_bare: bool) -> None:
        self._raw = lines
        self._lines = [straighten(line) for line in lines]
        self._reading = reading
        self._accept_bare = accept_bare
        self._records: list[Record] = []
        self._drafts: list[Draft] = []
        self._described: list[Subject] = []
        self._listed_pods: list[PodRecord] = []
        self._command = _NO_COMMAND
        # Whose events follow, the rows so far, and when it began to exist.
        self._subject = Subject()
        self._table: list[Draft] = []
        self._began: datetime | None = None
        self._header: list[str] | None = None
        self._in_other_table = False
        # The draft that a wrapped line would continue, and the line that it ends with.
        self._open: Draft | None = None
        self._open_line = ""

    def read(self) -> list[Record]:
        index = 0
        while index < len(self._lines):
            index = self._step(index)
        self._end_table()
        self._add_listed_pods()
        drafts.defer(self._drafts, self._reading, self._described)
        return self._records

    def _step(self, index: int) -> int:
        line = self._lines[index]
        if not line.strip() or line == FENCE or sections.is_elision(line):
            self._open, self._in_other_table = None, False
            return index + 1
        if self._command_line(line) or self._table_line(line):
            return index + 1
        if not self._continues(line):
            for read_block in (self._log, self._traceback, self._status, self._json, self._yaml, self._description):
                if (end := read_block(index)) > index:
                    self._open = None
                    return end
            self._loose_line(line)
        return index + 1

    def _command_line(self, line: str) -> bool:
        if command := parse_command(line):
            self._end_table()
            self._command, self._in_other_table = command, False
            self._subject = command.subject if command.verb in ("describe", "events") else Subject()
        return command is not None

    def _table_line(self, line: str) -> bool:
        if row := rows.parse_row(line, self._header):
            self._add_row(row, line)
        elif header := rows.parse_header(line):
            self._header, self._open = header, None
            self._reading.structured |= "message" in header
        elif re.match(r"\s*+Events:\s*+(?:<none>\s*)?$", line) or _NO_EVENTS.match(line):
            self._reading.structured |= "<none>" in line or "No " in line
            if self._table:
                self._end_table()
            self._open = None
        elif pod := parse_pod_row(line, self._command.subject.namespace):
            self._listed_pods.append(pod)
            self._open = None
        elif _OTHER_HEADER.match(line):
            self._open, self._in_other_table = None, True
        else:
            return bool(_RULE.match(line)) and line.strip() != "---"
        return True

    def _add_row(self, row: Draft, line: str) -> None:
        self._reading.structured = True
        if row.subject.kind or row.subject.name:
            namespace = row.subject.namespace or self._command.subject.namespace
            row.subject = row.subject._replace(namespace=namespace)
            self._reading.saw_list(self._reading.cluster(), "Event")
        else:
            row.subject = self._subject._replace(namespace=self._subject.namespace or row.subject.namespace)
        self._table.append(row)
        self._drafts.append(row)
        self._open, self._open_line, self._in_other_table = row, line, False

    def _end_table(self) -> None:
        for row in self._table:
            rows.finish_row(row)
        if not any(row.subject.name for row in self._table):
            drafts.name_by_assignment(self._table)
        self._note_implied_now()
        self._table, self._subject, self._began, self._header, self._open = [], Subject(), None, None, None

    def _note_implied_now(self) -> None:
        """What happened to an object happened after it began, so its ages say how late it is at least."""
        since_start = [row for row in self._table if row.reason == "Scheduled" or row.component == "kubelet"]
        ages = [parse_age(row.first or row.last) for row in since_start if ":" not in row.first + row.last]
        if self._began:
            self._reading.clock.note([self._began + max(filter(None, ages), default=timedelta())])

    def _continues(self, line: str) -> bool:
        """Adds the line to the open message if it is the rest of it."""
        draft, text = self._open, line.strip()
        if draft is None or len(draft.message) > _LONGEST_JOINED:
            return False
        is_row = bool(self._table) and draft is self._table[-1]
        is_unfinished = not draft.message or draft.message.rstrip().endswith((":", ","))
        if not is_unfinished and messages.starts_message(line):
            return False
        if messages.strip_stamp(text)[0] or sections.starts_fragment(line) or "Traceback (" in text or text == "{":
            return False
        if blocks.YAML_START.match(line) or blocks.starts_status(line) or blocks.LOG_START.match(line):
            return False
        may_wrap = is_row or messages.has_known_opening(draft.message)
        is_sentence = text[0].isupper() and not is_unfinished
        if is_sentence and (draft.message.rstrip().endswith(".") or not may_wrap):
            return False
        if not may_wrap and (len(self._open_line) < 60 or text[0] in "[{" or messages.starts_message(line)):
            return False
        draft.message += wrapping.separator(self._open_line, line) + text
        self._open_line = line
        return True

    def _loose_line(self, line: str) -> None:
        self._open = None
        if self._in_other_table:
            self._reading.skip("row of another table")
            return
        draft = messages.parse_message(line) if self._accept_bare else None
        if draft is None or (self._header and len(line.split()) == 1):
            self._reading.skip("line of text")
            return
        if draft.subject.name and draft.reason:
            self._reading.structured = True
        elif owner := self._log_owner(draft):
            draft.reason, draft.warning, draft.subject = CONTAINER_LOG, False, owner
        self._drafts.append(draft)
        if draft.reason != CONTAINER_LOG:
            self._open, self._open_line = draft, line

    def _log_owner(self, draft: Draft) -> Subject | None:
        """The pod whose log this is, if the command says that it is one."""
        verb, subject = self._command
        if verb != "logs" or _CONTROLLERS.search(subject.name or "") or draft.message.startswith("Error from server"):
            return None
        return subject if subject.kind == "Pod" and subject.name else draft.subject

    def _log(self, start: int) -> int:
        end = blocks.log_end(self._lines, start)
        if marker := blocks.LOG_START.match(self._lines[start]):
            lines = [*self._raw[start + 1 : end - 1], self._raw[end - 1].partition(blocks.LOG_END)[0]] if end > start + 1 else []
            lines = [line for line in lines if line.strip()]
            self._reading.skip("line of a log", max(len(lines) - limits.LOG_TAIL_LINES, 0))
            if tail := "\n".join(lines[-limits.LOG_TAIL_LINES :]):
                self._drafts.append(Draft(tail, CONTAINER_LOG, subject=Subject("Pod", *marker.groups())))
        return end

    def _traceback(self, start: int) -> int:
        end = blocks.traceback_end(self._lines, start) if self._accept_bare else start
        if end > start:
            text = "\n".join(blocks.log_text(line).rstrip() for line in self._lines[start:end] if line.strip())
            draft = Draft(text, CONTAINER_LOG, last=messages.strip_stamp(self._lines[end - 1])[0])
            pods = [each for each in self._described[:2] if each.kind == "Pod"]
            only_pod = pods[0] if pods and len(self._described) == 1 else Subject()
            draft.subject = self._log_owner(draft) or only_pod
            self._drafts.append(draft)
        return end

    def _status(self, start: int) -> int:
        end = blocks.status_end(self._lines, start)
        if end > start:
            text = textwrap.dedent("\n".join(self._lines[start:end]))
            cluster, fault = self._reading.cluster(), self._reading.reject(f"line {start + 1}", "")

            def build(now: Now | None) -> list[Record]:
                try:
                    return list(decode_status(text, cluster, now.at if now else None))
                except ValueError as error:
                    return [msgspec.structs.replace(fault, error=str(error))]

            records = build(None)
            if isinstance(records[0], Rejected):
                self._reading.deferred.append(build)
            else:
                self._records += records
            self._reading.structured = True
            self._subject = Subject("ConfigMap", self._subject.namespace, AUTOSCALER_CONFIG_MAP)
        return end

    def _json(self, start: int) -> int:
        end = blocks.json_end(self._raw, start)
        if end > start:
            source = self._lines if '"' not in "".join(self._raw[start : start + 2]) else self._raw
            stream = Stream(self._reading.source, io.BytesIO("\n".join([*source[start:end], ""]).encode()).read)
            reader = JsonReader(stream, self._reading, self._loose_json, start + 1)
            self._add_objects(reader.read(), start, end)
        return end

    def _loose_json(self, line: str) -> None:
        if line.startswith("{"):
            self._loose_line(line)
        elif line.strip():
            self._reading.skip("line of text")

    def _yaml(self, start: int) -> int:
        end = blocks.yaml_end(self._lines, start, rows.parse_row)
        lines = self._raw[start:end]
        if any(map(_HAS_METADATA.match, lines)):
            if any(re.search(": [\u2018\u201c]", line) for line in lines):
                lines = self._lines[start:end]
            lines = ["" if sections.is_elision(line) else line for line in lines]
            lines = textwrap.dedent("\n".join(lines)).split("\n")
            self._add_objects(YamlReader(self._reading).read(lines, start + 1), start, end)
        elif end > start and not self._salvage(start, end):
            self._reading.skip("line of text", sum(bool(line.strip(" -")) for line in lines))
        return end

    def _add_objects(self, pieces: Iterator[list[Record]], start: int, end: int) -> None:
        records = [record for piece in pieces for record in piece]
        self._records += records
        if records and all(isinstance(record, Rejected) for record in records):
            self._salvage(start, end)

    def _salvage(self, start: int, end: int) -> bool:
        found = salvage(self._lines[start:end]) if self._accept_bare else []
        self._drafts += found
        return bool(found)

    def _description(self, start: int) -> int:
        line, is_whole = self._lines[start], sections.starts_description(self._lines, start)
        if not is_whole and not (self._accept_bare and self._command.verb != "logs" and sections.starts_fragment(line)):
            return start
        end = sections.description_end(self._lines, start, _ends_description)
        description = sections.Description(self._lines[start:end])
        asked = self._command.subject if self._command.verb == "describe" else Subject()
        subject, records = read_description(description, asked, self._reading.cluster())
        self._end_table()
        if not subject.name and not any(map(_says_something, records)):
            subject, records = asked, []
        self._subject = subject
        if records:
            self._add_described(description, subject, records, start)
        elif message := " ".join(description.lines("Message") or description.lines("Reason")):
            self._drafts.append(Draft(message, description.word("Reason") or "", subject=subject))
        else:
            self._reading.skip(subject.kind if is_whole and subject.kind else "part of a description")
        return end

    def _add_described(self, description: sections.Description, subject: Subject, records: list[Record], start: int) -> None:
        reading = self._reading
        for record in records:
            if isinstance(record, Rejected):
                record.source, record.position = reading.source, f"line {start + 1}"
        self._records += records
        self._described.append(subject)
        reading.structured = True
        verb, asked = self._command
        # Nodes that were asked for by name are no list of nodes, however many.
        if subject.kind and not (verb == "describe" and asked.name):
            reading.saw_lone(reading.cluster(), subject.kind)
        if subject.kind == "Pod":
            self._began = description.time("Start Time")
        heard = [description.fields("Lease").get("RenewTime", ""), *description.lines("Conditions")]
        reading.clock.note(sections.moment(match[0]) for line in heard if (match := re.search(TIME, line[:200])))

    def _add_listed_pods(self) -> None:
        """A list of pods is used only when nothing else in the paste says more."""
        if self._records or any(draft.reason or messages.has_known_opening(draft.message) for draft in self._drafts):
            self._reading.skip("row of a pod list", len(self._listed_pods))
            return
        for pod in {pod.uid: pod for pod in self._listed_pods}.values():
            pod.cluster = self._reading.cluster()
            self._records.append(pod)
            self._reading.structured = True


def _says_something(record: Record) -> bool:
    """Whether a pod without a name adds anything to its events."""
    if not isinstance(record, PodRecord):
        return False
    is_waiting = record.scheduled is False and (record.selector is not None or record.tolerations is not None)
    return bool(is_waiting or record.waiting_reason or record.exit_reason or record.reason or record.gates)
