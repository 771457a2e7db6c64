"""The settings that a PostgreSQL client may ask for. None of them can be changed."""

from whypending.model.settings.endpoint import USER

# What a client is told at login.
REPORTED = {
    "server_version": "15.0",
    "server_encoding": "UTF8",
    "client_encoding": "UTF8",
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "integer_datetimes": "on",
    "standard_conforming_strings": "on",
    "is_superuser": "off",
    "session_authorization": USER,
}
SETTINGS = REPORTED | {
    "bytea_output": "hex",
    "default_table_access_method": "heap",
    "default_transaction_isolation": "read committed",
    "default_transaction_read_only": "on",
    "jit": "off",
    "max_identifier_length": "63",
    "max_index_keys": "32",
    "search_path": "main",
    "server_version_num": "150000",
    "transaction_isolation": "read committed",
    "transaction_read_only": "on",
}
_NAMES = {name.lower(): name for name in SETTINGS} | {
    "session authorization": "session_authorization",
    "time zone": "TimeZone",
    "transaction isolation level": "transaction_isolation",
}
_LONGEST_SHOW = 200


def value_of(name: str) -> str | None:
    return SETTINGS.get(_NAMES.get(name.lower(), ""))


def query_for_show(statement: str) -> str | None:
    """The query that answers `SHOW setting`. DuckDB would take the setting for a table."""
    verb, _, asked = " ".join(statement[:_LONGEST_SHOW].lower().split()).partition(" ")
    name = _NAMES.get(asked.strip('"')) if verb == "show" else None
    return name and f"SELECT '{SETTINGS[name]}' AS \"{name}\""
