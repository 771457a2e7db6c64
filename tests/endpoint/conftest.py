import os
import subprocess

import duckdb
import pytest

from tests.endpoint.stores import TABLES, connect, serving
from tests.servers.programs import require_program
from whypending.sql.client.lockdown import lock_down


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endpoint")
    (folder / "backups").mkdir()
    return folder


@pytest.fixture(scope="module")
def writer(folder):
    with duckdb.connect(folder / "live.duckdb", config={"memory_limit": "512MiB"}) as connection:
        connection.execute(TABLES)
        lock_down(connection, allowed_directory=str(folder / "backups"))
        yield connection


@pytest.fixture(scope="module")
def endpoint(writer, folder):
    with serving(writer, folder / "live.duckdb") as endpoint:
        yield endpoint


@pytest.fixture
def client(endpoint):
    with connect(endpoint) as connection:
        yield connection


@pytest.fixture
def db(tmp_path):
    """A name under which a test can start an endpoint with settings of its own."""
    return str(tmp_path / "store.duckdb")


@pytest.fixture
def psql(endpoint):
    program = require_program("psql")

    def run(script):
        done = subprocess.run(
            [program, "-X", "-At", "-v", "ON_ERROR_STOP=1", endpoint.url],
            input=script,
            env={"PATH": os.environ["PATH"], "PGPASSWORD": endpoint.password},
            capture_output=True,
            text=True,
            timeout=30,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run
