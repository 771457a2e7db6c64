import json
import subprocess

import pytest

from tests.cli.support import COMMAND

FAILING = {"reason": "FailedScheduling", "message": "0/3 nodes are available: 3 Insufficient cpu.", "id": [7]}
HEALTHY = {"reason": "Pulled", "message": "Successfully pulled image \ud800\x1b"}
LINES = f"{json.dumps(FAILING)}\n{json.dumps(HEALTHY)}"


@pytest.mark.parametrize("content", [LINES.encode(), f"{LINES}\n\n".replace("\n", "\r\n").encode("utf-16")])
def test_each_line_comes_back_with_its_classes(cli, content):
    status, out, err = cli("classify", stdin=content)
    failing, healthy = map(json.loads, out.splitlines())
    assert (status, err) == (0, "")
    assert len(failing.pop("classes")) == 1
    assert (failing, healthy) == (FAILING, HEALTHY | {"classes": []})


def test_bad_lines_are_reported_by_number_and_the_rest_go_on(cli):
    status, out, err = cli("classify", stdin=f'{{\n\n[1]\n{{"message": 5}}\n{{"a": 1}}\n{LINES}')
    assert (status, len(out.splitlines())) == (1, 2)
    assert [line.split(":")[1] for line in err.splitlines()[:4]] == [f" line {n}" for n in (1, 3, 4, 5)]


def test_an_endless_line_is_refused(cli):
    assert "limit of 16 MiB" in cli("classify", stdin=b"x" * 2**25).refusal()


def test_a_line_is_answered_while_the_pipe_is_still_open(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "classify"], cwd=tmp_path, text=True, **pipes) as child:
        print(json.dumps(FAILING), file=child.stdin, flush=True)
        assert json.loads(child.stdout.readline())["classes"]
