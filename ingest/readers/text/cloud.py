"""Finds boot logs and cloud errors in a paste, among the lines that are not Kubernetes output."""

import re
from contextlib import suppress
from datetime import datetime

from whypending.ingest.cloud.boot_logs import Log
from whypending.ingest.cloud.statements import Statement
from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.text import cloud_errors
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.messages import has_known_opening
from whypending.ingest.readers.text.wrapping import rejoined
from whypending.ingest.readers.times import TIME, AmbiguousDateError, parse_time
from whypending.model.catalogue import boot_marks
from whypending.model.catalogue.cause_details import first_match
from whypending.model.machines import only_machine
from whypending.model.records import BOOT_LOG, NOTHING_FOUND

# Lines that come from Kubernetes even if they quote a cloud's error, such as an autoscaler's or a pod's
# event.
_OF_KUBERNETES = re.compile(r"(?i)scale-?up|nodeclaim|nodes are available|nodes to group|create pod sandbox")
# GPU faults, which are kept as events even when they are part of a boot log.
_OF_A_GPU = re.compile(r"(?i)\bxid\b|fallen off the bus")
_OF_A_STARTING_NODE = re.compile(r"(?i)network (?:plugin )?(?:is )?not ready|cni|not found")
# A line's own timestamp, as opposed to one quoted in its text.
_STAMP = re.compile(rf"(?:^(?:\[ *+\d++\.\d++\] )?(?:[\w-]++\[\d++\]: )?|(?:finished|') at )({TIME})")
_LAST_LINES = 50
_MOST_COMPARED = 20


def is_unclaimed(draft: Draft) -> bool:
    """Whether the draft is a bare line, with nothing to show that it is an event or about an object."""
    if draft.reason == CONTAINER_LOG:
        return not draft.subject.name
    return draft.is_loose and not draft.reason


class CloudText:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._lines: list[str] = []
        self._is_a_boot = self._has_failure = False

    def add(self, line: str) -> None:
        """Add a line. A line from Kubernetes is added as an empty one, which ends any wrapped error."""
        if line or (self._lines and self._lines[-1]):
            self._lines.append("" if _OF_KUBERNETES.search(line) else line)

    def read(self, *, has_placed_pod: bool) -> None:
        """Find the statements.

        If the paste has a scheduled pod, its lines may be that pod's log, so they count as a boot log only if
        they look like a machine's.
        """
        if not self._lines:
            return
        self._is_a_boot = Log("\n".join(self._lines)).has(boot_marks.BOOT)
        # Rejoining wrapped lines wrongly could pull a secret into a kept line, so use that only if it finds a
        # better cause.
        readings = (
            self._statements(lines, has_placed_pod) for lines in (self._lines, *rejoined(self._lines))
        )
        if statements := min(readings, key=self._place_of_cause):
            self._has_failure = any(each.reason != NOTHING_FOUND for each in statements)
            self._reading.add_statements(statements)

    def _statements(self, lines: list[str], has_placed_pod: bool) -> list[Statement]:
        catalogue = self._reading.catalogue
        said, rest = cloud_errors.split_off(lines, catalogue, is_a_boot=self._is_a_boot)
        log = Log("\n".join(rest))
        is_a_machines = self._is_a_boot or log.has(boot_marks.MACHINE)
        if has_placed_pod and not is_a_machines:
            return said
        found = [Statement(BOOT_LOG, line) for line in log.failures(catalogue, is_a_machines=is_a_machines)]
        if is_a_machines and not (found or said):
            found = [Statement(NOTHING_FOUND, log.verdict())]
        machine, at = only_machine("\n".join(lines)), _last_time(rest)
        return [*said, *(each._replace(machine=machine, at=at) for each in found)]

    def _place_of_cause(self, statements: list[Statement]) -> int:
        details = list(self._reading.catalogue.cause_details.values())
        matches = (first_match(details, each.message) for each in statements[:_MOST_COMPARED])
        return min((details.index(match.detail) for match in matches if match), default=len(details))

    def keeps(self, draft: Draft) -> bool:
        """Whether to keep a draft as an event, once all is read.

        A boot log has many lines that only look like faults.
        """
        if not (self._is_a_boot or self._has_failure) or not is_unclaimed(draft):
            return True
        if _OF_KUBERNETES.search(draft.message) or _OF_A_GPU.search(draft.message):
            return True
        is_about_a_pod = draft.subject.kind == "Pod" or has_known_opening(draft.message)
        return is_about_a_pod and not (self._has_failure or _OF_A_STARTING_NODE.search(draft.message))


def _last_time(lines: list[str]) -> datetime | None:
    for line in reversed(lines[-_LAST_LINES:]):
        with suppress(AmbiguousDateError):
            if stamp := _STAMP.search(line, 0, 300):
                return parse_time(stamp[1])
    return None
