"""Rewrites what PostgreSQL's clients write and DuckDB would not understand, on DuckDB's own parse tree.

Each rule is for one kind of node, and none knows a client. A statement that none changes runs as written.
"""

import re
import threading
from functools import cached_property
from itertools import islice

import duckdb

from whypending.model.settings.endpoint import USER
from whypending.sql.client import estimates, trees
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.trees import CATALOGUE, Node, Tree
from whypending.sql.server import parameters
from whypending.sql.server.catalogue import installing, settings

_SYSTEM_SCHEMAS = ("pg_catalog", "information_schema")
_LISTS_OF_NAMES = ("information_schema_tables", "information_schema_columns")
_USER_WORDS = {"current_user", "session_user", "current_role"}
_OID_TYPES = {"regclass", "regtype", "regnamespace", "regrole"}
_TEXT_TYPES = {"text", "varchar"}
_TYPE_SYNONYMS = {"name": "text", "jsonb": "json"}
_FUNCTION_SYNONYMS = {"json_build_object": "json_object", "json_build_array": "json_array"}
_REGPROC_COLUMNS = {"typinput", "typoutput", "typreceive", "typsend", "typmodin", "typmodout", "typanalyze"}
_LIKE_WITH_ESCAPE = {
    "~~": "like_escape",
    "!~~": "not_like_escape",
    "~~*": "ilike_escape",
    "!~~*": "not_ilike_escape",
}
_FORMAT_FIELD = re.compile(r"%([sIL%])")
_FORMAT_QUOTING = {"I": "quote_ident", "L": "quote_literal"}
# Each item becomes a node of the tree, long before the memory for the plan is counted.
_MOST_ARRAY_ITEMS = 20_000


class PostgresDialect:
    """Shared by an endpoint's clients. The catalogue is installed when a statement first needs it."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        names = installing.relation_names()
        self.relations: frozenset[tuple[str, ...]] = frozenset((CATALOGUE, "main", name) for name in names)
        self._connection = connection
        self._installed = threading.Event()

    def translate(self, tree: Tree) -> bool:
        """Change `tree` in place, and say whether anything has changed."""
        changed = _Translation(tree).run()
        if changed and not self._installed.is_set():
            installing.install(self._connection)
            self._installed.set()
        return changed


class _Translation:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._changed: set[int] = set()
        # The nodes that give an OID which stands for a name, each with its type.
        self._oids: dict[int, str] = {}
        tables = (entry for node in tree.nodes for entry in node.get("cte_map", {}).get("map", []))
        self._own_tables = {entry["key"].lower() for entry in tables}
        aliases = {str(node["alias"]).lower() for node in tree.nodes if node.get("alias")}
        self._user_words = _USER_WORDS - aliases
        self._array_items = 0
        self._negated = {id(node["children"][0]) for node in tree.nodes if node.get("type") == "OPERATOR_NOT"}
        self._reads_catalogue = any(map(self._catalogue_relation, tree.nodes))

    def run(self) -> bool:
        rules = {
            "BASE_TABLE": self._table,
            "TABLE_FUNCTION": self._table_function,
            "FUNCTION": self._function,
            "OPERATOR_CAST": self._cast,
            "TYPE": self._type,
            "COLUMN_REF": self._column,
            "COLLATE": self._collation,
        }
        if self._reads_catalogue:
            rules |= dict.fromkeys(("COMPARE_EQUAL", "COMPARE_NOTEQUAL"), self._compare_regproc)
            rules |= dict.fromkeys(("COMPARE_IN", "SUBQUERY"), self._count_views_as_tables)
        columns = [column for node in self._tree.nodes for column in node.get("select_list", [])]
        names = [(column, _postgres_name(column)) for column in columns if not column["alias"]]
        for node in self._tree.nodes:
            if isinstance(kind := node.get("type"), str) and kind in rules:
                rules[kind](node)
        if not self._changed:
            return False
        for column in self._tree.root["statements"][0]["node"].get("select_list", []):
            self._show_name(column)
        changed = trees.with_enclosing(self._tree, self._changed)
        for column, name in names:
            if name and id(column) in changed:
                column["alias"] = name
        return True

    def _replace(self, node: Node, replacement: Node) -> None:
        trees.replace(node, replacement)
        self._changed.add(id(node))

    def _catalogue_relation(self, node: Node) -> str | None:
        """The catalogue's name for the relation that `node` reads, if it has one."""
        if node.get("type") == "TABLE_FUNCTION":
            node = node["function"]
        elif node.get("type") != "BASE_TABLE":
            return None
        *schemas, name = _path(node)
        schema = schemas[-1] if schemas else None
        if schema is None and name.startswith("pg_") and name not in self._own_tables:
            schema = "pg_catalog"
        if schema not in _SYSTEM_SCHEMAS:
            return None
        if schema == "information_schema":
            name = f"information_schema_{name}"
        return name if name in installing.relation_names() else None

    def _table(self, node: Node) -> None:
        if name := self._catalogue_relation(node):
            node["alias"] = node["alias"] or _path(node.get("function", node))[-1]
            if name in _LISTS_OF_NAMES and self._ignores_schemas:
                name = f"{name}_of_main"  # Or it would get a name up to four times, once from each schema.
            path = [CATALOGUE, "main", name]
            node.update(type="BASE_TABLE", table_name=name, qualified_name={"path": path})
            self._changed.add(id(node))

    @cached_property
    def _ignores_schemas(self) -> bool:
        return not any(
            node.get("class") == "STAR"
            or "table_schema" in (_column_name(node), *node.get("using_columns", []))
            for node in self._tree.nodes
        )

    def _table_function(self, node: Node) -> None:
        """In PostgreSQL any function may stand in FROM, where it gives a row."""
        function = node["function"]
        if self._catalogue_relation(node):
            self._table(node)
        elif self._reads_catalogue and _gives_one_value(function):
            node["column_name_alias"] = node["column_name_alias"] or [node["alias"] or _path(function)[-1]]
            self._replace(function, trees.call(["unnest"], trees.call(["list_value"], dict(function))))

    def _function(self, node: Node) -> None:
        *schemas, name = _path(node)
        if schemas and schemas[-1] not in _SYSTEM_SCHEMAS:
            return
        arguments = trees.arguments(node)
        first_text = trees.text_in(arguments[0]) if arguments else None
        if name == "current_setting" and (value := settings.value_of(first_text or "")):
            self._replace(node, trees.text(value))
        elif name == "current_setting" and len(arguments) == 1 and (first_text or not self._reads_catalogue):
            self._rename(node, [name])  # It may be one of DuckDB's own settings.
        elif name in installing.function_names():
            self._rename(node, [CATALOGUE, "main", name])
            if (kind := name.removeprefix("to_")) in _OID_TYPES:
                self._oids[id(node)] = kind
        elif self._reads_catalogue and name in _LIKE_WITH_ESCAPE:
            # Tools write a name as a pattern like `pod\_waits`. DuckDB has no escape unless it is given one.
            self._replace(node, trees.call([_LIKE_WITH_ESCAPE[name]], *arguments, trees.text("\\")))
        elif self._reads_catalogue and name == "format" and first_text and "{" not in first_text:
            self._replace(node, _formatted(first_text, arguments[1:]))
        elif name == "||":
            for argument in arguments:
                self._show_name(argument)
        else:
            if name == "unnest" and first_text is not None:
                self._read_array(arguments[0])
            self._rename(node, [_FUNCTION_SYNONYMS.get(name, name)])

    def _rename(self, function: Node, path: list[str]) -> None:
        if path != _path(function):
            function.update(trees.naming(path), function_name=path[-1])
            self._changed.add(id(function))

    def _type(self, node: Node) -> None:
        *schemas, name = _path(node)
        if schemas == ["pg_catalog"] or name in _TYPE_SYNONYMS:
            name = _TYPE_SYNONYMS.get(name, name)
            node.update(trees.naming([name]), type_name=name)
            self._changed.add(id(node))

    def _cast(self, node: Node) -> None:
        kind, child = node["type_expr"].get("type_name", "").lower(), node["child"]
        if kind in _OID_TYPES or kind == "regproc":
            self._replace(node, _catalogue_call(kind, child))
            if kind in _OID_TYPES:
                self._oids[id(node)] = kind
        elif kind in _TEXT_TYPES:
            self._show_name(child)
        elif kind == "list" and not node["try_cast"]:
            self._read_array(child)

    def _show_name(self, node: Node) -> None:
        if kind := self._oids.pop(id(node), None):
            self._replace(node, _catalogue_call(f"{kind}_name", {**node, "alias": ""}))

    def _read_array(self, node: Node) -> None:
        """`'{a,b}'` becomes `['a', 'b']`. DuckDB is left to refuse any other text."""
        literal = (trees.text_in(node) or "").encode()
        try:
            items = list(islice(parameters.text_array(literal), _MOST_ARRAY_ITEMS + 1))
        except ValueError:
            return
        self._array_items += len(items)
        if self._array_items > _MOST_ARRAY_ITEMS:
            message = f"The query's arrays have over {_MOST_ARRAY_ITEMS:,} items. Send them as parameters."
            raise SqlError(State.STATEMENT_TOO_COMPLEX, message)
        texts = [trees.text(None if item is None else item.decode()) for item in items]
        self._replace(node, trees.call(["list_value"], *texts))

    def _column(self, node: Node) -> None:
        first, *rest = node["column_names"]
        if first.lower() in _SYSTEM_SCHEMAS and len(rest) > 1:
            node["column_names"] = rest
        elif first.lower() in self._user_words and not rest:
            self._replace(node, trees.text(USER))

    def _collation(self, node: Node) -> None:
        if node["collation"].lower().startswith("pg_catalog."):
            self._replace(node, node["child"])

    def _compare_regproc(self, node: Node) -> None:
        """These columns hold names, and are also compared with the OID for no function."""
        if _column_name(node["left"]) in _REGPROC_COLUMNS and trees.whole_number(node["right"]) == 0:
            self._replace(node["right"], trees.text("-"))

    def _count_views_as_tables(self, node: Node) -> None:
        """Makes a filter on `relkind` for tables match views too, since public relations are views."""
        if node["type"] == "COMPARE_IN":
            subject, *kinds = items = node["children"]
        elif node.get("subquery_type") == "ANY":
            subject, items = node["child"], (trees.list_in_any(node) or {}).get("children", [])
            kinds = list(items)
        else:
            return
        if _column_name(subject) == "relkind" and id(node) not in self._negated:
            # A kind may be a parameter, so its value is not known yet.
            simple = [kind for kind in kinds if kind.get("child", kind)["class"] in ("CONSTANT", "PARAMETER")]
            items += [trees.call(["replace"], kind, trees.text("r"), trees.text("v")) for kind in simple]


def _path(node: Node) -> list[str]:
    return [part.lower() for part in node["qualified_name"].get("path", []) if part] or [""]


def _column_name(node: Node) -> str:
    return str(node.get("column_names", [""])[-1]).lower()


def _postgres_name(column: Node) -> str:
    """What PostgreSQL calls a column that has no alias, where that is more than `?column?`."""
    if column["class"] == "CAST":
        return _postgres_name(column["child"]) or str(column["type_expr"].get("type_name", "")).lower()
    return "" if column.get("is_operator") else trees.function_name(column) or _column_name(column)


def _gives_one_value(function: Node) -> bool:
    name = trees.function_name(function)
    if name in ("range", "generate_series"):
        return False
    return name in installing.function_names() or estimates.is_plain_scalar(name)


def _catalogue_call(name: str, argument: Node) -> Node:
    return trees.call([CATALOGUE, "main", name], argument)


def _formatted(template: str, arguments: list[Node]) -> Node:
    """PostgreSQL's format(), which has `%s`, `%I` and `%L` where DuckDB's has `{}`."""
    fields = [field for field in _FORMAT_FIELD.findall(template) if field != "%"]
    quoted = [
        _catalogue_call(_FORMAT_QUOTING[field], argument) if field in _FORMAT_QUOTING else argument
        for field, argument in zip(fields, arguments, strict=False)
    ]
    braced = _FORMAT_FIELD.sub(lambda field: "%" if field[1] == "%" else "{}", template)
    return trees.call(["format"], trees.text(braced), *quoted)
