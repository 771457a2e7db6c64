import io
import json
import logging
import shutil
import signal
import sys
from datetime import datetime
from typing import NamedTuple

import pytest

from tests.cli.support import NEVER_JOINED, NOW
from whypending import api
from whypending.cli import console
from whypending.cli.running import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self, status=1):
        """The error, once it is known to be short, alone and on the right stream."""
        assert (self.status, self.out) == (status, ""), self
        assert self.err.startswith("Error: ")
        assert len(self.err.splitlines()) <= 2, self.err
        assert "fault in whypending" not in self.err
        return self.err


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    monkeypatch.setattr(console, "_settings", console._settings)
    levels = {logger: logger.level for logger in (logging.root, logging.getLogger("whypending"))}
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def invoke(*arguments, stdin=b""):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())

    yield invoke
    for logger, level in levels.items():
        logger.setLevel(level)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def imported_store(tmp_path_factory):
    # Each file that imports this fixture gets a copy of it, and they share one store.
    db = tmp_path_factory.getbasetemp() / "imported.duckdb"
    if db.exists():
        return db
    settings = api.Settings(db=str(db))
    api.import_files([NEVER_JOINED], cluster="prod", now=datetime.fromisoformat(NOW), settings=settings)
    return db


@pytest.fixture
def store(imported_store, tmp_path):
    """The default store of the test's folder. It holds one pod whose node never joined."""
    return shutil.copy(imported_store, tmp_path / "whypending.duckdb")
