"""Takes one batch into the store, inside the caller's transaction."""

from collections.abc import Mapping
from datetime import datetime

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.observe.changes import Change
from whypending.analytics.schemas import SUBJECT
from whypending.sql.store.writing import Store
from whypending.writer import coverage, listings, observation, rejections, unseen
from whypending.writer.batches import Batch
from whypending.writer.clusters import Clusters


def take_in(
    store: Store,
    clusters: Clusters,
    config: AnalysisConfig,
    batch: Batch,
    archived_before: Mapping[str, datetime] | None = None,
) -> observation.Touched:
    """The order matters: rejections cut gaps into coverage, and the reading of facts depends on coverage."""
    rejections.add(store, clusters, batch.frames["rejected"])
    revisited = [SUBJECT.empty()]
    changes: dict[str, datetime] = {}
    if (heartbeats := batch.frames["heartbeats"]).height:
        if set(heartbeats["cluster"].unique()) - clusters.clocks().keys():
            rejections.date_the_first(store, heartbeats)
        clusters.hear(heartbeats)
        stretches, changes = coverage.extend(store, heartbeats)
        revisited.append(unseen.back_in_sight(store, stretches))
    if batch.frames["listings"].height:
        revisited.append(listings.add(store, batch.frames["listings"]))
    touched = observation.take_in(store, clusters, config, batch.facts, pl.concat(revisited), archived_before)
    touched.note({name: Change(at, is_shared=True) for name, at in changes.items()})
    return touched
