"""Simulated time is seconds since the epoch; objects spell it as Kubernetes does."""

import time
from collections.abc import Generator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeAlias

MINUTE = 60
HOUR = 3600
DAY = 86_400

Json: TypeAlias = dict[str, Any]
# A process: it acts, then yields the number of seconds until it acts again.
Steps: TypeAlias = Generator[float, None, None]


@lru_cache(maxsize=1024)
def _to_the_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def stamp(at: float) -> str:
    return _to_the_second(int(at))


def micro_stamp(at: float) -> str:
    return f"{stamp(at)[:-1]}.{int(at % 1 * 1e6):06d}Z"


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(int(at), UTC)


def go_duration(seconds: float) -> str:
    """Spell a duration as Go does: `15m4.2s`."""
    minutes, millis = divmod(round(seconds * 1000), 60_000)
    hours, minutes = divmod(minutes, 60)
    lead = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{lead}{millis / 1000:g}s"
