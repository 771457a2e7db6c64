"""The real commands as separate processes, and what they use."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.bench import require
from tests.cli import support
from tests.servers.processes import free_port
from whypending import api
from whypending.simulate import TEAM_LABEL

WHYPENDING = (sys.executable, "-m", "whypending")
# Where a command that runs in a folder keeps its store.
STORE = "whypending.duckdb"

_HERE = Path(__file__).parent
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mb: float
    output: str


def _environment(**settings: object) -> dict[str, str]:
    """None of the developer's own settings or clusters."""
    own = {"sql_listen": "127.0.0.1:0", "analysis_team_label": TEAM_LABEL, **settings}
    return (
        {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("WHYPENDING_", "KUBERNETES_"))
        }
        | {f"WHYPENDING_{name.upper()}": str(value) for name, value in own.items()}
        | {"KUBECONFIG": os.devnull}
    )


def timed(*command: object, cwd: Path) -> Finished:
    words = [sys.executable, "-I", "-S", str(_HERE / "stopwatch.py"), *map(str, command)]
    done = subprocess.run(words, cwd=cwd, env=_environment(), capture_output=True, text=True, check=False)
    require(not done.returncode, f"{' '.join(words[5:])} failed\n{done.stderr[-2000:]}")
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, usage.split())
    return Finished(seconds, peak / 1e6, output)


def baseline(name: str, *arguments: object, cwd: Path) -> Finished:
    """A function of baselines.py, in a process that loads nothing of the product."""
    return timed(sys.executable, "-P", _HERE / "baselines.py", name, *arguments, cwd=cwd)


def first_row(folder: Path, query: str) -> tuple[Any, ...]:
    return tuple(api.sql(query, settings=api.Settings(db=str(folder / STORE))).rows[0])


@dataclass(frozen=True)
class Running:
    service: support.Service
    port: int

    def cpu_seconds(self) -> float:
        fields = self._read("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", self._read("status"))[0]) * 1024 / 1e6

    def metric(self, name: str, **labels: str) -> float:
        return support.metric(self.port, name, **labels) or 0

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Seldom, since the process pays for each look at its metrics."""
        self.service.wait_for(lambda: condition() or time.sleep(0.3), what, _PATIENCE_SECONDS)

    def _read(self, name: str) -> str:
        return Path(f"/proc/{self.service.child.pid}/{name}").read_text()


@contextmanager
def started(*arguments: object, cwd: Path, **settings: object) -> Iterator[Running]:
    """A service, once it is ready."""
    port = free_port()
    environment = _environment(metrics_listen=f"127.0.0.1:{port}", **settings)
    with support.service(*arguments, cwd=cwd, env=environment) as service:
        running = Running(service, port)
        running.wait_for(lambda: support.get(port, "/readyz")[0] == 200, "readiness")
        yield running
