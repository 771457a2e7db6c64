"""Refuses SQL that could write or touch a file.

Locked settings and DuckDB's statement types are not enough. DuckDB classes a COPY or DELETE inside WITH as a
SELECT, SQL can still reach the backup folder, and reading the live database file would release the writer's
lock on it.
"""

import re
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager

import duckdb

from whypending.model.text import printable
from whypending.sql.client import trees
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.trees import Node, Tree

_QUERY_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"}
_SOURCES = {
    *("BASE_TABLE", "EMPTY", "EXPRESSION_LIST", "JOIN"),
    *("PIVOT", "SHOW_REF", "SUBQUERY", "TABLE_FUNCTION"),
}
_TABLE_FUNCTIONS = {
    *("range", "generate_series", "unnest", "json_each", "json_tree"),
    *("duckdb_columns", "duckdb_schemas", "duckdb_tables", "duckdb_views"),
    # The store's own table macros. They are safe because their only arguments are times.
    *("demand_between", "quota_stretches", "requests", "time_to_start_since"),
}
_REFUSED_FUNCTIONS = {
    *("nextval", "setval", "setseed", "sleep_ms", "pg_sleep", "write_log"),
    "json_serialize_plan",  # It binds the SQL in its argument, which opens any file named there.
}
_ROLLBACK_SECONDS = 10.0
_METERING_PREFIX = "whypending_"
_PLAIN_NAME = re.compile(r"[\w -]+")
_FIRST_WORD = re.compile(r"\w+")
_READ_ONLY = "The store is read-only here: use SELECT, DESCRIBE, SHOW or SUMMARIZE."
# These only choose the reason that is given. Whatever is not a SELECT is refused in any case.
_REFUSALS = {
    word: (state, reason)
    for words, state, reason in (
        (
            "alter cluster comment create delete do drop grant insert lock merge notify refresh reindex "
            "revoke truncate update vacuum",
            State.READ_ONLY_SQL_TRANSACTION,
            _READ_ONLY,
        ),
        (
            "attach call detach export import install load pragma",
            State.INSUFFICIENT_PRIVILEGE,
            "This statement is not allowed: a query can only read the store's tables and views.",
        ),
        (
            "copy",
            State.INSUFFICIENT_PRIVILEGE,
            "COPY is not allowed here. Run the query itself, and save its result.",
        ),
        ("reset set use", State.CANT_CHANGE_RUNTIME_PARAM, "Settings cannot be changed here."),
        (
            "explain",
            State.FEATURE_NOT_SUPPORTED,
            "EXPLAIN is not available here. Run it in DuckDB, on a backup.",
        ),
        (
            "close declare fetch move",
            State.FEATURE_NOT_SUPPORTED,
            "Named cursors are not available here. Run the query itself, or COPY it TO STDOUT.",
        ),
        (
            "execute prepare",
            State.FEATURE_NOT_SUPPORTED,
            "PREPARE and EXECUTE are not available here. Use the driver's own parameters.",
        ),
        ("listen", State.FEATURE_NOT_SUPPORTED, "LISTEN is not available here."),
    )
    for word in words.split()
}
_RELATIONS = """
    SELECT lower(database_name), lower(schema_name), lower(name)
    FROM (
        SELECT database_name, schema_name, table_name AS name FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name FROM duckdb_views()
    )
    WHERE database_name IN (current_database(), 'system')
"""


@contextmanager
def read_only_transaction(cursor: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """One snapshot for one statement, always rolled back."""
    cursor.execute("BEGIN TRANSACTION READ ONLY")
    try:
        yield
    finally:
        cursor.abort()  # A result that was left half read blocks the cursor.
        _roll_back(cursor)


def _roll_back(cursor: duckdb.DuckDBPyConnection) -> None:
    """Rolls back, and retries if ROLLBACK itself runs out of memory.

    A failed ROLLBACK would keep the snapshot and block the cursor.
    """
    deadline = time.monotonic() + _ROLLBACK_SECONDS
    while True:
        try:
            cursor.execute("ROLLBACK")
        except duckdb.OutOfMemoryException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def parse(cursor: duckdb.DuckDBPyConnection, statement: str) -> Tree:
    """The parse tree of one SELECT, for `check`. Any other statement is refused, with the reason."""
    first_word = _FIRST_WORD.match(statement)
    if first_word and (refusal := _REFUSALS.get(first_word[0].lower())):
        raise SqlError(*refusal)
    kinds = [each.type for each in cursor.extract_statements(statement)]
    if kinds == [duckdb.StatementType.MULTI]:  # DuckDB would create a type to hold the values that it finds.
        raise SqlError(State.FEATURE_NOT_SUPPORTED, "PIVOT needs an IN list here: ON column IN ('a', 'b').")
    if kinds != [duckdb.StatementType.SELECT]:
        raise _not_a_read()
    tree = trees.parse(cursor, statement)
    if tree.root["error"]:
        raise _not_a_read()
    return tree


def check(cursor: duckdb.DuckDBPyConnection, tree: Tree, hidden: Container[tuple[str, ...]] = ()) -> None:
    """Raise unless the statement only reads the store, or `hidden` relations, which DuckDB does not list."""
    qualified_names = []
    for node in tree.nodes:
        _check_structure(node)
        _check_function(node)
        if len(path := _relation_path(node)) > 1 and tuple(path) not in hidden:
            qualified_names.append(path)
    if qualified_names:
        _check_exist(cursor, qualified_names)


def _check_structure(node: Node) -> None:
    kind = node.get("type")
    if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERY_NODES:
        raise _not_a_read()
    for key in ("left", "right") if kind == "JOIN" else ("from_table", "source"):
        if node.get(key) and node[key]["type"] not in _SOURCES:
            raise _not_a_read()


def _check_function(node: Node) -> None:
    if node.get("type") == "TABLE_FUNCTION":
        name = trees.function_name(node["function"])
        refused = name not in _TABLE_FUNCTIONS
    else:
        name = trees.function_name(node)
        refused = name in _REFUSED_FUNCTIONS or name.startswith(_METERING_PREFIX)
    if refused:
        message = f"{printable(name)}() is not allowed: a query can only read the store's tables and views."
        raise SqlError(State.INSUFFICIENT_PRIVILEGE, message)


def _relation_path(node: Node) -> list[str]:
    """The parts of the table name in `node`, if it holds one."""
    if node.get("type") not in ("BASE_TABLE", "SHOW_REF") or node.get("show_type") == "SHOW_SPECIAL":
        return []
    path = [part.lower() for part in node["qualified_name"].get("path", []) if part]
    if not all(_PLAIN_NAME.fullmatch(part) for part in path):
        message = f"{printable('.'.join(path))} looks like a file: a query can only read tables and views."
        raise SqlError(State.INSUFFICIENT_PRIVILEGE, message)
    return path


def _check_exist(cursor: duckdb.DuckDBPyConnection, paths: list[list[str]]) -> None:
    """Raise for a table that does not exist.

    DuckDB would otherwise read a name such as `main.csv` as a file.
    """
    known = set()
    for database, schema, name in cursor.execute(_RELATIONS).fetchall():
        known |= {(database, schema, name), (schema, name)}
        if schema == "main":
            known.add((database, name))
    for path in paths:
        if tuple(path) not in known:
            message = f"There is no table or view {'.'.join(path)}. SHOW ALL TABLES lists them."
            raise SqlError(State.UNDEFINED_TABLE, message)


def _not_a_read() -> SqlError:
    return SqlError(State.READ_ONLY_SQL_TRANSACTION, _READ_ONLY)
