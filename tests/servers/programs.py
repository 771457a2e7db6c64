"""Skips a test whose outside program is missing."""

import os

import pytest

from testbed.programs import CACHE, MissingProgramError, find_program

NO_SKIPS = bool(os.environ.get("WHYPENDING_TEST_NO_SKIPS"))


def require_pgjdbc():
    """The path of the driver's jar. Without it the test skips, which CI counts as a failure."""
    for jar in (CACHE / "pgjdbc").glob("postgresql-*.jar"):
        return str(jar)
    return pytest.skip("pgJDBC is missing: install Maven and Java 17, then run `make servers`")


def require_program(name):
    """The program's path. Without it the test skips, which CI counts as a failure."""
    try:
        return find_program(name)
    except MissingProgramError as error:
        pytest.skip(str(error))
