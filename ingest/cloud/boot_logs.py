"""Picks the few lines of a machine's boot log that show why it did not become a node.

The rest is discarded.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from whypending.ingest.cloud.statements import AZURE_TRACE, Statement
from whypending.ingest.redaction import redact
from whypending.model.catalogue import Catalogue, boot_marks
from whypending.model.catalogue.cause_details import CauseDetail, Match, in_lower_case, matches
from whypending.model.records import BOOT_LOG, NOTHING_FOUND

MOST_LINES = 6
_MOST_OF_ONE_CAUSE = 3
# Of a long line, this much is kept on each side of the words that matched.
_AROUND = 320
# Redact this much on each side, far more than is kept, since a credential is recognised by the text near it.
_REDACTED_AROUND = 4000
# A normal boot also logs messages such as "network plugin not ready". They count only after this many
# seconds.
_LASTING = 180

_CONTROLS = re.compile(r"(?:\x1b|\\u001b|#033)\[[0-9;?]{0,30}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
# The timestamp and host that the kernel or the journal puts before a line.
_PREFIX = re.compile(
    r"\s*+(?:\[? *+\d{1,7}\.\d{3,6}\] ?)?(?:(?:[A-Z][a-z]{2} ++\d\d? |\d{4}-\d\d-\d\dT)\d\d:\d\d:\d\d\S*+ "
    r"(?:[\w.-]++ (?=[\w.@-]++(?:\[\d++\])?: ))?)?"
)
# With `set -x` a shell prints each command, and so the user data with whatever it holds.
_TRACE = re.compile(r"(?:[\w.@-]++(?:\[\d++\])?: ++){0,2}+\++ ")
_ERROR = re.compile(
    r"(?i)error|fail|fatal|refused|denied|no such|not found|cannot|can't|couldn't|could not|unable"
    r"|timed? ?out|unbound|invalid|\bE: "
)
_ONLY_AN_ECHO = re.compile(r"(?i)exited with error on line|\.py\[|cloud-init v\.")
_CLOCK = re.compile(r"(?<!\d)(\d\d):(\d\d):(\d\d)")
# A catch-all for a boot that clearly failed, for none of the causes in the catalogue.
_UNEXPLAINED = CauseDetail(
    id="",
    classes=("node_never_joined",),
    summary="",
    fix="",
    signs=boot_marks.FAILURES,
    overcome_by=boot_marks.BOOTSTRAPPED,
)


def read_log(text: str, catalogue: Catalogue) -> list[Statement]:
    """The lines that show a failure, or else one statement of what the log lacks. The caller dates them."""
    log = Log(text)
    lines = log.failures(catalogue)
    return [Statement(BOOT_LOG, line) for line in lines] or [Statement(NOTHING_FOUND, log.verdict())]


class Log:
    def __init__(self, text: str) -> None:
        # A log copied from JSON may have a backslash and an `n` in place of each newline.
        is_escaped = text.count("\\n") > 2 * text.count("\n") + 2
        text = re.sub(r"(?:\\++r)?\\++n|(\\++)", lambda it: it[1] or "\n", text) if is_escaped else text
        self._text = _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
        self._lower = in_lower_case(self._text)

    def has(self, expressions: Iterable[str]) -> bool:
        return any(re.search(each, self._lower) for each in expressions)

    def failures(self, catalogue: Catalogue, *, is_a_machines: bool = True) -> list[str]:
        """The lines that show a failure, most specific first.

        Generic signs count only if it is a machine's own log.
        """
        has_registered = self.has(boot_marks.REGISTERED)
        lines = (
            self._excerpt(match, is_first=not place)
            for detail in (*catalogue.cause_details.values(), _UNEXPLAINED)
            if detail.is_in_logs and not (has_registered and detail.classes[0] == "node_never_joined")
            for place, match in enumerate(islice(self._standing(detail, is_a_machines), _MOST_OF_ONE_CAUSE))
        )
        return list(islice(dict.fromkeys(lines), MOST_LINES))

    def verdict(self) -> str:
        """A sentence about a log that shows no failure, naming the steps of a boot that it lacks."""
        if self.has(boot_marks.REGISTERED):
            return "The machine's log was read, and shows that its node registered."
        lacking = [step for step, marks in boot_marks.STEPS.items() if not self.has(marks)]
        lacks = " and ".join(filter(None, (", ".join(lacking), "any word that the node registered")))
        return f"The machine's log was read, and shows no known cause. It lacks {lacks}."

    def _standing(self, detail: CauseDetail, is_a_machines: bool) -> Iterator[Match]:
        """For each sign of this cause, the first matching line after which the boot did not recover."""
        by_sign: dict[object, list[Match]] = {}
        for match in matches(detail, self._lower):
            if is_a_machines or not match.sign.is_common:
                by_sign.setdefault(match.sign, []).append(match)
        if not by_sign:
            return
        ends = (end.start() for words in detail.overcome_by for end in re.finditer(words, self._lower))
        overcome_at = max(ends, default=-1)
        for found in by_sign.values():
            found = [
                each for each in found if each.line.start > overcome_at and not self._is_trace(each.line)
            ]
            if found and (not detail.is_passing or self._seconds(found[0], found[-1]) >= _LASTING):
                yield found[0]

    def _start(self, line: slice) -> int:
        """The position at which the line's text starts, after its timestamp."""
        prefix = _PREFIX.match(self._text, line.start, line.stop)
        return prefix.end() if prefix else line.start

    def _is_trace(self, line: slice) -> bool:
        return bool(_TRACE.match(self._text, self._start(line), line.stop))

    def _seconds(self, first: Match, last: Match) -> int:
        clocks = [_CLOCK.search(self._text, each.line.start, each.line.stop) for each in (first, last)]
        times = [int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]) for clock in clocks if clock]
        return (times[1] - times[0]) % 86_400 if times[1:] else 0

    def _excerpt(self, match: Match, is_first: bool) -> str:
        line = self._around(match.words, match.line)
        above = self._error_above(match.line) if is_first and match.detail.needs_line_above else None
        return f"{above}\n{line}" if above else line

    def _error_above(self, line: slice) -> str | None:
        for _ in range(4):
            if not line.start:
                break
            line = slice(self._text.rfind("\n", 0, line.start - 1) + 1, line.start - 1)
            error = _ERROR.search(self._text, self._start(line), line.stop)
            says_little = self._is_trace(line) or _ONLY_AN_ECHO.search(self._text, line.start, line.stop)
            if error and not says_little:
                return self._around(slice(*error.span()), line)
        return None

    def _around(self, words: slice, line: slice) -> str:
        start = max(min(self._start(line), words.start), words.start - _REDACTED_AROUND)
        text = redact(self._text[start : min(line.stop, words.stop + _REDACTED_AROUND)])
        # Azure's extension appends a shell trace to its status.
        text = text[: trace.start()] if (trace := AZURE_TRACE.search(text, 1)) else text
        place = max(text.find(self._text[words]), 0)
        first, last = max(place - _AROUND, 0), place + words.stop - words.start + _AROUND
        kept = " ".join(text[first:last].split())
        return f"{'...' * bool(first)}{kept}{'...' * (last < len(text))}"
