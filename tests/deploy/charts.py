"""Helm, kept away from the developer's own clusters and settings."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.servers.programs import require_program
from whypending import api

CHART = Path(__file__).parents[2] / "deploy" / "helm" / "whypending"
# As it was released. Never edit it.
FIRST_CHART = Path(__file__).with_name("whypending-1.0.0.tgz")
RELEASE = "whypending"
KAFKA = {"kafka": {"brokers": "kafka.example.com:9092"}}
SHARDED = {
    "mode": "analyzer",
    "shards": 2,
    "shardStores": "new",
    "settings": KAFKA | {"delta": {"url": "s3://bucket/whypending"}},
}
MONITORING = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
EVERY_VALUE = {
    "commonLabels": {"owner": "platform"},
    "commonAnnotations": {"example.com/ticket": "1"},
    "cluster": "prod",
    "image": {
        "repository": "example.com/whypending",
        "digest": "sha256:" + "0" * 64,
        "pullSecrets": ["pull"],
    },
    "rules": "[classes.cloud_stockout]\npatterns = [{ message = 'rack \\d+ is \"full\"' }]\n",
    "existingSecrets": {name: name.lower() for name in ("sql", "sqlTls", "kafkaTls", "webhook", "storage")},
    "caBundle": {"configMap": "authorities"},
    "proxy": {"url": "http://proxy.example.com:3128", "noProxy": [".svc"]},
    "serviceAccount": {"name": "reader", "annotations": {"example.com/role": "reader"}},
    "persistence": {"size": "1Gi", "storageClass": "fast"},
    "service": {
        "type": "LoadBalancer",
        "annotations": {"example.com/a": "b"},
        "labels": {"exposed": "yes"},
        "loadBalancerSourceRanges": ["192.0.2.0/24"],
        "loadBalancerClass": "example.com/internal",
        "externalTrafficPolicy": "Local",
    },
    "backup": {"enabled": True, "storageClass": "slow"},
    "networkPolicy": {
        "enabled": True,
        "sqlFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
        "metricsFrom": [MONITORING],
        "egress": [{"ports": [{"port": 443}]}],
    },
    "grafana": {"dashboards": {"enabled": True}, "datasource": {"enabled": True}},
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    ],
    "extraEnvFrom": [{"configMapRef": {"name": "more"}}],
    "report": {"existingClaim": "reports", "format": "html", "extraArgs": ["--team=ml"]},
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"pool": "system"},
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [{"key": "spot", "operator": "DoesNotExist"}]}]
            }
        }
    },
    "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
    "podAnnotations": {"prometheus.io/port": "9090"},
    "podLabels": {"team": "platform"},
    "extraEnv": [{"name": "AWS_DEFAULT_REGION", "value": "eu-west-1"}],
    "extraVolumes": [{"name": "extra", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
}


class HelmError(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull):
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [require_program("helm"), *map(str, arguments), *(() if values is None else ("--values", "-"))],
            input=json.dumps(values),
            # Go's garbage collector takes a fifth of so short a process's time.
            env={"HOME": home, "KUBECONFIG": str(kubeconfig), "GOGC": "400"},
            capture_output=True,
            text=True,
            timeout=120,
        )
    if done.returncode:
        raise HelmError(done.stderr)
    return done.stdout


def render(chart=CHART, **values):
    """The objects of a release in the namespace `ops`."""
    manifests = helm("template", RELEASE, chart, "--namespace", "ops", values=values)
    return list(filter(None, yaml.load_all(manifests, yaml.CSafeLoader)))


def every(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def only(objects, kind):
    (found,) = every(objects, kind).values()
    return found


def settings_of(objects, folder):
    for name, text in every(objects, "ConfigMap")[RELEASE]["data"].items():
        (folder / name).write_text(text)
    return api.load_settings(folder / "whypending.json")


def pod_template(workload):
    spec = workload["spec"]
    return (spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"]


def pod_spec(workload):
    return pod_template(workload)["spec"]
