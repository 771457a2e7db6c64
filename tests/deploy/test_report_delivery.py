"""A scheduled report is posted once, whatever fails and when."""

import shutil
import signal
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace

from testbed.processes import free_port
from tests.cli.conftest import cli  # noqa: F401
from tests.cli.support import service
from tests.deploy.charts import only, pod_spec, render
from tests.report import worked
from whypending import api
from whypending.model.errors import StoreError
from whypending.report import delivery, webhook
from whypending.writer.analyzer import Analyzer

MONDAY = worked.november(23, 6)


class Hook(HTTPServer):
    """Refuses connections until `opened`. Gives each of `statuses` in turn, once `may_answer` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.may_answer.wait(30)
            self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), self.Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.posts, self.statuses, self.may_answer = [], [], threading.Event()

    @contextmanager
    def opened(self, *, late=False):
        if not late:
            self.may_answer.set()
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            self.may_answer.set()
            self.shutdown()

    def handle_error(self, *_):
        """A late answer finds the client gone."""


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(delivery, "_FIRST_PAUSE_SECONDS", 0.01)
    with Hook() as server:
        yield server


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("worked") / "worked.duckdb"
    with Analyzer.open(api.Settings(db=str(path))) as analyzer:
        analyzer.load([worked.RECORDS])
    return path


@pytest.fixture(scope="module")
def report(db):
    return api.report("2026-W47", settings=api.Settings(db=str(db)))


def post_patiently(report, hook):
    delivery.Patience(5, lambda: False).keep_trying(lambda: webhook.post(report, hook.url))


def test_a_hook_that_answers_late_gets_one_post(report, hook, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.3)
    with hook.opened(late=True), pytest.raises(webhook.WebhookError, match="may have been posted"):
        post_patiently(report, hook)
    assert len(hook.posts) == 1


def test_a_post_is_repeated_only_after_a_plain_refusal(report, hook):
    hook.statuses = [429, 502]
    with hook.opened(), pytest.raises(webhook.WebhookError, match="HTTP 502"):
        post_patiently(report, hook)
    assert len(hook.posts) == 2


def test_patience_ends(cli, hook):  # noqa: F811
    status, _, said = cli(
        "report", "--endpoint", f"postgresql://127.0.0.1:{hook.server_port}", "--retry-for=1"
    )
    assert status == 1
    assert "Trying again" in said


def test_a_job_waits_for_its_store_and_outlasts_a_sigterm_once_it_has_posted(db, hook, tmp_path):
    arguments = ("report", "--db=late.duckdb", "--retry-for=1m", "-o", "week.md", "--webhook", hook.url)
    with hook.opened(late=True), service(*arguments, cwd=tmp_path) as job:
        job.wait_for_log("Trying again")
        shutil.copy(db, tmp_path / "copy").rename(tmp_path / "late.duckdb")
        job.wait_for(lambda: hook.posts, "the post")
        job.child.send_signal(signal.SIGTERM)
        hook.may_answer.set()
        assert job.child.wait(30) == 0, job.log
    assert len(hook.posts) == 1


@pytest.mark.servers
def test_the_cron_job_makes_another_pod_only_for_one_that_was_stopped_before_it_posted(db, hook, tmp_path):
    cron_job = only(render(), "CronJob")
    spec, (container,) = cron_job["spec"]["jobTemplate"]["spec"], pod_spec(cron_job)["containers"]
    (patience,) = (flag for flag in container["args"] if flag.startswith("--retry-for"))
    with service("report", "--db", db, patience, "-o", "week.md", "--webhook", hook.url, cwd=tmp_path) as job:
        job.wait_for_log("Connection refused")
        codes = {"containerName": container["name"], "operator": "In", "values": [job.stop()]}
    assert spec["podFailurePolicy"]["rules"] == [{"action": "Ignore", "onExitCodes": codes}]
    assert (spec["backoffLimit"], pod_spec(cron_job)["restartPolicy"]) == (0, "Never")


def test_the_weekly_report_survives_faults_and_restarts(report, hook, tmp_path):
    def look(now, measure=lambda week: {"2026-W47": report}[week]):
        delivery.Weekly(tmp_path, "md", "UTC", hook.url).catch_up(measure, now)

    def store_is_away(_week):
        raise StoreError("away")

    look(MONDAY - timedelta(days=3))
    look(MONDAY - timedelta(minutes=1))
    with pytest.raises(StoreError):
        look(MONDAY, store_is_away)
    look(MONDAY, lambda _week: replace(report, ended_at=MONDAY + timedelta(hours=2)))
    assert not list(tmp_path.glob("*.md"))
    healthy_at = (tmp_path / ".last-week").stat().st_mtime
    with pytest.raises(webhook.NotPostedError):
        look(MONDAY)
    assert (tmp_path / ".last-week").stat().st_mtime == pytest.approx(healthy_at, abs=1e-5, rel=0)
    hook.statuses = [504]
    with hook.opened():
        with pytest.raises(webhook.WebhookError, match="may have been posted"):
            look(MONDAY + timedelta(days=2))
        look(MONDAY + timedelta(days=3))
    assert len(hook.posts) == 1
    assert (tmp_path / "2026-W47.md").read_text() == api.render_report(report, "md")


def test_a_weekly_report_chooses_its_own_week(cli):  # noqa: F811
    assert "its own weeks" in cli("report", "--weekly", "reports", "--week", "2026-W47").refusal(2)
