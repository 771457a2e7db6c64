"""Where the analyzer stands in the topic. The store keeps this in the transaction that holds the data."""

import msgspec


class Position(msgspec.Struct, kw_only=True, frozen=True):
    """The next message to read from one partition."""

    topic: str
    # Tells a topic that was made anew from the old one. Brokers before 2.8 have none.
    topic_id: str | None = None
    partition: int
    next_offset: int
    # `None` until the partition loses messages. Then, the watches that have sent a heartbeat since.
    resumed: frozenset[str] | None = None
