"""Panels stay quick on a long history only while DuckDB drops the joins that they do not use."""

import shutil
from datetime import timedelta

import pytest

from tests.fleets import DEMO_END
from whypending.dashboards.queries import panel_queries, variable_queries
from whypending.sql.store.database import open_database

RANGE = (DEMO_END - timedelta(days=14), DEMO_END)


@pytest.fixture(scope="module")
def plans(demo_store, demo_truth, tmp_path_factory):
    name = next(pod.name for pod in demo_truth.pods.values() if pod.root_cause)
    queries = {query.sql: query.title for query in variable_queries(*RANGE)}
    queries |= {query.sql: query.title for query in panel_queries(*RANGE, {"name": name})}
    copy = shutil.copy(demo_store, tmp_path_factory.mktemp("plans"))
    with open_database(str(copy), read_only=True) as connection:
        return [
            (title, connection.execute(f"EXPLAIN (FORMAT json) {sql}").fetchone()[1])
            for sql, title in queries.items()
        ]


@pytest.mark.parametrize(
    ("sign_of_the_work", "needed_by"), [("cause_subject", {"Incidents"}), ("chained", {"Longest waits"})]
)
def test_incidents_and_chains_are_worked_out_only_where_they_are_shown(plans, sign_of_the_work, needed_by):
    assert {title for title, plan in plans if sign_of_the_work in plan} == needed_by
