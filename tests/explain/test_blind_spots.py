"""An answer says what is on record, and what the record cannot tell apart."""

import pytest

from tests.check.support import fleet, gpu_node, source_of
from tests.engine.timelines import NO_GPU, NO_MATCH, Timeline, minute
from tests.status.support import wait
from whypending.explain import Query
from whypending.explain.advice import undoing
from whypending.explain.advice.checks import Access
from whypending.explain.load import changes
from whypending.ingest.readers import read_text

UNSTARTED = {"phase": "Pending", "ready": False, "started_at": None, "container": "main"}


@pytest.fixture(scope="module")
def source():
    line = fleet(watched=True)
    new = gpu_node(line, "new", "l4", 0, at=8)
    line.object("DaemonSet", "nvidia-device-plugin", namespace="ml", desired=1, ready=0)
    plugin = line.pod("plugin", 9, None, 0, owner_kind="DaemonSet", owner_name="nvidia-device-plugin")
    line.bind(plugin, new, 9, waiting_reason="CrashLoopBackOff", **UNSTARTED)
    wait(line, "train", 9, "l4")
    for name, at in (("old", 0), ("young", 9)):
        line.running(name, line.a1, at, waiting_reason="Frob", waiting_message="it said no", **UNSTARTED)
    cordoned = [line.change(node, 2, unschedulable=True) for node in (line.t1, line.t2)]
    line.change(cordoned[1], 3, deleted=True)

    blind = Timeline("blind")
    blind.pod("selective", verdict=NO_MATCH)
    blind.pod("hungry", verdict=NO_GPU)
    described = blind.pod("described", 9, None, affinity=None)
    blind.bind(described, new, 9, **UNSTARTED)
    table = "NAME   READY   STATUS    RESTARTS   AGE\nlisted   0/1     Pending   0          12m\n"
    blind.records += [it for chunk in read_text(table, cluster="blind", now=minute(10)) for it in chunk]
    line.until(10, kinds=("Node", "DaemonSet"))
    return source_of(line, blind, kinds=("Pod", "Event"))


def finding(source, name):
    [found] = source.explain(Query(target=name)).findings
    return found


def test_a_wait_for_a_node_names_the_plugin_that_fails_on_it(source):
    [train] = source.status(Query(target="train")).workloads
    assert train.finding.root_cause == "waiting_for_node"
    assert "on node new. DaemonSet ml/nvidia-device-plugin has 0 of 1 pods ready" in train.finding.summary
    assert train.fix.startswith("Ask the platform team to read the log")


@pytest.mark.parametrize(("name", "other"), [("selective", "scaled to zero"), ("hungry", "device plugin")])
def test_without_nodes_the_limits_name_the_other_cause_of_the_message(source, name, other):
    assert other in " ".join(finding(source, name).limits)


def test_an_unknown_waiting_reason_is_quoted_before_the_deadline_and_after(source):
    assert "Frob: it said no" in source.explain(Query(target="young")).assurance.text
    assert "Frob: it said no" in finding(source, "old").summary


def test_a_list_of_pods_asks_for_a_description_and_a_description_does_not(source):
    assert finding(source, "listed").checks[0] == "kubectl describe pod listed | whypending explain -f -"
    assert "-o json" in source.explain(Query(target="described", cluster="blind")).assurance.text


def test_nothing_is_undone_on_a_node_that_is_gone(source):
    [cordon] = changes.load(source.reader, ["prod"], minute(1), minute(10))
    assert (cordon.names, undoing.described(cordon, Access()).undo) == (["t1", "t2"], "kubectl uncordon t1")
