import json
from pathlib import Path

import yaml

from whypending.dashboards.documents import UIDS


def read(path):
    return yaml.safe_load(Path(path).read_text())


def test_the_files_refer_to_each_other_and_hold_no_password(cli, monkeypatch):
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", "made-up-password")
    monkeypatch.setenv("WHYPENDING_SQL_LISTEN", "0.0.0.0:5433")
    monkeypatch.setenv("WHYPENDING_GRAFANA_SILENT_SECONDS", "11m")
    done = cli("dashboards", "export", "my grafana")
    assert done.status == 0
    assert not any("made-up" in Path(file).read_text() for file in done.out.splitlines())

    [provider] = read("my grafana/dashboards/whypending.yaml")["providers"]
    found = [json.loads(file.read_text()) for file in Path(provider["options"]["path"]).iterdir()]
    assert {dashboard["uid"] for dashboard in found} == set(UIDS)
    [source] = read("my grafana/datasources/whypending.yaml")["datasources"]
    assert (source["url"], source["secureJsonData"]) == (
        "127.0.0.1:5433",
        {"password": "$WHYPENDING_SQL_PASSWORD"},
    )
    [group] = read("my grafana/alerting/whypending.yaml")["groups"]
    assert group["folder"] == provider["folder"]
    assert [rule["data"][0]["datasourceUid"] for rule in group["rules"]] == [source["uid"]] * 5
    assert "silent_seconds > 660" in group["rules"][-1]["data"][0]["model"]["rawSql"]


def test_a_second_export_leaves_other_files_alone_and_drops_unwanted_alerts(cli):
    cli("dashboards", "export")
    theirs = Path("out/grafana/alerting/theirs.yaml")
    theirs.write_text("apiVersion: 1")
    assert cli("dashboards", "export", "--no-alerts").status == 0
    assert list(theirs.parent.iterdir()) == [theirs]


def test_no_data_source_is_written_if_one_is_reused(cli):
    cli("dashboards", "export", ".", "--datasource", "private")
    assert not Path("datasources").exists()
    assert read("alerting/whypending.yaml")["groups"][0]["rules"][0]["data"][0]["datasourceUid"] == "private"


def test_a_file_in_the_way_is_an_error(cli):
    Path("taken").touch()
    assert "Cannot write to taken" in cli("dashboards", "export", "taken").refusal()
