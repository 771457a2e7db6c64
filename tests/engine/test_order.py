"""Order, batching and repeats do not matter, and neither does whether a row was derived live or again."""

import random
from datetime import timedelta

import pytest

from testbed.tables import contents, differences, rows
from tests.engine.stores import SETTINGS, loaded, pieces, simulated
from tests.engine.timelines import Timeline
from whypending.analytics.facts import FACT_TABLES
from whypending.simulate import CoverageGap, Episode, Fleet
from whypending.writer import batches, history, observation, recomputing
from whypending.writer.analyzer import Analyzer

# Long enough for subjects to settle into history, and with a gap that ends in a relist.
FLEET = Fleet(
    seed=3,
    duration=timedelta(hours=9),
    pods_per_hour=3,
    fault_rate=40,
    episodes=(Episode("gang_recreated", "gke-research", lasts=timedelta(hours=6), pods=3),),
    gaps=(CoverageGap("aks-ray", timedelta(hours=2), timedelta(minutes=40)),),
)


@pytest.fixture(scope="module")
def records():
    return simulated(FLEET)[0]


@pytest.fixture(scope="module")
def imported(records):
    with loaded(records) as analyzer:
        yield analyzer, contents(analyzer)


@pytest.fixture(scope="module")
def at_once(imported):
    tables = imported[1]
    assert all(tables.values())
    return tables


def in_batches(arrivals):
    analyzer = Analyzer.open(SETTINGS)
    for batch in arrivals:
        analyzer.apply(batch)
        while analyzer.upkeep():
            pass
    analyzer.catch_up()
    return analyzer


def test_live_batches_and_then_a_rebuild_in_slices_give_the_same_tables(records, at_once, monkeypatch):
    with in_batches(pieces(records, 6)) as analyzer:
        assert rows(analyzer, "FROM history.pod_waits LIMIT 1")
        assert differences(contents(analyzer), at_once) == {}

        monkeypatch.setattr(recomputing, "SLICE", 250)
        monkeypatch.setattr(history, "SWEEP", 700)
        monkeypatch.setattr(observation, "READ_AT_ONCE", 8000)
        for table in ("hot.pod_waits", "history.failures", "history.scale_ups", "hot.signals"):
            analyzer.connection.execute(f"DELETE FROM {table}")
        analyzer.start_rebuild()
        analyzer.catch_up()
        assert differences(contents(analyzer), at_once) == {}


def test_shuffling_splitting_and_repeating_records_gives_the_same_tables(records, at_once):
    chance = random.Random(0)
    shuffled = records + chance.sample(records, len(records) // 3)
    chance.shuffle(shuffled)
    cuts = [0, *sorted(chance.sample(range(len(shuffled)), 2)), len(shuffled)]
    with in_batches(shuffled[cuts[n] : cuts[n + 1]] for n in range(3)) as analyzer:
        assert differences(contents(analyzer), at_once) == {}


def test_facts_that_come_again_after_they_were_archived_are_stored_once(records, imported):
    analyzer, facts = imported[0], [f"work.{table}" for table in FACT_TABLES]
    before = contents(analyzer, facts)
    analyzer.apply(records[: len(records) // 4])
    analyzer.catch_up()
    assert differences(contents(analyzer, facts), before) == {}


@pytest.mark.parametrize("late_share", [0.01, 0.5])
def test_a_load_that_writes_straight_to_history_gives_the_same_tables(
    records, at_once, monkeypatch, late_share
):
    chance = random.Random(1)
    ordered = sorted(records, key=lambda _: chance.random() < late_share)
    monkeypatch.setattr(batches, "FULL_RECORDS", len(records) // 3)
    with Analyzer.open(SETTINGS) as analyzer:
        analyzer.load(pieces(ordered, 30))
        assert differences(contents(analyzer), at_once) == {}
        assert rows(analyzer, "FROM hot.pod_facts SEMI JOIN history.subjects USING (subject)") == []


def test_without_a_witness_no_node_is_said_never_to_have_joined():
    chance, records = random.Random(7), []
    for number in range(300):
        timeline = Timeline(f"cluster-{number}", watched=chance.random() < 0.5)
        first = chance.uniform(0, 30)
        if chance.random() < 0.7:
            timeline.node(at=chance.uniform(-60, 60))
        for name in range(chance.randint(1, 4)):
            pod = timeline.pod(f"pod-{name}", first - chance.uniform(0, 5), gpus=chance.randint(0, 8))
            # Triggers, and any look at the nodes, all come before the first deadline.
            for _ in range(chance.randint(0, 3)):
                group = chance.choice(["workers", "aks-gpu-12345678-vmss"])
                timeline.trigger(pod, first + chance.uniform(0, 14), group, chance.choice(["0->1", "1->3"]))
            if chance.random() < 0.3:
                timeline.event(pod, first, "Nominated", f"Pod should schedule on: nodeclaim/gpu-{name:05}")
            if chance.random() < 0.3:
                timeline.refusal(pod, first + chance.uniform(0, 90), "1 in backoff after failed scale-up")
        if chance.random() < 0.7:
            timeline.until(first + chance.uniform(0, 14.9), kinds=["Node"])
        records += timeline.until(first + chance.uniform(15, 600), kinds=["Pod", "Event"]).records
    with loaded(records) as analyzer:
        outcomes = dict(rows(analyzer, "SELECT outcome, count(*) FROM scale_ups GROUP BY ALL"))
        blamed = "FROM failures WHERE failure_class = 'node_never_joined'"
        assert rows(analyzer, blamed) == []
    assert outcomes["unknown"] > 300
