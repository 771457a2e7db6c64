"""PostgreSQL's catalogue and casts, as psql, Grafana, DBeaver and Metabase use them."""

import duckdb
import psycopg
import pytest

from tests.endpoint.stores import connect, serving

COLUMNS = [("pod", "text"), ("gpus", "integer"), ("seen_at", "timestamp with time zone"), ("classes", "json")]
DESCRIBED = [f"{name}|{kind}|||" for name, kind in COLUMNS]
SEARCH_PATH = "string_to_array(current_setting('search_path'), ',')"
# Grafana's visual builder walks the search path like this, to tell which tables need no schema.
IS_VISIBLE = f"""quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(array_lower({SEARCH_PATH}, 1), array_upper({SEARCH_PATH}, 1)) AS i,
        {SEARCH_PATH} s)"""


@pytest.mark.servers
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"\dt", ["main|samples|view|whypending"]),
        (r"\dv", ["main|samples|view|whypending"]),
        (r"\d", ["main|samples|view|whypending"]),
        (r"\dt hot.*", ["hot|samples|table|whypending"]),
        (r"\dt+ sam*", ["main|samples|view|whypending|permanent|||"]),
        (r"\dn", ["hot|whypending", "main|whypending"]),
        (r"\l", ["live|whypending|UTF8|C|C||libc|"]),
        (r"\dp", ["main|samples|view|whypending=r/whypending||"]),
        ("\\df+\n\\dx\n\\dT", []),
        (r"\d samples", DESCRIBED),
        (r"\d hot.samples", ["pod|text||not null|", *DESCRIBED[1:]]),
    ],
)
def test_psql_lists_and_describes(psql, command, expected):
    assert psql(command) == expected


@pytest.mark.servers
def test_psql_shows_comments(psql):
    assert "gpus|integer||||plain|Whole devices" in psql(r"\d+ samples")
    assert "gpus|integer||||plain|||" in psql(r"\d+ hot.samples")


def test_grafanas_settings_page(client):
    assert client.execute("SELECT current_setting('server_version_num')::int/100 as version").fetchone() == (
        1500,
    )
    assert (
        client.execute("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'").fetchall() == []
    )
    assert client.execute("select version()").fetchone()[0].startswith("PostgreSQL 15")


def test_the_visual_builder_lists_public_views_first(client):
    newer = f"""
        SELECT CASE WHEN {IS_VISIBLE} THEN quote_ident(table_name)
            ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables ORDER BY CASE WHEN {IS_VISIBLE} THEN 0 ELSE 1 END, 1"""
    older = f'SELECT quote_ident(table_name) AS "table" FROM information_schema.tables WHERE {IS_VISIBLE}'
    assert client.execute(newer).fetchall() == [("samples",), ("hot.samples",)]
    assert client.execute(older).fetchall() == [("samples",)]


@pytest.mark.parametrize(
    "condition",
    [
        "quote_ident(table_name) = 'samples'",
        *(
            f"""CASE WHEN array_length(parse_ident({name}), 1) = 2
            THEN quote_ident(table_schema) = (parse_ident({name}))[1]
                AND quote_ident(table_name) = (parse_ident({name}))[2]
            ELSE quote_ident(table_name) = {name} AND {IS_VISIBLE} END"""
            for name in ("'samples'", "'hot.samples'")
        ),
    ],
    ids=["older", "public", "internal"],
)
def test_the_visual_builder_lists_columns(client, condition):
    asked = 'SELECT quote_ident(column_name) AS "column", data_type FROM information_schema.columns'
    assert client.execute(f"{asked} WHERE {condition}").fetchall() == COLUMNS


def test_a_tree_is_walked_by_oid_as_dbeaver_does(client):
    def rows(query, *arguments):
        return client.cursor(row_factory=psycopg.rows.dict_row).execute(query, arguments).fetchall()

    [schema] = rows("""
        SELECT n.*, d.description FROM pg_catalog.pg_namespace n LEFT JOIN pg_catalog.pg_description d
            ON d.objoid = n.oid AND d.objsubid = 0 AND d.classoid = 'pg_namespace'::regclass
        WHERE nspname = current_schema()""")
    [view] = rows(
        """SELECT c.*, pg_catalog.pg_get_partkeydef(c.oid), pg_get_viewdef(c.oid, true) AS definition
        FROM pg_catalog.pg_class c WHERE c.relnamespace = %s AND c.relkind NOT IN ('i', 'I', 'c')""",
        schema["oid"],
    )
    columns = rows(
        """SELECT a.*, format_type(a.atttypid, a.atttypmod), pg_get_expr(ad.adbin, ad.adrelid, true)
        FROM pg_attribute a LEFT JOIN pg_attrdef ad ON (a.attrelid, a.attnum) = (ad.adrelid, ad.adnum)
        LEFT JOIN pg_depend dep ON dep.refobjid = a.attrelid AND dep.deptype = 'i'
        WHERE NOT a.attisdropped AND a.attrelid = %s ORDER BY a.attnum""",
        view["oid"],
    )
    assert (schema["description"], view["relkind"]) == ("The public views.", "v")
    assert view["definition"] == "SELECT * FROM hot.samples;"
    assert [(column["attname"], column["format_type"]) for column in columns] == COLUMNS


def test_fields_and_privileges_are_found_by_name_as_metabase_does(client):
    fields = client.execute("""
        SELECT FORMAT('%s', "c"."udt_name"), COL_DESCRIPTION(
            CAST(CAST(FORMAT('%I.%I', "c"."table_schema", "c"."table_name") AS REGCLASS) AS OID),
            ordinal_position)
        FROM "information_schema"."columns" AS "c"
        WHERE c.table_schema !~ '^pg_|hot' AND is_identity = 'NO' ORDER BY ordinal_position""")
    assert fields.fetchall() == [
        ("text", None),
        ("int4", "Whole devices"),
        ("timestamptz", None),
        ("json", None),
    ]
    privileges = client.execute("""
        SELECT name, pg_catalog.has_any_column_privilege(current_user, name, 'select') AS select,
            pg_catalog.has_table_privilege(current_user, name, 'delete') AS delete
        FROM (SELECT viewname AS name FROM pg_views UNION SELECT matviewname FROM pg_matviews) t""")
    assert privileges.fetchall() == [("samples", True, False)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'MAIN.\"samples\"'::regclass", "samples"),
        ("'hot.samples'::pg_catalog.regclass::oid::regclass::pg_catalog.text", "hot.samples"),
        ("'pg_catalog.pg_class'::regclass::oid", 1259),
        ("to_regclass('absent')", None),
        ("'int8[]'::regtype", "bigint[]"),
        ("'hot'::regnamespace || current_user", "hotwhypending"),
        ("""'{a,"b,c",NULL}'::pg_catalog.text[]""", ["a", "b,c", None]),
        ("2 = ANY('{1,2}'::int2[]) AND 'a' != ALL('{}')", True),
        ("""'{"a": 1}'::jsonb""", {"a": 1}),
        ("'abc' OPERATOR(pg_catalog.~) 'b' COLLATE pg_catalog.default", True),
        ("""quote_ident('order') || quote_ident('a"B') || quote_ident('pod')""", '"order""a""B"pod'),
        ("upper(current_setting('DateStyle'))", "ISO, MDY"),
        ("current_setting('absent', true)", None),
        ("(SELECT count(*) FROM pg_class WHERE relname LIKE 's\\amples')", 2),
        ("(SELECT list(relkind) FROM pg_class WHERE relkind != ALL(ARRAY['r']))", ["v"]),
        ("(SELECT count(*) FROM pg_attribute JOIN samples ON attnum = gpus - 7)", 2),
        # These are DuckDB's, and stay so.
        ("current_setting('lock_configuration')", True),
        ("format('{} %s', 1) || ('\\a' LIKE '\\a')", "1 %strue"),
        ("(SELECT session_user FROM (SELECT 7 AS session_user))", 7),
        ("(WITH pg_class AS (SELECT 7) FROM pg_class)", 7),
    ],
)
def test_an_expression_has_postgresqls_meaning(client, expression, expected):
    assert client.execute(f"SELECT {expression}").fetchone() == (expected,)


@pytest.mark.parametrize(
    ("expression", "state"),
    [
        ("'absent'::regclass", "42P01"),
        ("'absent'::regtype", "42704"),
        ("current_setting('absent')", "42704"),
        ("max(quote_ident(wide || i)) FROM range(2048) t(i), (SELECT repeat('x', 60000) AS wide)", "53200"),
        pytest.param("'samples'" + "::regclass" * 30, "54001", id="nested casts"),
        pytest.param(f"'{{{'a,' * 1_000_000}a}}'::text[]", "54001", id="long array"),
    ],
)
def test_what_cannot_be_answered_is_an_error(client, expression, state):
    with pytest.raises(psycopg.Error) as raised:
        client.execute(f"SELECT {expression}")
    assert raised.value.sqlstate == state


def test_the_catalogue_is_not_in_the_store(db):
    listing = "SELECT database, name FROM (SHOW ALL TABLES)"
    with duckdb.connect(db) as writer:
        writer.execute("CREATE TABLE kept (n INTEGER); CHECKPOINT")
        for _ in range(2):
            with serving(writer, db) as endpoint, connect(endpoint) as client:
                assert client.execute("SELECT relname FROM pg_class").fetchall() == [("kept",)]
                assert client.execute(listing).fetchall() == [("store", "kept")]
        assert writer.execute("SELECT database_name, wal_size FROM pragma_database_size()").fetchall() == [
            ("store", "0 bytes")
        ]
