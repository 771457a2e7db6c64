"""The read-only SQL endpoint."""

from typing import Annotated

from msgspec import Meta

from whypending.model.settings.base import Section

USER = "whypending"
DEFAULT_PORT = 25432

_Count = Annotated[int, Meta(gt=0)]
_Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class EndpointSettings(Section, frozen=True):
    """The `[sql]` table."""

    listen: str | None = None
    password: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    timeout_seconds: _Seconds = 60
    login_timeout_seconds: _Seconds = 10
    max_rows: _Count = 1_000_000
    max_result_bytes: _Count = 256 * 1024 * 1024
    max_spill_bytes: _Count = 4 * 1024 * 1024 * 1024
    max_message_bytes: _Count = 4 * 1024 * 1024
    max_connections: _Count = 32
    max_running_queries: _Count = 8
