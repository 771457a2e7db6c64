"""What the chart renders."""

import re
from importlib.metadata import version
from itertools import product

import pytest
import yaml

from tests.deploy.charts import (
    CHART,
    EVERY_VALUE,
    KAFKA,
    RELEASE,
    SHARDED,
    HelmError,
    every,
    helm,
    only,
    pod_spec,
    pod_template,
    render,
    settings_of,
)
from whypending import api
from whypending.ingest.watching.resources import wanted_kinds
from whypending.model.catalogue import load_catalogue
from whypending.model.kinds import KINDS
from whypending.model.settings import keys
from whypending.model.settings.loading import variable_name

pytestmark = pytest.mark.servers

EVERYWHERE = "*"
DOCS = [CHART.parents[2] / "docs" / page for page in ("deploying.md", "scaling.md")]


def granted(objects):
    return {
        (role["metadata"].get("namespace", EVERYWHERE), *permission)
        for role in objects
        if role["kind"] in ("Role", "ClusterRole")
        for rule in role["rules"]
        for permission in product(
            rule["apiGroups"], rule["resources"], rule["verbs"], rule.get("resourceNames", [None])
        )
    }


def test_each_kind_is_listed_once():
    listed = [
        (kind["group"], kind["resource"]) for kind in yaml.safe_load((CHART / "kinds.yaml").read_text())
    ]
    assert sorted(listed) == sorted((kind.group, kind.plural) for kind in KINDS)


def needed(watch, namespace_only):
    """What a watcher with these settings asks for, by the product's own list of kinds."""
    namespaces = watch.namespaces or [EVERYWHERE]
    permissions = {(where, "", "pods/log", "get", None) for where in namespaces if watch.log_tails}
    for kind in wanted_kinds(watch):
        scopes = namespaces if kind.namespaced else [EVERYWHERE]
        if kind.object_name:
            scopes = [watch.autoscaler_namespace if namespace_only else EVERYWHERE]
        for where, verb in product(scopes, ("list", "watch")):
            permissions.add((where, kind.group, kind.plural, verb, kind.object_name))
    return permissions


@pytest.mark.parametrize("namespace_only", [False, True])
@pytest.mark.parametrize(
    "watch",
    [
        {},
        {"services": True, "log_tails": True},
        {"namespaces": "ml, speech", "services": "no", "log_tails": "false"},
        {"namespaces": ["ml", "123"], "services": True, "log_tails": True, "autoscaler_namespace": "ml"},
    ],
)
def test_the_roles_grant_exactly_what_the_watcher_reads(tmp_path, watch, namespace_only):
    objects = render(settings={"watch": watch}, rbac={"namespaceOnly": namespace_only})
    settings = settings_of(objects, tmp_path).watch
    expected = needed(settings, namespace_only)
    if namespace_only:
        assert (settings.namespaces == ("ops",)) == ("namespaces" not in watch)
        expected = {permission for permission in expected if permission[0] in settings.namespaces}
    assert granted(objects) == expected
    assert "secrets" not in {permission[2] for permission in expected}


def test_nothing_is_written_outside_the_releases_namespace():
    objects = render(**EVERY_VALUE, podMonitor={"enabled": True}, prometheusRule={"enabled": True})
    assert {each["metadata"].get("namespace") for each in objects} == {"ops", None}


def test_skipped_groups_are_not_granted():
    left_out = granted(render()) - granted(render(rbac={"skipGroups": ["kueue.x-k8s.io"]}))
    assert {permission[1] for permission in left_out} == {"kueue.x-k8s.io"}


@pytest.mark.parametrize(
    "values", [{"mode": "analyzer", "settings": KAFKA}, {"existingSecrets": {"kubeconfig": "fleet"}}]
)
def test_a_pod_that_does_not_read_its_cluster_has_no_role_and_no_token(values, tmp_path):
    objects = render(**values)
    assert granted(objects) == set()
    assert pod_spec(only(objects, "Deployment"))["automountServiceAccountToken"] is False
    assert settings_of(objects, tmp_path).watch.cluster is None


def test_settings_and_rules_reach_the_product_unchanged(tmp_path):
    given = {
        "kafka": {"buffer_bytes": 2**26, "timeout_seconds": 2.5, "client": {"client_id": 'a "b" <c> \\ é'}},
        "clusters": {"prod.eu": {"join_deadline_seconds": "45m"}},
        "retention": {"history_days": 800},
    }
    settings = settings_of(render(settings=given, rules=EVERY_VALUE["rules"], cluster="prod.eu"), tmp_path)
    assert {key: getattr(settings.kafka, key) for key in given["kafka"]} == given["kafka"]
    assert settings.clusters[settings.watch.cluster].join_deadline_seconds == 2700
    assert settings.retention.history_days == 800
    assert (tmp_path / "rules.toml").read_text() == EVERY_VALUE["rules"]
    assert load_catalogue(settings.analysis.rules) != load_catalogue(None)


def test_a_change_of_settings_restarts_the_pod():
    one, other = (only(render(cluster=name), "Deployment")["spec"]["template"] for name in ("a", "b"))
    assert one != other


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
def test_each_pod_is_confined_and_takes_the_values(kind):
    objects = render(**EVERY_VALUE)
    spec = pod_spec(only(objects, kind))
    container = spec["containers"][0]
    assert spec["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
    assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    for key in ("priorityClassName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"):
        assert spec[key] == EVERY_VALUE[key]
    assert container["image"] == f"example.com/whypending@{EVERY_VALUE['image']['digest']}"
    assert only(objects, "ServiceAccount")["metadata"]["annotations"]["example.com/role"] == "reader"
    assert f"{RELEASE}-sql" not in every(objects, "Secret")
    assert ({"secretRef": {"name": "storage"}} in container["envFrom"]) == (kind == "Deployment")

    variables = {entry["name"]: entry.get("value", "from a Secret") for entry in container["env"]}
    assert variables["HTTPS_PROXY"] == EVERY_VALUE["proxy"]["url"]
    assert variables["NO_PROXY"] == ".svc,$(KUBERNETES_SERVICE_HOST)"
    known = {variable_name(key) for key, _ in keys.leaves(api.Settings)} | {"WHYPENDING_CONFIG"}
    assert {name for name in variables if name.startswith("WHYPENDING_")} <= known


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        ({"mode": "watcher", "settings": KAFKA}, "Set cluster=NAME"),
        ({"mode": "analyzer"}, "Set settings.kafka.brokers"),
        ({"replicas": 2}, "A store has one writer"),
        ({"mode": "analyzer", "settings": KAFKA, "existingSecrets": {"kafka": "a"}}, "sasl_mechanism"),
        ({"mode": "analyzer", "settings": {"kafka": {"brokers": "a", "sasl_mechanism": "plain"}}}, "a login"),
        ({"backup": {"enabled": True, "existingClaim": RELEASE}}, "the store's own"),
        ({"mode": "fleet"}, "Set settings.delta.url"),
        (SHARDED | {"settings": KAFKA | {"delta": {"url": "/data/delta"}}}, "no shared volume"),
        (SHARDED | {"shardStores": ""}, "shardStores=split"),
        (SHARDED | {"mode": "all-in-one"}, "is for mode=analyzer"),
        ({"service": {"type": "LoadBalancer"}}, "Set existingSecrets.sqlTls"),
        ({"service": {"type": "NodePort"}}, "Set existingSecrets.sqlTls"),
        ({"service": {"loadBalancerSourceRanges": ["192.0.2.0/24"]}}, "keep nobody out"),
        ({"networkPolicy": {"enabled": True}, "podMonitor": {"enabled": True}}, "metricsFrom"),
        ({"networkPolicy": {"enabled": True}, "grafana": {"datasource": {"enabled": True}}}, "sqlFrom"),
        ({"networkPolicy": {"sqlFrom": [{"namespacesSelector": {}}]}}, "namespacesSelector"),
        ({"prometheusRule": {"enabled": True}}, "podMonitor.enabled"),
        ({"prometheusRule": {"enabled": True, "selector": "a='b'", "disabled": ["Down"]}}, "no alert: Down"),
        ({"resources": {"writer": {"limit": {"memory": "8Gi"}}}}, r"\blimit\b"),
        ({"resources": {"writer": {"limits": {"memory": "8GB"}}}}, "limits.memory"),
        ({"resources": {"writer": {"limits": {"mem": "8Gi"}}}}, r"\bmem\b"),
        ({"securityContext": {"readOnlyRootFileSystem": False}}, "readOnlyRootFileSystem"),
        ({"report": {"schedule": "weekly"}}, "report.schedule"),
        ({"report": {"schedule": "0 24 * * 1"}}, "report.schedule"),
        ({"report": {"timeZone": "europe/berlin"}}, "report.timeZone"),
        ({"mode": "both"}, "all-in-one"),
        ({"rbac": {"namespacesOnly": True}}, "namespacesOnly"),
    ],
)
def test_values_that_cannot_work_are_refused(values, remedy):
    with pytest.raises(HelmError, match=remedy):
        render(**values)


@pytest.mark.parametrize("schedule", ["@weekly", "*/15 0-6,22 1 JAN-jun mon"])
def test_a_schedule_may_take_any_form_that_kubernetes_takes(schedule):
    assert only(render(report={"schedule": schedule}), "CronJob")["spec"]["schedule"] == schedule


def test_a_default_can_be_removed_or_set_to_nothing():
    removed = {"podSecurityContext": {"runAsUser": None}, "resources": {"writer": {"limits": None}}}
    objects = render(replicas=0, report={"enabled": False}, **removed)
    deployment = only(objects, "Deployment")
    assert deployment["spec"]["replicas"] == 0
    assert "runAsUser" not in pod_spec(deployment)["securityContext"]
    assert pod_spec(deployment)["containers"][0]["resources"].keys() == {"requests"}
    assert not every(objects, "CronJob")


def test_common_names_labels_and_annotations_reach_everything_and_no_selector():
    clash = {"podLabels": {"app.kubernetes.io/component": "mine"}, "podMonitor": {"enabled": True}}
    objects = render(**EVERY_VALUE | SHARDED | clash | {"shardStores": "split", "fullnameOverride": "gpus"})
    workloads = [each for each in objects if each["kind"] in ("Deployment", "CronJob", "Job")]
    assert len(workloads) == 5
    for metadata in (each["metadata"] for each in objects + list(map(pod_template, workloads))):
        assert metadata["labels"]["owner"] == "platform"
        assert metadata["annotations"]["example.com/ticket"] == "1"
    assert {each["metadata"]["name"].split("-")[0] for each in objects} == {"gpus", "reader"}
    for deployment in every(objects, "Deployment").values():
        selector = deployment["spec"]["selector"]["matchLabels"]
        assert "owner" not in selector
        assert selector.items() <= pod_template(deployment)["metadata"]["labels"].items()
    service = only(render(nameOverride="waits"), "Service")
    assert service["metadata"]["name"] == f"{RELEASE}-waits"
    assert service["spec"]["selector"]["app.kubernetes.io/name"] == "waits"


def test_each_shard_has_its_own_volumes_and_the_fleet_one_report():
    objects = render(**SHARDED | {"shards": 3, "backup": {"enabled": True}})
    pods = [pod_spec(each) for each in every(objects, "Deployment").values()]
    claims = [
        it["persistentVolumeClaim"]["claimName"]
        for pod in pods
        for it in pod["volumes"]
        if "persistentVolumeClaim" in it
    ]
    assert sorted(claims) == sorted(every(objects, "PersistentVolumeClaim"))
    assert [[each["name"] for each in pod["containers"]] for pod in pods] == [
        ["whypending"],
        *[["whypending", "backup"]] * 3,
    ]
    variables = [{it["name"]: it.get("value") for it in pod["containers"][0]["env"]} for pod in pods]
    assert [each.get("WHYPENDING_KAFKA_SHARD") for each in variables] == [None, "1/3", "2/3", "3/3"]
    assert len(every(objects, "CronJob")) == 1


def test_the_split_mounts_every_claim_while_no_writer_runs():
    objects = render(**SHARDED | {"shardStores": "split", "backup": {"enabled": True}})
    assert [each["spec"]["replicas"] for each in every(objects, "Deployment").values()] == [0, 0, 0]
    claims = [volume.get("persistentVolumeClaim") for volume in pod_spec(only(objects, "Job"))["volumes"]]
    assert {claim["claimName"] for claim in claims if claim} == set(every(objects, "PersistentVolumeClaim"))


def test_shards_in_releases_of_their_own_leave_the_report_to_the_fleet(tmp_path):
    delta = {"delta": SHARDED["settings"]["delta"]}
    shard = {"kafka": KAFKA["kafka"] | {"shard": "2/3"}}
    alone = render(mode="analyzer", settings=shard)
    assert settings_of(alone, tmp_path).kafka.shard == "2/3"
    assert every(alone, "CronJob")
    assert not every(render(mode="analyzer", settings=shard | delta), "CronJob")
    fleet = render(mode="fleet", settings=delta)
    assert every(fleet, "CronJob") and not granted(fleet)
    assert pod_spec(only(fleet, "Deployment"))["containers"][0]["args"][0] == "serve"


def test_the_chart_lints_and_has_the_products_version():
    helm("lint", "--strict", CHART)
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("whypending")


def test_the_documented_values_render_to_valid_settings(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", "".join(page.read_text() for page in DOCS), re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        values = {"mode": "analyzer"} | yaml.safe_load(example)
        values["settings"] = KAFKA | values.get("settings", {})
        assert settings_of(render(**values), tmp_path).kafka.brokers == values["settings"]["kafka"]["brokers"]


@pytest.mark.parametrize(
    ("cloud", "identity", "annotation"),
    [
        ("aws", "arn:aws:iam::111122223333:role/whypending", "eks.amazonaws.com/role-arn"),
        ("aws", "", None),
        ("gcp", "whypending@acme.iam.gserviceaccount.com", "iam.gke.io/gcp-service-account"),
        ("azure", "00000000-0000-0000-0000-000000000001", "azure.workload.identity/client-id"),
    ],
)
def test_a_cloud_gets_its_setting_and_its_workload_identity(cloud, identity, annotation, tmp_path):
    objects = render(cloud={"name": cloud, "identity": identity}, serviceAccount={"annotations": {"a": "b"}})
    assert settings_of(objects, tmp_path).watch.cloud == cloud
    annotations = only(objects, "ServiceAccount")["metadata"]["annotations"]
    assert annotations == {"a": "b"} | ({annotation: identity} if annotation else {})
    labels = only(objects, "Deployment")["spec"]["template"]["metadata"]["labels"]
    assert labels.get("azure.workload.identity/use") == ("true" if cloud == "azure" else None)


def test_an_analyzer_gets_a_cloud_identity_only_for_its_storage(tmp_path):
    cloud = {"name": "azure", "identity": "0000"}
    assert "azure" not in str(render(mode="analyzer", settings=KAFKA, cloud=cloud))
    objects = render(**SHARDED, cloud=cloud)
    assert list(only(objects, "ServiceAccount")["metadata"]["annotations"].values()) == ["0000"]
    for deployment in every(objects, "Deployment").values():
        assert pod_template(deployment)["metadata"]["labels"]["azure.workload.identity/use"] == "true"
    assert settings_of(objects, tmp_path).watch.cloud is None


def test_an_identity_that_could_not_take_effect_is_refused():
    with pytest.raises(HelmError, match=r"needs cloud\.name"):
        render(cloud={"identity": "0000"})
    with pytest.raises(HelmError, match="Annotate yours"):
        render(cloud={"name": "azure", "identity": "0000"}, serviceAccount={"create": False})
