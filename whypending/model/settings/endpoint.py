"""The read-only SQL endpoint."""

from whypending.model.settings.base import Section


class EndpointSettings(Section, frozen=True):
    """The `[sql]` table."""

    listen: str | None = None
    password: str | None = None
