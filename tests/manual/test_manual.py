"""The manual's commands run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from testbed.processes import wait_until
from tests.fleets import demo_store  # noqa: F401
from tests.manual.pages import PAGES, commands_in, section
from tests.servers.programs import require_program
from whypending.cli.root import root


def shell(line, folder, **environment):
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), *environment.pop("path", ()), os.environ["PATH"]]
    )
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=folder,
        env=os.environ | environment | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for target, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        titles = re.findall(r"(?m)^#+ (.*)", path.read_text()) if heading and path.exists() else []
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        if not path.exists() or (heading and heading not in anchors):
            broken.append(f"{target}#{heading}")
    assert broken == []


def test_every_command_that_is_shown_exists_with_its_flags():
    shown = [
        match[1]
        for page in PAGES
        for line in commands_in(page.read_text())
        if (match := re.search(r"(?:^|[|&] )(?:\w+=\S+ )*whypending ([a-z].*)", line))
    ]
    unknown = []
    for line in shown:
        lexer = shlex.shlex(line, posix=True, punctuation_chars="|&>")
        lexer.whitespace_split = True
        command = root
        for word in lexer:
            if word[0] in "|&>":
                break
            if isinstance(command, click.Group) and not word.startswith("-"):
                command = command.get_command(click.Context(command), word)
            elif re.match(r"--?[a-z]", word):
                flags = {
                    "--help",
                    *(flag for option in command.params for flag in option.opts + option.secondary_opts),
                }
                unknown += [line] if word.partition("=")[0] not in flags else []
    assert len(shown) > 30
    assert unknown == []


def test_the_first_questions_have_answers(demo_store, tmp_path):  # noqa: F811
    shutil.copy(demo_store, tmp_path / "fleet.duckdb")
    tables, percentiles, incidents, _ = (
        shell(line, tmp_path) for line in commands_in(section("getting-started.md", "Ask questions"))
    )
    assert "time_to_schedule" in tables
    assert all(provider in percentiles for provider in ("gke", "aks", "eks", "coreweave"))
    assert "cloud_stockout" in incidents
    assert "<svg" in (tmp_path / "week.html").read_text()


@pytest.mark.servers
def test_one_stuck_pod_is_explained_in_each_way_that_is_shown(control_plane, tmp_path):
    namespace = control_plane.create_namespace("ml")
    control_plane.create_node(
        "gpu-1", gpus=8, taints=[{"key": "sku", "value": "gpu", "effect": "NoSchedule"}]
    )
    control_plane.create_pod(namespace, "trainer-0", gpus=1)
    kubeconfig = control_plane.write_kubeconfig(
        tmp_path / "kubeconfig", contexts=("prod",), namespace=namespace
    )
    wait_until(
        lambda: "FailedScheduling" in control_plane.kubectl("-n", namespace, "events"), 30, what="a verdict"
    )
    where = {
        "KUBECONFIG": str(kubeconfig),
        "HOME": str(tmp_path),
        "path": [str(Path(require_program("kubectl")).parent)],
    }
    answers = [
        shell(line, tmp_path, **where) for line in commands_in(section("getting-started.md", "One stuck pod"))
    ]
    assert [answer.split()[0] for answer in answers] == ["untolerated_taint"] * 3
    assert all('key: "sku"' in answer for answer in answers[1:])
