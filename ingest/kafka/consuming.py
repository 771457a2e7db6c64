"""Records out of Kafka. There is no consumer group: the store keeps the positions with the data."""

import logging
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.consumer.fetcher import RecordTooLargeError
from msgspec.structs import replace

from whypending.ingest.codec import decode_records
from whypending.ingest.kafka.connecting import describe, open_client
from whypending.ingest.kafka.topics import Topic, ensure_topic
from whypending.model.errors import ConfigError, KafkaError
from whypending.model.positions import Position
from whypending.model.records import ANY_KIND, UNKNOWN_CLUSTER, Heartbeat, Record, Rejected
from whypending.model.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 2
# A request for offsets queues behind a waiting fetch, so that wait is short.
_FETCH_WAIT_MS = 200
_BACKLOG_WAIT_SECONDS = 0.5
_CUT_SHORT = "the partition was cut short or made anew, and is read again from its start"
_UNDECODABLE = (errors.CorruptRecordError, errors.UnsupportedCodecError, RecordTooLargeError)


class Delivery(NamedTuple):
    """Records and the offsets after them, to be stored in one transaction.

    `positions` holds every partition that this source reads.
    """

    records: list[Record]
    positions: dict[int, Position]


class KafkaSource:
    """Reads the topic. Use it as a context manager, from one thread.

    It raises at once if the broker or the topic is unavailable. A later outage only sets `problem`, and
    `poll` returns nothing until it is over. If a delivery could not be stored, start a new source from the
    stored positions.
    """

    def __init__(self, settings: KafkaSettings, stored: Mapping[int, Position]) -> None:
        self._settings = settings
        self._positions = {number: at for number, at in stored.items() if at.topic == settings.topic}
        self._topic: Topic | None = None
        self._admin: Any = None
        self._consumer: Any = None
        self._ends: dict[int, int] = {}
        self._messages: deque[Any] = deque()
        self._losses: list[Record] = []
        self._survey_due = 0.0
        self._cut_short: set[int] = set()
        self.problem: str | None = None
        try:
            self._survey()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for client in (self._consumer, self._admin):
            if client:
                with suppress(errors.KafkaError):
                    client.close()
        self._consumer = self._admin = None
        self._messages.clear()

    def poll(self, max_records: int, timeout: float) -> Delivery:
        """Waits up to `timeout` seconds for a first message, then takes what is there.

        Messages are never split, so the last one can take the count past `max_records`.
        """
        deadline = time.monotonic() + timeout
        records: list[Record] = []
        while not (records or self._losses):
            self._keep_connected()
            wait = min(max(deadline - time.monotonic(), 0), _SURVEY_SECONDS)
            if self._consumer is None:
                time.sleep(wait)
            while len(records) < max_records and (self._messages or self._fetch(wait, bool(records))):
                records += self._read(self._messages.popleft())
                wait = _BACKLOG_WAIT_SECONDS if self.lag() else 0
            if time.monotonic() >= deadline:
                break
        losses, self._losses = self._losses, []
        return Delivery(losses + records, dict(self._positions))

    def lag(self) -> int:
        """Messages not yet delivered, as of a moment ago. Makes no request; safe from any thread."""
        positions = self._positions
        return sum(max(end - positions[n].next_offset, 0) for n, end in self._ends.items() if n in positions)

    def caught_up(self) -> bool:
        """Whether everything in the topic has been delivered. Asks the broker, and raises if it is away."""
        try:
            self._survey()
        except KafkaError:
            self.close()
            self._survey()
        return not self._losses and not self.lag()

    def _keep_connected(self) -> None:
        if time.monotonic() < self._survey_due:
            return
        try:
            self._survey()
        except KafkaError as error:
            self._note_outage(error)

    def _note_outage(self, error: KafkaError) -> None:
        if not self.problem:
            log.warning("%s Reading will go on when it is back.", error)
        self.problem = str(error)
        self._survey_due = time.monotonic() + _SURVEY_SECONDS
        self.close()

    def _survey(self) -> None:
        """Checks whether the topic has been recreated, and fetches each partition's end offset."""
        self._admin = self._admin or open_client(self._settings, KafkaAdminClient)
        topic = ensure_topic(self._admin, self._settings)
        try:
            if self._consumer is None or topic != self._topic:
                self._assign(topic)
            ends = self._consumer.end_offsets(list(self._consumer.assignment()))
        except errors.KafkaError as error:
            raise describe(self._settings, error) from None
        self._ends = {partition.partition: end for partition, end in ends.items()}
        self._survey_due = time.monotonic() + _SURVEY_SECONDS
        if self.problem:
            log.info("Kafka is back")
        self.problem = None

    def _assign(self, topic: Topic) -> None:
        index, count = self._settings.shard_of()
        if count > topic.partitions:
            raise ConfigError(
                f"{topic.name} has {topic.partitions} partitions, too few for {count} shards. Use fewer."
            )
        if self._consumer:
            self._consumer.close()
        self._messages.clear()
        self._consumer = self._topic = None
        self._consumer = open_client(
            self._settings,
            KafkaConsumer,
            enable_auto_commit=False,
            auto_offset_reset="none",
            fetch_max_wait_ms=min(_FETCH_WAIT_MS, round(self._settings.timeout_seconds * 500)),
            # These are compressed bytes, which unpack to ten times as many.
            fetch_max_bytes=4 * 2**20,
            max_poll_records=16,
        )
        partitions = [TopicPartition(topic.name, number) for number in range(index, topic.partitions, count)]
        self._consumer.assign(partitions)
        firsts, ends = self._consumer.beginning_offsets(partitions), self._consumer.end_offsets(partitions)
        # Forget partitions that a recreated topic no longer has, or their loss would be reported at every
        # start.
        current = {number: at for number, at in self._positions.items() if number < topic.partitions}
        is_anew = any(
            at.topic_id and topic.topic_id and at.topic_id != topic.topic_id for at in current.values()
        )
        if is_anew:
            self._report_loss(
                "all", "the topic was made anew; what had not been read from the old one is lost"
            )
            current = {number: at for number, at in current.items() if at.topic_id == topic.topic_id}
        positions = {}
        for partition in partitions:
            number, first = partition.partition, firsts[partition]
            start = Position(topic=topic.name, topic_id=topic.topic_id, partition=number, next_offset=first)
            at = current.get(number)
            if at and self._is_readable(at, first, ends[partition]):
                start = replace(at, topic_id=topic.topic_id)
            elif at or is_anew or first or number in self._cut_short:
                start = replace(start, resumed=frozenset())
            self._consumer.seek(partition, start.next_offset)
            positions[number] = start
        self._positions, self._topic, self._cut_short = positions, topic, set()

    def _is_readable(self, at: Position, first: int, end: int) -> bool:
        """Whether the partition still holds the position. If not, the loss is reported."""
        where = f"partition {at.partition} offset {at.next_offset}"
        if at.next_offset < first:
            lost = first - at.next_offset
            self._report_loss(where, f"{lost} messages were deleted unread; raise the topic's retention")
        elif at.next_offset > end:
            self._report_loss(where, _CUT_SHORT)
        return first <= at.next_offset <= end

    def _report_loss(self, position: str, error: str) -> None:
        log.warning("%s, %s: %s", self._settings.topic, position, error)
        self._losses.append(
            Rejected(cluster=UNKNOWN_CLUSTER, source=self._source, position=position, error=error)
        )

    @property
    def _source(self) -> str:
        return f"kafka:{self._settings.topic}"

    def _fetch(self, wait: float, holding_records: bool) -> bool:
        if self._consumer is None:
            return False
        try:
            for messages in self._consumer.poll(timeout_ms=wait * 1000).values():
                self._messages.extend(messages)
            if not self._messages:
                self._pass_empty_offsets()
        except errors.LogTruncationError as error:
            for partition in error.divergent_offsets:
                self._report_loss(f"partition {partition.partition}", _CUT_SHORT)
                self._positions = {n: at for n, at in self._positions.items() if n != partition.partition}
                self._cut_short.add(partition.partition)
            self._start_afresh()
        except errors.OffsetOutOfRangeError:
            # Reassigning the partitions detects and reports the messages that were lost.
            self._start_afresh()
        except errors.KafkaError as error:
            if not isinstance(error, (*_UNDECODABLE, errors.AuthorizationError)):
                self._note_outage(describe(self._settings, error))
            elif holding_records:
                # Deliver the records read so far. The next poll will hit this error again, and deal with it.
                self._start_afresh()
            else:
                raise describe(self._settings, error) from None
        return bool(self._messages)

    def _start_afresh(self) -> None:
        self.close()
        self._survey_due = 0

    def _pass_empty_offsets(self) -> None:
        """Skips Kafka's transaction markers, which take up an offset but are not messages."""
        for number, end in self._ends.items():
            if self._positions[number].next_offset < end:
                offset = self._consumer.position(TopicPartition(self._settings.topic, number), timeout_ms=0)
                if offset is not None:
                    self._advance(number, offset)

    def _advance(self, partition: int, offset: int) -> None:
        self._positions[partition] = replace(self._positions[partition], next_offset=offset)

    def _read(self, message: Any) -> list[Record]:
        position = f"partition {message.partition} offset {message.offset}"
        records = decode_records(message.value or b"", self._source, position) or [
            Rejected(
                cluster=UNKNOWN_CLUSTER, source=self._source, position=position, error="the message is empty"
            )
        ]
        self._advance(message.partition, message.offset + 1)
        if message.key:
            records = [_with_sender(record, message.key) for record in records]
        if (at := self._positions[message.partition]).resumed is None:
            return records
        resumed = set(at.resumed)
        records = [record for record in records if not _vouches_for_loss(record, resumed)]
        self._positions[message.partition] = replace(at, resumed=frozenset(resumed))
        return records


def _with_sender(record: Record, key: bytes) -> Record:
    """If a line is too damaged to name its cluster, takes the cluster from the message's key."""
    if type(record) is Rejected and record.cluster == UNKNOWN_CLUSTER:
        return replace(record, cluster=key.decode(errors="replace"), lost_kind=ANY_KIND)
    return record


def _vouches_for_loss(record: Record, resumed: set[str]) -> bool:
    """Whether this heartbeat must be dropped, as the first of its watch after Kafka lost messages.

    It would claim complete coverage of a time from which records may be missing.
    """
    if not isinstance(record, Heartbeat) or not record.watched:
        return False
    watch = f"{record.cluster}/{record.kind}/{record.namespace or ''}"
    is_first = watch not in resumed
    resumed.add(watch)
    # A heartbeat of zero length follows a full list, and claims nothing about earlier times.
    return is_first and record.started_at < record.ended_at
