"""How to reach Grafana."""

from whypending.model.settings.base import Section


class GrafanaSettings(Section, frozen=True):
    """The `[grafana]` table."""

    url: str | None = None
    # A service account's token.
    token: str | None = None

    def __repr__(self) -> str:
        return f"GrafanaSettings(url={self.url!r}, token={self.token and '***'!r})"
