"""A statement as DuckDB's parse tree, and the way back to SQL."""

import json
from typing import Any, NamedTuple

import duckdb

from whypending.sql.client.failures import SqlError, State

Node = dict[str, Any]


class Tree(NamedTuple):
    """`nodes` lists every object under `root`, each after the objects that it holds."""

    root: Node
    nodes: list[Node]

    @property
    def parameter_count(self) -> int:
        return len({node["identifier"] for node in self.nodes if node.get("class") == "PARAMETER"})


def parse(cursor: duckdb.DuckDBPyConnection, statement: str) -> Tree:
    """Nothing is bound or run. `root["error"]` is true unless the statement is a SELECT."""
    [(serialized,)] = cursor.execute("SELECT json_serialize_sql($1)", [statement]).fetchall()
    nodes: list[Node] = []

    def collect(node: Node) -> Node:
        nodes.append(node)
        return node

    try:
        return Tree(json.loads(serialized, object_hook=collect), nodes)
    except RecursionError:
        raise _too_deep() from None


def to_sql(cursor: duckdb.DuckDBPyConnection, root: Node) -> str:
    try:
        serialized = json.dumps(root)
    except RecursionError:
        raise _too_deep() from None
    [(statement,)] = cursor.execute("SELECT json_deserialize_sql($1)", [serialized]).fetchall()
    return str(statement)


def select_list(root: Node) -> list[Node]:
    """The columns of a plain SELECT, as the tree's own list."""
    columns: list[Node] = root["statements"][0]["node"]["select_list"]
    return columns


def children(node: Node) -> list[Node]:
    """The objects directly inside `node`."""
    values = list(node.values())
    for value in values:
        if type(value) is list:
            values += value  # The loop goes on through these too, as lists may hold lists.
    return [value for value in values if type(value) is dict]


def function_name(node: Node) -> str:
    """In lower case, and empty if `node` is not a call."""
    return str(node.get("function_name", "")).lower()


def whole_number(node: Node) -> int | None:
    """The value of `node`, if it is an integer literal of ordinary length."""
    literal = node.get("literal", {})
    text = literal.get("text", "").replace("_", "")
    return int(text) if literal.get("kind") == "INTEGER" and text.isdecimal() and len(text) < 20 else None


def _too_deep() -> SqlError:
    return SqlError(State.PROGRAM_LIMIT_EXCEEDED, "The query is nested too deeply.")
