"""Brings a database to this version's schema: new tables or numbered migrations, then the views."""

import hashlib
import re
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

import duckdb

_PACKAGE = files("whypending.sql")
INTERNAL_SCHEMAS = ("hot", "history", "work")
# Only while a writer publishes Delta tables: triggers note here which days of history change.
CHANGED_DAYS = "work.changed_days"
# The first files of `views`: names, clusters, incidents and findings, changes, and suspect nodes.
_VIEWS_FOR_FINDINGS = 5


def _scripts(folder: Traversable) -> list[str]:
    """In the order of their names. A folder inside it is one script in several files."""
    return [
        "\n".join(_scripts(entry)) if entry.is_dir() else entry.read_text(encoding="utf-8")
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
        if entry.name[0].isdigit()
    ]


def migrations() -> list[str]:
    """The migration to version N is the Nth."""
    return _scripts(_PACKAGE / "migrations")


def newest_version() -> int:
    return len(migrations())


def stored_version(connection: duckdb.DuckDBPyConnection) -> int | None:
    """The file's format version: 0 if it is empty, and None if it is someone else's database."""
    try:
        [(version,)] = connection.execute("SELECT version FROM work.format").fetchall()
    except duckdb.CatalogException:
        return None if connection.execute("SELECT 1 FROM duckdb_tables()").fetchall() else 0
    return int(version)


def views_are_current(connection: duckdb.DuckDBPyConnection) -> bool:
    """Whether the file's views are the ones that this version would install."""
    return connection.execute("SELECT views FROM work.format").fetchall() == [(_views_digest(),)]


def upgrade(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Apply what the file lacks, in one transaction, so that a crash leaves it as it was."""
    scripts = migrations()
    connection.begin()
    try:
        if version:
            drop_triggers(connection)
            migrate(connection, scripts[version:])
        else:
            connection.execute(_new_tables())
        for statement in (*_uniting_views(connection), *_scripts(_PACKAGE / "views")):
            connection.execute(statement)
        connection.execute(
            "CREATE OR REPLACE TABLE work.format AS SELECT $1::INTEGER AS version, $2::VARCHAR AS views",
            [len(scripts), _views_digest()],
        )
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def drop_triggers(connection: duckdb.DuckDBPyConnection) -> None:
    """Drop the triggers that an earlier writer left for Delta publishing, and what they recorded."""
    found = connection.execute(
        "SELECT trigger_name, schema_name, table_name FROM duckdb_triggers()"
    ).fetchall()
    drops = [f"DROP TRIGGER {name} ON {schema}.{table};" for name, schema, table in found]
    connection.execute(f"{''.join(drops)} DROP TABLE IF EXISTS {CHANGED_DAYS}")


def install_for_findings(connection: duckdb.DuckDBPyConnection) -> None:
    """Only what one batch and `explain` need, which a fresh in-memory database gets three times sooner."""
    connection.begin()
    connection.execute(_new_tables())
    views = (f"CREATE VIEW work.{table} AS FROM hot.{table};" for table in _twinned_tables(connection))
    connection.execute("\n".join([*views, *_scripts(_PACKAGE / "views")[:_VIEWS_FOR_FINDINGS]]))
    connection.commit()


def _new_tables() -> str:
    """The migrations give the same tables, and take several times as long."""
    hot, work = ((_PACKAGE / "tables" / name).read_text(encoding="utf-8") for name in ("hot.sql", "work.sql"))
    return hot + re.sub(r"\bhot\b", "history", hot) + work


def migrate(connection: duckdb.DuckDBPyConnection, scripts: list[str]) -> None:
    for script in scripts:
        connection.execute(script)
        # Give each hot table its copy in `history` now, because the next migration alters both.
        twin = "CREATE TABLE IF NOT EXISTS history.{0} AS FROM hot.{0} LIMIT 0;"
        connection.execute("".join(map(twin.format, _twinned_tables(connection))))


def _views_digest() -> str:
    return hashlib.sha256("".join(_scripts(_PACKAGE / "views")).encode()).hexdigest()


def _twinned_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    return [table for (table,) in connection.execute("SHOW TABLES FROM hot").fetchall()]


def _uniting_views(connection: duckdb.DuckDBPyConnection) -> Iterator[str]:
    for table in _twinned_tables(connection):
        yield f"CREATE OR REPLACE VIEW work.{table} AS FROM history.{table} UNION ALL FROM hot.{table}"
