"""The package as users get it, installed outside the checkout. Only its dependencies are borrowed."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest

from tests.cli.support import NEVER_JOINED, NOW

pytestmark = pytest.mark.servers

CHECKOUT = Path(__file__).parents[2]
PACKAGED = ("whypending", "ingest", "analytics", "sql", "dashboards")
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
# Otherwise pip has to fetch a build backend.
_CAN_BUILD = any(int(found.version.split(".")[0]) >= 77 for found in distributions(name="setuptools"))
BUILDING = ("--no-deps", "--no-cache-dir", "--no-build-isolation") if _CAN_BUILD else ("--no-deps",)

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")


def check(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for folder in PACKAGED:
        shutil.copytree(
            CHECKOUT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / file, copy)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy the sources"]):
        check(*GIT, *arguments, cwd=copy)
    return copy


@pytest.fixture
def no_symlinks(monkeypatch):
    """Git then checks out each symlink as a small text file, as it does on Windows. So does pip's git."""
    for name, value in {"COUNT": "1", "KEY_0": "core.symlinks", "VALUE_0": "false"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)


def package_files(source):
    """What an installation must hold, by its path under site-packages."""
    return {
        name if name.startswith("whypending/") else f"whypending/{name}"
        for name in check("git", "ls-files", *PACKAGED, cwd=source).splitlines()
        if (source / name).is_file() and not name.endswith(".md")
    }


def install(requirement, folder):
    """Returns the installed command."""
    venv.create(folder / "venv", symlinks=True)
    check(
        *PIP,
        "--python",
        folder / "venv/bin/python",
        "install",
        "--no-compile",
        "--no-deps",
        requirement,
        cwd=folder,
    )
    [packages] = (folder / "venv").glob("lib/python*/site-packages")
    # The .pth files of a folder named this way are not read, so the editable install stays out of sight.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert [name for name in package_files(folder / "source") if not (packages / name).exists()] == []
    return folder / "venv/bin/whypending"


def test_the_demo_works_from_a_wheel(source, tmp_path):
    check(*PIP, "wheel", *BUILDING, source, cwd=tmp_path)
    whypending = install(*tmp_path.glob("*.whl"), tmp_path)
    shutil.rmtree(source)
    printed = check(whypending, "demo", "--db", "demo.duckdb", cwd=tmp_path)
    assert "simulated" in printed.splitlines()[0]
    assert all(part in printed for part in ("BROKEN", "\nnode_never_joined  ", "Did you mean"))
    query = """
        SELECT count(DISTINCT provider) AS providers, bool_or(root_cause = 'node_never_joined') AS found
        FROM pod_waits
    """
    answer = check(whypending, "sql", "--db", "demo.duckdb", "--format", "json", query, cwd=tmp_path)
    assert json.loads(answer) == [{"providers": 4, "found": True}]


@pytest.mark.parametrize("route", [["--wheel"], []], ids=["directly", "through an sdist"])
def test_a_clone_without_symlinks_builds_a_whole_wheel(source, no_symlinks, route, tmp_path):
    check("git", "clone", source, "clone", cwd=tmp_path)
    assert (tmp_path / "clone/whypending/sql").is_file()
    isolation = ["--no-isolation"] if _CAN_BUILD else []
    check(sys.executable, "-m", "build", *isolation, *route, "--outdir", "dist", "clone", cwd=tmp_path)
    with zipfile.ZipFile(*tmp_path.glob("dist/*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == package_files(source)


def test_the_pipeline_works_from_a_git_url_without_symlinks(source, no_symlinks, tmp_path):
    whypending = install(f"git+{source.as_uri()}", tmp_path)
    shutil.rmtree(source)
    findings = check(whypending, "explain", "-f", NEVER_JOINED, "--now", NOW, "--json", cwd=tmp_path)
    assert json.loads(findings)[0]["root_cause"] == "node_never_joined"
