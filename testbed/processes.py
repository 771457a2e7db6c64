"""Child processes, loopback ports and waiting."""

import socket
import subprocess
import time

_handed_out = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def wait_until(condition, timeout=30, what=None):
    """Polls until the condition gives something true, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or 'a condition'}")
        # A costly condition is asked less often, to leave the CPU to whatever is being waited for.
        time.sleep(min(pause + 2 * (time.monotonic() - asked), 0.3))
        pause = min(2 * pause, 0.05)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A server that logs to a file and can be killed and started again."""

    def __init__(self, command, log):
        self.command = [str(word) for word in command]
        self.log = log
        self._child = None

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    def start(self):
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self):
        if self._child is not None:
            self._child.kill()
            self._child.wait()

    def wait_until(self, ready, timeout=120):
        wait_until(lambda: not self.running or ready(), timeout, what=f"{self.command[0]}; see {self.log}")
        if not self.running:
            raise RuntimeError(f"{self.command[0]} exited:\n{self.log.read_text()[-3000:]}")
