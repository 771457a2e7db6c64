"""What goes where on the screen, and that any fleet fits it."""

import json
from datetime import timedelta

import pytest

from tests.check.support import GPU, LISTED, fleet, gpu_node, source_of
from tests.cli.conftest import cli, imported_store, store  # noqa: F401
from tests.cli.support import NEVER_JOINED, NOW, POD
from tests.dashboards.support import assert_the_fleet_dashboard_agrees
from tests.engine.timelines import Timeline, minute
from tests.status.support import TAINTED, stored, wait
from whypending.explain import Query, render_text
from whypending.ingest.codec import encode_records
from whypending.model.errors import InputError
from whypending.status.text import screen

NO_TOLERATION = "0/4 nodes are available: 3 node(s) had untolerated taint {nvidia.com/gpu: present}."


def troubled(name="prod"):
    """A tainted A100 node holds up `train`. A sweep waits for the full T4s, and `slip` lacks a toleration."""
    line = fleet(name, watched=True)
    line.change(line.a1, 20, taints=TAINTED)
    wait(
        line,
        "train",
        21,
        "a100",
        gpus=8,
        verdict="0/4 nodes are available: 1 node(s) had untolerated taint {repair: true}.",
    )
    wait(line, "sweep", 5, "t4", pods=40, gpus=4, namespace="sweeps")
    wait(line, "slip", 30, "t4", verdict=NO_TOLERATION, tolerations="", namespace="alice")
    return line


@pytest.fixture(scope="module")
def source():
    return stored(troubled())


def agreed(source):
    """The status, which the first screen of the Fleet dashboard must match."""
    status = source.status(Query())
    assert_the_fleet_dashboard_agrees(source.reader, status)
    return status


def names(problems):
    return [work.name for each in problems for work in each.work]


def test_what_is_broken_is_apart_from_what_waits_and_what_owners_must_mend(source):
    status = agreed(source)
    assert [names(it) for it in (status.broken, status.waiting, status.owners)] == [
        ["train"],
        ["sweep"],
        ["slip"],
    ]
    [taint] = status.broken
    assert (taint.title, taint.since, taint.trend, taint.gpus_out) == (
        "1 node tainted repair",
        minute(20),
        "steady",
        8,
    )
    assert taint.incident_id
    assert [(it.pool, it.gpus, it.used, it.free, it.out, it.wanted) for it in status.pools] == [
        ("a100", 8, 0, 0, 8, 8),
        ("t4", 8, 6, 2, 0, 161),
    ]
    assert not status.is_clear


def test_explain_too_puts_the_emergency_before_the_flood(source):
    findings = source.explain(Query()).findings
    more = [*findings, *stored(troubled("other")).explain(Query()).findings]
    heading, first, *_ = render_text(more).splitlines()
    assert heading.split()[:2] == ["CLUSTER", "CAUSE"]
    assert "ml/train" in first
    assert (render_text(more).count("  Why "), render_text(more, in_full=True).count("  Why ")) == (3, 6)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (Query(team="alice"), {"slip"}),
        (Query(pool="a100"), {"train"}),
        (Query("t4"), {"sweep", "slip"}),
        (Query("sweeps"), {"sweep"}),
    ],
)
def test_a_team_a_pool_or_a_namespace_narrows_both_commands(source, query, expected):
    status = source.status(query)
    assert set(names([*status.broken, *status.waiting, *status.owners])) == expected
    assert {each.workload for each in source.explain(query).findings} == expected


@pytest.mark.parametrize(
    "query", [Query(team="alcie"), Query(pool="a10"), Query("trian"), Query(cluster="pord")]
)
def test_a_mistyped_name_is_an_error_and_not_good_news(source, query):
    for ask in (source.status, source.explain):
        with pytest.raises(InputError, match="is on record"):
            ask(query)


@pytest.mark.parametrize(
    ("name", "move"), [("ml/train", "platform"), ("sweeps/sweep", "none"), ("alice/slip", "workload")]
)
def test_a_workload_leads_with_whose_move_it_is(source, name, move):
    status = source.status(Query(name))
    assert [each.move for each in status.workloads] == [move]
    assert screen(status).startswith("Your move" if move == "workload" else "Not your fault")


def test_a_waiting_workload_is_told_who_holds_the_gpus_and_who_is_ahead():
    line = troubled()
    wait(line, "late", 40, "t4", gpus=4)
    [late] = stored(line).status(Query("ml/late")).workloads
    assert [(it.name, it.gpus) for it in late.holders] == [("busy", 6)]
    assert [(it.name, it.pods) for it in late.ahead] == [("sweep", 40)]
    assert late.usual_wait is None


# By cluster: the fault, its title, and the GPUs that it takes out of service.
LOSSES = {
    "cordoned": (
        {"unschedulable": True, "taints": "node.kubernetes.io/unschedulable=:NoSchedule"},
        "1 node cordoned",
        8,
    ),
    "not-ready": (
        {"ready": False, "taints": "node.kubernetes.io/unreachable=:NoSchedule"},
        "1 node not Ready",
        8,
    ),
    "tainted": ({"taints": f"{GPU}=present:NoSchedule,mine=:NoExecute"}, "1 node tainted mine", 8),
    "no-gpus": ({"gpus": 0, "resources": f"{GPU}=0"}, "1 node with no GPUs advertised", 8),
    "short": ({"gpus": 7, "resources": f"{GPU}=7"}, "1 node short of GPUs", 1),
}


def test_capacity_is_shown_as_lost_before_anyone_waits_and_then_as_recovered():
    lines = [fleet(name, watched=True) for name in LOSSES]
    broken = [
        line.change(line.a1, 20, ready_changed_at=minute(20), **LOSSES[line.cluster][0]) for line in lines
    ]
    status = agreed(stored(*lines))
    assert sorted((it.cluster, it.title, it.gpus_out, it.work) for it in status.broken) == sorted(
        (name, title, gpus, []) for name, (_, title, gpus) in LOSSES.items()
    )
    for line, node in zip(lines, broken, strict=True):
        mended = {name: getattr(line.a1, name) for name in LOSSES[line.cluster][0]}
        line.change(node, 50, ready_changed_at=minute(50), **mended)
    source = stored(*lines)
    status = agreed(source)
    assert sorted((it.cluster, it.title, it.stable_seconds) for it in status.recovered) == sorted(
        (name, title, 600) for name, (_, title, _) in LOSSES.items()
    )
    assert status.is_clear
    assert source.status(Query(since=timedelta(minutes=5))).recovered == []


def test_a_scale_down_and_a_node_that_is_set_aside_for_its_own_pods_are_not_broken():
    line = fleet(watched=True)
    line.change(line.t1, 20, taints="ToBeDeletedByClusterAutoscaler=1:NoSchedule")
    line.change(line.a1, 20, taints=f"{line.a1.taints},team=llm:NoSchedule")
    line.bind(line.pod("own", 21, None, tolerations=f"{GPU}:,team=llm:NoSchedule"), line.a1, 21)
    assert agreed(stored(line)).broken == []


def test_a_problem_whose_pods_were_only_withdrawn_has_not_recovered():
    line = fleet(watched=True)
    [pod] = wait(line, "train", 5, "l4")
    line.trigger(pod, 6)
    line.stockout(7)
    line.change(pod, 20, deleted=True)
    assert stored(line).status(Query()).recovered == []


def test_stale_data_comes_first_and_nothing_is_called_healthy():
    status = stored(fleet(watched=True), is_a_store=True).status(Query())
    assert not status.is_clear
    assert screen(status).startswith("STALE")
    assert "Nothing is broken" not in screen(status)


def test_without_nodes_nothing_is_called_healthy():
    line = Timeline()
    line.bind(line.pod(verdict=None), Timeline().node(), 1)
    status = source_of(line, kinds=["Pod"]).status(Query())
    assert not status.is_clear
    assert "No Nodes are on record" in screen(status)


@pytest.mark.parametrize("width", [80, 100])
def test_a_large_fleet_with_hostile_names_fits_the_screen(width):
    lines = [troubled(f"cluster-{number}-{'x' * 50}") for number in range(30)]
    for line in lines:
        node = gpu_node(line, f"[red]\x1b[2J{'n' * 60}", f"[/]{'p' * 60}", 64)
        line.change(node, 50, taints=TAINTED)
    drawn = screen(stored(*lines).status(Query()), width=width).splitlines()
    assert len(drawn) < 40
    assert max(map(len, drawn)) <= width
    assert "\x1b" not in "".join(drawn)
    assert "60 BROKEN, 30 waiting, 30 for owners" in drawn[0]
    assert [each for each in ("WAITING", "OWNERS", "more pools") if each not in "\n".join(drawn)] == []


def test_the_command_reads_files_and_is_plain_when_piped(cli):  # noqa: F811
    done = cli("status", "-f", NEVER_JOINED, "--now", NOW)
    assert "node_never_joined" in done.out
    assert "\x1b" not in done.out
    assert cli("status", "-f", NEVER_JOINED, "--now", NOW, "--json").json()["broken"][0]["cluster"] is None
    assert "Files do not change" in cli("status", "-f", NEVER_JOINED, "--watch").refusal(2)


def test_watch_looks_again_and_says_when_it_cannot(cli, store, monkeypatch):  # noqa: F811
    steps = [lambda: None, store.unlink]

    def sleep(_seconds):
        if not steps:
            raise KeyboardInterrupt
        steps.pop(0)()

    monkeypatch.setattr("whypending.cli.commands.status.sleep", sleep)
    done = cli("status", "--watch")
    assert done.out.count("node_never_joined") == 2
    assert "Trying again" in done.err


def test_fail_on_open_also_fails_on_what_it_cannot_tell(cli, store, tmp_path):  # noqa: F811
    line = fleet()
    (tmp_path / "well.jsonl").write_bytes(encode_records(line.until(10).records))
    assert cli("explain", POD, "--fail-on", "open").status == 3
    assert cli("explain", POD).status == 0
    assert cli("explain", "-f", "well.jsonl", "--fail-on", "open").status == 0
    cli("import", "well.jsonl", "--db", "old.duckdb")
    done = cli("explain", "--db", "old.duckdb", "--fail-on", "open", "--json")
    assert (done.status, json.loads(done.out)) == (3, [])


def test_a_wait_is_split_into_its_phases_and_since_brings_back_what_has_ended():
    line = fleet(watched=True)
    [pod] = wait(line, "train", 0, "l4", gates="hold", verdict=None)
    pod = line.change(
        pod, 10, gates="", scheduled=False, scheduled_reason="Unschedulable", scheduled_changed_at=minute(10)
    )
    line.trigger(pod, 10)
    node = line.node("new", 14, "cloud.google.com/gke-nodepool=workers", 1)
    line.bind(pod, node, 15, ready_changed_at=minute(18), started_at=minute(18))
    source = stored(line)
    assert source.explain(Query(since=timedelta(minutes=30))).findings == []
    [finding] = source.explain(Query(since=timedelta(hours=1))).findings
    assert (finding.queue_seconds, finding.provisioning_seconds, finding.startup_seconds) == (600, 300, 180)
    assert "queue 10m, provisioning 5m, start-up 3m" in render_text([finding])


@pytest.mark.parametrize(
    ("requested", "section"),
    [
        ("requested: pods=1, used: pods=4, limited: pods=4", "waiting"),
        ("requested: cpu=9, used: cpu=0, limited: cpu=8", "owners"),
    ],
)
def test_a_quota_is_a_wait_only_if_the_pod_could_ever_fit_it(requested, section):
    line = fleet(watched=True)
    job = line.object("Job", "big", 50, namespace="ml", pods=1)
    line.event(
        job, 50, "FailedCreate", f'Error creating: pods "big-x" is forbidden: exceeded quota: q, {requested}'
    )
    assert names(getattr(stored(line).status(Query()), section)) == ["big"]


def test_a_new_node_that_is_not_ready_yet_is_not_lost():
    line = fleet(watched=True)
    born = line.node("new", 55, taints="karpenter.sh/unregistered=:NoExecute", ready=None)
    line.change(
        born, 55.1, taints="node.kubernetes.io/not-ready=:NoExecute,node.kubernetes.io/not-ready=:NoSchedule"
    )
    assert agreed(stored(line)).broken == []


def test_a_node_whose_gpus_may_be_in_slices_that_were_not_listed_is_not_broken():
    line = fleet()
    line.node("dra", labels="cloud.google.com/gke-accelerator=nvidia-h100,cloud.google.com/gke-nodepool=h100")
    line.object(
        "DaemonSet", "nvidia-dra-driver-gpu-kubelet-plugin", -600, namespace="nvidia", desired=1, ready=1
    )
    assert agreed(stored(line, kinds=LISTED, at=10)).broken == []
