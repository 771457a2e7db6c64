"""`kubectl whypending` under a real kubectl, and completion under a real shell."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.processes import wait_until
from testbed.programs import find_program
from tests.check.support import pod

WITH_OUR_COMMANDS = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def output(*command, cwd, stdin=None, **environment):
    environment = os.environ | WITH_OUR_COMMANDS | environment
    done = subprocess.run(
        command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True, timeout=120
    )
    assert done.returncode in (0, 3), done.stderr
    return done.stdout


@pytest.mark.servers
def test_it_honours_kubectls_context_and_namespace(control_plane, tmp_path):
    plane = control_plane
    own, other = plane.create_namespace(), plane.create_namespace()
    plane.create_node("small")
    for namespace in (own, other):
        plane.create_pod(namespace, "trainer", gpus=1)
        path = f"/api/v1/namespaces/{namespace}/pods/trainer"
        wait_until(lambda path=path: plane.request("GET", path)["status"].get("conditions"), what="a verdict")
    kubeconfig = plane.write_kubeconfig(tmp_path / "config", contexts=("first", "second"), namespace=own)

    def plugin(*words, stdin=None):
        command = (find_program("kubectl"), "whypending", *words, "--json")
        return json.loads(output(*command, cwd=tmp_path, stdin=stdin, KUBECONFIG=str(kubeconfig)))

    def places(findings):
        return {(each["cluster"], each["namespace"]) for each in findings}

    assert [it["work"][0]["namespace"] for it in plugin()["waiting"]] == [own]
    assert places(plugin("explain", "-A")) >= {("first", own), ("first", other)}
    assert places(plugin("--context", "second", "-n", other, "explain", "pod/trainer")) == {("second", other)}
    manifest = pod(0, None) | {"metadata": {"name": "new"}}
    assert places(plugin("check", "-", stdin=json.dumps(manifest))) == {("first", own)}
    assert len(plane.request("GET", f"/api/v1/namespaces/{own}/pods")["items"]) == 1


@pytest.mark.servers
def test_kubectl_completes_its_commands(control_plane, tmp_path):
    command = (find_program("kubectl"), "__complete", "whypending", "st")
    assert output(*command, cwd=tmp_path, KUBECONFIG=str(control_plane.kubeconfig)).split() == [
        "status",
        ":4",
    ]


def test_bash_completes_an_option(tmp_path):
    script = (
        'eval "$(whypending completion bash)"; COMP_WORDS=(whypending status --te); COMP_CWORD=2; '
        '_whypending_completion whypending; echo "${COMPREPLY[@]}"'
    )
    assert output("bash", "-c", script, cwd=tmp_path) == "--team\n"
