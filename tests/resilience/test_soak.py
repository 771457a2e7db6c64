"""The short form of scripts/soak.py."""

from collections import Counter

import duckdb
import pytest

from scripts import soak


@pytest.mark.servers
def test_kills_of_producer_analyzer_and_broker_leave_the_tables_of_a_clean_run(broker, tmp_path):
    sizes, differing = soak.soak(broker, tmp_path, records=9000, kills=3, seed=0)
    assert differing == {}
    assert min(sizes[name] for name in ("pod_waits", "nodes", "failures", "coverage", "work.pod_facts")) > 0

    # The comparison notices one lost record.
    with duckdb.connect(tmp_path / "soaked.duckdb") as connection:
        connection.execute("DELETE FROM hot.pod_facts WHERE rowid = (SELECT min(rowid) FROM hot.pod_facts)")
    assert soak.compare(tmp_path / "soaked.duckdb", tmp_path / "clean.duckdb", ["work.pod_facts"])[1]


def test_a_seed_fixes_the_kills_and_each_part_has_its_share():
    assert soak.plan_kills(50, 1) == soak.plan_kills(50, 1) != soak.plan_kills(50, 2)
    victims = Counter(kill.victim for kill in soak.plan_kills(50, 1))
    assert victims == {"producer": 17, "analyzer": 17, "broker": 16}
