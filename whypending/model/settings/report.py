"""What the report measures against, and where it is sent."""

import re
from difflib import get_close_matches
from typing import Annotated, ClassVar, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from whypending.model.providers import PROVIDERS
from whypending.model.settings.base import Section

Work = Literal["gpu", "other", "all"]
Price = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
# Prices by chip. The top table may hold a table for each cloud, and either level may hold a `spot` table.
PriceTable = dict[str, Price | dict[str, Price | dict[str, Price]]]
# Names are put into the SQL of alerts, where a quotation mark or a dollar sign would be interpreted.
_NAME = re.compile(r"[\w.:/@+ -]+")


class TargetSettings(Section, frozen=True):
    """A `[report.targets.NAME]` table: this share of this work is scheduled, or starts, within this time."""

    NARROWING: ClassVar = ("team", "cluster", "kind", "priority_class")

    work: Work = "gpu"
    # At 100 there would be no error budget to measure against.
    percent: Annotated[float, msgspec.Meta(gt=0, lt=100)] = 95
    within_seconds: Annotated[float, msgspec.Meta(gt=0, le=604_800)] = 600
    # The view that is judged: pods' waits for a node, or jobs' from submission to start.
    measure: Literal["time_to_schedule", "time_to_start"] = "time_to_schedule"
    team: str | None = None
    cluster: str | None = None
    kind: str | None = None
    priority_class: str | None = None

    def narrowed_to(self) -> dict[str, str]:
        return {key: name for key in self.NARROWING if (name := getattr(self, key))}

    def __post_init__(self) -> None:
        if self.percent < 1:
            raise ValueError("percent is out of a hundred: write 95, not 0.95")
        for key, name in self.narrowed_to().items():
            if not _NAME.fullmatch(name):
                raise ValueError(f"a target's {key} is one name, of letters, digits, spaces and _.:/@+-")


def _default_targets() -> dict[str, TargetSettings]:
    return {
        "gpu": TargetSettings(),
        "other": TargetSettings(work="other", percent=99, within_seconds=300),
        "jobs": TargetSettings(measure="time_to_start", percent=90, within_seconds=3600),
    }


class ReportSettings(Section, frozen=True):
    """The `[report]` table."""

    time_zone: str = "UTC"
    targets: dict[str, TargetSettings] = msgspec.field(default_factory=_default_targets)
    # For one GPU-hour, by any spelling of the chip. The key `default` prices the rest.
    prices: PriceTable = msgspec.field(default_factory=dict)
    currency: Annotated[str, msgspec.Meta(min_length=1, max_length=8)] = "USD"
    webhook: str | None = None

    def __post_init__(self) -> None:
        if self.time_zone != "UTC":
            find_zone(self.time_zone)
        clouds = [*PROVIDERS, "other"]
        for name, table in self.prices.items():
            if not isinstance(table, dict):
                continue
            inner = [key.lower() for key, value in table.items() if isinstance(value, dict)]
            if name.lower() not in (*clouds, "spot") or inner not in (
                [],
                ["spot"] * (name.lower() in clouds),
            ):
                raise ValueError(
                    f"prices.{name[:60]} is not a table of prices. Those are prices.CLOUD, prices.spot and "
                    f"prices.CLOUD.spot, where CLOUD is one of {', '.join(clouds)}"
                )


def find_zone(name: str) -> ZoneInfo:
    """The zone of this IANA name, in any letter case. Raises `ValueError`."""
    # `localtime` would make a report depend on the machine that writes it.
    known = {zone.lower(): zone for zone in sorted(available_timezones() - {"localtime"})}
    wanted = name.strip().lower().replace(" ", "_")
    if wanted in known:
        return ZoneInfo(known[wanted])
    city = next((zone for zone in known if zone.endswith(f"/{wanted}")), None)
    meant = city or next(iter(get_close_matches(wanted, known, 1, 0.8)), "europe/berlin")
    raise ValueError(f"time_zone {name[:60]!r} is not an IANA time zone, such as {known[meant]}")
