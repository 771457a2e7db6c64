"""The period, cluster and team that a report covers, and how its queries filter by them."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from whypending.report.measuring.sums import DIGITS
from whypending.report.periods import Period
from whypending.sql.client import Reader

T = TypeVar("T")

TREND_LENGTH = 8

IN_CLUSTER = "($cluster IS NULL OR cluster = $cluster)"
IN_SCOPE = f"{IN_CLUSTER} AND ($team IS NULL OR team = $team)"
# The trend's periods as a relation, with `back` 0 for the report's own.
PERIODS = "(VALUES {}) AS periods (back, period_start, period_end)".format(
    ", ".join(f"({back}, $start_{back}, $end_{back})" for back in range(TREND_LENGTH))
)

# How many periods before the report's own a wait began, for one that began in the trend.
BACK = "CASE {} END".format(
    " ".join(f"WHEN started_at >= $start_{back} THEN {back}" for back in range(TREND_LENGTH))
)

_PLACEHOLDER = re.compile(r"\$([a-z]\w*)")


def in_period(column: str) -> str:
    return f"{column} >= $start AND {column} < $end"


def lasts_past(moment: str) -> str:
    """SQL, in the form that lets DuckDB skip older rows."""
    return f"(ended_at > {moment} OR ended_at IS NULL)"


def overlap(start: str, end: str, low: str = "$start", high: str = "$end") -> str:
    """SQL: the microseconds that two stretches share. Whole numbers add up alike in any order."""
    return f"greatest(least({end}, epoch_us({high})) - greatest({start}, epoch_us({low})), 0)"


# SQL: over rows with `gpus` that began and may have ended, beside their cluster's clock.
GPU_HOURS = "sum(gpus::HUGEINT * {}) / 3.6e9".format(
    overlap("epoch_us(started_at)", "epoch_us(coalesce(ended_at, clock))")
)


@dataclass(frozen=True)
class Scope:
    reader: Reader
    period: Period
    cluster: str | None
    team: str | None

    @property
    def trend(self) -> list[Period]:
        """This period first."""
        return [self.period.shifted(-back) for back in range(TREND_LENGTH)]

    def rows(self, sql: str, **given: str | datetime) -> list[dict[str, Any]]:
        """Run a query that names its parameters: `$cluster`, `$team`, `$start`, `$end`, `$trend_start`."""
        values: dict[str, object] = {"cluster": self.cluster, "team": self.team, **given}
        values |= {"start": self.period.start, "end": self.period.end, "trend_start": self.trend[-1].start}
        for back, period in enumerate(self.trend):
            values |= {f"start_{back}": period.start, f"end_{back}": period.end}
        used = [name for name in dict.fromkeys(_PLACEHOLDER.findall(sql)) if isinstance(values[name], str)]

        def place(match: re.Match[str]) -> str:
            value = values[match[1]]
            if isinstance(value, datetime):
                return f"TIMESTAMPTZ '{value.isoformat()}'"
            return "NULL::VARCHAR" if value is None else f"${used.index(match[1]) + 1}::VARCHAR"

        result = self.reader.query(_PLACEHOLDER.sub(place, sql), [values[name] for name in used])
        return [
            {key: round(value, DIGITS) if isinstance(value, float) else value for key, value in row.items()}
            for row in result.dicts()
        ]

    def structs(self, kind: type[T], sql: str) -> list[T]:
        return [msgspec.convert(row, kind) for row in self.rows(sql)]
