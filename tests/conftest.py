"""Real servers for every test, each started on first use, and the rule that CI allows no skips."""

import gc
import os
from collections import Counter
from unittest.mock import patch

import duckdb
import pytest

from testbed.broker import Broker
from testbed.control_plane import ControlPlane
from testbed.programs import MissingProgramError
from tests.empty_stores import _copied_stores, _empty_store  # noqa: F401
from tests.servers.programs import NO_SKIPS
from whypending.sql.client import memory


def pytest_configure():
    # No test may reach the developer's own cluster, broker or store.
    for name in list(os.environ):
        if name.startswith(("WHYPENDING_", "KUBERNETES_")) and not name.startswith("WHYPENDING_TEST_"):
            del os.environ[name]
    os.environ["KUBECONFIG"] = os.devnull
    if "PYTEST_XDIST_WORKER" in os.environ:
        _use_one_thread()


def _use_one_thread():
    """Each core has a worker, so more threads only get in each other's way. Other processes keep theirs."""
    with patch.dict(os.environ, POLARS_MAX_THREADS="1"):
        import polars

        polars.thread_pool_size()
    connect = duckdb.connect
    duckdb.connect = lambda *path, config=(), **more: connect(
        *path, config={"threads": 1, **dict(config)}, **more
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep on one worker each file, and all the files that need the same costly fixture."""
    groups = {
        item.path: group
        for fixture, group in (("shared_broker", "broker"), ("demo_store", "demo"), ("demo_truth", "demo"))
        for item in items
        if fixture in item.fixturenames
    }

    def group_of(item):
        return groups.get(item.path, f"{item.path.parent.name}-{item.path.stem}")

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    # The long groups go first, so that the workers end together. One test on a server can take a minute.
    sizes = Counter(map(group_of, items))
    on_servers = {group_of(item) for item in items if item.get_closest_marker("servers")}
    items.sort(key=lambda item: (group_of(item) not in on_servers, -sizes[group_of(item)], group_of(item)))


def pytest_collection_finish():
    # Else each full collection walks every module and test again.
    gc.freeze()


def _fail_if_skipped(report):
    if NO_SKIPS and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture(autouse=True)
def _memory_from_zero(monkeypatch):
    """An endpoint in this process must not be charged for what earlier tests left in memory."""
    measure, before = memory.resident_bytes, memory.resident_bytes()
    monkeypatch.setattr(memory, "resident_bytes", lambda: measure() - before)


def _prepare(server, folder):
    try:
        return server(folder)
    except MissingProgramError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shared_control_plane(tmp_path_factory):
    with _prepare(ControlPlane, tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def control_plane(shared_control_plane):
    """The control plane, emptied of pods, nodes and events after the test."""
    yield shared_control_plane
    shared_control_plane.clear()


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory):
    with _prepare(Broker, tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture
def broker(shared_broker):
    """The broker, running, whatever an earlier test did to it."""
    if not shared_broker.running:
        shared_broker.start()
    return shared_broker
