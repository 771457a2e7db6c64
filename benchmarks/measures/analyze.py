"""`analyze` draining a backlog from a real broker.

Times `analyze --until-idle` into a new store, from one Apache Kafka broker on the same machine.

Baselines: release 1.0.0 on the same topic; and one run of a kafka-python loop that calls `json.loads` on the
same records, sent one to a message.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import median

from kafka import KafkaProducer

from benchmarks import streams, versions
from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, WHYPENDING, Finished, baseline, first_row, timed
from benchmarks.rows import Amount, Row, compared, figure
from benchmarks.versions import Version
from whypending.ingest.kafka import KafkaSink
from whypending.model.records import PodRecord
from whypending.model.settings import KafkaSettings

_CHUNK = 10_000


def measure(bench: Bench) -> Iterator[Row]:
    lines = list(streams.stream(bench, "records", bench.large(400_000, least=2000)))
    broker = bench.broker.address
    blocks, singles = (KafkaSettings(brokers=broker, topic=bench.broker.new_topic_name()) for _ in range(2))
    pods = _send_blocks(blocks, lines)
    _send_singly(singles, lines)

    turns = [[_drain(bench, blocks, pods, each) for each in versions.both(bench)] for _ in range(bench.turns)]
    seconds = (median(run.seconds for run in own) for own in zip(*turns, strict=True))
    rates = [Amount(len(lines) / each, "records/s") for each in seconds]
    what = f"`analyze` on a backlog of {len(lines):,} records, median of {len(turns)}"
    yield versions.against_release(what, rates, "at least", 1)
    bare = baseline("consume", broker, singles.topic, len(lines), cwd=bench.folder())
    bare_rate = Amount(len(lines) / bare.seconds, "records/s")
    yield compared("the same", rates[0], bare_rate, "kafka-python and `json.loads`", "at least", 1)
    yield figure("its peak memory", Amount(max(ours.peak_mb for ours, *_ in turns), "MB"), under=1000)


def _drain(bench: Bench, kafka: KafkaSettings, pods: int, version: Version) -> Finished:
    folder, source = bench.folder(), ("--kafka", kafka.brokers, "--topic", kafka.topic)
    run = timed(*WHYPENDING, "analyze", *source, "--until-idle", cwd=folder, version=version)
    (stored,) = first_row(folder / STORE, "SELECT count(*) FROM pod_waits")
    require(stored >= pods, f"only {stored} of {pods} pods reached the tables of {version.name}")
    return run


def _send_blocks(settings: KafkaSettings, lines: Sequence[bytes]) -> int:
    pods = set()
    with KafkaSink(settings) as sink:
        for start in range(0, len(lines), _CHUNK):
            records = streams.decoded(lines[start : start + _CHUNK])
            pods |= {record.uid for record in records if isinstance(record, PodRecord)}
            sink.send(records)
    return len(pods)


def _send_singly(settings: KafkaSettings, lines: Sequence[bytes]) -> None:
    KafkaSink(settings).close()  # Makes the topic.
    options = {"compression_type": settings.compression, "linger_ms": 50, "batch_size": 500_000}
    with closing(KafkaProducer(bootstrap_servers=settings.brokers, **options)) as producer:
        for start in range(0, len(lines), _CHUNK):
            partition = start // _CHUNK % settings.partitions
            sent = [
                producer.send(settings.topic, line, partition=partition)
                for line in lines[start : start + _CHUNK]
            ]
            producer.flush()
            require(all(each.succeeded() for each in sent), "the broker did not take the baseline's records")
