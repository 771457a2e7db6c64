"""Panels stay quick on a long history only while DuckDB drops the joins that they do not use."""

import json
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


def tables_read(step):
    own = [step["extra_info"]["Table"].rpartition(".")[2]] if "Table" in step["extra_info"] else []
    return own + [table for child in step["children"] for table in tables_read(child)]


def test_incidents_are_read_only_where_they_are_shown(plans):
    assert {title for title, plan in plans if "bursts" in tables_read(*json.loads(plan))} == {"Incidents"}


def test_a_waits_earlier_attempts_are_joined_only_where_they_are_shown(plans):
    """That join reads no table of its own, so it is told by its key in sql/views/30_waits.sql."""
    assert {title for title, plan in plans if "chained" in plan} == {"Longest waits"}
