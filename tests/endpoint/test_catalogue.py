"""psql's backslash commands, and what Grafana asks outside its panels."""

import pytest

COLUMNS = ["pod|varchar|||", "gpus|integer|||", "seen_at|timestamp with time zone|||", "classes|varchar[]|||"]


@pytest.mark.servers
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"\dt", ["main|samples|view|whypending"]),
        (r"\dv", ["main|samples|view|whypending"]),
        (r"\d", ["main|samples|view|whypending"]),
        (r"\dt hot.*", ["hot|samples|table|whypending"]),
        (r"\dt+ sam*", ["main|samples|view|whypending|"]),
        (r"\dn", ["hot|whypending", "main|whypending"]),
        (r"\l", ["live|whypending|UTF8"]),
        (r"\d samples", COLUMNS),
        (r"\d hot.samples", ["pod|varchar||not null|", *COLUMNS[1:]]),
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


@pytest.mark.parametrize(
    "selected", ["quote_ident(table_name)", "CASE WHEN\n quote_ident(table_schema) IN (SELECT 1) THEN 1 END"]
)
def test_the_visual_builder_lists_tables(client, selected):
    assert client.execute(f'SELECT {selected} AS "table"\n FROM information_schema.tables').fetchall() == [
        ("samples",)
    ]


@pytest.mark.parametrize("condition", ["quote_ident(table_name) = 'samples'", "parse_ident('hot.samples')"])
def test_the_visual_builder_lists_columns(client, condition):
    asked = f'SELECT quote_ident(column_name) AS "column", data_type FROM columns WHERE {condition}'
    assert client.execute(asked).fetchall() == [
        ("pod", "text"),
        ("gpus", "integer"),
        ("seen_at", "timestamp with time zone"),
        ("classes", "json"),
    ]
