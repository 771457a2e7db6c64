"""On a real control plane, every check that a finding prints runs, and its fix makes the pod bind."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from testbed.control_plane import ApiError, ControlPlane
from testbed.processes import wait_until
from tests.explain.real_advice import bystanders, capacity, placement, queueing
from tests.explain.real_advice.people import CONTEXT, Person
from tests.explain.real_advice.scenes import LIMITED, TEAM, Scene
from tests.servers.kubelet import serving_logs
from tests.servers.programs import require_program
from whypending.model.catalogue import load_catalogue

SITUATIONS = {
    name: steps
    for module in (placement, capacity, queueing)
    for name, steps in vars(module).items()
    if hasattr(steps, "cause")
}
OUT_OF_REACH = {
    "no_matching_node_group": "only an autoscaler says so, and only one could add the pool",
    "queue_quota_wait": "needs Kueue or another queue",
    "queue_blocked": "needs Kueue",
    "queue_misconfigured": "needs Kueue or another queue",
    "workload_deactivated": "needs Kueue",
    "pods_ready_timeout": "needs Kueue",
    "gang_incomplete": "needs a gang scheduler",
}
PEOPLE = ("admin", TEAM, LIMITED)


def _get_stuck(scenes):
    with ThreadPoolExecutor(8) as pool, ThreadPoolExecutor(1) as in_turn:
        # A pod can be refused by another scene's quota or limit range while that is being made.
        arranged = [(in_turn if it.namespace == LIMITED else pool).submit(next, it.steps) for it in scenes]
        # Every node is there before the first pod, so that no verdict is out of date.
        for each in arranged:
            each.result()
        for step in (Scene.submit, Scene.wait_until_stuck):
            list(pool.map(step, scenes))


def _look(people, scenes):
    with ThreadPoolExecutor(2) as pool:
        of_admin, *_ = pool.map(Person.look, people)
    for scene in scenes:
        scene.findings = scene.among(of_admin)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Every situation at once, explained. The control plane is its own, as so much is left in it."""
    for program in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"):
        require_program(program)
    with ControlPlane(tmp_path_factory.mktemp("advice")) as plane, ExitStack() as stack:
        people = {"admin": Person(plane)}
        people |= {name: Person(plane, plane.create_namespace(name)) for name in (TEAM, LIMITED)}
        # A controller fills this role in.
        view = "/apis/rbac.authorization.k8s.io/v1/clusterroles/view"
        wait_until(lambda: plane.request("GET", view).get("rules"), 60, what=view)
        scenes = {name: Scene(plane, steps) for name, steps in SITUATIONS.items()}
        for scene in scenes.values():
            stack.enter_context(closing(scene.steps))

        first = [scene for scene in scenes.values() if scene.cause == "no_nodes"]
        _get_stuck(first)
        _look([people["admin"], people[TEAM]], first)

        others = [scene for scene in scenes.values() if scene not in first]
        _get_stuck(others)
        bystanders.arrange(plane)
        with serving_logs(plane, bystanders.NODE, "Traceback\n"):
            _look(people.values(), others)
        yield SimpleNamespace(plane=plane, people=people, scenes=scenes)


def test_every_class_has_a_situation_or_a_reason_for_none():
    categories = ("placement", "capacity", "queueing")
    classes = [each.id for each in load_catalogue().classes.values() if each.category in categories]
    covered = {steps.cause for steps in SITUATIONS.values()}
    assert sorted([*covered, *OUT_OF_REACH]) == sorted(classes)


@pytest.mark.servers
@pytest.mark.parametrize("who", PEOPLE)
def test_every_check_runs(cluster, who):
    person = cluster.people[who]
    assert person.outcomes
    assert [each["name"] for each in person.findings if not each["checks"]] == []
    assert {check: done.stderr for check, done in person.outcomes.items() if done.returncode} == {}
    for check in person.outcomes:
        assert check.count("kubectl") == check.count(f"kubectl --context {CONTEXT} "), check


@pytest.mark.servers
@pytest.mark.parametrize("who", PEOPLE)
def test_all_the_trouble_within_sight_has_a_finding(cluster, who):
    findings = cluster.people[who].findings
    scenes = [scene for scene in cluster.scenes.values() if who in ("admin", scene.namespace)]
    assert scenes
    assert [scene.name for scene in scenes if not scene.among(findings)] == []
    if who != LIMITED:
        assert {each["root_cause"] for each in findings} >= bystanders.CAUSES


@pytest.mark.servers
def test_the_autoscalers_status_is_a_check_once_it_exists(cluster):
    admin = cluster.people["admin"]
    bystanders.publish_status(cluster.plane)
    [finding] = admin.look(f"{TEAM}/autoscaler-max-size")
    [check] = [each for each in finding["checks"] if "cluster-autoscaler-status" in each]
    assert "maxSize: 4" in admin.outcomes[check].stdout


@pytest.mark.servers
@pytest.mark.parametrize("name", SITUATIONS)
def test_following_the_fix_makes_the_pod_bind(cluster, name):
    scene = cluster.scenes[name]
    assert [each["root_cause"] for each in scene.findings] == [scene.cause]
    assert len(scene.placed()) < scene.replicas
    [scene.finding] = scene.findings
    next(scene.steps, None)
    wait_until(
        lambda: len(scene.placed()) >= scene.replicas, 60, what=f"a node after: {scene.finding['fix']}"
    )
    assert set(scene.placed()) <= set(scene.nodes)


@pytest.mark.servers
@pytest.mark.parametrize("name", ["slip_in_a_value", "no_such_scheduler"])
def test_what_must_be_submitted_again_cannot_be_edited(cluster, name):
    scene = cluster.scenes[name]
    assert "cannot be edited: delete it and submit it again" in scene.findings[0]["fix"]
    edit = {"nodeSelector": {"example.com/model": "another"}, "schedulerName": "another"}
    with pytest.raises(ApiError, match=r"field is immutable|pod updates may not change fields"):
        scene.patch(**(edit if scene.kind == "Pod" else {"template": {"spec": edit}}))
