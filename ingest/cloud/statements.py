"""A statement: one error or log line from a cloud about a machine or a group, whether fetched or pasted."""

import re
from datetime import datetime
from typing import NamedTuple

from whypending.ingest.decoding.events import event_key
from whypending.ingest.redaction import MASK, redact, redact_message
from whypending.model.machines import machine_name
from whypending.model.records import CLOUD, CLOUD_ERROR, NOTHING_FOUND, EventRecord

# After its status, Azure's extension appends a shell trace, which echoes the node's configuration.
AZURE_TRACE = re.compile(r'\[std(?:out|err)\]|"Output\\{0,8}":|(?<=\d), output=')
# Secrets in a boot log that have no name beside them: long strings with digits, and kubelet bootstrap tokens.
_OPAQUE = re.compile(
    # Keep a package repository's key fingerprint, which is public and is needed for the fix.
    r"(?<![A-Za-z0-9+])(?![0-9A-F]{40}\b)"
    r"(?:(?=(?:[A-Za-z+]*+\d){3})[A-Za-z0-9+]{24,}+=*+|[a-z0-9]{6}\.[a-z0-9]{16}(?![\w.-]))"
)


class Statement(NamedTuple):
    # One of the four reasons that `records.py` lists.
    reason: str
    message: str
    # In any form that `machine_name` accepts.
    machine: str | None = None
    group: str | None = None
    # When the machine or its launch began. This is used to match the statement to a scale-up.
    at: datetime | None = None

    def record(self, cluster: str, read_at: datetime, *, is_watched: bool = False) -> EventRecord:
        """The same statement gets the same uid, however often it is read."""
        machine = redact(machine_name(self.machine)) if self.machine else None
        group, message = self.group and redact(self.group), _OPAQUE.sub(MASK, redact_message(self.message))
        began = self.at or read_at
        return EventRecord(
            cluster=cluster,
            uid=event_key(self.reason, machine, group, self.at, message, prefix=f"~{CLOUD}/"),
            kind=CLOUD,
            name=machine,
            node_group=group,
            warning=self.reason != NOTHING_FOUND,
            reason=self.reason,
            message=message,
            first_seen=began,
            last_seen=max(began, read_at) if is_watched else began,
            seen_at=read_at if is_watched else None,
        )


def cloud_error(
    code: str | None,
    message: str | None,
    *,
    machine: str | None = None,
    group: str | None = None,
    at: datetime | None = None,
) -> Statement:
    """A statement for the cloud's report that a launch failed."""
    text = " ".join(AZURE_TRACE.split(message or "", maxsplit=1)[0].removesuffix("\\n").split())
    if code and code not in text:
        text = f"{code}: {text}" if text else code
    return Statement(CLOUD_ERROR, text, machine, group, at)
