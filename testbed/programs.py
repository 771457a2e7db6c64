"""Finds outside programs: in the cache that `make servers` fills, else on PATH."""

import os
import shutil
from pathlib import Path

_INSTALL_HINTS = {
    "java": "install Java 17 or later",
    "chromium": "install the chromium package",
    "npm": "install Node.js 20 or later",
    "psql": "install the postgresql-client package",
}
# Read once, since tests are run with the product's variables cleared and may move HOME.
CACHE = Path(
    os.environ.get("WHYPENDING_TEST_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whypending-tests"
)


class MissingProgramError(Exception):
    """The message says what to install."""


def find_program(name):
    found = shutil.which(name, path=CACHE / "programs" / "bin") or shutil.which(name)
    if found is None:
        hint = _INSTALL_HINTS.get(name, "install micromamba, then run `make servers`")
        raise MissingProgramError(f"{name} is missing: {hint}")
    return found


def find_kafka_class_path():
    if not any((CACHE / "kafka").glob("kafka_*.jar")):
        raise MissingProgramError("Kafka is missing: install Maven and Java 17, then run `make servers`")
    return str(CACHE / "kafka" / "*")
