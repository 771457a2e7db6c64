"""Findings as text for terminals."""

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from whypending.explain import wording
from whypending.explain.findings import Evidence, Finding
from whypending.explain.render import overview
from whypending.model.text import printable

_MARGIN = 10
_MAX_MESSAGE = 400
# How many workloads that share a problem get a line each, after those that are shown in full.
_LISTED = 10
# More findings than this scroll off a screen. They start with an overview, and this many follow in full.
_ON_A_SCREEN = 3
_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "1;32", "1;33", "36"
_OWNERS = {
    "workload": "workload (the team that runs it)",
    "platform": "platform (the team that runs the cluster)",
    "provider": "provider (the cloud)",
}
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")


def render_text(
    findings: Sequence[Finding], color: bool = False, width: int | None = None, *, in_full: bool = False
) -> str:
    """Render findings, showing identical pods once with a count.

    Only prose is wrapped, never commands or YAML.
    """
    page = _Page(color, width or min(max(shutil.get_terminal_size((100, 24)).columns, 60), 110))
    ranked = overview.problems(findings)
    problems = [_folded(alike) for alike in ranked]
    # If a problem has pod findings, show those in full. The node's own finding would only repeat them.
    main_findings = [[alike for alike in each if alike[0].kind == "Pod"] or each for each in problems]
    is_long = sum(map(len, main_findings)) > _ON_A_SCREEN
    blocks = [page.overview(ranked)] if is_long else []
    shown = len(problems) if in_full else _ON_A_SCREEN
    # Divide the findings that fit on one screen among the worst problems.
    each_in_full = None if in_full or not is_long else max(_ON_A_SCREEN // len(problems), 1)
    for problem, told in zip(problems[:shown], main_findings, strict=False):
        blocks += [page.lines(alike) for alike in told[:each_in_full]]
        if rest := [alike for alike in problem if not any(alike is each for each in told[:each_in_full])]:
            blocks.append(page.rest(rest, None if in_full else _LISTED))
    if len(problems) > shown:
        more = wording.count(len(problems) - shown, "more problem is", "more problems are")
        blocks.append(iter([f"{more} in the overview. Ask by NAMESPACE/NAME, or for all with --full."]))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _folded(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group identical pods, with the groups that hold up the most GPUs first."""
    folded = defaultdict(list)
    for place, finding in enumerate(findings):
        folded[_likeness(finding) if finding.kind == "Pod" and finding.name else place].append(finding)
    return sorted(folded.values(), key=lambda alike: -sum(each.gpus or 0 for each in alike))


def _likeness(finding: Finding) -> object:
    """A key that is equal for replicas with the same cause and fix.

    Pods with no owner also need the same summary.
    """
    story = finding.fix if finding.workload else finding.fix + finding.summary
    words = tuple(word for word in _NAME.findall(story) if word != finding.name)
    place = (finding.cluster, finding.namespace, finding.workload_kind, finding.workload, finding.role)
    return place, finding.state, finding.root_cause, words


class _Page:
    def __init__(self, color: bool, width: int) -> None:
        self._color = color
        self._width = width

    def lines(self, alike: Sequence[Finding]) -> Iterator[str]:
        first = alike[0]
        tint = _GREEN if first.state == "ended" else _YELLOW if first.owner == "none" else _RED
        cause = ": ".join(filter(None, (first.root_cause, first.cause_detail)))
        yield f"{self._paint(printable(cause), tint)}  {self._paint(_title(alike), _BOLD)}"
        yield f"  {self._paint(_status(alike), _DIM)}"
        yield ""
        yield from self._section("Why", self._wrapped(first.summary))
        if len(alike) > 1:
            yield from self._section("Pods", self._wrapped(wording.listed((f.name or "" for f in alike), 4)))
        if first.contributing:
            also = f"{', '.join(first.contributing)} (seen too, but not the root cause)"
            yield from self._section("Also", self._wrapped(also))
        yield from self._section("Wait", self._wrapped(wording.phases(first)))
        if change := first.suspect_change:
            when = wording.timing(change.changed_at, change.gap_started_at, first.since)
            undone = f" It was undone at {wording.moment(change.undone_at)}." if change.undone_at else ""
            told = self._wrapped(f"Suspected, {when}: {change.summary}.{undone}")
            yield from self._section("Change", told)
            yield from self._section("Undo", [self._paint(change.undo, _CYAN)] if change.undo else [])
        yield from self._section("Chain", list(self._chain(first)))
        yield from self._section("Owner", self._wrapped(_OWNERS.get(first.owner, first.owner)))
        yield from self._section("Check", [self._paint(printable(check), _CYAN) for check in first.checks])
        prose, *block = first.fix.split("\n")
        verbatim = ["", *(self._paint(printable(line), _CYAN) for line in block)] if block else []
        yield from self._section("Fix", [*self._wrapped(prose), *verbatim])
        yield from self._section("Limits", self._wrapped(" ".join(first.limits)))

    def rest(self, groups: Sequence[Sequence[Finding]], limit: int | None) -> Iterator[str]:
        first = groups[0][0]
        where = f"also in incident {first.incident_id}" if first.incident_id else "also"
        title = printable(f"{where}; ask for one by name to see it in full")
        yield f"{self._paint(printable(first.root_cause), _BOLD)}  {title}"
        yield from (f"  {_title(alike)}" for alike in groups[:limit])
        if limit and len(groups) > limit:
            yield f"  and {len(groups) - limit:,} more"

    def overview(self, ranked: Sequence[Sequence[Finding]]) -> Iterator[str]:
        heading, *rows = overview.table(ranked)
        yield self._paint(heading, _BOLD)
        yield from rows
        if len({alike[0].cluster for alike in ranked}) > 1:
            yield ""
            yield "Narrow it with --cluster, --team or --pool. Checks without --context use the current one."

    def _chain(self, finding: Finding) -> Iterator[str]:
        day = None
        for link in _without_retries(finding.evidence):
            if link.at is None:
                yield from self._wrapped(_evidence_line(link, finding))
                continue
            if link.at.date() != day:
                day = link.at.date()
                yield self._paint(f"{day} (UTC)", _DIM)
            head, *rest = self._wrapped(_evidence_line(link, finding), indent=10) or [""]
            yield f"{self._paint(f'{link.at:%H:%M:%S}', _DIM)}  {head}"
            yield from (" " * 10 + line for line in rest)

    def _section(self, label: str, lines: Sequence[str]) -> Iterator[str]:
        for place, line in enumerate(lines):
            head = f"  {self._paint(label, _BOLD)}{' ' * (_MARGIN - 2 - len(label))}"
            yield f"{' ' * _MARGIN if place else head}{line}" if line else ""

    def _wrapped(self, text: str, indent: int = 0) -> list[str]:
        # Swap the spaces in a quoted command for NULs, so that it is not wrapped. `printable` has removed any
        # real NUL.
        joined = re.sub(r"`[^`]{1,200}`", lambda match: match[0].replace(" ", "\0"), printable(text))
        width = self._width - _MARGIN - indent
        lines = textwrap.wrap(joined, width, break_long_words=False, break_on_hyphens=False)
        return [line.replace("\0", " ") for line in lines]

    def _paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._color else text


def _without_retries(chain: Sequence[Evidence]) -> Iterator[Evidence]:
    """Shorten each run of FailedScheduling or FailedCreate events to its first and last."""
    for reason, links in groupby(chain, key=lambda link: link.reason):
        run = list(links)
        if reason in ("FailedScheduling", "FailedCreate") and len(run) > 3:
            run[1:-1] = [Evidence(run[1].at, None, None, "", f"... {len(run) - 2} more like these")]
        yield from run


def _title(alike: Sequence[Finding]) -> str:
    first = alike[0]
    owner = f" of {first.workload_kind or 'workload'} {first.workload}" if first.workload else ""
    owner += f" ({first.role})" if owner and first.role else ""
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
    cloud = first.provider if first.provider not in ("other", first.cluster) else None
    parts = [
        first.state,
        f"waited {up_to}{wording.duration(max(waits))}" if waits else None,
        first.confidence,
        f"cluster {first.cluster}{f' ({cloud})' if cloud else ''}" if first.cluster else cloud,
        f"incident {first.incident_id}" if first.incident_id else None,
    ]
    return printable(", ".join(filter(None, parts)))


def _evidence_line(link: Evidence, finding: Finding) -> str:
    is_own = link.name == finding.name and link.kind in (finding.kind, None)
    kind = wording.kind_name(link.kind)
    who = " ".join(filter(None, (kind, link.name))) if kind and not is_own else ""
    repeats = ""
    if link.count > 1:
        span = (link.last_at - link.at).total_seconds() if link.at and link.last_at else 0
        repeats = f"(x{link.count} over {wording.duration(span)})" if span >= 1 else f"(x{link.count})"
    head = " ".join(filter(None, (who, link.reason, repeats)))
    message = wording.gist(link.message, _MAX_MESSAGE)
    return ": ".join(filter(None, (head, message)))
