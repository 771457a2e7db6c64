"""Where the analyzer stands in each topic that it has read, and which shard of it this store is."""

from collections.abc import Sequence

from whypending.analytics.columns import Columns
from whypending.model.errors import ConfigError
from whypending.model.positions import Position
from whypending.model.settings.kafka import KafkaSettings
from whypending.sql.client import reader_on
from whypending.sql.store.writing import Store
from whypending.writer import adopting, remembering

SHARD = "kafka.shard"
_COLUMNS = Columns("topic topic_id", counts="partition next_offset", lists="resumed")


def load(store: Store, topic: str | None) -> dict[int, Position]:
    rows = store.run(
        f"SELECT {', '.join(_COLUMNS.names)} FROM work.positions WHERE topic = coalesce($1, topic)", [topic]
    )
    return {
        partition: Position(
            topic=name,
            topic_id=topic_id,
            partition=partition,
            next_offset=offset,
            resumed=None if resumed is None else frozenset(resumed),
        )
        for name, topic_id, partition, offset, resumed in rows
    }


def topics(store: Store) -> list[str]:
    return [topic for (topic,) in store.run("SELECT DISTINCT topic FROM work.positions ORDER BY 1")]


def save(store: Store, positions: Sequence[Position]) -> None:
    """Those of other partitions and other topics stay."""
    if not positions:
        return
    rows = [
        (
            at.topic,
            at.topic_id,
            at.partition,
            at.next_offset,
            None if at.resumed is None else list(at.resumed),
        )
        for at in positions
    ]
    store.run(
        "DELETE FROM work.positions WHERE topic = $1 AND list_contains($2, partition)",
        [positions[0].topic, [at.partition for at in positions]],
    )
    store.append("work.positions", _COLUMNS.of_rows(rows, _COLUMNS.names))


def claim_shard(store: Store, kafka: KafkaSettings) -> None:
    """Refuse to read other partitions than before, which would take in another shard's clusters."""
    index, count = kafka.shard_of()
    shard, read = f"{index + 1}/{count}", sorted(load(store, kafka.topic))
    own = remembering.stored_values(reader_on(store.connection)).get(SHARD)
    # A store of format 1 shows its shard only by the partitions that it has read.
    fits = own == shard if own else read == list(range(index, max(read, default=-1) + 1, count))
    if not fits and topics(store):
        which = f"is shard {own}" if own else f"has read the partitions {', '.join(map(str, read))}"
        raise ConfigError(
            f"This store {which}, and kafka.shard is {shard}. Correct kafka.shard, or name that shard's --db."
        )
    with store.transaction():
        adopting.keep(store, {SHARD: shard})
