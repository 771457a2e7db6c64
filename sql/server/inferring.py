"""Infers the types of parameters that a client left untyped. asyncpg and pgx need them to encode values."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

import duckdb

from whypending.sql.client import trees
from whypending.sql.client.trees import Node, Tree
from whypending.sql.client.untrusted import GuardedCursor
from whypending.sql.server import columns, pg_types

_TEXT = pg_types.BY_NAME["text"].oid
_ARRAY_OIDS = {kind.oid: kind.array_oid for kind in pg_types.TYPES}
# Where several types would do, as in `gpus * $1`, the first of these that fits is used. Float comes before
# integer, because asyncpg would silently drop a fraction.
_CANDIDATES = (
    "'a'::VARCHAR",
    "1::DOUBLE",
    "1::BIGINT",
    "'1 day'::INTERVAL",
    "'2000-01-01'::TIMESTAMPTZ",
    "['a']::VARCHAR[]",
    "[1]::BIGINT[]",
)
# A plan as JSON takes half a megabyte for a wide view, and a parameter may need several plans.
_MOST_TABLES = 40
_MOST_PLANS = 64
_MOST_NODES_PLANNED = 100_000


def parameter_oids(
    cursor: duckdb.DuckDBPyConnection, guarded: GuardedCursor, statement: str, numbers: Sequence[int]
) -> dict[int, int]:
    """The type of each of these parameters: that of its cast, or of what it is used with, or else text."""
    tree = guarded.check(statement).tree
    found = {
        number: _cast_oid(cursor, node)
        for node in reversed(tree.nodes)
        if node.get("class") == "CAST" and (number := _number(node["child"]))
    }
    uncast = [number for number in numbers if number not in found]
    if uncast and sum(node.get("type") == "BASE_TABLE" for node in tree.nodes) <= _MOST_TABLES:
        lists = _simplify(tree)
        for number, oid in _Planner(cursor, guarded, tree).oids(uncast).items():
            found[number] = _ARRAY_OIDS.get(oid, oid) if number in lists else oid
    return {number: found.get(number, _TEXT) for number in numbers}


def _cast_oid(cursor: duckdb.DuckDBPyConnection, cast: Node) -> int:
    kind = cast["type_expr"]
    is_list = kind.get("type_name") == "list"
    name = (kind["children"][0] if is_list else kind).get("type_name", "").lower()
    oid = _TEXT
    if name == "oid":  # To DuckDB it is one more name for BIGINT.
        oid = pg_types.BY_NAME[name].oid
    else:
        with suppress(duckdb.Error):
            oid = columns.wire_type(str(cursor.sqltype(name))).oid
    return _ARRAY_OIDS[oid] if is_list else oid


def _simplify(tree: Tree) -> set[int]:
    """Take out the uses from which DuckDB can tell no type. Returns the numbers of the lists among them."""
    lists = set()
    for node in tree.nodes:
        items = node.get("subquery_type") == "ANY" and trees.list_in_any(node)
        if items and (number := _number(items)):
            lists.add(number)
            equal = {"class": "COMPARISON", "type": "COMPARE_EQUAL", "left": node["child"], "right": items}
            trees.replace(node, equal)
        elif node.get("type") in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL") and _number(
            node["children"][0]
        ):
            trees.replace(node["children"][0], trees.text(None))
    return lists


class _Planner:
    """Has DuckDB plan variants of a statement. It gives no plan if it cannot tell every parameter's type."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, guarded: GuardedCursor, tree: Tree) -> None:
        self._cursor = cursor
        self._guarded = guarded
        self._tree = tree
        self._parameters = [(node, dict(node)) for node in tree.nodes if _number(node)]
        self._candidates = trees.select_list(trees.parse(cursor, f"SELECT {', '.join(_CANDIDATES)}").root)
        self._plans_left = min(_MOST_PLANS, _MOST_NODES_PLANNED // len(tree.nodes))

    def oids(self, numbers: Sequence[int]) -> dict[int, int]:
        together = self._plan(dict.fromkeys(numbers)) if len(numbers) > 1 else None
        return together or {number: self._oid(number) for number in numbers}

    def _oid(self, number: int) -> int:
        if alone := self._plan({number: None}):
            return alone.get(number, _TEXT)
        for candidate in self._candidates:
            if self._plan({number: candidate}) is not None:
                return _cast_oid(self._cursor, candidate)
        return _TEXT

    def _plan(self, values: Mapping[int, Node | None]) -> dict[int, int] | None:
        """The types of the parameters whose value is None. Those that are not in `values` become NULL."""
        if not self._plans_left:
            return None
        self._plans_left -= 1
        for node, parameter in self._parameters:
            trees.replace(node, values.get(int(parameter["identifier"]), trees.text(None)) or parameter)
        found: dict[int, int] = {}

        def collect(node: Node) -> Node | None:
            if node.get("expression_class") == "BOUND_PARAMETER" and node["identifier"].isdecimal():
                found[int(node["identifier"])] = _planned_oid(node["return_type"])
            return None if "expression_class" in node else node  # The rest of a plan need not be kept.

        plan = self._guarded.plan(trees.to_sql(self._cursor, self._tree.root))
        try:
            return None if json.loads(plan, object_hook=collect)["error"] else found
        except RecursionError:
            return None


def _planned_oid(kind: Node) -> int:
    if kind["id"] == "LIST":
        return _ARRAY_OIDS[columns.wire_type(kind["type_info"]["child_type"]["id"]).oid]
    return columns.wire_type(kind["id"]).oid


def _number(node: Node) -> int | None:
    identifier = node["identifier"] if node.get("class") == "PARAMETER" else ""
    return int(identifier) if identifier.isdecimal() else None
