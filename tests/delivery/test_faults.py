"""Faults of a real broker."""

import random

import pytest
from kafka import TopicPartition

from testbed.processes import free_port, wait_until
from tests.delivery.support import consume, heartbeat, pods, poll_for, produce, produce_bytes, settings_for
from whypending.ingest.codec import encode_records
from whypending.ingest.kafka import KafkaSink, KafkaSource, check_broker
from whypending.model.errors import KafkaError
from whypending.model.records import Rejected
from whypending.model.settings import KafkaSettings

pytestmark = pytest.mark.servers


@pytest.mark.parametrize("start", [KafkaSink, lambda settings: KafkaSource(settings, {})])
def test_broker_down_at_start(start):
    with pytest.raises(KafkaError, match=r"Cannot reach Kafka at 127.0.0.1:\d+ \(.*refused") as caught:
        start(KafkaSettings(brokers=f"127.0.0.1:{free_port()}", timeout_seconds=0.5))
    assert str(caught.value).count("\n") == 0


def test_broker_down_mid_stream_bounds_memory_and_loses_nothing(broker):
    settings = settings_for(broker, timeout_seconds=2, buffer_bytes=20_000)
    with KafkaSink(settings, patience=3) as sink, KafkaSource(settings, {}) as source:
        abandoned = KafkaSink(settings, patience=0.1)
        taken = pods(10, prefix="before")
        sink.send(taken)
        received = poll_for(source, 10)
        broker.kill()
        with pytest.raises(KafkaError, match="Kafka at"):
            for number in range(1000):
                batch = [*pods(50, prefix=f"during-{number}"), heartbeat(number)]
                sink.send(batch)
                taken += batch
        assert 20_000 <= sink.buffered_bytes < 25_000
        abandoned.send(pods(1, prefix="abandoned"))
        with pytest.raises(KafkaError, match="bytes of records were not delivered"):
            abandoned.close()
        wait_until(lambda: sink.problem and not source.poll(10, 0.1).records and source.problem)
        with pytest.raises(KafkaError, match="Cannot reach Kafka"):
            source.caught_up()
        broker.start()
        wait_until(lambda: not sink.buffered_bytes and not sink.problem, 60)
        received += poll_for(source, len(taken) - 10)
        assert source.problem is None
    assert received == taken


def create_topic(broker, settings, configs):
    with broker.admin() as admin:
        admin.create_topics(
            {settings.topic: {"num_partitions": 1, "configs": configs}}, wait_for_metadata=True
        )


def test_compacted_topic_fails_the_check(broker):
    settings = settings_for(broker)
    create_topic(broker, settings, {"cleanup.policy": "compact,delete"})
    with pytest.raises(KafkaError, match="is compacted"):
        check_broker(settings)


def test_topic_that_compresses_with_a_missing_codec_names_the_package(broker, monkeypatch):
    settings = settings_for(broker)
    create_topic(broker, settings, {"compression.type": "snappy"})
    produce(settings, pods(1))
    monkeypatch.setattr("kafka.codec.has_snappy", lambda: False)
    with pytest.raises(KafkaError, match=r"holds snappy data\. pip install python-snappy"):
        consume(settings)


@pytest.mark.parametrize("limited_by", ["topic", "settings"])
def test_message_too_large_is_split_and_a_record_too_large_leaves_a_gap(broker, limited_by):
    settings = settings_for(broker, max_message_bytes=8000 if limited_by == "settings" else 900_000)
    if limited_by == "topic":
        create_topic(broker, settings, {"max.message.bytes": "8000"})
    noise = random.Random(1).randbytes
    small = [pods(1, prefix=f"small-{number}", message=noise(200).hex())[0] for number in range(200)]
    huge = pods(1, prefix="huge", namespace="ml", message=noise(20_000).hex())
    produce(settings, [*small, heartbeat(0), *huge, heartbeat(1, "Node"), heartbeat(1), heartbeat(2)])
    *records, rejected, node_beat, pod_beat = consume(settings)[0]
    assert records == [*small, heartbeat(0)]
    assert (rejected.position, rejected.cluster) == ("ml/huge-0", "c")
    assert "do not fit" in rejected.error
    assert (node_beat, pod_beat) == (heartbeat(1, "Node"), heartbeat(2))


def test_unreadable_message_is_rejected_and_the_rest_go_on(broker):
    settings = settings_for(broker)
    produce(settings)
    produce_bytes(settings, b"\xff\x00 not JSON", None, encode_records(pods(1)))
    garbage, empty, pod = consume(settings)[0]
    assert (garbage.position, empty.position) == ("partition 0 offset 0 line 1", "partition 0 offset 1")
    assert [pod] == pods(1)


def test_record_from_a_newer_version_is_rejected_and_its_neighbours_kept(broker):
    settings = settings_for(broker)
    produce(settings)
    produce_bytes(settings, b'{"type":"pod.v2","cluster":"c"}\n' + encode_records(pods(1)))
    rejected, pod = consume(settings)[0]
    assert "newer version" in rejected.error
    assert [pod] == pods(1)


def test_offsets_that_retention_has_passed_are_reported_once_and_leave_a_gap(broker):
    settings = settings_for(broker)
    produce(settings, [heartbeat(0)])
    _, stored = consume(settings)
    produce(settings, pods(1, prefix="lost"), pods(1, prefix="lost"), [heartbeat(1), *pods(1), heartbeat(2)])
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(settings.topic, 0): 3})
    (loss, *records), stored = consume(settings, stored)
    assert "2 messages were deleted unread" in loss.error
    assert records == [*pods(1), heartbeat(2)]
    assert consume(settings, stored)[0] == []


def test_retention_that_passes_a_running_source_is_reported(broker):
    settings = settings_for(broker)
    with KafkaSource(settings, {}) as source, broker.admin() as admin:
        produce(settings, pods(1, prefix="lost"), pods(1))
        admin.delete_records({TopicPartition(settings.topic, 0): 1})
        loss, pod = poll_for(source, 2)
    assert isinstance(loss, Rejected)
    assert [pod] == pods(1)


def delete_topic(broker, settings):
    with broker.admin() as admin:
        admin.delete_topics([settings.topic])
    wait_until(lambda: check_broker(settings) is None)


def test_topic_made_anew_is_read_from_its_start_even_if_it_is_longer(broker):
    settings = settings_for(broker)
    produce(settings, pods(1, prefix="old"))
    _, stored = consume(settings)
    delete_topic(broker, settings)
    produce(settings, pods(1, prefix="a"), [heartbeat(1), *pods(1, prefix="b"), heartbeat(2)])
    (loss, *records), renewed = consume(settings, stored)
    assert "made anew" in loss.error
    # The first heartbeat may vouch for records that went with the old topic.
    assert records == [*pods(1, prefix="a"), *pods(1, prefix="b"), heartbeat(2)]
    assert renewed[0].topic_id != stored[0].topic_id


def test_topic_deleted_under_a_running_sink_and_source(broker):
    settings = settings_for(broker, timeout_seconds=2)
    with KafkaSink(settings, patience=60) as sink, KafkaSource(settings, {}) as source:
        sink.send(pods(1, prefix="old"))
        poll_for(source, 1)
        delete_topic(broker, settings)
        sink.send(pods(1, prefix="new"))
        loss, pod = poll_for(source, 2)
    assert "made anew" in loss.error
    assert pod.name == "new-0"
