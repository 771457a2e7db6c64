"""A command that reads private tables asks the endpoint for its format before anything else."""

import duckdb
import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.endpoint.stores import PASSWORD, serving
from whypending.sql.store.schema import newest_version


@pytest.mark.parametrize(("ahead", "older"), [(-1, "writer"), (1, "command")])
def test_a_writer_of_another_format_is_refused_with_what_to_upgrade(cli, db, monkeypatch, ahead, older):  # noqa: F811
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", PASSWORD)
    with duckdb.connect(db) as writer:
        # It has no other table, so any earlier query would fail in another way.
        writer.execute(
            f"CREATE SCHEMA work; CREATE TABLE work.format AS SELECT {newest_version() + ahead} version"
        )
        with serving(writer, db) as endpoint:
            for route in (["--db", db], ["--endpoint", endpoint.url]):
                for command in (["explain"], ["report"], ["bundle", "ml/trainer-0"]):
                    assert f"Upgrade the {older}" in cli(*command, *route).refusal()
                assert cli("sql", "SELECT 6 * 7", "--format", "csv", *route).out.split()[-1] == "42"
