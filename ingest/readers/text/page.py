"""A paste, and what has been found in it."""

from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.spooling import Queue
from whypending.ingest.readers.text import notices, prose
from whypending.ingest.readers.text.cleaning import straighten
from whypending.ingest.readers.text.cloud import CloudText
from whypending.ingest.readers.text.drafts import Draft, Drafts
from whypending.ingest.readers.text.messages import has_known_opening
from whypending.model.records import PROVISIONING_REQUEST, ObjectRecord, PodRecord, Record, Rejected

# Their conditions say why pods wait.
_EXPLAINING_KINDS = ("Workload", PROVISIONING_REQUEST, "NodeClaim")


class Page:
    def __init__(self, raw: list[str], reading: Reading, accept_bare: bool) -> None:
        # `raw` keeps curly quotes, which may be data in JSON or YAML. `lines` has them straightened.
        self.raw = raw
        self.lines = [straighten(line) for line in raw]
        self.reading = reading
        # Whether a line of no known form may be a message.
        self.accept_bare = accept_bare
        self.records: Queue[Record] = Queue(reading.spool, Record)
        self.cloud = CloudText(reading)
        self.finished = Drafts(reading, self.cloud.keeps)
        # The latest drafts, which later lines may still add to or name.
        self.drafts: list[Draft] = []
        # Whether a record or a finished draft may say why some pod is not running.
        self.shows_trouble = False
        self.has_placed_pod = False
        self.objects = 0

    def add(self, records: list[Record]) -> None:
        self.records.extend(records)
        self.objects += sum(not isinstance(each, Rejected) for each in records)
        self.has_placed_pod |= any(isinstance(each, PodRecord) and bool(each.node) for each in records)
        self.shows_trouble = self.shows_trouble or any(map(_may_explain_a_pod, records))

    def add_printed(self, records: list[Record]) -> None:
        """Add records that were read from text, and note that their objects exist, as the JSON readers do."""
        self.add(records)
        for record in records:
            if isinstance(record, Object):
                self.reading.presence.add(record)

    def finish_drafts(self) -> None:
        """Filter the drafts and spool them. This comes last, so that their wrapped lines have been joined."""
        has_output = self.reading.structured or any(has_known_opening(each.message) for each in self.drafts)
        for draft in self.drafts:
            if notices.is_refusal_to_show(draft.message):
                self.reading.structured = True
                self.reading.warn(notices.NOT_ANSWERED)
            elif _drop_prose(draft, has_output):
                self.shows_trouble = self.shows_trouble or _may_be_a_failure(draft)
                self.has_placed_pod |= (draft.component or "").startswith("kubelet") and not draft.is_loose
                self.finished.add(draft)
            else:
                self.reading.skip("line of text")
        self.drafts = []


def _drop_prose(draft: Draft, is_beside_output: bool) -> bool:
    """Remove a person's own words from the draft, and return whether any message is left."""
    if not draft.may_be_prose:
        draft.message = prose.without_remark(draft.message)
        return True
    is_own_line = not (draft.reason or draft.last)
    draft.message = prose.machine_part(draft.message, is_beside_output=is_beside_output and is_own_line)
    return bool(draft.message)


def _may_be_a_failure(draft: Draft) -> bool:
    if draft.is_loose or draft.reason == CONTAINER_LOG:
        return bool(draft.reason) or has_known_opening(draft.message)
    return draft.warning or not draft.subject.name or draft.reason.endswith(("ScaleUp", "BackOff"))


def _may_explain_a_pod(record: Record) -> bool:
    if isinstance(record, PodRecord):
        return not record.ready and record.phase != "Succeeded"
    return isinstance(record, ObjectRecord) and record.kind in _EXPLAINING_KINDS
