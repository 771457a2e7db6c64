"""The status for a terminal. It fits one screen, by leaving out the least urgent lines first."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from rich.console import RenderableType
from rich.text import Text

from whypending.explain import Change, wording
from whypending.present import screens, usual_waits
from whypending.present.screens import BAD, DOUBTFUL, GOOD, HEIGHT, QUIET, Column, line
from whypending.status.figures import Gap, PoolGpus, Problem, Status, Work, WorkloadStatus

_MARGIN = 11
# The columns at the right of each BROKEN line.
_FIGURES = "{:>5}  {:>8}  {:<7}  {:<17}"
_MOST_WORKLOADS = 3
# Layouts from the longest to the shortest. Each gives: broken problems shown with details, broken problems
# shown at all, lines in each other list, and pools.
_LAYOUTS = (
    *((full, 12, 4, 10) for full in (12, 6)),
    *((full, 12, 3, 6) for full in (6, 4)),
    *((3, count, 2, 5) for count in (12, 8, 6)),
    *((full, 4, 1, 3) for full in (3, 1, 0)),
)


def screen(status: Status, *, width: int = screens.WIDTH, color: bool = False) -> str:
    page = _Page(status, width)
    if status.workloads:
        return screens.draw(page.of_workloads(), width=width, color=color)
    drawings = (screens.draw(page.of_the_fleet(*each), width=width, color=color) for each in _LAYOUTS)
    # Leave one line for the shell's prompt.
    return next(
        each
        for number, each in enumerate(drawings, 1)
        if each.count("\n") < HEIGHT or number == len(_LAYOUTS)
    )


class _Page:
    def __init__(self, status: Status, width: int) -> None:
        self._status, self._width = status, width
        self._now = max(each.as_of for each in status.clusters)
        self._is_a_fleet = len(status.clusters) > 1

    def of_the_fleet(self, in_full: int, broken: int, lines: int, pools: int) -> Iterator[RenderableType]:
        status = self._status
        yield from self._heading()
        yield from self._broken(in_full, broken)
        if status.is_clear:
            yield from ("", line("Nothing is broken, and nothing is held up.", GOOD))
            yield screens.prose((status.looked_at or "", QUIET))
        yield from [""] * bool(status.waiting or status.owners or status.recovered)
        yield from self._list("WAITING", DOUBTFUL, status.waiting, lines)
        yield from self._list("OWNERS", DOUBTFUL, status.owners, lines)
        yield from self._list("RECOVERED", GOOD, status.recovered, lines)
        yield from self._pools(pools)

    def of_workloads(self) -> Iterator[RenderableType]:
        status = self._status
        yield from self._staleness()
        for number, each in enumerate(status.workloads[:_MOST_WORKLOADS]):
            yield from [""] * bool(number)
            yield from self._workload(each)
        if more := status.workloads[_MOST_WORKLOADS:]:
            yield line(f"{len(more):,} more have this name. Narrow it with -n or --cluster.", QUIET)
        yield from self._broken(2, 3)
        yield from self._list("RECOVERED", GOOD, status.recovered, 2)
        yield from (screens.prose((each, DOUBTFUL)) for each in status.limits)

    def _staleness(self) -> Iterator[Text]:
        if stale := [each for each in self._status.clusters if each.is_stale]:
            oldest = stale[0]
            who = wording.listed((each.cluster or "the cluster" for each in stale), 2)
            age = wording.duration(oldest.data_age_seconds or 0)
            when = f"for {age}" if oldest.data_age_seconds else "by a clock that is in the future"
            yield line(
                f"STALE {when}, since {self._time(oldest.as_of)}Z: {who}. Nothing later is known.",
                BAD,
            )

    def _heading(self) -> Iterator[RenderableType]:
        status, first = self._status, self._status.clusters[0]
        yield from self._staleness()
        cloud = f" ({first.provider})" if first.provider != "other" else ""
        who = (
            f"{len(status.clusters):,} clusters"
            if self._is_a_fleet
            else f"{first.cluster or 'cluster'}{cloud}"
        )
        counts = [f"{len(status.broken):,} BROKEN"] * bool(status.broken)
        counts += [f"{len(status.waiting):,} waiting"] * bool(status.waiting)
        counts += [f"{len(status.owners):,} for owners"] * bool(status.owners)
        left = "  ".join(filter(None, (wording.cut(who, 32), wording.moment(self._now), self._age())))
        yield self._spread(line(left, "bold"), line(", ".join(counts), BAD if status.broken else DOUBTFUL))
        gaps = [(gap, each.cluster) for each in status.clusters for gap in each.gaps]
        longest_first = sorted(gaps, key=lambda it: it[0].started_at - it[0].ended_at)
        told = (self._gap(*each) for each in longest_first)
        yield from [line(f"Not recorded: {wording.listed(told, 3)}", DOUBTFUL)] * bool(gaps)
        yield from (
            screens.prose((wording.shortened(each, 2 * self._width), DOUBTFUL)) for each in status.limits[:4]
        )

    def _gap(self, gap: Gap, cluster: str | None) -> str:
        length = wording.duration((gap.ended_at - gap.started_at).total_seconds())
        where = f", {cluster}" if self._is_a_fleet else ""
        return f"{self._time(gap.started_at)}-{self._time(gap.ended_at)} ({length}{where})"

    def _age(self) -> str | None:
        ages = [each.data_age_seconds for each in self._status.clusters if each.data_age_seconds is not None]
        return f"data {'up to ' * (len(set(ages)) > 1)}{wording.duration(max(ages))} old" if ages else None

    def _broken(self, in_full: int, most: int) -> Iterator[RenderableType]:
        if not (broken := self._status.broken):
            return
        yield ""
        yield self._spread(
            line("BROKEN", BAD), line(_FIGURES.format("SINCE", "GPUS OUT", "TREND", "INCIDENT"), "bold")
        )
        sizes = {(each.cluster, each.pool): each.gpus for each in self._status.pools}
        for number, it in enumerate(broken[:most]):
            size = sizes.get((it.cluster, it.pool))
            out = f"{it.gpus_out}{f'/{size}' if size else ''}" if it.gpus_out else "-"
            figures = _FIGURES.format(self._time(it.since), out, it.trend or "-", it.incident_id or "-")
            yield self._spread(line(self._title(it), "bold"), line(figures))
            yield from self._details(it) if number < in_full else ()
        if rest := broken[most:]:
            lost, pods = sum(each.gpus_out for each in rest), sum(each.pods for each in rest)
            gpus = f"{lost:,} GPUs out and {pods:,} pods held up"
            yield line(f"and {len(rest):,} more, with {gpus}. Narrow it with --cluster or --pool.", QUIET)

    def _details(self, it: Problem) -> Iterator[RenderableType]:
        if it.work:
            amount = _amount(it.pods, it.gpus) or wording.count(len(it.work), "workload")
            yield line(f"  holds up {amount}: {wording.listed(map(_sized, it.work), 2)}")
        else:
            yield line("  nobody waits for it yet", QUIET)
        if it.message and (it.action or not it.nodes):
            yield line(f"  {it.message}", QUIET)
        if it.action:
            yield from self._command("  try:", it.action)
        if change := it.suspect_change:
            yield from self._change(change, it.since)

    def _change(self, change: Change, since: datetime | None) -> Iterator[RenderableType]:
        when = wording.timing(change.changed_at, change.gap_started_at, since)
        told = f"suspect, {when}: {change.summary}{', since undone' * bool(change.undone_at)}"
        yield screens.labelled("", wording.shortened(told, 2 * self._width - 30), 2)
        yield from self._command("  undo:", change.undo) if change.undo else ()

    def _command(self, label: str, command: str) -> Iterator[RenderableType]:
        """Never truncates a command, which would change what it does.

        A long one is wrapped with backslashes or left out.
        """
        lines = [label]
        for word in screens.shell_words(command):
            if len(lines[-1]) + len(word) + 3 > self._width:
                lines[-1:] = [f"{lines[-1]} \\", " " * len(label)]
            lines[-1] += f" {word}"
        if len(lines) <= 3 and max(map(len, lines)) <= self._width:
            yield from map(screens.Verbatim, lines)
        else:
            yield line(f"{label} too long to show here; see --json", QUIET)

    def _list(
        self, label: str, style: str, problems: Sequence[Problem], most: int
    ) -> Iterator[RenderableType]:
        texts = (self._recovery(it) if it.ended_at else self._wait(it) for it in problems[:most])
        # Where there is room, each may take two lines.
        longest = 2 * (self._width - _MARGIN) - 20
        told = [screens.prose(wording.cut(each, longest)) if most > 2 else line(each) for each in texts]
        if rest := problems[most:]:
            teams = list(dict.fromkeys(work.team for it in rest for work in it.work if work.team))
            hint = f"status --team {shlex.quote(teams[0]) if len(teams) == 1 else 'TEAM'}"
            whose = f", of {wording.listed(teams, 3)}: {hint}" if teams and label != "RECOVERED" else ""
            told.append(line(f"and {len(rest):,} more{whose}", QUIET))
        yield from (
            screens.labelled("" if number else label, it, _MARGIN, style) for number, it in enumerate(told)
        )

    def _wait(self, it: Problem) -> str:
        lasted = (
            f" for {wording.duration(max((self._now - it.since).total_seconds(), 0))}" if it.since else ""
        )
        what = f"{it.root_cause}{lasted}"
        amount = _amount(it.pods, it.gpus)
        after = f", after {it.suspect_change.summary}" if it.suspect_change else ""
        who = f"{it.cluster} " * self._is_a_fleet + wording.listed(map(_sized, it.work))
        return f"{who or it.title}: {', '.join(filter(None, (what, amount)))}{after}"

    def _recovery(self, it: Problem) -> str:
        stable = f"over since {self._time(it.ended_at)}, {wording.duration(it.stable_seconds or 0)} ago"
        work = f"; {wording.listed(map(_sized, it.work), 1)}" if it.work else ""
        return f"{self._title(it)}: {stable}{work}{f'; after {it.relief.summary}' if it.relief else ''}"

    def _pools(self, most: int) -> Iterator[RenderableType]:
        if not (pools := self._status.pools):
            return
        most += len(pools) == most + 1
        rows = [(it.cluster, it.pool or "(no pool)", it.gpu_model, *_counts([it])) for it in pools[:most]]
        if rest := pools[most:]:
            rows.append(("", f"{len(rest):,} more pools", "", *_counts(rest)))
        columns = [*map(Column, ("CLUSTER", "POOL", "GPU"))]
        columns += [Column(name, is_number=True) for name in ("GPUS", "USED", "FREE", "OUT", "WANTED")]
        skipped = not self._is_a_fleet
        yield ""
        yield screens.table(columns[skipped:], (row[skipped:] for row in rows), widest=self._width // 5)

    def _workload(self, it: WorkloadStatus) -> Iterator[RenderableType]:
        finding = it.finding
        style = BAD if it.move != "none" else DOUBTFUL if finding or not self._status.is_clear else GOOD
        yield screens.prose((it.headline, style))
        where = ", ".join(filter(None, (it.cluster, self._age() or f"as of {wording.moment(self._now)}")))
        yield line(f"{it.kind or 'Pod'} {'/'.join(filter(None, (it.namespace, it.name)))} ({where})", "bold")
        yield ""
        causes = (f"{name}{f' ({count:,})' * (count > 1)}" for name, count in it.causes.items())
        ready = f"{it.ready:,} of {it.desired:,} ready" if it.ready is not None and it.desired else None
        fix, *yaml = (it.fix or "").split("\n")
        waited = wording.duration(finding.wait_seconds) if finding and finding.wait_seconds else None
        facts = {
            "Pods": "; ".join(filter(None, (ready, wording.listed(causes)))),
            "Waited": finding and (wording.phases(finding) or waited),
            "Why": finding and finding.summary,
            "Holders": wording.listed(
                (f"{_name(work)} ({_amount(0, work.gpus) or work.pods})" for work in it.holders), 4
            ),
            "Ahead": wording.listed(
                (f"{_name(work)} ({_amount(work.pods, work.gpus)})" for work in it.ahead), 3
            ),
            "Usual wait": it.usual_wait
            and f"Of those that waited this long, {usual_waits.told(it.usual_wait)}",
            "Limits": finding and " ".join(finding.limits),
            "Fix": fix,
        }
        yield from (screens.labelled(label, text, _MARGIN + 1) for label, text in facts.items() if text)
        yield from (screens.Verbatim(" " * (_MARGIN + 1) + each) for each in yaml)
        if finding and finding.suspect_change and not self._status.broken:
            yield from self._change(finding.suspect_change, finding.since)

    def _title(self, it: Problem) -> str:
        own = it.pool or it.subject or (_name(it.work[0]) if len(it.work) == 1 and not it.nodes else None)
        place = " ".join(filter(None, (it.cluster if self._is_a_fleet else None, own)))
        room = self._width - len(_FIGURES.format(*" " * 4)) - len(it.title) - 4
        return f"{wording.cut(place, max(room, 16))}: {it.title}" if place else it.title

    def _time(self, at: datetime | None) -> str:
        return "-" if at is None else f"{at:%H:%M}" if self._now - at < timedelta(hours=20) else f"{at:%m-%d}"

    def _spread(self, left: Text, right: Text) -> Text:
        left.truncate(max(self._width - right.cell_len - 2, 1), overflow="ellipsis", pad=True)
        return Text.assemble(left, "  ", right, no_wrap=True, overflow="ellipsis")


def _name(work: Work) -> str:
    return wording.cut("/".join(filter(None, (work.namespace, work.name))), 40) or "a pod"


def _sized(work: Work) -> str:
    return f"{_name(work)} {work.ready}/{work.desired}" if work.desired else _name(work)


def _amount(pods: int, gpus: int) -> str:
    return ", ".join(wording.count(number, noun) for number, noun in ((pods, "pod"), (gpus, "GPU")) if number)


def _counts(pools: Sequence[PoolGpus]) -> list[int]:
    return [sum(getattr(each, name) for each in pools) for name in ("gpus", "used", "free", "out", "wanted")]
