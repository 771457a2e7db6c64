"""The demo's store, which is made anew each time and never in place of real data."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import duckdb
from msgspec.structs import replace

from whypending.model.errors import StoreError
from whypending.model.records import Record
from whypending.model.settings import Settings
from whypending.sql.store.database import open_unmigrated
from whypending.writer.analyzer import Analyzer

# Any later write adds a cluster or moves a clock, which shows that the store holds more than the demo.
_CLOCKS = "SELECT cluster, clock FROM clusters"


def load_demo(
    chunks: Iterable[Sequence[Record]], settings: Settings, progress: Callable[[str], None] | None
) -> None:
    """Build the store beside `settings.db`, and put it there once it is whole."""
    _require_replaceable(settings.db)
    target = Path(settings.db).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".whypending-", dir=target.parent) as scratch:
            draft = Path(scratch) / "demo.duckdb"
            with Analyzer.open(replace(settings, db=str(draft))) as analyzer:
                analyzer.load(chunks, progress)
                analyzer.connection.execute(f"CREATE TABLE work.demo AS {_CLOCKS}; CHECKPOINT")
            _require_replaceable(settings.db)
            Path(f"{target}.wal").unlink(missing_ok=True)
            draft.replace(target)
    except OSError as error:
        raise StoreError(
            f"Cannot write {settings.db}: {error.strerror}. Name another place with --db."
        ) from None


def _require_replaceable(db: str) -> None:
    path = Path(db)
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    with closing(open_unmigrated(db)) as connection:
        try:
            foreign = connection.execute(f"{_CLOCKS} EXCEPT FROM work.demo").fetchall()
        except duckdb.CatalogException:
            foreign = connection.execute(_CLOCKS).fetchall()
    if foreign:
        raise StoreError(
            f"{db} holds data that is not the demo's, and was left alone. Name a new file with --db."
        )
