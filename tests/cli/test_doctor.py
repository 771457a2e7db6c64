import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.servers.processes import free_port


class FakeGrafana(BaseHTTPRequestHandler):
    def do_GET(self):
        by_token = {"Bearer made-up-admin": 200, "Bearer made-up-viewer": 403}
        is_health = self.path == "/api/health"
        self.send_response(200 if is_health else by_token.get(self.headers["Authorization"], 401))
        self.end_headers()
        self.wfile.write(b'{"database": "ok", "version": "12.1.0"}' if is_health else b"[]")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def grafana():
    with HTTPServer(("127.0.0.1", 0), FakeGrafana) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def checks(outcome):
    return {check["subject"]: (check["status"], check["detail"]) for check in json.loads(outcome.out)}


def test_what_is_not_configured_is_not_tried(cli):
    assert {check["status"] for check in cli("doctor", "--json").json()} == {"skipped"}


def test_every_fault_is_listed_with_its_remedy(cli, monkeypatch):
    monkeypatch.setenv("WHYPENDING_KAFKA_TIMEOUT_SECONDS", "0.5")
    nowhere = f"127.0.0.1:{free_port()}"
    named = ("--kubeconfig", "none", "--db", "none", "--kafka", nowhere, "--grafana-url", f"http://{nowhere}")
    outcome = cli("doctor", "--json", *named)
    found = checks(outcome)
    assert outcome.status == 1
    remedies = {"cluster": "--kubeconfig", "store": "--db", "kafka": nowhere, "grafana": "--grafana-url"}
    for subject, remedy in remedies.items():
        assert found[subject][0] == "failed"
        assert remedy in found[subject][1]


def test_a_sound_store_passes(cli, store):
    assert "ok       store: whypending.duckdb" in cli("doctor").out


@pytest.mark.parametrize(
    ("token", "status", "detail"),
    [
        ("made-up-admin", "ok", "12.1.0"),
        ("made-up-viewer", "failed", "Admin role"),
        ("made-up-other", "failed", "refuses the token"),
        ("made-up\nbroken", "failed", "Grafana"),
        ("", "warning", "WHYPENDING_GRAFANA_TOKEN"),
    ],
)
def test_grafana_and_its_token(cli, grafana, monkeypatch, token, status, detail):
    monkeypatch.setenv("WHYPENDING_GRAFANA_URL", grafana)
    monkeypatch.setenv("WHYPENDING_GRAFANA_TOKEN", token)
    outcome = cli("doctor", "--json")
    assert checks(outcome)["grafana"][0] == status
    assert detail in checks(outcome)["grafana"][1]
    assert "made-up" not in outcome.out + outcome.err
