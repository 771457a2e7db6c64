"""ISO weeks in a time zone. One runs from Monday's midnight to the next, however many hours that is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from whypending.model.errors import WhypendingError

_LABEL = re.compile(r"((?:19[7-9]|2[0-9]{2})[0-9])[-\u2010-\u2015 ]?W([0-9]{1,2})", re.IGNORECASE)


class WeekError(WhypendingError):
    """What was given as a week names none."""


@dataclass(frozen=True)
class Week:
    monday: date
    zone: ZoneInfo

    @classmethod
    def of(cls, moment: datetime, zone: ZoneInfo) -> Self:
        day = moment.astimezone(zone).date()
        return cls(day - timedelta(days=day.weekday()), zone)

    @classmethod
    def parse(cls, text: str, zone: ZoneInfo) -> Self | None:
        if not (match := _LABEL.fullmatch(text.strip())):
            return None
        try:
            return cls(date.fromisocalendar(int(match[1]), int(match[2]), 1), zone)
        except ValueError:
            return None

    @property
    def label(self) -> str:
        year, number, _ = self.monday.isocalendar()
        return f"{year}-W{number:02}"

    @property
    def start(self) -> datetime:
        """In UTC, where subtraction is not misled by a change of clocks."""
        return datetime.combine(self.monday, time(), self.zone).astimezone(UTC)

    @property
    def end(self) -> datetime:
        return self.shifted(1).start

    def shifted(self, weeks: int) -> Self:
        return type(self)(self.monday + timedelta(weeks=weeks), self.zone)


def runs(weeks: Iterable[Week]) -> list[str]:
    """Consecutive weeks as one range each: `2026-W43 to 2026-W47`."""
    found: list[list[Week]] = []
    for week in sorted(weeks, key=lambda week: week.monday):
        if found and found[-1][-1].shifted(1) == week:
            found[-1].append(week)
        else:
            found.append([week])
    return [run[0].label if len(run) == 1 else f"{run[0].label} to {run[-1].label}" for run in found]
