"""Estimates the memory needed to plan a statement.

DuckDB does not limit planning, and cannot interrupt it.
"""

import sys
from collections.abc import Sequence

from whypending.sql.client import trees
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.trees import Node, Tree

# Measured on DuckDB 2.0, and rounded up. A call has a vector of 2,048 values for its result.
BYTES_PER_TOKEN = 2_000
_BYTES_PER_EXPRESSION = 3_000
_BYTES_PER_CALL = 20_000
_BYTES_PER_TABLE = 200_000
_BYTES_PER_ARRAY_SLOT = 2048 * 16
_BYTES_PER_LIST_ITEM = 400
_COPIES_OF_A_CONSTANT = 4
# A `pg_catalog` macro copies its arguments to each place that uses them, and may read a view.
_COPIES_OF_A_MACRO_ARGUMENT = 4
_LARGEST_PLAN = 400 * 1024 * 1024

# approx_top_k sets aside room for k values in every group at once.
_LARGEST_TOP_K = 100


def plan_bytes(tree: Tree, parameters: Sequence[object]) -> int:
    """Raises if the plan would be too large for any store."""
    parameter_bytes = {str(number): _value_bytes(value) for number, value in enumerate(parameters, start=1)}
    sizes: dict[int, int] = {}
    inlined_tables: dict[str, int] = {}
    for node in tree.nodes:
        size = _own_bytes(node) + sum(sizes[id(child)] for child in trees.children(node))
        if node.get("class") == "PARAMETER":
            size += parameter_bytes.get(node["identifier"], 0)
        elif node.get("type") == "BASE_TABLE":
            size += inlined_tables.get(node["table_name"].lower(), 0)
        elif node.get("type") == "SELECT_NODE":
            size += _repeated_alias_bytes(node, sizes)
        elif "key" in node and isinstance(definition := node.get("value"), dict):
            if definition.get("materialized") == "CTE_MATERIALIZE_NEVER":
                inlined_tables[node["key"].lower()] = size
        elif trees.function_name(node) == "approx_top_k":
            _check_top_k(node, parameters)
        elif trees.is_catalogue_call(node):
            size = size * _COPIES_OF_A_MACRO_ARGUMENT + _BYTES_PER_TABLE
        if size > _LARGEST_PLAN:
            raise _too_complex()
        sizes[id(node)] = size
    return sizes[id(tree.root)]


def _own_bytes(node: Node) -> int:
    if node.get("type") == "BASE_TABLE":
        return _BYTES_PER_TABLE
    if node.get("class") == "TYPE":
        return _array_slots(node) * _BYTES_PER_ARRAY_SLOT if node["type_name"].lower() == "array" else 0
    if node.get("class") == "CONSTANT":
        return _BYTES_PER_EXPRESSION + len(node["literal"].get("text", "")) * _COPIES_OF_A_CONSTANT
    if node.get("class") in ("FUNCTION", "WINDOW", "CASE"):
        return _BYTES_PER_CALL
    return _BYTES_PER_EXPRESSION if "class" in node else 0


def _array_slots(kind: Node) -> int:
    """How many values one value of this type holds, counting arrays of a fixed size only."""
    parts = kind.get("children", [])
    slots = sum(_array_slots(part) for part in parts if part["class"] == "TYPE") or 1
    if kind["type_name"].lower() == "array" and parts:
        slots *= trees.whole_number(parts[-1]) or 1
    return slots


def _value_bytes(value: object) -> int:
    if isinstance(value, list | tuple):
        return sum(_BYTES_PER_LIST_ITEM + _value_bytes(item) for item in value)
    return sys.getsizeof(value) * _COPIES_OF_A_CONSTANT


def _repeated_alias_bytes(select: Node, sizes: dict[int, int]) -> int:
    """DuckDB copies `a`'s expression twice in `SELECT x AS a, a + a AS b`, so a chain grows by doubling."""
    aliases: dict[str, int] = {}
    repeated = 0
    for column in select["select_list"]:
        copied, pending = 0, [column] if aliases else []
        while pending:
            if (node := pending.pop()).get("class") == "COLUMN_REF":
                copied += aliases.get(node["column_names"][0].lower(), 0)
            pending += trees.children(node)
        repeated += copied
        if column["alias"]:
            aliases[column["alias"].lower()] = sizes[id(column)] + copied
    return repeated


def _check_top_k(call: Node, parameters: Sequence[object]) -> None:
    last = call["arguments"][-1]["expression"] if call["arguments"] else {}
    count: object = trees.whole_number(last)
    if last.get("class") == "PARAMETER":
        if not parameters:  # The statement is being prepared, and is checked again when it runs.
            return
        count = {str(number): value for number, value in enumerate(parameters, start=1)}.get(
            last["identifier"]
        )
    if not str(count).isdecimal() or float(str(count)) > _LARGEST_TOP_K:
        message = f"approx_top_k takes a number up to {_LARGEST_TOP_K} here. Use GROUP BY and LIMIT for more."
        raise SqlError(State.PROGRAM_LIMIT_EXCEEDED, message)


def _too_complex() -> SqlError:
    return SqlError(State.STATEMENT_TOO_COMPLEX, "The query would take too much memory to plan. Simplify it.")
