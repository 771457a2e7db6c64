"""An all-clear is earned: by records that show health, and never by their absence."""

import random

import pytest

from tests.engine.timelines import NO_GPU, Timeline, condition, minute
from tests.explain.support import analyse
from whypending import answering
from whypending.explain import Query
from whypending.ingest.readers import Tally, read_text
from whypending.model.settings import Settings

pytestmark = pytest.mark.xdist_group("all-clear")

CLUSTERS = 20
NOW = 600
STARTING = {"phase": "Pending", "ready": False, "started_at": None}
WAITS = ["ContainerCreating", "PodInitializing", "ImagePullBackOff", "CreateContainerError", "SomethingNew"]
OWNERS = [None, "Job", "ReplicaSet", "StatefulSet", "DaemonSet", "RayCluster"]


def unready_pod(timeline, node, at, chance):
    """Any mixture of states in which a pod is not Ready, whether or not a rule knows it."""
    owner = chance.choice(OWNERS)
    fields = {"owner_kind": owner, "owner_name": owner and "work", "owner_uid": owner and "uid-work"}
    if chance.random() < 0.3:
        verdict = chance.choice([None, NO_GPU, "a plugin of ours said no"])
        return timeline.pod("suspect", at, verdict, gates=chance.choice(["", "example.com/gate"]), **fields)
    states = [
        STARTING,
        STARTING | {"waiting_reason": chance.choice(WAITS), "container": "main"},
        STARTING | {"init_container": "fetch", "init_started_at": chance.choice([None, minute(at)])},
        {"ready": False, "unready_container": chance.choice([None, "main"])},
        {"ready": False, "phase": "Unknown"},
        {"ready": None},
    ]
    pod = timeline.bind(timeline.pod("suspect", at, None, **fields), node, at, **chance.choice(states))
    for reason, message in chance.sample([("Pulling", 'Pulling image "a"'), ("Odd", "novel words")], 1):
        timeline.event(pod, chance.uniform(at, NOW), reason, message)
    return pod


def unready_workload(timeline, node, at, chance):
    kind = chance.choice(["Deployment", "StatefulSet", "DaemonSet", "Job", "JobSet"])
    state = {"desired": 3, "ready": chance.randrange(3)}
    if kind.startswith("Job"):
        state = {"suspended": chance.random() < 0.5, "pods": 2, "queue": chance.choice([None, "team"])}
    return timeline.object(kind, "suspect", at, namespace="ml", **state)


def healthy_work(timeline, node, chance):
    for number in range(chance.randint(1, 5)):
        at = chance.uniform(0, NOW - 10)
        pod = timeline.running(f"well-{number}", node, at, gpus=0, **STARTING)
        timeline.event(pod, at, "Pulling", 'Pulling image "a"')
        at += chance.uniform(0, 4)
        timeline.event(pod, at, "Pulled", 'Successfully pulled image "a" in 1m')
        ready = {"phase": "Running", "ready": True, "ready_changed_at": minute(at), "started_at": minute(at)}
        pod = timeline.change(pod, at, **ready)
        if number and chance.random() < 0.5:
            timeline.change(pod, at + 1, phase="Succeeded", ready=False, finished_at=minute(at + 1))
    timeline.running("just-placed", node, NOW - 1, gpus=0, **STARTING)
    timeline.object("Deployment", "api", 5, namespace="ml", desired=2, ready=2)
    timeline.object("Deployment", "idle", 5, namespace="ml", desired=0, ready=0)
    timeline.object("Job", "done", 5, namespace="ml", conditions=condition("Complete", "True", "", 9))


@pytest.fixture(scope="module")
def fleet():
    records = []
    for seed in range(CLUSTERS):
        for health in ("well", "ill"):
            chance = random.Random(seed)
            timeline = Timeline(f"{health}-{seed}", watched=seed % 2 == 0)
            node = timeline.gpu_node()
            healthy_work(timeline, node, chance)
            if health == "ill":
                write = unready_workload if seed % 3 == 0 else unready_pod
                write(timeline, node, chance.uniform(0, NOW - 6), chance)
            records += timeline.until(NOW, kinds=("Pod", "Node", "Event")).records
    return analyse([records])


def of_a_store(reader):
    return answering.Source(reader, Settings(), is_a_store=True)


def is_all_clear(answer):
    return answer.assurance is not None and answer.assurance.is_clear


def test_work_that_has_not_been_ready_for_long_never_gets_an_all_clear(fleet):
    questions = (
        Query(cluster=f"ill-{seed}", target=target)
        for seed in range(CLUSTERS)
        for target in (None, "suspect")
    )
    assert [it for it in questions if is_all_clear(of_a_store(fleet).explain(it))] == []


def test_healthy_clusters_get_no_finding_and_are_told_what_was_looked_at(fleet):
    for seed in range(CLUSTERS):
        answer = of_a_store(fleet).explain(Query(cluster=f"well-{seed}", include_ended=True))
        assert (answer.findings, is_all_clear(answer)) == ([], True)
        assert "1 node, 3 workloads and their events, as of 2026-11-17T19:00:00Z" in answer.assurance.text


def test_a_pod_that_is_asked_for_by_name_is_not_well_until_it_is_ready(fleet):
    answer = of_a_store(fleet).explain(Query(cluster="well-0", target="just-placed"))
    assert "Pod ml/just-placed has not started, after 1m" in answer.assurance.text


def answer_to(text):
    tally = Tally()
    with answering.of_input(read_text(text, tally=tally), tally, Query(), Settings()) as source:
        return source.explain(Query())


@pytest.mark.parametrize(
    "text",
    [
        '{"apiVersion": "v1", "kind": "List", "items": []}',
        "NAME     STATUS   ROLES    AGE   VERSION\nnode-1   Ready    <none>   9d    v1.34.1\n",
        "NAME     STATUS     ROLES    AGE   VERSION\nnode-1   NotReady   <none>   9d    v1.34.1\n\n"
        "NAME    READY   STATUS    RESTARTS   AGE\napi-0   1/1     Running   0          9d\n",
        "NAME   READY   UP-TO-DATE   AVAILABLE   AGE\napi    0/3     0            0           9d\n",
        "NAME    READY   STATUS    RESTARTS   AGE\napi-0   0/1     Running   0          9d\n",
        "Events:\n  Type    Reason     Age  From               Message\n"
        "  Normal  Scheduled  82s  default-scheduler  Successfully assigned ml/api-0 to node-1\n",
    ],
)
def test_input_that_cannot_show_health_gets_the_command_that_would(text):
    (doubt,) = answer_to(text).doubts
    assert doubt.startswith("Cannot tell")
    assert doubt.count("kubectl ") == 1


def test_a_table_of_ready_pods_is_an_all_clear_of_those_pods():
    answer = answer_to("NAME    READY   STATUS    RESTARTS   AGE\napi-0   1/1     Running   0          9d\n")
    assert (is_all_clear(answer), answer.assurance.text[:15]) == (True, "Looked at 1 pod")


PARTS = {
    "service_no_endpoints": "apiVersion: v1\nkind: Endpoints\nmetadata:\n  name: api\n  namespace: ml\n"
    "subsets:\n- notReadyAddresses:\n  - ip: 10.0.0.7\n",
    "pvc_unbound": "  Normal  ExternalProvisioning  9s (x240 over 1h)  persistentvolume-controller  "
    "Waiting for a volume to be created either by the external provisioner 'ebs.csi.aws.com' or manually\n",
    "queue_quota_wait": "NAME                                  QUEUE   RESERVED IN   ADMITTED   AGE\n"
    "workload.kueue.x-k8s.io/job-a-73f4b   team                  False      5m\n",
    "node_never_joined": "Cluster-autoscaler status at 2026-11-17 09:00:00.3 +0000 UTC:\nNodeGroups:\n"
    "  Name:        workers\n  Health:      Healthy (ready=1 unready=0 notStarted=0 longNotStarted=0 "
    "registered=1 longUnregistered=1 cloudProviderTarget=2 (minSize=0, maxSize=9))\n",
    "oom_killed": "NAME    READY   STATUS      RESTARTS   AGE\napi-0   0/1     OOMKilled   2          6m\n"
    "$ kubectl describe pods\nName:         api-0\nNamespace:    ml\nNode:         node-1/10.0.1.2\n",
    "crash_loop": "1.7085e+09\tDEBUG\tevents\tError pod a-0 waiting message: back-off 40s restarting failed "
    'container=main\t{"object": {"kind":"PyTorchJob","apiVersion":"kubeflow.org/v1"}, "type": "Warning"}\n',
    "cloud_quota_exceeded": "I keep getting this error Node scale up in zones us-central1-c associated with "
    "this pod failed: GCE quota exceeded. Pod is at risk of not being scheduled. I have no idea why.\n",
}


@pytest.mark.parametrize("cause", PARTS)
def test_trouble_that_still_shows_is_open_though_no_pod_is_on_record(cause):
    assert [(it.root_cause, it.state) for it in answer_to(PARTS[cause]).findings] == [(cause, "open")]


def test_a_line_with_no_time_and_no_age_is_given_none():
    (finding,) = answer_to("Warning Preempted: Preempted by pod 5d1f on node gpu-1\n").findings
    assert (finding.since, finding.ended_at, [link.at for link in finding.evidence]) == (None, None, [None])
    assert ":00Z" not in finding.summary and "This happened" not in finding.summary
