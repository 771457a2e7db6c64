"""Decides whether a line continues a wrapped or multi-line message, or starts something else."""

import re

from whypending.ingest.readers.text import blocks, messages, prose, rows, sections, tables, wrapping
from whypending.ingest.readers.text.cleaning import FENCE
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.pod_lists import parse_pod_row
from whypending.ingest.readers.text.subjects import parse_command
from whypending.ingest.redaction import MAX_MESSAGE_CHARS

# An indented line of JSON, YAML or `describe`.
_INDENTED_ITEM = re.compile(r'  ++(?:["{}\]-]|\S++\s*$|[\w ./-]++:)')
_VERDICT = re.compile(r"nodes are available|trigger scale-up")
_CLAUSE = re.compile(
    r"([-*\u2022] ++)?(?=\d++ (?:node|Insufficient|Too many|max |in backoff|[Pp]reemption|No ))"
)
# A line shorter than this was not wrapped, unless it is known to be a message.
_SHORTEST_WRAPPED = 60


def starts_anew(line: str) -> bool:
    """Whether a line clearly starts something new, even though the line before it was full width."""
    if line.startswith(("- ", FENCE, '{"', "Events:")) or _INDENTED_ITEM.match(line):
        return True
    return bool(
        _opens_block(line)
        or rows.parse_row(line)
        or parse_pod_row(line, None)
        or parse_command(line)
        or tables.is_header(line)
    )


def _opens_block(line: str) -> bool:
    return bool(
        messages.strip_stamp(line.strip())[0]
        or sections.starts_fragment(line)
        or blocks.YAML_START.match(line)
        or blocks.starts_status(line)
        or blocks.LOG_START.match(line)
        or "Traceback (" in line
    )


class OpenMessage:
    """The last message read, to which the next line may belong."""

    def __init__(self, draft: Draft, line: str, *, is_row: bool) -> None:
        self.draft = draft
        self._line = line
        self._is_known = is_row or messages.has_known_opening(draft.message)
        self._is_verdict = bool(_VERDICT.search(draft.message))
        self._is_prose = draft.may_be_prose and prose.is_prose(draft.message)

    def is_unfinished(self) -> bool:
        return not self.draft.message or self.draft.message[-80:].rstrip().endswith((":", ",", "{"))

    def may_go_on_in(self, line: str) -> bool:
        return self._belongs(line) if line.strip() else self.is_unfinished()

    def take(self, line: str) -> bool:
        """Adds the line to the message if it is the rest of it."""
        if not self._belongs(line):
            return False
        text, separator = line.strip(), wrapping.separator(self._line, line)
        if clause := self._is_verdict and _CLAUSE.match(text):
            # A list of clauses, one a line, may have lost its commas.
            text, separator = text[clause.end() :], " " if self._line.rstrip()[-1] in ",:." else ", "
        self.draft.message += separator + text
        self._line = line
        return True

    def _belongs(self, line: str) -> bool:
        text, message = line.strip(), self.draft.message
        if len(message) > MAX_MESSAGE_CHARS:
            return False
        if self._is_verdict and _CLAUSE.match(text):
            return True
        if self._is_prose and not self._is_verdict:
            return self._goes_on_as_prose(line)
        # The rest of a machine's message can read like plain English, so stop only at clear signs of a
        # person.
        if prose.is_personal(text) or prose.is_mention(text) or (text[0].isupper() and prose.is_prose(text)):
            return False
        if self._is_known and self.is_unfinished() and text[0] == '"':
            return True
        if text == "{" or _opens_block(line):
            return False
        if not self._is_known:
            is_new = text[0].isupper() or text[0] in "[{" or messages.starts_message(line)
            return len(self._line) >= _SHORTEST_WRAPPED and not is_new and not messages.is_setting(text)
        if self.is_unfinished():
            return True
        return not messages.starts_message(line) and not (
            text[0].isupper() and message.rstrip().endswith((".", ")"))
        )

    def _goes_on_as_prose(self, line: str) -> bool:
        """Whether a line continues a person's wrapped sentence, so that the whole sentence is dropped
        together."""
        is_cut = len(self._line) >= _SHORTEST_WRAPPED and self._line.rstrip()[-1] not in ".:!?"
        return is_cut and not (_opens_block(line) or messages.starts_message(line) or prose.has_marks(line))
