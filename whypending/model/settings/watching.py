"""Which clusters to watch, and how."""

from whypending.model.settings.base import Section


class WatchSettings(Section, frozen=True):
    """The `[watch]` table."""

    kubeconfig: str | None = None
    contexts: tuple[str, ...] = ()
    cluster: str | None = None
    provider: str | None = None
    namespaces: tuple[str, ...] = ()
    services: bool = False
    log_tails: bool = False
