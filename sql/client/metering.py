"""Rewrites a statement so that every call that builds text or a list first asks for the memory.

DuckDB's memory_limit does not count the values inside an expression, and an interrupt is not seen until a
call has done a whole vector of 2,048 rows. So `repeat(pod, n)` becomes, in short:

    invoke(lambda a, b: invoke(lambda granted: repeat(a, b), ask(size(a) * b)), pod, n)

The outer lambda evaluates each argument once, and the inner one makes the question come before the call.
"""

import duckdb

from whypending.sql.client import estimates, trees
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.trees import Node, Tree

# What one row may build without asking, shared among the statement's calls: 16 MiB for a vector.
_UNASKED_BYTES_PER_ROW = 8 * 1024
_MOST_CONSTANT_GROWTH = 30
_SCHEMAS = {"main", "system", "pg_catalog", "temp", "work", "whypending", trees.CATALOGUE}
_CASTS_THAT_BUILD = {
    *("varchar", "text", "string", "char", "bpchar", "nvarchar", "json", "variant"),
    *("blob", "bytea", "binary", "varbinary", "bit", "bitstring", "list", "struct", "map"),
}


def rewrite(cursor: duckdb.DuckDBPyConnection, statement: str, tree: Tree) -> str:
    """The statement with the same columns and rows, for a cursor that a `MemoryBudget` has equipped.

    `tree` is changed on the way.
    """
    if not any(map(_is_metered, tree.nodes)):
        return statement
    constants = _small_constants(tree)
    calls = _calls_to_wrap(tree, constants)
    if not calls:
        return statement
    _keep_column_names(cursor, tree, calls)
    for call in calls:
        _wrap(cursor, call, constants, unasked_bytes=_UNASKED_BYTES_PER_ROW // len(calls))
    return trees.to_sql(cursor, tree.root)


def _calls_to_wrap(tree: Tree, constants: set[int]) -> list[Node]:
    """Raises if a call that could build any amount at once cannot be wrapped."""
    table_functions = {id(node["function"]) for node in tree.nodes if node.get("type") == "TABLE_FUNCTION"}
    unwrappable = _unwrappable(tree)
    calls = []
    for node in tree.nodes:
        if id(node) in constants or id(node) in table_functions or not _is_metered(node):
            continue
        # A formula finds its arguments by position.
        has_names = any(argument["name"] for argument in node.get("arguments", []))
        if (has_names or id(node) in unwrappable) and _is_sized_by_number(node):
            message = (
                f"The memory for {trees.function_name(node)}() cannot be counted in a PIVOT or UNPIVOT, "
                "beside *COLUMNS or with named arguments. Call it in a subquery, with plain arguments."
            )
            raise SqlError(State.FEATURE_NOT_SUPPORTED, message)
        if id(node) not in unwrappable:
            calls.append(node)
    return calls


def _unwrappable(tree: Tree) -> set[int]:
    """The ids of the nodes in an expression that holds *COLUMNS, in PIVOT's USING and in UNPIVOT's ON.

    DuckDB rewrites these itself before it binds them, and would take a lambda's variables for columns.
    """
    found = {id(node["star_expr"]) for node in tree.nodes if node.get("star_expr")}
    found |= {id(each) for node in tree.nodes for each in node.get("aggregates", [])}
    unpacking = {id(node) for node in tree.nodes if node.get("type") == "OPERATOR_UNPACK"}
    if not found and not unpacking:
        return set()
    found |= trees.with_enclosing(tree, unpacking, up_to="select_list")
    for node in reversed(tree.nodes):
        if id(node) in found:
            found.update(map(id, trees.children(node)))
    return found


def _is_sized_by_number(call: Node) -> bool:
    operands = [] if _is_method_call(call) else _operands(call)
    template = operands[0].get("literal", {}).get("text") if operands else None
    return estimates.is_sized_by_number(trees.function_name(call), template)


def _small_constants(tree: Tree) -> set[int]:
    """The ids of the nodes that are the same for every row, and not much larger than their own text."""
    growths: dict[int, int] = {}
    for node in tree.nodes:
        inside = [id(child) for child in trees.children(node)]
        if not all(child in growths for child in inside) or _depends_on_rows(node):
            continue
        growth = max((growths[child] for child in inside), default=1)
        if _is_metered(node):
            name = trees.function_name(node)
            growth *= _MOST_CONSTANT_GROWTH + 1 if estimates.has_formula(name) else estimates.growth(name)
        if growth <= _MOST_CONSTANT_GROWTH:
            growths[id(node)] = growth
    return set(growths)


def _depends_on_rows(node: Node) -> bool:
    if trees.is_catalogue_call(node):  # It may hold a subquery, which cannot stand inside a lambda.
        return True
    if node.get("class") == "FUNCTION":
        return _is_method_call(node) or not estimates.is_plain_scalar(trees.function_name(node))
    return node.get("class") in ("COLUMN_REF", "POSITIONAL_REFERENCE", "STAR", "SUBQUERY", "WINDOW")


def _is_metered(node: Node) -> bool:
    if trees.is_catalogue_call(node):
        return estimates.has_formula(trees.function_name(node))
    if node.get("class") == "CAST":
        return node["type_expr"].get("type_name", "").lower() in _CASTS_THAT_BUILD
    if node.get("class") != "FUNCTION" or not estimates.builds_values(trees.function_name(node)):
        return False
    return bool(node["arguments"]) or _is_method_call(node)


def _operands(node: Node) -> list[Node]:
    return [node["child"]] if node["class"] == "CAST" else trees.arguments(node)


def _is_method_call(node: Node) -> bool:
    """Whether this is `pod.upper()`, which the parser takes for a function in the schema `pod`."""
    path = node["qualified_name"]["path"] if node.get("class") == "FUNCTION" else []
    return any(part.lower() not in _SCHEMAS for part in path[:-1])


def _keep_column_names(cursor: duckdb.DuckDBPyConnection, tree: Tree, calls: list[Node]) -> None:
    """A column without an alias is named after its expression, which is about to change."""
    changing = trees.with_enclosing(tree, {id(call) for call in calls})
    # An expression on COLUMNS(...) gives several columns, which keep the names that they had.
    stars = {id(node) for node in tree.nodes if node.get("class") == "STAR"}
    starred = trees.with_enclosing(tree, stars, up_to="select_list")
    columns = [column for node in tree.nodes for column in node.get("select_list", [])]
    unnamed = [
        each for each in columns if id(each) in changing and id(each) not in starred and not each["alias"]
    ]
    if not unnamed:
        return
    single = trees.parse(cursor, "SELECT 1").root
    names = []
    for column in unnamed:
        trees.select_list(single)[:] = [column]
        names.append(trees.to_sql(cursor, single).removeprefix("SELECT "))
    for column, name in zip(unnamed, names, strict=True):
        column["alias"] = name


def _wrap(cursor: duckdb.DuckDBPyConnection, call: Node, constants: set[int], *, unasked_bytes: int) -> None:
    """Replace `call` in place. Constants stay where they are, as their types depend on the function."""
    if _is_method_call(call):
        _spell_out_method(call)
    operands = _operands(call)
    names = [f"whypending_{position}" for position in range(len(operands))]
    variables = [name for name, each in zip(names, operands, strict=True) if id(each) not in constants]
    estimate = estimates.bytes_built(trees.function_name(call), names, while_planning=not variables)
    # Referring to every variable makes DuckDB run the memory check for each row, even if the estimate is
    # constant.
    each_row = " OR ".join(f"{name} IS NULL" for name in variables) or "false"
    question = f"whypending_ask({estimate}, {unasked_bytes}, {each_row})"
    text = f"invoke(lambda whypending_granted: whypending_call, {question})"
    if variables:
        outside = ", ".join(f"{name}_value" for name in variables)
        text = f"invoke(lambda {', '.join(variables)}: {text}, {outside})"

    replacements = {"whypending_call": {**call, "alias": ""}}
    for name, operand in zip(names, operands, strict=True):
        replacements[f"{name}_value" if name in variables else name] = {**operand, "alias": ""}
        if operand["class"] == "LAMBDA":  # invoke() would take JSON's `a -> 'b'` for a second lambda.
            alone = {"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": [{**operand, "alias": ""}]}
            replacements[f"{name}_value"] = alone
        if name in variables:
            trees.replace(operand, trees.column(name))
    template = trees.parse(cursor, f"SELECT {text}")
    for node in template.nodes:
        if node.get("class") == "COLUMN_REF" and node["column_names"][0] in replacements:
            trees.replace(node, replacements[node["column_names"][0]])
    trees.replace(call, trees.select_list(template.root)[0])


def _spell_out_method(call: Node) -> None:
    *subject, name = call["qualified_name"]["path"]
    call["arguments"].insert(0, {"name": "", "expression": trees.column(*subject)})
    call.update(trees.naming([name]))
