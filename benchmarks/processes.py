"""The real commands as separate processes, and what they use."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.bench import ROOT, require
from benchmarks.stopwatch import LIMIT_BYTES
from benchmarks.versions import TODAY, Version
from whypending.simulate import TEAM_LABEL

WHYPENDING = (sys.executable, "-P", "-m", "whypending")
# Where a command that runs in a folder keeps its store.
STORE = "whypending.duckdb"

_HERE = Path(__file__).parent
_WRITING = (sys.executable, "-P", "-m", "benchmarks.writing")
_PATIENCE_SECONDS = 600


class TooLargeError(RuntimeError):
    """The command was ended for its use of memory."""


@dataclass(frozen=True)
class Finished:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def _environment(version: Version, **settings: object) -> dict[str, str]:
    """An environment without the developer's own settings or clusters."""
    own = {"sql_listen": "127.0.0.1:0", "analysis_team_label": TEAM_LABEL, **settings}
    return (
        {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("WHYPENDING_", "KUBERNETES_"))
        }
        | {f"WHYPENDING_{name.upper()}": str(value) for name, value in own.items()}
        | {"KUBECONFIG": os.devnull, "PYTHONPATH": f"{version.tree}{os.pathsep}{ROOT}"}
    )


def timed(*command: object, cwd: Path, version: Version = TODAY) -> Finished:
    words = [sys.executable, "-I", "-S", str(_HERE / "stopwatch.py"), *map(str, command)]
    environment = _environment(version)
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    seconds, cpu_seconds, peak = map(float, usage.split())
    if done.returncode and peak > LIMIT_BYTES:
        raise TooLargeError(f"ended past {LIMIT_BYTES / 1e9:g} GB")
    require(not done.returncode, f"{' '.join(words[6:12])} failed on {version.name}\n{done.stderr[-2000:]}")
    return Finished(seconds, cpu_seconds, peak / 1e6, output)


def baseline(name: str, *arguments: object, cwd: Path) -> Finished:
    """Run a function of baselines.py, in a process that loads nothing of the product."""
    return timed(sys.executable, "-P", _HERE / "baselines.py", name, *arguments, cwd=cwd)


def writer(name: str, *arguments: object, cwd: Path, version: Version) -> None:
    """Run a function of writing.py."""
    timed(*_WRITING, name, *arguments, cwd=cwd, version=version)


@contextmanager
def live_writer(cwd: Path, version: Version) -> Iterator[Callable[[Path], tuple[float, int]]]:
    """A function that applies a file as one batch, and returns its CPU seconds and SQL statements."""
    command, environment, pipe = [*_WRITING, "apply"], _environment(version), subprocess.PIPE
    with subprocess.Popen(command, cwd=cwd, env=environment, stdin=pipe, stdout=pipe, text=True) as child:

        def apply(file: Path) -> tuple[float, int]:
            assert child.stdin and child.stdout
            print(file, file=child.stdin, flush=True)
            answer = child.stdout.readline().split()
            require(answer, f"a batch failed on {version.name}")
            return float(answer[0]), int(answer[1])

        yield apply


def first_row(db: Path, query: str) -> tuple[Any, ...]:
    """Query with plain DuckDB, which opens any version's store without migrating it."""
    with duckdb.connect() as connection:
        connection.execute(
            "ATTACH '{}' AS store (TYPE duckdb, READ_ONLY); USE store".format(str(db).replace("'", "''"))
        )
        return connection.execute(query).fetchall()[0]


@dataclass(frozen=True)
class Running:
    child: subprocess.Popen[bytes]
    log: Path
    port: int

    def cpu_seconds(self) -> float:
        fields = self._read("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", self._read("status"))[0]) * 1024 / 1e6

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        samples = re.findall(
            rf"^whypending_{name}(\{{.*\}})? (\S+)$", self.get("/metrics") or "", re.MULTILINE
        )
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for has, value in samples if all(label in has for label in wanted))

    def get(self, path: str) -> str | None:
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                return response.read().decode() if response.status == 200 else None
        except OSError:
            return None

    def require_alive(self) -> None:
        if self.child.poll() is not None:
            raise RuntimeError(f"`{self.log.stem}` ended early\n{self.log.read_text()[-2000:]}")

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Poll slowly, since serving the metrics costs the measured process CPU."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            self.require_alive()
            require(time.monotonic() < deadline, f"gave up waiting for {what}")
            time.sleep(0.3)

    def _read(self, name: str) -> str:
        return Path(f"/proc/{self.child.pid}/{name}").read_text()


@contextmanager
def started(command: str, *arguments: object, cwd: Path, **settings: object) -> Iterator[Running]:
    """Start a service, and wait until it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = _environment(TODAY, metrics_listen=f"127.0.0.1:{port}", **settings)
    words, log = [*WHYPENDING, command, *map(str, arguments)], cwd / f"{command}.log"
    with (
        log.open("w") as stream,
        subprocess.Popen(words, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stderr=stream) as child,
    ):
        try:
            running = Running(child, log, port)
            running.wait_for(lambda: running.get("/readyz") is not None, "readiness")
            yield running
        finally:
            child.kill()
