import shutil

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.fleets import demo_store, demo_truth  # noqa: F401
from tests.report import worked
from whypending.report.measuring import incidents
from whypending.sql.client import open_reader


@pytest.fixture
def no_chains(monkeypatch):
    """Explaining five incidents takes most of a report's time, and most tests do not read them."""
    monkeypatch.setattr(incidents, "explain_subjects", lambda *_: [])


@pytest.fixture(scope="session")
def worked_store():
    return worked.store_of(worked.RECORDS)


@pytest.fixture(scope="session")
def worked_report(worked_store):
    return worked.report_of(worked_store)


@pytest.fixture(scope="session")
def fleet(demo_store, tmp_path_factory):  # noqa: F811
    """On a copy, since a reader locks down the file's settings for the whole process."""
    with open_reader(str(shutil.copy(demo_store, tmp_path_factory.mktemp("fleet")))) as reader:
        yield reader


@pytest.fixture(scope="session")
def fleet_report(fleet):
    return worked.report_of(fleet, prices={"default": 3, "a100": 2})
