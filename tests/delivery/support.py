"""Records to send, and ways to read them back."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from kafka import KafkaProducer

from whypending.ingest.kafka import KafkaSink, KafkaSource
from whypending.model.records import Heartbeat, PodRecord
from whypending.model.settings import KafkaSettings

START = datetime(2026, 3, 1, tzinfo=UTC)


def settings_for(broker, **changes):
    usual = {"brokers": broker.address, "topic": broker.new_topic_name(), "partitions": 1}
    return KafkaSettings(**usual | changes)


def pods(count, cluster="c", prefix="pod", **fields):
    return [
        PodRecord(cluster=cluster, uid=f"{prefix}-{n}", name=f"{prefix}-{n}", **fields) for n in range(count)
    ]


def heartbeat(minute, kind="Pod"):
    at = START + timedelta(minutes=minute)
    return Heartbeat(cluster="c", kind=kind, started_at=at, ended_at=at + timedelta(minutes=1))


def produce(settings, *messages):
    with KafkaSink(settings) as sink:
        for records in messages:
            sink.send(records)
            sink.flush()


def produce_bytes(settings, *values):
    with closing(KafkaProducer(bootstrap_servers=settings.brokers)) as producer:
        for value in values:
            producer.send(settings.topic, value, key=b"c").get(30)


def drain(source):
    records = []
    while True:
        delivery = source.poll(100_000, 0.05)
        records += delivery.records
        if source.caught_up():
            return records, delivery.positions


def consume(settings, stored=None):
    with KafkaSource(settings, stored or {}) as source:
        return drain(source)


def poll_for(source, count):
    """As a running analyzer reads: by `poll` alone."""
    records = []
    deadline = time.monotonic() + 60
    while len(records) < count:
        assert time.monotonic() < deadline, records
        records += source.poll(100_000, 0.2).records
    return records
