"""A stretch that nobody watched is a gap, and a quiet one is zero."""

from datetime import timedelta

import pytest

from tests.dashboards.support import served
from tests.engine.stores import simulated
from whypending.dashboards.queries import panel_queries
from whypending.simulate import CoverageGap, Episode, Fleet, clusters

HOUR = timedelta(hours=1)
FLEET = Fleet(
    clusters=clusters(2),
    duration=8 * HOUR,
    pods_per_hour=4,
    stories=(),
    episodes=(Episode("stockout", "gke-research", lasts=HOUR), Episode("stockout", "aks-ray", lasts=HOUR)),
    gaps=(CoverageGap("gke-research", 5 * HOUR, 2 * HOUR),),
)
RANGE = {"end": FLEET.end, "span": FLEET.duration}
QUIET, UNWATCHED = FLEET.start + 4.5 * HOUR, FLEET.start + 6 * HOUR


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with served(tmp_path_factory.mktemp("gaps") / "store.duckdb", simulated(FLEET)[0]) as store:
        yield store


def test_only_the_unwatched_provider_has_the_gap(store):
    lost = store.panel("GPU-hours lost, by provider", **RANGE)
    assert [lost.series("gke")[time] for time in (QUIET, UNWATCHED)] == [0, None]
    assert [lost.series("aks")[time] for time in (QUIET, UNWATCHED)] == [0, 0]
    watched = store.panel("Share of the time watched", **RANGE)
    assert [watched.series("gke")[time] for time in (QUIET, UNWATCHED)] == [1, 0]
    assert set(watched.series("aks").values()) == {1}


def test_no_trend_shows_a_zero_for_an_unwatched_cluster(store):
    gaps = 0
    for query in panel_queries(FLEET.start, FLEET.end, {"cluster": ["gke-research"]}):
        if query.source["fieldConfig"]["defaults"].get("custom", {}).get("drawStyle") == "bars":
            values = [value for time, _, value in store.query(query.sql).rows if time == UNWATCHED]
            assert 0 not in values, query.title
            gaps += values.count(None)
    assert gaps > 10


@pytest.mark.parametrize("title", ["GPU-hours lost", "Abandoned", "Stockouts"])
def test_a_total_is_zero_only_if_it_was_watched(store, title):
    moment = {"end": UNWATCHED, "span": HOUR / 2}
    assert store.panel(title, cluster=["aks-ray"], **moment).value == 0
    assert store.panel(title, cluster=["gke-research"], **moment).value is None
