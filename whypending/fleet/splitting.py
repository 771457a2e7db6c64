"""Turns a copy of one analyzer's store into one shard's, so that history follows its clusters."""

from kafka.partitioner import murmur2

from whypending.model.errors import ConfigError
from whypending.model.settings.kafka import KafkaSettings
from whypending.sql.client import reader_on
from whypending.sql.store import identity
from whypending.writer import adopting, positions, rejections, remembering, renaming
from whypending.writer.analyzer import Analyzer


def keep_only(analyzer: Analyzer, kafka: KafkaSettings) -> None:
    """Remove the clusters and the offsets of all but the shard `kafka.shard`."""
    store, (index, count) = analyzer.store, kafka.shard_of()
    partitions = _partitions(analyzer, kafka)
    if count > partitions:
        raise ConfigError(f"The topic has {partitions} partitions, too few for {count} shards. Use fewer.")
    with analyzer.transaction() as clusters:
        for cluster in list(clusters):
            # The same hash by which Kafka's producer chooses a partition for this key.
            key = (cluster.sent_as or cluster.cluster).encode()
            if (murmur2(key) & 0x7FFFFFFF) % partitions % count != index:
                renaming.remove(store, clusters, cluster.cluster)
        if index:
            # Rejected records that name no cluster stay with the first shard.
            rejections.keep_only(store, (cluster.cluster for cluster in clusters))
        store.run("DELETE FROM work.positions WHERE partition % $1 <> $2", [count, index])
        own_id = f"{identity.of(store.connection)}.{index + 1}of{count}"
        adopting.keep(store, {positions.SHARD: f"{index + 1}/{count}", identity.KEY: own_id})


def _partitions(analyzer: Analyzer, kafka: KafkaSettings) -> int:
    """How many partitions the topic has. A store that `run` wrote has read none, so the setting decides."""
    own = remembering.stored_values(reader_on(analyzer.connection)).get(positions.SHARD, "1/1")
    topics = positions.topics(analyzer.store)
    if kafka.topic not in topics and len(topics) > 1:
        raise ConfigError(f"This store has read the topics {', '.join(topics)}. Set kafka.topic to today's.")
    read = sorted(analyzer.positions(kafka.topic if kafka.topic in topics else None))
    if own != "1/1" or read != list(range(len(read))):
        raise ConfigError("This store is already one of several shards. Only a whole one can be split.")
    return len(read) or kafka.partitions
