"""COPY TO STDOUT. The expected bytes are PostgreSQL 15's for the same statements, formulas apart."""

import csv
import io

import psycopg
import pytest
from pygwire import messages as m

from tests.endpoint.stores import ENDLESS, RawClient, connect, letters, serving

AWKWARD = r"""(SELECT * FROM (VALUES
    (1, E'a\tb\\c\nd', true), (2, 'é,"x"|', NULL), (3, '', false), (4, NULL, NULL), (5, 'NULL', NULL)
) AS given(id, "the text", spot))"""
LAYOUTS = [
    ("", '1\ta\\tb\\\\c\\nd\tt\n2\té,"x"|\t\\N\n3\t\tf\n4\t\\N\t\\N\n5\tNULL\t\\N\n'),
    (
        "(DELIMITER '|', NULL '-', HEADER true, ENCODING 'UTF-8')",
        'id|the text|spot\n1|a\\tb\\\\c\\nd|t\n2|é,"x"\\||-\n3||f\n4|-|-\n5|NULL|-\n',
    ),
    ("csv header", 'id,the text,spot\n1,"a\tb\\c\nd",t\n2,"é,""x""|",\n3,"",f\n4,,\n5,NULL,\n'),
    (
        "WITH (FORMAT 'csv', HEADER off, NULL 'NULL', FORCE_QUOTE (id))",
        '"1","a\tb\\c\nd",t\n"2","é,""x""|",NULL\n"3",,f\n"4",NULL,NULL\n"5","NULL",NULL\n',
    ),
    (
        r"WITH DELIMITER AS E'\t' CSV QUOTE 'x' ESCAPE AS '\' FORCE QUOTE *",
        'x1x\txa\tb\\\\c\ndx\txtx\nx2x\txé,"\\x"|x\t\nx3x\txx\txfx\nx4x\t\t\nx5x\txNULLx\t\n',
    ),
]


def copied(client, statement):
    with client.cursor().copy(statement) as copy:
        return b"".join(copy).decode()


@pytest.mark.parametrize(("options", "expected"), LAYOUTS)
def test_text_and_csv_in_both_syntaxes(client, options, expected):
    assert copied(client, f"COPY {AWKWARD} TO STDOUT {options}") == expected


@pytest.mark.parametrize(
    "statement",
    [
        "COPY samples (gpus, pod) TO STDOUT",
        'copy "hot"."samples"("gpus",pod)to stdout',
        "COPY (/* ) */ SELECT gpus, pod -- )\n FROM samples WHERE pod != ')') /* c */ TO STDOUT;",
    ],
)
def test_a_view_or_a_query(client, statement):
    assert copied(client, statement) == "8\ttrainer-0\n\\N\tweb-0\n"


@pytest.mark.parametrize("count", [0, 1, 2000])
@pytest.mark.parametrize("options", ["", "(FORMAT binary)", "WITH BINARY"])
def test_psycopg_reads_the_rows_that_a_select_gives(client, options, count):
    query = f"SELECT i, i / 4, 'é' || i, [i], to_timestamp(i), NULL FROM range({count}) t(i)"
    with client.cursor() as cursor:
        with cursor.copy(f"COPY ({query}) TO STDOUT {options}") as copy:
            copy.set_types(["int8", "float8", "text", "json", "timestamptz", "text"])
            rows = list(copy.rows())
        assert (cursor.rowcount, rows) == (count, client.execute(query).fetchall())


@pytest.mark.parametrize("format", ["text", "binary", "csv"])
def test_a_huge_value_arrives_whole(client, format):
    statement = f"""COPY (SELECT repeat(E'é"\\n', 200000), NULL, 'end') TO STDOUT (FORMAT {format})"""
    value = 'é"\n' * 200_000
    if format == "csv":
        assert copied(client, statement) == '"' + value.replace('"', '""') + '",,end\n'
        return
    with client.cursor().copy(statement) as copy:
        copy.set_types(["text"] * 3)
        assert list(copy.rows()) == [(value, None, "end")]


def test_csv_marks_what_a_spreadsheet_would_run_and_says_so(client):
    notices = []
    client.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    query = """(SELECT '=1+1' AS "@a", '-5', -5, -INTERVAL 1 HOUR AS b)"""
    assert copied(client, f"COPY {query} TO STDOUT") == "=1+1\t-5\t-5\t-01:00:00\n"
    assert notices == []
    header, row = csv.reader(io.StringIO(copied(client, f"COPY {query} TO STDOUT CSV HEADER")))
    assert (header[0], row) == ("'@a", ["'=1+1", "-5", "-5", "-01:00:00"])
    assert "leading '" in notices[0]


@pytest.mark.parametrize(
    ("rest", "state", "cause"),
    [
        ("", "42601", "at its end"),
        ("(SELECT 1 TO STDOUT", "42601", "closing parenthesis"),
        ("() TO STDOUT", "42601", "empty"),
        ("samples TO STDOUT csv, header", "42601", 'at ","'),
        ("samples TO STDOUT (FORMAT csv", "42601", "at its end"),
        ("samples TO STDOUT (NULL)", "42601", "takes one value"),
        ("samples TO STDOUT NULL 'open", "42601", "a word or a string"),
        ("samples TO STDOUT CSV BINARY", "42601", "twice"),
        ("samples TO STDOUT (FORMAT parquet)", "22023", "no format parquet"),
        ("samples TO STDOUT (HEADER match)", "22023", "true or false"),
        ("samples TO STDOUT (DELIMITER ', ')", "22023", "one ASCII character"),
        ("samples TO STDOUT (DELIMITER 'n')", "22023", "delimiter cannot"),
        ("samples TO STDOUT CSV NULL 'a,b'", "22023", "null cannot hold"),
        ("samples TO STDOUT (FORMAT binary, HEADER)", "0A000", "no option header"),
        ("samples TO STDOUT (ENCODING 'latin1')", "0A000", "UTF8"),
        ("samples TO STDOUT CSV FORCE QUOTE nothing_here", "42703", "nothing_here"),
        ("samples (absent) TO STDOUT", "42703", "absent"),
        ("nowhere TO STDOUT", "42P01", "nowhere"),
    ],
)
def test_a_bad_copy_names_its_cause(client, rest, state, cause):
    with pytest.raises(psycopg.Error, match=cause) as raised:
        copied(client, f"COPY {rest}")
    assert raised.value.sqlstate == state
    assert client.execute("SELECT 1").fetchone() == (1,)


def test_copy_has_the_limits_of_a_select(writer, db):
    queries = {
        "FROM range(101)": "sql.max_rows",
        "SELECT repeat('x', 1000) FROM range(20)": "sql.max_result_bytes",
        "SELECT repeat('x', 2000000000)": "MiB of memory",
    }
    with serving(writer, db, max_rows=100, max_result_bytes=10_000) as endpoint, connect(endpoint) as client:
        for query, limit in queries.items():
            with pytest.raises(psycopg.OperationalError, match=limit):
                copied(client, f"COPY ({query}) TO STDOUT")
    with (
        serving(writer, db, timeout_seconds=0.2) as endpoint,
        connect(endpoint) as client,
        pytest.raises(psycopg.errors.QueryCanceled, match=r"sql\.timeout_seconds"),
    ):
        copied(client, f"COPY ({ENDLESS}) TO STDOUT")


def test_a_prepared_copy_describes_no_rows_and_sends_all_of_them(endpoint):
    with RawClient.logged_in(endpoint) as raw:
        raw.send(
            m.Parse("", "COPY samples TO STDOUT"), m.Describe("S", ""), m.Bind(), m.Execute("", 1), m.Sync()
        )
        assert letters(raw.receive()) == "1tn2HddcCZ"


@pytest.mark.servers
def test_psqls_copy_writes_a_file_on_the_clients_side(psql, tmp_path):
    assert psql(rf"\copy (SELECT pod, classes FROM samples) to '{tmp_path}/out.csv' csv header") == ["COPY 2"]
    assert (
        tmp_path / "out.csv"
    ).read_text() == 'pod,classes\ntrainer-0,"[""stockout"",""quota""]"\nweb-0,[]\n'
