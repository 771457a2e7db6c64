"""When each line of a text was written, from its own time or age and from those of the lines around it."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.times import AmbiguousDateError, date_order, parse_age, parse_time

When = datetime | timedelta | None

_MICROSECOND = timedelta(microseconds=1)
_HALF_DAY = timedelta(hours=12)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK = re.compile(r"(?<![\d:+-])\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AaPp][Mm])?")
_PLAIN_HOUR = re.compile(r"(?:.* )?(\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)?")
# A text can have millions of lines, so each moment is kept as one number of microseconds: a time
# counts up from 1970, and an age counts down from zero.
_UNKNOWN = -(2**63)

# Neighbouring lines often have the same time or age.
_parse_time = lru_cache(maxsize=256)(parse_time)
_parse_age = lru_cache(maxsize=256)(parse_age)


class Timeline:
    """Needs two passes over the lines: `survey` for how they write times, and then `settle`."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._day_first: bool | None = None
        self._may_lack_pm = True
        self._firsts, self._lasts = array("q"), array("q")
        self._previous_time: datetime | None = None

    def survey(self, last: str) -> None:
        if ":" not in last:
            return
        if self._day_first is None:
            self._day_first = date_order(last)
        if self._may_lack_pm and (hour := _PLAIN_HOUR.fullmatch(last)):
            self._may_lack_pm = 1 <= int(hour[1]) <= 12

    def settle(self, written: Iterable[tuple[str, str]]) -> None:
        """Takes each line's first and last sighting as written: an age, a time, or a time of day."""
        clocks = _TimesOfDay()
        for index, (first, last) in enumerate(written):
            when = self._with_pm(last, self._when(last))
            if when is None:
                clocks.add(index, last)
            self._firsts.append(_number(self._when(first)))
            self._lasts.append(_number(when))
        for index, age in clocks.ages():
            self._lasts[index] = age
        self._fill_gaps()
        self._keep_order()
        for start in range(0, len(self._lasts), 10_000):
            numbers = self._lasts[start : start + 10_000]
            self._reading.clock.note(_EPOCH + number * _MICROSECOND for number in numbers if number > 0)

    def moments(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        """Each line's first and last sighting."""
        for first, last in zip(self._firsts, self._lasts, strict=True):
            last_seen = _moment(last, now)
            yield last_seen if first == _UNKNOWN else min(_moment(first, now), last_seen), last_seen

    def _when(self, text: str) -> When:
        if ":" not in text:
            # kubectl prints this for a time that is ahead of the reader's clock.
            return timedelta() if text == "<invalid>" else _parse_age(text) if text else None
        try:
            return _parse_time(text, self._day_first)
        except AmbiguousDateError as error:
            self._reading.warn(
                f"{error}, so it was not used. Write it as year-month-day to place those lines in time."
            )
            return None

    def _with_pm(self, text: str, at: When) -> When:
        """12:44 and then 01:16 on one day is a 12-hour clock that lost its PM."""
        if not (self._may_lack_pm and isinstance(at, datetime) and _PLAIN_HOUR.fullmatch(text)):
            return at
        previous = self._previous_time
        # Only a step back of 6 to 12 hours counts. A shorter one is just a list sorted from newest to oldest.
        if previous and at.date() == previous.date() and _HALF_DAY / 2 < previous - at <= _HALF_DAY:
            at += _HALF_DAY
            self._reading.warn("its times run backwards without AM or PM; the later lines were read as PM.")
        self._previous_time = at
        return at

    def _fill_gaps(self) -> None:
        """A line that has no time takes its neighbour's."""
        sightings = (each for pair in zip(self._firsts, self._lasts, strict=True) for each in pair)
        previous = next((each for each in sightings if each != _UNKNOWN), 0)
        for index, last in enumerate(self._lasts):
            previous = self._lasts[index] = previous if last == _UNKNOWN else last

    def _keep_order(self) -> None:
        """Separate lines with equal times by microseconds, to keep their order.

        No age may become negative.
        """
        repeats = Counter(one for one, other in pairwise(sorted(self._lasts)) if one == other)
        passed: Counter[int] = Counter()
        for index, last in enumerate(self._lasts):
            if last in repeats:
                nudge = passed[last] if last > 0 else repeats[last] - passed[last]
                passed[last] += 1
                self._lasts[index] = _nudged(last, nudge)
                self._firsts[index] = _nudged(self._firsts[index], nudge)


class _TimesOfDay:
    """Turns times of day with no usable date into ages, counted back from the newest of them."""

    def __init__(self) -> None:
        self._indexes, self._offsets = array("q"), array("q")

    def add(self, index: int, text: str) -> None:
        clock = None if text.startswith("0001-") else _CLOCK.search(text)
        if at := clock and _parse_time(f"2000-01-01 {clock[0]}"):
            offset, half_day = _number(at), _HALF_DAY // _MICROSECOND
            if self._offsets:
                previous = self._offsets[-1]
                offset = previous + (offset - previous + half_day // 2) % half_day - half_day // 2
            self._indexes.append(index)
            self._offsets.append(offset)

    def ages(self) -> Iterator[tuple[int, int]]:
        newest = max(self._offsets, default=0)
        return zip(self._indexes, (offset - newest for offset in self._offsets), strict=True)


def _number(when: When) -> int:
    if when is None:
        return _UNKNOWN
    return (when - _EPOCH) // _MICROSECOND if isinstance(when, datetime) else -(when // _MICROSECOND)


def _nudged(number: int, nudge: int) -> int:
    """The time moved later, or the age made greater, by `nudge` microseconds."""
    return number if number == _UNKNOWN else number + nudge if number > 0 else number - nudge


def _moment(number: int, now: datetime) -> datetime:
    return (_EPOCH if number > 0 else now) + number * _MICROSECOND
