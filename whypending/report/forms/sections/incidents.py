"""Each top incident as a short story, with its chain."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from whypending.explain import Evidence
from whypending.explain.wording import gist, group_name, kind_name
from whypending.model.text import shell_word
from whypending.report import wording
from whypending.report.figures import Incident, Report
from whypending.report.forms.blocks import Block, Story
from whypending.report.measuring.scope import TREND_LENGTH
from whypending.report.wording import count, number

_MESSAGE_LENGTH = 240
_CHECKS = 2
_ROUTINE = {"Pulling", "Pulled"}


def blocks(report: Report) -> Iterator[Block]:
    if not report.incidents:
        yield f"No incident is on record for this {report.period}."
        return
    if report.incident_count > len(report.incidents):
        yield f"These matter most of the {report.period}'s {report.incident_count:,} incidents."
    for rank, incident in enumerate(report.incidents, 1):
        yield _story(rank, incident, report.time_zone, report.period)


def _story(rank: int, incident: Incident, zone: str, period: str) -> Story:
    fix, _, yaml = incident.fix.partition("\n")
    hours, in_all = number(incident.gpu_hours), number(incident.gpu_hours_in_all)
    inferred = " The cause is inferred." * (incident.confidence == "inferred")
    finer = f" ({incident.cause_detail})" if incident.cause_detail else ""
    last_seen = incident.ended_at or incident.started_at + timedelta(seconds=incident.duration_seconds)
    return Story(
        heading=f"{rank}. {wording.title_of(incident.root_cause)}{finer} in {incident.cluster}",
        place=group_name(incident.subject or ""),
        owner=wording.OWNERS[incident.owner],
        facts=[
            ("Began", wording.moment(incident.started_at, zone)),
            ("Lasted", wording.duration(incident.duration_seconds, incident.ended_at is None)),
            ("Pods", f"{incident.pods:,}"),
            *[("Teams", wording.listed(incident.teams, 3))] * bool(incident.teams),
            ("GPU-hours", hours if hours == in_all else f"{hours} ({in_all} in all)"),
            # An incident counts as ended only after half an hour of quiet.
            ("Ended" if incident.ended_at else "Last seen", wording.moment(last_seen, zone)),
            *_recurrence(incident, f"{TREND_LENGTH} {period}s"),
        ],
        summary=wording.with_moments(incident.summary, zone) + inferred,
        fix=fix,
        yaml=yaml,
        chain_title=f"The chain for {incident.example}" if incident.example else "Look further",
        chain=steps(incident.chain, zone),
        commands=[
            f"whypending explain --incident {shell_word(incident.incident_id)}",
            *incident.checks[:_CHECKS],
        ],
    )


def steps(chain: Sequence[Evidence], zone: str) -> list[tuple[str, str, str]]:
    return [_step(link, zone) for link in _first_of_each(chain)]


def _step(link: Evidence, zone: str) -> tuple[str, str, str]:
    times = f"\N{MULTIPLICATION SIGN}{link.count}" * (link.count > 1)
    what = " ".join(filter(None, [kind_name(link.kind), link.reason, times]))
    when = wording.moment(link.at, zone) if link.at else ""
    return when, what, gist(link.message, _MESSAGE_LENGTH) or link.name or ""


def _recurrence(incident: Incident, trend: str) -> Iterator[tuple[str, str]]:
    def times(n: int) -> str:
        return {1: "once", 2: "twice"}.get(n) or count(n, "time")

    repeats = {"before": incident.times_before, "since": incident.times_since}
    if said := [f"{times(n)} {when}" for when, n in repeats.items() if n]:
        yield "It also happened", wording.capitalised(" and ".join(said))
    if incident.similar:
        yield (
            "Same cause elsewhere in the cluster",
            f"{wording.capitalised(times(incident.similar))} in {trend}",
        )


def _first_of_each(chain: Sequence[Evidence]) -> list[Evidence]:
    """Retries say the same again. `explain` and the JSON form keep them."""
    firsts: dict[tuple[str | None, str], Evidence] = {}
    for link in chain:
        if link.reason not in _ROUTINE:
            firsts.setdefault((link.kind, link.reason), link)
    return list(firsts.values())
