"""Each page's commands run in order, in this process, on one small store.

A kept snapshot stands in for kubectl. Lines that need a cluster, a broker, Grafana or a second terminal are
left to the tests that have one.
"""

import gzip
import io
import json
import re
import shlex
import shutil
import sys
import tarfile
from contextlib import redirect_stdout
from datetime import datetime
from pathlib import Path

import pytest

from tests.check.support import pod
from tests.cli.conftest import cli  # noqa: F401
from tests.manual.pages import PAGES, PROJECT, blocks_in, commands_in
from tests.readers.boot_lines import KEY
from whypending import api
from whypending.cli.running import run

IS_OURS = re.compile(r"(^|\| )whypending |^printf")
NEEDS_A_SERVICE = re.compile(
    r"--kafka|--context|--grafana-url|s3://|whypending (run|watch|analyze|serve)\b|^(docker|helm|kubectl -n) "
)
NOW = "2026-11-17T09:00:00Z"
# The snapshot, under the names that the manual uses.
RENAMED = {
    "finetune-pj4cx": "finetune-x8d2k",
    "ip-10-0-6-88.us-west-2.compute.internal": "gpu-17",
    "2026-12-25T10:": "2026-11-17T07:",
    "2026-12-25T11:": "2026-11-17T08:",
}
SNAPSHOT = (PROJECT / "tests/explain/cases/snapshots/gpu-no-toleration.json").read_text()
for old, new in RENAMED.items():
    SNAPSHOT = SNAPSHOT.replace(old, new)
DESCRIPTION = """\
Name:       trainer-0
Namespace:  ml
Status:     Pending
Events:
  Type     Reason            Age  From               Message
  ----     ------            ---  ----               -------
  Warning  FailedScheduling  40s  default-scheduler  0/3 nodes are available: 3 Insufficient nvidia.com/gpu.
"""


def runnable():
    """By page. A line that an earlier page shows is not run again."""
    pages, seen = {}, set()
    # test_manual.py runs the first tour against a real control plane and the demo's store.
    for page in (page for page in PAGES if page.name != "getting-started.md"):
        for line in (re.sub(r"\s+# .*", "", line) for line in commands_in(page.read_text())):
            if IS_OURS.search(line) and not NEEDS_A_SERVICE.search(line) and line not in seen:
                pages.setdefault(page.name, []).append(line)
                seen.add(line)
    return pages


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Every file that a page takes for granted."""
    folder = tmp_path_factory.mktemp("manual")
    (folder / "dump").mkdir()
    (folder / "dump/all.json").write_text(SNAPSHOT)
    (folder / "events-2026.json.gz").write_bytes(gzip.compress(SNAPSHOT.encode()))
    with tarfile.open(folder / "support-bundle.tar.gz", "w:gz") as archive:
        archive.add(folder / "dump", "dump")
    (folder / "sql").symlink_to(PROJECT / "sql")
    (folder / "backups").mkdir()
    (folder / "job.yaml").write_text(json.dumps(pod(0, None, tolerations=[{"operator": "Exists"}])))
    (folder / "console.json").write_text(json.dumps({"InstanceId": "i-0123456789abcdef0", "Output": KEY}))
    (folder / "pod.txt").write_text(
        "Normal  TriggeredScaleUp  9m  pod triggered scale-up: [{workers 0->1 (max: 2)}]"
    )
    (folder / "rules.toml").write_text(blocks_in((PROJECT / "docs/rules.md").read_text(), "toml")[0])

    speech = tmp_path_factory.mktemp("speech") / "all.json"
    speech.write_text(SNAPSHOT.replace('"ml"', '"speech"'))
    first, second = (api.Settings(db=str(folder / name)) for name in ("site.duckdb", "whypending.duckdb"))
    now = datetime.fromisoformat(NOW)
    api.import_files([folder / "dump"], cluster="prod", now=now, settings=first)
    shutil.copy(first.db, second.db)
    api.import_files([speech], cluster="prod-eu", now=now, settings=second)
    return folder


@pytest.fixture
def folder(prepared, tmp_path, cli):  # noqa: F811
    shutil.copytree(prepared, tmp_path, symlinks=True, dirs_exist_ok=True)
    return tmp_path


def program(words, given, monkeypatch):
    """What one stage of a pipeline prints."""
    match words:
        case ["kubectl", "describe", *_]:
            return DESCRIPTION.encode()
        case ["kubectl", "get", *_]:
            return SNAPSHOT.encode()
        case ["echo" | "printf", text]:
            return text.replace("\\n", "\n").encode() + b"\n"
    assert words[0] == "whypending"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(given))))
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
        assert run(words[1:]) == 0, words
    return printed.buffer.getvalue()


def pipeline(line, monkeypatch):
    """The result: what the line prints, or writes to a file that it names."""
    # Absolute paths are moved into the test's folder.
    words = [word.lstrip("/") for word in shlex.split(line)]
    data, redirect = b"", None
    if words[-2] in ("<", ">", ">>"):
        *words, redirect, file = words
        data = Path(file).read_bytes() if redirect == "<" else b""
    while words:
        end = [*words, "|"].index("|")
        stage, words = words[:end], words[end + 1 :]
        data = program(stage, data, monkeypatch)
    if redirect in (">", ">>"):
        with Path(file).open("ab") as stream:
            stream.write(data)
    if stage[0] == "whypending" and "-o" in stage:
        return Path(stage[stage.index("-o") + 1]).read_bytes()
    return data


@pytest.mark.parametrize("page", runnable())
def test_a_pages_commands_run_and_have_results(page, folder, monkeypatch):
    [(incident,)] = api.sql("SELECT min(incident_id) FROM incidents").rows
    for line in runnable()[page]:
        result = pipeline(line.replace("--incident ID", f"--incident {incident}"), monkeypatch)
        assert result or line == "whypending rebuild", line
        if "explain" in line and "console.json" in line:
            assert result.startswith(b"node_never_joined: repo_key_rotated"), line
        elif "explain" in line and "--node" not in line:
            assert re.match(rb"(The data is old.*\n\n)?(untolerated_taint|insufficient_gpu)", result), line
        if "classify" in line:
            assert json.loads(result)["classes"] in (["insufficient_gpu"], ["licence_unavailable"])


def test_the_python_examples_run(folder, capsys):
    names = {}
    for example in blocks_in((PROJECT / "docs/python-api.md").read_text(), "python"):
        exec(example, names)
    assert next(names["events"]) and next(names["batches"])
    assert capsys.readouterr().out.startswith("insufficient_gpu")
    assert [finding.root_cause for finding in names["findings"]] == ["untolerated_taint"]
