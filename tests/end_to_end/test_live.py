"""The commands as separate processes, on a real control plane and a real broker."""

import json
import os
import sys
from datetime import UTC, datetime

import pytest

from testbed.control_plane import ControlPlane
from testbed.monitoring import get, metric
from testbed.processes import free_port, wait_until
from tests.cli.support import NEVER_JOINED, NOW, call, service
from tests.servers.devices import claim_template, offered
from whypending import api

pytestmark = pytest.mark.servers

TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
QUICK = {"WHYPENDING_WATCH_HEARTBEAT_SECONDS": "1", "WHYPENDING_SQL_LISTEN": "127.0.0.1:0"}
# Exits with the names of any libraries that a watcher should not have loaded.
LEAN_WATCHER = [
    sys.executable,
    "-c",
    "import sys; from whypending.cli.running import run; "
    "sys.exit(run(sys.argv[1:]) or ' '.join({'polars', 'duckdb'} & set(sys.modules)) or 0)",
]


@pytest.fixture
def start(tmp_path):
    return lambda *arguments, **options: service(*arguments, cwd=tmp_path, env=os.environ | QUICK, **options)


@pytest.fixture
def rows(tmp_path):
    settings = api.Settings(db=str(tmp_path / "whypending.duckdb"))
    return lambda statement, *parameters: api.sql(statement, parameters, settings=settings).rows


def await_ready(running, port):
    running.wait_for(lambda: get(port, "/readyz")[0] == 200, "readiness")


def strand_a_pod(plane, writer, rows):
    namespace = plane.create_namespace()
    plane.create_node("gpu-1", gpus=8, taints=[TAINT])
    plane.create_pod(namespace, "trainer", gpus=1)
    waits = (
        "SELECT cluster, outcome, gpus, root_cause FROM pod_waits WHERE pod = 'trainer' AND wait_seconds > 0"
    )
    writer.wait_for(lambda: rows(waits) == [("prod", "pending", 1, "untolerated_taint")], "the cause")
    return namespace


def test_run_finds_a_tainted_gpu_node(control_plane, start, rows, tmp_path):
    port, cluster = free_port(), ("--kubeconfig", control_plane.kubeconfig, "--cluster", "prod")
    with start("run", *cluster, "--metrics-listen", port, "--log-format", "json") as running:
        await_ready(running, port)
        namespace = strand_a_pod(control_plane, running, rows)
        for source in ((), cluster):
            done = call("explain", f"{namespace}/trainer", "--json", *source, cwd=tmp_path)
            [finding] = json.loads(done.stdout)
            assert (finding["cluster"], finding["root_cause"]) == ("prod", "untolerated_taint")
        assert metric(port, "pending_pods", cluster="prod", failure_class="untolerated_taint") == 1
        assert metric(port, "watch_records_total", kind="Pod") > 0
        assert metric(port, "lag_seconds", cluster="prod") is not None

        # What the watcher has handed over when SIGTERM comes is in the store afterwards.
        before = metric(port, "watch_records_total", kind="Node")
        control_plane.create_node("last", ready=False)
        running.wait_for(lambda: metric(port, "watch_records_total", kind="Node") > before, "the node")
        assert running.stop() == 0
        assert {entry["level"] for entry in running.json_log()} == {"info"}
    assert rows("SELECT node FROM nodes ORDER BY 1") == [("gpu-1",), ("last",)]
    assert not (tmp_path / "whypending.duckdb.endpoint").exists()


def test_watch_kafka_and_analyze_find_a_tainted_gpu_node(control_plane, broker, start, rows, tmp_path):
    kafka = ("--kafka", broker.address, "--topic", broker.new_topic_name())
    cluster = ("--kubeconfig", control_plane.kubeconfig, "--cluster", "prod")
    watch_port, analyze_port = free_port(), free_port()
    with (
        start("watch", *kafka, *cluster, "--metrics-listen", watch_port, command=LEAN_WATCHER) as watcher,
        start("analyze", *kafka, "--metrics-listen", analyze_port) as analyzer,
    ):
        await_ready(watcher, watch_port)
        await_ready(analyzer, analyze_port)
        strand_a_pod(control_plane, analyzer, rows)
        assert metric(watch_port, "kafka_delivered_records_total") > 0
        assert metric(analyze_port, "kafka_lag_messages") is not None
        api.backup(tmp_path / "backup.duckdb", settings=api.Settings(db=str(tmp_path / "whypending.duckdb")))
        assert watcher.stop() == 0, watcher.log
        assert analyzer.stop() == 0, analyzer.log

    # A restored backup goes on from its own place in the topic.
    assert (
        call("import", NEVER_JOINED, "--cluster", "old", "--now", NOW, *kafka, cwd=tmp_path).returncode == 0
    )
    (tmp_path / "backup.duckdb").replace(tmp_path / "whypending.duckdb")
    assert rows("SELECT sum(next_offset) > 0 FROM work.positions") == [(True,)]
    done = call("analyze", *kafka, "--until-idle", "--listen", "127.0.0.1:0", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert rows("SELECT cluster, root_cause FROM pod_waits ORDER BY 1") == [
        ("old", "node_never_joined"),
        ("prod", "untolerated_taint"),
    ]


def test_a_scale_up_fails_if_no_node_joins_and_succeeds_if_one_does(control_plane, start, rows):
    namespace, port = control_plane.create_namespace(), free_port()
    pool = "eks.amazonaws.com/nodegroup"

    def trigger(name):
        pod = control_plane.create_pod(namespace, name, gpus=1, nodeSelector={pool: name})
        group = f"eks-{name}-1ec2a3b4-5d6e-7f80-91a2-b3c4d5e6f708"
        control_plane.create_event(
            pod, "TriggeredScaleUp", f"pod triggered scale-up: [{{{group} 0->1 (max: 4)}}]"
        )
        return group

    linked = """
        SELECT pod, node_group, s.outcome, s.failure_class, joined_nodes, w.outcome
        FROM scale_ups s JOIN scale_up_pods USING (scale_up_id) JOIN pod_waits w USING (pod_uid)
        WHERE s.outcome <> 'in_progress' ORDER BY 1
    """
    arguments = ("--kubeconfig", control_plane.kubeconfig, "--join-deadline", "8s", "--metrics-listen", port)
    with start("run", *arguments) as running:
        await_ready(running, port)
        running.wait_for(lambda: rows("FROM coverage WHERE kind = 'Node'"), "a witness")
        stranded, served = trigger("stranded"), trigger("served")
        control_plane.create_node("new-1", gpus=8, labels={pool: "served"}, provider_id="aws:///a/i-0abc")
        running.wait_for(lambda: len(rows(linked)) == 2, "both scale-ups to end")
        assert rows(linked) == [
            ("served", served, "succeeded", None, 1, "scheduled"),
            ("stranded", stranded, "failed", "node_never_joined", 0, "pending"),
        ]
        assert rows("SELECT root_cause FROM pod_waits WHERE pod = 'stranded'") == [("node_never_joined",)]


def test_gpus_that_the_scheduler_allocates_through_dra_count_like_any_other(
    control_plane, start, rows, tmp_path
):
    namespace, port = control_plane.create_namespace(), free_port()
    cluster = ("--kubeconfig", control_plane.kubeconfig, "--cluster", "prod")
    control_plane.create_node("h100-1", labels={"node.kubernetes.io/instance-type": "p5.48xlarge"})
    waits = "SELECT pod, gpus, outcome, root_cause FROM pod_waits ORDER BY 1"
    with (
        offered(control_plane, "h100-1", gpus=8),
        claim_template(control_plane, namespace, gpus=6) as six,
        claim_template(control_plane, namespace, gpus=4) as four,
        start("run", *cluster, "--metrics-listen", port) as running,
    ):
        await_ready(running, port)
        control_plane.create_pod(namespace, "holder", resourceClaims=six)
        running.wait_for(
            lambda: [row[:3] for row in rows(waits)] == [("holder", 6, "scheduled")], "the holder"
        )
        control_plane.create_pod(namespace, "waiter", resourceClaims=four)
        refused = ("waiter", 4, "pending", "device_claim_unallocatable")
        running.wait_for(lambda: refused in rows(waits), "the cause")
        for source in ((), cluster):
            done = call("explain", f"{namespace}/waiter", "--json", *source, cwd=tmp_path)
            [finding] = json.loads(done.stdout)
            assert "claims 4 GPUs, and 2 of 8 are free" in finding["summary"]
            assert f"held by {namespace}/holder (6)" in finding["summary"]
    assert rows("SELECT gpus, gpus_ready_at IS NOT NULL FROM nodes") == [(8, True)]


def test_a_watcher_that_may_read_nothing_ends_run_and_doctor_says_why(control_plane, tmp_path):
    namespace = control_plane.create_namespace()
    kubeconfig = control_plane.write_kubeconfig(
        tmp_path / "weak", token=control_plane.create_token(namespace)
    )
    done = call("run", "--kubeconfig", kubeconfig, "--listen", "127.0.0.1:0", cwd=tmp_path)
    error = done.stderr[done.stderr.index("Error: ") :]
    assert done.returncode == 1
    assert len(error.splitlines()) <= 2
    assert "list" in error
    assert "pods" in error

    def verdicts():
        checks = api.doctor(settings=api.load_settings(os.devnull, {"watch.kubeconfig": str(kubeconfig)}))
        return [check for check in checks if check.subject == "cluster test"]

    assert [check.status for check in verdicts()] == ["failed"]
    control_plane.grant(namespace, ["pods", "events"])
    wait_until(lambda: verdicts()[0].status == "ok", what="the grant")
    assert any(check.status != "ok" and "nodes" in check.detail for check in verdicts())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "--context", "typo"], "no context 'typo'"),
        (["watch", "--kafka", "127.0.0.1:{port}"], "127.0.0.1:{port}"),
    ],
)
def test_a_service_that_cannot_start_says_why_and_leaves_nothing(
    control_plane, tmp_path, arguments, expected
):
    port = free_port()
    environment = os.environ | {
        "KUBECONFIG": str(control_plane.kubeconfig),
        "WHYPENDING_KAFKA_TIMEOUT_SECONDS": "1",
    }
    done = call(*(word.format(port=port) for word in arguments), cwd=tmp_path, env=environment)
    assert done.returncode == 1
    assert expected.format(port=port) in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert list(tmp_path.iterdir()) == []


def test_two_clusters_under_one_name_are_kept_apart_and_reported(
    control_plane, broker, start, rows, tmp_path
):
    kafka, port = ("--kafka", broker.address, "--topic", broker.new_topic_name()), free_port()
    waits = "SELECT cluster LIKE 'prod~%', pod, outcome FROM pod_waits ORDER BY 1"
    (tmp_path / "second").mkdir()
    with (
        ControlPlane(tmp_path / "second") as second,
        start("analyze", *kafka, "--metrics-listen", port) as analyzer,
    ):
        await_ready(analyzer, port)
        for count, (plane, pod) in enumerate([(control_plane, "first"), (second, "second")], 1):
            plane.create_pod(plane.create_namespace(), pod, gpus=1)
            with start("watch", *kafka, "--kubeconfig", plane.kubeconfig, "--cluster", "prod"):
                lists = "SELECT count(DISTINCT cluster) FROM work.listings WHERE kind = 'Pod'"
                analyzer.wait_for(
                    lambda count=count, lists=lists: rows(lists) == [(count,)], "the list of pods"
                )
        assert rows(waits) == [(False, "first", "pending"), (True, "second", "pending")]
        analyzer.wait_for(lambda: "Two different clusters" in get(port, "/readyz")[1], "the clash")
        assert metric(port, "cluster_name_clashes", cluster="prod") == 1
        assert metric(port, "rejected_records_total") == 1

        [(apart,)] = rows("SELECT cluster FROM clusters WHERE cluster <> 'prod'")
        assert call("clusters", "rename", apart, "staging", cwd=tmp_path).returncode == 0
        await_ready(analyzer, port)


def test_restarts_under_another_name_and_after_a_deletion_add_nothing(control_plane, start, rows, tmp_path):
    namespace, config = control_plane.create_namespace(), ("--kubeconfig", control_plane.kubeconfig)
    for name in ("deleted", "stays"):
        control_plane.create_pod(namespace, name, gpus=1)
    watched = "SELECT max(ended_at) FROM coverage WHERE kind = 'Pod' AND ended_at > started_at"
    with start("run", *config) as running:
        running.wait_for_log("Serving")
        running.wait_for(lambda: rows(watched) != [(None,)], "a heartbeat")
        assert running.stop() == 0
    [(last_watched,)] = rows(watched)
    control_plane.delete(f"/api/v1/namespaces/{namespace}/pods/deleted")
    deleted_by = datetime.now(UTC)

    port, namespaces = free_port(), ("-n", namespace, "-n", "mll")
    with start("run", *config, "--cluster", "prod", *namespaces, "--metrics-listen", port) as running:
        running.wait_for(lambda: "has no namespace mll" in get(port, "/readyz")[1], "the typo")
        running.wait_for(lambda: rows("FROM pod_waits WHERE outcome = 'abandoned'"), "the pod's end")
        waits = rows("SELECT cluster, pod, ended_at FROM pod_waits ORDER BY 2")
        [(*_, ended_at), _] = waits
        assert waits == [("test", "deleted", ended_at), ("test", "stays", None)]
        # An event may show the pod after the last heartbeat. The list that lacks it comes later still.
        assert last_watched <= ended_at <= deleted_by
        checks = call("doctor", *config, *namespaces, cwd=tmp_path)
        assert checks.returncode == 1
        assert "has no namespace mll" in checks.stdout
        assert "already on record as 'test'" in checks.stdout
