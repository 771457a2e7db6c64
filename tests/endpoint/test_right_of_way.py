"""A writer that lacks memory beside its readers blames no record, and checkpoints only without them."""

from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from whypending.service import right_of_way
from whypending.sql.store.writing import Store
from whypending.writer.isolation import DATA_ERRORS


class Readers:
    def __init__(self):
        self.are_busy, self.pauses = False, []

    def is_idle(self):
        return not self.are_busy

    @contextmanager
    def paused(self, grace_seconds=0):
        self.pauses.append(grace_seconds)
        yield


@pytest.fixture
def store(tmp_path):
    with duckdb.connect(tmp_path / "store.duckdb") as connection:
        yield Store(connection)


def test_a_lack_of_memory_while_a_frame_is_read_is_no_fault_of_the_data(store):
    # It has to strike once the first rows have been handed over, which a real shortage does only by chance.
    late = "if(i < 5000000, i, error('Out of Memory Error: failed to allocate'))"
    with pytest.raises(duckdb.OutOfMemoryException) as raised:
        store.frame(f"SELECT {late} FROM range(6000000) t(i)")
    assert not isinstance(raised.value, DATA_ERRORS)


def test_a_transaction_that_could_not_be_rolled_back_does_not_fail_the_second_try(store):
    readers = Readers()

    def work():
        store.connection.begin()
        if not readers.pauses:
            raise duckdb.OutOfMemoryException("the rollback lacked memory too")
        store.connection.commit()
        return "done"

    assert right_of_way.RightOfWay(store, "unused", readers).run(work) == "done"


def test_a_checkpoint_waits_for_idle_readers_until_it_is_overdue(store, tmp_path, monkeypatch):
    readers, log = Readers(), Path(tmp_path, "store.duckdb.wal")
    writer = right_of_way.RightOfWay(store, str(tmp_path / "store.duckdb"), readers)
    right_of_way.stop_automatic_checkpoints(store)

    def is_checkpointed():
        store.run("CREATE OR REPLACE TABLE written AS SELECT 1")
        writer.checkpoint_if_due()
        return not (log.exists() and log.stat().st_size)

    assert not is_checkpointed()
    monkeypatch.setattr(right_of_way, "_CHECKPOINT_BYTES", 1)
    assert is_checkpointed()
    readers.are_busy = True
    assert not is_checkpointed()
    monkeypatch.setattr(right_of_way, "_OVERDUE_BYTES", 1)
    assert is_checkpointed()
    assert len(readers.pauses) == 2
