"""Puts the catalogue's tables, views and macros in a hidden in-memory database beside the store.

This leaves the store's file untouched, works if it is read-only, and adds nothing to SHOW ALL TABLES.
"""

import re
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

import duckdb

from whypending.model.settings.endpoint import USER
from whypending.sql.client.trees import CATALOGUE
from whypending.sql.server import columns, pg_types
from whypending.sql.server.catalogue.settings import SETTINGS

_SCRIPTS = ("absent.sql", "relations.sql", "functions.sql")
_DEFINITION = re.compile(r"^CREATE (TABLE|VIEW|MACRO) (\w+)", re.MULTILINE)
_RESERVED_WORDS = "SELECT list(keyword_name) FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"

# Several endpoints may serve one database.
_installing = threading.Lock()


@cache
def relation_names() -> frozenset[str]:
    return frozenset(name for kind, name in _DEFINITION.findall(_script()) if kind != "MACRO")


@cache
def function_names() -> frozenset[str]:
    return frozenset(name for kind, name in _DEFINITION.findall(_script()) if kind == "MACRO")


def install(connection: duckdb.DuckDBPyConnection) -> None:
    """Does nothing if the catalogue is there. One that fails leaves nothing, and can be tried again."""
    with _installing, connection.cursor() as cursor:
        cursor.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {CATALOGUE} (HIDDEN); USE {CATALOGUE}")
        try:
            cursor.execute(f"FROM {CATALOGUE}.main.fixed_types LIMIT 0")
        except duckdb.CatalogException:
            [(reserved,)] = cursor.execute(_RESERVED_WORDS).fetchall()
            cursor.execute(f"BEGIN; {_facts(reserved)} {_script()} COMMIT")


@cache
def _script() -> str:
    return "\n".join((files(__package__) / name).read_text(encoding="utf-8") for name in _SCRIPTS)


def _facts(reserved_words: list[str]) -> str:
    """What the scripts need to know from Python."""
    wire_types = [(family, kind.oid) for family, kind in columns.BY_FAMILY.items()]
    own_relations = [(name,) for name in sorted(relation_names())]
    return f"""
        {_table("fixed_types", pg_types.PgType._fields, pg_types.TYPES)}
        {_table("fixed_settings", ("name", "setting"), SETTINGS.items())}
        {_table("wire_types", ("family", "oid"), wire_types)}
        {_table("own_relations", ("name",), own_relations)}
        CREATE MACRO reserved_words() AS string_split('{" ".join(reserved_words)}', ' ');
        CREATE MACRO only_user() AS '{USER}';
        CREATE MACRO duckdb_version() AS '{duckdb.__version__}';
    """


def _table(name: str, headings: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    values = ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
    return f"CREATE TABLE {name} AS FROM (VALUES {values}) given({', '.join(headings)});"
