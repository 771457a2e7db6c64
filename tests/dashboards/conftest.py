import shutil

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.dashboards.support import served
from tests.fleets import demo_store, demo_truth  # noqa: F401


@pytest.fixture(scope="session")
def demo(demo_store, tmp_path_factory):  # noqa: F811
    with served(shutil.copy(demo_store, tmp_path_factory.mktemp("dashboards"))) as store:
        yield store


@pytest.fixture(scope="session")
def empty(tmp_path_factory):
    with served(tmp_path_factory.mktemp("dashboards") / "empty.duckdb") as store:
        yield store
