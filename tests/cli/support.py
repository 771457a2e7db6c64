"""The command as a separate process, and the sample that most tests read."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from testbed.processes import wait_until

COMMAND = [sys.executable, "-m", "whypending"]
NEVER_JOINED = Path(__file__).parent / "data" / "never-joined.json"
NOW = "2026-11-17T09:50:00Z"
POD = "ml/workspace-7f3a"


def call(*arguments, cwd, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=120, **options
    )


class Service:
    def __init__(self, child, log):
        self.child = child
        self._log = log

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, condition, what, timeout=60):
        def met():
            assert self.child.poll() is None, self.log
            return condition()

        try:
            return wait_until(met, timeout, what=what)
        except TimeoutError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def wait_for_log(self, text):
        self.wait_for(lambda: text in self.log, text)

    def stop(self, number=signal.SIGTERM):
        self.child.send_signal(number)
        return self.child.wait(60)

    def json_log(self):
        return [json.loads(line) for line in self.log.splitlines()]


@contextmanager
def service(*arguments, cwd, env=None, command=COMMAND):
    log = cwd / f"{arguments[0]}.log"
    with log.open("w") as stream:
        child = subprocess.Popen(
            [*command, *map(str, arguments)], cwd=cwd, env=env, stdin=subprocess.DEVNULL, stderr=stream
        )
    try:
        yield Service(child, log)
    finally:
        child.kill()
        child.wait()
