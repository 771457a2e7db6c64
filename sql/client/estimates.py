"""Which SQL functions build text or lists, and how many bytes a call will need.

A function whose result has no fixed size is assumed to need a small multiple of its arguments' size. Only
those that can need far more, such as `repeat`, have their own formula.
"""

import re
from collections.abc import Sequence
from functools import cache

import duckdb

# In a formula, {0} is the first argument, size(...) its bytes and number(...) its value.
_PADDING = "size({0}) + number({1}) * least(size({2}), 4) * 2"
_RESIZING = "size({0}) + number({1}) * (16 + size({2}))"
_JOINING = "size({0}) * (1 + size({1}) / 16 + size({2}) / 16)"
_FORMULAS = {
    "repeat": "size({0}) * number({1})",
    "lpad": _PADDING,
    "rpad": _PADDING,
    "list_resize": _RESIZING,
    "array_resize": _RESIZING,
    "bitstring": "size({0}) + number({1}) / 8",
    "bar": "4000",
    "equi_width_bins": "number({2}) * 32",
    "replace": "size({0}) * (1 + size({2}) / greatest(size({1}), 1))",
    "regexp_replace": "size({0}) * (1 + size({2})) + size({2})",
    "damerau_levenshtein": "size({0}) * size({1}) * 8",
    "array_to_string": _JOINING,
    "array_to_string_comma_default": _JOINING,
    "list_aggregate": _JOINING,
    "list_aggr": _JOINING,
    "array_aggregate": _JOINING,
    "array_aggr": _JOINING,
    "aggregate": _JOINING,
    # The endpoint's catalogue adds these.
    "quote_ident": "size({0}) * 6",
    "quote_literal": "size({0}) * 6",
    "parse_ident": "size({0}) * 24",
}
_SERIES = {"range", "generate_series"}
_SERIES_FORMULAS = {
    1: "number({0}) * 8",
    2: "(number({1}) - number({0})) * 8",
    3: "(number({1}) - number({0})) / nullif(number({2}), 0) * 8",
}
_FORMATTERS = {"printf", "format"}
_WIDE_FIELD = re.compile(r"\d{3}|\*|\{[^}]*\{")

# These only copy their arguments.
_COPYING = re.compile(r"\|\||concat|flatten|(?:list|array)_(?!to_json).*|md5|sha1|sha256")
# These turn each character or item into an object of its own.
_EXPANDING = re.compile(r".*(?:json|split|variant).*|->>|string_to_array|regexp_extract_all|bin|to_binary")
# DuckDB works out a call on constants while it plans, and then holds each item of a list as an object.
_PLANNED_TEXT_FACTOR = 2
_PLANNED_LIST_FACTOR = 10

# These do arithmetic, or pass a value on without copying it, or read their arguments' names.
_NOT_BUILDING = re.compile(
    r"[-+&|~]|<<|>>|xor|add|subtract|date_?part|least|greatest|switch|error|alias|stats|row|.*type.*"
    r"|(?:struct|union|enum)_.*|(?:list|array)_(?:extract|element)"
)
# Other macros build nothing, or hold an aggregate or an unnest, which cannot be moved into a lambda.
_SCALAR_FUNCTIONS = """
    SELECT lower(function_name), bool_or(NOT regexp_full_match(coalesce(return_type, 'ANY'),
        'BOOLEAN|U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL|DATE|TIME[A-Z_ ]*|INTERVAL|UUID'))
    FROM duckdb_functions()
    WHERE function_type = 'scalar' AND stability != 'VOLATILE'
        OR function_type = 'macro' AND regexp_full_match(function_name, '(list|array)_.*|split_part|json')
    GROUP BY ALL HAVING NOT bool_or(list_contains(parameter_types, 'LAMBDA'))
"""

# A macro's first argument only picks the overload, by its type, and is never evaluated. concat() gives
# a list for a list and text for anything else. Macros cannot recurse, so each depth has its own.
_SIZE_AT_DEPTH = """
    CREATE OR REPLACE TEMP MACRO whypending_size_{depth}(kind VARCHAR, v) AS whypending_flat_size(v),
        (kind, v) AS len(v) * 16 + CASE WHEN whypending_varies(typeof(v))
            THEN coalesce(list_sum(list_transform(v, lambda item{depth}: {item_size}))::BIGINT, 0) ELSE 0 END;
"""
MACROS = rf"""
    CREATE OR REPLACE TEMP MACRO whypending_varies(kind) AS
        regexp_matches(kind, 'VARCHAR|JSON|BLOB|BIT|STRUCT|TUPLE|MAP|UNION|VARIANT|GEOMETRY|\]\[');
    CREATE OR REPLACE TEMP MACRO whypending_flat_size(v) AS CASE
        WHEN typeof(v) IN ('BLOB', 'BIT') THEN octet_length(TRY_CAST(v AS BLOB))
        WHEN whypending_varies(typeof(v)) THEN strlen(v::VARCHAR)
        ELSE 16 END;
    {_SIZE_AT_DEPTH.format(depth=2, item_size="whypending_flat_size(item2)")}
    {_SIZE_AT_DEPTH.format(depth=1, item_size="whypending_size_2(concat(item1), item1)")}
    CREATE OR REPLACE TEMP MACRO whypending_size_0(kind VARCHAR, v) AS strlen(v::VARCHAR), (kind, v) AS
        whypending_size_1(concat(v), v);
    CREATE OR REPLACE TEMP MACRO whypending_size(v) AS coalesce(whypending_size_0(v, v), 0)::DOUBLE;
    CREATE OR REPLACE TEMP MACRO whypending_number(v DOUBLE) AS coalesce(v::DOUBLE, 0), (v) AS coalesce(
        TRY_CAST(v AS DOUBLE), TRY_CAST(v AS BIGINT),
        epoch(TRY_CAST(v AS TIMESTAMPTZ)), epoch(TRY_CAST(v AS INTERVAL)), 0);
    CREATE OR REPLACE TEMP MACRO whypending_fields(template) AS
        regexp_extract_all(template, '%[^a-zA-Z%]*|\{{[^}}]*');
    CREATE OR REPLACE TEMP MACRO whypending_widths(template) AS coalesce(list_sum(
        regexp_extract_all(whypending_fields(template)::VARCHAR, '\d+')::DOUBLE[]), 0);
"""


def builds_values(function: str) -> bool:
    """Whether the result, or the work, of this scalar function grows with its arguments."""
    if has_formula(function):
        return True
    return _scalar_functions().get(function, False) and not _NOT_BUILDING.fullmatch(function)


def has_formula(function: str) -> bool:
    """Whether the function can build far more than it is given."""
    return function in _FORMULAS or function in _SERIES or function in _FORMATTERS


def is_sized_by_number(function: str, template: str | None) -> bool:
    """Whether a number sets the size of the result. `template` is the first argument, if a literal."""
    if function in _FORMATTERS:
        return template is None or bool(_WIDE_FIELD.search(template))
    return function in _SERIES or "number(" in _FORMULAS.get(function, "")


def is_plain_scalar(function: str) -> bool:
    """Whether it gives one value for each row, and the same one for the same arguments."""
    return function in _scalar_functions()


def growth(function: str) -> int:
    """For a function without a formula, its memory use as a multiple of its arguments.

    A cast has an empty name.
    """
    return 1 if _COPYING.fullmatch(function) else 24 if _EXPANDING.fullmatch(function) else 3


def bytes_built(function: str, arguments: Sequence[str], *, while_planning: bool) -> str:
    """SQL for the bytes that one call builds. `arguments` is SQL that is cheap to evaluate again."""
    formula = _formula(function, len(arguments))
    formula = re.sub(r"\b(size|number|fields|widths)\(", r"whypending_\1(", formula)
    estimate = formula.format(*arguments, "NULL", "NULL", "NULL")
    if not while_planning:
        return estimate
    is_list = function in _SERIES or function.startswith(("list_", "array_"))
    factor = _PLANNED_LIST_FACTOR if is_list else _PLANNED_TEXT_FACTOR
    if function == "repeat":
        return f"({estimate}) * if(typeof({arguments[0]}) LIKE '%]', {_PLANNED_LIST_FACTOR}, {factor})"
    return f"({estimate}) * {factor}"


def _formula(function: str, count: int) -> str:
    sizes = " + ".join(f"size({{{position}}})" for position in range(count))
    if function in _SERIES:
        return _SERIES_FORMULAS.get(count, "0")
    if function in _FORMATTERS:
        # A width is in the template, or comes from an argument as in %*d and {:{}}.
        numbers = " + ".join(f"abs(number({{{position}}}))" for position in range(count))
        from_arguments = rf"if(regexp_matches(fields({{0}})::VARCHAR, '\*|\{{{{[^,]*\{{{{'), {numbers}, 0)"
        return f"3 * (widths({{0}}) + (1 + len(fields({{0}}))) * ({sizes} + {from_arguments}))"
    if function in _FORMULAS:
        return _FORMULAS[function]
    return f"{growth(function)} * ({sizes})"


@cache
def _scalar_functions() -> dict[str, bool]:
    """For each scalar function, whether the size of its result varies."""
    with duckdb.connect(config={"threads": 1}) as scratch:
        return dict(scratch.execute(_SCALAR_FUNCTIONS).fetchall())
