"""What the figures were measured on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = {
    "DuckDB": "duckdb",
    "Polars": "polars",
    "kafka-python": "kafka-python",
    "kubernetes": "kubernetes",
}


def describe() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    libraries = ", ".join(f"{name} {version(package)}" for name, package in _LIBRARIES.items())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory / 2**30:.0f} GiB, load {os.getloadavg()[0]:.1f} at the start. "
        f"Python {platform.python_version()}, {libraries}."
    )
