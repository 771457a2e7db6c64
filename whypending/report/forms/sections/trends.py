"""What the sections that show eight weeks have in common."""

from whypending.report.figures import Report, WeekFigures

# Two points make a change, not a trend.
MIN_WEEKS = 3
PART_WATCHED = "* Watched for less time than the other weeks."

_FULL = 0.9


def is_short(report: Report, week: WeekFigures) -> bool:
    return week.has_data and week.watched_hours < _FULL * max(each.watched_hours for each in report.trend)


def label(report: Report, week: WeekFigures) -> str:
    return week.week.partition("-")[2] + "*" * is_short(report, week)


def labels(report: Report) -> list[str]:
    return [label(report, week) for week in report.trend]


def footnote(report: Report) -> str:
    return PART_WATCHED if any(is_short(report, week) for week in report.trend) else ""
