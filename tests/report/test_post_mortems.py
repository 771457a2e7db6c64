"""A post-mortem's counts are SQL's, and its timeline has the changes and the gaps."""

import json
from datetime import timedelta

import pytest

from tests.check.support import fleet
from tests.cli.conftest import cli, imported_store, store  # noqa: F401
from tests.engine.stores import loaded
from tests.engine.timelines import minute
from tests.fleets import DEMO_END, demo_store  # noqa: F401
from tests.status.support import TAINTED, WATCHED, wait
from whypending import api
from whypending.report import build_post_mortem, render
from whypending.sql.client import reader_on

KEPT_OFF = "0/4 nodes are available: 1 node(s) had untolerated taint {repair: true}."


def night(*, is_mended=True):
    """A taint from minute 9 until a gap from 30 to 40 keeps two teams' pods, of four GPUs each, waiting."""
    line = fleet(watched=True)
    tainted = line.change(line.a1, 9, taints=TAINTED, managers="taints=<b>ann</b>")
    pods = [
        wait(line, f"job-{team}", at, "a100", gpus=4, verdict=KEPT_OFF, namespace=team)[0]
        for team, at in (("llm", 10), ("cv", 25))
    ]
    line.until(30, kinds=WATCHED)
    if is_mended:
        line.change(tainted, 40, taints=line.a1.taints)
    for pod in pods:
        line.bind(pod, line.a1, 40) if is_mended else line.change(pod, 40, deleted=True)
    reader = reader_on(loaded(line.until(60, since=40, kinds=WATCHED).records).connection)
    [(incident,)] = reader.query("SELECT incident_id FROM incidents").rows
    return build_post_mortem(reader, api.Settings(), incident=incident)


def test_a_worked_night():
    found = night()
    assert (found.pods, found.gpu_hours_waiting) == (2, 3.0)
    assert [(it.team, it.pods, it.gpu_hours_waiting) for it in found.teams] == [
        ("llm", 1, 2.0),
        ("cv", 1, 1.0),
    ]
    assert [(it.at, it.until, it.sort) for it in found.timeline] == [
        (minute(9), None, "change"),
        (minute(10), None, "began"),
        (minute(30), minute(40), "change"),
        (minute(30), minute(40), "ended"),
        (minute(30), minute(40), "gap"),
    ]
    assert found.gpu_hours_unusable == pytest.approx(8 * 4 * 5 / 60), "four samples before the gap"
    assert json.loads(render(found, "json"))["incidents"][0]["pods_placed"] == 2
    for form in ("md", "html"):
        page = render(found, form)
        assert "A suspected change came 1m before: node a1: taint repair=true:NoSchedule added" in page
        assert "For 10 min nothing was recorded" in page
        assert "<b>ann" not in page


def test_pods_that_gave_up_are_no_recovery():
    assert "only because its pods were withdrawn" in render(night(is_mended=False), "md")


def test_the_counts_equal_sql_on_the_simulated_fleet(demo_store):  # noqa: F811
    settings, since = api.Settings(db=str(demo_store)), DEMO_END - timedelta(days=6)
    found = api.post_mortem(since=since, settings=settings)
    counts = (
        "SELECT incident_id, pods, teams, gpu_hours_waiting FROM incidents WHERE last_seen >= $1::TIMESTAMPTZ"
    )
    rows = api.sql(f"{counts} ORDER BY pods DESC, incident_id", [since.isoformat()], settings=settings).rows
    assert len(found.incidents) == len(rows) > 10
    assert sum(each.gpu_hours_waiting for each in found.teams) == pytest.approx(sum(row[3] for row in rows))
    for incident, pods, teams, gpu_hours in rows[:4]:
        one = api.post_mortem(incident, settings=settings)
        assert (one.pods, len(one.teams), one.gpu_hours_waiting) == (
            pods,
            teams,
            pytest.approx(gpu_hours, abs=1e-5),
        )


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (("--incident", "none"), 1, "No incident has the id"),
        (("--incident", "x", "--week", "2026-W47"), 2, "It has no --week"),
        (("--until", "2026-11-17"), 2, "--until needs --since"),
        (("--since", "2026-11-17", "--until", "2026-11-16"), 1, "ends before it begins"),
        (("--since", "2026-12-17"), 1, "The record ends at 2026-11-17"),
        (("--since", "lunch"), 2, "or as a length such as 2h"),
    ],
)
def test_a_wrong_question_is_refused(cli, store, arguments, status, said):  # noqa: F811
    assert said in cli("report", *arguments).refusal(status)


def test_the_command_writes_the_form_of_its_file(cli, store, tmp_path):  # noqa: F811
    assert cli("report", "--since", "2h", "-o", "night.html").status == 0
    assert "Node never joined in prod" in (tmp_path / "night.html").read_text()
