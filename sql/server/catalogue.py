"""Answers for the catalogue queries of psql, Grafana and drivers, which DuckDB's pg_catalog cannot run.

Each is recognised by its wording and replaced with DuckDB SQL, which passes the guard like any other.
"""

import re
from collections.abc import Callable

import duckdb

from whypending.model.settings.endpoint import USER
from whypending.sql.server.columns import BY_FAMILY

# What a client is told at login; SHOW answers these and the few below.
REPORTED_SETTINGS = {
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
_SETTINGS = {name.lower(): value for name, value in REPORTED_SETTINGS.items()} | {
    "server_version_num": "150000",
    "search_path": "main",
    "time zone": "UTC",
    "transaction isolation level": "read committed",
    "transaction_isolation": "read committed",
    "transaction_read_only": "on",
}
_SETTING = "|".join(_SETTINGS)

_RELATIONS = """(
    SELECT table_oid AS oid, schema_name AS schema, table_name AS name, 'table' AS kind, comment,
        NULL AS definition
    FROM duckdb_tables() WHERE database_name = current_database()
    UNION ALL
    SELECT view_oid, schema_name, view_name, 'view', comment, sql
    FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
)"""
_WIRE_TYPE = "CASE WHEN regexp_matches(data_type, '\\]$|^STRUCT|^MAP') THEN 'json' {} ELSE 'text' END".format(
    " ".join(f"WHEN split_part(data_type, '(', 1) = '{f}' THEN '{t.name}'" for f, t in BY_FAMILY.items())
)
_LITERAL = r"E?'(?:[^']|'')*+'"
_LONGEST_QUERY = 8000


def _name_filter(query: str) -> str:
    """psql's pattern for names, as a condition on `schema` and `name`."""
    conditions = ["schema = 'main'" if "pg_table_is_visible" in query else "true"]
    for theirs, ours in (("n.nspname", "schema"), ("c.relname", "name")):
        if match := re.search(rf"{theirs} OPERATOR\(pg_catalog\.~\) +({_LITERAL})", query):
            conditions.append(f"regexp_matches({ours}, {match[1]})")
    return " AND ".join(conditions)


def _list_relations(match: re.Match[str]) -> str:
    """Views are listed as tables too, since the public relations are views."""
    kinds = "true" if "'r'" in match[1] else "kind = 'view'" if "'v'" in match[1] else "false"
    description = ', comment AS "Description"' if '"Description"' in match.string else ""
    return f"""
        SELECT schema AS "Schema", name AS "Name", kind AS "Type", '{USER}' AS "Owner" {description}
        FROM {_RELATIONS} WHERE {kinds} AND {_name_filter(match.string)} ORDER BY 1, 2"""


def _find_relations(match: re.Match[str]) -> str:
    return f"SELECT oid, schema, name FROM {_RELATIONS} WHERE {_name_filter(match.string)} ORDER BY 2, 3"


def _relation_facts(match: re.Match[str]) -> str:
    return f"""
        SELECT 0, if(kind = 'view', 'v', 'r'), {"false, " * 7} '', 0, '', 'p', 'd', NULL
        FROM {_RELATIONS} WHERE oid = {match[1]}"""


def _list_columns(match: re.Match[str]) -> str:
    # psql reads by position, and asks for the later ones only in its verbose form.
    extras = {
        "attstorage": "'p'",
        "attcompression": "''",
        "attstattarget": "NULL",
        "col_description": "comment",
    }
    asked = "".join(f", {value}" for word, value in extras.items() if word in match.string)
    return f"""
        SELECT column_name, lower(data_type), column_default, NOT is_nullable, NULL, '', '' {asked}
        FROM duckdb_columns() WHERE table_oid = {match[1]} ORDER BY column_index"""


def _builder_tables(match: re.Match[str]) -> str:
    if schema := re.search(rf"WHERE quote_ident\(table_schema\) = ({_LITERAL})", match.string):
        return f'SELECT name AS "table" FROM {_RELATIONS} WHERE schema = {schema[1]} ORDER BY 1'
    return f"""SELECT name AS "table" FROM {_RELATIONS} WHERE schema = 'main' ORDER BY 1"""


def _builder_columns(match: re.Match[str]) -> str:
    return f"""
        SELECT column_name AS "column", {_WIRE_TYPE} AS "type" FROM duckdb_columns()
        WHERE database_name = current_database()
            AND schema_name || '.' || table_name IN ({match[1]}, 'main.' || {match[1]})
        ORDER BY column_index"""


_ANSWERS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (rf"show ({_SETTING})$", lambda match: f"SELECT '{_SETTINGS[match[1].lower()]}' AS \"{match[1]}\""),
    (
        rf"select (?:pg_catalog\.)?current_setting\('({_SETTING})'\)(::.*| as .*)?$",
        lambda match: f"SELECT '{_SETTINGS[match[1].lower()]}'{match[2] or ' AS current_setting'}",
    ),
    (
        r"select (?:pg_catalog\.)?version\(\)$",
        f"SELECT 'PostgreSQL 15.0 (whypending, DuckDB {duckdb.__version__})' AS version",
    ),
    # Grafana's settings page and visual builder.
    (r"select extversion from pg_extension\b", "SELECT '' AS extversion WHERE false"),
    (r'select (?:case when )?quote_ident\(table_\w+\).* as "table" from information_schema', _builder_tables),
    (
        rf'select quote_ident\(column_name\) as "column".*?(?:parse_ident\(|table_name\)? = )({_LITERAL})',
        _builder_columns,
    ),
    # psql: \dt and \dv, the steps of \d NAME, then \dn and \l.
    (r'select n\.nspname as "Schema", c\.relname as "Name".* c\.relkind IN \(([^)]*)\)', _list_relations),
    (r"select c\.oid, n\.nspname, c\.relname from pg_catalog\.pg_class c\b", _find_relations),
    (r"select c\.relchecks, c\.relkind,.* c\.oid = '(\d+)'", _relation_facts),
    (r"select a\.attname, pg_catalog\.format_type.* a\.attrelid = '(\d+)'", _list_columns),
    (
        r"select pg_catalog\.pg_get_viewdef\('(\d+)'",
        lambda match: f"SELECT definition FROM {_RELATIONS} WHERE oid = {match[1]}",
    ),
    (
        r"select .*\bpg_catalog\.pg_(?:inherits|policy|publication|rewrite|statistic_ext)\b.* = '\d+'",
        "SELECT '' WHERE false",
    ),
    (
        r'select n\.nspname as "Name", pg_catalog\.pg_get_userbyid',
        f"""SELECT DISTINCT schema AS "Name", '{USER}' AS "Owner" FROM {_RELATIONS} ORDER BY 1""",
    ),
    (
        r'select d\.datname as "Name",',
        f"""SELECT current_database() AS "Name", '{USER}' AS "Owner", 'UTF8' AS "Encoding" """,
    ),
]


def translate(statement: str) -> str:
    """The statement to run in this one's place, which is usually itself."""
    if len(statement) <= _LONGEST_QUERY:
        words = " ".join(statement.split())
        for pattern, answer in _ANSWERS:
            if match := re.match(pattern, words, re.IGNORECASE):
                return answer if isinstance(answer, str) else answer(match)
    return statement
