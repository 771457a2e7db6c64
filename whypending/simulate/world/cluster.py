"""One cluster's clock and shared state, and the scenes that play in it."""

import heapq
import itertools
import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypedDict, TypeVar

from whypending.simulate import fleet as fleets
from whypending.simulate.truth import Truth
from whypending.simulate.world.clouds import CLOUDS
from whypending.simulate.world.times import Json, Steps

Registry = TypeVar("Registry")
# The alphabet of generated names.
NAME_CHARACTERS = "bcdfghjklmnpqrstvwxz2456789"


class WatchEvent(NamedTuple):
    cluster: str
    time: datetime
    type: str
    # Versions of an object share their unchanged parts: copy it before changing it.
    object: Json


class Origin(TypedDict):
    cluster: str
    provider: str
    story: str


def as_uid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:32]}"


class World:
    """Runs one cluster's processes in time order.

    It remembers ended objects only if it is recording the truth.
    """

    def __init__(self, fleet: fleets.Fleet, cluster: fleets.Cluster, truth: Truth | None = None) -> None:
        self.fleet = fleet
        self.name = cluster.name
        self.cloud = CLOUDS[cluster.provider]
        self.start = self.now = fleet.start.timestamp()
        self.end = fleet.end.timestamp()
        self.truth = truth
        # The scheduler's verdicts by pod shape; emptied whenever a node or its load changes.
        self.verdicts: dict[object, str] = {}
        self._registries: dict[type, Any] = {}
        self._due: list[tuple[float, int, Steps]] = []
        self._order = itertools.count()
        self._outbox: list[WatchEvent] = []
        self._version = 0

    def registry(self, kind: type[Registry]) -> Registry:
        """The cluster's one instance of a collection, such as `Nodes`, which is created on first use.

        Each collection is defined beside the objects that it holds, so this module imports none of them.
        """
        if kind not in self._registries:
            self._registries[kind] = kind()
        registry: Registry = self._registries[kind]
        return registry

    def spawn(self, steps: Steps, after: float = 0) -> None:
        heapq.heappush(self._due, (self.now + after, next(self._order), steps))

    def next_version(self) -> str:
        # Taken from the clock, so that one story's writes do not renumber another's.
        self._version = max(self._version + 1, 1_000_000 + int((self.now - self.start) * 1e6))
        return str(self._version)

    def emit(self, change: str, body: Json) -> None:
        self._outbox.append(WatchEvent(self.name, datetime.fromtimestamp(self.now, UTC), change, body))

    def run(self) -> Iterator[WatchEvent]:
        while self._due and self._due[0][0] < self.end:
            self.now, _, steps = heapq.heappop(self._due)
            pause = next(steps, None)
            if pause is not None:
                self.spawn(steps, max(pause, 0))
            yield from self._outbox
            self._outbox.clear()
        self.now = self.end


class Scene:
    """One story's place in one cluster: a random stream and node pools that nothing else uses."""

    def __init__(self, world: World, story: str, tag: str, episode: fleets.Episode | None = None) -> None:
        self.world = world
        self.cloud = world.cloud
        self.tag = tag
        self.script = episode
        self.random = random.Random(f"{world.fleet.seed}/{world.name}/{story}/{tag}")
        self.origin = Origin(cluster=world.name, provider=world.cloud.name, story=story)
        self.runs = 0
        self._names = self.random.getrandbits(32)

    @property
    def now(self) -> float:
        return self.world.now

    @property
    def episode(self) -> str:
        return f"{self.world.name}/{self.tag}/{self.runs}"

    def uid(self) -> str:
        return as_uid(f"{self.random.getrandbits(128):032x}")

    def hex(self, length: int) -> str:
        return f"{self.random.getrandbits(4 * length):0{length}x}"

    def suffix(self, length: int = 5) -> str:
        """A random-looking name suffix that does not repeat within the scene until all have been used."""
        self._names += 1
        number, characters = self._names * 8_675_309, ""
        for _ in range(length):
            number, digit = divmod(number, len(NAME_CHARACTERS))
            characters += NAME_CHARACTERS[digit]
        return characters

    def between(self, low: float, high: float) -> float:
        return self.random.uniform(low, high)

    def skewed(self, low: float, high: float) -> float:
        """A random duration that is more often near `low`."""
        return math.exp(self.random.uniform(math.log(low), math.log(high)))

    def repair_time(self, low: float, high: float) -> float:
        """When the fault that begins now is repaired, or its pods are given up."""
        drawn = self.skewed(low, high)
        lasts = self.script.lasts if self.script else None
        return self.now + (drawn if lasts is None else lasts.total_seconds())

    def pod_count(self, low: int, high: int) -> int:
        drawn = self.random.randint(low, high)
        return self.script.pods if self.script and self.script.pods else drawn
