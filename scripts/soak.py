"""Sends simulated records through a real broker, with kills at seeded moments, and checks the tables.

    make servers && .venv/bin/python -m scripts.soak --records 1000000 --kills 50

The stream is cut into one slice for each kill. While a slice is on its way, the producer, the analyzer or
the broker gets SIGKILL and is started again. At the end, every public relation and every stored fact must
equal those of a store that was loaded with the same records and no broker. Exits 1 if any differs.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from testbed.broker import Broker
from testbed.monitoring import get, metric
from testbed.processes import Process, free_port, wait_until
from testbed.programs import MissingProgramError
from testbed.tables import contents, differences, rows
from whypending.ingest.codec import decode_records, encode_records
from whypending.model.records import Record
from whypending.model.settings import KafkaSettings, Settings

VICTIMS = ("producer", "analyzer", "broker")
# A slice is sent over this long, so that a kill lands while messages are in flight and a batch is running.
_SLICE_SECONDS = 2.0
_SENDS_PER_SLICE = 40
_PATIENCE_SECONDS = 900
_PUBLIC_RELATIONS = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'main' ORDER BY 1"


class Kill(NamedTuple):
    victim: str
    after_seconds: float


def plan_kills(count: int, seed: int) -> list[Kill]:
    """The kills, shared evenly among the victims, in a seeded order."""
    chance = random.Random(seed)
    victims = [VICTIMS[number % len(VICTIMS)] for number in range(count)]
    chance.shuffle(victims)
    return [Kill(victim, chance.uniform(0.2, 1) * _SLICE_SECONDS) for victim in victims]


def write_slices(folder: Path, records: int, count: int, seed: int) -> list[Path]:
    from whypending.simulate import Simulation, busy_fleet

    # A fleet's size is only roughly what is asked for, so a longer one is cut.
    stream = chain.from_iterable(Simulation(busy_fleet(10 * records, seed=seed)).records(1000))
    paths = [folder / f"slice-{number:04}.jsonl" for number in range(count)]
    for number, path in enumerate(paths):
        size = records * (number + 1) // count - records * number // count
        part = list(islice(stream, size))
        if len(part) < size:
            raise RuntimeError(f"The simulated fleet ended before {records:,} records.")
        path.write_bytes(encode_records(part))
    return paths


def read_slice(path: Path) -> list[Record]:
    return decode_records(path.read_bytes(), str(path), "")


def produce(brokers: str, topic: str, folder: str) -> None:
    """The producer. It sends each slice that has been released, and marks it once the broker has all of it.

    After a kill it sends the whole slice again, as a watcher repeats itself when it lists again.
    """
    from whypending.ingest.kafka import KafkaSink

    with KafkaSink(KafkaSettings(brokers=brokers, topic=topic), patience=_PATIENCE_SECONDS) as sink:
        for path in sorted(Path(folder).glob("slice-*.jsonl")):
            if path.with_suffix(".delivered").exists():
                continue
            wait_until(path.with_suffix(".released").exists, _PATIENCE_SECONDS)
            records = read_slice(path)
            path.with_suffix(".begun").touch()
            step = -(-len(records) // _SENDS_PER_SLICE)
            for start in range(0, len(records), step):
                sink.send(records[start : start + step])
                time.sleep(_SLICE_SECONDS / _SENDS_PER_SLICE)
            sink.flush()
            path.with_suffix(".delivered").touch()


def run_with_kills(broker: Broker, folder: Path, slices: list[Path], kills: list[Kill]) -> Path:
    """Returns the store, once an analyzer has read the whole topic."""
    store, topic, port = folder / "soaked.duckdb", broker.new_topic_name(), free_port()
    # An empty settings file keeps one in the current folder from applying.
    (folder / "empty.toml").touch()
    analyze = [sys.executable, "-m", "whypending", "analyze", "--db", store]
    analyze += ["--kafka", broker.address, "--topic", topic]
    analyze += ["--listen", "127.0.0.1:0", "--config", folder / "empty.toml", "--log-level", "debug"]
    program = "import sys; from scripts.soak import produce; produce(*sys.argv[1:])"
    analyzer = Process([*analyze, "--metrics-listen", port], folder / "analyzer.log")
    producer = Process(
        [sys.executable, "-c", program, broker.address, topic, folder], folder / "producer.log"
    )
    parts = {"producer": producer, "analyzer": analyzer, "broker": broker}

    def await_mark(path: Path, mark: str) -> None:
        # The producer exits by itself after the last slice, and at no other time.
        exists = path.with_suffix(mark).exists
        wait_until(lambda: exists() or not producer.running, _PATIENCE_SECONDS, what=f"{path.stem}{mark}")
        if not exists():
            raise RuntimeError(f"The producer exited:\n{producer.log.read_text()[-3000:]}")

    def is_keeping_up() -> bool:
        return get(port, "/readyz")[0] == 200 and metric(port, "kafka_lag_messages") == 0

    with ExitStack() as stack:
        for process in (analyzer, producer):
            stack.callback(process.kill)
            process.start()
        for number, (path, kill) in enumerate(zip(slices, kills, strict=True), 1):
            # Otherwise a kill could hit an analyzer that is still starting, or one that is far behind.
            analyzer.wait_until(is_keeping_up, _PATIENCE_SECONDS)
            path.with_suffix(".released").touch()
            await_mark(path, ".begun")
            time.sleep(kill.after_seconds)
            if kill.victim != "producer" and not parts[kill.victim].running:
                raise RuntimeError(f"The {kill.victim} exited by itself. Its log is under {folder}.")
            parts[kill.victim].kill()
            _say(
                f"kill {number} of {len(kills)}: the {kill.victim}, {kill.after_seconds:.2f} s into its slice"
            )
            parts[kill.victim].start()
            await_mark(path, ".delivered")
        analyzer.wait_until(is_keeping_up, _PATIENCE_SECONDS)
    # That analyzer has been killed as well. The last one finishes the topic and all waiting work.
    with analyzer.log.open("ab") as log:
        subprocess.run([*map(str, analyze), "--until-idle"], stderr=log, check=True)
    return store


def load_cleanly(store: Path, slices: list[Path]) -> Path:
    from whypending.writer.analyzer import Analyzer

    with Analyzer.open(Settings(db=str(store))) as analyzer:
        analyzer.load(map(read_slice, slices))
    return store


def compare(soaked: Path, clean: Path, only: Sequence[str] = ()) -> tuple[dict[str, int], dict[str, Any]]:
    """The clean store's rows by relation, and a few rows of each relation that differs."""
    from whypending.analytics.facts import FACT_TABLES
    from whypending.writer.analyzer import Analyzer

    sizes, found = {}, {}
    with Analyzer.open(Settings(db=str(soaked))) as got, Analyzer.open(Settings(db=str(clean))) as wanted:
        # A lost record need not change a public relation, so the facts are compared too.
        facts = [f"work.{table}" for table in FACT_TABLES]
        for relation in only or [name for (name,) in rows(wanted, _PUBLIC_RELATIONS)] + facts:
            expected = contents(wanted, [relation])
            sizes[relation] = expected[relation].total()
            found |= differences(contents(got, [relation]), expected)
    return sizes, found


def soak(
    broker: Broker, folder: Path, *, records: int, kills: int, seed: int
) -> tuple[dict[str, int], dict[str, Any]]:
    """Returns what `compare` does."""
    slices = write_slices(folder, records, kills, seed)
    soaked = run_with_kills(broker, folder, slices, plan_kills(kills, seed))
    return compare(soaked, load_cleanly(folder / "clean.duckdb", slices))


def _say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--records", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--kills", type=int, default=50, help="default: %(default)s")
    parser.add_argument(
        "--seed", type=int, default=0, help="of the fleet and the kills; default: %(default)s"
    )
    options = parser.parse_args()
    if not 1 <= options.kills <= options.records:
        parser.error("--kills must be at least 1, and no more than --records")

    started, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="whypending-soak-"))
    _say(f"Stores and logs are in {folder}, which is removed if the soak passes.")
    try:
        broker = Broker(folder)
    except MissingProgramError as error:
        shutil.rmtree(folder)
        parser.exit(1, f"{error}\n")
    with broker:
        sizes, found = soak(broker, folder, records=options.records, kills=options.kills, seed=options.seed)

    victims = Counter(kill.victim for kill in plan_kills(options.kills, options.seed))
    print(f"{options.records:,} simulated records, seed {options.seed}, {time.monotonic() - started:.0f} s")
    print(f"{options.kills} kills: {', '.join(f'{victims[victim]} of the {victim}' for victim in VICTIMS)}")
    print(f"{len(sizes)} relations with {sum(sizes.values()):,} rows compared; {len(found)} differ")
    for relation, sample in found.items():
        print(f"{relation}: {sample}")
    if not found:
        shutil.rmtree(folder)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
