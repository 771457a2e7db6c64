"""A writer's publications to a folder, and a fleet's store that follows them."""

import shutil
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest
from deltalake import DeltaTable

from testbed.tables import differences
from tests.engine.stores import SETTINGS, fleet_of, pieces, simulated
from tests.sharding.support import late_event, published_and_wanted, relations_of
from whypending import api
from whypending.admin import merges
from whypending.fleet import changes, merging, periods, sources
from whypending.fleet.lake import Lake
from whypending.fleet.periods import Piece
from whypending.fleet.publishing import Publisher
from whypending.fleet.tables import NewFile, Table
from whypending.model.records import Rejected
from whypending.model.settings.analysis import RetentionSettings
from whypending.sql.client import reader_on
from whypending.sql.store.writing import Store
from whypending.writer import renaming
from whypending.writer.analyzer import Analyzer

STORIES = ("waiting_for_quota", "stockout", "never_joined_silently")
ODD_NAME = "arn:aws:eks:eu-west-1:111122223333:cluster/it's 100%2F=é"


class Pair:
    """A writer that publishes only what it knows to have changed, and a fleet's store."""

    def __init__(self, folder):
        self.url = folder / "lake"
        self.writer = Analyzer.open(SETTINGS)
        changes.add_triggers(self.writer.store)
        self.publisher = Publisher(Lake(str(self.url), {}), self._snapshot, folder, has_triggers=True)
        self.fleet = Store(merges.open_fleet(api.Settings(db=":memory:")))

    def _snapshot(self, work):
        with self.writer.store.transaction():
            return work(self.writer.store)

    def files(self):
        return {file.relative_to(self.url) for file in self.url.glob("**/part-*.parquet")}

    def publish_and_compare(self):
        """Returns the files that were written."""
        before, orders = self.files(), merges.orders_for([str(self.url)], api.Settings())
        self.publisher.publish()
        with sources.opened(orders, self.url.parent) as shards:
            merging.merge(self.fleet, shards, orders)
        own = reader_on(self.writer.connection)
        stored = relations_of(own)
        assert differences(relations_of(reader_on(self.fleet.connection)), stored) == {}
        assert differences(*published_and_wanted(self.url, own, stored)) == {}
        return self.files() - before

    def close(self):
        self.writer.connection.close()
        self.fleet.connection.close()


def test_the_tables_and_the_fleet_follow_a_writer_through_every_kind_of_change(tmp_path):
    records, _ = simulated(fleet_of(STORIES, apart=timedelta(hours=22), pods_per_hour=0.3))
    first, second = pieces(records, 2)
    with closing(Pair(tmp_path)) as pair:
        writer = pair.writer
        writer.load([[*first, Rejected(cluster="", source="kafka", position="0", error="not JSON")]])
        pair.publish_and_compare()
        assert not any("_facts" in str(file) for file in pair.files())
        writer.apply(second)
        writer.catch_up()
        assert pair.publish_and_compare()

        late = late_event(records)
        writer.apply([late])
        writer.catch_up()
        written = {file.parts for file in pair.publish_and_compare() if file.parts[0] != "publications"}
        day = (f"cluster={late.cluster}", f"period={late.last_seen.date()}")
        assert {(parts[0], *parts[2:4]) for parts in written} == {("events", *day), ("internal", *day)}

        assert writer.prune(RetentionSettings(facts_days=1, history_days=1))
        with writer.transaction() as clusters:
            renaming.rename(writer.store, clusters, "eks-inference", ODD_NAME)
            renaming.remove(writer.store, clusters, "aks-ray")
        writer.catch_up()
        # Somebody deletes a table, and another's files go as they would after two hours.
        shutil.rmtree(pair.url / "events")
        DeltaTable(pair.url / "nodes").vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
        pair.publish_and_compare()
        assert pair.publisher.publish(whole=True) == {}


def test_vacuum_deletes_what_was_replaced_and_nothing_else(tmp_path):
    piece, file = Piece("s", ODD_NAME, "open"), tmp_path / "rows.parquet"
    duckdb.connect().sql("SELECT 1 AS n").to_parquet(str(file))
    table = Table(Lake(str(tmp_path), {}), "t")
    table.provide(
        duckdb.connect()
        .sql("SELECT 1 AS n, '' AS shard, '' AS cluster, '' AS period")
        .to_arrow_table()
        .schema
    )
    for digest in (1, 2):
        table.replace([piece], [NewFile(piece, digest, file, 1)], writer="s")
    table.vacuum()
    assert len(list(tmp_path.glob("t/shard=*/**/*.parquet"))) == 2
    DeltaTable(tmp_path / "t").alter.set_table_properties(
        {"delta.deletedFileRetentionDuration": "interval 0 hours"}
    )
    Table(table.lake, "t").vacuum()
    [kept] = tmp_path.glob("t/shard=*/**/*.parquet")
    assert [Path(uri) for uri in DeltaTable(tmp_path / "t").file_uris()] == [kept]
    assert pl.read_delta(str(tmp_path / "t")).rows() == [(1, *piece)]


@pytest.mark.parametrize(
    ("day", "period", "span"),
    [
        (date(2026, 11, 1), "2026-11-01", (date(2026, 11, 1), date(2026, 11, 2))),
        (date(2026, 10, 31), "2026-10", (date(2026, 10, 1), date(2026, 11, 1))),
        (date(2026, 2, 28), "2026-02", (date(2026, 2, 1), date(2026, 3, 1))),
        (date(2025, 12, 1), "2025-12", (date(2025, 12, 1), date(2026, 1, 1))),
    ],
)
def test_old_days_are_joined_into_months_alike_in_python_and_in_sql(day, period, span):
    joined = date(2026, 11, 1)
    assert periods.of_days([day], joined) == {period}
    assert periods.span(period) == span
    row = f"(SELECT {periods.midnight(day)} + INTERVAL 23 HOUR AS t, DATE '{joined}' AS joined_before)"
    tests = [periods.period_sql("t"), periods.within_sql("t", [period]), periods.within_sql("t", ["open"])]
    assert duckdb.connect().sql(f"SELECT {', '.join(tests)} FROM {row}").fetchall() == [(period, True, False)]
