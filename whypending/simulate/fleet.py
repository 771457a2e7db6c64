"""What to simulate. A fleet is a value: the same one always gives the same stream."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from whypending.model.errors import ConfigError

PROVIDERS = ("gke", "aks", "eks", "coreweave")
DEFAULT_START = datetime(2026, 1, 5, tzinfo=UTC)
_NAMES = {"gke": "gke-research", "aks": "aks-ray", "eks": "eks-inference", "coreweave": "cw-training"}


@dataclass(frozen=True)
class Cluster:
    name: str
    provider: str

    def __post_init__(self) -> None:
        if self.provider not in PROVIDERS:
            raise ConfigError(f"Cannot simulate provider {self.provider!r}. Use {', '.join(PROVIDERS)}.")


def clusters(count: int, providers: tuple[str, ...] = PROVIDERS) -> tuple[Cluster, ...]:
    """Name `count` clusters, taking the providers in turn."""
    named = []
    for index in range(count):
        lap, turn = divmod(index, len(providers))
        name = _NAMES.get(providers[turn], providers[turn])
        named.append(Cluster(f"{name}-{lap + 1}" if lap else name, providers[turn]))
    return tuple(named)


@dataclass(frozen=True)
class Episode:
    """One run of a story at a set time, on node pools of its own."""

    story: str
    cluster: str
    # From the fleet's start.
    at: timedelta = timedelta(minutes=5)
    # How long the fault stays unrepaired, for stories whose fault can last. None picks a random length.
    lasts: timedelta | None = None
    # The numbers of pods and nodes, for stories that can be sized. None leaves them to the story.
    pods: int | None = None
    nodes: int | None = None

    def __post_init__(self) -> None:
        if any(size is not None and size < 1 for size in (self.pods, self.nodes)):
            raise ConfigError(f"An episode of {self.story!r} needs at least one pod and one node.")


@dataclass(frozen=True)
class CoverageGap:
    """A period in which the cluster was not watched. `at` counts from the fleet's start."""

    cluster: str
    at: timedelta
    lasts: timedelta


@dataclass(frozen=True)
class Fleet:
    seed: int = 0
    clusters: tuple[Cluster, ...] = clusters(4)
    start: datetime = DEFAULT_START
    duration: timedelta = timedelta(days=1)
    # New healthy pods in each cluster, on average over a week.
    pods_per_hour: float = 10
    # Faults a day in each cluster. With 0 the fleet is healthy.
    fault_rate: float = 4
    # The stories that recur at random. None means every healthy and every faulty one.
    stories: tuple[str, ...] | None = None
    episodes: tuple[Episode, ...] = ()
    # Adds DaemonSet, static, placeholder and provider pods, which the statistics exclude.
    excluded_pods: bool = False
    # Adds the kubelet's routine events and the expiry of events, which are most of a real watch.
    routine_events: bool = False
    gaps: tuple[CoverageGap, ...] = ()

    def __post_init__(self) -> None:
        names = [cluster.name for cluster in self.clusters]
        if not names or len(set(names)) < len(names):
            raise ConfigError("A simulated fleet needs at least one cluster, each with a name of its own.")
        if self.start.tzinfo is None:
            raise ConfigError("The simulated fleet's start has no time zone. Give one, such as UTC.")
        if self.duration <= timedelta(0):
            raise ConfigError("The simulated fleet's duration must be more than zero.")
        if not (0 <= self.pods_per_hour < math.inf and 0 <= self.fault_rate < math.inf):
            raise ConfigError("The pods an hour and the fault rate must be finite numbers, zero or more.")
        placed: tuple[Episode | CoverageGap, ...] = (*self.episodes, *self.gaps)
        for item in placed:
            if item.cluster not in names:
                raise ConfigError(f"The fleet has no cluster {item.cluster!r}. It has {', '.join(names)}.")
            if item.at < timedelta(0):
                raise ConfigError("An episode or a gap cannot begin before the fleet's start.")

    @property
    def end(self) -> datetime:
        return self.start + self.duration
