"""The one writer: records in, tables out, one transaction at a time."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from types import TracebackType
from typing import Self

import duckdb

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.facts import adopt_named_events, known_pods
from whypending.analytics.frames import Tables
from whypending.model.positions import Position
from whypending.model.records import Heartbeat, Record
from whypending.model.settings import Settings
from whypending.model.settings.analysis import RetentionSettings
from whypending.sql.client import reader_on
from whypending.sql.store import bursts, classes, identity, schema
from whypending.sql.store.database import is_merged, merged_is_read_only, open_database, open_in_memory
from whypending.sql.store.writing import NewStore, Store
from whypending.writer import (
    adopting,
    coverage,
    history,
    intake,
    isolation,
    mending,
    observation,
    positions,
    pruning,
    recomputing,
    redacting,
    rejections,
    retention,
    screening,
    typos,
    unseen,
)
from whypending.writer.batches import Batch
from whypending.writer.clusters import Clusters
from whypending.writer.identities import Identities
from whypending.writer.prefetching import prefetched

log = logging.getLogger(__name__)

_PRUNE_EVERY_SECONDS = 6 * 3600

Progress = Callable[[str], None]


class Analyzer:
    """Holds the database file. Not for use from two threads at once."""

    def __init__(self, store: Store, config: AnalysisConfig, choice: retention.Choice | None = None) -> None:
        self.store, self.connection = store, store.connection
        self.identities = Identities(store)
        # Records that this process counted and did not apply: behind the retention horizon, or unusable.
        self.frozen_records = self.rejected_records = 0
        self._config, self._retention = config, choice
        self._prune_at = time.monotonic()
        # Each cluster's clock at the last search for objects that nothing watches any more.
        self._lapses_checked: dict[str, datetime] = {}
        # DuckDB would otherwise keep most of the machine's memory as a cache of history.
        store.run("SET memory_limit = $1", [f"{config.settings.db_memory_mb}MiB"])
        with store.transaction():
            if classes.publish(self.connection, config.catalogue) and store.run("FROM work.bursts LIMIT 1"):
                bursts.forget_changed(self.connection)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        adopting.load_config(settings)  # A wrong rules file should leave no empty store behind.
        if is_merged(settings.db):
            raise merged_is_read_only(settings.db)
        store = Store(open_database(settings.db, read_only=False))
        try:
            was_upgraded = bool(store.run("FROM work.clusters WHERE NOT EXISTS (FROM work.settings)"))
            analyzer = cls(store, *adopting.adopt(store, settings))
            with store.transaction():
                schema.drop_triggers(store.connection)
                adopting.keep(store, {identity.KEY: identity.of(store.connection)})
                rejections.queue_retries(store, also_our_own=False)
        except BaseException:
            store.connection.close()
            raise
        if was_upgraded:
            # This leaves time to read the log, and to correct a retention that was not the store's.
            analyzer._prune_at += _PRUNE_EVERY_SECONDS
        return analyzer

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.connection.close()

    @property
    def settings(self) -> Settings:
        """The settings that were given, with the store's saved values for the rest."""
        return self._config.settings

    def positions(self, topic: str | None = None) -> dict[int, Position]:
        """By partition. A store that has read several topics needs the name of one."""
        return positions.load(self.store, topic)

    def apply(self, records: Sequence[Record], reached: Iterable[Position] = ()) -> None:
        """One live batch: its facts, what follows from them and its Kafka positions commit together."""
        batch, reached = Batch.of(records), list(reached)
        try:
            self._apply(batch, reached)
        except isolation.DATA_ERRORS:
            self.store_batch(batch, reached)
            self.catch_up()

    def store_batch(self, batch: Batch, reached: Iterable[Position] = ()) -> None:
        """Store one batch of a backlog. `upkeep` or `catch_up` computes its conclusions later."""
        reached = list(reached)
        try:
            self._store_batch(batch.frames, reached)
        except isolation.DATA_ERRORS:
            # The parts commit before the positions do. After a crash they come again, which is harmless.
            for culprits in isolation.sift(batch.frames, self._store_batch):
                with self.transaction() as clusters:
                    rejections.set_aside(self.store, clusters, *culprits)
            with self.store.transaction():
                positions.save(self.store, reached)

    def load(self, chunks: Iterable[Sequence[Record]], progress: Progress | None = None) -> None:
        """Take in any number of records, and draw conclusions once at the end instead of after each batch."""
        count = 0
        for batch in prefetched(Batch.gathered(chunks)):
            self.store_batch(batch)
            count += batch.size
            if progress:
                progress(f"{count:,} records read")
        self.catch_up(progress)

    def upkeep(self) -> bool:
        """One bounded step of work on history. Returns whether more is waiting."""
        if self._step():
            return True
        with self.transaction() as clusters:
            self._archive(clusters, at_once=False)
        if self._store_incidents():
            return True
        if time.monotonic() >= self._prune_at:
            self.prune()
        return False

    def catch_up(self, progress: Progress | None = None) -> None:
        """Finish all waiting work. This prunes nothing, so an archive of any age can be imported in parts."""
        steps = 0
        while self._step():
            steps += 1
            if progress:
                progress(f"correlating, step {steps}")
        with self.transaction() as clusters:
            self._archive(clusters, at_once=True)
        while self._store_incidents():
            if progress:
                progress("grouping incidents")

    def start_rebuild(self) -> None:
        """Have `upkeep` or `catch_up` derive everything again from the facts that are still kept."""
        adopting.require_known_rules(self.store, self._config)
        with self.transaction() as clusters:
            mending.mend_clocks(self.store, clusters)
            redacting.redact_stored(self.store)
            rejections.queue_retries(self.store, also_our_own=True)
            history.start_rebuild(self.store, list(clusters))

    def prune(self, new_retention: RetentionSettings | None = None) -> int:
        """Apply the store's retention, or give it this one first. Returns the subjects pruned."""
        self.catch_up()
        self._prune_at = time.monotonic() + _PRUNE_EVERY_SECONDS
        choice = retention.Choice(new_retention, new_retention) if new_retention else self._retention
        if choice and (objection := choice.objection()):
            log.warning("%s It takes effect only through `whypending prune --force`.", objection)
        if choice is None or choice.allowed is None:
            return 0
        with self.transaction() as clusters:
            adopting.keep(self.store, retention.as_values(choice.allowed))
            count = pruning.prune(self.store, clusters, choice.allowed)
        self._retention = choice
        return count

    def typos(self) -> list[str]:
        """The settings that match nothing on record."""
        return list(typos.find(reader_on(self.connection), self.settings))

    @contextmanager
    def transaction(self, *, only_adds_to_history: bool = False) -> Iterator[Clusters]:
        with self.store.transaction():
            clusters = Clusters(self.store, self.settings)
            yield clusters
            clusters.save()
            # A subject that is rejected leaves every table, even in a live batch.
            may_have_lost = clusters.rejected_records or not only_adds_to_history
            if may_have_lost and bursts.has_lost_members(self.connection):
                bursts.forget_changed(self.connection)
        self.rejected_records += clusters.rejected_records
        if frozen := clusters.frozen_records:
            self.frozen_records += frozen
            log.warning("%d records are for history that retention has frozen, and were not applied", frozen)

    def _apply(self, batch: Batch, reached: Sequence[Position] = (), *, allows_future: bool = False) -> None:
        with self.transaction(only_adds_to_history=True) as clusters:
            batch = screening.screened(self.identities.route(clusters, batch), allows_future=allows_future)
            touched = intake.take_in(self.store, clusters, self._config, batch)
            recomputing.follow_changes(self.store, clusters, self._config, touched)
            positions.save(self.store, reached)

    def _store_batch(self, frames: Tables, reached: Sequence[Position] = ()) -> None:
        with self.transaction(only_adds_to_history=True) as clusters:
            batch = screening.screened(self.identities.route(clusters, Batch(frames)), allows_future=False)
            # A file's heartbeat comes at its end, so until then its records' times stand in for the clock.
            limits = history.archive_limits(clusters, self._config, batch.reached())
            touched = intake.take_in(self.store, clusters, self._config, batch, limits)
            recomputing.postpone(clusters, touched)
            history.archive(self.store, clusters, limits)
            positions.save(self.store, reached)

    def _step(self) -> bool:
        return self._retry() or self._apply_late_records() or self._queue_lapsed() or self._recompute_slice()

    def _retry(self) -> bool:
        if not (records := rejections.next_retries(self.store)):
            return False
        self.store_batch(Batch.of(records))
        with self.transaction() as clusters:
            if rejections.forget_retried(self.store):
                withheld = [Heartbeat(**row) for row in coverage.take_withheld(self.store).to_dicts()]
                recomputing.postpone(
                    clusters, intake.take_in(self.store, clusters, self._config, Batch.of(withheld))
                )
        return True

    def _queue_lapsed(self) -> bool:
        with self.transaction() as clusters:
            has_moved, self._lapses_checked = clusters.clocks() != self._lapses_checked, clusters.clocks()
            return has_moved and unseen.queue_lapsed(self.store, clusters)

    def _apply_late_records(self) -> bool:
        with self.transaction() as clusters:
            if not self.store.run("FROM work.queued_subjects LIMIT 1"):
                return False
            subjects = history.take_queued(self.store, clusters)
            touched = observation.read_again(self.store, clusters, self._config, subjects)
            if any(cluster.stale_from for cluster in clusters):
                # `recompute_slice` will cover these anyway, and a rebuild must not fill the hot tables.
                recomputing.postpone(clusters, touched)
                self._archive(clusters, at_once=True)
            else:
                recomputing.follow_changes(self.store, clusters, self._config, touched)
        return True

    def _recompute_slice(self) -> bool:
        with self.transaction() as clusters:
            return recomputing.recompute_slice(self.store, clusters, self._config)

    def _archive(self, clusters: Clusters, *, at_once: bool) -> None:
        limits = history.archive_limits(clusters, self._config, clusters.clocks(), at_once=at_once)
        history.archive(self.store, clusters, limits)

    def _store_incidents(self) -> bool:
        with self.store.transaction():
            return bursts.store_some(self.connection)


def analyze_in_memory(
    records: Sequence[Record],
    settings: Settings,
    connect: Callable[[], duckdb.DuckDBPyConnection] = open_in_memory,
) -> duckdb.DuckDBPyConnection:
    """Analyse the records into a store in memory, which lasts as long as the returned connection."""
    config = adopting.load_config(settings)
    batch = Batch.of(records)
    events, pods = batch.facts["event_facts"], batch.facts["pod_facts"]
    if events.height:
        batch = Batch(batch.frames | {"event_facts": adopt_named_events(events, known_pods(pods, events))})
    analyzer = Analyzer(NewStore(connect()), config)
    # No store outlasts this, so a time in the future can harm nothing.
    analyzer._apply(batch, allows_future=True)
    return analyzer.connection
