"""Runs the command line, and signals its own process at a chosen step. The product knows nothing of it.

    python driver.py '{"after": ["INSERT INTO hot.pod_facts", "COMMIT"]}' analyze --kafka ...

`after` is parts of SQL statements, which must be executed in that order; the signal follows the last.
`signal` defaults to SIGKILL. `migration` is SQL that stands for a later release's migration.
"""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import duckdb

from whypending.cli import main
from whypending.sql.store import schema

# Steps of a migration that are not SQL.
HALF_COPIED = "half of the file is copied"
COPIED = "the file is copied"


class Trap:
    def __init__(self, steps, number):
        self._steps, self._number = list(steps), number

    def passed(self, statement):
        if self._steps and self._steps[0] in statement:
            del self._steps[0]
            if not self._steps:
                os.kill(os.getpid(), self._number)


class Observed:
    """A DuckDB connection that tells the trap of each statement."""

    def __init__(self, connection, trap):
        self._connection, self._trap = connection, trap

    def __getattr__(self, name):
        return getattr(self._connection, name)

    def execute(self, statement, *parameters):
        result = self._connection.execute(statement, *parameters)
        self._trap.passed(getattr(statement, "query", statement))
        return result

    def commit(self):
        self._connection.commit()
        self._trap.passed("COMMIT")


def install(after=(), migration=None, **options):
    trap = Trap(after, options.get("signal", signal.SIGKILL))
    connect, copy, released = duckdb.connect, shutil.copyfile, schema.migrations()

    def copy_in_two_steps(source, target):
        if HALF_COPIED in after:
            content = Path(source).read_bytes()
            Path(target).write_bytes(content[: len(content) // 2])
            trap.passed(HALF_COPIED)
        copy(source, target)
        trap.passed(COPIED)

    duckdb.connect = lambda *arguments, **keywords: Observed(connect(*arguments, **keywords), trap)
    shutil.copyfile = copy_in_two_steps
    if migration:
        schema.migrations = lambda: [*released, migration]


if __name__ == "__main__":
    install(**json.loads(sys.argv[1]))
    main(sys.argv[2:])
