"""The code that is measured: this checkout, and the first release from its git history."""

import compileall
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import ROOT, Bench, note
from benchmarks.rows import Amount, Row, compared

_RELEASE, _RELEASE_COMMIT = "1.0.0", "ce1912e"
_PACKAGES = ("whypending", "ingest", "analytics", "sql", "dashboards")


@dataclass(frozen=True)
class Version:
    name: str
    tree: Path


TODAY = Version("today", ROOT)


def both(bench: Bench) -> Sequence[Version]:
    """This checkout, and then release 1.0.0 if git has it."""
    return (TODAY, *bench.once(_release))


def against_release(what: str, amounts: Sequence[Amount], relation: str = "", limit: float = 0) -> Row:
    """`amounts` has one entry for each version that `both` returns."""
    if len(amounts) == 1:
        return Row(what, str(amounts[0]), f"{_RELEASE} is not in this clone")
    return compared(what, amounts[0], amounts[1], _RELEASE, relation, limit)


def compile_as_installed(version: Version) -> None:
    """Compile to bytecode, as pip does. Otherwise a checkout may be compiled again at each start."""
    for package in _PACKAGES:
        compileall.compile_dir(version.tree / package, quiet=1)


def _release(bench: Bench) -> Sequence[Version]:
    release = Version(_RELEASE, bench.folder())
    archive = release.tree / "release.tar"
    try:
        command = ["git", "archive", "--output", str(archive), _RELEASE_COMMIT, *_PACKAGES]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        note(f"Commit {_RELEASE_COMMIT} is not here, so ratios to {_RELEASE} are left out. Use a full clone.")
        return ()
    subprocess.run(["tar", "-xf", archive], cwd=release.tree, check=True)
    compile_as_installed(release)
    return (release,)
