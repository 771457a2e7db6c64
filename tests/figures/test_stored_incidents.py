"""Stored incidents equal those that a plain loop finds in the failures, whatever the store went through."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from hashlib import md5
from itertools import groupby

import pytest

from testbed.tables import rows
from tests.engine.stores import SETTINGS, fleet_of, loaded, pieces, simulated
from whypending.admin.chores import CHORES
from whypending.model.settings.analysis import RetentionSettings
from whypending.sql.store import bursts
from whypending.writer.analyzer import Analyzer

QUIET = timedelta(minutes=30)
START = datetime(2026, 3, 2, tzinfo=UTC)
STORIES = ("spot_reclaim", "gpus_full", "gang_recreated", "ready_without_gpus", "backoff_limit_reached")


def from_scratch(analyzer):
    """Each incident's id, start and pods, and the id of each failure. It reads nothing that is stored."""
    failures = rows(
        analyzer,
        """SELECT cluster, failure_class, cause_subject, first_seen, epoch_us(until), harm, wait_id,
                  wait_seconds, subject, kind = 'Pod' AND work.failure_counts(excluded_reason)
           FROM work.judged('work.failures')
           WHERE work.is_groupable(failure_class, excluded_reason, cause_subject, first_seen) ORDER BY ALL""",
    )
    chains = defaultdict(list)
    for row in failures:
        chains[row[:2], row[6]].append(row[7])

    def is_harmful(row):
        chain = chains[row[:2], row[6]]
        return row[5] == "done" or (row[5] == "brief" and row[6] and len(chain) > 1 and sum(chain) >= 300)

    incidents, members = [], []
    for cause, of_cause in groupby(failures, lambda row: row[:3]):
        runs, quiet_from = [], 0
        for row in of_cause:
            if (row[3] - QUIET).timestamp() > quiet_from:
                runs.append([])
            runs[-1].append(row)
            quiet_from = max(quiet_from, row[4] / 1e6)
        for run in runs:
            if any(map(is_harmful, run)):
                start = run[0][3]
                name = f"{md5(chr(10).join(cause).encode()).hexdigest()[:8]}-{int(start.timestamp()):x}"
                incidents.append((name, start, len({row[8] for row in run if row[9]})))
                members += [(name, row[8], row[3]) for row in run]
    return sorted(incidents), sorted(members)


def check(analyzer):
    incidents = rows(analyzer, "SELECT incident_id, started_at, pods FROM incidents")
    members = rows(
        analyzer,
        "SELECT incident_id, subject, first_seen FROM work.grouped_failures WHERE incident_id NOTNULL",
    )
    assert (sorted(incidents), sorted(members)) == from_scratch(analyzer)


def stored(analyzer):
    return rows(analyzer, "SELECT count(incident_id) FROM work.bursts")[0][0]


@pytest.fixture
def empty():
    with Analyzer.open(SETTINGS) as analyzer:
        with analyzer.transaction() as clusters:
            clusters["a"].clock = START + timedelta(days=1)
        yield analyzer


def add(analyzer, schema, name, minute, *, seconds=200, wait=None, cause="x", owner=None):
    began = START + timedelta(minutes=minute)
    analyzer.store.run(
        f"""INSERT INTO {schema}.failures BY NAME
            SELECT $1 AS subject, 'a' AS cluster, 'Pod' AS kind, 'insufficient_cpu' AS failure_class,
                   $2 AS cause_subject, $3 AS first_seen, $4 AS last_seen, $4 AS ended_at, $5 AS wait_id,
                   $6 AS wait_seconds, $7::VARCHAR AS named_owner""",
        [name, cause, began, began + timedelta(seconds=seconds), wait or name, seconds, owner],
    )


@pytest.mark.parametrize("seed", range(2))
def test_failures_may_come_go_and_be_stored_in_any_order(empty, monkeypatch, seed):
    monkeypatch.setattr(bursts, "STEP", 5)
    draw, most_stored = random.Random(seed), 0
    for step in range(12):
        with empty.transaction():
            for number in range(4):
                add(
                    empty,
                    draw.choice(["hot", "history", "history"]),
                    f"pod-{step}-{number}",
                    draw.randrange(0, 600, 5),
                    seconds=draw.choice([60, 200, 200, 200, 300, 1800]),
                    wait=f"wait-{draw.randrange(25)}",
                    cause=draw.choice("xy"),
                )
            chosen = f"(SELECT subject FROM work.failures WHERE name_hash(subject || {step}) % 12 = {{}})"
            empty.store.move(["failures"], chosen.format(0), source="history", target="hot")
            empty.store.move(["failures"], chosen.format(1), source="hot", target="history")
            empty.store.delete(["failures"], chosen.format(2), draw.choice(["hot", "history"]))
        check(empty)
        bursts.store_some(empty.connection)
        check(empty)
        most_stored = max(most_stored, stored(empty))
    assert most_stored > 3


@pytest.mark.parametrize("schema", ["hot", "history"])
def test_a_chain_makes_an_incident_of_a_stored_burst_for_as_long_as_it_is_long(empty, schema):
    add(empty, "history", "first", 0, wait="chain")
    empty.catch_up()
    assert not rows(empty, "FROM incidents")
    add(empty, schema, "second", 300, wait="chain")
    assert len(rows(empty, "FROM incidents")) == 2
    empty.catch_up()
    assert len(rows(empty, "FROM incidents")) == 2
    with empty.transaction():
        empty.store.run(f"DELETE FROM {schema}.failures WHERE subject = 'second'")
    assert not rows(empty, "FROM incidents")


@pytest.mark.parametrize(
    ("platform_seconds", "owner"), [(700, "provider"), (800, "platform"), (900, "platform")]
)
def test_an_incident_has_the_owner_with_most_waiting_and_ties_go_by_name(empty, platform_seconds, owner):
    add(empty, "history", "one", 0, seconds=400, owner="provider")
    add(empty, "history", "two", 1, seconds=400, owner="provider")
    add(empty, "history", "three", 2, seconds=platform_seconds, owner="platform")
    assert rows(empty, "SELECT owner FROM incidents") == [(owner,)]
    empty.catch_up()
    assert stored(empty) == 1
    assert rows(empty, "SELECT owner FROM incidents") == [(owner,)]
    assert sorted(rows(empty, "SELECT owner FROM failures")) == [("platform",), ("provider",), ("provider",)]


def test_a_live_batch_asks_nothing_about_incidents(empty, monkeypatch):
    for name in ("has_lost_members", "forget_changed", "store_some"):
        monkeypatch.delattr(bursts, name)
    empty.apply(simulated(fleet_of(STORIES))[0][:300])
    assert rows(empty, "FROM pod_waits")


def test_they_are_right_after_each_transaction_of_late_records_and_of_chores(monkeypatch):
    """Each transaction's end is where a crash would leave the store."""
    records, truth = simulated(fleet_of(STORIES))
    late_pods = {uid for incident in truth.incidents[::2] for uid in sorted(incident.pod_uids)[:1]}
    late = [record for record in records if getattr(record, "object_uid", None) in late_pods]
    held_back = set(map(id, late))
    with loaded([record for record in records if id(record) not in held_back]) as analyzer:
        step = analyzer._step

        def checked_step():
            more = step()
            check(analyzer)
            return more

        monkeypatch.setattr(analyzer, "_step", checked_step)
        assert late
        assert stored(analyzer) > 5
        for batch in pieces(late, 2):
            analyzer.apply(batch)
            check(analyzer)
            while analyzer.upkeep():
                pass
        assert stored(analyzer) > 5
        first, second, *_ = (name for (name,) in rows(analyzer, "SELECT cluster FROM clusters ORDER BY 1"))
        before = stored(analyzer)
        analyzer.prune(RetentionSettings(facts_days=0.5, history_days=1.2))
        check(analyzer)
        assert 0 < stored(analyzer) < before
        for chore, arguments in [("rename", {"old": first, "new": "new"}), ("remove", {"name": second})]:
            CHORES[chore](analyzer, arguments)
            check(analyzer)
            analyzer.catch_up()
            check(analyzer)
        assert rows(analyzer, "FROM work.bursts WHERE cluster = 'new'")
        CHORES["rebuild"](analyzer, {})
        analyzer.catch_up()
        check(analyzer)
