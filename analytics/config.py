"""Everything besides facts and the clock that the tables depend on."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import polars as pl

from whypending.model.catalogue import Catalogue
from whypending.model.settings import Settings

Deadline = Literal["join", "ready", "gpu"]

# Events expire after an hour, so an hour without one is the only sign that a problem has gone.
SILENCE = timedelta(hours=1)
# A node this late still belongs to its scale-up.
LATE_JOIN = timedelta(minutes=20)
# cluster-autoscaler's longest backoff, and one more of its five-minute event intervals.
BACKOFF = timedelta(minutes=35)
# A pod is placed within this of its node becoming usable, if it ever is.
PLACEMENT = timedelta(minutes=2)
# A pod that no scheduler has spoken of for this long is waiting for an unknown reason.
SCHEDULER_PATIENCE = timedelta(minutes=1)
# Kueue's longest wait before it requeues an evicted workload, with a little to spare.
REPLACEMENT_GAP = timedelta(minutes=65)


@dataclass(frozen=True)
class AnalysisConfig:
    settings: Settings
    catalogue: Catalogue

    def deadline(self, which: Deadline) -> pl.Expr:
        """The deadline that holds in each row's cluster."""
        default, overrides = self._deadlines(which)
        if not overrides:
            return pl.lit(default)
        return pl.col("cluster").replace_strict(overrides, default=default, return_dtype=pl.Duration("us"))

    def lookback(self, cluster: str) -> timedelta:
        """How far apart in time two subjects can be and still change what is concluded of either."""
        deadlines: tuple[Deadline, ...] = ("join", "ready", "gpu")
        longest = sum(
            (own.get(cluster, default) for default, own in map(self._deadlines, deadlines)), LATE_JOIN
        )
        return max(longest, SILENCE, REPLACEMENT_GAP) + timedelta(minutes=5)

    def classes_in(self, *categories: str) -> list[str]:
        return [name for name, entry in self.catalogue.classes.items() if entry.category in categories]

    def _deadlines(self, which: Deadline) -> tuple[timedelta, dict[str, timedelta]]:
        field = f"{which}_deadline_seconds"
        overrides = {
            name: timedelta(seconds=seconds)
            for name, cluster in self.settings.clusters.items()
            if (seconds := getattr(cluster, field))
        }
        return timedelta(seconds=getattr(self.settings.analysis, field)), overrides
