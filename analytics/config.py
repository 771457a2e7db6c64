"""Everything besides facts and the clock that the tables depend on."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from whypending.model.catalogue import Catalogue
from whypending.model.records import AUTOSCALER_STATUS
from whypending.model.settings import Settings

LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)
# An end that is still open, made comparable.
NEVER = datetime(9000, 1, 1, tzinfo=UTC)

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
# A pull, an init container or a container that is not Ready gets a finding after this long.
START_PATIENCE = timedelta(minutes=5)
# Kueue's longest wait before it requeues an evicted workload, with a little to spare.
REPLACEMENT_GAP = timedelta(minutes=65)
# Faults this close together are one story.
NEARBY = timedelta(minutes=10)
# cluster-autoscaler's default: it adds no node for a pod of a lower priority.
EXPENDABLE_BELOW = -10
# The reason of our own signal that a node has fewer GPUs allocatable than installed.
GPUS_WITHDRAWN = "GPUsWithdrawn"
# No autoscaler removes a node this soon after it joined, so a look this late would still see it.
PROMPT_LOOK = timedelta(minutes=10)
# Event times are whole seconds, so a refusal can seem to come before its request.
SKEW = timedelta(seconds=5)
# cluster-autoscaler passes one event for each pod and reason in this long.
EVENT_INTERVAL = timedelta(minutes=5)
# One scale-up is announced once for each pod and twice more, all within this.
ECHO = timedelta(minutes=2)
# A conclusion may rest on a look at one of these kinds that found nothing.
WITNESSES = ("Pod", "Node", "Event", "Workload", "ResourceSlice", AUTOSCALER_STATUS)
SAMPLE_INTERVAL = timedelta(minutes=5)


class Patience(NamedTuple):
    """How long a new machine may take to register, then to be Ready, and then to advertise its GPUs."""

    join: timedelta
    ready: timedelta
    gpu: timedelta


@dataclass(frozen=True)
class AnalysisConfig:
    settings: Settings
    catalogue: Catalogue

    def patience(self, cluster: str | None) -> Patience:
        own, usual = self.settings.clusters.get(cluster or ""), self.settings.analysis
        keys = (f"{step}_deadline_seconds" for step in Patience._fields)
        return Patience(*(timedelta(seconds=getattr(own, key, None) or getattr(usual, key)) for key in keys))

    def lookback(self, cluster: str) -> timedelta:
        """How far apart in time two subjects can be and still change what is concluded of either."""
        longest = max(sum(self.patience(cluster), LATE_JOIN), SILENCE, REPLACEMENT_GAP)
        return longest + timedelta(minutes=5)
