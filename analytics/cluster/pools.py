"""Pools over time, those at zero too, and whether a pod would fit a new node of one.

A fit is true, false, or None for unknown. Unknown blames nothing.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from whypending.analytics.cluster.fit import Shape, meets, untolerated
from whypending.analytics.config import LONG_AGO
from whypending.model import packed
from whypending.model.packed import NODE_NAME, Requirement
from whypending.model.providers import POOL_LABELS, ZONE_LABELS

# A new node would not have the name of an old one.
_OF_ONE_NODE = (NODE_NAME, "kubernetes.io/hostname")
# Clouds, kubelets and GPU operators put these on a node without any pool declaring them.
_ADDED_BY_OTHERS = re.compile(
    r"([^/]*\.)?(kubernetes\.io|k8s\.io|k8s\.aws|karpenter\.sh|amazonaws\.com|azure\.com|google\.com|gke\.io"
    r"|nvidia\.com|coreweave\.(com|cloud))/"
)
_SOURCES = ("declaration", "node", "status")


class Template(NamedTuple):
    """A row of `pool_templates`."""

    pool: str
    source: str
    valid_from: datetime
    valid_to: datetime | None = None
    group_keys: str | None = None
    labels: str | None = None
    requirements: str | None = None
    taints: str | None = None
    resources: str | None = None


class PoolFit(NamedTuple):
    name: str
    fits: bool | None
    selected: bool | None
    untolerated: tuple[str, ...] = ()


class Pools:
    """One cluster's templates. The latest by the cluster's time holds, however late it arrived."""

    def __init__(self, templates: Iterable[Template]) -> None:
        """`templates` are in the order of `valid_from`."""
        # By pool and source: what each template says, and from when.
        self._contents: defaultdict[tuple[str, str], list[Template]] = defaultdict(list)
        self._starts: defaultdict[tuple[str, str], list[datetime]] = defaultdict(list)
        changes = set()
        for template in templates:
            key, content = (template.pool, template.source), template._replace(valid_from=LONG_AGO)
            # Each new node gives its pool a template, and most say what the last one said.
            if self._contents[key][-1:] != [content]:
                self._contents[key].append(content)
                self._starts[key].append(template.valid_from)
                changes |= {template.valid_from, template.valid_to or template.valid_from}
        self._changes = sorted(changes)
        self._in_order = sorted(self._contents, key=lambda key: (key[0], _SOURCES.index(key[1])))

    def era(self, moment: datetime) -> int:
        """The pools are the same at all moments of one era."""
        return bisect_right(self._changes, moment)

    def at(self, moment: datetime) -> dict[str, list[Template]]:
        """By pool, its declaration, its latest node and its status, as far as each is on record.

        They have no `valid_from` of their own, so that equal templates are tested once.
        """
        found: defaultdict[str, list[Template]] = defaultdict(list)
        deleted = set()
        for key in self._in_order:
            if begun := bisect_right(self._starts[key], moment):
                latest = self._contents[key][begun - 1]
                if latest.valid_to is None or moment < latest.valid_to:
                    found[latest.pool].append(latest)
                elif latest.source == "declaration":
                    deleted.add(latest.pool)
        # The autoscaler has its own names for the pools that are known by their nodes or declarations.
        known = [each for own in found.values() for each in own if each.source != "status"]
        keys = {key for each in known for key in packed.items(each.group_keys)}
        return {
            pool: own
            for pool, own in found.items()
            if pool not in deleted and (own[0].source != "status" or own[0].group_keys not in keys)
        }


def fit_of(shape: Shape, templates: Sequence[Template]) -> PoolFit:
    """By the first template. Where that leaves it open, a node that the pool once had can show a fit."""
    if (first := _tested(shape, templates[0])).fits is not None:
        return first
    return next((other for each in templates[1:] if (other := _tested(shape, each)).fits), first)


def is_group_of(group: str, pool: str) -> bool:
    """Whether an autoscaler's name for a group is the pool's, or holds it as the clouds' names do."""
    return group == pool or bool(re.search(rf"-{re.escape(pool)}-(?:[0-9a-f]{{8}}|NodeGroup)", group))


@lru_cache(maxsize=16_384)
def _tested(shape: Shape, template: Template) -> PoolFit:
    terms = packed.affinity_terms(shape.affinity)
    by_terms = [_all(_would_meet(demand, template) for demand in term) for term in terms if term]
    by_affinity = True if not terms or True in by_terms else None if None in by_terms else False
    by_selector = (_would_meet(demand, template) for demand in packed.selector_demands(shape.selector))
    selected = _all([by_affinity, *by_selector])
    taints = tuple(map(str, untolerated(template.taints, shape.tolerations)))
    tolerated = None if template.taints is None else not taints
    has_gpus: bool | None = True
    if shape.gpu_resource:
        offered = packed.pairs(template.resources).get(shape.gpu_resource, "0")
        is_known = template.resources is not None and offered.isdecimal()
        has_gpus = int(offered) >= max(shape.gpus, 1) if is_known else None
    return PoolFit(template.pool, _all([selected, tolerated, has_gpus]), selected, taints)


def _would_meet(demand: Requirement, template: Template) -> bool | None:
    if demand.key in _OF_ONE_NODE:
        return meets("", demand)
    if template.labels is None:
        # Only the pool's name is known, and with it the value of whichever label names a pool.
        is_named = demand.key in POOL_LABELS and demand.operator == "In"
        return any(is_group_of(template.pool, name) for name in demand.values) if is_named else None
    value = packed.value_of(template.labels, demand.key)
    if template.source == "node":
        # Its other nodes may be in other zones.
        return meets(value, demand) or (None if demand.key in ZONE_LABELS else False)
    if value is not None or demand.key in POOL_LABELS:
        return meets(value, demand)
    allowed = [each for each in packed.requirements(None, template.requirements) if each.key == demand.key]
    if choices := [value for each in allowed if each.operator == "In" for value in each.values]:
        return any(all(meets(choice, each) for each in (demand, *allowed)) for choice in choices)
    is_open = allowed or template.requirements is None or _ADDED_BY_OTHERS.match(demand.key)
    return None if is_open else meets(None, demand)


def _all(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return False if False in found else None if None in found else True
