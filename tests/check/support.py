"""Manifests, and a small cluster written by hand to check them against."""

import json

from tests.engine.timelines import Timeline
from whypending.admin.previewing import analyze_for_findings
from whypending.answering import Source
from whypending.check import documents, manifests
from whypending.model.settings import Settings
from whypending.sql.client import reader_on

GPU, POOL = "nvidia.com/gpu", "cloud.google.com/gke-nodepool"
MODEL = "cloud.google.com/gke-accelerator"
TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
LISTED = ("Pod", "Node", "ResourceQuota", "PersistentVolumeClaim", "StorageClass", "AutoscalerStatus")


def template(gpus=1, pool="t4", *, requests=None, labels=None, **spec):
    resources = {"limits": {GPU: gpus} if gpus else {}, "requests": requests or {}}
    usual = {"tolerations": [TOLERATION] * bool(gpus), "nodeSelector": {POOL: pool} if pool else {}}
    container = {"name": "main", "image": "example.com/train:1", "resources": resources}
    return {"metadata": {"labels": labels or {}}, "spec": {"containers": [container], **usual, **spec}}


def workload(kind, spec, *, name="train", labels=None):
    return {"kind": kind, "metadata": {"name": name, "namespace": "ml", "labels": labels or {}}, "spec": spec}


def pod(*arguments, **options):
    made = template(*arguments, **options)
    return workload("Pod", made["spec"], labels=made["metadata"]["labels"])


def deployment(replicas, *arguments, **options):
    return workload("Deployment", {"replicas": replicas, "template": template(*arguments, **options)})


def gpu_node(line, name, pool, gpus, memory=110, model=None, **fields):
    labels = f"{MODEL}={model or f'nvidia-tesla-{pool}'},{POOL}={pool},kubernetes.io/hostname={name}"
    sizes = {"cpu": 32, "memory": memory * 2**30, "taints": f"{GPU}=present:NoSchedule"}
    return line.node(name, labels=labels, gpus=gpus, **(sizes | fields))


def fleet(name="prod", watched=False):
    """Two T4 nodes of four GPUs, of which `busy` holds six, and an empty A100 node of eight."""
    line = Timeline(name, watched)
    line.node("system", labels=f"{POOL}=system,kubernetes.io/hostname=system", cpu=8, memory=32 * 2**30)
    line.t1, line.t2 = (gpu_node(line, each, "t4", 4) for each in ("t1", "t2"))
    line.a1 = gpu_node(line, "a1", "a100", 8, 600)
    for number, (node, gpus) in enumerate(((line.t1, 3), (line.t2, 3))):
        line.bind(
            line.pod(f"busy-{number}", 0, None, gpus, owner_kind="StatefulSet", owner_name="busy"), node, 0
        )
    return line


def source_of(*lines, kinds=LISTED, at=10, **options):
    records = [record for line in lines for record in line.until(at, kinds=kinds).records]
    return Source(reader_on(analyze_for_findings(records, Settings())), Settings(), **options)


def read(*objects, namespace=None):
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in objects)
    return manifests.read(documents.of_text(text, "job.yaml"), namespace)


def checked(source, *objects, cluster=None):
    return source.check(read(*objects), cluster)[0]


def answer(source, *objects, cluster=None):
    forecast = checked(source, *objects, cluster=cluster)
    return forecast.verdict, forecast.root_cause
