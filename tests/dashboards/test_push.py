from copy import deepcopy

import pytest

from testbed.certificates import write_certificate
from testbed.processes import free_port
from tests.dashboards.grafana_stub import TOKEN, grafana_stub
from whypending.dashboards.documents import DATASOURCE_TYPE, UIDS, load_dashboards

PASSWORD = "made-up $password"


@pytest.fixture
def grafana():
    with grafana_stub() as stub:
        yield stub


@pytest.fixture
def push(cli, grafana, monkeypatch):
    monkeypatch.setenv("WHYPENDING_GRAFANA_URL", grafana.url)
    monkeypatch.setenv("WHYPENDING_GRAFANA_TOKEN", f"{TOKEN}\n")
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", PASSWORD)
    return lambda *arguments: cli("dashboards", "push", *arguments)


def test_a_push_sets_everything_up_and_a_second_changes_nothing(push, grafana, monkeypatch):
    done = push("--sql-address", "store:5432")
    assert (done.status, done.err) == (0, "")
    assert done.out.split() == [f"{grafana.url}/d/{uid}" for uid in UIDS]
    assert [len(kind) for kind in grafana.objects.values()] == [1, 1, 5, 5]
    source = grafana.objects["datasources"]["whypending"]
    assert (source["type"], source["url"], source["user"]) == (DATASOURCE_TYPE, "store:5432", "whypending")
    assert {editable for _, path, editable in grafana.writes if "alert-rules" in path} == {"true"}

    before = deepcopy(grafana.objects)
    monkeypatch.delenv("WHYPENDING_SQL_PASSWORD")
    assert push().status == 0
    assert (grafana.objects, grafana.passwords) == (before, {"whypending": PASSWORD})


def test_a_push_replaces_the_dashboards_of_an_earlier_release(push, grafana):
    earlier = {uid: {"uid": uid, "id": at, "version": 7, "panels": []} for at, uid in enumerate(UIDS)}
    grafana.objects["dashboards"] |= earlier
    assert push().status == 0
    assert list(grafana.objects["dashboards"].values()) == load_dashboards()


def test_a_push_keeps_what_people_chose_in_grafana_and_restores_the_rest(push, grafana):
    push()
    chosen = {"isPaused": True, "notification_settings": {"receiver": "pager"}}
    rule = grafana.objects["rules"]["whypending-cluster-silent"]
    rule |= {**chosen, "title": "Edited", "labels": {"rota": "gpu"}}
    grafana.objects["datasources"]["whypending"]["jsonData"]["sslmode"] = "verify-full"
    assert push().status == 0
    rule = grafana.objects["rules"]["whypending-cluster-silent"]
    assert chosen.items() <= rule.items()
    assert (rule["title"], rule["labels"]["rota"]) == ("A cluster has gone silent", "gpu")
    assert grafana.objects["datasources"]["whypending"]["jsonData"]["sslmode"] == "verify-full"


def test_an_existing_data_source_is_used_and_not_touched(push, grafana, monkeypatch):
    monkeypatch.delenv("WHYPENDING_SQL_PASSWORD")
    grafana.objects["datasources"]["private"] = {"uid": "private", "type": DATASOURCE_TYPE}
    assert push("--datasource", "private").status == 0
    assert not [path for _, path, _ in grafana.writes if "datasources" in path]
    opened_on = {
        each["templating"]["list"][0]["current"]["value"] for each in grafana.objects["dashboards"].values()
    }
    assert opened_on == {rule["data"][0]["datasourceUid"] for rule in grafana.objects["rules"].values()}
    assert opened_on == {"private"}


def test_alerts_can_be_left_out(push, grafana):
    assert push("--no-alerts").status == 0
    assert (len(grafana.objects["dashboards"]), grafana.objects["rules"]) == (5, {})


def test_grafana_under_a_sub_path_with_its_own_authority(push, tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path, "grafana")
    with grafana_stub("/tools/grafana", certificate) as grafana:
        assert "grafana.ca_file" in push("--grafana-url", grafana.url).refusal()
        monkeypatch.setenv("WHYPENDING_GRAFANA_CA_FILE", str(certificate[0]))
        assert push("--grafana-url", f" {grafana.url}/ ").status == 0
        assert len(grafana.objects["dashboards"]) == 5


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--grafana-token", "secret-but-wrong"], "WHYPENDING_GRAFANA_TOKEN"),
        (["--grafana-token", "secret\nin two lines"], "stray character"),
        (["--grafana-url", "127.0.0.1:{closed}"], "http(s)://HOST:PORT"),
        (["--grafana-url", "http://admin:secret@127.0.0.1:{closed}"], "with no user"),
        (["--grafana-url", "http://127.0.0.1:port"], "http(s)://HOST:PORT"),
        (["--grafana-url", "http://127.0.0.1:{closed}"], "Connection refused"),
        (["--grafana-url", "{url}/d/whypending-fleet"], "does not answer as Grafana does"),
        (["--datasource", "missing"], "no data source with the uid missing"),
        (["--datasource", "metrics"], "not of type PostgreSQL"),
        (["--datasource", "My source"], "not a data source's uid"),
        (["--sql-address", "postgresql://store"], "HOST:PORT"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(push, grafana, arguments, expected):
    grafana.objects["datasources"]["metrics"] = {"uid": "metrics", "type": "prometheus"}
    error = push(*(word.format(url=grafana.url, closed=free_port()) for word in arguments)).refusal()
    assert expected in error
    assert "secret" not in error
    assert grafana.writes == []


@pytest.mark.parametrize(
    "variable", ["WHYPENDING_GRAFANA_URL", "WHYPENDING_GRAFANA_TOKEN", "WHYPENDING_SQL_PASSWORD"]
)
def test_a_missing_setting_is_named(push, grafana, monkeypatch, variable):
    monkeypatch.delenv(variable)
    assert variable in push().refusal()
    assert grafana.writes == []


@pytest.mark.parametrize(
    ("route", "answer", "expected"),
    [
        ("GET /frontend/settings", (200, "<html>Sign in</html>"), "does not answer as Grafana does"),
        ("GET /frontend/settings", (502, "<html>\nBad gateway\n</html>"), "502"),
        ("POST /datasources", (403, {"message": "Permission denied"}), "Admin role"),
        ("POST /dashboards/db", (400, {"message": "Cannot save provisioned dashboard"}), "dashboards export"),
        ("POST /v1/provisioning/alert-rules", (500, {"message": "database\nis locked"}), "is locked"),
    ],
)
def test_a_refusal_is_explained_and_the_next_push_finishes(push, grafana, route, answer, expected):
    grafana.answers[route] = answer
    assert expected in push().refusal()
    grafana.answers.clear()
    assert push().status == 0
    assert [len(kind) for kind in grafana.objects.values()] == [1, 1, 5, 5]


@pytest.mark.parametrize(
    ("route", "status", "message"),
    [
        ("/datasources/uid/whypending", 403, "Cannot update read-only data source"),
        ("/v1/provisioning/alert-rules/whypending-cluster-silent", 409, "provenance '', needs 'file'"),
    ],
)
def test_what_files_have_provisioned_is_not_blamed_on_the_token(push, grafana, route, status, message):
    push()
    grafana.answers[f"PUT {route}"] = (status, {"message": message})
    error = push().refusal()
    assert "dashboards export" in error
    assert "Admin" not in error


def test_a_store_that_grafana_cannot_reach_is_a_warning(push, grafana):
    grafana.answers["GET /datasources/uid/whypending/health"] = (400, {"message": "connection refused"})
    done = push()
    assert done.status == 0
    assert "cannot query the store: connection refused" in done.err
