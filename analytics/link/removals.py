"""Matches the autoscaler's removal of an unregistered machine to a scale-up.

The event names no node group.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.analytics.config import BACKOFF, ECHO, SKEW

# The autoscaler's own deadline may be shorter than ours.
_EARLY = timedelta(minutes=5)


class Missed(NamedTuple):
    """A scale-up that did not succeed."""

    over_at: datetime
    scale_up_id: str
    # The part of its group's name that GKE and AKS repeat in a machine's id.
    group_key: str | None
    missing_nodes: int | None
    # A scale-up that the cloud refused has no machine to remove.
    was_refused: bool


def share_out(removals: Iterable[tuple[datetime, str | None]], missed: list[Missed]) -> list[str | None]:
    """The id of the scale-up for each removal. `removals` are pairs of time and machine, sorted by time."""
    missing = {each.scale_up_id: each.missing_nodes for each in missed}
    placed: dict[str | None, str] = {}
    found = []
    for at, machine in removals:

        def distance(it: Missed, at: datetime = at, machine: str = machine or "") -> tuple[object, ...]:
            is_named = bool(it.group_key and it.group_key in machine.lower())
            # The autoscaler removes machines in the order in which their scale-ups timed out, within a loop
            # or two.
            is_prompt = at - ECHO <= it.over_at <= at + SKEW
            nearness = it.over_at - at if is_prompt else abs(it.over_at - at)
            return (
                not is_named,
                it.was_refused,
                missing[it.scale_up_id] == 0,
                not is_prompt,
                nearness,
                it.scale_up_id,
            )

        near = [each for each in missed if at - BACKOFF <= each.over_at - _EARLY <= at]
        if near and (machine is None or machine not in placed):
            placed[machine] = chosen = min(near, key=distance).scale_up_id
            count = missing[chosen]
            missing[chosen] = count and count - (machine is not None)
        found.append(placed.get(machine) if near else None)
    return found
