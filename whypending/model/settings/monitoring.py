"""What a running process says about itself."""

from typing import Literal

from whypending.model.settings.base import Section
from whypending.model.settings.clusters import Seconds


class MetricsSettings(Section, frozen=True):
    """The `[metrics]` table."""

    # `HOST:PORT` for `/metrics`, `/healthz` and `/readyz`. Left out, they are not served.
    listen: str | None = None
    # How long work may stand still before the health routes say so.
    stall_seconds: Seconds = 300


class LogSettings(Section, frozen=True):
    """The `[log]` table."""

    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"
