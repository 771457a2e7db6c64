"""Which machines have become Nodes, and which groups the new ones may belong to."""

import re
from collections import OrderedDict
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.model import packed
from whypending.model.machines import machine_name
from whypending.model.providers import KARPENTER_POOL_LABELS, POOL_LABELS, PROVIDERS
from whypending.model.records import NodeRecord

_MOST_MACHINES = 50_000
_GROUP_FORMS = [re.compile(form) for provider in PROVIDERS.values() for form in provider.group_forms]


class _Newcomer(NamedTuple):
    joined_at: datetime
    machine: str
    pools: frozenset[str]
    # The value of the configured `node_group_label`, if there is one.
    group: str | None

    def may_be_in(self, group: str, key: str | None, pool: str | None) -> bool:
        """Whether this node may belong to a group.

        `key` and `pool` come from the group's name. With no `key`, it may.
        """
        if self.group:
            return self.group in (group, group.rpartition("/")[2])
        return not key or self.machine.startswith(key) or pool in self.pools


class Nodes:
    """The machines that have joined the cluster. A deleted Node still counts, since its machine did join."""

    def __init__(self, scheme: str, group_label: str | None, new_for: timedelta) -> None:
        self._scheme = scheme
        self._group_label = group_label
        self._new_for = new_for
        self._machines: OrderedDict[str, None] = OrderedDict()
        self._newcomers: dict[str, _Newcomer] = {}
        # The provider id of any one Node, which gives the cluster's region, project or resource group.
        self.provider_id: str | None = None
        # Every Node that had joined by this time is known.
        self.seen_until: datetime | None = None

    def add(self, node: NodeRecord, now: datetime) -> None:
        machine = machine_name(node.provider_id or node.name or "")
        self._machines[machine] = None
        self._machines.move_to_end(machine)
        if len(self._machines) > _MOST_MACHINES:
            self._machines.popitem(last=False)
        if node.provider_id and node.provider_id.startswith(self._scheme):
            self.provider_id = node.provider_id
        if node.created_at and now - node.created_at < self._new_for:
            labels = packed.pairs(node.labels)
            if labels.keys().isdisjoint(KARPENTER_POOL_LABELS):
                pools = frozenset(labels[key].lower() for key in POOL_LABELS if key in labels)
                group = labels.get(self._group_label) if self._group_label else None
                self._newcomers[node.uid] = _Newcomer(node.created_at, machine, pools, group)

    def has(self, machine: str) -> bool:
        return machine_name(machine) in self._machines

    def count_joined(self, group: str, since: datetime) -> int:
        named = next(
            (match.groupdict() for form in _GROUP_FORMS if (match := form.search(group.lower()))), {}
        )
        recent = (node for node in self._newcomers.values() if node.joined_at >= since)
        return sum(node.may_be_in(group, named.get("key"), named.get("pool")) for node in recent)

    def forget_old(self, now: datetime) -> None:
        self._newcomers = {
            uid: node for uid, node in self._newcomers.items() if now - node.joined_at < self._new_for
        }
