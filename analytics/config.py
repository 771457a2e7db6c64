"""The settings and time limits that results depend on, besides the facts and the clock."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from whypending.model.catalogue import Catalogue
from whypending.model.records import AUTOSCALER_STATUS
from whypending.model.settings import Settings

LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)
# Stands for "has not ended" where times are compared.
NEVER = datetime(9000, 1, 1, tzinfo=UTC)

# Events expire after an hour. A problem known only from events counts as over after an hour with no new one.
SILENCE = timedelta(hours=1)
# A node that registers up to this long after the join deadline still belongs to its scale-up.
LATE_JOIN = timedelta(minutes=20)
# cluster-autoscaler's longest backoff (30 minutes), plus its five-minute interval between events.
BACKOFF = timedelta(minutes=35)
# If a pod is going to be scheduled on a new node, it happens within this time of the node becoming usable.
PLACEMENT = timedelta(minutes=2)
# A pod that has no verdict from any scheduler after this long gets a finding.
SCHEDULER_PATIENCE = timedelta(minutes=1)
# A pull, an init container or a container that is not Ready gets a finding after this long.
START_PATIENCE = timedelta(minutes=5)
# Kueue's longest wait before it requeues an evicted workload, with a little to spare.
REPLACEMENT_GAP = timedelta(minutes=65)
# Faults this close in time are treated as part of the same episode.
NEARBY = timedelta(minutes=10)
# cluster-autoscaler's default: it adds no node for a pod of a lower priority.
EXPENDABLE_BELOW = -10
# The `reason` of the signal that we create when a node has fewer GPUs allocatable than installed.
GPUS_WITHDRAWN = "GPUsWithdrawn"
# No autoscaler removes a node this soon after it joins, so a list of Nodes this much later would still show
# it.
PROMPT_LOOK = timedelta(minutes=10)
# Event times are whole seconds, so a refusal can seem to come before its request.
SKEW = timedelta(seconds=5)
# cluster-autoscaler emits at most one event for each pod and reason in this time.
EVENT_INTERVAL = timedelta(minutes=5)
# The events that announce one scale-up (one for each pod, and two more) all come within this time.
ECHO = timedelta(minutes=2)
# Kinds whose absence can be evidence, so a change in their coverage can change a conclusion.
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
        """The longest time between two subjects at which one can still affect the other's conclusions."""
        longest = max(sum(self.patience(cluster), LATE_JOIN), SILENCE, REPLACEMENT_GAP)
        return longest + timedelta(minutes=5)
