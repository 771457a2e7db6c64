"""Figures and names as a person who is not an engineer would read them."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from whypending.explain.wording import capitalised, count, largest_units, listed
from whypending.report.figures import Action, Attainment, Miss, Report, Verdict
from whypending.report.gpu_figures import Percentiles

__all__ = ["capitalised", "count", "listed"]

NOTHING = "\N{EN DASH}"
PODS = {"gpu": "GPU pods", "other": "pods without GPUs", "all": "pods"}
OWNERS = {
    "platform": "Platform team",
    "provider": "Cloud provider",
    "workload": "Workload owners",
    "none": "No owner yet",
}
PROVIDERS = {"gke": "GKE", "aks": "AKS", "eks": "EKS", "coreweave": "CoreWeave", "other": "Other"}

_ACRONYMS = {"gpu", "cpu", "ip", "pvc", "nccl", "cuda", "oom"}
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_OWN_TIME = re.compile(r"(?:(?<= at )|(?<= since )|(?<= by ))\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ(?=[.,;])")
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def cause(failure_class: str) -> str:
    """`gpu_fragmented` as `GPU fragmented`, for use inside a sentence."""
    if failure_class == "unknown":
        return "unknown cause"
    return " ".join(word.upper() if word in _ACRONYMS else word for word in failure_class.split("_"))


def title_of(failure_class: str | None) -> str:
    return capitalised(cause(failure_class)) if failure_class else NOTHING


def number(value: float) -> str:
    if 0 < value < 0.05:
        return "<0.1"
    return f"{value:,.0f}" if value >= 9.95 or not value else f"{value:.1f}"


def gpu_hours(value: float) -> str:
    return "under 0.1 GPU-hours" if 0 < value < 0.05 else f"{number(value)} GPU-hours"


def percent(share: float | None, digits: int = 0) -> str:
    """Rounded down, so that 94.99% never reads as a target of 95% met."""
    if share is None:
        return NOTHING
    if 0 < share * 100 < 10**-digits:
        return f"<{10**-digits:g}%"
    floor = math.floor(round(share * 100 * 10**digits, 6)) / 10**digits
    return f"{floor:,.{0 if floor in (0, 100) else digits}f}%"


def attained(target: Attainment) -> str:
    """With as many decimals as the target has, and at least one."""
    return percent(target.attainment, max(1, len(f"{target.percent:g}".partition(".")[2])))


def duration(seconds: float | None, at_least: bool = False) -> str:
    """The two largest units."""
    if seconds is None:
        return NOTHING
    text = " ".join(f"{amount} {'min' if unit == 'm' else unit}" for amount, unit in largest_units(seconds))
    # "At least 0 s" would say nothing.
    return f"≥ {text}" if at_least and seconds >= 1 else text


def may_grow(waits: Percentiles, seconds: float) -> bool:
    """Whether unfinished waits could still raise this percentile. They cannot if all are already longer."""
    return waits.shortest_unfinished_seconds is not None and waits.shortest_unfinished_seconds <= seconds


def percentile(waits: Percentiles, seconds: float) -> str:
    return duration(seconds, may_grow(waits, seconds))


def p95(waits: Percentiles) -> str:
    """For a sentence."""
    seconds = waits.p95_seconds // 60 * 60 if waits.p95_seconds >= 600 else waits.p95_seconds
    return f"{'at least ' * (seconds >= 1 and may_grow(waits, waits.p95_seconds))}{duration(seconds)}"


def covered_by(target: Verdict) -> str:
    """`GPU pods of team speech in prod`."""
    work = (
        PODS[target.work]
        if target.measure == "time_to_schedule"
        else PODS[target.work].replace("pods", "jobs")
    )
    narrowing = {
        "of kind": target.kind,
        "of team": target.team,
        "in": target.cluster,
        "at priority": target.priority_class,
    }
    return " ".join([work, *(f"{words} {name}" for words, name in narrowing.items() if name)])


def in_time(target: Verdict) -> str:
    verb = "scheduled" if target.measure == "time_to_schedule" else "started"
    return f"{verb} within {duration(target.within_seconds)}"


def part_name(miss: Miss, target: Verdict) -> str:
    of_kind = f"pods of {miss.name}s" if target.measure == "time_to_schedule" else f"{miss.name}s"
    return {"team": f"team {miss.name}", "kind": of_kind}.get(miss.part, miss.name)


def family_name(family: str | None) -> str:
    return family or "Any, or not known"


def saving(action: Action) -> str:
    if action.gpu_hours_saved:
        return f"{gpu_hours(action.gpu_hours_saved)} of work"
    return f"work without GPUs for {duration(action.wait_hours_saved * 3600)}"


def quoted(text: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{text}\N{RIGHT DOUBLE QUOTATION MARK}"


def uncapitalised(sentence: str) -> str:
    """An acronym or a name keeps its capital."""
    return sentence[0].lower() + sentence[1:] if sentence.partition(" ")[0].istitle() else sentence


def cost(amount: float | None, currency: str, unpriced_gpu_hours: float) -> str:
    return f"{'at least ' * bool(unpriced_gpu_hours)}{money(amount, currency)}"


def money(amount: float | None, currency: str) -> str:
    return NOTHING if amount is None else f"{amount:,.{0 if amount >= 100 else 2}f} {currency}"


def moment(at: datetime, time_zone: str) -> str:
    """In English whatever the locale, so that the same week gives the same report."""
    local = at.astimezone(ZoneInfo(time_zone))
    return f"{_DAYS[local.weekday()]} {local.day} {MONTHS[local.month - 1][:3]} {local:%H:%M}"


def with_moments(summary: str, time_zone: str) -> str:
    """A finding's summary, with its timestamps rewritten in the report's format and time zone."""

    def local(match: re.Match[str]) -> str:
        try:
            return moment(datetime.fromisoformat(match[0]), time_zone)
        except (ValueError, OverflowError):
            # A quoted message may hold anything.
            return match[0]

    return _OWN_TIME.sub(local, summary)


def dates(report: Report) -> str:
    """`14 to 20 December 2026`, or `December 2026`."""
    first = report.started_at.astimezone(ZoneInfo(report.time_zone)).date()
    if report.period == "month":
        return f"{MONTHS[first.month - 1]} {first.year}"
    last = first + timedelta(days=6)
    month = f" {MONTHS[first.month - 1]}" if first.month != last.month else ""
    year = f" {first.year}" if first.year != last.year else ""
    return f"{first.day}{month}{year} to {last.day} {MONTHS[last.month - 1]} {last.year}"


def subject(report: Report) -> str:
    parts = [f"team {report.team}" if report.team else "", f"cluster {report.cluster}" * bool(report.cluster)]
    return " in ".join(filter(None, parts)) or "the fleet"


def title(report: Report) -> str:
    return f"Scheduling reliability of {subject(report)}, {report.label}{' (simulated)' * report.simulated}"


def data_held(weeks: Sequence[str]) -> str:
    if not weeks:
        return "The store holds no data yet."
    return f"The store holds data for {listed(weeks[::-1], 6)}."
