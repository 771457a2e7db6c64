"""The Prometheus rules, as a plain file and as the chart renders them."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from testbed.programs import CACHE
from tests.deploy.charts import CHART, SHARDED, every, only, pod_template, render
from tests.servers.programs import require_program
from whypending.telemetry import metrics

RULES = yaml.safe_load((CHART / "files" / "prometheus-rules.yaml").read_text())["groups"][0]["rules"]
UNIT_TESTS = Path(__file__).with_name("prometheus-rules.test.yaml")
WATCHED = {"podMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}}


def promtool(*arguments):
    unpacked = CACHE / "promtool" / "promtool"
    program = unpacked if unpacked.exists() else require_program("promtool")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def rules_of(objects):
    return {rule["alert"]: rule for rule in only(objects, "PrometheusRule")["spec"]["groups"][0]["rules"]}


@pytest.mark.servers
def test_the_rules_pass_their_unit_tests():
    assert set(re.findall(r"Whypending\w+", UNIT_TESTS.read_text())) == {rule["alert"] for rule in RULES}
    promtool("test", "rules", UNIT_TESTS)


def test_every_metric_in_the_rules_exists():
    source = Path(metrics.__file__).read_text()
    made = re.findall(r'\b_(gauges?|counter)\(\s*"(\w+)"', source)
    known = {f"whypending_{name}{'_total' * (kind == 'counter')}" for kind, name in made}
    named = {name for rule in RULES for name in re.findall(r"whypending_\w+", rule["expr"])}
    assert len(named) > 10
    assert named - known == set()


@pytest.mark.servers
def test_the_charts_rules_select_what_its_monitor_scrapes_and_miss_one_shard(tmp_path):
    objects = render(**SHARDED, **WATCHED, backup={"enabled": True, "everyHours": 168})
    monitor, rules = only(objects, "PodMonitor")["spec"], rules_of(objects)
    (endpoint,) = monitor["podMetricsEndpoints"]
    (job,) = (step["replacement"] for step in endpoint["relabelings"] if step["targetLabel"] == "job")
    for pod in map(pod_template, every(objects, "Deployment").values()):
        labels = pod["metadata"]["labels"]
        assert monitor["selector"]["matchLabels"].items() <= labels.items()
        assert all(each["key"] in labels for each in monitor["selector"]["matchExpressions"])
        assert endpoint["port"] in [port["name"] for port in pod["spec"]["containers"][0]["ports"]]
    assert list(rules) == [rule["alert"] for rule in RULES]
    for rule in rules.values():
        selectors = re.findall(r"\b(?:up|process_\w+|whypending_\w+)(\{[^,}]*)?", rule["expr"])
        assert set(selectors) == {f'{{job="{job}"'}
    assert "> 170 * 3600" in rules["WhypendingBackupIsOld"]["expr"]

    lives = {"fleet": "1x20", "one": "1x20", "two": "1x10 stale"}
    firing = 'count by (alertname, release) (ALERTS{alertstate="firing"})'
    missing = {"labels": '{alertname="WhypendingProcessIsMissing", release="whypending"}', "value": 1}
    case = {
        "interval": "1m",
        "input_series": [
            {"series": f'whypending_healthy{{job="{job}", instance="{name}"}}', "values": values}
            for name, values in lives.items()
        ],
        "promql_expr_test": [
            {"expr": firing, "eval_time": "10m", "exp_samples": []},
            {"expr": firing, "eval_time": "20m", "exp_samples": [missing]},
        ],
    }
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(only(objects, "PrometheusRule")["spec"]))
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yaml")


@pytest.mark.servers
def test_alerts_can_be_left_out_labelled_and_pointed_at_another_scrape():
    options = {"selector": 'app="waits"', "disabled": ["WhypendingIsDown"], "alertLabels": {"team": "ml"}}
    rules = rules_of(render(prometheusRule={"enabled": True} | options))
    assert {rule["alert"] for rule in RULES} - set(rules) == {"WhypendingIsDown", "WhypendingBackupIsOld"}
    assert all('{app="waits"' in rule["expr"] and rule["labels"]["team"] == "ml" for rule in rules.values())
