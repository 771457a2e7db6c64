"""A real writer stays small, ingests and answers its own commands, whatever its readers ask for."""

import itertools
import re
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from testbed.processes import wait_until
from tests.cli.support import call, service
from tests.delivery.support import START, pods, produce, settings_for
from whypending.model.settings.endpoint import USER, EndpointSettings
from whypending.sql.client import endpoint_file

pytestmark = [
    pytest.mark.servers,
    pytest.mark.skipif(sys.platform != "linux", reason="Memory is read from /proc."),
]

DB = "store.duckdb"
COUNT = "SELECT count(*) AS pods FROM pod_waits"
MOST_BYTES = 1_500_000_000
# A writer that is not bounded fails the test at this size, and leaves the machine alone.
SAFETY_NET_BYTES = 10_000_000_000


class Writer:
    """`whypending analyze`, with its default settings."""

    def __init__(self, process, kafka, folder):
        self._process, self._kafka, self._folder = process, kafka, folder
        self._published = process.wait_for(lambda: endpoint_file.read(str(folder / DB)), "the endpoint")
        self._proc = Path(f"/proc/{process.child.pid}")
        self._batches = itertools.count()
        self.pods_sent = 0

    def connect(self):
        host, port, password = self._published.host, self._published.port, self._published.password
        return psycopg.connect(host=host, port=port, user=USER, password=password, autocommit=True)

    def try_to_connect(self):
        """A client that has just left may still have its seat."""
        with suppress(psycopg.OperationalError):
            return self.connect()

    def command(self, *arguments):
        done = call(*arguments, "--db", DB, cwd=self._folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def send_pods(self):
        sent = pods(200, prefix=f"batch{next(self._batches)}", namespace="ml", created_at=START)
        produce(self._kafka, sent)
        self.pods_sent += len(sent)

    def await_pods(self):
        with wait_until(self.try_to_connect) as client:
            self._process.wait_for(lambda: client.execute(COUNT).fetchone() == (self.pods_sent,), "the pods")

    @contextmanager
    def staying_small_and_ingesting(self):
        (self._proc / "clear_refs").write_text("5")  # This resets the peak.
        self.send_pods()
        yield
        self.send_pods()
        self.await_pods()
        assert self.memory("VmHWM") < MOST_BYTES

    def memory(self, field):
        return int(re.search(rf"{field}:\s*(\d+) kB", (self._proc / "status").read_text())[1]) * 1024


@pytest.fixture(scope="module")
def analyzer(shared_broker, tmp_path_factory):
    if not shared_broker.running:
        shared_broker.start()
    folder, kafka = tmp_path_factory.mktemp("greedy"), settings_for(shared_broker)
    produce(kafka)
    source = ("--kafka", kafka.brokers, "--topic", kafka.topic)
    with service("analyze", *source, "--db", DB, "--listen", "127.0.0.1:0", cwd=folder) as process:
        resource.prlimit(process.child.pid, resource.RLIMIT_DATA, (SAFETY_NET_BYTES, SAFETY_NET_BYTES))
        yield Writer(process, kafka, folder)


def eight_at_once(analyzer, read):
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        clients = [stack.enter_context(analyzer.connect()) for _ in range(8)]
        return list(pool.map(read, clients))


def unless_stopped_for_ingestion(client, sql):
    """A batch that finds DuckDB's memory full stops the statement, and its client is told to run it again."""
    try:
        return client.execute(sql)
    except psycopg.errors.QueryCanceled as error:
        if "ingestion needed" not in str(error):
            raise


def test_eight_large_results_at_once_arrive_whole(analyzer):
    rows, text = 5000, "." * 50_000  # 250 MB, just within sql.max_result_bytes.
    all_answered = threading.Barrier(8, timeout=120)

    def read(client):
        streamed = client.cursor().stream(f"SELECT i, repeat('.', {len(text)}) FROM range({rows}) t(i)")
        with closing(streamed):
            try:
                first = next(streamed)
            finally:
                all_answered.wait()
            return sum(row == (i, text) for i, row in enumerate(itertools.chain([first], streamed)))

    with analyzer.staying_small_and_ingesting():
        assert eight_at_once(analyzer, read) == [rows] * 8


def test_memory_that_large_statements_freed_is_given_back(analyzer):
    all_ended = threading.Barrier(8, timeout=120)

    def read(client):
        unless_stopped_for_ingestion(client, "SELECT max(repeat('.', 50000 + i % 2)) FROM range(5000) t(i)")
        all_ended.wait()
        return analyzer.memory("VmRSS")

    analyzer.await_pods()
    before = analyzer.memory("VmRSS")
    assert max(eight_at_once(analyzer, read)) < before + 150_000_000


def test_eight_lists_that_fit_only_one_by_one_take_turns(analyzer):
    def read(client):
        return client.execute("SELECT len(range(20000000 + i)) FROM range(2) t(i)").fetchall()

    with analyzer.staying_small_and_ingesting():
        assert eight_at_once(analyzer, read) == [[(20_000_000,), (20_000_001,)]] * 8


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT generate_series(1, 400000000)",
        "SELECT len(range(i, 200000)) FROM range(2048) t(i)",
        "SELECT repeat('x', 2000000000)",
        "SELECT max(lpad(i::TEXT, 1000000, 'x')) FROM range(2048) t(i)",
        "SELECT max(length(wide || i)) FROM range(2048) t(i), (SELECT repeat('x', 1000000) AS wide)",
        "SELECT list_reduce(range(31), lambda text, _: text || text, 'x')",
        "SELECT list(i) FROM range(400000000) t(i)",
        "SELECT string_agg(md5(i::TEXT)) FROM range(400000000) t(i)",
    ],
)
def test_an_enormous_value_is_refused(analyzer, sql):
    with analyzer.staying_small_and_ingesting(), analyzer.connect() as client:
        with pytest.raises(psycopg.errors.OutOfMemory, match=r"(?i)memory"):
            wait_until(lambda: unless_stopped_for_ingestion(client, sql))
        assert client.execute("SELECT generate_series(1, 3)").fetchall() == [([1, 2, 3],)]


def test_idle_clients_do_not_lock_out_commands(analyzer):
    limit = EndpointSettings().max_connections
    with analyzer.staying_small_and_ingesting(), ExitStack() as stack:
        analyzer.await_pods()
        idle = [stack.enter_context(wait_until(analyzer.try_to_connect)) for _ in range(limit)]
        with pytest.raises(psycopg.OperationalError, match=r"sql\.max_connections"):
            analyzer.connect()
        assert "batch0-7" in analyzer.command("explain", "ml/batch0-7")
        analyzer.send_pods()
        counted = f"pods {analyzer.pods_sent}".split()
        wait_until(lambda: analyzer.command("sql", COUNT, "--format", "csv").split() == counted)
        assert [client.execute("SELECT 1").fetchone() for client in idle] == [(1,)] * limit
