"""The settings that keep SQL away from files, extensions and Python objects.

DuckDB cannot open a read-only connection to a file that is open for writing, so they apply to the writer too.
"""

import duckdb

_SETTINGS = {
    "TimeZone": "UTC",
    # Without these threads, an idle process keeps the memory that a large query freed, and it counts against
    # later queries.
    "allocator_background_threads": True,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "enable_external_access": False,
    "lock_configuration": True,
}


def lock_down(connection: duckdb.DuckDBPyConnection, *, allowed_directory: str | None) -> None:
    """Lock the whole database instance until it is closed. Set memory and thread limits first.

    Registered frames, spilling to the temporary directory, and ATTACH and COPY on absolute paths inside
    `allowed_directory` keep working. A database that is already locked is left as it is.
    """
    if _is_locked(connection):
        return
    connection.execute("SET enable_progress_bar = false")  # It would draw on standard output.
    if allowed_directory is not None:
        connection.execute("SET GLOBAL allowed_directories = $1", [[allowed_directory]])
    for name, value in _SETTINGS.items():
        connection.execute(f"SET GLOBAL {name} = $1", [value])


def _is_locked(connection: duckdb.DuckDBPyConnection) -> bool:
    locked = "SELECT current_setting('lock_configuration') AND NOT current_setting('enable_external_access')"
    return connection.execute(locked).fetchall() == [(True,)]
