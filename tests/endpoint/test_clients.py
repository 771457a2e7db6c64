"""Analysts' real drivers, against a store's own views that are served from a read-only file.

Each test imports its driver itself, so that the other workers of a run load none of them.
"""

import asyncio
import io
import json
import re
import subprocess
from collections import defaultdict
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote_plus, urlsplit

import polars as pl
import pytest

from tests.endpoint.stores import serving
from tests.servers.programs import require_pgjdbc, require_program
from whypending.sql.store.database import open_database

pytestmark = pytest.mark.real_schema

# Every type that a public view has, and those that sums and differences of them give.
SPECIMENS = r"""
    CREATE VIEW specimens AS FROM (VALUES
        (1::BIGINT, E'wéb-\t"試験"\\\n🚀', true, 0.1::DOUBLE, TIMESTAMPTZ '2026-11-16 12:00:00.25+02',
            ['quota', NULL, 'a,"é"'], MAP {'team': 'ünï'}, 18446744073709551614::HUGEINT,
            -12.05::DECIMAL(9, 2), INTERVAL '2 days 90 minutes', DATE '1999-12-31'),
        (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    ) given(id, pod, spot, cpu, seen_at, classes, labels, total, price, waited, day)
"""
VALUES = {
    "id": 1,
    "pod": 'wéb-\t"試験"\\\n🚀',
    "spot": True,
    "cpu": 0.1,
    "seen_at": datetime(2026, 11, 16, 10, 0, 0, 250000, UTC),
    "classes": ["quota", None, 'a,"é"'],
    "labels": {"team": "ünï"},
    "total": Decimal(2**64 - 2),
    "price": Decimal("-12.05"),
    "waited": timedelta(days=2, minutes=90),
    "day": date(1999, 12, 31),
}
ROWS = [VALUES, dict.fromkeys(VALUES) | {"id": 2}]
COMMENTS = """
    SELECT c.relname, obj_description(c.oid, 'pg_class'), a.attname, col_description(c.oid, a.attnum)
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE pg_table_is_visible(c.oid) ORDER BY c.relname, a.attnum
"""


@pytest.fixture(scope="module")
def store(folder):
    with closing(open_database(str(folder / "store.duckdb"), read_only=False)) as connection:
        connection.execute(SPECIMENS)
    with closing(open_database(str(folder / "store.duckdb"), read_only=True)) as connection:
        yield connection


@pytest.fixture(scope="module")
def endpoint(store, folder):
    with serving(store, folder / "store.duckdb", password="plain") as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def url(endpoint):
    return endpoint.url.replace("@", f":{endpoint.password}@")


@pytest.fixture(scope="module")
def comments(store):
    """For each column of each public view, in order: the view, its comment, the column and its comment."""
    found = store.execute("""
        SELECT view_name, v.comment, column_name, c.comment
        FROM duckdb_views() v JOIN duckdb_columns() c ON c.table_oid = v.view_oid
        WHERE v.schema_name = 'main' AND NOT v.internal ORDER BY view_name, column_index
    """).fetchall()
    assert sum(all(row) for row in found) > 500
    return found


def columns_of(view, comments):
    return [(column, comment) for name, _, column, comment in comments if name == view]


def with_json_read(rows):
    """Some drivers leave JSON as text, as they do with PostgreSQL."""
    return [
        {**row, **{name: row[name] and json.loads(row[name]) for name in ("classes", "labels")}}
        for row in rows
    ]


def test_the_specimens_have_every_type_of_the_public_views(store):
    types = "SELECT DISTINCT data_type FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal"
    assert set(store.execute(types).fetchall()) == set(
        store.execute(f"{types} AND table_name = 'specimens'").fetchall()
    )


@pytest.fixture(scope="module", params=["psycopg", "psycopg2"])
def engine(request, url):
    import sqlalchemy

    engine = sqlalchemy.create_engine(url.replace("postgresql", f"postgresql+{request.param}"))
    yield engine
    engine.dispose()


def test_sqlalchemy_lists_the_public_views_once_and_reflects_them(engine, comments):
    import sqlalchemy

    inspector = sqlalchemy.inspect(engine)
    views = sorted({view for view, *_ in comments})
    assert sorted(inspector.get_table_names()) == sorted(inspector.get_view_names()) == views
    assert "node_facts" in inspector.get_table_names("hot")
    metadata = sqlalchemy.MetaData()
    metadata.reflect(engine, views=True)
    tables = [metadata.tables[view] for view in views]
    assert [(t.name, t.comment, c.name, c.comment) for t in tables for c in t.columns] == comments


def test_sqlalchemy_queries_a_reflected_view(engine):
    import sqlalchemy

    specimens = sqlalchemy.Table("specimens", sqlalchemy.MetaData(), autoload_with=engine)
    scalars = [name for name in VALUES if name not in ("classes", "labels")]
    with engine.connect() as connection:
        assert connection.execute(specimens.select().order_by("id")).mappings().all() == ROWS
        matching = specimens.select().where(*[specimens.c[name] == VALUES[name] for name in scalars])
        assert connection.execute(matching).mappings().all() == [VALUES]
        with pytest.raises(sqlalchemy.exc.InternalError, match="read-only"):
            connection.execute(specimens.delete())


def test_pandas(engine):
    import pandas as pd

    whole = pd.read_sql_table("specimens", engine).set_index("id", drop=False)
    # pandas makes floats of decimals, and moments of dates.
    assert whole.loc[1].to_dict() == VALUES | {
        "total": 2.0**64,
        "price": -12.05,
        "day": pd.Timestamp("1999-12-31"),
    }
    assert whole.loc[2].drop("id").isna().all()
    query = "SELECT pod, seen_at FROM specimens WHERE pod = ANY(%(pods)s) AND id != ALL(%(ids)s)"
    found = pd.read_sql(query, engine, params={"pods": [VALUES["pod"]], "ids": []})
    assert found.to_dict("records") == [{"pod": VALUES["pod"], "seen_at": VALUES["seen_at"]}]


def test_polars_through_adbc(url, comments):
    from adbc_driver_postgresql import dbapi

    def read(query, **options):
        return pl.read_database_uri(query, url, engine="adbc", **options)

    assert read(COMMENTS).rows() == comments
    # Polars has no type for Arrow's interval, and ADBC gives a numeric as text.
    query = "SELECT * EXCLUDE (waited) FROM specimens"
    expected = [{name: value for name, value in row.items() if name != "waited"} for row in ROWS]
    expected[0] |= {"total": str(VALUES["total"]), "price": "-12.05"}
    assert with_json_read(read(query).to_dicts()) == expected
    found = read(f"{query} WHERE pod = $1 AND id < $2", execute_options={"parameters": (VALUES["pod"], 2)})
    assert with_json_read(found.to_dicts()) == expected[:1]
    assert read(f"{query} WHERE false").schema == found.schema
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT waited FROM specimens")
        assert cursor.fetchall() == [((0, 2, 90 * 60 * 10**9),), (None,)]
        objects = connection.adbc_get_objects(db_schema_filter="main", table_name_filter="pod_waits")
        [view] = objects.read_all().to_pylist()[0]["catalog_db_schemas"][0]["db_schema_tables"]
    listed = sorted(view["table_columns"], key=lambda column: column["ordinal_position"])
    assert [(each["column_name"], each["remarks"]) for each in listed] == columns_of("pod_waits", comments)


def test_polars_through_connectorx(url, comments):
    assert pl.read_database_uri(COMMENTS, url).rows() == comments
    # connectorx reads no intervals and no numbers of twenty digits, from PostgreSQL either.
    query = "SELECT * EXCLUDE (waited) REPLACE (total // 4 AS total) FROM specimens"
    expected = [{name: value for name, value in row.items() if name != "waited"} for row in ROWS]
    expected[0]["total"] //= 4
    assert with_json_read(pl.read_database_uri(query, url).to_dicts()) == expected
    assert pl.read_database_uri(f"{query} WHERE false", url).shape == (0, len(VALUES) - 1)


def with_pool(url, work):
    import asyncpg

    async def run():
        async with asyncpg.create_pool(url, min_size=1, max_size=2) as pool:
            return await work(pool)

    return asyncio.run(run())


def test_asyncpg_with_a_pool(url, comments):
    import asyncpg

    async def work(pool):
        rows, listed = await asyncio.gather(pool.fetch("FROM specimens"), pool.fetch(COMMENTS))
        assert with_json_read(map(dict, rows)) == ROWS
        assert list(map(tuple, listed)) == comments
        async with pool.acquire() as connection:
            with pytest.raises(asyncpg.ReadOnlySQLTransactionError):
                await connection.copy_to_table("specimens", source=io.BytesIO(b"3\n"), columns=["id"])
        assert await pool.fetchval("SELECT $1::int", 7) == 7

    with_pool(url, work)


def test_asyncpg_is_told_the_types_of_its_parameters(url):
    scalars = {name: value for name, value in VALUES.items() if name not in ("classes", "labels")}
    conditions = [
        (" AND ".join(f"{name} = ${n}" for n, name in enumerate(scalars, start=1)), *scalars.values()),
        ("id = ANY($1) AND pod = ANY($2) AND seen_at != ALL($3)", [1, 5], [VALUES["pod"]], []),
        ("($1 IS NULL OR id = $1) AND lower(pod) LIKE $2 LIMIT $3", 1, "wé%", 5),
        ("id * $1 = 0.5 AND seen_at - $2 < '2026-11-16'", 0.5, timedelta(days=1)),
        ("id IN (FROM unnest($1::BIGINT[])) AND id IN (FROM range($2))", [1], 3),
    ]

    async def work(pool):
        for condition, *arguments in conditions:
            found = await pool.fetch(f"SELECT id FROM specimens WHERE {condition}", *arguments)
            assert list(map(tuple, found)) == [(1,)], condition

    with_pool(url, work)


@pytest.mark.servers
def test_pgjdbc(endpoint, comments):
    source = Path(__file__).with_name("JdbcClient.java")
    address = f"jdbc:postgresql://127.0.0.1:{urlsplit(endpoint.url).port}/whypending"
    java = [require_program("java"), "-XX:TieredStopAtLevel=1", "-Duser.timezone=Asia/Tokyo"]
    done = subprocess.run(
        [*java, "-cp", require_pgjdbc(), source, address],
        env={"PGPASSWORD": endpoint.password},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    said = defaultdict(list)
    for label, value in (line.split("\t") for line in done.stdout.splitlines()):
        said[label].append(unquote_plus(value))

    def pairs(label):
        return list(zip(said[label][::2], said[label][1::2], strict=True))

    assert said["schemas"] == ["history", "hot", "main", "pg_catalog", "work"]
    assert said["catalogs"] == ["whypending"]
    assert dict(pairs("views")) == {view: comment or "null" for view, comment, *_ in comments}
    assert pairs("columns") == columns_of("pod_waits", comments)
    assert (
        " ".join(said["types"]) == "int8 text bool float8 timestamptz json json numeric numeric interval date"
    )
    assert said["keys"] == said["routines"] == []
    assert said["privileges"] == ["SELECT"]
    assert {("int8", "-5"), ("timestamptz", "93"), ("_text", "2003")} <= set(pairs("known types"))
    assert {"qualify", "select"} & set(said["keywords"][0].split(",")) == {"qualify"}
    first = [
        *("1", VALUES["pod"], "true", "0.1", "2026-11-16T10:00:00.250Z", '["quota",null,"a,\\"é\\""]'),
        *('{"team":"ünï"}', str(VALUES["total"]), "-12.05", "2 days 1 hours 30 mins", "1999-12-31"),
    ]
    assert said["text"] == said["binary"] == [*first, "2", *["null"] * 10]
    assert said["copy"] == ["1\n2\n"]


def test_the_manuals_recipe_for_a_notebook(endpoint, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "sql.md").read_text()
    [recipe] = re.findall(r"## From a notebook\n.*?```python\n(.*?)```", manual, re.DOTALL)
    assert sum(map(bool, recipe.splitlines())) == 5
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", endpoint.password)
    names = {}
    exec(recipe.replace("25432", str(urlsplit(endpoint.url).port)), names)
    names["engine"].dispose()
    assert list(names["waits"].columns) == ["provider", "root_cause", "waits"]
