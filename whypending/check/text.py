"""Forecasts for a terminal: the best cluster in full, and the others in a line each."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import RenderableType

from whypending.check.forecasts import Forecast, PoolRoom, Verdict
from whypending.explain import wording
from whypending.present import screens, usual_waits
from whypending.present.screens import Column, line

_MOST_CLUSTERS = 10
_HEADLINES: dict[Verdict, tuple[str, str]] = {
    "fits": ("FITS", screens.GOOD),
    "scales": ("SCALES", screens.GOOD),
    "waits": ("WAITS", screens.DOUBTFUL),
    "unknown": ("UNKNOWN", screens.DOUBTFUL),
    "never": ("NEVER as written", screens.BAD),
}


def page(forecasts: Sequence[Forecast]) -> Iterator[RenderableType]:
    for number, (_, alike) in enumerate(groupby(forecasts, lambda it: (it.kind, it.namespace, it.name))):
        best, *others = alike
        yield from [""] * bool(number)
        yield from _in_full(best)
        if others:
            yield ""
            rows = [(it.cluster, it.verdict, it.root_cause, _briefly(it)) for it in others[:_MOST_CLUSTERS]]
            yield screens.table(
                [Column("ELSEWHERE"), Column("VERDICT"), Column("CAUSE"), Column("WHY", True)], rows
            )
            more = f"And {len(others) - _MOST_CLUSTERS:,} more. " * (len(others) > _MOST_CLUSTERS)
            yield line(f"{more}--cluster NAME shows one in full.", screens.QUIET)


def _briefly(it: Forecast) -> str:
    first = wording.cut(it.blockers[0].summary if it.blockers else it.summary, 110)
    return first + (f" (and {len(it.blockers) - 1} more)" if it.blockers[1:] else "")


def _in_full(it: Forecast) -> Iterator[RenderableType]:
    size = wording.count(it.pods, "pod") + (f", {wording.count(it.gpus, 'GPU')}" if it.gpus else "")
    age = None if it.data_age_seconds is None else f"data {wording.duration(it.data_age_seconds)} old"
    where = ", ".join(filter(None, (it.cluster, age)))
    yield line(f"{it.kind} {it.namespace}/{it.name}: {size}{f' ({where})' if where else ''}", "bold")
    headline, style = _HEADLINES[it.verdict]
    if not it.blockers:
        yield screens.prose((f"{headline}. ", style), it.summary)
        yield from [screens.prose(it.fix)] * (it.fix not in ("Submit it.",) and it.verdict != "scales")
    else:
        count = wording.count(len(it.blockers), "reason")
        yield screens.prose(
            (f"{headline}.", style),
            f" {count}:" if it.blockers[0].verdict == it.verdict else f" {it.summary}",
        )
        for number, blocker in enumerate(it.blockers, 1):
            fix, *yaml = blocker.fix.split("\n")
            yield screens.labelled(f"{number:>3}", f"{blocker.failure_class}: {blocker.summary} {fix}", 5)
            yield from (screens.Verbatim(f"       {each}") for each in yaml)
        if "delete it first" in it.fix:
            yield screens.prose(f"This {it.kind} exists, and cannot be edited: delete it, then apply.")
    if it.pools:
        yield ""
        columns = ["POOL", "VERDICT", "FREE GPUS", "ROOM", "TO GROW", "AHEAD"]
        heads = [
            *(Column(name, is_number=place > 1) for place, name in enumerate(columns)),
            Column("NOTES", True),
        ]
        yield screens.table(heads, map(_pool_row, it.pools))
    yield ""
    facts = {
        "Usual wait": it.usual_wait and wording.capitalised(usual_waits.told(it.usual_wait)),
        "Found": "; ".join(it.checked),
        "Not checked": "; ".join(it.not_checked),
        "Limits": " ".join(it.limits),
    }
    yield from (screens.labelled(label, text, 13) for label, text in facts.items() if text)


def _pool_row(it: PoolRoom) -> list[object]:
    notes = [
        f"needs {', '.join(it.needs)}" if it.needs else None,
        f"{it.nodes_out_of_service:,} of {it.nodes:,} nodes out of service"
        if it.nodes_out_of_service
        else None,
        it.failure_class
        and f"{it.failure_class}{f' ({it.recent_failures:,} lately)' if it.recent_failures else ''}",
    ]
    to_grow = "?" if it.room_to_grow is None else it.room_to_grow
    verdict = f"then {it.verdict}" if it.needs else it.verdict
    return [
        it.pool or "(none)",
        verdict,
        it.free_gpus,
        it.free_room,
        to_grow,
        it.pods_ahead,
        "; ".join(filter(None, notes)),
    ]
