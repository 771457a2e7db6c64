"""Findings as JSON for programs and as text for terminals."""

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from whypending.explain import wording
from whypending.explain.findings import Evidence, Finding
from whypending.model.text import printable

_MARGIN = 10
_MAX_MESSAGE = 400
# Of one incident, this many workloads are told in full and the others in a line each.
_IN_FULL = 3
_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "1;32", "1;33", "36"
_OWNERS = {
    "workload": "workload (the team that runs it)",
    "platform": "platform (the team that runs the cluster)",
    "provider": "provider (the cloud)",
}
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
# DEL, C1 controls and bidirectional marks are legal in JSON, and a terminal would obey them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def render_json(findings: Sequence[Finding]) -> str:
    """One array, with a finding for each subject."""
    return terminal_safe_json(msgspec.json.format(msgspec.json.encode(findings), indent=2))


def terminal_safe_json(encoded: bytes) -> str:
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded.decode())


def render_text(findings: Sequence[Finding], color: bool = False, width: int | None = None) -> str:
    """Identical pods once, with a count. Prose is wrapped to `width`; commands and YAML never are."""
    if not findings:
        return "Nothing is wrong: no problem is on record."
    folded = defaultdict(list)
    for place, finding in enumerate(findings):
        folded[_likeness(finding) if finding.kind == "Pod" and finding.name else place].append(finding)
    page = _Page(color, width or min(max(shutil.get_terminal_size((100, 24)).columns, 60), 110))
    stories = defaultdict(list)
    for place, alike in enumerate(folded.values()):
        stories[(alike[0].incident_id, alike[0].state) if alike[0].incident_id else place].append(alike)
    blocks = []
    for story in stories.values():
        blocks += [page.lines(alike) for alike in story[:_IN_FULL]]
        if story[_IN_FULL:]:
            blocks.append(page.rest(story[_IN_FULL:]))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _likeness(finding: Finding) -> object:
    """Replicas with one cause and one fix are alike. Pods with no owner must also share their story."""
    story = finding.fix if finding.workload else finding.fix + finding.summary
    words = tuple(word for word in _NAME.findall(story) if word != finding.name)
    place = (finding.cluster, finding.namespace, finding.workload_kind, finding.workload)
    return place, finding.state, finding.root_cause, words


class _Page:
    def __init__(self, color: bool, width: int) -> None:
        self._color = color
        self._width = width

    def lines(self, alike: Sequence[Finding]) -> Iterator[str]:
        first = alike[0]
        tint = _GREEN if first.state == "ended" else _YELLOW if first.owner == "none" else _RED
        yield f"{self._paint(printable(first.root_cause), tint)}  {self._paint(_title(alike), _BOLD)}"
        yield f"  {self._paint(_status(alike), _DIM)}"
        yield ""
        yield from self._section("Why", self._wrapped(first.summary))
        if len(alike) > 1:
            yield from self._section("Pods", self._wrapped(wording.listed((f.name or "" for f in alike), 4)))
        if first.contributing:
            also = f"{', '.join(first.contributing)} (seen too, but not the root cause)"
            yield from self._section("Also", self._wrapped(also))
        yield from self._section("Chain", list(self._chain(first)))
        yield from self._section("Owner", self._wrapped(_OWNERS.get(first.owner, first.owner)))
        yield from self._section("Check", [self._paint(printable(check), _CYAN) for check in first.checks])
        prose, *block = first.fix.split("\n")
        verbatim = ["", *(self._paint(printable(line), _CYAN) for line in block)] if block else []
        yield from self._section("Fix", [*self._wrapped(prose), *verbatim])
        yield from self._section("Limits", self._wrapped(" ".join(first.limits)))

    def rest(self, groups: Sequence[Sequence[Finding]]) -> Iterator[str]:
        first = groups[0][0]
        title = printable(f"also in incident {first.incident_id}; ask for one by name to see it in full")
        yield f"{self._paint(printable(first.root_cause), _BOLD)}  {title}"
        yield from (f"  {_title(alike)}" for alike in groups)

    def _chain(self, finding: Finding) -> Iterator[str]:
        day = None
        for link in finding.evidence:
            if link.at.date() != day:
                day = link.at.date()
                yield self._paint(f"{day} (UTC)", _DIM)
            head, *rest = self._wrapped(_told(link, finding), indent=10) or [""]
            yield f"{self._paint(f'{link.at:%H:%M:%S}', _DIM)}  {head}"
            yield from (" " * 10 + line for line in rest)

    def _section(self, label: str, lines: Sequence[str]) -> Iterator[str]:
        for place, line in enumerate(lines):
            head = f"  {self._paint(label, _BOLD)}{' ' * (_MARGIN - 2 - len(label))}"
            yield f"{' ' * _MARGIN if place else head}{line}" if line else ""

    def _wrapped(self, text: str, indent: int = 0) -> list[str]:
        # `printable` leaves no NUL, so one can hold a quoted command together.
        joined = re.sub(r"`[^`]{1,200}`", lambda match: match[0].replace(" ", "\0"), printable(text))
        width = self._width - _MARGIN - indent
        lines = textwrap.wrap(joined, width, break_long_words=False, break_on_hyphens=False)
        return [line.replace("\0", " ") for line in lines]

    def _paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._color else text


def _title(alike: Sequence[Finding]) -> str:
    first = alike[0]
    owner = f" of {first.workload_kind or 'workload'} {first.workload}" if first.workload else ""
    if len(alike) > 1:
        where = f" in {first.namespace}" if first.namespace else ""
        return printable(f"{wording.count(len(alike), 'pod')}{owner}{where}")
    if first.name is None:
        return printable(f"{first.kind or 'Pod'} (not named in the input)")
    path = "/".join(filter(None, (first.namespace, wording.group_name(first.name))))
    is_own_owner = (first.kind, first.name) == (first.workload_kind, first.workload)
    return printable(f"{first.kind or 'Pod'} {path}{'' if is_own_owner else owner}")


def _status(alike: Sequence[Finding]) -> str:
    first = alike[0]
    waits = [finding.wait_seconds for finding in alike if finding.wait_seconds]
    up_to = "up to " if len({wording.duration(wait) for wait in waits}) > 1 else ""
    parts = [
        first.state,
        f"waited {up_to}{wording.duration(max(waits))}" if waits else None,
        first.confidence,
        f"cluster {first.cluster}" if first.cluster else None,
        first.provider if first.provider != "other" else None,
        f"incident {first.incident_id}" if first.incident_id else None,
    ]
    return printable(", ".join(filter(None, parts)))


def _told(link: Evidence, finding: Finding) -> str:
    is_own = link.name == finding.name and link.kind in (finding.kind, None)
    # The autoscaler hangs its events on its status ConfigMap, whose name says nothing.
    kind = (link.kind or "").partition(".")[0]
    who = "" if is_own or kind == "ConfigMap" else " ".join(filter(None, (kind, link.name)))
    repeats = ""
    if link.count > 1:
        span = (link.last_at - link.at).total_seconds() if link.last_at else 0
        repeats = f"(x{link.count} over {wording.duration(span)})" if span >= 1 else f"(x{link.count})"
    head = " ".join(filter(None, (who, link.reason, repeats)))
    message = wording.gist(link.message, _MAX_MESSAGE)
    return ": ".join(filter(None, (head, message)))
