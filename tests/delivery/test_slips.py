"""`analyze` on the real broker meets odd records, lost ones, and mistyped settings."""

import json
from pathlib import Path

import pytest
from kafka import TopicPartition

from tests.cli.conftest import cli  # noqa: F401
from tests.delivery.support import START, heartbeat, pods, produce, produce_bytes, settings_for
from whypending import api
from whypending.ingest.codec import encode_records
from whypending.ingest.kafka import check_broker

pytestmark = pytest.mark.servers

ODD = Path(__file__).with_name("odd")


@pytest.fixture
def kafka(broker):
    return settings_for(broker)


@pytest.fixture
def analyze(cli, kafka):  # noqa: F811
    def until_idle(topic=kafka.topic):
        source = ("--kafka", kafka.brokers, "--topic", topic)
        return cli("analyze", "--until-idle", "--listen", "127.0.0.1:0", *source)

    return until_idle


@pytest.fixture
def rows(tmp_path):
    return lambda sql: api.sql(sql, settings=api.Settings(db=str(tmp_path / "whypending.duckdb"))).rows


def covered_minutes(rows):
    stretches = rows("SELECT started_at, ended_at FROM coverage WHERE kind = 'Pod' ORDER BY 1")
    return [tuple((at - START).total_seconds() / 60 for at in stretch) for stretch in stretches]


def test_odd_records_are_analysed_and_hold_up_nothing(kafka, analyze, rows):
    produce(kafka)
    api.import_files([ODD], cluster="odd", to_kafka=True, settings=api.Settings(kafka=kafka))
    produce(kafka, [*pods(1, created_at=START), heartbeat(0)])
    done = analyze()
    assert done.status == 0, done.err
    assert rows("SELECT cluster, pod, image_pull_seconds FROM pod_waits ORDER BY 1") == [
        ("c", "pod-0", None),
        ("odd", "p", None),
    ]
    assert rows("SELECT failure_class, year(triggered_at) FROM scale_ups") == [("cloud_stockout", 2026)]
    assert rows("FROM rejected_records") == []


@pytest.mark.parametrize("loss", ["offsets", "garbage", "newer version"])
def test_a_loss_is_a_gap_even_if_the_analyzer_restarts_before_the_next_heartbeat(
    broker, kafka, analyze, rows, loss
):
    produce(kafka, [heartbeat(0)])
    if loss == "offsets":
        assert analyze().status == 0
        produce(kafka, pods(1))
        with broker.admin() as admin:
            admin.delete_records({TopicPartition(kafka.topic, 0): 2})
    else:
        newer = encode_records(pods(1)).replace(b"pod.v1", b"pod.v2")
        produce_bytes(kafka, b"\xff not JSON" if loss == "garbage" else newer)
    assert analyze().status == 0
    produce(kafka, [heartbeat(1), heartbeat(2)])
    assert analyze().status == 0
    assert covered_minutes(rows) == [(0, 1), (2, 3)]


def test_a_mistyped_topic_is_named_is_not_created_and_costs_no_offset(broker, kafka, analyze, rows, cli):  # noqa: F811
    produce(kafka, [heartbeat(0)])
    assert analyze().status == 0
    typo = settings_for(broker, topic=f"{kafka.topic}x")
    done = analyze(topic=typo.topic)
    assert done.status == 1
    assert f"Kafka has no topic {typo.topic}. Did you mean {kafka.topic}?" in done.err
    assert check_broker(typo) is None
    checks = cli("doctor", "--json", "--kafka", kafka.brokers, "--topic", typo.topic).out
    assert [check["status"] for check in json.loads(checks) if check["subject"] == "kafka"] == ["warning"]

    produce(typo, [heartbeat(1)])
    assert analyze(topic=typo.topic).status == 0
    assert rows("SELECT topic, next_offset FROM work.positions ORDER BY 1") == [
        (kafka.topic, 1),
        (typo.topic, 1),
    ]


def test_another_shards_store_is_refused(broker, analyze, tmp_path):
    kafka = settings_for(broker, partitions=2)
    produce(kafka, [heartbeat(0)])
    for shard, status in (("1/2", 0), ("2/2", 1), ("1/1", 1)):
        (tmp_path / "whypending.toml").write_text(f'[kafka]\nshard = "{shard}"')
        done = analyze(topic=kafka.topic)
        assert done.status == status
        assert not status or f"This store is shard 1/2, and kafka.shard is {shard}" in done.err
