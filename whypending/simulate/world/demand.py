"""When things happen: random arrivals that follow the hour, the weekday and the week."""

import math
import random
from collections.abc import Iterator

from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.times import DAY, HOUR

# Keeps the mean of the working-week curve at one.
_WEEKDAY, _WEEKEND = 1.2, 0.5
_PEAK = 1.5 * _WEEKDAY
# The epoch was a Thursday, and weeks begin on Monday.
_MONDAY = 3 * DAY


def _week(at: float) -> int:
    return int((at + _MONDAY) // (7 * DAY))


def week_factor(scene: Scene, at: float, spread: float) -> float:
    """How much more or less than usual this story happens in this cluster in the week of `at`."""
    week = _week(at)
    draw = random.Random(f"{scene.world.fleet.seed}/{scene.world.name}/{scene.origin['story']}/{week}")
    return draw.lognormvariate(-(spread**2) / 2, spread)


def _working_hours(at: float) -> float:
    daily = 1 + 0.5 * math.cos((at % DAY / HOUR - 16) * math.pi / 12)
    return daily * (_WEEKEND if (at + _MONDAY) // DAY % 7 >= 5 else _WEEKDAY)


def arrivals(scene: Scene, per_hour: float, spread: float) -> Iterator[float]:
    """The times of a Poisson process: drawn at each week's peak rate, and thinned to the hour's."""
    at = scene.now
    while per_hour and at < scene.world.end:
        peak_rate = per_hour / HOUR * week_factor(scene, at, spread) * _PEAK
        week_ends = (_week(at) + 1) * 7 * DAY - _MONDAY
        while (at := at + scene.random.expovariate(peak_rate)) < week_ends:
            if scene.random.random() * _PEAK < _working_hours(at):
                yield at
        at = week_ends
