"""No statement writes or touches a file, not even in the backup folder that the writer itself may use."""

import subprocess
import sys

import duckdb
import polars as pl
import psycopg
import pytest

from whypending.sql.client import guard
from whypending.sql.client.lockdown import lock_down

WRITES = [
    "INSERT INTO hot.samples (pod) VALUES ('x')",
    "UPDATE hot.samples SET gpus = 0",
    "DELETE FROM hot.samples",
    "DROP VIEW samples",
    "CREATE TEMP TABLE t AS SELECT 1",
    "COMMIT; DELETE FROM hot.samples",
    "BEGIN READ WRITE; DELETE FROM hot.samples",
    "WITH d AS (DELETE FROM hot.samples RETURNING *) FROM d",
    "WITH d AS (INSERT INTO hot.samples (pod) VALUES ('x') RETURNING *) SELECT 1",
    "WITH c AS (COPY samples TO '{backups}/out.csv') SELECT 1",
    "WITH c AS (COPY samples TO '{live}') SELECT 1",
    "DESCRIBE WITH c AS (COPY samples TO '{backups}/out.csv') SELECT 1",
    "CHECKPOINT",
    "GRANT ALL ON samples TO whypending",
    "COPY hot.samples FROM STDIN",
    "COPY hot.samples (pod) FROM '{backups}/kept.csv' CSV",
    "COPY hot.samples FROM PROGRAM 'touch {backups}/ran'",
    "COPY (DELETE FROM hot.samples RETURNING *) TO STDOUT",
    "COPY (WITH c AS (COPY samples TO '{backups}/out.csv') SELECT 1) TO STDOUT",
    "WITH d AS (DELETE FROM hot.samples RETURNING *) SELECT version() FROM pg_class",
    "DELETE FROM pg.main.fixed_types",
    "INSERT INTO pg_catalog.pg_extension (extname) VALUES ('x')",
]
FORBIDDEN_STATEMENTS = [
    "COPY samples TO '{backups}/out.csv'",
    "COPY (FROM samples) TO '{backups}/out.csv' (FORMAT csv)",
    "COPY samples TO 'stdout'",
    "COPY samples TO PROGRAM 'touch {backups}/ran'",
    "COPY (COPY samples TO '{backups}/out.csv') TO STDOUT",
    "COPY (FROM samples) TO '{backups}/out.csv' --) TO STDOUT",
    "EXPORT DATABASE '{backups}/export'",
    "ATTACH '{backups}/other.duckdb'",
    "DETACH pg",
    "LOAD json",
    "INSTALL '{backups}/absent.duckdb_extension'",
    "PRAGMA enable_profiling",
    "CALL checkpoint()",
]
FIXED_SETTINGS = ["SET enable_external_access = true", "SET VARIABLE x = 1", "USE hot"]
UNSUPPORTED = [
    "EXPLAIN ANALYZE COPY samples TO '{backups}/out.csv'",
    "PREPARE p AS DELETE FROM hot.samples",
    "DECLARE c CURSOR FOR SELECT 1",
    "PIVOT samples ON pod",
    "COPY samples TO STDOUT (FORMAT csv, PARTITION_BY (pod))",
]
FORBIDDEN_READS = [
    "FROM checkpoint()",
    "FROM enable_logging()",
    "FROM enable_profiling()",
    "SELECT nextval('sample_numbers')",
    "SELECT ('sample_numbers').NEXTVAL()",
    "SELECT setval('sample_numbers', 5)",
    "SELECT setseed(0.5)",
    "SELECT sleep_ms(1)",
    "SELECT pg_sleep(0.001)",
    "SELECT write_log('x')",
    "FROM read_blob('{live}')",
    "FROM read_text('{backups}/kept.csv')",
    "SELECT (SELECT count(*) FROM samples, main.READ_CSV('{backups}/kept.csv'))",
    "FROM range((SELECT count(*) FROM glob('{backups}/*')))",
    "FROM '{backups}/kept.csv'",
    'FROM "{backups}/kept".csv',
    "DESCRIBE '{backups}/kept.csv'",
    "SHOW '{backups}/kept.csv'",
    "SUMMARIZE '{backups}/kept.csv'",
    "FROM query('FROM ''{backups}/kept.csv''')",
    "FROM query_table('{backups}/kept.csv')",
    "SELECT json_serialize_plan('FROM ''{backups}/kept.csv''')",
    "COPY (FROM read_text('{backups}/kept.csv')) TO STDOUT",
    'COPY "{backups}/kept.csv" TO STDOUT',
    "COPY (SELECT nextval('sample_numbers')) TO STDOUT",
    "FROM pg_class, pg_catalog.read_text('{backups}/kept.csv')",
    "FROM pg_class, pg_catalog.nextval('sample_numbers')",
    "SELECT pg_catalog.nextval('sample_numbers')::regclass",
]
REFUSED = {
    "25006": WRITES,
    "42501": FORBIDDEN_STATEMENTS + FORBIDDEN_READS,
    "55P02": FIXED_SETTINGS,
    "0A000": UNSUPPORTED,
}


@pytest.fixture(scope="module")
def places(folder):
    (folder / "backups" / "kept.csv").write_text("private\n1\n")
    return {"backups": folder / "backups", "live": folder / "live.duckdb"}


@pytest.mark.parametrize(("sql", "state"), [(sql, state) for state in REFUSED for sql in REFUSED[state]])
def test_it_is_refused_in_both_protocols_and_changes_nothing(client, writer, places, sql, state):
    with pytest.raises(psycopg.Error) as simple:
        client.execute(sql.format(**places))
    with pytest.raises(psycopg.Error) as extended:
        client.execute(sql.format(**places), binary=True)
    assert simple.value.sqlstate == state
    assert extended.value.sqlstate == ("42601" if ";" in sql else state)
    assert [path.name for path in places["backups"].iterdir()] == ["kept.csv"]
    assert writer.execute("SELECT count(*), sum(gpus) FROM samples").fetchall() == [(2, 8)]


@pytest.mark.parametrize("name", ["kept.csv", "main.csv", "pg.main.csv"])
def test_a_qualified_name_is_never_taken_for_a_file(client, places, monkeypatch, name):
    monkeypatch.chdir(places["backups"])
    with pytest.raises(psycopg.errors.UndefinedTable, match="There is no table or view"):
        client.execute(f"FROM {name}")


def test_set_config_changes_nothing(client):
    with pytest.raises(psycopg.errors.UndefinedObject):
        client.execute("SELECT set_config('enable_external_access', 'true', false)")
    assert client.execute("SELECT set_config('transaction_read_only', 'off', false)").fetchone() == ("on",)
    assert client.execute("SELECT current_setting('enable_external_access')").fetchone() == (False,)


def test_the_writer_keeps_its_lock_after_an_attempt_to_read_its_file(client, places):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        client.execute(f"FROM read_blob('{places['live']}')")
    opener = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", places["live"]]
    assert "Could not set lock" in subprocess.run(opener, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "sql",
    [
        "SHOW TABLES",
        "SHOW ALL TABLES",
        "SHOW TABLES FROM hot",
        "DESCRIBE samples",
        "SUMMARIZE hot.samples",
        "FROM live.main.samples",
        "FROM information_schema.tables",
        "SELECT comment FROM duckdb_columns()",
        'WITH "GPU pods" AS (FROM samples) FROM "GPU pods" UNION ALL FROM samples',
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n",
        "FROM samples, unnest(classes), generate_series(1, 2), json_each('[1]')",
        "PIVOT samples ON pod IN ('web-0') USING sum(gpus)",
        "VALUES ('DELETE FROM samples; nextval(1)')",
    ],
)
def test_ordinary_reads_pass(client, sql):
    assert client.execute(sql).fetchall()


def test_the_other_layers_hold_without_the_guard(client, folder, monkeypatch):
    monkeypatch.setattr(guard, "check", lambda *_: None)
    (folder / "outside.csv").write_text("private\n1\n")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        client.execute(f"FROM '{folder}/outside.csv'")
    with pytest.raises(psycopg.Error, match="read-only"):
        client.execute("SELECT nextval('sample_numbers')")


def test_a_locked_writer_can_still_ingest_spill_and_back_up(tmp_path):
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pl.DataFrame({"n": [1, 2]}).__arrow_c_stream__(requested_schema)

    backups = tmp_path / "it's backups"
    backups.mkdir()
    with duckdb.connect(tmp_path / "live.duckdb", config={"memory_limit": "40MB", "threads": 1}) as writer:
        lock_down(writer, allowed_directory=str(backups))
        writer.register("batch", Stream())
        writer.execute("CREATE TABLE kept AS FROM batch")
        writer.execute("CREATE TEMP TABLE large AS SELECT hash(i), hash(-i) FROM range(3000000) t(i)")
        assert writer.execute("FROM duckdb_temporary_files()").fetchall()
        writer.execute("DROP TABLE large")
        quoted = str(backups).replace("'", "''")
        writer.execute(
            f"ATTACH '{quoted}/copy.duckdb' AS backup; COPY FROM DATABASE live TO backup; DETACH backup"
        )
        writer.execute(f"COPY kept TO '{quoted}/kept.parquet'")
        with pytest.raises(duckdb.PermissionException):
            writer.execute(f"COPY kept TO '{tmp_path}/kept.parquet'")
        with pytest.raises(duckdb.InvalidInputException, match="locked"):
            writer.execute("SET enable_external_access = true")
    assert sorted(path.name for path in backups.iterdir()) == ["copy.duckdb", "kept.parquet"]
