"""One state of a real control plane, printed by the real kubectl in each of its forms."""

import json

import pytest

from testbed.processes import wait_until
from tests.decoding.objects import fields
from tests.readers.helpers import read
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

# One of each form of output that findings suggest.
CHECKS = (
    "describe resourcequota,limitrange",
    "describe deployments",
    "get resourcequota",
    "get nodes -L topology.kubernetes.io/zone",
    "get nodes -o custom-columns=NAME:.metadata.name,TAINTS:.spec.taints",
    r"get nodes -o custom-columns=NAME:.metadata.name,GPUS:.status.allocatable.nvidia\.com/gpu",
    "get pod stuck -o custom-columns=VALUE:.spec.containers[*].resources",
    "get pod stuck -o custom-columns=VALUE:.spec.priority",
    "get pod stuck -o custom-columns=VALUE:.spec.affinity",
    "get pods -A -o wide --show-labels",
    "get endpointslices",
    "get priorityclasses",
    "get serviceaccounts",
    "get configmaps,secrets -o name",
)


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


def test_tables_agree_with_json_and_what_the_checks_print_can_be_pasted_back(control_plane):
    namespace = control_plane.create_namespace()
    control_plane.create_node("gpu-1", gpus=8, taints=[{"key": "a", "effect": "NoSchedule"}])
    control_plane.create_pod(namespace, "stuck", gpus=16)

    def kubectl(command, **options):
        return control_plane.kubectl("-n", namespace, *command.split(), **options)

    kubectl("create -f -", stdin=manifests())
    kubectl("create quota team --hard=pods=9,limits.memory=1Gi")
    kubectl("create deployment web --image=a:1 --replicas=2")
    kinds = "nodes,jobs,persistentvolumeclaims,deployments"

    def shown(result):
        names = ("name", "suspended", "phase", "storage_class", "desired", "unschedulable")
        return {tuple(getattr(fact, name, None) for name in names) for fact in result.facts}

    # The Job's row says Suspended once its controller has seen it.
    wait_until(lambda: "Suspended" in kubectl("get jobs"), 30, what="a suspended Job")
    as_json = shown(read(kubectl(f"get {kinds} -o json")))
    for form in ("", "-o wide", "--show-labels"):
        assert shown(read(kubectl(f"get {kinds} {form}"))) == as_json, form
    for check in CHECKS:
        printed = kubectl(check)
        for text in (printed, f"$ kubectl {check}\n{printed}"):
            assert not read(text).tally.bare_only, text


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
