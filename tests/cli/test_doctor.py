import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from testbed.certificates import write_certificate
from testbed.processes import free_port


class FakeGrafana(BaseHTTPRequestHandler):
    def do_GET(self):
        is_settings = self.path == "/api/frontend/settings"
        by_token = {"Bearer made-up-admin": 404, "Bearer made-up-viewer": 403}
        status = by_token.get(self.headers["Authorization"], 401)
        self.send_response(200 if is_settings and status != 401 else status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"buildInfo": {"version": "12.1.0"}}' if is_settings else b"{}")

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with HTTPServer(("127.0.0.1", 0), FakeGrafana) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def grafana():
    with serving() as url:
        yield url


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


def test_the_place_of_the_delta_tables_is_tried(cli, store, monkeypatch, tmp_path):
    def tried(url):
        monkeypatch.setenv("WHYPENDING_DELTA_URL", url)
        return checks(cli("doctor", "--json"))["delta"][0]

    lake = tmp_path / "lake"
    assert (tried("ftp://lake"), tried(str(lake)), lake.exists()) == ("failed", "warning", False)
    assert cli("export", "--db", store, "--format", "delta", lake).status == 0
    assert tried(str(lake)) == "ok"
    for entry in lake.glob("publications/_delta_log/*.json"):
        entry.write_text("damaged")
    assert tried(str(lake)) == "failed"


def test_a_sound_store_passes(cli, store):
    assert "ok       store: whypending.duckdb" in cli("doctor").out


@pytest.mark.parametrize(
    ("token", "status", "detail"),
    [
        ("made-up-admin", "ok", "12.1.0"),
        ("made-up-viewer", "failed", "Admin role"),
        ("made-up-other", "failed", "token that is still valid"),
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


@pytest.mark.parametrize(("token", "status"), [("made-up-admin", "ok"), ("", "warning")])
def test_grafanas_own_authority_is_trusted_once_it_is_named(cli, monkeypatch, tmp_path, token, status):
    certificate, key = write_certificate(tmp_path, "grafana")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("WHYPENDING_GRAFANA_TOKEN", token)
    with serving(tls) as url:
        monkeypatch.setenv("WHYPENDING_GRAFANA_URL", url)
        untrusted, remedy = checks(cli("doctor", "--json"))["grafana"]
        assert (untrusted, "grafana.ca_file" in remedy) == ("failed", True)
        monkeypatch.setenv("WHYPENDING_GRAFANA_CA_FILE", str(certificate))
        assert checks(cli("doctor", "--json"))["grafana"][0] == status


@pytest.mark.parametrize(("expression", "status"), [("taint {gpu", "failed"), (r"taint \{gpu", "ok")])
def test_a_rules_file_is_judged_as_classify_judges_it(cli, monkeypatch, tmp_path, expression, status):
    rules = tmp_path / "rules.toml"
    rules.write_text(f"[classes.cloud_stockout]\npatterns = [{{ message = '{expression}' }}]\n")
    monkeypatch.setenv("WHYPENDING_ANALYSIS_RULES", str(rules))
    found, detail = checks(cli("doctor", "--json"))["rules"]
    classified = cli("classify", stdin='{"reason": "Failed", "message": "x"}')
    assert (found, classified.status == 0) == (status, status == "ok")
    assert ("cannot run" in detail, "cannot run" in classified.err) == (status == "failed",) * 2
