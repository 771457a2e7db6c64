"""How long waits last, from some that have ended and some that have not (Kaplan and Meier)."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

import msgspec

FEWEST, LATEST, HISTORY = 30, 300, timedelta(weeks=4)


class Wait(NamedTuple):
    seconds: float
    # If not, it is still open or was given up, and would have lasted longer.
    has_started: bool
    was_abandoned: bool = False


class UsualWait(msgspec.Struct, frozen=True):
    """If left to wait, half of like requests started within the first time, and nine in ten the second."""

    # Null if that many were never seen to start: it is longer than `longest_seconds`.
    p50_seconds: float | None
    p90_seconds: float | None
    waits: int
    abandoned: int
    longest_seconds: float


def usual_wait(circles: Iterable[Sequence[Wait]], age: float = 0) -> UsualWait | None:
    """From the first of ever wider circles that has enough waits which outlasted `age`, the latest first."""
    for circle in circles:
        waits = sorted(each for each in circle[:LATEST] if not age or each.seconds > age)
        if len(waits) >= FEWEST:
            abandoned = sum(each.was_abandoned for each in waits)
            return UsualWait(_bound(waits, 0.5), _bound(waits, 0.9), len(waits), abandoned, waits[-1].seconds)
    return None


def _bound(ordered: Sequence[Wait], share: float) -> float | None:
    surviving, at_risk = 1.0, len(ordered)
    for seconds, alike in groupby(ordered, key=lambda each: each.seconds):
        started = [each.has_started for each in alike]
        surviving *= 1 - sum(started) / at_risk
        at_risk -= len(started)
        if surviving <= 1 - share + 1e-9:
            return float(seconds)
    return None
