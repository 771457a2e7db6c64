"""How tests are isolated, and the rule that CI allows no skips."""

import gc
import os
from unittest.mock import patch

import duckdb
import pytest

from tests.servers.programs import NO_SKIPS
from whypending.sql.client import memory

pytest_plugins = ["tests.empty_stores", "tests.shared_servers"]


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
