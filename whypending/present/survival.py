"""Estimates how long waits last, allowing for those that have not ended (the Kaplan-Meier estimator)."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

import msgspec

FEWEST, LATEST, HISTORY = 30, 300, timedelta(weeks=4)


class Wait(NamedTuple):
    seconds: float
    # False if the wait is still open or was abandoned. Its true length is then more than `seconds`.
    has_started: bool
    was_abandoned: bool = False


class UsualWait(msgspec.Struct, frozen=True):
    """The median and 90th percentile of the wait of similar requests, had none been abandoned."""

    # Null if too few requests started to reach that percentile. It is then longer than `longest_seconds`.
    p50_seconds: float | None
    p90_seconds: float | None
    waits: int
    abandoned: int
    longest_seconds: float


def usual_wait(samples: Iterable[Sequence[Wait]], age: float = 0) -> UsualWait | None:
    """The estimate from the first sample that has enough waits longer than `age`.

    The samples go from the most similar requests to the least, and each has its newest waits first.
    """
    for sample in samples:
        waits = sorted(each for each in sample[:LATEST] if not age or each.seconds > age)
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
