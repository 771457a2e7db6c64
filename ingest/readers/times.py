"""Times and ages as people and tools write them. A time without a zone is taken as UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = (
    r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AaPp][Mm]\b)?"
    r"(?: ?(?:Z|[+-]\d\d:?\d\d(?!\d)))?(?: (?:UTC|GMT|(?<=\d{4} )[A-Z]{2,4}T)\b)?"
)
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"{_DAY}(?P<day>\d\d?)[ -](?P<month>{_MONTH})[ -](?P<year>\d{{4}})",
    rf"{_DAY}(?P<month>{_MONTH}) (?P<day>\d\d?),? (?P<year>\d{{4}})",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)",
)
_BETWEEN = r"(?:T|,? {1,2}(?:@ |at )?)"
# For other patterns to embed: it has no groups.
TIME = "(?:" + "|".join(re.sub(r"\(\?P<\w+>", "(?:", date) for date in _DATES) + f"){_BETWEEN}{_CLOCK}"
AGE = r"(?:\d{1,6}(?:\.\d{1,9})?(?:ms|[ydhms])){1,4}"

_TIMES = [date + _BETWEEN + f"(?P<clock>{_CLOCK})" for date in _DATES]
_CLOCK_PARTS = r"(\d+):(\d+)(?::(\d+)(?:[.,](\d+))?)? ?([AaPp])?[Mm]? ?(?:([+-])(\d\d):?(\d\d))?"
_SECONDS = {"y": 365 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_OLDEST = timedelta(days=30 * 365)
# Outside these, a time stands for "not set" or "never", and sums with it may overflow.
_EARLIEST_PARSED_YEAR = 1971
_LATEST_PARSED_YEAR = 9000


class AmbiguousDateError(ValueError):
    """A date such as 03/04/2026, which reads as two different days."""


def parse_time(text: str, day_first: bool | None = None) -> datetime | None:
    """The time that the whole text spells, or `None`. `day_first` settles dates that could be either."""
    text = text.strip().replace("\u202f", " ").replace("\xa0", " ")
    match = next(filter(None, (re.fullmatch(pattern, text) for pattern in _TIMES)), None)
    if match is None:
        return None
    year, month, day = _date(match.groupdict(), day_first)
    clock = re.match(_CLOCK_PARTS, match["clock"])
    assert clock is not None
    hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = clock.groups()
    hours = int(hour) % 12 + (12 if half in "Pp" else 0) if half else int(hour)
    offset = timedelta(hours=int(zone_hours), minutes=int(zone_minutes)) if sign else timedelta()
    if not _EARLIEST_PARSED_YEAR <= year <= _LATEST_PARSED_YEAR:
        return None
    try:
        zone = timezone(-offset if sign == "-" else offset)
        micro = int((fraction or "0").ljust(6, "0")[:6])
        return datetime(year, month, day, hours, int(minute), int(second or 0), micro, zone).astimezone(UTC)
    except ValueError:
        return None


def _date(parts: dict[str, str], day_first: bool | None) -> tuple[int, int, int]:
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    if "month" in parts:
        month = parts["month"]
        return (
            year,
            int(month) if month.isdigit() else _MONTHS.index(month[:3].casefold()) + 1,
            int(parts["day"]),
        )
    first, second = int(parts["first"]), int(parts["second"])
    shown = date_order(f"{first}{parts['mark']}{second}{parts['mark']}{year}")
    day_first = day_first if shown is None else shown
    if day_first is None and first != second:
        raise AmbiguousDateError(
            f"the date {first}{parts['mark']}{second}{parts['mark']}{parts['year']} is ambiguous"
        )
    return (year, second, first) if day_first else (year, first, second)


def date_order(text: str) -> bool | None:
    """Whether the day comes first, if the date at the start of the text shows it."""
    match = re.match(_DATES[3], text.strip())
    if match is None:
        return None
    # No locale writes the month first with dots.
    if int(match["first"]) > 12 or match["mark"] == ".":
        return True
    return False if int(match["second"]) > 12 else None


def parse_age(text: str) -> timedelta | None:
    """An age such as `2m17s`. `<unknown>`, and the centuries that a missing time prints as, are `None`."""
    parts = re.findall(r"(\d{1,6}(?:\.\d+)?)(ms|[ydhms])", text)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    return timedelta(seconds=seconds) if parts and seconds < _OLDEST.total_seconds() else None
