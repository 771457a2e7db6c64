"""Tells clusters apart by uid, so that two under one name stay separate and one under two names stays one."""

import logging
import time

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import NEVER
from whypending.model import cluster_names
from whypending.model.records import Rejected
from whypending.sql.store.writing import Store
from whypending.writer import rejections, renaming
from whypending.writer.batches import Batch
from whypending.writer.clusters import Clusters

log = logging.getLogger(__name__)

# A clash is over once the later cluster has not been heard under the taken name for this long.
_CLASH_SECONDS = 600
_SENDER = ["cluster", "cluster_uid"]
_MOVES = Columns("cluster cluster_uid home")
_SENT_AT = {"heartbeats": "started_at", "listings": "listed_at", "rejected": "lost_at"}


class Identities:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By the name that a cluster is kept under: the name that it sends, and when it last did.
        self._heard: dict[str, tuple[str, float]] = {}

    def clashes(self, uids: dict[str, str | None]) -> dict[str, str]:
        """Maps the stored name of each later cluster to the name that it shares. `uids` is by stored name."""
        return {
            home: name
            for home, (name, at) in self._heard.items()
            if cluster_names.is_apart_name(home, uids.get(home)) and time.monotonic() < at + _CLASH_SECONDS
        }

    def route(self, clusters: Clusters, batch: Batch) -> Batch:
        """The batch with each record under the name of the cluster that it came from."""
        homes = [(name, uid, self._home(clusters, name, uid)) for name, uid in _senders(batch)]
        moves = _MOVES.of_rows([(name, uid, home) for name, uid, home in homes if home != name], _MOVES.names)
        contested = [
            each.sent_as for each in clusters if cluster_names.is_apart_name(each.cluster, each.cluster_uid)
        ]

        def move(name: str, rows: pl.DataFrame) -> pl.DataFrame:
            if name == "listings":
                # Nothing says which of two clusters such a list is from, so it must end no object.
                unsure = pl.col("cluster_uid").is_null() & pl.col("cluster").is_in(contested)
                rows = rows.with_columns(through=pl.when(unsure).then(pl.lit("")).otherwise("through"))
            moved = rows.join(moves, on=_SENDER, how="left", nulls_equal=True, maintain_order="left")
            return moved.with_columns(cluster=pl.coalesce("home", "cluster")).drop("home")

        return batch.changed(move) if moves.height or contested else batch

    def _home(self, clusters: Clusters, name: str, uid: str | None) -> str:
        named = clusters.get(name)
        if named and named.cluster_uid and uid in (None, named.cluster_uid):
            named.sent_as = None if uid else named.sent_as
            return name
        if uid is None:
            # A watcher of release 1 puts the uid on its heartbeats alone.
            return next((each.cluster for each in clusters if each.sent_as == name), name)
        home = next((each for each in clusters if each.cluster_uid == uid), None)
        if home is None:
            home = clusters[cluster_names.apart_name(name, uid) if named and named.cluster_uid else name]
            home.cluster_uid = uid
        elif named is None and cluster_names.is_apart_name(home.cluster, uid):
            home = renaming.rename(self._store, clusters, home.cluster, name)
        if home.cluster != name:
            self._report(clusters, name, home.cluster, uid)
            home.sent_as = name
        return home.cluster

    def _report(self, clusters: Clusters, name: str, home: str, uid: str) -> None:
        is_news = self._heard.get(home, ("", 0))[0] != name
        self._heard[home] = (name, time.monotonic())
        if is_news and cluster_names.is_apart_name(home, uid):
            log.error("%s", error := cluster_names.clash(name, home))
            note = Rejected(cluster=name, source="heartbeat", position=name, error=error)
            rejections.add(self._store, clusters, Batch.of([note]).frames["rejected"])
        elif is_news:
            log.warning("%s", cluster_names.second_name(name, home))


def _senders(batch: Batch) -> list[tuple[str, str | None]]:
    """Each name and uid, those with a uid first and in the order in which they began to send."""
    sent = [
        pl.DataFrame([rows["cluster"], rows["cluster_uid"], rows[_SENT_AT.get(name, "seen_at")].alias("at")])
        for name, rows in batch.frames.items()
        if rows.height
    ]
    first = pl.concat(sent).group_by(_SENDER).min().iter_rows() if sent else ()
    in_order = sorted(first, key=lambda row: (row[1] is None, row[2] or NEVER, row[1] or "", row[0]))
    return [(name, uid) for name, uid, _ in in_order]
