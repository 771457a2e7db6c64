"""A post-mortem as the blocks that Markdown and HTML both show."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from whypending.explain.explaining import NO_NEED
from whypending.explain.wording import gist, group_name, timing
from whypending.model.text import shell_word
from whypending.report import wording
from whypending.report.forms.blocks import Block, Cell, Page, Section, Story, table
from whypending.report.forms.sections.incidents import steps
from whypending.report.post_mortems.figures import Entry, Incident, PostMortem
from whypending.report.wording import count, number

_MOST_ENTRIES, _MOST_STORIES = 100, 5


def page(it: PostMortem) -> Page:
    zone = it.time_zone
    stretch = f"{wording.moment(it.started_at, zone)} to {wording.moment(it.ended_at, zone)}"
    year = it.ended_at.astimezone(ZoneInfo(zone)).year
    heading = _heading(it.incidents[0]) if it.incident_id else f"{it.cluster or 'The fleet'}, {stretch}"
    named = f"Incident {it.incident_id}, " if it.incident_id else ""
    tiles = [("Pods hit", Cell(f"{it.pods:,}")), ("GPU-hours of waiting", Cell(number(it.gpu_hours_waiting)))]
    if it.gpu_hours_unusable is not None:
        tiles.append(("GPU-hours out of service", Cell(number(it.gpu_hours_unusable))))
    sections = [
        Section("timeline", "Timeline", _timeline(it)),
        Section("cause", "Cause and evidence", [_story(each, zone) for each in it.incidents[:_MOST_STORIES]]),
        Section("teams", "Teams", _teams(it)),
        Section("recovery", "Recovery", _recovery(it)),
    ]
    return Page(
        title=f"Post-mortem: {heading}{' (simulated)' * it.simulated}",
        eyebrow="Post-mortem",
        simulated=it.simulated,
        heading=heading,
        period=f"{named}{stretch} ({year}). Times are in {zone}.",
        dateline=None,
        summary=list(_summary(it)),
        caveats=it.caveats,
        tiles=[*tiles, ("Teams", Cell(f"{len(it.teams):,}"))],
        sections=[*sections[: None if it.incidents else 1], *_lesser(it)],
    )


def _heading(it: Incident) -> str:
    finer = f" ({it.cause_detail})" if it.cause_detail else ""
    return f"{wording.title_of(it.root_cause)}{finer} in {it.cluster}"


def _summary(it: PostMortem) -> Iterator[str]:
    if not it.incidents:
        yield "No incident is on record for this stretch."
        return
    worst = it.incidents[0]
    cost = f"hit {count(it.pods, 'pod')} of {count(len(it.teams), 'team')}"
    cost += f", which waited for {wording.gpu_hours(it.gpu_hours_waiting)}" * bool(it.gpu_hours_waiting)
    if it.incident_id:
        yield f"It {cost}. {_ending(worst, it.time_zone)}"
    else:
        still = sum(each.recovered_at is None for each in it.incidents)
        over = f"{count(still, 'is', 'are')} not known to be over." if still else "No incident is still open."
        yield f"{count(len(it.incidents), 'incident')} {cost}. {over}"
        yield f"The costliest was {wording.cause(worst.root_cause)} in {worst.cluster}."
    if worst.example and (change := worst.example.suspect_change):
        when = timing(change.changed_at, None, worst.started_at) if not change.gap_started_at else "in a gap"
        yield f"A suspected change came {when}: {change.summary}."


def _ending(it: Incident, zone: str) -> str:
    if it.recovered_at is None:
        return f"It was still going on when last seen, on {wording.moment(it.last_seen, zone)}."
    lasted = wording.duration((it.recovered_at - it.started_at).total_seconds())
    ended = f"It ended on {wording.moment(it.recovered_at, zone)}, after {lasted}"
    if it.pods_withdrawn and not it.pods_placed:
        return f"{ended}, only because its pods were withdrawn: nothing shows that the cause has gone."
    return f"{ended}."


def _timeline(it: PostMortem) -> Iterator[Block]:
    def clock(at: datetime) -> str:
        return f"{wording.moment(at, it.time_zone)}:{at:%S}"

    def row(entry: Entry) -> list[Cell | str]:
        until = f"to {clock(entry.until)}" if entry.until else ""
        text = entry.text + (", during the gap" if entry.until and entry.sort != "gap" else "")
        return [
            Cell(clock(entry.at), until),
            *[entry.cluster] * (not it.cluster),
            Cell(text, entry.incident_id or ""),
        ]

    if not it.timeline:
        yield "No change and no gap is on record."
        return
    columns = ["When", *["Cluster"] * (not it.cluster), "What"]
    note = "Changes are listed from half an hour before. That one came first does not make it the cause."
    yield table("", columns, [*map(row, it.timeline)], prose=columns, note=note, limit=_MOST_ENTRIES)


def _story(it: Incident, zone: str) -> Story:
    example = it.example
    fix, _, yaml = example.fix.removeprefix(NO_NEED).partition("\n") if example else ("", "", "")
    summary = (
        wording.with_moments(example.summary, zone)
        if example
        else f"The last message: {gist(it.message or '', 400)}"
    )
    if example and example.confidence == "inferred":
        summary += f" The cause is inferred. {' '.join(example.limits)}"
    change = example and example.suspect_change
    return Story(
        heading=_heading(it),
        place=group_name(it.subject or ""),
        owner=wording.OWNERS[it.owner or "none"],
        facts=[
            ("Began", wording.moment(it.started_at, zone)),
            ("Ended", wording.moment(it.recovered_at, zone) if it.recovered_at else "Not yet"),
            ("Pods", f"{it.pods:,}"),
            ("GPU-hours", number(it.gpu_hours_waiting)),
        ],
        summary=summary + (f" Suspected change: {change.summary}." if change else ""),
        fix=fix or "See the findings of its pods, which went on to a graver fault.",
        yaml=yaml,
        chain_title=f"The chain for {example.name}" if example and example.name else "Look further",
        chain=steps(example.evidence if example else [], zone),
        commands=[
            f"whypending explain --incident {shell_word(it.incident_id)}",
            *([change.undo] if change and change.undo else []),
        ],
    )


def _teams(it: PostMortem) -> Iterator[Block]:
    rows: list[list[str | int]] = [
        [each.team or "(not known)", each.pods, number(each.gpu_hours_waiting)] for each in it.teams
    ]
    yield (
        table("", ["Team", "Pods", "GPU-hours of waiting"], rows, limit=30)
        if rows
        else "No team's pod was hit."
    )


def _recovery(it: PostMortem) -> Iterator[Block]:
    def row(each: Incident) -> list[Cell | str | int]:
        change = each.example and each.example.suspect_change
        undone = change and change.undone_at
        how = _ending(each, it.time_zone)
        how += (
            f" The suspected change was undone on {wording.moment(undone, it.time_zone)}." if undone else ""
        )
        return [Cell(_heading(each), each.incident_id), each.pods, each.pods_placed, each.pods_withdrawn, how]

    columns = ["Incident", "Pods", "Placed after waiting", "Withdrawn", "End"]
    yield table("", columns, [*map(row, it.incidents)], prose=["End"], limit=30)


def _lesser(it: PostMortem) -> Iterator[Section]:
    rows: list[list[str | int]] = [
        [
            f"{wording.title_of(each.failure_class)} in {each.cluster}",
            each.failures,
            each.workloads,
            wording.moment(each.first_seen, it.time_zone),
        ]
        for each in it.lesser_failures
    ]
    if rows:
        yield Section(
            "lesser",
            "Problems that made no incident",
            [table("", ["Cause", "Times", "Workloads", "First"], rows)],
        )
