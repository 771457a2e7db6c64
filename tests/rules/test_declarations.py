"""What is declared once agrees with the store, the catalogue and the manual."""

import re

import duckdb
import polars as pl
import pytest

from scripts import generate_rule_docs
from tests.manual.pages import PROJECT
from tests.rules.support import CATALOGUE
from whypending.analytics.columns import Columns, SchemaError
from whypending.analytics.schemas import STORED
from whypending.sql.store import schema
from whypending.sql.store.database import open_in_memory

pytestmark = pytest.mark.real_schema

# The store fills these in itself.
OF_THE_STORE = re.compile("pod_hash|burst_.*")


def test_a_new_store_has_what_the_migrations_give():
    columns = """
        SELECT schema_name, table_name, column_index, column_name, data_type, column_default, is_nullable
        FROM duckdb_columns() WHERE NOT internal
        UNION ALL BY NAME
        SELECT schema_name, function_name, macro_definition FROM duckdb_functions() WHERE NOT internal
        ORDER BY ALL
    """
    with open_in_memory() as new, duckdb.connect() as migrated:
        schema.migrate(migrated, schema.migrations()[:1])
        schema.upgrade(migrated, 1)
        assert new.execute(columns).fetchall() == migrated.execute(columns).fetchall()


def test_the_declared_tables_are_those_of_the_store():
    with open_in_memory() as store:
        for table, columns in STORED.items():
            stored = pl.DataFrame(store.sql(f"FROM hot.{table}")).schema
            assert {
                name: kind for name, kind in stored.items() if not OF_THE_STORE.match(name)
            } == columns.types


def test_a_missing_or_misspelt_column_is_an_error():
    columns, frame = (
        Columns("name note?", counts="size"),
        pl.DataFrame({"name": ["a"], "size": [1], "x": [0]}),
    )
    assert columns.select(frame, "name", size="x").rows() == [("a", None, 0)]
    for mistake in (
        lambda: columns.select(frame, "name"),
        lambda: columns.select(frame, "name", "size", notes="name"),
        lambda: columns.pick(frame),
        lambda: columns.check(frame.with_columns(note="name")),
        lambda: columns.stack([frame.drop("x")]),
    ):
        with pytest.raises(SchemaError):
            mistake()


def test_the_manual_lists_the_rules_as_they_are():
    assert generate_rule_docs.PAGE.read_text() == generate_rule_docs.render(), (
        "Run scripts/generate_rule_docs.py"
    )


def test_the_engine_names_only_classes_that_exist():
    source = "".join(path.read_text() for path in (PROJECT / "analytics").rglob("*.py"))
    named = re.findall(
        r'(?:Reading|Cause|\.cause|\.shows|_failure\(it,|failure_class [!=]=)[( ]"(\w+)"', source
    )
    explained = {name for entry in CATALOGUE.classes.values() for name in entry.traits.explains}
    assert len(named) > 20
    assert {*named, *explained} <= set(CATALOGUE.classes)
