"""What the chart makes for Grafana and for the network."""

import base64
import json
import shutil

import pytest
import yaml

from tests.deploy.charts import (
    CHART,
    MONITORING,
    RELEASE,
    SHARDED,
    HelmError,
    every,
    helm,
    only,
    pod_template,
    render,
    settings_of,
)
from whypending import api
from whypending.dashboards.documents import load_dashboards

pytestmark = pytest.mark.servers

GRAFANA = {"namespace": "monitoring", "dashboards": {"enabled": True}, "datasource": {"enabled": True}}


def labelled(objects, label):
    return [each for each in objects if each["metadata"]["labels"].get(label) == "1"]


def datasource_of(objects):
    (secret,) = labelled(objects, "grafana_datasource")
    assert (secret["kind"], secret["metadata"]["namespace"]) == ("Secret", "monitoring")
    return yaml.safe_load(base64.b64decode(secret["data"]["whypending.yaml"]))


def test_a_packaged_chart_holds_every_dashboard(tmp_path):
    helm("package", CHART, "--destination", tmp_path)
    (package,) = tmp_path.glob("*.tgz")
    maps = labelled(render(package, grafana=GRAFANA), "grafana_dashboard")
    files = {name: json.loads(text) for each in maps for name, text in each["data"].items()}
    assert files == {f"{each['uid']}.json": each for each in load_dashboards()}
    # `kubectl apply` keeps a copy of each in an annotation.
    assert max(len(json.dumps(each)) for each in maps) < 256 * 1024


def test_a_copy_without_the_link_works_and_says_what_the_dashboards_need(tmp_path):
    copy = shutil.copytree(CHART, tmp_path / "chart", ignore=shutil.ignore_patterns("dashboards"))
    # What git leaves where it cannot make links.
    (copy / "dashboards").write_text(str((CHART / "dashboards").readlink()))
    assert every(render(copy), "Deployment")
    with pytest.raises(HelmError, match="dashboards/generated"):
        render(copy, grafana=GRAFANA)


def test_the_data_source_is_the_one_that_the_program_exports(tmp_path):
    tls = {"sql": {"cert_file": "/tls/tls.crt", "key_file": "/tls/tls.key"}}
    objects = render(grafana=GRAFANA, existingSecrets={"sql": "mine"}, settings=tls)
    api.export_dashboards(tmp_path, settings=settings_of(objects, tmp_path))
    exported = yaml.safe_load((tmp_path / "datasources" / "whypending.yaml").read_text())
    assert datasource_of(objects) == exported
    assert exported["datasources"][0]["url"] == f"{RELEASE}.ops.svc:25432"


def test_a_generated_password_reaches_grafana_and_no_config_map():
    objects = render(grafana=GRAFANA)
    password = base64.b64decode(every(objects, "Secret")[f"{RELEASE}-sql"]["data"]["password"]).decode()
    (source,) = datasource_of(objects)["datasources"]
    assert (source["secureJsonData"]["password"], source["jsonData"]["sslmode"]) == (password, "disable")
    assert password not in str(every(objects, "ConfigMap"))


def test_the_network_policy_lets_in_only_the_report_and_those_named():
    def allowed(objects):
        spec = only(objects, "NetworkPolicy")["spec"]
        assert spec["policyTypes"] == ["Ingress"]
        for deployment in every(objects, "Deployment").values():
            assert (
                spec["podSelector"]["matchLabels"].items()
                <= pod_template(deployment)["metadata"]["labels"].items()
            )
        return {port["port"]: rule["from"] for rule in spec.get("ingress", []) for port in rule["ports"]}

    objects = render(**SHARDED, networkPolicy={"enabled": True})
    report = {"podSelector": {"matchLabels": pod_template(only(objects, "CronJob"))["metadata"]["labels"]}}
    assert allowed(objects) == {25432: [report]}
    office = {"ipBlock": {"cidr": "192.0.2.0/24"}}
    named = {"enabled": True, "sqlFrom": [office], "metricsFrom": [MONITORING]}
    assert allowed(render(networkPolicy=named)) == {25432: [report, office], 9090: [MONITORING]}
