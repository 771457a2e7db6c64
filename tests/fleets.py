"""The demo fleet's store and truth, made once for every test that only reads them."""

import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import msgspec
import pytest

from tests.engine.stores import SETTINGS, loaded, simulated
from whypending.simulate import demo_fleet

DEMO_END = datetime(2026, 12, 23, 15, tzinfo=UTC)


# Each conftest that imports a fixture gets a copy of it, so the cache is kept here.
@cache
def _demo_folder():
    folder = tempfile.TemporaryDirectory(prefix="whypending-demo-")
    records, _ = simulated(demo_fleet(DEMO_END))
    settings = msgspec.structs.replace(SETTINGS, db=str(Path(folder.name, "demo.duckdb")))
    loaded(records, settings).connection.close()
    return folder


@pytest.fixture(scope="session")
def demo_store():
    """Copy it before opening it for writing."""
    return Path(_demo_folder().name, "demo.duckdb")


@pytest.fixture(scope="session")
def demo_truth():
    return simulated(demo_fleet(DEMO_END))[1]
