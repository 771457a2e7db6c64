"""`analyze`, as a process on the real broker, meets a fault in the middle of a batch."""

import shutil
import signal
from types import SimpleNamespace

import pytest

from testbed.tables import contents, differences
from tests.delivery.support import consume, produce, produce_bytes, settings_for
from tests.engine.stores import loaded, simulated
from tests.resilience.support import DB, changed, driven, error_of, run, run_short_of_room, stored
from whypending.ingest.codec import encode_records
from whypending.model.records import PodRecord
from whypending.model.settings import Settings
from whypending.simulate import story_fleet
from whypending.writer.analyzer import Analyzer
from whypending.writer.positions import claim_shard

pytestmark = pytest.mark.servers

FACTS = "INSERT INTO hot.pod_facts"
POSITIONS = "INSERT INTO work.positions"


@pytest.fixture(scope="module")
def backlog(shared_broker, tmp_path_factory):
    """A store that has read the start of a story, and a topic whose one unread message is the rest."""
    if not shared_broker.running:
        shared_broker.start()
    records, _ = simulated(story_fleet("never_joined_silently"))
    pods = [number for number, record in enumerate(records) if isinstance(record, PodRecord)]
    middle = pods[len(pods) // 3]
    kafka, path = settings_for(shared_broker), tmp_path_factory.mktemp("backlog") / DB
    produce(kafka, records[:middle])
    with Analyzer.open(Settings(db=str(path))) as analyzer:
        claim_shard(analyzer.store, kafka)
        first, positions = consume(kafka)
        analyzer.apply(first, positions.values())
        analyzer.catch_up()
    produce_bytes(kafka, encode_records(records[middle:]))
    command = (
        "analyze",
        "--kafka",
        kafka.brokers,
        "--topic",
        kafka.topic,
        "--db",
        DB,
        "--listen",
        "127.0.0.1:0",
    )
    clean = contents(loaded(records, Settings(db=":memory:")))
    assert clean["pod_waits"] and clean["scale_ups"]
    return SimpleNamespace(path=path, before=stored(path), kafka=kafka, analyze=command, clean=clean)


@pytest.fixture
def folder(backlog, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(backlog.path, tmp_path / "data")
    return tmp_path / "data"


def assert_batch_is_whole(backlog, folder):
    with Analyzer.open(Settings(db=str(folder / DB))) as analyzer:
        assert consume(backlog.kafka, analyzer.positions())[0] == []
        analyzer.catch_up()
        assert differences(contents(analyzer), backlog.clean) == {}


def assert_a_restart_recovers(backlog, folder):
    done = run(driven(*backlog.analyze, "--until-idle"), folder)
    assert done.returncode == 0, done.stderr
    assert_batch_is_whole(backlog, folder)


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(FACTS, id="facts stored"),
        pytest.param("INSERT INTO hot.pod_lives", id="subjects read"),
        pytest.param("DELETE FROM work.coverage", id="coverage half replaced"),
        pytest.param("DELETE FROM hot.pod_waits", id="conclusions half replaced"),
        pytest.param(POSITIONS, id="offsets stored"),
    ],
)
def test_kill_9_inside_a_batch_leaves_no_trace_of_it(backlog, folder, step):
    done = run(driven(*backlog.analyze, "--until-idle", after=[step]), folder)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert changed(backlog.before, stored(folder / DB)) == set()


def test_kill_9_just_before_the_commit_and_a_restart_applies_the_batch_once(backlog, folder):
    done = run(
        driven(*backlog.analyze, "--until-idle", after=[POSITIONS, "INSERT INTO work.clusters"]), folder
    )
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert changed(backlog.before, stored(folder / DB)) == set()
    assert_a_restart_recovers(backlog, folder)


@pytest.mark.parametrize(
    "step",
    [
        pytest.param("COMMIT", id="just committed"),
        pytest.param("INSERT INTO history.pod_waits", id="half moved to history"),
    ],
)
def test_kill_9_after_the_commit_keeps_the_batch_with_its_offsets(backlog, folder, step):
    done = run(driven(*backlog.analyze, "--until-idle", after=[POSITIONS, step]), folder)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert_batch_is_whole(backlog, folder)


def test_sigterm_inside_a_batch_finishes_it_and_exits_0(backlog, folder):
    done = run(driven(*backlog.analyze, after=[FACTS], signal=signal.SIGTERM), folder)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in folder.iterdir()] == [DB]
    assert_batch_is_whole(backlog, folder)


def test_a_full_disk_fails_the_batch_by_name_and_loses_nothing(backlog, folder):
    done = run_short_of_room(driven(*backlog.analyze, "--until-idle"), folder, 16 * 1024)
    assert "Check the disk's free space" in error_of(done)
    assert changed(backlog.before, stored(folder / DB)) == set()
    assert_a_restart_recovers(backlog, folder)
