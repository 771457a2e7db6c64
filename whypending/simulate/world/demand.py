"""When things happen: random arrivals that follow the hour, the weekday and the week."""

import math
import random
from collections.abc import Iterator

from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.times import DAY, HOUR

# Keeps the mean of the working-week curve at one.
_WEEKDAY, _WEEKEND = 1.2, 0.5


def week_factor(scene: Scene, at: float, spread: float) -> float:
    """How much more or less than usual this story happens in this cluster in the week of `at`."""
    # The epoch was a Thursday, and weeks begin on Monday.
    week = int((at + 3 * DAY) // (7 * DAY))
    draw = random.Random(f"{scene.world.fleet.seed}/{scene.world.name}/{scene.origin['story']}/{week}")
    return draw.lognormvariate(-(spread**2) / 2, spread)


def _working_hours(at: float) -> float:
    daily = 1 + 0.5 * math.cos((at % DAY / HOUR - 16) * math.pi / 12)
    return daily * (_WEEKEND if (at // DAY + 3) % 7 >= 5 else _WEEKDAY)


def arrivals(scene: Scene, per_hour: float, spread: float) -> Iterator[float]:
    """The times of a Poisson process whose rate changes on the hour."""
    at, need = scene.now, scene.random.expovariate(1)
    factor, factor_day = 1.0, -1.0
    while per_hour and at < scene.world.end:
        if at // DAY != factor_day:
            factor, factor_day = week_factor(scene, at, spread), at // DAY
        rate = per_hour / HOUR * factor * _working_hours(at)
        hour_ends = (at // HOUR + 1) * HOUR
        while at + need / rate < hour_ends:
            at += need / rate
            need = scene.random.expovariate(1)
            yield at
        need -= (hour_ends - at) * rate
        at = hour_ends
