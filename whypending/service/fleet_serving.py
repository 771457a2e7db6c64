"""`serve` on a merged store, which has no writer and which `merge` replaces from time to time."""

import logging
import secrets
import threading
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from whypending.model.settings import Settings
from whypending.model.settings.endpoint import USER
from whypending.sql.client import endpoint_file
from whypending.sql.server import Endpoint
from whypending.sql.store.database import open_database
from whypending.sql.store.privacy import private_files
from whypending.telemetry.monitoring import monitored

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5


def serve_fleet(settings: Settings, stop: threading.Event) -> None:
    """Clients are disconnected when the store is replaced, and find the new one when they connect again."""
    sql = replace(settings.sql, password=settings.sql.password or secrets.token_hex(16))
    if not settings.sql.password:
        log.info("The password was generated, and is in %s", endpoint_file.path_for(settings.db))
    with private_files(), monitored(settings.metrics) as vitals:
        while not stop.is_set():
            served = _identity(settings.db)
            with (
                closing(open_database(settings.db, read_only=True)) as connection,
                Endpoint(connection, sql, settings.db, {}) as endpoint,
            ):
                log.info(
                    "Serving %s at %s, to the user %s", settings.db, endpoint.url.rpartition("@")[2], USER
                )
                vitals.started = True
                while not stop.wait(_LOOK_SECONDS) and _identity(settings.db) in (served, None):
                    pass
                vitals.started = False
    log.info("Stopped")


def _identity(db: str) -> int | None:
    try:
        return Path(db).stat().st_ino
    except OSError:
        return None
