"""Records through a healthy broker."""

from contextlib import closing

import pytest
from kafka import KafkaProducer
from msgspec.structs import replace

from tests.delivery.support import consume, drain, pods, produce, settings_for
from whypending.ingest.codec import encode_records
from whypending.ingest.kafka import KafkaSink, KafkaSource, check_broker
from whypending.ingest.sink import SinkClosedError
from whypending.model.errors import ConfigError, KafkaError

pytestmark = pytest.mark.servers


@pytest.mark.parametrize("compression", ["zstd", "gzip", "none"])
def test_each_clusters_records_arrive_in_order_as_few_messages(broker, compression):
    settings = settings_for(broker, partitions=3, compression=compression, max_message_bytes=50_000)
    sent = [record for pair in zip(pods(2000, "a"), pods(2000, "b"), strict=True) for record in pair]
    produce(settings, sent)
    records, positions = consume(settings)
    assert sorted(records, key=lambda record: record.cluster) == pods(2000, "a") + pods(2000, "b")
    assert sum(position.next_offset for position in positions.values()) < 10


def test_reading_resumes_from_the_stored_positions_and_commits_no_group(broker):
    settings = settings_for(broker)
    produce(settings, pods(3, prefix="a"), pods(3, prefix="b"), pods(3, prefix="c"))
    with KafkaSource(settings, {}) as source:
        assert (source.lag(), source.caught_up()) == (3, False)
        stored = source.poll(2, 30)
        source.poll(2, 30)
        assert source.lag() == 1
    assert stored.records == pods(3, prefix="a")
    assert consume(settings, stored.positions)[0] == pods(3, prefix="b") + pods(3, prefix="c")
    with broker.admin() as admin:
        assert not admin.list_groups()


def test_two_shards_share_whole_clusters(broker):
    settings = settings_for(broker, partitions=12)
    produce(settings, [pod for number in range(100) for pod in pods(2, f"cluster-{number}")])
    shares = [consume(replace(settings, shard=shard))[0] for shard in ("1/2", "2/2")]
    first, second = ({record.cluster for record in share} for share in shares)
    assert (len(first | second), first & second, sum(map(len, shares))) == (100, set(), 200)
    assert 35 <= len(first) <= 65
    with pytest.raises(ConfigError, match="too few for 13 shards"):
        KafkaSource(replace(settings, shard="1/13"), {})


def test_partitions_added_later_are_read(broker):
    settings = settings_for(broker)
    sent = [pod for number in range(20) for pod in pods(1, f"cluster-{number}")]
    with KafkaSource(settings, {}) as source, broker.admin() as admin:
        admin.create_partitions({settings.topic: 4})
        produce(settings, sent)
        records, positions = drain(source)
    assert (len(records), len(positions)) == (20, 4)


def test_topic_is_created_only_where_that_is_allowed(broker):
    settings = settings_for(broker, partitions=5)
    assert check_broker(settings) is None
    with pytest.raises(KafkaError, match="create_topic is off"):
        KafkaSink(replace(settings, create_topic=False))
    with pytest.raises(KafkaError, match=r"will not create it \(InvalidReplicationFactor"):
        KafkaSink(replace(settings, replication_factor=3))
    with KafkaSink(settings) as sink:
        assert check_broker(settings).partitions == 5
    with pytest.raises(SinkClosedError):
        sink.send(pods(1))


def test_transaction_marker_at_the_end_does_not_count_as_lag(broker):
    settings = settings_for(broker)
    produce(settings)
    with closing(KafkaProducer(bootstrap_servers=broker.address, transactional_id="mirror")) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(settings.topic, encode_records(pods(1)))
        producer.commit_transaction()
    assert consume(settings)[0] == pods(1)
