"""Taking the store for writing."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from whypending.model.errors import StoreError, StoreHeldError
from whypending.model.settings import Settings

if TYPE_CHECKING:
    from whypending.writer.analyzer import Analyzer

# A reading command holds a free file for a moment, which should not turn a writer away.
_PATIENCE_SECONDS = 2.0


def require(db: str) -> None:
    """For commands that would otherwise answer a mistyped path with a new, empty store."""
    if not Path(db).exists():
        raise StoreError(
            f"There is no store at {db}. Name one with --db, or make one with "
            "`whypending run`, `import` or `demo`."
        )


def is_held(db: str) -> bool:
    from whypending.sql.store.database import open_unmigrated

    try:
        open_unmigrated(db).close()
    except StoreHeldError:
        return True
    return False


def open_analyzer(settings: Settings) -> "Analyzer":
    from whypending.sql.client import endpoint_file
    from whypending.writer.analyzer import Analyzer

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return Analyzer.open(settings)
        except StoreHeldError:
            if endpoint_file.path_for(settings.db).exists() or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
