"""The command, its settings, and the webhook against a server on loopback."""

import json
import socket
import ssl
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import whypending.simulate
from testbed.certificates import write_certificate
from tests.cli.support import NEVER_JOINED, NOW, service
from tests.report.worked import RECORDS
from whypending import api
from whypending.report import webhook
from whypending.writer.analyzer import Analyzer

SECRET = "/services/T0/B0/s3cr3t"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("worked") / "worked.duckdb"
    with Analyzer.open(api.Settings(db=str(path))) as analyzer:
        analyzer.load([RECORDS])
    return path


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.posts.append((self.path, self.headers["Content-Type"], json.loads(body)))
            # Servers do repeat the path in their answers.
            self.send_response(server.status, self.path)
            self.send_header("Location", f"{self.path}/moved")
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_form_follows_the_files_ending_and_settings_apply(cli, db, tmp_path, no_chains):
    (tmp_path / "whypending.toml").write_text(
        '[report]\ntime_zone = "europe/berlin"\n'
        '[report.targets.slow]\nwork = "all"\npercent = 50\nwithin_seconds = "1h"\n'
    )
    assert cli("report", "--db", db, "-o", "new/week.json")[:2] == (0, "")
    report = json.loads((tmp_path / "new" / "week.json").read_text())
    assert (report["time_zone"], report["started_at"]) == ("Europe/Berlin", "2026-11-15T23:00:00Z")
    targets = [each for group in report["trend"][-1]["time_to_schedule"] for each in group["targets"]]
    assert [(each["target"], each["met"], each["missed"]) for each in targets] == [("slow", 4, 3)]
    assert not report["simulated"]


def test_a_store_that_is_being_served_gives_the_same_report(cli, db, worked_report, tmp_path):
    with service("serve", "--db", db, "--listen", "127.0.0.1:0", cwd=tmp_path) as server:
        server.wait_for(db.with_name(f"{db.name}.endpoint").exists, "the endpoint")
        served = cli("report", "--db", db, "--week", worked_report.week, "--format", "json")
        assert served.out == api.render_report(worked_report, "json")
        server.stop()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--week", "47"], 2, "YYYY-Www, such as 2026-W48. The store holds data for 2026-W46 to 2026-W48."),
        (["--time-zone", "Tokyo"], 1, "such as Asia/Tokyo"),
        (["--post"], 2, "WHYPENDING_REPORT_WEBHOOK"),
        (["--webhook", f"127.0.0.1{SECRET}"], 1, "https://HOST/PATH"),
        (["--webhook", f"http://127.0.0.1:x{SECRET}"], 1, "https://HOST/PATH"),
    ],
)
def test_wrong_options(cli, db, arguments, status, said):
    error = cli("report", "--db", db, *arguments).refusal(status)
    assert said in error
    assert "s3cr3t" not in error


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[report.targets.gpu]\npercent = 0.95", "write 95, not 0.95"),
        ("[report.targets.gpu]\npercent = 100", "below 100"),
        ("[report.prices]\nh100 = -1", "report.prices.h100 is wrong: expected a number at least 0"),
        ("[report.prices.gke.spot]\nl4 = 1\nh100 = '$4'", "report.prices.gke.spot.h100 is wrong"),
    ],
)
def test_wrong_settings(cli, db, tmp_path, toml, said):
    (tmp_path / "whypending.toml").write_text(toml)
    assert said in cli("report", "--db", db).refusal()


def test_the_store_is_never_written_over(cli, db):
    assert "is the store" in cli("report", "--db", db, "-o", db).refusal(2)


def test_imported_files_are_not_taken_for_a_watched_week(cli, no_chains):
    api.import_files([NEVER_JOINED], cluster="prod", now=datetime.fromisoformat(NOW), settings=api.Settings())
    report = cli("report", "--format", "json").json()
    assert "Known from imported files alone" in report["caveats"][-1]
    assert report["incidents"][0]["root_cause"] == "node_never_joined"


def test_the_webhook_gets_the_summary(cli, db, hook, worked_report, no_chains):
    status, out, err = cli("report", "--db", db, "--webhook", hook.url, "--log-level", "debug")
    [(path, content_type, body)] = hook.posts
    assert (status, path, content_type) == (0, SECRET, "application/json")
    assert all(sentence in body["text"] for sentence in worked_report.summary + worked_report.caveats)
    assert "s3cr3t" not in out + err


def test_a_webhook_in_the_settings_posts_only_when_asked(cli, db, hook, monkeypatch):
    monkeypatch.setenv("WHYPENDING_REPORT_WEBHOOK", hook.url)
    assert "s3cr3t" not in repr(api.load_settings())
    status, _, err = cli("report", "--db", db, "--week", "2020-W01")
    assert (status, hook.posts) == (0, [])
    assert "Nothing is on record for 2020-W01. The store holds data for 2026-W46 to 2026-W48." in err
    hook.status = 500
    status, out, err = cli("report", "--db", db, "--week", "2020-W01", "--post")
    assert (status, len(hook.posts)) == (1, 1)
    assert out, "The report is written even if the post fails"
    assert "answered HTTP 500" in err


@pytest.mark.parametrize("status", [302, 404, 429])
def test_a_refusal_names_the_host_and_not_the_path(hook, worked_report, status):
    hook.status = status
    with pytest.raises(api.WhypendingError, match=rf"127\.0\.0\.1:\d+ answered HTTP {status}") as caught:
        api.post_report(worked_report, hook.url)
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize(("listens", "said"), [(True, "took too long"), (False, "refused")])
def test_a_hook_that_does_not_answer(worked_report, monkeypatch, listens, said):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        with pytest.raises(api.WhypendingError, match=said) as caught:
            api.post_report(worked_report, f"http://127.0.0.1:{silent.getsockname()[1]}{SECRET}")
    assert "s3cr3t" not in str(caught.value)
    assert isinstance(caught.value, webhook.NotPostedError) is not listens


def test_a_hook_that_hangs_up_may_have_posted(hook, worked_report, monkeypatch):
    monkeypatch.setattr(hook.RequestHandlerClass, "send_response", lambda *_: 1 / 0)
    with pytest.raises(webhook.WebhookError, match="may have been posted") as caught:
        api.post_report(worked_report, hook.url)
    assert len(hook.posts) == 1
    assert not isinstance(caught.value, webhook.NotPostedError)


def test_a_private_authority_is_trusted_through_ssl_cert_file(hook, worked_report, monkeypatch, tmp_path):
    certificate, key = write_certificate(tmp_path, "hook")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    accept = hook.get_request
    hook.get_request = lambda: (tls.wrap_socket(accept()[0], server_side=True), ("127.0.0.1", 0))
    url = hook.url.replace("http:", "https:")
    with pytest.raises(webhook.NotPostedError, match="certificate verify failed"):
        api.post_report(worked_report, url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    api.post_report(worked_report, url)
    assert len(hook.posts) == 1


def test_the_demo_writes_a_report_that_is_marked_as_simulated(cli, tmp_path, monkeypatch, no_chains):
    fleet = whypending.simulate.story_fleet("never_joined_silently", unrepaired=True)
    monkeypatch.setattr(whypending.simulate, "demo_fleet", lambda _end: fleet)
    assert "out/demo-report.html" in cli("demo").out
    assert "<mark>Simulated data</mark>" in (tmp_path / "out" / "demo-report.html").read_text()
    assert "This data is simulated" in cli("report", "--db", "out/demo.duckdb").out
