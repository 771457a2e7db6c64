"""One state of a real control plane, printed by the real kubectl in each of its forms."""

import json

import pytest

from tests.decoding.objects import fields
from tests.readers.helpers import read
from tests.servers.processes import wait_until
from whypending.api import explain_text
from whypending.model.records import EventRecord, NodeRecord, ObjectRecord, PodRecord

pytestmark = pytest.mark.servers

KINDS = "pods,nodes,jobs,persistentvolumeclaims,services"
# What `describe` prints too.
SHARED = {
    PodRecord: "name labels selector tolerations cpu gpus priority volume_claims gates "
    "topology_rules phase scheduled node",
    NodeRecord: "name labels taints cpu memory gpus gpu_capacity resources ready created_at provider_id",
    ObjectRecord: "kind name suspended pods gpus selector queue phase storage_class",
}


def manifests():
    container = {"name": "main", "image": "a:1", "resources": {"limits": {"nvidia.com/gpu": "2"}}}
    template = {
        "spec": {"restartPolicy": "Never", "nodeSelector": {"pool": "gpu"}, "containers": [container]}
    }
    claim = {
        "storageClassName": "none",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1"}},
    }
    items = [
        ("batch/v1", "Job", {"suspend": True, "parallelism": 3, "template": template}),
        ("v1", "PersistentVolumeClaim", claim),
        ("v1", "Service", {"selector": {"app": "none"}, "ports": [{"port": 80}]}),
    ]
    objects = [
        {"apiVersion": api, "kind": kind, "metadata": {"name": "a"}, "spec": spec}
        for api, kind, spec in items
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def gist(result):
    facts = [
        fact for fact in result.facts if type(fact) in SHARED and getattr(fact, "kind", "") != "EndpointSlice"
    ]
    return {fields(fact, SHARED[type(fact)]) for fact in facts}


def verdicts(result):
    events = result.of(EventRecord)
    return {(each.name, each.message) for each in events if each.reason == "FailedScheduling"}


def test_json_yaml_and_describe_give_the_same_records(control_plane):
    namespace = control_plane.create_namespace()
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    control_plane.create_node(
        "gpu-1", gpus=8, labels={"pool": "gpu"}, taints=[taint], provider_id="gce://p/z/gpu-1"
    )
    control_plane.kubectl("-n", namespace, "create", "-f", "-", stdin=manifests())
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    control_plane.create_pod(
        namespace,
        "stuck",
        gpus=1,
        labels={"app": "a"},
        nodeSelector={"pool": "gpu"},
        tolerations=[
            {"key": "a", "value": "b"},
            {"key": "c", "effect": "NoSchedule"},
            {"key": "d", "operator": "Exists"},
        ],
        topologySpreadConstraints=[spread | {"labelSelector": {"matchLabels": {"app": "a"}}}],
    )

    def printed(*arguments):
        return read(control_plane.kubectl("-n", namespace, *arguments))

    before = wait_until(lambda: verdicts(printed("get", "events", "-o", "json")), 30, what="a verdict")
    as_json, described = printed("get", KINDS, "-o", "json"), printed("describe", KINDS)
    assert len(gist(as_json)) == 5
    assert gist(as_json) == gist(printed("get", KINDS, "-o", "yaml")) == gist(described)
    assert not described.tally.skipped
    for result in (described, printed("events"), printed("get", "events", "-o", "wide")):
        assert before <= verdicts(result)
    assert gist(as_json) >= gist(printed("cluster-info", "dump", "--namespaces", namespace)) != set()


def test_json_yaml_and_describe_give_the_same_root_causes(control_plane):
    namespace = control_plane.create_namespace()
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    control_plane.create_node("cpu-1")
    control_plane.create_node("gpu-1", gpus=8, labels={"pool": "gpu"}, taints=[taint])
    control_plane.create_pod(namespace, "tainted", gpus=1)
    control_plane.create_pod(namespace, "misspelt", nodeSelector={"pool": "gpuu"})
    control_plane.create_pod(namespace, "greedy", gpus=16, tolerations=[{"operator": "Exists"}])

    def kubectl(*arguments):
        return control_plane.kubectl("-n", namespace, *arguments)

    wait_until(lambda: len(dict(verdicts(read(kubectl("events"))))) == 3, 30, what="three verdicts")
    forms = [("get", "pods,nodes,events", "-o", form) for form in ("json", "yaml")] + [
        ("describe", "pods,nodes")
    ]
    for form in forms:
        assert {finding.name: finding.root_cause for finding in explain_text(kubectl(*form))} == {
            "tainted": "untolerated_taint",
            "misspelt": "node_affinity_mismatch",
            "greedy": "insufficient_gpu",
        }, form
