import shutil
from datetime import timedelta

import pytest

from tests.engine.stores import fleet_of, loaded, simulated
from tests.figures.querying import Store
from tests.fleets import demo_store, demo_truth  # noqa: F401
from whypending.sql.store.database import open_database

STORIES = (
    *("spot_reclaim", "upgrade_drain", "backoff_limit_reached", "preemption", "gpu_falls_off_the_bus"),
    *("waiting_for_quota", "provisioning_request", "evicted_and_requeued", "pods_never_all_ready", "gated"),
    *("spot_stockout_with_fallback", "gang_recreated", "namespace_quota", "queue_can_never_admit"),
    *("gpus_full", "gpus_fragmented", "ready_without_gpus", "pool_cordoned"),
)


@pytest.fixture(scope="session")
def demo(demo_store, demo_truth, tmp_path_factory):  # noqa: F811
    copy = shutil.copy(demo_store, tmp_path_factory.mktemp("figures"))
    with open_database(str(copy), read_only=True) as connection:
        yield Store(connection, demo_truth)


@pytest.fixture(scope="session")
def stories():
    """Each of `STORIES` once on every provider that it suits, played to its end."""
    records, truth = simulated(fleet_of(STORIES, seed=4, apart=timedelta(hours=1)))
    with loaded(records) as analyzer:
        yield Store(analyzer.connection, truth)


@pytest.fixture(params=["demo", "stories"])
def store(request, demo_store):  # noqa: F811
    """It names `demo_store`, so that its tests run on the worker that has made that store."""
    return request.getfixturevalue(request.param)
