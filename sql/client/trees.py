"""A statement as DuckDB's parse tree, and the way back to SQL."""

import json
from typing import Any, NamedTuple

import duckdb

from whypending.sql.client.failures import SqlError, State

Node = dict[str, Any]

# The hidden database in which the endpoint keeps PostgreSQL's catalogue.
CATALOGUE = "pg"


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


def is_catalogue_call(node: Node) -> bool:
    path = node["qualified_name"]["path"] if node.get("class") == "FUNCTION" else []
    return len(path) > 1 and path[0].lower() == CATALOGUE


def whole_number(node: Node) -> int | None:
    """The value of `node`, if it is an integer literal of ordinary length."""
    literal = node.get("literal", {})
    digits = literal.get("text", "").replace("_", "")
    return (
        int(digits) if literal.get("kind") == "INTEGER" and digits.isdecimal() and len(digits) < 20 else None
    )


def text_in(node: Node) -> str | None:
    """The value of `node`, if it is a string literal."""
    literal = node.get("literal", {})
    return literal.get("text", "") if literal.get("kind") == "STRING" else None


def arguments(function: Node) -> list[Node]:
    return [argument["expression"] for argument in function["arguments"]]


def list_in_any(subquery: Node) -> Node | None:
    """The `items` of `x = ANY(items)`, which the parser writes as `x = ANY(SELECT unnest(items))`."""
    select = subquery["subquery"]["node"]
    [first, *others] = select.get("select_list", [{}])
    if others or function_name(first) != "unnest" or select["from_table"]["type"] != "EMPTY":
        return None
    return next(iter(arguments(first)), None)


def with_enclosing(tree: Tree, ids: set[int], *, up_to: str | None = None) -> set[int]:
    """`ids`, and the ids of their ancestors below the first node that has the key `up_to`."""
    found = set(ids)
    for node in tree.nodes:
        if up_to not in node and not found.isdisjoint(map(id, children(node))):
            found.add(id(node))
    return found


def replace(node: Node, replacement: Node) -> None:
    """In place, and keeping the alias."""
    alias = node["alias"]
    node.clear()
    node.update(replacement, alias=alias)


def naming(path: list[str]) -> Node:
    """The keys that give a function or a type this name."""
    catalog, schema = ["", "", *path][-3:-1]
    return {"qualified_name": {"path": path}, "catalog": catalog, "schema": schema}


def column(*path: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": list(path)}


def text(value: str | None) -> Node:
    literal = {"kind": "NULL_LITERAL"} if value is None else {"kind": "STRING", "text": value}
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "alias": "", "literal": literal}


def call(path: list[str], *values: Node) -> Node:
    return {
        "class": "FUNCTION",
        "type": "FUNCTION",
        "alias": "",
        "function_name": path[-1],
        "arguments": [{"name": "", "expression": value} for value in values],
        "order_bys": {"type": "ORDER_MODIFIER", "orders": []},
        **naming(path),
    }


def _too_deep() -> SqlError:
    return SqlError(State.PROGRAM_LIMIT_EXCEEDED, "The query is nested too deeply.")
