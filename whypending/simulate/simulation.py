"""A fleet's watch events and its truth.

Each reruns the simulation from the seed, so streaming never keeps the truth in memory.
"""

import heapq
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter, itemgetter

from whypending.model.records import Record
from whypending.simulate import casting, ledger
from whypending.simulate.fleet import Fleet
from whypending.simulate.truth import Truth
from whypending.simulate.watching import Watcher
from whypending.simulate.world.cluster import WatchEvent
from whypending.simulate.world.pods import AllPods


class Simulation:
    def __init__(self, fleet: Fleet) -> None:
        casting.check(fleet)
        self.fleet = fleet

    def watch_events(self) -> Iterator[WatchEvent]:
        """Every version of every object in time order, including those made during coverage gaps."""
        streams = [casting.build_world(self.fleet, cluster).run() for cluster in self.fleet.clusters]
        return iter(heapq.merge(*streams, key=attrgetter("time")))

    def records(self, batch_size: int = 10_000) -> Iterator[list[Record]]:
        """What watchers would deliver, decoded as live data is, in batches of about `batch_size`."""
        watchers = [
            Watcher(self.fleet, cluster, casting.build_world(self.fleet, cluster).run()).deliveries()
            for cluster in self.fleet.clusters
        ]
        batch: list[Record] = []
        for _, records in heapq.merge(*watchers, key=itemgetter(0)):
            batch += records
            if len(batch) >= batch_size:
                yield batch
                batch = []
        if batch:
            yield batch

    @cached_property
    def truth(self) -> Truth:
        """What really happened, whether or not anyone watched. It is held in memory whole."""
        truth = Truth()
        for cluster in self.fleet.clusters:
            world = casting.build_world(self.fleet, cluster, truth)
            deque(world.run(), maxlen=0)
            pods = world.registry(AllPods)
            truth.pods.update((pod.uid, pod.as_truth()) for pod in pods if pod.version)
        ledger.close(truth, self.fleet.end)
        return truth
