import csv
import io
import json

import duckdb
import polars as pl
import pytest

from whypending.model.errors import QueryError
from whypending.sql.client import reader_on
from whypending.sql.client.output import TABLE_ROWS, write_result

MIXED = """SELECT sum(2) AS n, -1.5 AS x, 'nan'::DOUBLE AS undefined, true AS ok, NULL::VARCHAR AS missing,
    '2026-11-16 10:00:00Z'::TIMESTAMPTZ AS seen, INTERVAL 90 SECOND AS waited, [{'a': ['é']}] AS nested"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(scope="module")
def query():
    with duckdb.connect() as connection:
        yield reader_on(connection).query


def written(result, format, kind=io.StringIO):
    stream = kind()
    write_result(result, format, stream)
    return stream.getvalue()


def test_json_is_one_array_with_numbers_as_numbers(query):
    assert json.loads(written(query(MIXED), "json")) == [
        {"n": 2, "x": -1.5, "undefined": None, "ok": True, "missing": None}
        | {"seen": "2026-11-16T10:00:00Z", "waited": 90, "nested": [{"a": ["é"]}]}
    ]
    assert written(query("SELECT 1 WHERE false"), "json", io.BytesIO) == b"[]\n"


def test_a_table_lines_up(query):
    result = query("FROM (VALUES ('学習', 8), ('web-0', NULL)) t(pod, gpus)")
    assert written(result, "table") == "pod    gpus\n-----  ----\n学習      8\nweb-0  NULL\n(2 rows)\n"


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("SELECT 1 AS n, 'a' AS name WHERE false", ["n  name", "-  ----", "(0 rows)"]),
        (
            "SELECT '' AS a, '  007' AS b, 1.50 AS c",
            ["a  b        c", "-  -----  ---", "     007  1.5", "(1 row)"],
        ),
        (
            "SELECT '[red]:smile:' AS \"[b]\", 1 AS n",
            ["[b]           n", "------------  -", "[red]:smile:  1", "(1 row)"],
        ),
        ("SELECT 'e\u0301' AS a, 'x' || chr(10) AS b", ["a  b", "-  ---", "e\u0301  x\\n", "(1 row)"]),
        (
            "SELECT repeat('a ', 60) AS a, repeat('b', 120) AS b",
            [f"{'a':120}  b", f"{'-' * 120}  {'-' * 120}", f"{'a ' * 60}  {'b' * 120}", "(1 row)"],
        ),
    ],
    ids=["no rows", "text as it is", "no markup", "accents and line breaks", "wider than a terminal"],
)
def test_a_table_is_exact(query, sql, lines):
    assert written(query(sql), "table").splitlines() == lines


def test_only_a_table_shortens_and_it_says_so(query):
    result = query(f"SELECT repeat('x', 500) AS long FROM range({TABLE_ROWS + 1})")
    footer = written(result, "table").splitlines()[-1]
    assert f"first {TABLE_ROWS} of {TABLE_ROWS + 1} rows, long values shortened" in footer
    assert [written(result, format).count("x" * 500) for format in ("json", "csv")] == [TABLE_ROWS + 1] * 2


@pytest.mark.parametrize("format", ["table", "json", "csv"])
def test_nothing_moves_a_terminal(query, format):
    text = written(query('SELECT $1 AS "\x1b[2J"', ["a\x1b]0;b\x07\r\x9b\u202e"]), format, Terminal)
    assert text.replace("\n", "").isprintable()


def test_csv_disarms_formulas_and_keeps_everything_else(query):
    formulas = ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    ordinary = ["-5", "-1.5e-07", "a=b", 'a,"b"', "two\nlines", "a\r=1"]
    result = query('SELECT unnest($1) AS "=name", -8 AS n', [formulas + ordinary])
    rows = list(csv.reader(io.StringIO(written(result, "csv"), newline="")))
    assert rows == [["'=name", "n"], *([f"'{t}", "-8"] for t in formulas), *([t, "-8"] for t in ordinary)]


def test_parquet_keeps_types_with_or_without_rows(query):
    full, empty = (
        pl.read_parquet(written(query(f"{MIXED} LIMIT {n}"), "parquet", io.BytesIO)) for n in (1, 0)
    )
    assert repr(full.drop("seen").rows()) == repr(
        [tuple(v for k, v in query(MIXED).dicts()[0].items() if k != "seen")]
    )
    assert full["seen"].to_list() == [query(MIXED).dicts()[0]["seen"]]
    assert empty.schema == full.schema


def test_parquet_goes_through_a_text_stream_but_not_to_a_terminal(query):
    stream = io.TextIOWrapper(io.BytesIO())
    write_result(query("SELECT MAP {'a': 1} AS m, NULL AS m"), "parquet", stream)
    assert pl.read_parquet(stream.buffer.getvalue()).to_dicts() == [{"m": '{"a": 1}', "m_1": None}]
    with pytest.raises(QueryError, match="Redirect"):
        written(query(MIXED), "parquet", Terminal)


def test_a_struct_without_fields_goes_into_parquet_as_text(query):
    result = query("SELECT empty_struct FROM test_all_types() LIMIT 1")
    assert pl.read_parquet(written(result, "parquet", io.BytesIO)).rows() == [("{}",)]
