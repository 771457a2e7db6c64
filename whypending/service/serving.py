"""The SQL endpoint around a store that this process holds."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from whypending.admin import copies
from whypending.model.settings import Settings
from whypending.model.settings.endpoint import USER
from whypending.service.right_of_way import stop_automatic_checkpoints
from whypending.sql.client import endpoint_file
from whypending.sql.client.lockdown import lock_down
from whypending.sql.server import Endpoint
from whypending.sql.server.requesting import Handler
from whypending.sql.store.writing import Store
from whypending.telemetry.vitals import Vitals

log = logging.getLogger(__name__)


def served(store: Store, settings: Settings, vitals: Vitals, handlers: Mapping[str, Handler]) -> Endpoint:
    """From here on the store may write no file outside its staging folder."""
    stop_automatic_checkpoints(store)
    lock_down(store.connection, allowed_directory=str(copies.staging_folder(settings.db)))
    copies.clear_staging(settings.db)
    vitals.db = settings.db
    return Endpoint(store.connection, settings.sql, settings.db, handlers)


@contextmanager
def started(settings: Settings, vitals: Vitals, endpoint: Endpoint) -> Iterator[None]:
    vitals.started = True
    log.info("Serving %s at %s, to the user %s", settings.db, endpoint.url.rpartition("@")[2], USER)
    if not settings.sql.password:
        log.info("Its password was generated, and is in %s", endpoint_file.path_for(settings.db))
    try:
        yield
    finally:
        vitals.started = False
