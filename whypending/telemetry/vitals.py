"""The progress of each part of a running process, and the health checks that are based on it."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from whypending.model import cluster_names

if TYPE_CHECKING:
    from whypending.ingest.kafka import KafkaSink, KafkaSource
    from whypending.ingest.sink import QueueSink
    from whypending.ingest.watching import WatchStats

BATCH_SECONDS_BUCKETS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, float("inf"))


@dataclass
class WriterStats:
    """Written by the batch loop alone. Mappings are replaced whole, so that any thread can read them."""

    records: int = 0
    rejected: int = 0
    frozen: int = 0
    batch_seconds: float = 0
    # Histogram buckets of batch duration. They are cumulative, as in Prometheus.
    batches_within: Counter[float] = field(default_factory=Counter)
    pending_pods: dict[tuple[str, str], int] = field(default_factory=dict)
    # Unix time, by cluster.
    clocks: dict[str, float] = field(default_factory=dict)
    retired: set[str] = field(default_factory=set)
    # Where two clusters send under one name: that name, keyed by the name under which the second is stored.
    clashes: dict[str, str] = field(default_factory=dict)
    # Monotonic. `None` during a request such as a backup, which takes as long as the store is large.
    last_turn: float | None = field(default_factory=time.monotonic)

    def count_batch(self, records: int, rejected: int, seconds: float) -> None:
        self.records += records
        self.rejected += rejected
        self.batch_seconds += seconds
        self.batches_within.update(bound for bound in BATCH_SECONDS_BUCKETS if seconds <= bound)


@dataclass
class DeltaStats:
    """How publishing to the Delta tables, or merging from them, last went."""

    problem: str | None = None
    # Unix time, or 0 before the first success.
    worked_at: float = 0


@dataclass(frozen=True)
class FleetStats:
    # Unix time, by cluster.
    clocks: dict[str, float]
    retired: set[str]
    # A sentence about shards that the store lacks, if it does.
    doubts: list[str]


@dataclass
class Vitals:
    """Each part is set once it has started, if this process has it."""

    stall_seconds: float
    started: bool = False
    db: str | None = None
    writer: WriterStats | None = None
    fleet: FleetStats | None = None
    delta: DeltaStats | None = None
    watches: "WatchStats | None" = None
    queue: "QueueSink | None" = None
    sink: "KafkaSink | None" = None
    source: "KafkaSource | None" = None

    def stalls(self) -> list[str]:
        """Work that is stuck with no outside cause, so that a restart may help."""
        found = []
        turn = self.writer.last_turn if self.writer else None
        if turn is not None and (idle := time.monotonic() - turn) > self.stall_seconds:
            found.append(f"The batch loop has made no progress for {idle:.0f} s.")
        # A full queue holds the watches up, as it may for the whole of a long backup.
        is_held_up = self._broker_problems() or (self.queue is not None and self.queue.is_full())
        if self.watches and not is_held_up:
            found += [
                f"{kind.cluster}: the watch of {kind.kind} has gone silent."
                for kind in self.watches.stalled(self.stall_seconds)
                if kind.state == "watching"
            ]
        return found

    def obstacles(self) -> list[str]:
        """Every reason why records are not flowing, whether in this process or outside it."""
        if not self.started:
            return ["Starting or stopping."]
        found = self.stalls() + self._broker_problems()
        if self.watches and not self.watches.ready():
            causes = [*self.watches.problems.values(), *(kind.problem for kind in self.watches.kinds())]
            found.append(f"No cluster is being watched. {next(filter(None, causes), '')}".rstrip())
        if self.watches:
            found += filter(None, list(self.watches.typos.values()))
        if self.writer:
            found += [cluster_names.clash(name, home) for home, name in self.writer.clashes.items()]
        if self.fleet:
            found += self.fleet.doubts
        if self.delta and (problem := self.delta.problem):
            found.append(problem)
        return found

    def _broker_problems(self) -> list[str]:
        return [problem for end in (self.sink, self.source) if end and (problem := end.problem)]
