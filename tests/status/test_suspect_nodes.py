"""A node is suspect if several workloads fail on it, and not if they would fail anywhere."""

import pytest

from tests.check.support import fleet, source_of
from tests.dashboards.support import assert_the_fleet_dashboard_agrees, sql_of
from tests.engine.timelines import minute
from tests.status.support import WATCHED, rows, run, stored
from whypending.explain import Query


def suspects(line):
    return rows(
        source_of(line, kinds=WATCHED, at=60), "SELECT node, failed_pods, workloads FROM suspect_nodes"
    )


def failing(names="abc", **fields):
    line = fleet(watched=True)
    for at, name in enumerate(names * 2):
        run(line, name, line.a1, 50 + at, fails=True, **fields)
    return line


def test_three_workloads_that_fail_on_one_node_make_it_suspect():
    assert suspects(failing()) == [("a1", 6, 3)]


def test_two_are_enough_only_if_they_work_elsewhere():
    line = failing("ab")
    assert suspects(line) == []
    for name in "ab":
        run(line, name, line.t1, 40)
    assert suspects(line) == [("a1", 4, 2)]


def test_workloads_that_fail_elsewhere_too_accuse_no_node():
    line = failing()
    for name in "abc":
        run(line, name, line.t1, 40, fails=True)
    assert suspects(line) == []


@pytest.mark.parametrize(
    "ending",
    [
        {"exit_reason": "OOMKilled", "exit_code": 137, "exit_message": None},
        {"disruption_reason": "PreemptionByScheduler", "disruption_message": "default-scheduler: preempting"},
    ],
)
def test_a_pods_own_limit_and_a_preemption_are_not_the_nodes_doing(ending):
    assert suspects(failing(**ending)) == []


def test_a_pod_that_works_afterwards_clears_it():
    line = failing()
    run(line, "d", line.a1, 58)
    assert suspects(line) == []


def test_its_pods_findings_and_the_status_name_it():
    source = stored(failing(), at=58)
    assert_the_fleet_dashboard_agrees(source.reader, source.status(Query()))
    finding = source.explain(Query("ml/a")).findings[0]
    assert (finding.suspect_node, finding.urgency) == ("a1", "broken")
    assert "Node a1 is suspect: 6 of its 6 recent pods have failed, of 3 workloads" in finding.summary
    status = source.status(Query())
    [problem] = status.broken
    assert (problem.gpus_out, problem.action, problem.message) == (
        8,
        "kubectl cordon a1",
        "CUDA unknown error",
    )
    assert status.owners == []
    assert source.status(Query("ml/a")).workloads[0].move == "platform"


def test_there_is_no_all_clear_for_it_though_no_pod_has_a_finding():
    line = fleet(watched=True)
    for name in "abc":
        run(line, name, line.a1, 50, fails=True)
    answer = source_of(line, kinds=WATCHED, at=60).explain(Query(node="a1"))
    assert answer.findings == []
    assert "Node a1 is suspect" in answer.doubts[0]


def test_a_pod_that_is_only_slow_to_start_there_is_not_put_down_to_it():
    line = failing()
    pod = line.pod("slow", 56, verdict=None)
    pulling = line.bind(pod, line.a1, 56, phase="Pending", ready=False, started_at=None)
    line.event(pulling, 56, "Pulling", 'Pulling image "trainer:1"')
    source = stored(line, at=70)
    shown = source.reader.query(sql_of("Problems now", minute(70))).dicts()
    assert [(row["state"], row["cause"], row["workload"]) for row in shown] == [
        ("broken", "suspect node", None),
        ("waiting", "image_pull_slow", "slow"),
    ]
    assert_the_fleet_dashboard_agrees(source.reader, source.status(Query()))
