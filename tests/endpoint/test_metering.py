"""The endpoint rewrites statements to count their memory. That must never change an answer."""

import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest

from tests.endpoint import analyst_sql
from tests.fleets import DEMO_END, demo_store  # noqa: F401
from whypending.dashboards.alerts import alert_rules
from whypending.dashboards.queries import annotation_queries, expand_macros, panel_queries, variable_queries
from whypending.model.settings import Settings
from whypending.sql.client import estimates, failures, fetching, statements, trees
from whypending.sql.client.failures import SqlError
from whypending.sql.client.memory import MemoryBudget
from whypending.sql.client.untrusted import GuardedCursor
from whypending.sql.server.catalogue import PostgresDialect
from whypending.sql.store.database import open_database

ROOT = Path(__file__).parents[2]
START = DEMO_END - timedelta(days=14)


class Comparison:
    def __init__(self, connection):
        self.connection = connection
        dialect = PostgresDialect(connection)
        self._guarded = GuardedCursor(connection.cursor(), MemoryBudget(connection), dialect)

    def as_written(self, sql, parameters=()):
        columns = fetching.describe(self.connection, sql, parameters)
        return _answer(columns, fetching.fetch_text(self.connection, sql, parameters, columns))

    def metered(self, sql, parameters=()):
        with self._guarded.transaction():
            return _answer(*self._guarded.query(sql, parameters))

    def differing(self, queries):
        at_one_moment = [sql.replace("now()", f"TIMESTAMPTZ '{DEMO_END}'") for sql in queries]
        return [sql for sql in at_one_moment if self.metered(sql) != self.as_written(sql)]


def _answer(columns, batches):
    return columns, [row for rows in batches for row in rows]


@pytest.fixture(scope="module")
def jobs():
    with duckdb.connect() as connection:
        connection.execute(f"SET GLOBAL TimeZone = 'UTC'; SET threads = 1; {analyst_sql.JOBS}")
        yield Comparison(connection)


@pytest.fixture(scope="module")
def fleet(demo_store):  # noqa: F811
    with open_database(str(demo_store), read_only=True) as connection:
        connection.execute("SET threads = 1")  # Sums of doubles, and ties, then come out the same each time.
        yield Comparison(connection)


@pytest.mark.parametrize("sql", analyst_sql.STATEMENTS)
def test_an_analysts_statement_keeps_its_answer(jobs, sql):
    assert jobs.metered(sql) == jobs.as_written(sql)


@pytest.mark.parametrize(("sql", "parameters"), analyst_sql.WITH_PARAMETERS)
def test_a_statement_with_parameters_keeps_its_answer(jobs, sql, parameters):
    assert jobs.metered(sql, parameters) == jobs.as_written(sql, parameters)


def test_dashboards_and_alerts_keep_their_answers(fleet):
    queries = [query.sql for query in (*panel_queries(START, DEMO_END), *variable_queries(START, DEMO_END))]
    queries += [query.sql for query in annotation_queries(START, DEMO_END)]
    for rule in alert_rules(Settings(), "any"):
        queries.append(expand_macros(rule["data"][0]["model"]["rawSql"], START, DEMO_END))
    assert len(queries) > 80
    assert fleet.differing(dict.fromkeys(queries)) == []


def test_the_documented_examples_keep_their_answers(fleet):
    pages = "\n".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")))
    quoted = re.findall(r'(?:whypending sql [^"\n]*|\.sql\(\s*)"([^"]+)"', pages)
    blocks = re.findall(r"```sql\n(.*?)```", pages, re.DOTALL)
    files = [file.read_text() for file in ROOT.glob("sql/examples/*.sql")]
    assert quoted and files
    examples = [sql for text in (*quoted, *blocks, *files) for sql in statements.split(text)]
    assert fleet.differing(sql.replace("$1", "8") for sql in examples) == []


def calls_on_a_column(connection):
    """DuckDB's own example of each metered function, with one argument at a time taken from a column."""
    listed = "SELECT DISTINCT unnest(examples) FROM duckdb_functions() WHERE stability = 'CONSISTENT'"
    for (example,) in connection.execute(f"{listed} ORDER BY 1").fetchall():
        query = trees.parse(connection, f"SELECT {example}").root
        if query["error"] or not estimates.builds_values(trees.function_name(trees.select_list(query)[0])):
            continue
        for argument in trees.select_list(query)[0]["arguments"]:
            value = trees.parse(connection, "SELECT v").root
            given, [column] = argument["expression"], trees.select_list(value)
            argument["expression"], trees.select_list(value)[0] = column, given
            rows = f"{trees.to_sql(connection, value)} AS v UNION ALL SELECT NULL"
            yield f"{trees.to_sql(connection, query)} FROM ({rows})"
            argument["expression"] = given


def test_every_metered_function_keeps_its_answer(jobs):
    answers = {}
    for sql in calls_on_a_column(jobs.connection):
        with suppress(duckdb.Error):  # Some arguments must be constants.
            answers[sql] = jobs.as_written(sql)
    assert len(answers) > 200
    assert [sql for sql, answer in answers.items() if jobs.metered(sql) != answer] == []


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT upper(gpus) FROM jobs",
        "SELECT upper(pdo) FROM jobs",
        "SELECT upper(pod), count(*) FROM jobs",
        "SELECT upper(pod)::INTEGER FROM jobs",
        "SELECT pod::JSON FROM jobs",
    ],
)
def test_a_mistake_is_reported_in_the_users_own_terms(jobs, sql):
    messages = []
    for run in (jobs.as_written, jobs.metered):
        with pytest.raises(duckdb.Error) as raised:
            run(sql)
        messages.append(str(failures.from_duckdb(raised.value)))
    assert messages[1] in (messages[0], messages[0].removesuffix(" when casting from source column pod"))


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT repeat(*COLUMNS(['pod', 'gpus'])) FROM jobs", "in a subquery"),
        ("SELECT format('{:5000}', *COLUMNS('pod')) FROM jobs", "in a subquery"),
        ("UNPIVOT (SELECT id, pod FROM jobs) ON repeat(pod, 2)", "in a subquery"),
        ("SELECT approx_top_k(pod, 101) FROM jobs", "GROUP BY and LIMIT"),
    ],
)
def test_a_call_whose_memory_cannot_be_counted_is_refused_with_advice(jobs, sql, advice):
    with pytest.raises(SqlError, match=advice):
        jobs.metered(sql)
