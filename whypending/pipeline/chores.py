"""`prune` and `rebuild`: done here if the store is free, and else by the writer that holds it."""

import logging
from collections.abc import Callable

from whypending.model.errors import StoreHeldError
from whypending.model.settings import Settings
from whypending.pipeline import stores
from whypending.pipeline.analyzer import Analyzer
from whypending.sql.endpoint import request_writer

log = logging.getLogger(__name__)

Progress = Callable[[str], None]


def prune(settings: Settings) -> int:
    """Apply retention now. Returns the number of subjects pruned."""
    if (analyzer := _take(settings)) is None:
        return int(request_writer(settings.db, "prune", {}))
    with analyzer:
        return analyzer.prune()


def rebuild(settings: Settings, progress: Callable[[str], None] | None) -> None:
    """Derive the tables again from the facts that are kept."""
    if (analyzer := _take(settings)) is None:
        request_writer(settings.db, "rebuild", {})
        return
    with analyzer:
        analyzer.start_rebuild()
        analyzer.catch_up(progress)


def _take(settings: Settings) -> Analyzer | None:
    stores.require(settings.db)
    try:
        return stores.open_analyzer(settings)
    except StoreHeldError:
        log.info("Asking the running writer, which uses the settings that it started with")
        return None
