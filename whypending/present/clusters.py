"""Each cluster at its own latest time. Each kind of row is loaded on first use, for all clusters at once."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import Any

from whypending.analytics.cluster.fit import NodeSet, Shape
from whypending.analytics.cluster.pool_fit import Size, fit_of
from whypending.explain.explaining import data_age
from whypending.explain.load import rows as loaded
from whypending.explain.load.nodes import Nodes
from whypending.explain.load.rows import NodeState, R
from whypending.explain.load.surroundings import Coverage, at_moments
from whypending.model import packed
from whypending.model.settings import Settings
from whypending.present import pools
from whypending.present.rows import STATEMENTS, Object, Pending, Resident
from whypending.sql.client import Reader, freshness

# A watcher sends a heartbeat every few seconds, so this long without one means that it has stopped.
_SILENT = timedelta(minutes=2)


class Fleet:
    def __init__(self, reader: Reader, settings: Settings, name: str | None, *, is_a_store: bool) -> None:
        """Retired clusters are left out, unless there are no others or one is named.

        Only a store's data can be stale.
        """
        self.reader, self.is_a_store, self.coverage = reader, is_a_store, Coverage(reader)
        found = reader.query("SELECT cluster, provider, clock FROM clusters WHERE clock IS NOT NULL").rows
        facts = {cluster: rest for cluster, *rest in found}
        ages = [age for age in freshness.of_clusters(reader, settings) if name in (None, age.cluster)]
        # A running writer may commit a cluster's first batch between the two queries.
        ages = [age for age in ages if age.cluster in facts]
        ages = [age for age in ages if not age.is_retired] or ages
        self.clusters = {age.cluster: Cluster(self, age, *facts[age.cluster]) for age in ages}
        self.load = cache(self._load)

    @cached_property
    def nodes(self) -> dict[str, list[NodeState]]:
        moments = [(name, cluster.clock) for name, cluster in self.clusters.items()]
        found = at_moments(self.reader, NodeState, moments)
        return {name: found[number] for number, name in enumerate(self.clusters)}

    @cached_property
    def pools(self) -> dict[str, list[pools.Pool]]:
        return pools.load(self.reader, {name: cluster.clock for name, cluster in self.clusters.items()})

    def _load(self, row: type[loaded.Row], *arguments: str) -> dict[str, list[Any]]:
        return loaded.fetch(self.reader, row, STATEMENTS[row], sorted(self.clusters), *arguments)


class Cluster:
    def __init__(self, fleet: Fleet, age: freshness.Age, provider: str, clock: datetime) -> None:
        self.name, self.provider, self.clock, self.as_of = age.cluster, provider, clock, age.as_of
        self._fleet = fleet
        self.age_seconds = data_age(age.as_of) if fleet.is_a_store else None
        is_silent = age.is_watched and age.as_of < datetime.now(UTC) - _SILENT
        self.is_stale = fleet.is_a_store and (is_silent or age.is_old or age.is_in_the_future)
        self._by_name = cache(self._named)

    def rows(self, row: type[R], *arguments: str) -> list[R]:
        return self._fleet.load(row, *arguments)[self.name]

    def has(self, kind: str, *, everywhere: bool = False) -> bool:
        """Whether objects of this kind were listed. If so, one that is not in the store does not exist."""
        return self._fleet.coverage.was_seen(self.name, kind, everywhere=everywhere)

    def objects(self, kind: str) -> list[Object]:
        return self.rows(Object, kind)

    def named(self, kind: str, namespace: str | None, name: str | None) -> Object | None:
        return self._by_name(kind).get((namespace, name))

    @cached_property
    def nodes(self) -> Nodes:
        """The nodes. Only pods that hold GPUs are loaded as their tenants."""
        return Nodes(self._fleet.nodes[self.name], lambda: self.gpu_holders)

    @property
    def residents(self) -> list[Resident]:
        return self.rows(Resident, "")

    @property
    def pools(self) -> list[pools.Pool]:
        return self._fleet.pools[self.name]

    def pool_of_group(self, name: str) -> str | None:
        """The name of the pool that has this name, or that has a node group of this name."""
        return self._pool_names.get(name)

    def models_at_zero(self, shape: Shape) -> list[str]:
        suited = (it for it in self.pools if it.groups and fit_of(shape, Size(), it.templates).is_likely)
        return sorted({each.gpu_model for each in suited if each.gpu_model})

    def waiting_for(self, chosen: NodeSet) -> list[Pending]:
        """The Pending pods that could use one of these nodes."""
        return [pods for nodes, alike in self._by_usable.items() if nodes & chosen for pods in alike]

    def ahead(
        self, chosen: NodeSet, priority: int, own: Collection[object], since: datetime
    ) -> list[Pending]:
        """The Pending pods that the scheduler tries before a pod of this priority that has waited since
        `since`."""
        return [
            each
            for each in self.waiting_for(chosen)
            if (-each.priority, each.since) <= (-priority, since)
            and (each.namespace, each.workload) not in own
        ]

    @cached_property
    def _by_usable(self) -> dict[NodeSet, list[Pending]]:
        found = defaultdict(list)
        for each in self.rows(Pending):
            found[self.nodes.suiting(each.shape)].append(each)
        return found

    @cached_property
    def gpu_holders(self) -> list[Resident]:
        return [each for each in self.rows(Resident, "gpus") if not each.is_nominated]

    @cached_property
    def _pool_names(self) -> dict[str, str]:
        names = {template.pool: pool.name for pool in self.pools for template in pool.templates}
        keys = {
            key: it.name
            for it in self.pools
            for each in it.templates
            for key in packed.items(each.group_keys)
        }
        return keys | names

    def _named(self, kind: str) -> dict[tuple[str | None, str | None], Object]:
        return {(each.namespace, each.name): each for each in self.objects(kind)}
