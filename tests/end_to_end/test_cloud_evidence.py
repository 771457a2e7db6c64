"""From a trigger on a real control plane, through boto3 and Kafka, to a boot log's line in a finding."""

import json
import os
from datetime import UTC, datetime

import pytest

from testbed.monitoring import get, metric
from testbed.processes import free_port
from tests.cli.support import call, service
from tests.cloud.samples import KEY_LINE
from tests.cloud.stubs import Aws, dummy_aws_environment
from tests.end_to_end.test_live import LEAN_WATCHER, QUICK
from whypending import api

pytestmark = pytest.mark.servers

SECRET = "made-up-join-token-7Qx"
BOOT = f"+ kubeadm join --token {SECRET}\nReading package lists...\n{KEY_LINE}\n"


def test_the_line_of_a_machine_that_has_been_deleted_is_in_the_pods_finding(control_plane, broker, tmp_path):
    kafka, port = ("--kafka", broker.address, "--topic", broker.new_topic_name()), free_port()
    cluster = ("--kubeconfig", control_plane.kubeconfig, "--cluster", "prod", "--cloud", "aws")
    settings = api.Settings(db=str(tmp_path / "whypending.duckdb"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= QUICK | dummy_aws_environment(tmp_path)
    with Aws() as cloud:
        environment |= {
            "WHYPENDING_WATCH_CLOUD_ENDPOINT": cloud.url,
            "WHYPENDING_WATCH_CLOUD_REGION": "us-west-2",
            "WHYPENDING_ANALYSIS_JOIN_DEADLINE_SECONDS": "6",
            "WHYPENDING_LOG_LEVEL": "debug",
        }
        place = {"cwd": tmp_path, "env": environment}
        with (
            service(
                "watch", *kafka, *cluster, "--metrics-listen", port, command=LEAN_WATCHER, **place
            ) as watcher,
            service("analyze", *kafka, **place) as analyzer,
        ):
            watcher.wait_for(lambda: get(port, "/readyz")[0] == 200, "readiness")
            namespace = control_plane.create_namespace()
            pod = control_plane.create_pod(namespace, "trainer", gpus=1, nodeSelector={"pool": "workers"})
            cloud.add_machine(1, datetime.now(UTC), BOOT)
            control_plane.create_event(
                pod, "TriggeredScaleUp", "pod triggered scale-up: [{workers 0->1 (max: 4)}]"
            )
            watcher.wait_for(lambda: "log" in cloud.asked(), "the boot log to be read")
            cloud.machines.clear()

            analyzer.wait_for(lambda: (tmp_path / "whypending.duckdb.endpoint").exists(), "the endpoint")
            failed = "FROM failures WHERE name = 'trainer' AND cause_detail IS NOT NULL"
            analyzer.wait_for(lambda: api.sql(failed, settings=settings).rows, "the finer cause")
            assert metric(port, "cloud_calls_total", cluster="prod", outcome="ok") >= 3
            assert watcher.stop() == 0, watcher.log
            assert analyzer.stop() == 0, analyzer.log

    shown = call("explain", f"{namespace}/trainer", "--json", cwd=tmp_path).stdout
    [finding] = json.loads(shown)
    assert (finding["root_cause"], finding["cause_detail"]) == ("node_never_joined", "repo_key_rotated")
    assert "NO_PUBKEY B53DC80D13EDEF05" in shown
    facts = api.sql("FROM work.event_facts", settings=settings).rows
    assert SECRET not in f"{shown}{facts}{watcher.log}{analyzer.log}"
