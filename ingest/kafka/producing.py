"""Records into Kafka, as blocks of JSON lines keyed by cluster.

Each cluster has one block in flight at most, and a block that fails is sent again before any
other. So a heartbeat never lands ahead of its records, whatever the broker does. A block may
land twice, which changes nothing downstream.
"""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import groupby
from operator import attrgetter
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaProducer, errors

from whypending.ingest.codec import encode_records
from whypending.ingest.kafka.backlog import Backlog
from whypending.ingest.kafka.configuring import compression
from whypending.ingest.kafka.connecting import describe, open_client
from whypending.ingest.kafka.topics import ensure_topic
from whypending.ingest.sink import SinkClosedError
from whypending.model.errors import KafkaError, WhypendingError
from whypending.model.records import Record
from whypending.model.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

# Sending a message costs as much CPU as encoding hundreds of records, so wait briefly to batch them.
_LINGER_SECONDS = 0.1
_RETRY_SECONDS = 0.5
# A topic that refuses a message this small is misconfigured; that is no fault of the record.
_SMALLEST_REFUSAL = 1024
_MESSAGE_OVERHEAD = 4096
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class KafkaSink:
    """A `Sink` and a context manager. Raises at once if the broker or the topic is unavailable.

    `send` raises once the buffer has been full for `patience` seconds, and `close` once the broker has
    accepted nothing for that long. The default is three times `kafka.timeout_seconds`.
    """

    def __init__(self, settings: KafkaSettings, *, patience: float | None = None) -> None:
        self._settings = settings
        self._patience = 3 * settings.timeout_seconds if patience is None else patience
        self._limit = settings.max_message_bytes
        self._backlogs: dict[str, Backlog] = {}
        self._in_flight: dict[str, bytes] = {}
        self._closed = False
        self._abandoned = threading.Event()
        self._draining = 0
        lock = threading.Lock()
        self._has_work = threading.Condition(lock)
        self._progressed = threading.Condition(lock)
        # For metrics and health. `problem` is set for as long as deliveries fail.
        self.buffered_bytes = 0
        self.delivered_records = 0
        self.oversize_records = 0
        self.errors = 0
        self.problem: str | None = None
        self._producer = self._connect()
        self._thread = threading.Thread(target=self._run, name="kafka sink", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with suppress(*([KafkaError] if failure else [])):
            self.close()

    def send(self, records: Sequence[Record]) -> None:
        runs = [(cluster, encode_records(run)) for cluster, run in groupby(records, attrgetter("cluster"))]
        with self._progressed:
            while not self._closed and self.buffered_bytes >= self._settings.buffer_bytes:
                self._await_progress()
            if self._closed:
                raise SinkClosedError("The Kafka sink is closed.")
            was_empty = not self.buffered_bytes
            for cluster, lines in runs:
                if cluster not in self._backlogs:
                    self._backlogs[cluster] = Backlog(cluster)
                self._backlogs[cluster].append(lines)
                self.buffered_bytes += len(lines)
            if was_empty or self._is_urgent():
                self._has_work.notify()

    def flush(self) -> None:
        """Returns once the broker has acknowledged everything that was sent."""
        with self._progressed:
            self._draining += 1
            self._has_work.notify()
            try:
                while self.buffered_bytes:
                    self._await_progress()
            finally:
                self._draining -= 1

    def close(self) -> None:
        """Flushes, and raises if anything is left undelivered."""
        with self._progressed:
            if self._closed:
                return
            self._closed = True
            self._progressed.notify_all()
        try:
            self.flush()
        except KafkaError as error:
            raise KafkaError(
                f"{self.buffered_bytes:,} bytes of records were not delivered. {error}"
            ) from None
        finally:
            with self._has_work:
                self._abandoned.set()
                self._has_work.notify()
            self._thread.join(1)

    def _await_progress(self) -> None:
        if not self._progressed.wait(self._patience):
            raise KafkaError(
                self.problem or f"Kafka at {self._settings.brokers} is taking nothing. Check that it is up."
            )

    def _is_urgent(self) -> bool:
        return bool(self._draining) or self.buffered_bytes >= min(self._limit, self._settings.buffer_bytes)

    def _connect(self) -> Any:
        settings = self._settings
        codec = compression(settings)
        with closing(open_client(settings, KafkaAdminClient)) as admin:
            ensure_topic(admin, settings)
        timeout_ms = round(settings.timeout_seconds * 1000)
        return open_client(
            settings,
            KafkaProducer,
            acks=-1,
            # This class keeps the order itself, and duplicates are harmless. Some Kafka services lack
            # idempotence.
            enable_idempotence=False,
            compression_type=codec,
            max_request_size=settings.max_message_bytes + _MESSAGE_OVERHEAD,
            max_block_ms=timeout_ms,
            delivery_timeout_ms=settings.client.get("request_timeout_ms", timeout_ms) + 1000,
        )

    def _run(self) -> None:
        while self._cut_blocks():
            try:
                self._producer = self._producer or self._connect()
                self._deliver()
                if self.problem:
                    log.info("Kafka is taking records again")
                self.problem = None
            except Exception as error:
                self._fail(error)
        self._disconnect()

    def _cut_blocks(self) -> bool:
        """Waits for work and puts one block of each cluster in flight. False once closed."""
        with self._has_work:
            self._has_work.wait_for(lambda: self.buffered_bytes or self._abandoned.is_set())
            self._has_work.wait_for(lambda: self._is_urgent() or self._abandoned.is_set(), _LINGER_SECONDS)
            for cluster, backlog in self._backlogs.items():
                if backlog.size and cluster not in self._in_flight and (block := backlog.cut(self._limit)):
                    self._in_flight[cluster] = block
            self._recount()
            return not self._abandoned.is_set()

    def _deliver(self) -> None:
        sent = {}
        failure = None
        for cluster, block in list(self._in_flight.items()):
            if len(block) > self._settings.max_message_bytes:
                self._settle(cluster, too_large=True)
            else:
                sent[cluster] = self._producer.send(self._settings.topic, block, cluster.encode())
        deadline = time.monotonic() + self._producer.config["delivery_timeout_ms"] / 1000 + 1
        for cluster, future in sent.items():
            try:
                future.get(max(deadline - time.monotonic(), 0.001))
                self._settle(cluster)
            except errors.KafkaError as error:
                if isinstance(error, _TOO_LARGE) and len(self._in_flight[cluster]) > _SMALLEST_REFUSAL:
                    self._settle(cluster, too_large=True)
                else:
                    failure = error
        if failure:
            raise failure

    def _settle(self, cluster: str, too_large: bool = False) -> None:
        with self._progressed:
            block = self._in_flight.pop(cluster)
            lines = block.count(b"\n")
            if not too_large:
                self.delivered_records += lines
            elif lines > 1:
                self._limit = min(self._limit, len(block) // 2)
                self._backlogs[cluster].put_back(block)
            else:
                log.warning(
                    "%s: a record of %d bytes is too large for Kafka; it is rejected", cluster, len(block)
                )
                self.oversize_records += 1
                self._backlogs[cluster].give_up(block)
            self._recount()
            self._progressed.notify_all()

    def _recount(self) -> None:
        waiting = sum(backlog.size for backlog in self._backlogs.values())
        self.buffered_bytes = waiting + sum(map(len, self._in_flight.values()))
        if not self.buffered_bytes:
            self._progressed.notify_all()

    def _fail(self, error: Exception) -> None:
        problem = str(error if isinstance(error, WhypendingError) else describe(self._settings, error))
        if not self.problem and not self._closed:
            log.warning("%s Records are held, and will be sent again.", problem)
        self.errors += 1
        self.problem = problem
        # A new client also finds brokers that have moved and a topic that was deleted.
        self._disconnect()
        self._abandoned.wait(_RETRY_SECONDS)

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            try:
                producer.close(timeout=0.2)
            except errors.KafkaError:
                # `close` gives up before it stops its thread if anything is unsent.
                producer._sender.force_close()
