"""Says how and when a problem ended, with no more precision than the records support."""

from collections.abc import Sequence
from datetime import datetime

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.load.rows import Conclusion, Sighting
from whypending.explain.undated import LINE_SPREAD
from whypending.model.catalogue import FailureClass


def sentence(
    row: Conclusion, entry: FailureClass, detail: Detail, sightings: Sequence[Sighting]
) -> str | None:
    if row.ended_at is None or row.kind == "NodeGroup":
        return None
    at = wording.moment(row.ended_at)
    if detail.is_final or entry.traits.is_momentary:
        return _happened(row.since or row.ended_at, row)
    if row.missing_at and row.missing_at > row.ended_at:
        gone = wording.moment(row.missing_at)
        return f"It was last seen at {at}, and was gone by {gone}. How this ended is not on record."
    if row.last_seen_at and not row.missing_at:
        return f"It was last seen at {at}. Nothing has looked at it since, so this may not have ended."
    if row.kind != "Pod":
        if any(seen.role == "fault" and seen.last_at == row.ended_at for seen in sightings):
            return f"It was last seen at {at}."
        if row.placed_at != row.ended_at:
            return f"This ended at {at}."
        how = "was admitted" if row.admitted_at == row.ended_at else "left its queue without being admitted"
        return f"This ended at {at}, when it {how}."
    if row.bound_by and row.bound_by == row.ended_at:
        return f"The wait ended at {at}, when the pod was placed{f' on {row.node}' if row.node else ''}."
    if recovered(row, entry):
        return f"This ended at {at}, and the pod became ready."
    if row.gone_at and row.gone_at <= row.ended_at:
        how = "finished or was deleted" if row.bound_by else "was deleted without ever being placed"
        return f"This ended {_at_or_by(row.ended_at, row)}, when the pod {how}."
    if entry.traits.recurs and row.needs.has_record:
        return f"It has run again since {at}, and may yet crash again."
    return f"This ended at {at}." if row.needs.has_record else f"It was last seen at {at}."


def _happened(at: datetime, row: Conclusion) -> str:
    """A report with no time of its own was given the pod's start time or the time of reading, so word it
    loosely."""
    if at == row.bound_by and row.needs.has_record:
        return f"This happened at or after {wording.moment(at)}."
    return f"This happened {_at_or_by(at, row)}."


def _at_or_by(at: datetime, row: Conclusion) -> str:
    return f"{'by' if row.clock and at >= row.clock - LINE_SPREAD else 'at'} {wording.moment(at)}"


def recovered(row: Conclusion, entry: FailureClass) -> bool:
    """Whether a pod that could not start has since been Ready.

    Not for crashes: a pod can be Ready between them.
    """
    was_ready = row.ready_at is not None and row.since is not None and row.ready_at >= row.since
    return was_ready and entry.traits.blocks_start
