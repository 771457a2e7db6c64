"""Each kind's pods, and what is said of a manifest that cannot be read."""

import json

import pytest
import yaml

from tests.check.support import pod, read, template, workload
from tests.cli.conftest import cli  # noqa: F401
from tests.explain.support import CASES
from whypending.check import documents, manifests
from whypending.model.errors import InputError

DUMP = ("--against", CASES / "snapshots/gpu-no-toleration.json")
SECRET = "hunter2-do-not-print"
JOB = {"parallelism": 4, "completions": 3, "template": template(2)}
ROLES = {"Launcher": {"template": template(0)}, "Worker": {"replicas": 4, "template": template(8)}}
RAY = {
    "headGroupSpec": {"template": template(0)},
    "workerGroupSpecs": [
        {"groupName": "gpu", "replicas": 0, "minReplicas": 2, "numOfHosts": 2, "template": template(4)},
        {"groupName": "idle", "replicas": 0, "template": template(8)},
    ],
}
TEXT = f"""\
apiVersion: v1
kind: Secret
metadata: {{name: token}}
stringData: {{token: {SECRET}}}
---
# The trainer.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  containers:
  - name: main
    image: example.com/train:1
    env:
    - {{name: TOKEN, value: {SECRET}}}
    resources:
      limits:
        nvidia.com/gpu: 1
"""


@pytest.mark.parametrize(
    ("kind", "spec", "pods", "gpus"),
    [
        ("Deployment", {"template": template(2)}, 1, 2),
        ("StatefulSet", {"replicas": 3, "template": template(2)}, 3, 6),
        ("Job", JOB, 3, 6),
        ("CronJob", {"jobTemplate": {"spec": JOB}}, 3, 6),
        ("JobSet", {"replicatedJobs": [{"name": "a", "replicas": 2, "template": {"spec": JOB}}]}, 6, 12),
        ("MPIJob", {"mpiReplicaSpecs": ROLES}, 5, 32),
        ("PyTorchJob", {"pytorchReplicaSpecs": ROLES}, 5, 32),
        ("RayCluster", RAY, 5, 16),
        ("RayJob", {"rayClusterSpec": RAY}, 5, 16),
        ("RayService", {"rayClusterConfig": RAY}, 5, 16),
    ],
)
def test_each_kinds_pods_are_counted(kind, spec, pods, gpus):
    [found] = read(workload(kind, spec)).workloads
    assert (found.pods, found.gpus) == (pods, gpus)


@pytest.mark.parametrize(
    "form",
    [
        lambda it: json.dumps(it, indent="\t"),
        lambda it: "\n".join(map(json.dumps, it)),
        lambda it: json.dumps({"kind": "List", "items": it}),
        lambda it: yaml.safe_dump({"kind": "List", "items": it}),
        lambda it: "---\n" + yaml.safe_dump_all(it).replace("\n", "\r\n") + "...\n",
        lambda it: f"Here is my job:\n```yaml\n{yaml.safe_dump_all(it)}```\nWhy?",
        lambda it: yaml.safe_dump_all(it).replace("  ", "\xa0\xa0"),
    ],
)
def test_every_form_reads_alike(form):
    objects = [pod(1), workload("Service", {}), workload("Job", JOB)]
    assert read(form(objects)) == read(*objects)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TEXT.replace("    image:", "   image:"), "job.yaml, line 14: this is not YAML"),
        (TEXT.replace("trainer\n", "{{ .Values.name }}\n"), "line 10: this is a template. Render it"),
        (TEXT.replace("example.com/train:1", '"{{ .Values.image }}"'), "line 7: this is a template"),
        ("{{- if .Values.on }}\n" + TEXT, "line 1: this is a template"),
        (TEXT.replace("---\n", ""), "line 7: a second object. Put --- before it"),
        (TEXT.replace("gpu: 1", "gpu: $GPUS"), "line 7: a resource quantity is not a number, in spec"),
        (
            TEXT.replace("containers:", "container:"),
            "line 7: there is no pod template: spec.containers is missing",
        ),
        (TEXT.partition("---")[0], "line 1: a Secret has no pod template"),
        ("kind: Job\nspec:\n  parallelism: many\n", "spec.parallelism must be a whole number"),
        ("kind: JobSet\nspec: {}\n", "this JobSet has no pod template under spec"),
        ("kind: Deployment\nspec: {replicas: 1000000}\n", "more pods than the limit of 20,000"),
        (f'{{"kind": "Pod",\n "spec": {SECRET}}}', "line 2: this is not JSON"),
        ("replicas: 3\n", "line 1: this has no `kind`"),
        ("# nothing\n", "holds no workload"),
    ],
)
def test_an_error_gives_the_place_and_the_remedy_and_quotes_nothing(text, said):
    with pytest.raises(InputError) as caught:
        read(text)
    assert said in str(caught.value)
    assert SECRET not in str(caught.value)


def test_another_tools_template_in_a_value_is_no_error():
    assert read(TEXT.replace(f"value: {SECRET}", 'value: "{{ ds }}"')).workloads[0].gpus == 1


def test_too_much_is_refused_before_it_is_read():
    with pytest.raises(InputError, match="limit of 8 MiB"):
        manifests.read(documents.of_text("#" * (documents.MAX_BYTES + 1), "big.yaml"), None)


def test_the_command_exits_3_for_what_can_never_run_and_prints_no_secret(cli, tmp_path):  # noqa: F811
    (tmp_path / "job.yaml").write_bytes(TEXT.encode("utf-16"))
    for form in ((), ("--json",)):
        done = cli("check", "job.yaml", *DUMP, "-n", "ml", "--log-level", "debug", *form)
        assert done.status == 3
        assert "untolerated_taint" in done.out
        assert SECRET not in done.out + done.err
    [entry] = json.loads(done.out)
    assert (entry["cluster"], entry["namespace"], entry["verdict"]) == (None, "ml", "never")
    assert entry["blockers"][0]["class"] == "untolerated_taint"
    assert [each.name for each in tmp_path.iterdir()] == ["job.yaml"]
    mended = TEXT + "  tolerations: [{operator: Exists}]\n"
    assert cli("check", "-", *DUMP, stdin=mended).status == 0


def test_a_name_stays_text_on_the_terminal(cli):  # noqa: F811
    hostile = pod(1, "[bold]x[/bold]") | {"metadata": {"name": "a\x1b[2Jb"}}
    printed = cli("check", "-", *DUMP, stdin=json.dumps(hostile)).out
    assert "\x1b" not in printed
    assert "a\\x1b[2Jb" in printed
    assert "[bold]x[/bold]" in printed
