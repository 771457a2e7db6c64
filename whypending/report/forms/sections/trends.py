"""What the sections that show eight weeks or months have in common."""

from whypending.report.figures import PeriodFigures, Report
from whypending.report.wording import MONTHS

# Two points make a change, not a trend.
MIN_PERIODS = 3

_FULL = 0.9


def each(report: Report) -> str:
    return f"{report.period} by {report.period}"


def labels(report: Report) -> list[str]:
    return [_name(period) + "*" * _is_short(report, period) for period in report.trend]


def footnote(report: Report) -> str:
    is_needed = any(_is_short(report, period) for period in report.trend)
    return f"* Watched for less time than the other {report.period}s." * is_needed


def _name(period: PeriodFigures) -> str:
    number = (period.week or period.month or "").partition("-")[2]
    return number if period.week else MONTHS[int(number) - 1][:3]


def _is_short(report: Report, period: PeriodFigures) -> bool:
    return period.has_data and period.watched_hours < _FULL * max(it.watched_hours for it in report.trend)
