"""The compose file as Compose reads it, and its commands as plain processes. No container is run."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
import pytest
import yaml

from testbed.monitoring import get
from testbed.processes import free_port
from tests.cli.support import call, service
from tests.dashboards.support import Store
from tests.servers.programs import require_program

pytestmark = pytest.mark.servers

ROOT = Path(__file__).parents[2]
PASSWORDS = {"GRAFANA_PASSWORD": "made-up-admin", "WHYPENDING_SQL_PASSWORD": "made-up-reader"}


def compose(*arguments, env=PASSWORDS):
    example = ROOT / "deploy/compose/example.env"
    command = [require_program("docker-compose"), "--env-file", example, *arguments]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=60)


@cache
def services(*options):
    done = compose(*options, "config", "--format", "json")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


class Host:
    """Stands in for the containers: their paths become local ones, and their ports free ones on loopback."""

    def __init__(self, folder, **replacements):
        self.folder = folder
        self.sql_port = free_port()
        self._replacements = {
            "0.0.0.0:25432": f"127.0.0.1:{self.sql_port}",
            "store:25432": f"127.0.0.1:{self.sql_port}",
            "/etc/whypending/whypending.toml": ROOT / "deploy/compose/whypending.toml",
            "/etc/grafana/provisioning": folder / "provisioning",
            "/provisioning": folder / "provisioning",
            "/data": folder,
            "/reports": folder / "reports",
            **replacements,
        }

    def _localise(self, spec, health_port=0):
        places = self._replacements | {
            f"{host}:9090": f"127.0.0.1:{health_port}" for host in ("127.0.0.1", "0.0.0.0")
        }
        pattern = "|".join(map(re.escape, places))
        spec = json.loads(re.sub(pattern, lambda found: str(places[found[0]]), json.dumps(spec)))
        return spec, os.environ | spec["environment"]

    @contextmanager
    def started(self, spec, **environment):
        port = free_port()
        spec, own = self._localise(spec, port)
        probe = [sys.executable, *spec["healthcheck"]["test"][2:]]

        def is_healthy():
            return subprocess.run(probe, capture_output=True).returncode == 0

        assert not is_healthy()
        with service(*spec["command"], cwd=self.folder, env=own | environment) as running:
            running.wait_for(lambda: get(port, "/readyz")[0] == 200, "readiness")
            assert is_healthy()
            yield running
            assert running.stop() == 0, running.log

    def write_the_overdue_report(self):
        spec, environment = self._localise(services()["report"])
        probe = [sys.executable, *spec["healthcheck"]["test"][2:]]
        state = self.folder / "reports" / ".last-week"
        state.parent.mkdir()
        state.write_text("2020-W01")
        os.utime(state, (0, 0))
        assert subprocess.run(probe, capture_output=True).returncode != 0
        with service(*spec["command"], cwd=self.folder, env=environment) as running:
            running.wait_for(lambda: state.read_text() != "2020-W01", "the report")
            assert subprocess.run(probe, capture_output=True).returncode == 0
            assert running.stop() == 0, running.log
        return (state.parent / f"{state.read_text()}.html").read_text()

    @contextmanager
    def as_grafana(self):
        """Connects with nothing but the provisioned data source and Grafana's environment."""
        spec, environment = self._localise(services()["provision"])
        assert call(*spec["command"], cwd=self.folder, env=environment).returncode == 0
        grafana = self._localise(services()["grafana"])[0]["environment"]
        assert Path(grafana["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()
        provisioned = yaml.safe_load((self.folder / "provisioning/datasources/whypending.yaml").read_text())
        [source] = provisioned["datasources"]
        url = "postgresql://{user}@{url}/{jsonData[database]}?sslmode={jsonData[sslmode]}".format(**source)
        password = grafana[source["secureJsonData"]["password"].removeprefix("$")]
        with psycopg.connect(url, password=password, autocommit=True) as client:
            yield Store(client)


def test_the_demo_needs_neither_broker_nor_cluster():
    assert set(services()) == {"kafka", "watcher", "analyzer", "report", "provision", "grafana"}
    assert services("--profile", "live") == services()
    assert set(services("--profile", "demo")) == {"demo", "provision", "grafana"}


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_built_in_password(missing):
    done = compose("config", env={name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode != 0
    assert missing in done.stderr


def test_services_are_not_root_listen_on_loopback_and_are_checked():
    [image_user] = re.findall(r"^USER (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    for name, spec in (services() | services("--profile", "demo")).items():
        user = spec.get("user") or ("build" in spec and image_user)
        assert user and user.split(":")[0] not in ("0", "root"), name
        assert {port["host_ip"] for port in spec.get("ports", [])} <= {"127.0.0.1"}, name
        assert "healthcheck" in spec or spec["restart"] == "no", name


def test_a_pending_pod_reaches_a_panel_through_the_live_services(control_plane, broker, tmp_path):
    host = Host(
        tmp_path, **{"kafka:19092": broker.address, "/etc/whypending/kubeconfig": control_plane.kubeconfig}
    )
    quick = {"WHYPENDING_KAFKA_TOPIC": broker.new_topic_name(), "WHYPENDING_WATCH_HEARTBEAT_SECONDS": "1"}
    control_plane.create_node("gpu-1", gpus=8, taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}])
    control_plane.create_pod(control_plane.create_namespace(), "trainer", gpus=2)
    with (
        host.started(services()["watcher"], **quick),
        host.started(services()["analyzer"], **quick) as analyzer,
        host.as_grafana() as store,
    ):

        def waiting():
            return [
                (row["workload"], row["cause"], row["GPUs"]) for row in store.panel("Work that waits").dicts()
            ]

        analyzer.wait_for(lambda: waiting() == [("trainer", "untolerated_taint", 2)], "the pod")
        assert "Nothing is on record" in host.write_the_overdue_report()


def test_the_report_is_posted_only_if_there_is_a_webhook():
    assert "--post" not in services()["report"]["command"]
    hook = {"WHYPENDING_REPORT_WEBHOOK": "http://127.0.0.1:1/made-up"}
    spec = json.loads(compose("config", "--format", "json", env=PASSWORDS | hook).stdout)["services"][
        "report"
    ]
    assert spec["command"][-1] == "--post"
    assert hook.items() <= spec["environment"].items()


def test_the_demo_service_serves_the_demo_store(demo_store, tmp_path):
    spec = services("--profile", "demo")["demo"]
    making, serving = spec["command"][0].split(" && exec whypending ")
    # Making the store takes long, and tests/cli covers it.
    assert making == "whypending demo"
    shutil.copy(demo_store, tmp_path / Path(spec["environment"]["WHYPENDING_DB"]).name)
    host = Host(tmp_path)
    with host.started(spec | {"command": serving.split()}), host.as_grafana() as store:
        assert len(store.panel("Age of the data").rows) == 4
