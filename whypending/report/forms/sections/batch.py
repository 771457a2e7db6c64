"""Queues, gangs, interruptions and pods without requests."""

from collections.abc import Iterator

from whypending.report.figures import Interruptions, Report
from whypending.report.forms.blocks import Block, Cell, table
from whypending.report.wording import NOTHING, duration, listed, title_of

_INTERRUPTIONS = {"upgrade": "Node drained", "own_failure": "The job's own failure"}
_ALWAYS_SHOWN = ("spot_reclaim", "upgrade", "own_failure")


def blocks(report: Report) -> Iterator[Block]:
    batch = report.batch
    if batch.queues:
        yield table(
            "Waits by queue",
            ["Queue", "Submissions", "Not admitted", "Median wait", "Longest"],
            [
                [
                    Cell(each.queue, each.cluster),
                    each.attempts,
                    each.not_admitted,
                    duration(each.median_seconds, each.not_admitted > 0),
                    duration(each.longest_seconds, each.not_admitted > 0),
                ]
                for each in batch.queues
            ],
        )
    if batch.gangs:
        yield table(
            "Gangs: jobs of several pods, measured to the last",
            ["Kind", "Attempts", "Placed whole", "Evicted", "In queue", "Provisioning", "Start-up"],
            [
                [
                    each.workload_kind or "Unknown",
                    each.attempts,
                    each.placed_whole,
                    each.evicted,
                    duration(each.median_queue_seconds, each.lower_bound),
                    duration(each.median_provisioning_seconds, each.lower_bound),
                    duration(each.median_startup_seconds),
                ]
                for each in batch.gangs
            ],
            note="Times are medians.",
        )
    if batch.interruptions:
        rows = [_interruptions(each) for each in batch.interruptions]
        seen = {each.interruption for each in batch.interruptions}
        rows += [[_name(kind), 0, 0, 0] for kind in _ALWAYS_SHOWN if kind not in seen]
        yield table("Interruptions", ["Cause", "Times", "Jobs", "Pods"], rows)
    if batch.without_requests:
        yield table(
            "Batch pods that request neither CPU nor memory",
            ["Team", "Pods", "Jobs", "For example"],
            [
                [Cell(each.team or NOTHING, each.cluster), each.pods, each.jobs, each.example or NOTHING]
                for each in batch.without_requests
            ],
            prose=["For example"],
        )
    parts = {
        "queued jobs": batch.queues,
        "gangs": batch.gangs,
        "interruptions": batch.interruptions,
        "batch pods without resource requests": batch.without_requests,
    }
    if absent := [name for name, rows in parts.items() if not rows]:
        yield f"No {listed(absent, last='or')} are on record for this {report.period}."


def _interruptions(it: Interruptions) -> list[Cell | str | int]:
    reasons = ", ".join(
        f"{n:,} for {reason.replace('_', '-')}" for reason, n in sorted(it.drain_reasons.items())
    )
    return [Cell(_name(it.interruption), reasons), it.count, it.jobs, it.pods]


def _name(interruption: str) -> str:
    return _INTERRUPTIONS.get(interruption, title_of(interruption))
