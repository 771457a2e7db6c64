"""ISO weeks and months in a time zone. Each runs from midnight to midnight, however many hours that is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from whypending.model.errors import WhypendingError

_YEAR = r"((?:19[7-9]|2[0-9]{2})[0-9])"
_DASH = "-\u2010-\u2015"


class PeriodError(WhypendingError):
    """What was given as a week or a month names none."""


@dataclass(frozen=True)
class Period(ABC):
    first_day: date
    zone: ZoneInfo

    noun: ClassVar[Literal["week", "month"]]
    # The year and the number, and how to say that a text lacks them.
    _pattern: ClassVar[str]
    complaint: ClassVar[str]

    @classmethod
    def parse(cls, text: str, zone: ZoneInfo) -> Self | None:
        match = re.fullmatch(cls._pattern, text.strip(), re.IGNORECASE)
        try:
            return cls(cls._first_day(int(match[1]), int(match[2])), zone) if match else None
        except ValueError:
            return None

    @property
    def start(self) -> datetime:
        """In UTC, where subtraction is not misled by a change of clocks."""
        return datetime.combine(self.first_day, time(), self.zone).astimezone(UTC)

    @property
    def end(self) -> datetime:
        return self.shifted(1).start

    @classmethod
    @abstractmethod
    def of(cls, moment: datetime, zone: ZoneInfo) -> Self: ...

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def shifted(self, steps: int) -> Self: ...

    @staticmethod
    @abstractmethod
    def _first_day(year: int, number: int) -> date: ...


class Week(Period):
    noun = "week"
    _pattern = rf"{_YEAR}[{_DASH} ]?W([0-9]{{1,2}})"
    complaint = "is not an ISO week. Write it as YYYY-Www"

    @classmethod
    def of(cls, moment: datetime, zone: ZoneInfo) -> Self:
        day = moment.astimezone(zone).date()
        return cls(day - timedelta(days=day.weekday()), zone)

    @property
    def label(self) -> str:
        year, number, _ = self.first_day.isocalendar()
        return f"{year}-W{number:02}"

    def shifted(self, steps: int) -> Self:
        return type(self)(self.first_day + timedelta(weeks=steps), self.zone)

    @staticmethod
    def _first_day(year: int, number: int) -> date:
        return date.fromisocalendar(year, number, 1)


class Month(Period):
    noun = "month"
    _pattern = rf"{_YEAR}[{_DASH}/]([0-9]{{1,2}})"
    complaint = "is not a month. Write it as YYYY-MM"

    @classmethod
    def of(cls, moment: datetime, zone: ZoneInfo) -> Self:
        return cls(moment.astimezone(zone).date().replace(day=1), zone)

    @property
    def label(self) -> str:
        return f"{self.first_day:%Y-%m}"

    def shifted(self, steps: int) -> Self:
        years, month = divmod(self.first_day.month - 1 + steps, 12)
        return type(self)(date(self.first_day.year + years, month + 1, 1), self.zone)

    @staticmethod
    def _first_day(year: int, number: int) -> date:
        return date(year, number, 1)


def runs(periods: Iterable[Period]) -> list[str]:
    """Consecutive ones as one range each: `2026-W43 to 2026-W47`."""
    found: list[list[Period]] = []
    for period in sorted(periods, key=lambda each: each.first_day):
        if found and found[-1][-1].shifted(1) == period:
            found[-1].append(period)
        else:
            found.append([period])
    return [run[0].label if len(run) == 1 else f"{run[0].label} to {run[-1].label}" for run in found]
