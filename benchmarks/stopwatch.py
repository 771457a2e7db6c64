"""Runs a command, then prints its wall time and peak memory.

A child's peak starts at its parent's size, so commands are started from this small process.
"""

import os
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - started} {usage.ru_maxrss * 1024}")
    sys.exit(os.waitstatus_to_exitcode(status))
