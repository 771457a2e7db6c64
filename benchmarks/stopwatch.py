"""Runs a command, then prints its wall time, CPU time and peak memory.

A child's peak memory is never below its parent's size, so commands are started from this small process.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

# A command that grows past this is ended, so that the machine does not run out of memory.
LIMIT_BYTES = 4_000_000_000


def _guard(pid: int) -> None:
    with suppress(OSError):
        while (
            int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") <= LIMIT_BYTES
        ):
            time.sleep(0.1)
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    started = time.perf_counter()
    child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
    threading.Thread(target=_guard, args=[child], daemon=True).start()
    _, status, usage = os.wait4(child, 0)
    print(f"\n{time.perf_counter() - started} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss * 1024}")
    sys.exit(os.waitstatus_to_exitcode(status))
