"""Back-tests the usual wait's 90% bound on a public trace, in time order. See `docs/accuracy.md`.

Usage: python -m scripts.backtest_usual_wait TRACE...
"""

import csv
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from whypending.present.survival import HISTORY, LATEST, Wait, usual_wait

AGES = (0, 60, 600)
_MOST_FORECASTS = 4000
_WEEK = 7 * 86_400
_FEWEST_IN_A_WEEK = 20


class Request(NamedTuple):
    submitted: float
    # When it started, was given up, or the trace ended.
    until: float
    has_started: bool
    size: float

    @property
    def seconds(self) -> float:
        return self.until - self.submitted

    def as_of(self, now: float) -> Wait:
        """What was known then. A wait that ends later is still open."""
        return Wait(min(self.until, now) - self.submitted, self.has_started and self.until <= now)


class Outcome(NamedTuple):
    week: int
    bound: float
    seconds: float
    # None if it was given up before the bound, since its full wait is then unknown.
    is_covered: bool | None


def read(path: Path) -> list[Request]:
    with path.open() as file:
        if path.suffix == ".swf":
            jobs = (list(map(float, line.split())) for line in file if line.strip() and line[0] != ";")
            return sorted(Request(it[1], it[1] + it[2], True, it[7]) for it in jobs if it[2] >= 0)
        return sorted(
            Request(
                float(pod["creation_time"]),
                float(pod["scheduled_time"] or pod["deletion_time"]),
                bool(pod["scheduled_time"]),
                float(pod.get("num_gpu") or pod.get("gpu_request") or 0),
            )
            for pod in csv.DictReader(file)
            if pod["creation_time"] and (pod["scheduled_time"] or pod["deletion_time"])
        )


def band(size: float) -> int:
    """The size band, as in `present/usual_waits.py`: 1, up to 8, up to 64 and so on."""
    return math.ceil(math.log2(max(size, 1)) / 3)


def forecast(requests: list[Request], own: Request, age: float) -> float | None:
    now = own.submitted + age
    earlier = [
        each
        for each in reversed(requests)
        if now - HISTORY.total_seconds() <= each.submitted <= now
        and each is not own
        and (each.size > 0) == (own.size > 0)
        # A request from the same second may have come after this one.
        and each.submitted < now
    ]
    alike = [each for each in earlier if band(each.size) == band(own.size)]
    usual = usual_wait(([it.as_of(now) for it in circle[:LATEST]] for circle in (alike, earlier)), age)
    return usual.p90_seconds if usual else None


def rows(path: Path) -> Iterator[str]:
    requests = read(path)
    for age in AGES:
        asked = [each for each in requests if not age or each.seconds > age]
        asked = asked[:: math.ceil(len(asked) / _MOST_FORECASTS)]
        outcomes = [
            Outcome(
                int(each.submitted // _WEEK),
                bound,
                each.seconds,
                False if each.seconds > bound else each.has_started or None,
            )
            for each in asked
            if (bound := forecast(requests, each, age)) is not None
        ]
        decided = [each for each in outcomes if each.is_covered is not None]
        weeks = defaultdict(list)
        for each in decided:
            weeks[each.week].append(bool(each.is_covered))
        worst = min(
            (sum(it) / len(it) for it in weeks.values() if len(it) >= _FEWEST_IN_A_WEEK), default=None
        )
        covered = sum(bool(each.is_covered) for each in outcomes)
        cells = [path.name, f"{age} s", f"{len(asked):,}", f"{1 - len(outcomes) / len(asked):.0%}"]
        if decided:
            cells += [f"{covered / len(decided):.0%}", f"{covered / len(outcomes):.0%}"]
            cells += ["" if worst is None else f"{worst:.0%}"]
            bound, waited = median(it.bound for it in outcomes), median(it.seconds for it in outcomes)
            cells += [f"{bound:,.0f} s / {waited:,.0f} s"]
        yield f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| trace | age | asked | no bound | covered | undecided as misses | worst week | bound / wait |")
    print("| --- " * 8 + "|")
    for name in sys.argv[1:]:
        print(*rows(Path(name)), sep="\n", flush=True)
