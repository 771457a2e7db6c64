"""A finding tells what the engine stored, and what has changed since."""

import pytest
from msgspec.structs import replace

from tests.explain.support import analysed, findings_in, pasted, read_case, renamed, tolerations_in
from tests.explain.test_fit import NO_MATCH, at, cluster_of, node, pod, waiting
from whypending.bundle.bundling import bundle
from whypending.explain import Query
from whypending.model.records import Heartbeat
from whypending.sql.client import reader_on

FULL = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu."
RUNNING = {"phase": "Running", "scheduled": True, "ready": True}
NO_POOLS = "A pool that is scaled to zero gives the same message as a wrong selector."
UNRECORDED = "not every pod that holds them is on record"


def holders(cluster, *, freed):
    pods = [pod(cluster, f"holder-{n}", 1, node=f"n{n}", **RUNNING) for n in (1, 2)]
    gone = pod(cluster, "holder-2", 1, node="n2", **RUNNING, seen_at=at(65), deleted=True)
    return [*pods, gone] if freed else pods


def with_a_pool_at_zero(cluster, taints):
    label = "eks.amazonaws.com/nodegroup=gpu"
    last = replace(node(cluster, "old"), labels=label, taints=taints)
    gone = replace(last, seen_at=at(10), deleted=True)
    return cluster_of(cluster, last, gone, waiting(cluster, NO_MATCH, selector=label))


def from_files(records):
    once = {"started_at": at(70), "ended_at": at(70), "watched": False}
    return [
        Heartbeat(cluster=r.cluster, kind=r.kind, **once) if isinstance(r, Heartbeat) else r for r in records
    ]


@pytest.fixture(scope="module")
def store():
    with analysed(
        [
            cluster_of("full", waiting("full", FULL), *holders("full", freed=False)),
            *(
                cluster_of(n, waiting(n, FULL), *holders(n, freed=True))
                for n in ("freed", "scattered", "migrated")
            ),
            from_files(cluster_of("partial", waiting("partial", FULL))),
            cluster_of("stored", waiting("stored", NO_MATCH, selector="pool=gpu")),
            with_a_pool_at_zero("zero", ""),
            with_a_pool_at_zero("tainted", "team=vision:NoSchedule"),
        ]
    ) as connection:
        yield connection


def finding_of(store, cluster, **stored):
    for column, value in stored.items():
        store.execute(f"UPDATE hot.findings SET {column} = $1 WHERE cluster = $2", [value, cluster])
    [finding] = findings_in(reader_on(store), cluster=cluster, target="trainer")
    return finding


def test_the_rule_the_owner_and_the_doubts_are_the_stored_ones(store):
    finding = finding_of(store, "stored", rule="a_rule", named_owner="provider", doubts="One.\nTwo.")
    assert (finding.rule, finding.owner, finding.limits) == ("a_rule", "provider", ["One.", "Two.", NO_POOLS])


def test_a_row_of_the_first_release_has_no_reasons_and_is_shown(store):
    finding = finding_of(store, "stored", rule=None, named_owner=None, doubts=None, evidence_at=None)
    assert (finding.rule, finding.owner, finding.limits) == (None, "workload", [NO_POOLS])
    assert "No node has the label pool" in finding.summary


def test_a_pool_at_zero_is_not_blamed_on_the_selector(store):
    finding = finding_of(store, "zero")
    assert (finding.root_cause, finding.confidence) == ("no_nodes", "inferred")
    assert finding.limits[0].startswith("Pool gpu has no nodes")
    assert "is at zero" in finding.summary
    assert finding.fix.startswith(
        "Leave the selector as it is. Ask the platform team to add a node to pool gpu"
    )
    assert any("cluster-autoscaler-status" in check for check in finding.checks)


def test_the_tolerations_for_a_pool_at_zero_are_those_of_its_last_node(store):
    finding = finding_of(store, "tainted")
    assert "for pool gpu, which is at zero" in finding.summary
    assert [(each["key"], each["value"]) for each in tolerations_in(finding)] == [("team", "vision")]


@pytest.mark.parametrize("cluster", ["zero", "tainted"])
def test_a_bundle_holds_what_is_known_of_a_pool_at_zero(store, cluster):
    [read_back] = pasted(bundle(reader_on(store), Query("trainer", cluster=cluster)))
    assert read_back.summary == finding_of(store, cluster).summary


def test_gpus_that_are_held_are_counted_and_their_holders_named(store):
    summary = finding_of(store, "full").summary
    assert "0 of 16 are free" in summary
    assert "ml/holder-1 (8) and ml/holder-2 (8)" in summary


def test_gpus_that_were_freed_after_the_verdict_are_said_to_be_so(store):
    summary = finding_of(store, "freed").summary
    assert "8 of 16 are free" in summary
    assert "freed on n2 at 2026-06-01T01:05:00Z, after the verdict" in summary
    assert UNRECORDED not in summary


def test_nobody_is_told_to_move_work_off_a_node_that_has_room_by_now(store):
    finding = finding_of(store, "scattered", root_cause="gpu_fragmented")
    assert "freed on n2" in finding.summary
    assert finding.fix.startswith("Let the scheduler try again")


def test_holders_are_said_to_be_missing_only_where_pods_are_not_all_watched(store):
    assert UNRECORDED not in finding_of(store, "migrated", evidence_at=None).summary
    assert UNRECORDED in finding_of(store, "partial").summary


def test_an_ended_problem_reads_the_same_from_history():
    names = ("gke-spot-reclaim", "gke-healthy-scale-up-from-zero")
    with analysed(renamed(read_case(name), name) for name in names) as connection:
        before = [each for each in findings_in(reader_on(connection)) if each.state == "ended"]
        for (table,) in connection.execute("SHOW TABLES FROM hot").fetchall():
            connection.execute(
                f"INSERT INTO history.{table} BY NAME FROM hot.{table}; DELETE FROM hot.{table}"
            )
        after = [each for each in findings_in(reader_on(connection)) if each.state == "ended"]
    assert {each.cluster for each in before} == set(names)
    assert after == before
